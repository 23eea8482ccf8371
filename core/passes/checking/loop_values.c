/* The expressions of a loop-level function, as dimensions. */
#include <string.h>

#include "passes/checking/loop_walk.h"
#include "relax/limits.h"
#include "syntax/build.h"

/* A message quotes at most this much of an expression. */
#define LONGEST_QUOTE 80

static rx_loop_value value_of(rx_loop_walk *w, const rx_syntax *tree);

static _Noreturn void give_up(void) {
    rx_throw(RX_CODE_INVALID_MODULE, "the function has errors");
}

static rx_loop_value unknown(rx_loop_walk *w, rx_dtype dtype) {
    if (rx_dtype_is(dtype, RX_FLOATS))
        return (rx_loop_value){NULL, dtype};
    if (dtype == RX_BOOL)
        return (rx_loop_value){rx_cond_at_least(rx_new_local(w, 0), 1), dtype};
    bool is_small_unsigned = rx_dtype_is(dtype, RX_UNSIGNED) && dtype != RX_UINT64;
    return (rx_loop_value){rx_new_local(w, is_small_unsigned ? 0 : RX_SYMBOL_SIGNED), dtype};
}

static bool is_integer(rx_loop_value value) {
    return value.dim && value.dtype != RX_BOOL;
}

/* An integer narrower than int64 wraps, unless it is known to fit. */
static rx_loop_value in_dtype(rx_loop_walk *w, const rx_dim *dim, rx_dtype dtype) {
    bool fits = dtype == RX_DTYPE_UNKNOWN || dtype == RX_INT64 ||
                (rx_dtype_holds(dtype, dim->range.low) && rx_dtype_holds(dtype, dim->range.high));
    return fits ? (rx_loop_value){dim, dtype} : unknown(w, dtype);
}

static rx_dtype common_dtype(rx_loop_value a, rx_loop_value b) {
    if (!a.dim || !b.dim)
        return RX_FLOAT32;
    if (a.dtype == RX_DTYPE_UNKNOWN || b.dtype == RX_DTYPE_UNKNOWN)
        return a.dtype == RX_DTYPE_UNKNOWN ? b.dtype : a.dtype;
    return a.dtype == b.dtype ? a.dtype : RX_INT64;
}

static const rx_dim *integer_of(rx_loop_value value) {
    if (!value.dim)
        give_up();
    return value.dtype == RX_BOOL ? rx_cond_indicator(value.dim) : value.dim;
}

static const rx_cond *condition_of(rx_loop_walk *w, rx_loop_value value) {
    return value.dtype == RX_BOOL ? value.dim : unknown(w, RX_BOOL).dim;
}

/* What is computed only where `condition` holds. */
static rx_loop_value guarded(rx_loop_walk *w, const rx_cond *condition, const rx_syntax *tree) {
    const rx_cond *outer = w->at.guard;
    w->at.guard = rx_cond_and(outer, condition);
    rx_loop_value value = value_of(w, tree);
    w->at.guard = outer;
    return value;
}

/* ---- Operators ---- */

static void need_divisor(rx_loop_walk *w, const rx_dim *divisor) {
    rx_add_loop_need(w,
                     (rx_check){rx_cond_not(rx_cond_eq_int(divisor, 0)), RX_CODE_DIVISION_BY_ZERO,
                                "an integer is divided by zero"},
                     divisor);
}

static const rx_cond *comparison(const rx_dim *a, rx_infix infix, const rx_dim *b) {
    if (infix == RX_INFIX_EQUAL || infix == RX_INFIX_NOT_EQUAL)
        return infix == RX_INFIX_EQUAL ? rx_cond_eq(a, b) : rx_cond_ne(a, b);
    if (infix == RX_INFIX_LESS || infix == RX_INFIX_LESS_EQUAL)
        return infix == RX_INFIX_LESS ? rx_cond_lt(a, b) : rx_cond_le(a, b);
    return infix == RX_INFIX_GREATER ? rx_cond_lt(b, a) : rx_cond_le(b, a);
}

static rx_loop_value arithmetic(rx_loop_walk *w, rx_loop_value a, rx_infix infix, rx_loop_value b) {
    rx_dtype dtype = common_dtype(a, b);
    bool is_followed = is_integer(a) && is_integer(b) && dtype != RX_UINT64;
    if (rx_infix_compares(infix))
        return is_followed ? (rx_loop_value){comparison(a.dim, infix, b.dim), RX_BOOL}
                           : unknown(w, RX_BOOL);
    bool divides = infix >= RX_INFIX_FLOOR_DIVIDE;
    if (divides && a.dim && b.dim)
        need_divisor(w, integer_of(b));
    if (!is_followed || (divides && rx_dim_is(b.dim, 0)))
        return unknown(w, dtype);
    if (divides)
        return in_dtype(w, (infix == RX_INFIX_MOD ? rx_dim_mod : rx_dim_floor_div)(a.dim, b.dim),
                        dtype);
    if (infix == RX_INFIX_MULTIPLY)
        return in_dtype(w, rx_dim_mul(a.dim, b.dim), dtype);
    return in_dtype(w, (infix == RX_INFIX_ADD ? rx_dim_add : rx_dim_sub)(a.dim, b.dim), dtype);
}

