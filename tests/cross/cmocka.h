/* The part of cmocka that the kernel suites use. The cross compiler's packages have no cmocka, and
 * installing one would mean adding a foreign architecture to the machine. A failure ends the run.
 */
#ifndef RX_TESTS_CROSS_CMOCKA_H
#define RX_TESTS_CROSS_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*test)(void **state);
    int (*setup)(void **state), (*teardown)(void **state);
    void *state;
};

#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...)                                                                              \
    (print_error(__VA_ARGS__), print_error(" at %s:%d\n", __FILE__, __LINE__), exit(EXIT_FAILURE))
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("expected %s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_int_equal(a, b) assert_true((a) == (b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)

static inline int run_tests(const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *state = tests[i].state;
        print_error("%s\n", tests[i].name);
        assert_true(!tests[i].setup || tests[i].setup(&state) == 0);
        tests[i].test(&state);
        assert_true(!tests[i].teardown || tests[i].teardown(&state) == 0);
    }
    print_error("%zu test(s) passed\n", count);
    return EXIT_SUCCESS;
}

#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof(tests) / sizeof(*(tests)))

#endif
