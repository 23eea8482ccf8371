/* Scalar expressions, as dimensions and in a PrimFunc. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "formats/tvm/operations.h"
#include "formats/tvmscript/script.h"

/* TVM's own name for each of Python's operators, and for some functions of `T`. */
static const char *const spellings[][2] = {
    {"+", "Add"},
    {"-", "Sub"},
    {"*", "Mul"},
    {"//", "FloorDiv"},
    {"%", "FloorMod"},
    {"==", "EQ"},
    {"!=", "NE"},
    {"<", "LT"},
    {"<=", "LE"},
    {">", "GT"},
    {">=", "GE"},
    {"and", "And"},
    {"or", "Or"},
    {"not", "Not"},
    {"&", "BitwiseAnd"},
    {"|", "BitwiseOr"},
    {"^", "BitwiseXor"},
    {"~", "BitwiseNot"},
    {"<<", "LShift"},
    {">>", "RShift"},
    {"**", "pow"},
    {"/", "Div"},
    {"min", "Min"},
    {"max", "Max"},
    {"floordiv", "FloorDiv"},
    {"floormod", "FloorMod"},
    {"truncdiv", "Div"},
    {"truncmod", "Mod"},
    {"div", "Div"},
    {"indexdiv", "FloorDiv"},
    {"indexmod", "FloorMod"},
};

static const rx_syntax *scalar(rx_script *s, const rx_py *node, bool is_dim);

static const rx_syntax *operation(rx_script *s, const rx_py *node, const char *name,
                                  rx_py_list operands, bool is_dim) {
    for (size_t i = 0; i < RX_COUNT_OF(spellings); i++)
        if (strcmp(spellings[i][0], name) == 0)
            name = spellings[i][1];
    rx_tvm_operation op = rx_tvm_operation_named(&s->formulas, s->arena, name, is_dim);
    if (!op.formula || (is_dim && rx_py_is(node, RX_PY_BINARY, "/")))
        rx_script_unread(s, node, is_dim ? "a dimension" : "a scalar expression");
    if (operands.count != op.operand_count)
        rx_script_fail(s, node, RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu operands, not %zu",
                       node->text, op.operand_count, operands.count);
    const rx_syntax *values[RX_TVM_MOST_OPERANDS];
    for (size_t i = 0; i < operands.count; i++)
        values[i] = scalar(s, operands.items[i], is_dim);
    return rx_tvm_apply(s->arena, op.formula, values);
}

#define OPERANDS(...)                                                                              \
    ((rx_py_list){(const rx_py *[]){__VA_ARGS__},                                                  \
                  sizeof((const rx_py *[]){__VA_ARGS__}) / sizeof(const rx_py *)})

/* ---- Literals and casts ---- */

/* A uint64 may wrap, which its cast undoes. */
static const rx_syntax *number(rx_script *s, const rx_py *node, const rx_json *literal,
                               const char *dtype) {
    if (literal->kind == RX_JSON_BOOL)
        return rx_syntax_integer(s->arena, rx_json_is_true(literal));
    int64_t integer;
    double real;
    const char *text = literal->string;
    bool is_real = strpbrk(text, ".eEIN") || (dtype && strstr(dtype, "float"));
    if (is_real && rx_json_to_double(literal, &real))
        return rx_syntax_real(s->arena, real);
    if (rx_json_to_int(literal, &integer))
        return rx_syntax_integer(s->arena, integer);
    uint64_t large = strtoull(text, NULL, 10);
    if (!dtype || strcmp(dtype, "uint64") != 0 ||
        strcmp(text, rx_format(s->arena, "%llu", (unsigned long long)large)) != 0)
        rx_script_fail(s, node, RX_CODE_OVERFLOW, "this number does not fit in 64 bits");
    return rx_syntax_integer(s->arena, (int64_t)large);
}

static const rx_syntax *cast(rx_script *s, const rx_py *node, const char *dtype,
                             const rx_syntax *value, bool is_dim) {
    rx_dtype known = dtype ? rx_dtype_named(dtype) : RX_DTYPE_UNKNOWN;
    if (!rx_dtype_executes(known) || (is_dim && rx_dtype_is(known, RX_FLOATS)))
        rx_script_fail(s, node, RX_CODE_UNSUPPORTED, "%s cannot have the dtype `%.40s`",
                       is_dim ? "a dimension" : "a scalar", dtype ? dtype : "void");
    if (is_dim || (known == RX_INT64 && value->kind == RX_SYNTAX_INTEGER))
        return value;
    return rx_syntax_add(s->arena, rx_syntax_named(s->arena, RX_SYNTAX_CALL, dtype), value);
}

