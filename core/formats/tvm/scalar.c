/* Scalar expressions, as dimensions and in a PrimFunc. */
#include <string.h>

#include "formats/tvm/graph.h"
#include "formats/tvm/operations.h"

static const rx_syntax *scalar(rx_tvm *t, rx_tvm_node *node, bool is_dim);

static bool is_operation(rx_tvm *t, const char *name) {
    return rx_tvm_operation_named(&t->formulas, t->reader.arena, name, false).formula != NULL;
}

static const rx_syntax *operation(rx_tvm *t, const rx_tvm_node *node, const char *name,
                                  rx_tvm_list operands, bool is_dim) {
    rx_tvm_operation op = rx_tvm_operation_named(&t->formulas, t->reader.arena, name, is_dim);
    if (!op.formula)
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "TVM's `%s` is not supported in a dimension",
                    name);
    if (operands.count < op.operand_count)
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM, "`%s` lacks an operand", name);
    const rx_syntax *values[RX_TVM_MOST_OPERANDS];
    for (size_t i = 0; i < op.operand_count; i++)
        values[i] = scalar(t, operands.items[i], is_dim);
    return rx_tvm_apply(t->reader.arena, op.formula, values);
}

static const rx_syntax *call(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    const rx_tvm_node *callee = rx_tvm_field(t, node, "op");
    if (!rx_tvm_is(callee, "Op"))
        rx_tvm_unsupported(t, callee, "the callee in a scalar expression");
    const char *whole = rx_tvm_string(t, callee), *dot = strchr(whole, '.');
    const char *name = dot ? dot + 1 : whole;
    rx_tvm_list args = rx_tvm_list_field(t, node, "args");
    if (is_operation(t, name))
        return operation(t, node, name, args, is_dim);
    if (args.count > 0 && rx_tvm_is(args.items[0], "StringImm"))
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED,
                    "`%s` calls the external function `%s`; send the module from before it was "
                    "lowered",
                    whole, rx_tvm_string_field(t, args.items[0], "value"));
    rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "TVM's intrinsic `%s` is not supported", whole);
}

static const rx_syntax *arithmetic(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    if (!is_operation(t, node->kind))
        rx_tvm_unsupported(t, node, is_dim ? "a dimension" : "a scalar expression");
    rx_tvm_node *operands[5];
    size_t count = 0;
    for (const char *const *field = RX_KEYS("a", "b", "condition", "true_value", "false_value");
         *field; field++)
        if (rx_json_get(node->data, *field))
            operands[count++] = rx_tvm_field(t, node, *field);
    return operation(t, node, node->kind, (rx_tvm_list){operands, count}, is_dim);
}

static const rx_syntax *real(rx_tvm *t, const rx_tvm_node *node) {
    const rx_json *json = rx_tvm_plain(t, node, "value");
    double value;
    if (!rx_json_to_double(json, &value))
        rx_json_expected(&t->reader, json, "a number");
    return rx_syntax_real(t->reader.arena, value);
}

/* A literal or a cast: a value inside the name of its dtype. */
static const rx_syntax *typed(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    rx_arena *arena = t->reader.arena;
    const char *dtype = rx_tvm_scalar_dtype(t, node);
    if (!dtype || (is_dim && rx_dtype_is(rx_dtype_named(dtype), RX_FLOATS)))
        rx_tvm_unsupported(t, node, is_dim ? "a dimension" : "a value without a dtype");
    const rx_syntax *value;
    if (rx_tvm_is(node, "IntImm"))
        value = rx_syntax_integer(arena, rx_tvm_integer(t, node));
    else if (rx_tvm_is(node, "FloatImm"))
        value = real(t, node);
    else
        value = scalar(t, rx_tvm_field(t, node, "value"), is_dim);
    if (is_dim || (rx_tvm_is(node, "IntImm") && strcmp(dtype, "int64") == 0))
        return value;
    return rx_syntax_add(arena, rx_syntax_named(arena, RX_SYNTAX_CALL, dtype), value);
}

static const rx_syntax *load(rx_tvm *t, rx_tvm_node *node) {
    if (rx_tvm_optional(t, node, "predicate"))
        rx_tvm_unsupported(t, node, "a masked load");
    rx_tvm_node *buffer =
        rx_tvm_field(t, node, rx_tvm_is(node, "TensorLoad") ? "source" : "buffer");
    return rx_tvm_element(t, buffer, rx_tvm_list_field(t, node, "indices"));
}

static rx_syntax *mention(rx_tvm *t, rx_syntax_kind kind, const rx_tvm_variable *variable) {
    rx_tree_charge(&t->tree, strlen(variable->name));
    return rx_syntax_named(t->reader.arena, kind, variable->name);
}

