/* Replays what the fuzzers once found. A file's name is its target, a dash, and the fault. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "../fuzz/targets.h"
#include "testing.h"

#define FOLDER "tests/fuzz/findings/"

static void replay(rx_service *service, const char *path) {
    static char content[1 << 16];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(content, 1, sizeof content, file);
    assert_int_equal(fclose(file), 0);
    assert_true(size < sizeof content);
    const char *name = path + strlen(FOLDER);
    const fuzz_target *target = fuzz_target_named(name, strcspn(name, "-"));
    if (!target || !fuzz_one(service, target, (rx_bytes){content, size}, FUZZ_EVERY_VARIATION))
        fail_msg("%s", path);
}

static void each_finding_gets_a_clean_reply(void) {
    glob_t found;
    assert_int_equal(glob(FOLDER "*", 0, NULL, &found), 0);
    rx_service *service = fuzz_service_new();
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay(service, found.gl_pathv[i]);
    rx_service_free(service);
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {RX_TEST(each_finding_gets_a_clean_reply)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
