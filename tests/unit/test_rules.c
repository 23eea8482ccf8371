/* The matcher, with rules made for each test on small programs of float32[2, 2] x and y. */
#include <math.h>

#include "ops/toolkit/compose.h"
#include "passes/passes.h"
#include "passes/rules/pattern.h"
#include "passes/toolkit/maps.h"
#include "testing.h"

static rx_arena arena;
static rx_diagnostics diagnostics;
static rx_module *module;
static rx_builder builder, *const b = &builder;
static rx_node *x, *y;
/* The last match that `record` saw. */
static rx_match found;
static rx_rules table;

static void start(void) {
    rx_arena_free(&arena);
    diagnostics = (rx_diagnostics){.arena = &arena};
    module = rx_module_new(&arena);
    builder = rx_builder_for(module, rx_add_function(module, "main", true, NULL), &diagnostics);
    const rx_dim *shape[] = {rx_int(b, 2), rx_int(b, 2)};
    x = rx_add_param(b, "x", rx_tensor_type(&arena, RX_FLOAT32, 2, shape));
    y = rx_add_param(b, "y", x->type);
    rx_end_params(b, NULL);
}

static rx_node *number(double value) {
    return rx_scalar(b, RX_FLOAT32, value);
}

static rx_node *plus(rx_node *first, rx_node *second) {
    return rx_binary(b, "add", first, second);
}

static rx_node *times(rx_node *first, rx_node *second) {
    return rx_binary(b, "multiply", first, second);
}

static rx_node *scale(rx_node *node, double factor) {
    return times(node, number(factor));
}

static void read_table(void *argument) {
    rx_patterns_of(argument);
}

static void use_rules(const rx_rule *rules, size_t count) {
    rx_arena_free(&table.arena);
    table = (rx_rules){rules, count};
}

/* Ends the program with `result`, and gives what the rules make of that. */
static rx_node *rewritten(rx_node *result, const rx_rule *rules, size_t count) {
    rx_end_function(b, result);
    rx_legalize(module, &diagnostics, 0);
    rx_remove_dead_code(module);
    use_rules(rules, count);
    rx_apply_rules(module, &diagnostics, (rx_rules *[]){&table, NULL});
    rx_verify(module);
    return rx_resolve(module->functions.items[0]->body.result);
}

static rx_node *record(const rx_match *match) {
    found = *match;
    return match->root;
}

/* Whether the rule matches `result` itself. */
static bool rule_matches(rx_node *result, rx_rule given) {
    static rx_rule rule;
    rule = given;
    rule.emit = record;
    found.root = NULL;
    result = rewritten(result, &rule, 1);
    return found.root == result;
}

static bool matches(rx_node *result, const char *pattern) {
    return rule_matches(result, (rx_rule){pattern});
}

static void only_operands_that_commute_may_change_sides(void) {
    start();
    assert_true(matches(plus(y, rx_unary(b, "exp", x)), "exp(a) + b"));
    assert_ptr_equal(rx_hole(&found, "a"), x);
    assert_ptr_equal(rx_hole(&found, "b"), y);
    start();
    assert_false(matches(rx_binary(b, "subtract", y, rx_unary(b, "exp", x)), "exp(a) - b"));
}

static void a_name_stands_for_one_node(void) {
    start();
    assert_false(matches(times(x, y), "a * a"));
    start();
    assert_true(matches(times(x, x), "a * a"));
    start();
    assert_true(matches(times(x, x), "a * b"));
}

static bool a_is_y(const rx_match *match) {
    return rx_hole(match, "a") == y;
}

static void a_choice_that_fails_later_is_taken_back(void) {
    start();
    assert_true(matches(rx_binary(b, "subtract", plus(x, y), y), "(a + b) - a"));
    assert_ptr_equal(rx_hole(&found, "b"), x);
    start();
    assert_true(rule_matches(plus(x, y), (rx_rule){"a + b", .guard = a_is_y}));
    start();
    assert_false(rule_matches(plus(x, x), (rx_rule){"a + b", .guard = a_is_y}));
}

static void numbers_are_exact_and_add_no_axes(void) {
    start();
    assert_true(matches(scale(x, 0.5), "0.5 * a"));
    start();
    assert_false(matches(scale(x, nextafterf(0.5F, 1)), "0.5 * a"));
    start();
    assert_true(matches(scale(x, 3), "constant(c) * a"));
    assert_true(rx_hole_number(&found, "c") == 3);
    start();
    assert_false(matches(times(x, y), "constant(c) * a"));
    start();
    rx_tensor deep = rx_tensor_new(&arena, RX_FLOAT32, 3, (const int64_t[]){1, 1, 1});
    *(float *)deep.data = 2;
    assert_false(matches(times(x, rx_build_const(b, &deep)), "a * 2"));
}

static void an_alternative_that_is_not_taken_leaves_its_names_empty(void) {
    start();
    rx_rule rule = {"first or second", RX_WHERE("first = a + exp(e)", "second = c + d")};
    assert_true(rule_matches(plus(x, y), rule));
    assert_null(rx_hole(&found, "first"));
    assert_null(rx_hole(&found, "a"));
    assert_ptr_equal(rx_hole(&found, "second"), found.root);
}

static rx_node *scaled_norm(void) {
    rx_node *row = rx_full(b, RX_FLOAT32, 2, 1, x->type->shape);
    return rx_emit(b, "normalize", RX_ARGS(x, row), RX_NO_ATTRS);
}

