/* Moves the maps that follow a matrix product or a convolution into it, one at a time.
 *
 * An epilogue keeps the program's order: bias, residual, activation. Only a batch norm changes it,
 * as its scale goes into the weights and its shift into the bias. That is done where the constants
 * show that no more than the last digits can change. */
#include <math.h>
#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "passes/optimizing/patterns.h"
#include "passes/passes.h"
#include "tensor/half.h"

/* Adding a bias up to this size rounds away less than 3e-7. */
#define HARMLESS_BIAS 4
/* The sum of two biases may be this many times smaller than the first. */
#define MOST_CANCELLATION 64
/* A larger bias may be there for its rounding, which a scale would change. */
#define MOST_SCALED_BIAS 1024
/* Far enough from both ends of float32 that a few moderate scales reach neither. */
#define LEAST_WEIGHT_PEAK 0x1p-40
#define MOST_WEIGHT_PEAK 0x1p40
#define MOST_SCALES 3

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

/* NULL unless `node` is a constant. */
static const rx_tensor *constant_of(const rx_node *node) {
    node = rx_resolve(node);
    return node->kind == RX_NODE_CONST && node->tensor->data ? node->tensor : NULL;
}

static float element_of(const rx_tensor *constant, int64_t index) {
    return (float)rx_load_double(RX_FLOAT32, rx_tensor_element(constant, index));
}

static bool is_per_channel(const product *p, const rx_type *whole, const rx_type *type) {
    int channel = channel_axis(p, whole->rank), own_channel = channel - (whole->rank - type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        if (axis == own_channel ? type->shape[axis] != whole->shape[channel]
                                : !rx_dim_is(type->shape[axis], 1))
            return false;
    return own_channel >= 0;
}

static rx_node *as_vector(rx_builder *b, const product *p, const rx_type *whole, rx_node *other) {
    return rx_reshape(b, other, 1, &whole->shape[channel_axis(p, whole->rank)]);
}

static rx_tensor new_vector_like(rx_builder *b, const rx_tensor *constant) {
    return rx_tensor_new(b->arena, RX_FLOAT32, 1, (const int64_t[]){rx_tensor_count(constant)});
}

/* Whether (x + first) + second is x + sum but for its last digits. */
static bool may_merge(float first, float sum) {
    if (first == 0)
        return true;
    return isfinite(sum) && (fabsf(first) <= MOST_CANCELLATION * fabsf(sum) ||
                             (fabsf(first) <= HARMLESS_BIAS && sum != 0));
}

/* The bias becomes a constant at once, so that the next step can judge it. */
static bool add_constant_bias(rx_builder *b, product *p, const rx_tensor *terms, float sign) {
    const rx_tensor *bias = p->bias ? constant_of(p->bias) : NULL;
    if (p->bias && !bias)
        return false;
    rx_tensor sums = new_vector_like(b, terms);
    for (int64_t i = 0; i < sums.shape[0]; i++) {
        float first = bias ? element_of(bias, i) : 0, sum = first + sign * element_of(terms, i);
        if (!may_merge(first, sum))
            return false;
        ((float *)sums.data)[i] = sum;
    }
    p->bias = rx_build_const(b, &sums);
    return true;
}

static bool fuse_sum(rx_builder *b, product *p, const rx_type *whole, rx_node *other,
                     bool subtracts) {
    if (p->residual)
        return false;
    if (is_per_channel(p, whole, other->type) && constant_of(other))
        return add_constant_bias(b, p, constant_of(other), subtracts ? -1 : 1);
    if (is_per_channel(p, whole, other->type) && !p->bias) {
        p->bias = as_vector(b, p, whole, other);
        p->bias = subtracts ? rx_map(b, "negative(x0)", RX_ARGS(p->bias)) : p->bias;
        return true;
    }
    if (subtracts || !rx_same_shape(other->type, whole))
        return false;
    p->residual = rx_reshape(b, other, p->call->type->rank, p->call->type->shape);
    return true;
}

/* The largest magnitude, or NaN. */
static float peak_of(const rx_tensor *constant) {
    const char *dense = rx_tensor_is_dense(constant) ? constant->data : NULL;
    uint32_t peak = 0;
    for (int64_t i = 0, count = rx_tensor_count(constant); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, dense ? dense + i * (int64_t)sizeof bits : rx_tensor_element(constant, i),
               sizeof bits);
        bits &= INT32_MAX; /* magnitudes are in the order of their bits */
        peak = bits > peak ? bits : peak;
    }
    return rx_float_from_bits(peak);
}

