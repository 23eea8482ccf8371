/* Moves the maps that follow a matrix product or a convolution into it, one at a time. */
#include <math.h>

#include "ops/checks.h"
#include "ops/compose.h"
#include "ops/epilogue.h"
#include "passes/passes.h"
#include "passes/patterns.h"

/* A product with what has been fused into it so far. */
typedef struct product {
    const rx_node *call;
    bool is_conv;
    rx_node *weight, *bias, *residual;
    rx_activation activation;
    double low, high;
} product;

static int channel_axis(const product *p, int rank) {
    return p->is_conv ? 1 : rank - 1;
}

/* Exporters flatten the rows of a matrix product, and restore them before the next map. */
static const rx_node *through_row_reshape(const rx_uses *uses, const rx_builder *b,
                                          const rx_node *node) {
    const rx_node *reshape = rx_as_call(node, "reshape");
    if (!reshape || !rx_is_only_use(uses, b, reshape->args[0]))
        return node;
    const rx_type *before = reshape->args[0]->type, *after = reshape->type;
    bool keeps_columns = before->rank > 0 && after->rank > 0 &&
                         before->shape[before->rank - 1] == after->shape[after->rank - 1];
    return keeps_columns ? reshape->args[0] : node;
}

static bool read_product(const rx_uses *uses, const rx_builder *b, const rx_node *node,
                         product *out) {
    if (!rx_is_only_use(uses, b, node))
        return false;
    const rx_node *call = rx_resolve(through_row_reshape(uses, b, node));
    bool is_conv = rx_as_call(node, "conv") || rx_as_call(node, rx_fused_conv.name);
    if ((!is_conv && !rx_as_call(call, "matmul") && !rx_as_call(call, rx_fused_matmul.name)) ||
        call->args[0]->type->dtype != RX_FLOAT32 || call->type->dtype != RX_FLOAT32)
        return false;
    *out = (product){call,
                     is_conv,
                     call->args[1],
                     rx_arg(call, RX_EPILOGUE_BIAS),
                     rx_arg(call, RX_EPILOGUE_RESIDUAL),
                     RX_ACTIVATION_NONE,
                     -INFINITY,
                     INFINITY};
    if (call->op->flags & RX_OP_INTERNAL) {
        out->activation = (rx_activation)rx_attr_int(call, "activation");
        out->low = rx_attr_float(call, "low");
        out->high = rx_attr_float(call, "high");
    }
    return true;
}

static rx_node *emit_product(rx_builder *b, const product *p) {
    const rx_op *op = p->is_conv ? &rx_fused_conv : &rx_fused_matmul;
    const rx_named_attr own[] = {{"activation", RX_INT(p->activation)},
                                 {"low", RX_FLOAT(p->low)},
                                 {"high", RX_FLOAT(p->high)}};
    size_t count = rx_op_attr_count(op), kept = count - RX_COUNT_OF(own);
    rx_named_attr *attrs = RX_NEW_ARRAY(b->arena, rx_named_attr, count);
    for (size_t i = 0; i < count; i++)
        attrs[i] = i < kept
                       ? (rx_named_attr){op->attrs[i].name, *rx_attr_of(p->call, op->attrs[i].name)}
                       : own[i - kept];
    return rx_build_op(b, op,
                       (rx_call_parts){RX_ARGS(p->call->args[0], p->weight, p->bias, p->residual),
                                       {attrs, count}});
}

