/* Dimensions and conditions in Python's syntax, by recursive descent. */
#include <string.h>
#include <unistr.h>

#include "dim/terms.h"

typedef struct parser {
    rx_dims *dims;
    const char *text, *at;
    rx_resolve_symbol *resolve;
    void *argument;
    rx_dim_list *near_zero; /* or NULL */
    int depth;
    size_t operands;
} parser;

/* True and false are integers too, so the kind alone does not tell a condition. */
typedef struct parsed {
    const rx_dim *dim;
    bool is_condition;
} parsed;

static parsed parse_or(parser *p);

static _Noreturn void fail(const parser *p, const char *problem) {
    size_t shown = strnlen(p->text, 200);
    const uint8_t *cut = u8_check((const uint8_t *)p->text, shown);
    shown = cut ? (size_t)((const char *)cut - p->text) : shown;
    rx_throw(RX_CODE_INVALID_DIMENSION, "cannot read \"%.*s%s\": %s at character %zu", (int)shown,
             p->text, p->text[shown] ? "..." : "", problem, (size_t)(p->at - p->text) + 1);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static size_t name_length(const char *text) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return is_digit(*text) ? 0 : strspn(text, letters);
}

bool rx_is_symbol_name(const char *text) {
    static const char *const keywords[] = {"min", "max", "select", "and", "or", "not"};
    for (size_t i = 0; i < RX_COUNT_OF(keywords); i++)
        if (strcmp(text, keywords[i]) == 0)
            return false;
    return *text && name_length(text) == strlen(text);
}

static bool accept(parser *p, const char *token) {
    p->at += strspn(p->at, " \t\r\n");
    size_t length = strlen(token);
    if (strncmp(p->at, token, length) != 0 || (name_length(token) && name_length(p->at) != length))
        return false;
    p->at += length;
    return true;
}

static void expect(parser *p, const char *token, const char *problem) {
    if (!accept(p, token))
        fail(p, problem);
}

static const rx_dim *as_integer(const parser *p, parsed value) {
    if (value.is_condition)
        fail(p, "a condition stands where an integer is needed; select(condition, a, b) gives one");
    return value.dim;
}

static const rx_cond *as_condition(const parser *p, parsed value) {
    if (value.is_condition)
        return value.dim;
    if (!rx_dim_is(value.dim, 0) && !rx_dim_is(value.dim, 1))
        fail(p, "a comparison is needed");
    return value.dim;
}

static parsed nested(parser *p, parsed (*parse)(parser *)) {
    if (++p->depth > RX_MAX_NESTING)
        fail(p, rx_format(p->dims->arena, "it nests more than %d deep", RX_MAX_NESTING));
    parsed inner = parse(p);
    p->depth--;
    return inner;
}

static const rx_dim *parse_number(parser *p, int sign) {
    int64_t value = 0;
    for (; is_digit(*p->at); p->at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * (*p->at - '0'), &value))
            fail(p, "a number does not fit in 64 bits");
    if (*p->at == '.')
        fail(p, "only integers are allowed");
    return rx_dim_int(p->dims, value);
}

static const rx_dim *parse_next_argument(parser *p) {
    expect(p, ",", "`,` is expected");
    return as_integer(p, nested(p, parse_or));
}

static const rx_dim *parse_extreme(parser *p,
                                   const rx_dim *(*pick)(const rx_dim *, const rx_dim *)) {
    expect(p, "(", "`(` is expected");
    const rx_dim *result = as_integer(p, nested(p, parse_or));
    do
        result = pick(result, parse_next_argument(p));
    while (!accept(p, ")"));
    return result;
}

static const rx_dim *parse_select(parser *p) {
    expect(p, "(", "`(` is expected");
    const rx_cond *condition = as_condition(p, nested(p, parse_or));
    const rx_dim *then = parse_next_argument(p);
    const rx_dim *otherwise = parse_next_argument(p);
    expect(p, ")", "`)` is expected");
    return rx_dim_select(condition, then, otherwise);
}

static const rx_dim *parse_symbol(parser *p) {
    const char *name = rx_string_copy(p->dims->arena, p->at, name_length(p->at));
    if (!rx_is_symbol_name(name))
        fail(p, "a number or a symbol is expected");
    p->at += strlen(name);
    if (accept(p, "("))
        fail(p, "the only functions are min, max and select");
    return p->resolve(p->argument, name);
}

