#include "testing.h"

static void call_body(void *test) {
    ((guarded_test *)test)->body();
}

void run_guarded_test(void **state) {
    rx_failure failure;
    if (!rx_guard(call_body, *state, &failure))
        fail_msg("threw %s: %s", rx_code_name(failure.code), failure.message);
}

void assert_throws(rx_code code, rx_action *action, void *argument) {
    rx_failure failure;
    assert_false(rx_guard(action, argument, &failure));
    assert_string_equal(rx_code_name(failure.code), rx_code_name(code));
}

uint64_t random_next(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state ^ (*state >> 29);
}

int64_t random_between(uint64_t *state, int64_t low, int64_t high) {
    return low + (int64_t)((random_next(state) >> 11) % (uint64_t)(high - low + 1));
}