static void arguments_are_spelt_out_or_optional(void) {
    start();
    assert_false(matches(scaled_norm(), "normalize(a)"));
    start();
    assert_false(matches(scaled_norm(), "normalize(a, scale, bias)"));
    start();
    assert_true(matches(scaled_norm(), "normalize(a, optional(scale), optional(bias))"));
    assert_non_null(rx_hole(&found, "scale"));
    assert_null(rx_hole(&found, "bias"));
}

static void tuples_match_by_length(void) {
    start();
    assert_true(matches(rx_concat(b, RX_ARGS(x, y), 0), "concat(tuple(a, b))"));
    start();
    assert_false(matches(rx_concat(b, RX_ARGS(x, y, x), 0), "concat(tuple(a, b))"));
}

static void only_wants_one_use(void) {
    for (int shared = 0; shared < 2; shared++) {
        start();
        rx_node *raised = rx_unary(b, "exp", x);
        assert_int_equal(matches(plus(raised, shared ? raised : y), "only(exp(a)) + b"), !shared);
    }
}

static void scaled_gathers_moderate_factors(void) {
    start();
    rx_node *eighth = rx_binary_scalar(b, "divide", scale(x, 0.5), 4);
    assert_true(matches(plus(eighth, scale(y, 3)), "scaled(a) + scaled(b)"));
    assert_true(found.scale == 0.375);
    assert_ptr_equal(rx_hole(&found, "a"), x);
    start();
    assert_true(matches(rx_unary(b, "exp", scale(x, 1e30)), "exp(scaled(a))"));
    assert_true(found.scale == 1);
    assert_ptr_not_equal(rx_hole(&found, "a"), x);
    start();
    assert_true(matches(rx_unary(b, "exp", scale(x, 2)), "exp(scaled(log(a)) or b)"));
    assert_true(found.scale == 1);
}

#define GELU "regrouped(a * 0.5 * (1 + erf(a / sqrt(2))))"

/* x * erf(x * factor) / 2 + other / 2 */
static rx_node *gelu_like(double factor, rx_node *other) {
    rx_node *product = scale(times(x, rx_unary(b, "erf", scale(x, factor))), 0.5);
    return plus(product, scale(other, 0.5));
}

static void regrouped_takes_any_grouping_of_near_constants(void) {
    start();
    assert_true(matches(gelu_like(0.707107, x), GELU));
    assert_ptr_equal(rx_hole(&found, "a"), x);
    start();
    assert_false(matches(gelu_like(0.7072, x), GELU));
    start();
    assert_false(matches(gelu_like(0.707107, y), GELU));
}

static void regrouped_refuses_terms_that_cancel(void) {
    start();
    rx_node *rounded = plus(x, number(1024));
    rounded = plus(rounded, number(-1024));
    assert_false(matches(times(rx_unary(b, "sigmoid", x), rounded), "regrouped(a * sigmoid(a))"));
}

static void the_first_rule_wins_and_later_nodes_see_its_replacement(void) {
    static const rx_rule rules[] = {{"a + a", .becomes = "a * 2"},
                                    {"a + b", .becomes = "a"},
                                    {"exp(a * 2)", .becomes = "matmul(a, a)"}};
    start();
    const rx_node *result = rewritten(rx_unary(b, "exp", plus(x, x)), rules, RX_COUNT_OF(rules));
    assert_true(rx_is_call_of(result, "matmul"));
    assert_ptr_equal(result->args[1], x);
}

static void a_rule_repeats_only_if_it_says_so(void) {
    for (int repeats = 0; repeats < 2; repeats++) {
        start();
        rx_node *once = rx_unary(b, "negative", x), *operands[3];
        rx_node *result = rx_unary(b, "abs", rx_unary(b, "negative", once));
        result =
            rewritten(result, &(rx_rule){"abs(-a)", .becomes = "abs(a)", .repeats = repeats}, 1);
        assert_int_equal(rx_single_step(result, operands), RX_SCALAR_ABS);
        assert_int_equal(operands[0] == x, repeats);
    }
}

static void a_wrong_rule_is_an_internal_error(void) {
    const rx_rule wrong[] = {
        {"a +", .becomes = "a"},
        {"matmull(a, b)", .becomes = "a"},
        {"exp(a, b)", .becomes = "a"},
        {"only(a, b)", .becomes = "a"},
        {"exp(a)"},
        {"exp(a)", .becomes = "b"},
        {"exp(a)", .becomes = "only(a)"},
        {"exp(a)", RX_WHERE("a = exp(a)"), .becomes = "a"},
        {"exp(b)", RX_WHERE("a = exp(c)", "b = exp(a)"), .becomes = "a"},
        {"regrouped(a * erf(b))", .becomes = "a"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(wrong); i++) {
        use_rules(&wrong[i], 1);
        assert_throws(RX_CODE_INTERNAL_ERROR, read_table, &table);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(only_operands_that_commute_may_change_sides),
        RX_TEST(a_name_stands_for_one_node),
        RX_TEST(a_choice_that_fails_later_is_taken_back),
        RX_TEST(numbers_are_exact_and_add_no_axes),
        RX_TEST(an_alternative_that_is_not_taken_leaves_its_names_empty),
        RX_TEST(arguments_are_spelt_out_or_optional),
        RX_TEST(tuples_match_by_length),
        RX_TEST(only_wants_one_use),
        RX_TEST(scaled_gathers_moderate_factors),
        RX_TEST(regrouped_takes_any_grouping_of_near_constants),
        RX_TEST(regrouped_refuses_terms_that_cancel),
        RX_TEST(the_first_rule_wins_and_later_nodes_see_its_replacement),
        RX_TEST(a_rule_repeats_only_if_it_says_so),
        RX_TEST(a_wrong_rule_is_an_internal_error),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rx_arena_free(&arena);
    return failures;
}