static parsed parse_operand(parser *p) {
    if (++p->operands > 4 * (size_t)RX_MAX_DIM_SIZE)
        rx_throw_dim_too_large();
    if (accept(p, "(")) {
        parsed inner = nested(p, parse_or);
        expect(p, ")", "`)` is expected");
        return inner;
    }
    if (accept(p, "-"))
        return (parsed){is_digit(*p->at)
                            ? parse_number(p, -1)
                            : rx_dim_mul_int(as_integer(p, nested(p, parse_operand)), -1)};
    if (accept(p, "+"))
        return (parsed){as_integer(p, nested(p, parse_operand))};
    if (accept(p, "min"))
        return (parsed){parse_extreme(p, rx_dim_min)};
    if (accept(p, "max"))
        return (parsed){parse_extreme(p, rx_dim_max)};
    if (accept(p, "select"))
        return (parsed){parse_select(p)};
    return (parsed){is_digit(*p->at) ? parse_number(p, 1) : parse_symbol(p)};
}

typedef struct infix {
    const char *token;
    const rx_dim *(*apply)(const rx_dim *, const rx_dim *);
} infix;

static const infix *accept_infix(parser *p, const infix *choices) {
    for (; choices->token; choices++)
        if (accept(p, choices->token))
            return choices;
    return NULL;
}

/* Operands of `parse` joined from left to right by any of `choices`. */
static parsed parse_chain(parser *p, parsed (*parse)(parser *), const infix *choices,
                          const rx_dim *(*as_operand)(const parser *, parsed)) {
    parsed left = parse(p);
    for (const infix *found; (found = accept_infix(p, choices));) {
        const rx_dim *first = as_operand(p, left);
        left.dim = found->apply(first, as_operand(p, parse(p)));
        left.is_condition = as_operand == as_condition;
    }
    return left;
}

static parsed parse_product(parser *p) {
    static const infix choices[] = {
        {"*", rx_dim_mul}, {"//", rx_dim_floor_div}, {"%", rx_dim_mod}, {0}};
    parsed product = parse_chain(p, parse_operand, choices, as_integer);
    if (accept(p, "/"))
        fail(p, "division is written `//`");
    return product;
}

static parsed parse_sum(parser *p) {
    static const infix choices[] = {{"+", rx_dim_add}, {"-", rx_dim_sub}, {0}};
    return parse_chain(p, parse_product, choices, as_integer);
}

static const rx_cond *greater_or_equal(const rx_dim *a, const rx_dim *b) {
    return rx_cond_le(b, a);
}

static const rx_cond *greater(const rx_dim *a, const rx_dim *b) {
    return rx_cond_lt(b, a);
}

static parsed parse_comparison(parser *p) {
    static const infix choices[] = {{"==", rx_cond_eq},
                                    {"!=", rx_cond_ne},
                                    {"<=", rx_cond_le},
                                    {"<", rx_cond_lt},
                                    {">=", greater_or_equal},
                                    {">", greater},
                                    {0}};
    parsed left = parse_sum(p);
    const rx_cond *all = NULL;
    for (const infix *found; (found = accept_infix(p, choices));) {
        parsed right = parse_sum(p);
        const rx_cond *one = found->apply(as_integer(p, left), as_integer(p, right));
        const rx_dim *other = rx_dim_is(left.dim, 0)    ? right.dim
                              : rx_dim_is(right.dim, 0) ? left.dim
                                                        : NULL;
        if (p->near_zero && other && other->kind == RX_DIM_SYMBOL)
            RX_PUSH(p->dims->arena, p->near_zero, other);
        all = all ? rx_cond_and(all, one) : one;
        left = right;
    }
    if (accept(p, "="))
        fail(p, "equality is written `==`");
    return all ? (parsed){all, true} : left;
}

static parsed parse_not(parser *p) {
    if (accept(p, "not"))
        return (parsed){rx_cond_not(as_condition(p, nested(p, parse_not))), true};
    return parse_comparison(p);
}

static parsed parse_and(parser *p) {
    static const infix choices[] = {{"and", rx_cond_and}, {0}};
    return parse_chain(p, parse_not, choices, as_condition);
}

static parsed parse_or(parser *p) {
    static const infix choices[] = {{"or", rx_cond_or}, {0}};
    return parse_chain(p, parse_and, choices, as_condition);
}

static parsed parse_whole(parser *p) {
    parsed whole = parse_or(p);
    if (accept(p, "&") || accept(p, "|"))
        fail(p, "conditions are joined with `and` and `or`");
    if (*p->at)
        fail(p, "an operator is expected");
    return whole;
}

const rx_dim *rx_dim_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                           void *argument) {
    parser p = {dims, text, text, resolve, argument};
    return as_integer(&p, parse_whole(&p));
}

const rx_cond *rx_assumption_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                                   void *argument, rx_dim_list *out_near_zero) {
    parser p = {dims, text, text, resolve, argument, out_near_zero};
    return as_condition(&p, parse_whole(&p));
}

const rx_cond *rx_cond_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                             void *argument) {
    return rx_assumption_parse(dims, text, resolve, argument, NULL);
}
