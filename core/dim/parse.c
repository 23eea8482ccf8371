/* Dimensions and conditions from their text. */
#include "dim/parse.h"

#include <string.h>
#include <unistr.h>

#include "dim/terms.h"

typedef struct reader {
    rx_dims *dims;
    const char *text; /* or NULL */
    rx_resolve_symbol *resolve;
    void *argument;
    rx_dim_list *near_zero; /* or NULL */
} reader;

static const rx_dim *read_integer(const reader *r, const rx_syntax *tree);

static _Noreturn void fail(const char *text, const char *at, const char *problem) {
    if (!text)
        rx_throw(RX_CODE_INVALID_DIMENSION, "cannot read a dimension: %s", problem);
    size_t shown = strnlen(text, 200);
    const uint8_t *cut = u8_check((const uint8_t *)text, shown);
    shown = cut ? (size_t)((const char *)cut - text) : shown;
    rx_throw(RX_CODE_INVALID_DIMENSION, "cannot read \"%.*s%s\": %s at character %zu", (int)shown,
             text, text[shown] ? "..." : "", problem, (size_t)(at - text) + 1);
}

static void fail_to_parse(const rx_parser *parser, rx_syntax_fault fault, const char *problem) {
    if (fault == RX_SYNTAX_TOO_LONG)
        rx_throw_dim_too_large();
    fail(parser->text, parser->at, problem);
}

static const rx_dialect dialect = {"a number or a symbol", RX_MAX_NESTING,
                                   4 * (size_t)RX_MAX_DIM_SIZE, fail_to_parse};

static const rx_syntax *parse(const reader *r) {
    rx_parser parser = rx_parser_of(&dialect, r->dims->arena, r->text, strlen(r->text));
    return rx_parse_all(&parser);
}

static bool is_keyword(const char *text) {
    static const char *const keywords[] = {"min", "max", "select", "and", "or", "not"};
    for (size_t i = 0; i < RX_COUNT_OF(keywords); i++)
        if (*text == *keywords[i] && strcmp(text, keywords[i]) == 0)
            return true;
    return false;
}

bool rx_is_symbol_name(const char *text) {
    size_t length = strlen(text);
    return length > 0 && rx_word_length(text, text + length) == length && !is_keyword(text);
}

static const rx_cond *greater_or_equal(const rx_dim *a, const rx_dim *b) {
    return rx_cond_le(b, a);
}

static const rx_cond *greater(const rx_dim *a, const rx_dim *b) {
    return rx_cond_lt(b, a);
}

typedef const rx_dim *binary(const rx_dim *, const rx_dim *);

static binary *const meanings[RX_INFIX_COUNT] = {
    [RX_INFIX_OR] = rx_cond_or,
    [RX_INFIX_AND] = rx_cond_and,
    [RX_INFIX_EQUAL] = rx_cond_eq,
    [RX_INFIX_NOT_EQUAL] = rx_cond_ne,
    [RX_INFIX_LESS_EQUAL] = rx_cond_le,
    [RX_INFIX_LESS] = rx_cond_lt,
    [RX_INFIX_GREATER_EQUAL] = greater_or_equal,
    [RX_INFIX_GREATER] = greater,
    [RX_INFIX_ADD] = rx_dim_add,
    [RX_INFIX_SUBTRACT] = rx_dim_sub,
    [RX_INFIX_MULTIPLY] = rx_dim_mul,
    [RX_INFIX_FLOOR_DIVIDE] = rx_dim_floor_div,
    [RX_INFIX_MOD] = rx_dim_mod,
};

typedef const rx_dim *read_operand(const reader *r, const rx_syntax *tree);

static const rx_dim *read_chain(const reader *r, const rx_syntax *chain, read_operand *read) {
    const rx_dim *result = read(r, chain->first);
    for (const rx_syntax *operand = chain->first->next; operand; operand = operand->next) {
        if (operand->infix == RX_INFIX_DIVIDE)
            fail(r->text, operand->start, "division is written `//`");
        result = meanings[operand->infix](result, read(r, operand));
    }
    return result;
}

/* ---- Conditions ---- */

/* True and false are integers too, so only the syntax tells a condition. */
static bool is_condition(const rx_syntax *tree) {
    return tree->kind == RX_SYNTAX_NOT ||
           (tree->kind == RX_SYNTAX_CHAIN && tree->first->next->infix < RX_INFIX_ADD);
}

