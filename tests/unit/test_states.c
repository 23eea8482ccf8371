/* States in the C interface. */
#include <string.h>

#include "relax/engine.h"
#include "testing.h"

static const char journal[] =
    "{\"carry\": {\"present\": \"past\"}, \"module\": \"fn main(past: float32[p], x: float32[n], "
    "i: int64[]) outputs [\\\"seen\\\", \\\"present\\\"] {\\n present = concat((past, x), "
    "axis=0)\\n "
    "return (take(present, i, axis=0), present) }\"}";

static rx_engine *compiled_journal(void) {
    rx_engine *engine = rx_engine_new();
    if (rx_engine_read(engine, (rx_bytes){journal, strlen(journal)}) != RX_OK ||
        rx_engine_compile(engine, NULL) != RX_OK)
        fail_msg("%s", rx_engine_diagnostics(engine));
    return engine;
}

/* Appends `value`, and gives the element at `index`, or -1 if the run fails. */
static float append(rx_engine *engine, rx_state *state, float value, int64_t index) {
    DLTensor x = {&value, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &(int64_t){1}};
    DLTensor i = {&index, {kDLCPU, 0}, 0, {kDLInt, 64, 1}};
    rx_any args[] = {{RX_ANY_TENSOR, .tensor = &x}, {RX_ANY_TENSOR, .tensor = &i}}, result;
    return rx_engine_step(engine, state, args, 2, &result) == RX_OK ? *(float *)result.tensor->data
                                                                    : -1;
}

static void a_state_keeps_what_succeeds_and_can_be_copied(void) {
    rx_engine *engine = compiled_journal();
    rx_state *state;
    assert_int_equal(rx_engine_new_state(engine, &state), RX_OK);
    assert_true(append(engine, state, 10, 0) == 10);
    assert_true(append(engine, state, 99, 5) == -1);
    assert_int_equal(rx_state_step(state), 1);
    rx_state *copy = rx_state_copy(state);
    assert_true(append(engine, state, 20, 1) == 20);
    rx_engine_free(engine);

    engine = compiled_journal();
    assert_true(append(engine, copy, 30, 0) == 10);
    assert_true(append(engine, state, 40, 1) == 20);
    rx_state_free(state);
    assert_true(append(engine, copy, 50, 1) == 30);
    assert_int_equal(rx_state_step(copy), 3);
    rx_state_free(copy);
    rx_engine_free(engine);
}

static void a_module_with_carry_needs_a_state(void) {
    rx_engine *engine = compiled_journal();
    assert_true(append(engine, NULL, 1, 0) == -1);
    assert_non_null(strstr(rx_engine_diagnostics(engine), "carry"));
    rx_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(a_state_keeps_what_succeeds_and_can_be_copied),
        RX_TEST(a_module_with_carry_needs_a_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
