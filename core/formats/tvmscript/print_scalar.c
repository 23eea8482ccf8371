/* Dimensions and loop-level expressions. TVM gives a bare number its own dtype, so each literal is
 * printed with the one that it takes here. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/tvmscript/printer.h"
#include "relax/limits.h"

static void fail_to_parse(const rx_parser *parser, rx_syntax_fault fault, const char *problem) {
    (void)parser, (void)fault, (void)problem;
    rx_cannot_print("an expression of this size");
}

const rx_syntax *rx_printed_syntax(rx_printer *p, const rx_json *json) {
    static const rx_dialect dialect = {"a value", RX_MAX_LOOP_NESTING, SIZE_MAX, fail_to_parse};
    rx_bytes text = json->kind == RX_JSON_STRING ? rx_json_string_bytes(json) : rx_json_text(json);
    rx_parser parser = rx_parser_of(&dialect, p->arena, text.data, text.size);
    return rx_parse_all(&parser);
}

/* ---- Dtypes ---- */

static bool is_literal(const rx_syntax *tree) {
    if (tree->kind == RX_SYNTAX_NEGATIVE)
        return is_literal(tree->first) && tree->first->kind != RX_SYNTAX_INTEGER;
    return tree->kind == RX_SYNTAX_INTEGER || tree->kind == RX_SYNTAX_REAL ||
           (tree->kind == RX_SYNTAX_NAME && rx_is_one_of(tree->name, RX_KEYS("inf", "nan")));
}

/* The dtype in which `first` and those after it meet. */
static rx_dtype common_dtype(rx_printer *p, const rx_syntax *first) {
    rx_dtype typed = RX_DTYPE_UNKNOWN, natural = RX_INT64;
    for (const rx_syntax *operand = first; operand; operand = operand->next) {
        rx_dtype dtype = rx_scalar_dtype(p, operand);
        if (is_literal(operand))
            natural = dtype == RX_INT64 ? natural : dtype;
        else if (typed != RX_DTYPE_UNKNOWN && typed != dtype)
            typed = rx_dtype_is(dtype, RX_FLOATS) ? RX_FLOAT32 : RX_INT64;
        else
            typed = dtype;
    }
    return typed == RX_DTYPE_UNKNOWN ? natural : typed;
}

static const rx_syntax *values_of(const rx_syntax *tree) {
    bool chooses = tree->kind == RX_SYNTAX_CALL && strcmp(tree->name, "select") == 0;
    return chooses ? tree->first->next : tree->first;
}

static rx_dtype work_out_dtype(rx_printer *p, const rx_syntax *tree) {
    if (is_literal(tree))
        return tree->kind == RX_SYNTAX_INTEGER ? RX_INT64 : RX_FLOAT32;
    if (tree->kind == RX_SYNTAX_NAME || tree->kind == RX_SYNTAX_INDEX) {
        const rx_printed_variable *variable = rx_table_get(&p->loop_variables, tree->name);
        if (variable)
            return variable->dtype;
        return rx_is_one_of(tree->name, RX_KEYS("true", "false")) ? RX_BOOL : RX_INT64;
    }
    if (tree->kind == RX_SYNTAX_NOT ||
        (tree->kind == RX_SYNTAX_CHAIN && tree->first->next->infix < RX_INFIX_ADD))
        return RX_BOOL;
    if (tree->kind == RX_SYNTAX_CALL && rx_dtype_named(tree->name) != RX_DTYPE_UNKNOWN)
        return rx_dtype_named(tree->name);
    if (tree->kind == RX_SYNTAX_CALL &&
        rx_is_one_of(tree->name, RX_KEYS("isnan", "isinf", "isfinite")))
        return RX_BOOL;
    return common_dtype(p, values_of(tree));
}

rx_dtype rx_scalar_dtype(rx_printer *p, const rx_syntax *tree) {
    rx_dtype *known = rx_table_get_address(&p->dtypes, tree);
    if (!known) {
        known = RX_NEW(p->arena, rx_dtype);
        *known = work_out_dtype(p, tree);
        rx_table_set_address(&p->dtypes, p->arena, tree, known);
    }
    return *known;
}

/* ---- Expressions ---- */