/* a < b < c means a < b and b < c. */
static const rx_cond *read_comparisons(const reader *r, const rx_syntax *chain) {
    const rx_dim *left = read_integer(r, chain->first);
    const rx_cond *all = NULL;
    for (const rx_syntax *operand = chain->first->next; operand; operand = operand->next) {
        const rx_dim *right = read_integer(r, operand);
        const rx_cond *one = meanings[operand->infix](left, right);
        bool with_zero = rx_dim_is(left, 0) || rx_dim_is(right, 0);
        const rx_dim *other = rx_dim_is(left, 0) ? right : left;
        if (r->near_zero && with_zero && other->kind == RX_DIM_SYMBOL)
            RX_PUSH(r->dims->arena, r->near_zero, other);
        all = all ? rx_cond_and(all, one) : one;
        left = right;
    }
    return all;
}

static const rx_cond *read_condition(const reader *r, const rx_syntax *tree) {
    if (tree->kind == RX_SYNTAX_NOT)
        return rx_cond_not(read_condition(r, tree->first));
    if (is_condition(tree))
        return rx_infix_compares(tree->first->next->infix) ? read_comparisons(r, tree)
                                                           : read_chain(r, tree, read_condition);
    const rx_dim *value = read_integer(r, tree);
    if (!rx_dim_is(value, 0) && !rx_dim_is(value, 1))
        fail(r->text, tree->end, "a comparison is needed");
    return value;
}

/* ---- Integers ---- */

static const rx_dim *read_extreme(const reader *r, const rx_syntax *call, binary *pick) {
    if (rx_syntax_operand_count(call) < 2)
        fail(r->text, call->start, "min and max take two integers or more");
    const rx_dim *result = read_integer(r, call->first);
    for (const rx_syntax *operand = call->first->next; operand; operand = operand->next)
        result = pick(result, read_integer(r, operand));
    return result;
}

static const rx_dim *read_call(const reader *r, const rx_syntax *call) {
    if (strcmp(call->name, "min") == 0)
        return read_extreme(r, call, rx_dim_min);
    if (strcmp(call->name, "max") == 0)
        return read_extreme(r, call, rx_dim_max);
    if (strcmp(call->name, "select") != 0)
        fail(r->text, call->start, "the only functions are min, max and select");
    if (rx_syntax_operand_count(call) != 3)
        fail(r->text, call->start, "select takes a condition and two integers");
    const rx_cond *condition = read_condition(r, call->first);
    const rx_dim *then = read_integer(r, call->first->next);
    return rx_dim_select(condition, then, read_integer(r, call->first->next->next));
}

static const rx_dim *read_integer(const reader *r, const rx_syntax *tree) {
    if (is_condition(tree))
        fail(r->text, tree->end,
             "a condition stands where an integer is needed; select(condition, a, b) gives one");
    switch (tree->kind) {
    case RX_SYNTAX_INTEGER:
        return rx_dim_int(r->dims, tree->integer);
    case RX_SYNTAX_REAL:
        fail(r->text, tree->start, "only integers are allowed");
    case RX_SYNTAX_NEGATIVE:
        return rx_dim_mul_int(read_integer(r, tree->first), -1);
    case RX_SYNTAX_CHAIN:
        return read_chain(r, tree, read_integer);
    case RX_SYNTAX_CALL:
        return read_call(r, tree);
    default:
        if (tree->kind != RX_SYNTAX_NAME || !rx_is_symbol_name(tree->name))
            fail(r->text, tree->start, "a number or a symbol is expected");
        return r->resolve(r->argument, tree->name);
    }
}

const rx_dim *rx_dim_of_tree(rx_dims *dims, const rx_syntax *tree, rx_resolve_symbol *resolve,
                             void *argument) {
    return read_integer(&(reader){dims, NULL, resolve, argument}, tree);
}

const rx_dim *rx_dim_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                           void *argument) {
    reader r = {dims, text, resolve, argument};
    return read_integer(&r, parse(&r));
}

const rx_cond *rx_assumption_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                                   void *argument, rx_dim_list *out_near_zero) {
    reader r = {dims, text, resolve, argument, out_near_zero};
    return read_condition(&r, parse(&r));
}

const rx_cond *rx_cond_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                             void *argument) {
    return rx_assumption_parse(dims, text, resolve, argument, NULL);
}