static rx_loop_value chain(rx_loop_walk *w, const rx_syntax *tree) {
    rx_loop_value left = value_of(w, tree->first);
    for (const rx_syntax *operand = tree->first->next; operand; operand = operand->next) {
        if (operand->infix > RX_INFIX_AND) {
            left = arithmetic(w, left, operand->infix, value_of(w, operand));
            continue;
        }
        bool is_and = operand->infix == RX_INFIX_AND;
        const rx_cond *a = condition_of(w, left);
        const rx_cond *b = condition_of(w, guarded(w, is_and ? a : rx_cond_not(a), operand));
        left = (rx_loop_value){is_and ? rx_cond_and(a, b) : rx_cond_or(a, b), RX_BOOL};
    }
    return left;
}

/* ---- Calls ---- */

static rx_loop_value selection(rx_loop_walk *w, const rx_syntax *operand) {
    const rx_cond *condition = condition_of(w, value_of(w, operand));
    rx_loop_value a = guarded(w, condition, operand->next);
    rx_loop_value b = guarded(w, rx_cond_not(condition), operand->next->next);
    if (!is_integer(a) || !is_integer(b))
        return unknown(w, common_dtype(a, b));
    rx_dtype dtype = common_dtype(a, b);
    return (rx_loop_value){rx_dim_select(condition, a.dim, b.dim), dtype ? dtype : RX_INT64};
}

static rx_loop_value cast(rx_loop_walk *w, rx_loop_value value, rx_dtype dtype) {
    if (!value.dim || rx_dtype_is(dtype, RX_FLOATS))
        return unknown(w, dtype);
    if (dtype == RX_BOOL)
        return (rx_loop_value){rx_cond_not(rx_cond_eq_int(integer_of(value), 0)), dtype};
    return dtype == value.dtype ? value : in_dtype(w, integer_of(value), dtype);
}

/* `divide` and `mod` truncate, which is rounding down of the magnitude. */
static rx_loop_value truncated(rx_loop_walk *w, rx_loop_value a, rx_infix infix, rx_loop_value b) {
    rx_loop_value floored = arithmetic(w, a, infix, b);
    if (!is_integer(a) || !is_integer(b) || b.dim->range.low < 0)
        return unknown(w, floored.dtype);
    if (a.dim->range.low >= 0 || rx_dim_is(b.dim, 0))
        return floored;
    const rx_dim *mirrored =
        (infix == RX_INFIX_MOD ? rx_dim_mod : rx_dim_floor_div)(rx_dim_mul_int(a.dim, -1), b.dim);
    return in_dtype(
        w, rx_dim_select(rx_cond_at_least(a.dim, 0), floored.dim, rx_dim_mul_int(mirrored, -1)),
        floored.dtype);
}

static rx_loop_value call(rx_loop_walk *w, const rx_syntax *tree) {
    const char *name = tree->name;
    size_t count = rx_syntax_operand_count(tree);
    if (count == 3 && strcmp(name, "select") == 0)
        return selection(w, tree->first);
    if (count != 1 && count != 2)
        give_up();
    rx_loop_value a = value_of(w, tree->first), b = count == 2 ? value_of(w, tree->first->next) : a;
    if (rx_dtype_named(name) != RX_DTYPE_UNKNOWN)
        return cast(w, a, rx_dtype_named(name));
    if (rx_is_one_of(name, RX_KEYS("divide", "mod")))
        return truncated(w, a, *name == 'd' ? RX_INFIX_FLOOR_DIVIDE : RX_INFIX_MOD, b);
    if (rx_is_one_of(name, RX_KEYS("floor_divide", "floor_mod")))
        return arithmetic(w, a, strstr(name, "mod") ? RX_INFIX_MOD : RX_INFIX_FLOOR_DIVIDE, b);
    if (rx_is_one_of(name, RX_KEYS("isnan", "isinf", "isfinite", "equal", "not_equal", "less",
                                   "less_equal", "greater", "greater_equal")))
        return unknown(w, RX_BOOL);
    rx_dtype dtype = common_dtype(a, b) ? common_dtype(a, b) : RX_INT64;
    bool is_followed = is_integer(a) && is_integer(b) && dtype != RX_UINT64;
    if (is_followed && rx_is_one_of(name, RX_KEYS("min", "max")))
        return (rx_loop_value){(name[1] == 'i' ? rx_dim_min : rx_dim_max)(a.dim, b.dim), dtype};
    if (is_followed && strcmp(name, "abs") == 0)
        return in_dtype(w, rx_dim_max(a.dim, rx_dim_mul_int(a.dim, -1)), dtype);
    return unknown(w, dtype);
}

