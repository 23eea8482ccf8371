/* The one syntax, seen through maps: infix text must give the steps of its prefix form. */
#include "ir/expression.h"
#include "testing.h"

static rx_arena arena;

static const char *printed(const char *text) {
    rx_text out = {.arena = &arena};
    rx_expression_print(&out, rx_expression_parse(&arena, text));
    return rx_text_string(&out);
}

static void infix_and_calls_give_the_same_steps(void) {
    static const char *const pairs[][2] = {
        {"x0 - x1 + x2", "add(subtract(x0, x1), x2)"},
        {"x0 - (x1 + x2)", "subtract(x0, add(x1, x2))"},
        {"x0 + x1 * x2 / x0", "add(x0, divide(multiply(x1, x2), x0))"},
        {"-x0 // x1 % x2", "floor_mod(floor_divide(negative(x0), x1), x2)"},
        {"not x0 <= x1 or x2 and x3",
         "bitwise_or(bitwise_not(less_equal(x0, x1)), bitwise_and(x2, x3))"},
        {"float16(min(x0,x1))", "float16(minimum(x0, x1))"},
        {"note = x0 + x1; note * note", "t0 = add(x0, x1); multiply(t0, t0)"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(pairs); i++) {
        assert_string_equal(printed(pairs[i][0]), pairs[i][1]);
        assert_string_equal(printed(pairs[i][1]), pairs[i][1]);
    }
    rx_arena_free(&arena);
}

static void parse_map(void *text) {
    rx_expression_parse(&arena, text);
}

static void bad_maps_throw(void) {
    static const char *const unreadable[] = {
        "",           "x0",       "x0 +",    "x0 + 1",       "x0[x1] + x1",
        "exp(x0",     "exp(x0,)", "add(x0)", "x0 < x1 < x2", "t = x0; exp(t)",
        "t = -x0; t", "exp(x24)", "exp(y)"};
    for (size_t i = 0; i < RX_COUNT_OF(unreadable); i++)
        assert_throws(RX_CODE_INVALID_ATTRIBUTE, parse_map, (void *)unreadable[i]);
    rx_arena_free(&arena);
}

static void numbers_are_exact(void) {
    assert_true(rx_parse_trusted(&arena, "-9223372036854775808")->integer == INT64_MIN);
    assert_true(rx_parse_trusted(&arena, "-1.25e-3")->real == -1.25e-3);
    assert_int_equal(rx_parse_trusted(&arena, "2E+3")->kind, RX_SYNTAX_REAL);
    assert_int_equal(rx_parse_trusted(&arena, "- 2")->kind, RX_SYNTAX_NEGATIVE);
    rx_arena_free(&arena);
}
int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(infix_and_calls_give_the_same_steps),
        RX_TEST(bad_maps_throw),
        RX_TEST(numbers_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