static const rx_syntax *literal_of(rx_script *s, const rx_py *node, const rx_json *literal,
                                   bool is_dim) {
    const char *dtype = rx_dtype_in_name(rx_py_head(node));
    const rx_syntax *value = number(s, node, literal, dtype);
    if (is_dim && value->kind == RX_SYNTAX_REAL)
        rx_script_fail(s, node, RX_CODE_INVALID_MODULE, "a dimension is an integer");
    dtype = !dtype && literal->kind == RX_JSON_BOOL ? "bool" : dtype;
    return dtype ? cast(s, node, dtype, value, is_dim) : value;
}

static const rx_syntax *extreme(rx_script *s, const rx_py *call, bool is_dim) {
    static const double largest[RX_DTYPE_COUNT] = {[RX_FLOAT16] = 65504,
                                                   [RX_BFLOAT16] = 0x1.fep127,
                                                   [RX_FLOAT32] = FLT_MAX,
                                                   [RX_FLOAT64] = DBL_MAX};
    const rx_py *argument;
    rx_script_arguments(s, call, RX_KEYS("dtype"), 1, &argument);
    const char *name = rx_script_dtype(s, argument);
    rx_dtype dtype = name ? rx_dtype_named(name) : RX_DTYPE_UNKNOWN;
    bool is_least = strcmp(call->text, "T.min_value") == 0;
    double real = strcmp(call->text, "T.infinity") == 0 ? INFINITY : largest[dtype];
    if (!rx_dtype_is(dtype, RX_FLOATS)) /* A float saturates as it becomes an integer. */
        real = is_least && dtype == RX_BOOL ? 0 : INFINITY;
    if (is_dim)
        rx_script_unread(s, call, "a dimension");
    return cast(s, call, name, rx_syntax_real(s->arena, is_least ? -real : real), false);
}

/* ---- Calls ---- */

/* T.Let(body, where={name: value}) */
static const rx_syntax *let(rx_script *s, const rx_py *call, bool is_dim) {
    const rx_py *args[2];
    rx_script_arguments(s, call, RX_KEYS("expr", "where"), 2, args);
    if (args[1]->kind != RX_PY_DICT)
        rx_script_unread(s, args[1], "the variables of `T.Let`");
    size_t scope = s->defined.count;
    for (size_t i = 0; i < args[1]->items.count; i++) {
        const rx_py *pair = args[1]->items.items[i];
        rx_script_declare(s, pair->left, RX_MEANS_EXPRESSION)->node = pair->right;
    }
    const rx_syntax *value = scalar(s, args[0], is_dim);
    rx_script_end_scope(s, scope);
    return value;
}

static const rx_syntax *call_of(rx_script *s, const rx_py *call, bool is_dim) {
    const char *name = call->text;
    const rx_py *args[2];
    if (rx_is_one_of(name, RX_KEYS("T.min_value", "T.max_value", "T.infinity")))
        return extreme(s, call, is_dim);
    if (strcmp(name, "T.Let") == 0)
        return let(s, call, is_dim);
    if (rx_dtype_in_name(name)) {
        rx_script_arguments(s, call, RX_KEYS("expr"), 1, args);
        return cast(s, call, rx_dtype_in_name(name), scalar(s, args[0], is_dim), is_dim);
    }
    if (strcmp(name, "T.Cast") == 0 || strcmp(name, "T.cast") == 0) {
        bool dtype_leads = name[strlen("T.")] == 'C';
        rx_script_arguments(
            s, call, dtype_leads ? RX_KEYS("dtype", "value") : RX_KEYS("value", "dtype"), 2, args);
        return cast(s, call, rx_script_dtype(s, args[!dtype_leads]),
                    scalar(s, args[dtype_leads], is_dim), is_dim);
    }
    if (rx_py_is(call->left, RX_PY_MEMBER, "astype")) {
        rx_script_arguments(s, call, RX_KEYS("dtype"), 1, args);
        return cast(s, call, rx_script_dtype(s, args[0]), scalar(s, call->left->left, is_dim),
                    is_dim);
    }
    if (strncmp(name, "T.", 2) == 0)
        name += 2;
    else if (!rx_is_one_of(name, RX_KEYS("min", "max", "abs")))
        rx_script_unread(s, call, is_dim ? "a dimension" : "a scalar expression");
    return operation(s, call, name, call->items, is_dim);
}

/* ---- Names and elements ---- */