/* ---- Names and elements ---- */

static void need_index(rx_loop_walk *w, const rx_syntax *element, int axis, const rx_dim *index,
                       const rx_dim *extent) {
    const char *text = rx_syntax_string(w->arena, element, LONGEST_QUOTE);
    const rx_cond *ends[] = {rx_cond_at_least(index, 0), rx_cond_lt(index, extent)};
    for (int i = 0; i < 2; i++)
        if (!rx_cond_is_true(ends[i]))
            rx_add_loop_need(w,
                             (rx_check){ends[i], RX_CODE_INDEX_OUT_OF_RANGE,
                                        rx_format(w->arena, "`%.*s` may pass the %s of axis %d",
                                                  LONGEST_QUOTE, text, i ? "end" : "start", axis)},
                             index);
    /* No contents can name an element of an empty axis. */
    if (rx_table_get_address(&w->elements, index))
        rx_add_loop_need(
            w,
            (rx_check){rx_cond_at_least(extent, 1), RX_CODE_INDEX_OUT_OF_RANGE,
                       rx_format(w->arena, "`%.*s` reads along axis %d, which may be empty",
                                 LONGEST_QUOTE, text, axis)},
            NULL);
}

static rx_loop_value load(rx_loop_walk *w, const rx_syntax *tree) {
    if (rx_is_one_of(tree->name, RX_KEYS("inf", "nan")))
        return (rx_loop_value){NULL, RX_FLOAT32};
    if (rx_is_one_of(tree->name, RX_KEYS("true", "false")))
        return (rx_loop_value){rx_dim_int(w->dims, *tree->name == 't'), RX_BOOL};
    const rx_walked_name *name = rx_table_get(&w->names, tree->name);
    if (!name || rx_syntax_operand_count(tree) != (size_t)name->rank)
        give_up();
    int axis = 0;
    for (const rx_syntax *index = tree->first; index; index = index->next, axis++)
        need_index(w, tree, axis, integer_of(value_of(w, index)), name->shape[axis]);
    if (name->value.dim)
        return name->value;
    rx_loop_value value = unknown(w, name->value.dtype);
    if (name->param && is_integer(value))
        rx_table_set_address(&w->elements, w->arena, value.dim, name->param);
    return value;
}

static rx_loop_value value_of(rx_loop_walk *w, const rx_syntax *tree) {
    switch (tree->kind) {
    case RX_SYNTAX_INTEGER:
        return (rx_loop_value){rx_dim_int(w->dims, tree->integer)};
    case RX_SYNTAX_REAL:
        return (rx_loop_value){NULL, RX_FLOAT32};
    case RX_SYNTAX_NAME:
    case RX_SYNTAX_INDEX:
        return load(w, tree);
    case RX_SYNTAX_CALL:
        return call(w, tree);
    case RX_SYNTAX_NEGATIVE:
        return arithmetic(w, (rx_loop_value){rx_dim_int(w->dims, 0)}, RX_INFIX_SUBTRACT,
                          value_of(w, tree->first));
    case RX_SYNTAX_NOT:
        return (rx_loop_value){rx_cond_not(condition_of(w, value_of(w, tree->first))), RX_BOOL};
    default:
        return chain(w, tree);
    }
}

/* ---- From the tree of statements ---- */

static void fail_to_parse(const rx_parser *parser, rx_syntax_fault fault, const char *problem) {
    (void)parser, (void)fault, (void)problem;
    give_up();
}

static const rx_syntax *syntax_of(rx_loop_walk *w, const rx_json *json) {
    static const rx_dialect dialect = {"a value", RX_MAX_LOOP_NESTING, RX_MAX_LOOP_INSTRUCTIONS,
                                       fail_to_parse};
    if (!json || json->kind == RX_JSON_NULL || json->kind > RX_JSON_STRING)
        give_up();
    if (json->form == RX_JSON_INFIX)
        return json->infix;
    rx_bytes text = json->kind == RX_JSON_STRING ? rx_json_string_bytes(json) : rx_json_text(json);
    rx_parser parser = rx_parser_of(&dialect, w->arena, text.data, text.size);
    return rx_parse_all(&parser);
}

rx_loop_value rx_walk_expression(rx_loop_walk *w, const rx_json *json) {
    return value_of(w, syntax_of(w, json));
}

const rx_dim *rx_walk_integer(rx_loop_walk *w, const rx_json *json) {
    return integer_of(rx_walk_expression(w, json));
}

const rx_cond *rx_walk_condition(rx_loop_walk *w, const rx_json *json) {
    return condition_of(w, rx_walk_expression(w, json));
}

const char *rx_walked_target(rx_loop_walk *w, const rx_json *json) {
    const rx_syntax *target = syntax_of(w, json);
    if (target->kind != RX_SYNTAX_NAME && target->kind != RX_SYNTAX_INDEX)
        give_up();
    return target->name;
}