/* In a template, $ is the operand, # the second, and @ the dtype. */
static const char *template_of(const char *name) {
    static const char *const templates[][2] = {
        {"select", "T.if_then_else"},
        {"power", "T.pow"},
        {"round", "T.nearbyint"},
        {"mod", "T.truncmod"},
        {"divide", "T.Div"},
        {"left_shift", "T.shift_left"},
        {"right_shift", "T.shift_right"},
        {"sign", "T.if_then_else($ > @(0), @(1), T.if_then_else($ < @(0), @(-1), $))"},
        {"expm1", "(T.exp($) - @(1))"},
        {"silu", "($ * T.sigmoid($))"},
        {"gelu", "($ * @(0.5) * (@(1) + T.erf($ * @(0.7071067811865476))))"},
        {"gelu_tanh", "($ * @(0.5) * (@(1) + T.tanh(@(0.7978845608028654) * $ * "
                      "(@(1) + @(0.044715) * $ * $))))"},
        {"log_add_exp", "(T.max($, #) + T.log1p(T.exp(T.min($, #) - T.max($, #))))"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(templates); i++)
        if (strcmp(templates[i][0], name) == 0)
            return templates[i][1];
    return NULL;
}

static void emit_operand(rx_printer *p, const rx_syntax *tree, rx_dtype wanted) {
    bool needs_brackets = tree->kind == RX_SYNTAX_CHAIN;
    rx_emit_text(p, needs_brackets ? "(" : "");
    rx_emit_scalar(p, tree, wanted);
    rx_emit_text(p, needs_brackets ? ")" : "");
}

static void emit_template(rx_printer *p, const rx_syntax *call, const char *at, rx_dtype dtype) {
    for (; *at; at++) {
        if (*at == '$' || *at == '#')
            emit_operand(p, *at == '$' ? call->first : call->first->next, dtype);
        else if (*at == '@')
            rx_text_printf(p->out, "T.%s", rx_dtype_name(dtype));
        else
            rx_text_append(p->out, at, 1);
    }
}

static void emit_call(rx_printer *p, const rx_syntax *call) {
    rx_dtype dtype = rx_dtype_named(call->name);
    if (dtype != RX_DTYPE_UNKNOWN) {
        bool keeps_value =
            !is_literal(call->first) || rx_dtype_is(dtype, RX_FLOATS) ||
            (call->first->kind == RX_SYNTAX_INTEGER && rx_dtype_holds(dtype, call->first->integer));
        rx_emit_text(p, keeps_value ? "" : rx_format(p->arena, "T.Cast(\"%s\", ", call->name));
        rx_emit_scalar(p, call->first, keeps_value ? dtype : rx_scalar_dtype(p, call->first));
        rx_emit_text(p, keeps_value ? "" : ")");
        return;
    }
    dtype = common_dtype(p, values_of(call));
    const char *template = template_of(call->name);
    if (template && strchr(template, '$')) {
        emit_template(p, call, template, dtype);
        return;
    }
    rx_text_printf(p->out, "%s%s(", template ? "" : "T.", template ? template : call->name);
    for (const rx_syntax *operand = call->first; operand; operand = operand->next) {
        bool is_condition = operand == call->first && values_of(call) != operand;
        rx_emit_scalar(p, operand, is_condition ? RX_BOOL : dtype);
        rx_emit_text(p, operand->next ? ", " : ")");
    }
}

/* In the quotes of a signature, TVM does not rewrite Python's `and` and `or`. */
static void emit_logical(rx_printer *p, const rx_syntax *chain) {
    for (const rx_syntax *operand = chain->first->next; operand; operand = operand->next)
        rx_emit_text(p, operand->infix == RX_INFIX_AND ? "T.And(" : "T.Or(");
    for (const rx_syntax *operand = chain->first; operand; operand = operand->next) {
        rx_emit_text(p, operand == chain->first ? "" : ", ");
        rx_emit_scalar(p, operand, RX_BOOL);
        rx_emit_text(p, operand == chain->first ? "" : ")");
    }
}

static void emit_chain(rx_printer *p, const rx_syntax *chain) {
    static const char *const marks[RX_INFIX_COUNT] = {
        [RX_INFIX_NONE] = "",          [RX_INFIX_EQUAL] = " == ",
        [RX_INFIX_NOT_EQUAL] = " != ", [RX_INFIX_LESS_EQUAL] = " <= ",
        [RX_INFIX_LESS] = " < ",       [RX_INFIX_GREATER_EQUAL] = " >= ",
        [RX_INFIX_GREATER] = " > ",    [RX_INFIX_ADD] = " + ",
        [RX_INFIX_SUBTRACT] = " - ",   [RX_INFIX_MULTIPLY] = " * ",
        [RX_INFIX_DIVIDE] = " / ",     [RX_INFIX_FLOOR_DIVIDE] = " // ",
        [RX_INFIX_MOD] = " % "};
    if (chain->first->next->infix <= RX_INFIX_AND) {
        emit_logical(p, chain);
        return;
    }
    rx_dtype dtype = common_dtype(p, chain->first);
    for (const rx_syntax *operand = chain->first; operand; operand = operand->next) {
        rx_emit_text(p, marks[operand->infix]);
        emit_operand(p, operand, dtype);
    }
}

static double literal_value(const rx_syntax *tree) {
    if (tree->kind == RX_SYNTAX_NEGATIVE)
        return -literal_value(tree->first);
    if (tree->kind == RX_SYNTAX_NAME)
        return *tree->name == 'i' ? INFINITY : NAN;
    return tree->kind == RX_SYNTAX_REAL ? tree->real : (double)tree->integer;
}

/* TVM refuses a literal that is too large for its dtype, which is infinite here. */
static double within_range(rx_dtype dtype, double value) {
    double element;
    rx_store_double(dtype, &element, value);
    return isinf(rx_load_double(dtype, &element)) ? copysign(INFINITY, value) : value;
}

static void emit_literal(rx_printer *p, const rx_syntax *tree, rx_dtype dtype) {
    bool is_integer = tree->kind == RX_SYNTAX_INTEGER && !rx_dtype_is(dtype, RX_FLOATS);
    bool is_bare = is_integer && p->in_dimension;
    if (!is_bare)
        rx_text_printf(p->out, "T.%s(", rx_dtype_name(dtype));
    if (is_integer)
        rx_text_printf(p->out, "%" PRId64, tree->integer);
    else
        rx_emit_real(p, within_range(dtype, literal_value(tree)));
    rx_emit_text(p, is_bare ? "" : ")");
}

static void emit_variable(rx_printer *p, const rx_syntax *tree) {
    const rx_printed_variable *variable = rx_table_get(&p->loop_variables, tree->name);
    if (variable)
        rx_text_printf(p->out, "%s%s", variable->name, variable->is_cell ? "[0]" : "");
    else if (!p->in_dimension && rx_scalar_dtype(p, tree) == RX_BOOL)
        rx_emit_text(p, *tree->name == 't' ? "T.bool(True)" : "T.bool(False)");
    else
        rx_emit_text(p, rx_symbol_name(p, tree->name));
    if (tree->kind != RX_SYNTAX_INDEX)
        return;
    rx_emit_text(p, tree->first ? "[" : "[()]");
    for (const rx_syntax *index = tree->first; index; index = index->next) {
        rx_emit_scalar(p, index, RX_INT64);
        rx_emit_text(p, index->next ? ", " : "]");
    }
}

void rx_emit_scalar(rx_printer *p, const rx_syntax *tree, rx_dtype wanted) {
    rx_dtype own = rx_scalar_dtype(p, tree);
    if (is_literal(tree) && !(p->in_dimension && tree->kind != RX_SYNTAX_INTEGER)) {
        emit_literal(p, tree, wanted == RX_DTYPE_UNKNOWN ? own : wanted);
        return;
    }
    bool casts = !p->in_dimension && wanted != RX_DTYPE_UNKNOWN && wanted != own;
    if (casts)
        rx_text_printf(p->out, "T.Cast(\"%s\", ", rx_dtype_name(wanted));
    if (tree->kind == RX_SYNTAX_CALL) {
        emit_call(p, tree);
    } else if (tree->kind == RX_SYNTAX_CHAIN) {
        emit_chain(p, tree);
    } else if (tree->kind == RX_SYNTAX_NOT || tree->kind == RX_SYNTAX_NEGATIVE) {
        rx_emit_text(p, tree->kind == RX_SYNTAX_NOT ? "T.Not(" : "-(");
        rx_emit_scalar(p, tree->first, own);
        rx_emit_text(p, ")");
    } else {
        emit_variable(p, tree);
    }
    rx_emit_text(p, casts ? ")" : "");
}

void rx_emit_dim(rx_printer *p, const rx_json *dim) {
    const char *quote = p->in_signature && dim->kind == RX_JSON_STRING ? "\"" : "";
    rx_emit_text(p, quote);
    p->in_dimension = true;
    rx_emit_scalar(p, rx_printed_syntax(p, dim), RX_DTYPE_UNKNOWN);
    p->in_dimension = false;
    rx_emit_text(p, quote);
}

void rx_emit_dims(rx_printer *p, const rx_json *dims) {
    rx_emit_text(p, "(");
    RX_JSON_EACH (dim, dims) {
        rx_emit_text(p, dim->index ? ", " : "");
        rx_emit_dim(p, dim);
    }
    rx_emit_text(p, dims->count == 1 ? ",)" : ")");
}