/* Whether they are constants of an ordinary size, perhaps with the scales that we have given them.
 */
static bool may_scale_weights(const rx_uses *uses, const rx_node *weight) {
    for (int scales = 0; scales < MOST_SCALES; scales++, weight = weight->args[0]) {
        if (constant_of(weight)) {
            float peak = peak_of(constant_of(weight));
            return peak >= LEAST_WEIGHT_PEAK && peak <= MOST_WEIGHT_PEAK;
        }
        if (weight->id < uses->node_count)
            return false;
    }
    return false;
}

/* Factors far below the largest are those of dead channels, and may vanish. */
static bool may_scale_by(const rx_tensor *scale, bool divides) {
    float largest = 0;
    for (int64_t i = 0; i < rx_tensor_count(scale); i++) {
        float factor = fabsf(divides ? 1 / element_of(scale, i) : element_of(scale, i));
        if (!isfinite(factor))
            return false;
        largest = fmaxf(largest, factor);
    }
    return rx_is_moderate_factor(largest);
}

static rx_node *scaled_bias(rx_builder *b, const rx_tensor *bias, const rx_tensor *scale,
                            bool divides) {
    rx_tensor scaled = new_vector_like(b, bias);
    for (int64_t i = 0; i < scaled.shape[0]; i++) {
        float term = element_of(bias, i), factor = element_of(scale, i);
        ((float *)scaled.data)[i] = divides ? term / factor : term * factor;
    }
    return rx_build_const(b, &scaled);
}

static bool fuse_scale(rx_builder *b, const rx_uses *uses, product *p, const rx_type *whole,
                       rx_node *other, bool divides) {
    const rx_tensor *scale = constant_of(other), *bias = p->bias ? constant_of(p->bias) : NULL;
    if (!p->is_conv || p->residual || !scale || !is_per_channel(p, whole, other->type) ||
        (p->bias && !(bias && peak_of(bias) <= MOST_SCALED_BIAS)) ||
        !may_scale_by(scale, divides) || !may_scale_weights(uses, p->weight))
        return false;
    rx_node *factors = rx_along_axis(b, as_vector(b, p, whole, other), 0, p->weight->type->rank);
    p->weight =
        rx_map(b, divides ? "divide(x0, x1)" : "multiply(x0, x1)", RX_ARGS(p->weight, factors));
    p->bias = bias ? scaled_bias(b, bias, scale, divides) : NULL;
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
static bool fuse_step(rx_builder *b, const rx_uses *uses, product *p, const rx_node *map,
                      rx_scalar_op op, int side, rx_node *other) {
    if (op == RX_SCALAR_MAXIMUM || op == RX_SCALAR_MINIMUM)
        return fuse_clamp(p, other, op == RX_SCALAR_MAXIMUM);
    if (p->activation != RX_ACTIVATION_NONE)
        return false;
    if (op == RX_SCALAR_ADD || (op == RX_SCALAR_SUBTRACT && side == 0))
        return fuse_sum(b, p, map->type, other, op == RX_SCALAR_SUBTRACT);
    if (op == RX_SCALAR_MULTIPLY || (op == RX_SCALAR_DIVIDE && side == 0))
        return fuse_scale(b, uses, p, map->type, other, op == RX_SCALAR_DIVIDE);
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
            fuse_step(b, uses, &p, node, op, side, operands[1 - side])) {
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