/* `other` as a vector, if it has one value for each channel of `whole`; otherwise NULL. */
static rx_node *per_channel(rx_builder *b, const product *p, const rx_type *whole, rx_node *other) {
    const rx_type *type = other->type;
    int channel = channel_axis(p, whole->rank), own_channel = channel - (whole->rank - type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        if (axis == own_channel ? type->shape[axis] != whole->shape[channel]
                                : !rx_dim_is(type->shape[axis], 1))
            return NULL;
    return own_channel < 0 ? NULL : rx_reshape(b, other, 1, &whole->shape[channel]);
}

static bool fuse_sum(rx_builder *b, product *p, const rx_type *whole, rx_node *other,
                     bool subtracts) {
    rx_node *vector = p->residual ? NULL : per_channel(b, p, whole, other);
    if (vector) {
        vector = subtracts ? rx_map(b, "negative(x0)", RX_ARGS(vector)) : vector;
        p->bias = p->bias ? rx_map(b, "add(x0, x1)", RX_ARGS(p->bias, vector)) : vector;
        return true;
    }
    if (subtracts || p->residual || !rx_same_shape(other->type, whole))
        return false;
    p->residual = rx_reshape(b, other, p->call->type->rank, p->call->type->shape);
    return true;
}

static bool is_finite_constant(const rx_node *node, bool nonzero) {
    node = rx_resolve(node);
    bool finite = node->kind == RX_NODE_CONST && node->tensor->data;
    for (int64_t i = 0; finite && i < rx_static_count(node->type); i++) {
        double value = rx_load_double(node->type->dtype, rx_tensor_element(node->tensor, i));
        finite = isfinite(value) && (!nonzero || value != 0);
    }
    return finite;
}

/* The scale of a batch norm goes into weights that are constant, or already being scaled. */
static bool fuse_scale(rx_builder *b, product *p, const rx_type *whole, rx_node *other,
                       bool divides) {
    rx_node *vector = p->is_conv && !p->residual ? per_channel(b, p, whole, other) : NULL;
    bool constant_weight =
        rx_resolve(p->weight)->kind == RX_NODE_CONST || rx_map_expression(p->weight);
    if (!vector || !constant_weight || !is_finite_constant(other, divides))
        return false;
    const char *expression = divides ? "divide(x0, x1)" : "multiply(x0, x1)";
    p->weight = rx_map(b, expression,
                       RX_ARGS(p->weight, rx_along_axis(b, vector, 0, p->weight->type->rank)));
    p->bias = p->bias ? rx_map(b, expression, RX_ARGS(p->bias, vector)) : NULL;
    return true;
}

static bool fuse_clamp(product *p, const rx_node *other, bool is_low) {
    double bound;
    if (!rx_constant_number(other, &bound) || isnan(bound) || p->activation > RX_ACTIVATION_CLAMP ||
        bound < p->low || bound > p->high)
        return false;
    p->activation = RX_ACTIVATION_CLAMP;
    *(is_low ? &p->low : &p->high) = bound;
    return true;
}

/* Adds `product op other`, or `other op product` on side 1, to the epilogue if it fits there. */
static bool fuse_step(rx_builder *b, product *p, const rx_node *map, rx_scalar_op op, int side,
                      rx_node *other) {
    if (op == RX_SCALAR_MAXIMUM || op == RX_SCALAR_MINIMUM)
        return fuse_clamp(p, other, op == RX_SCALAR_MAXIMUM);
    if (p->activation != RX_ACTIVATION_NONE)
        return false;
    if (op == RX_SCALAR_ADD || (op == RX_SCALAR_SUBTRACT && side == 0))
        return fuse_sum(b, p, map->type, other, op == RX_SCALAR_SUBTRACT);
    if (op == RX_SCALAR_MULTIPLY || (op == RX_SCALAR_DIVIDE && side == 0))
        return fuse_scale(b, p, map->type, other, op == RX_SCALAR_DIVIDE);
    p->activation = op == RX_SCALAR_GELU        ? RX_ACTIVATION_GELU
                    : op == RX_SCALAR_GELU_TANH ? RX_ACTIVATION_GELU_TANH
                    : op == RX_SCALAR_SILU      ? RX_ACTIVATION_SILU
                                                : RX_ACTIVATION_NONE;
    return p->activation != RX_ACTIVATION_NONE;
}

static void fuse_node(rx_builder *b, void *uses, rx_node *node) {
    rx_node *operands[3] = {0};
    rx_scalar_op op = node->kind == RX_NODE_OP ? rx_single_step(node, operands) : RX_SCALAR_COUNT;
    for (int side = 0; op != RX_SCALAR_COUNT && side < 2 && operands[side]; side++) {
        product p;
        if (rx_same_shape(operands[side]->type, node->type) &&
            read_product(uses, b, operands[side], &p) &&
            fuse_step(b, &p, node, op, side, operands[1 - side])) {
            rx_replace_node(
                b, node, rx_reshape(b, emit_product(b, &p), node->type->rank, node->type->shape));
            return;
        }
    }
}

void rx_fuse_epilogues(rx_module *module, rx_diagnostics *diagnostics) {
    rx_remove_dead_code(module);
    rx_uses uses = rx_count_uses(module);
    rx_rewrite_module(module, diagnostics, fuse_node, &uses);
}