static const rx_syntax *translate(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    if (rx_tvm_is_variable(node)) {
        const rx_tvm_variable *variable = rx_tvm_use(t, node);
        if (variable->substitute)
            return scalar(t, variable->substitute, is_dim);
        if (!rx_tvm_scalar_dtype(t, node))
            rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "`%s` is not a scalar", variable->name);
        return mention(t, RX_SYNTAX_NAME, variable);
    }
    if (rx_tvm_is(node, "IntImm") || rx_tvm_is(node, "FloatImm") || rx_tvm_is(node, "Cast"))
        return typed(t, node, is_dim);
    if (rx_tvm_is(node, "Let")) {
        rx_tvm_use(t, rx_tvm_field(t, node, "var"))->substitute = rx_tvm_field(t, node, "value");
        return scalar(t, rx_tvm_field(t, node, "body"), is_dim);
    }
    if (rx_tvm_is(node, "Call"))
        return call(t, node, is_dim);
    if (!is_dim && (rx_tvm_is(node, "BufferLoad") || rx_tvm_is(node, "TensorLoad")))
        return load(t, node);
    return arithmetic(t, node, is_dim);
}

static const rx_syntax *scalar(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    rx_tvm_enter(t, node);
    const rx_syntax *tree = translate(t, node, is_dim);
    rx_tvm_leave(t);
    return tree;
}

/* The buffers that an access passes through, from the one that has memory to the one it names. */
typedef struct view_chain {
    rx_tvm_list ranges; /* that the next view covers */
    const struct view_chain *next;
} view_chain;

/* Axes are counted from the last, since a view may drop leading ones. */
static const rx_syntax *index_of(rx_tvm *t, const view_chain *views, rx_tvm_list indices,
                                 size_t from_end) {
    if (from_end > (views ? views->ranges.count : indices.count))
        return rx_syntax_integer(t->reader.arena, 0);
    if (!views)
        return rx_tvm_scalar(t, indices.items[indices.count - from_end]);
    const rx_tvm_node *range = views->ranges.items[views->ranges.count - from_end];
    const rx_syntax *start = rx_tvm_scalar(t, rx_tvm_field(t, range, "min"));
    return rx_syntax_join(t->reader.arena, start, RX_INFIX_ADD,
                          index_of(t, views->next, indices, from_end));
}

static const rx_syntax *element(rx_tvm *t, rx_tvm_node *buffer, const view_chain *views,
                                rx_tvm_list indices) {
    const rx_tvm_variable *variable = rx_tvm_use(t, buffer);
    const rx_tvm_node *region = variable->region;
    if (region) {
        rx_tvm_enter(t, buffer);
        view_chain outer = {rx_tvm_list_field(t, region, "region"), views};
        const char *source = rx_tvm_is(region, "TensorRegion") ? "source" : "buffer";
        const rx_syntax *viewed = element(t, rx_tvm_field(t, region, source), &outer, indices);
        rx_tvm_leave(t);
        return viewed;
    }
    size_t rank = views ? views->ranges.count : indices.count;
    if (rank > RX_MAX_RANK)
        rx_tvm_fail(t, buffer, RX_CODE_RANK_MISMATCH,
                    "`%s` gets %zu indices, but a buffer has at most %d axes", variable->name, rank,
                    RX_MAX_RANK);
    rx_tvm_enter(t, buffer);
    rx_syntax *tree = mention(t, RX_SYNTAX_INDEX, variable);
    for (size_t left = rank; left > 0; left--)
        rx_syntax_add(t->reader.arena, tree, index_of(t, views, indices, left));
    rx_tvm_leave(t);
    return tree;
}

const rx_syntax *rx_tvm_element(rx_tvm *t, rx_tvm_node *buffer, rx_tvm_list indices) {
    return element(t, buffer, NULL, indices);
}

const rx_syntax *rx_tvm_scalar(rx_tvm *t, rx_tvm_node *expression) {
    return scalar(t, expression, false);
}

const rx_syntax *rx_tvm_dim_syntax(rx_tvm *t, rx_tvm_node *expression) {
    return scalar(t, expression, true);
}

rx_json *rx_tvm_dim(rx_tvm *t, rx_tvm_node *expression) {
    if (rx_tvm_is(expression, "IntImm"))
        return rx_tree_int(&t->tree, rx_tvm_integer(t, expression));
    return rx_tree_infix(&t->tree, rx_tvm_dim_syntax(t, expression));
}

rx_json *rx_tvm_dims(rx_tvm *t, rx_tvm_list expressions) {
    rx_json *dims = rx_tree_array(&t->tree);
    for (size_t i = 0; i < expressions.count; i++)
        rx_tree_add(dims, rx_tvm_dim(t, expressions.items[i]));
    return dims;
}
