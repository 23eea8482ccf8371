/* Holds the prover against enumeration. */
#include <inttypes.h>

#include "base/text.h"
#include "dim/prover/prove.h"
#include "relax/limits.h"
#include "testing.h"

/* Random questions are confined to symbols from 0 to this, where enumeration settles them. */
#define LARGEST 11

static rx_arena arena;
static rx_dims dims;

static int stop(void **state) {
    (void)state;
    rx_arena_free(&arena);
    return 0;
}

static void start_over(void) {
    rx_arena_free(&arena);
    dims = (rx_dims){.arena = &arena};
}

static const rx_dim *resolve(void *table, const char *name) {
    return rx_dim_symbol(table, name, 0);
}

static const rx_cond *cond(const char *text) {
    return rx_cond_parse(&dims, text, resolve, &dims);
}

static rx_budget ample(void) {
    return (rx_budget){RX_MAX_MODULE_PROOF_STEPS};
}

static bool proves(const char *fact, const char *claim, rx_budget budget) {
    const rx_cond *facts[] = {cond(fact)};
    return rx_prove((rx_conds){facts, 1}, cond(claim), &budget);
}

static void unbounded_claims_are_proved(void) {
    static const char *const theorems[][2] = {
        {"h % 32 == 0", "(h + 1) // 2 * 2 == h and h // 32 * 32 == h"},
        {"a % 4 == 0 and a % 6 == 0", "a % 12 == 0"},
        {"2 * a == 3 * b", "a % 3 == 0"},
        {"a == 4 * b and b >= 1", "a % b == 0"},
        {"a % b == 0 and b >= 1", "a // b * b == a"},
        {"a + b <= 1024 and b >= 1", "a < 1024"},
        {"a <= b and c >= 1", "a * c <= b * c"},
        {"a <= 32 and b <= 16", "a * b <= 512"},
        {"a >= 0", "a * (a + 1) % 2 == 0"},
        {"a % 2 == 0 or b % 2 == 0", "a * b % 2 == 0"},
        {"a >= 3", "min(a, b) + max(a, b) == a + b and (a + 2) // 3 * 2 <= a + 1"},
        {"a != 1 and b >= a", "select(a == 1, b, a) <= b"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(theorems); i++) {
        start_over();
        if (!proves(theorems[i][0], theorems[i][1], ample()))
            fail_msg("%s should prove %s", theorems[i][0], theorems[i][1]);
    }
    assert_false(proves("a + b <= 1024 and b >= 1", "a < 1024", (rx_budget){1}));
}

/* Even numbers have no odd sum, but here that shows only after 2^24 cases. */
static const rx_cond *hard_condition(void) {
    rx_text text = {.arena = &arena};
    for (int i = 0; i < 24; i++)
        rx_text_printf(&text, "(a%d == 0 or a%d == 2) and ", i, i);
    for (int i = 0; i < 24; i++)
        rx_text_printf(&text, "a%d + ", i);
    rx_text_add(&text, "0 == 25");
    return cond(rx_text_string(&text));
}

static void a_proof_stays_within_its_budget(void) {
    start_over();
    const rx_cond *facts[] = {cond("a + b <= 1024 and b >= 1")};
    rx_budget budget = ample();
    assert_true(rx_prove((rx_conds){facts, 1}, cond("a < 1024"), &budget));
    int64_t cost = RX_MAX_MODULE_PROOF_STEPS - budget.steps;
    assert_true(rx_prove((rx_conds){facts, 1}, cond("a < 1024"), &(rx_budget){cost + 1}));
    assert_false(rx_prove((rx_conds){facts, 1}, cond("a < 1024"), &(rx_budget){cost / 2}));

    const rx_cond *hard = hard_condition();
    int64_t questions = 0;
    for (budget = ample(); budget.steps > 0; questions++)
        assert_false(rx_refute((rx_conds){&hard, 1}, &budget));
    assert_int_equal(questions, RX_MAX_MODULE_PROOF_STEPS / RX_MAX_PROOF_STEPS);
}

static void assert_example(const char *text, int64_t first, int64_t second) {
    start_over();
    const rx_cond *conditions[] = {cond("a >= 1"), cond("b >= 1"), cond(text)};
    rx_budget budget = ample();
    rx_example example;
    assert_true(rx_find_example(&arena, (rx_conds){conditions, 3}, &budget, &example));
    assert_int_equal(example.values[0], first);
    assert_int_equal(example.values[1], second);
}

static void examples_are_small(void) {
    assert_example("a + b > 1024", 1, 1024);
    assert_example("a % 96 == 0 and a > 1000 and b == 2 * a", 1056, 2112);
    assert_example("a * a > 5000 and b // 7 > 300", 71, 2107);
}

static const char *random_term(uint64_t *seed, int depth) {
    static const char *const leaves[] = {"a", "b", "c", "a", "b", "1", "2", "3", "7"};
    static const char *const infixes[] = {"+", "+", "-", "*"};
    int64_t form = depth == 0 ? 0 : random_between(seed, 0, 9);
    if (form == 0)
        return leaves[random_between(seed, 0, RX_COUNT_OF(leaves) - 1)];
    const char *left = random_term(seed, depth - 1), *right = random_term(seed, depth - 1);
    if (form <= 4)
        return rx_format(&arena, "(%s %s %s)", left, infixes[form - 1], right);
    if (form <= 7) {
        int64_t divisor = random_between(seed, 1, 6);
        right = divisor == 1 ? "(c + 1)" : rx_format(&arena, "%" PRId64, divisor);
        return rx_format(&arena, "(%s %s %s)", left, form == 5 ? "%" : "//", right);
    }
    return rx_format(&arena, "%s(%s, %s)", form == 8 ? "min" : "max", left, right);
}

static const char *random_condition(uint64_t *seed, int depth) {
    static const char *const comparisons[] = {"==", "!=", "<=", "<"};
    if (depth > 0 && random_between(seed, 0, 2) == 0) {
        const char *left = random_condition(seed, depth - 1),
                   *right = random_condition(seed, depth - 1);
        return rx_format(&arena, "(%s %s %s)", left, random_between(seed, 0, 1) ? "and" : "or",
                         right);
    }
    const char *left = random_term(seed, 2), *right = random_term(seed, 1);
    return rx_format(&arena, "%s %s %s", left, comparisons[random_between(seed, 0, 3)], right);
}

/* Whether `facts` ever hold while `first` and `second` differ. The symbols' indices are 0, 1 and 2.
 */
static bool differ_somewhere(const rx_cond *facts, const rx_cond *first, const rx_cond *second) {
    const int64_t side = LARGEST + 1;
    for (int64_t point = 0; point < side * side * side; point++) {
        int64_t values[] = {point % side, point / side % side, point / side / side};
        if (rx_dim_evaluate(facts, values) &&
            rx_dim_evaluate(first, values) != rx_dim_evaluate(second, values))
            return true;
    }
    return false;
}

/* Returns whether the question was settled. */
static bool check_question(const rx_cond *box, const rx_cond *fact, const rx_cond *claim) {
    const rx_cond *all[] = {box, fact, rx_cond_not(claim)}, *both = rx_cond_and(box, fact);
    bool is_true = !differ_somewhere(both, claim, rx_dim_int(&dims, 1));
    rx_budget budget = ample();
    rx_example example;
    bool proved = rx_refute((rx_conds){all, 3}, &budget);
    bool refuted = !proved && rx_find_example(&arena, (rx_conds){all, 3}, &budget, &example);
    /* Without the box the prover takes other paths, and must claim no more. */
    if (is_true ? refuted : proved || rx_prove((rx_conds){&fact, 1}, claim, &budget))
        fail_msg("wrong verdict on %s, given %s", rx_dim_string(claim), rx_dim_string(fact));
    if (refuted)
        assert_true(rx_dim_evaluate(both, example.values) &&
                    !rx_dim_evaluate(claim, example.values));
    assert_false(
        differ_somewhere(both, claim, rx_simplify_under((rx_conds){all, 2}, claim, &budget)));
    return proved || refuted;
}

static void verdicts_agree_with_enumeration(void) {
    const int rounds = 600;
    uint64_t seed = 7;
    int settled = 0;
    for (int round = 0; round < rounds; round++) {
        start_over();
        const rx_cond *box =
            cond(rx_format(&arena, "a <= %d and b <= %d and c <= %d", LARGEST, LARGEST, LARGEST));
        const rx_cond *fact = cond(random_condition(&seed, 1));
        settled += check_question(box, fact, cond(random_condition(&seed, 2)));
    }
    assert_in_range(settled, rounds * 99 / 100, rounds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(unbounded_claims_are_proved),
        RX_TEST(a_proof_stays_within_its_budget),
        RX_TEST(examples_are_small),
        RX_TEST(verdicts_agree_with_enumeration),
    };
    return cmocka_run_group_tests(tests, NULL, stop);
}
