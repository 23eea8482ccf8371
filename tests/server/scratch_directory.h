/* Tests whose state is the path of a new, empty directory. */
#ifndef RX_TESTS_SCRATCH_DIRECTORY_H
#define RX_TESTS_SCRATCH_DIRECTORY_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEST_IN_DIRECTORY(test)                                                                    \
    cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

static int make_directory(void **state) {
    *state = strdup("/tmp/relaxd-test-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int remove_directory(void **state) {
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#endif