static const rx_syntax *named(rx_script *s, const rx_py *node, bool is_dim) {
    rx_meaning *meaning = rx_script_meaning(s, node);
    if (strchr(node->text, '.') || !rx_py_given(node))
        rx_script_unread(s, node, is_dim ? "a dimension" : "a scalar expression");
    if (meaning && meaning->value)
        return meaning->value;
    if (!meaning || (is_dim && meaning->kind != RX_MEANS_SCALAR && !meaning->is_prim))
        meaning = rx_script_symbol(s, node->text);
    meaning->is_mentioned = true;
    if (!meaning->name)
        rx_script_unread(s, node, "a scalar expression");
    return rx_syntax_named(s->arena, RX_SYNTAX_NAME, meaning->name);
}

/* Axes are counted from the last, since a view may drop leading ones. */
static const rx_syntax *element(rx_script *s, const rx_py *node) {
    const rx_meaning *buffer = rx_script_meaning(s, node->left);
    if (!buffer || buffer->kind != RX_MEANS_BUFFER)
        rx_script_fail(s, node, RX_CODE_UNKNOWN_VARIABLE, "`%.80s` is no buffer", node->left->text);
    size_t given = node->items.count, rank = buffer->offsets.count ? buffer->offsets.count : given;
    if (given > RX_MAX_RANK || given > rank)
        rx_script_fail(s, node, RX_CODE_RANK_MISMATCH, "`%s` has fewer than %zu axes",
                       buffer->spelling, given);
    rx_syntax *tree = rx_syntax_named(s->arena, RX_SYNTAX_INDEX, buffer->name);
    for (size_t axis = 0; axis < rank; axis++) {
        const rx_syntax *index = buffer->offsets.count ? buffer->offsets.items[axis] : NULL;
        if (axis + given >= rank) {
            const rx_syntax *own = scalar(s, node->items.items[axis + given - rank], false);
            index = index ? rx_syntax_join(s->arena, index, RX_INFIX_ADD, own) : own;
        }
        rx_syntax_add(s->arena, tree, index);
    }
    return tree;
}

static const rx_syntax *translate(rx_script *s, const rx_py *node, bool is_dim) {
    const rx_json *literal = rx_script_literal(s, node);
    if (literal)
        return literal_of(s, node, literal, is_dim);
    if (node->kind == RX_PY_NAME)
        return named(s, node, is_dim);
    if (node->kind == RX_PY_CALL)
        return call_of(s, node, is_dim);
    if (node->kind == RX_PY_BINARY)
        return operation(s, node, node->text, OPERANDS(node->left, node->right), is_dim);
    if (rx_py_is(node, RX_PY_UNARY, "-"))
        return rx_syntax_add(s->arena, rx_syntax_named(s->arena, RX_SYNTAX_NEGATIVE, NULL),
                             scalar(s, node->left, is_dim));
    if (node->kind == RX_PY_UNARY)
        return operation(s, node, node->text, OPERANDS(node->left), is_dim);
    if (node->kind == RX_PY_CHOICE)
        return operation(s, node, "Select", OPERANDS(node->extra, node->left, node->right), is_dim);
    if (node->kind == RX_PY_STRING && is_dim)
        return scalar(s, rx_py_parse_string(&s->parser, node), true);
    if (node->kind != RX_PY_INDEX || is_dim)
        rx_script_unread(s, node, is_dim ? "a dimension" : "a scalar expression");
    return element(s, node);
}

static const rx_syntax *scalar(rx_script *s, const rx_py *node, bool is_dim) {
    node = rx_script_resolve(s, node);
    rx_script_enter(s, node);
    const rx_syntax *tree = translate(s, node, is_dim);
    rx_script_leave(s);
    s->tree.place = node->place;
    return tree;
}

const rx_syntax *rx_script_scalar(rx_script *s, const rx_py *node) {
    return scalar(s, node, false);
}

const rx_syntax *rx_script_dim_syntax(rx_script *s, const rx_py *node) {
    return scalar(s, node, true);
}

rx_json *rx_script_dim(rx_script *s, const rx_py *node) {
    const rx_syntax *dim = scalar(s, node, true);
    return dim->kind == RX_SYNTAX_INTEGER ? rx_tree_int(&s->tree, dim->integer)
                                          : rx_tree_infix(&s->tree, dim);
}

rx_json *rx_script_dims(rx_script *s, const rx_py *list) {
    rx_py_list items = rx_script_items(s, list);
    s->tree.place = list->place;
    rx_json *dims = rx_tree_array(&s->tree);
    for (size_t i = 0; i < items.count; i++)
        rx_tree_add(dims, rx_script_dim(s, items.items[i]));
    return dims;
}
