#include <inttypes.h>
#include <string.h>

#include "dim/terms.h"
#include "testing.h"

static rx_arena arena;
static rx_dims dims;

static int start(void **state) {
    (void)state;
    dims = (rx_dims){.arena = &arena};
    return 0;
}

static int stop(void **state) {
    (void)state;
    rx_arena_free(&arena);
    return 0;
}

/* `s` is the one symbol that may be negative. */
static const rx_dim *resolve(void *argument, const char *name) {
    return rx_dim_symbol(argument, name, strcmp(name, "s") == 0 ? RX_SYMBOL_SIGNED : 0);
}

static const rx_dim *dim(const char *text) {
    return rx_dim_parse(&dims, text, resolve, &dims);
}

static const rx_cond *cond(const char *text) {
    return rx_cond_parse(&dims, text, resolve, &dims);
}

static void dimensions_simplify(void) {
    static const char *const cases[][2] = {
        {"n + m - n", "m"},
        {"(n + 1) * (n - 1)", "n * n - 1"},
        {"6 * n // 6", "n"},
        {"n * m * 6 // (2 * m)", "3 * n"},
        {"(n * k + m * k) // (n + m)", "k"},
        {"n // 2 // 2", "n // 4"},
        {"((n - 1) // 2 + 1 - 1) // 2 + 1", "(n + 3) // 4"},
        {"(4 * n + 5) % 2", "1"},
        {"n % 8 % 4", "n % 4"},
        {"min(n // 2, n)", "n // 2"},
        {"min(min(n, 512), 600)", "min(n, 512)"},
        {"max(n, 0)", "n"},
        {"max(max(n - 1, 0) - 1, 0)", "max(n - 2, 0)"},
        {"max(s, 0)", "max(s, 0)"},
        {"select(n == 1, min(n, 512), n)", "n"},
        {"select(n == 1, m, n)", "select(n == 1, m, n)"},
        {"3 - n", "3 - n"},
        {"-(n // 2)", "-(n // 2)"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(cases); i++)
        assert_string_equal(rx_dim_string(dim(cases[i][0])), cases[i][1]);
}

static void conditions_read_naturally(void) {
    static const char *const cases[][2] = {
        {"min(n, 512) == n or n == 1", "n <= 512"}, {"12 * (n // 12) == n", "n % 12 == 0"},
        {"(n - 7) // 2 + 1 >= 3", "n >= 11"},       {"2 * n == 7", "0"},
        {"n * m == 0", "n == 0 or m == 0"},         {"not (n < 3 or m != n)", "n >= 3 and n == m"},
        {"select(n > 4, 1, 0) != 0", "n >= 5"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(cases); i++)
        assert_ptr_equal(cond(cases[i][0]), cond(cases[i][1]));
    assert_string_equal(rx_dim_string(cond("513 > n")), "n <= 512");
    assert_string_equal(rx_dim_string(cond("0 == n % 32")), "n % 32 == 0");
}

static void parse_dim(void *text) {
    dim(text);
}

static void bad_dimensions_throw(void) {
    static const char *const unreadable[] = {"",     "n +", "n / 2", "1.5",
                                             "f(n)", "n m", "n < 3", "(n"};
    for (size_t i = 0; i < RX_COUNT_OF(unreadable); i++)
        assert_throws(RX_CODE_INVALID_DIMENSION, parse_dim, (void *)unreadable[i]);
    assert_throws(RX_CODE_DIVISION_BY_ZERO, parse_dim, "n // (m - m)");
    assert_throws(RX_CODE_OVERFLOW, parse_dim, "4611686018427387904 * 2 * n");

    rx_text power = {.arena = &arena};
    for (int i = 0; i < 16; i++)
        rx_text_printf(&power, "%s(a%d + b%d)", i ? " * " : "", i, i);
    assert_throws(RX_CODE_LIMIT_EXCEEDED, parse_dim, (void *)rx_text_string(&power));
}

/* A random expression, with its value at each sample point worked out without the simplifier. */
#define SAMPLES 40
static const char *const symbol_names[] = {"n", "m", "s"};
static int64_t points[SAMPLES][RX_COUNT_OF(symbol_names)];

typedef struct sample {
    const char *text;
    int64_t values[SAMPLES];
    bool undefined[SAMPLES];
} sample;

static const struct {
    const char *before, *between, *after;
} forms[] = {{"(", " + ", ")"},   {"(", " - ", ")"},       {"(", " * ", ")"},
             {"(", " // ", ")"},  {"(", " % ", ")"},       {"min(", ", ", ")"},
             {"max(", ", ", ")"}, {"select(", " == ", ""}, {"select(", " <= ", ""}};

static sample random_leaf(uint64_t *seed) {
    sample leaf = {0};
    int64_t symbol = random_between(seed, 0, 5), constant = random_between(seed, -2, 6);
    leaf.text = symbol < 3 ? symbol_names[symbol] : rx_format(&arena, "%" PRId64, constant);
    for (int i = 0; i < SAMPLES; i++)
        leaf.values[i] = symbol < 3 ? points[i][symbol] : constant;
    return leaf;
}

static int64_t apply_form(int64_t form, int64_t a, int64_t b, int64_t then, int64_t otherwise) {
    int64_t quotient = b ? (int64_t)__builtin_floor((double)a / (double)b) : 0;
    const int64_t results[] = {a + b,
                               a - b,
                               a * b,
                               quotient,
                               a - b * quotient,
                               a < b ? a : b,
                               a > b ? a : b,
                               a == b ? then : otherwise,
                               a <= b ? then : otherwise};
    return results[form];
}

static sample random_sample(uint64_t *seed, int depth) {
    if (depth == 0 || random_between(seed, 0, 5) == 0)
        return random_leaf(seed);
    int64_t form = random_between(seed, 0, RX_COUNT_OF(forms) - 1);
    sample a = random_sample(seed, depth - 1), b = random_sample(seed, depth - 1);
    sample then = random_leaf(seed), otherwise = random_leaf(seed), whole;
    const char *after =
        *forms[form].after ? ")" : rx_format(&arena, ", %s, %s)", then.text, otherwise.text);
    whole.text = rx_format(&arena, "%s%s%s%s%s", forms[form].before, a.text, forms[form].between,
                           b.text, after);
    for (int i = 0; i < SAMPLES; i++) {
        whole.values[i] =
            apply_form(form, a.values[i], b.values[i], then.values[i], otherwise.values[i]);
        whole.undefined[i] =
            a.undefined[i] || b.undefined[i] || ((form == 3 || form == 4) && b.values[i] == 0);
    }
    return whole;
}

static void check_sample(const sample *expected, const rx_dim *simplified) {
    int64_t *values = RX_NEW_ARRAY(&arena, int64_t, dims.symbol_count);
    for (int i = 0; i < SAMPLES; i++) {
        for (size_t k = 0; k < RX_COUNT_OF(symbol_names); k++)
            values[resolve(&dims, symbol_names[k])->value] = points[i][k];
        int64_t got = 0;
        if (!expected->undefined[i] &&
            (!rx_dim_try_evaluate(simplified, values, &got) || got != expected->values[i] ||
             got < simplified->range.low || got > simplified->range.high))
            fail_msg("%s became %s, which is %" PRId64 " at sample %d", expected->text,
                     rx_dim_string(simplified), got, i);
    }
}

static void simplifier_agrees_with_evaluation(void) {
    uint64_t seed = 1;
    for (int i = 0; i < SAMPLES; i++) {
        points[i][0] = random_between(&seed, 0, 9);
        points[i][1] = random_between(&seed, 0, 9);
        points[i][2] = random_between(&seed, -6, 6);
    }
    dim("n + m + s");
    for (int round = 0; round < 20000; round++) {
        sample expected = random_sample(&seed, 1 + round % 4);
        if (!memchr(expected.undefined, false, SAMPLES))
            continue;
        const rx_dim *simplified = dim(expected.text);
        check_sample(&expected, simplified);
        check_sample(&expected, dim(rx_dim_string(simplified)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(dimensions_simplify),
        RX_TEST(conditions_read_naturally),
        RX_TEST(bad_dimensions_throw),
        RX_TEST(simplifier_agrees_with_evaluation),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
