/* Finds the matrix products and convolutions whose operands both come from bytes: either floats
 * from `dequantize`, or integers that are bytes, perhaps widened and less their zero point. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/window.h"
#include "passes/quantized/operands.h"
#include "passes/toolkit/maps.h"

/* The kernel stores the padding of an image. */
#define MOST_PADDED_POSITIONS 65536.0

enum { MATMUL, CONV };

typedef struct operand {
    rx_scaled bytes;
    const rx_node *permutation; /* NULL, or a permute_dims that the bytes have yet to go through */
} operand;

/* NULL unless `node` is bytes, or a cast of bytes. */
static rx_node *bytes_behind(rx_node *node) {
    rx_node *operands[3];
    if (!rx_is_byte(node->type->dtype) && rx_single_step(node, operands) == RX_SCALAR_CAST)
        node = operands[0];
    return node->type->kind == RX_TYPE_TENSOR && rx_is_byte(node->type->dtype) ? node : NULL;
}

/* The one axis of `data` along which `zero` may vary. False if there are several. */
static bool find_axis(const rx_type *zero, const rx_type *data, int *out_axis) {
    *out_axis = RX_PER_TENSOR;
    for (int axis = 0; axis < zero->rank; axis++) {
        if (rx_dim_is(zero->shape[axis], 1))
            continue;
        if (*out_axis != RX_PER_TENSOR)
            return false;
        *out_axis = axis + data->rank - zero->rank;
    }
    return true;
}

static bool read_integers(rx_node *node, rx_scaled *out) {
    rx_node *operands[3] = {node};
    bool subtracts =
        node->type->dtype == RX_INT32 && rx_single_step(node, operands) == RX_SCALAR_SUBTRACT;
    rx_node *data = bytes_behind(subtracts ? operands[0] : node);
    if (!data || !rx_same_shape(data->type, node->type) ||
        (data != node && node->type->dtype != RX_INT32))
        return false;
    *out = (rx_scaled){data, .dtype = data->type->dtype, .axis = RX_PER_TENSOR};
    if (!subtracts)
        return true;
    out->zero = bytes_behind(operands[1]);
    return out->zero && out->zero->type->dtype == out->dtype &&
           find_axis(out->zero->type, data->type, &out->axis);
}

static int place_after(const rx_node *permutation, int axis) {
    const rx_attr *axes = rx_given_attr(permutation, "axes");
    int rank = permutation->type->rank;
    for (int i = 0; axes && i < rank; i++)
        if ((axes->ints[i] + rank) % rank == axis)
            return i;
    return rank - 1 - axis;
}

static bool read_operand(rx_node *node, operand *out) {
    out->permutation = NULL;
    if (rx_dtype_is(node->type->dtype, RX_INTEGERS))
        return read_integers(node, &out->bytes);
    if (rx_is_call_of(node, "permute_dims")) {
        out->permutation = rx_resolve(node);
        node = out->permutation->args[0];
    }
    if (!rx_read_dequantize(node, &out->bytes))
        return false;
    if (out->permutation && out->bytes.axis != RX_PER_TENSOR)
        out->bytes.axis = place_after(out->permutation, out->bytes.axis);
    return true;
}

static int column_axis(const rx_match *m) {
    return m->rule->variant == CONV ? 0 : rx_hole(m, "w")->type->rank - 1;
}

static bool suits_conv_kernel(const rx_node *call) {
    const rx_type *weight = call->args[1]->type;
    int64_t count = rx_static_count(weight);
    rx_window window = rx_window_of(call, weight->rank - 2);
    double padded = 1;
    for (int i = 0; i < window.rank; i++)
        padded *= 1 + (double)window.pad_before[i] + (double)window.pad_after[i];
    return count > 0 && padded <= MOST_PADDED_POSITIONS &&
           (call->type->dtype != RX_FLOAT32 ||
            count / weight->shape[0]->value <= RX_DEEPEST_BYTE_SUM);
}

static bool multiplies_bytes(const rx_match *m) {
    operand x, w;
    rx_dtype dtype = m->root->type->dtype;
    if (!read_operand(rx_hole(m, "x"), &x) || !read_operand(rx_hole(m, "w"), &w))
        return false;
    bool has_result = x.bytes.scale ? dtype == RX_FLOAT32
                                    : rx_dtype_is(dtype, RX_INTEGERS) && rx_dtype_bits(dtype) <= 32;
    return has_result && m->root->define_count == 0 && x.bytes.axis == RX_PER_TENSOR &&
           (w.bytes.axis == RX_PER_TENSOR || w.bytes.axis == column_axis(m)) &&
           (m->rule->variant == MATMUL || suits_conv_kernel(m->root));
}

static rx_node *bytes_of(rx_builder *b, const operand *x) {
    if (!x->permutation)
        return x->bytes.data;
    return rx_emit(b, "permute_dims", RX_ARGS(x->bytes.data),
                   rx_attrs_of(b->arena, x->permutation));
}

static bool is_all_zeros(const rx_node *node) {
    node = rx_resolve(node);
    if (node->kind != RX_NODE_CONST || !node->tensor->data || !rx_is_byte(node->type->dtype))
        return false;
    for (int64_t i = 0, count = rx_tensor_count(node->tensor); i < count; i++)
        if (*(const uint8_t *)rx_tensor_element(node->tensor, i))
            return false;
    return true;
}

static rx_node *for_each_column(const rx_match *m, rx_node *parameter) {
    rx_node *vector = rx_unary(m->b, "flatten", parameter);
    return rx_broadcast(m->b, vector, 1, &rx_hole(m, "w")->type->shape[column_axis(m)]);
}

static rx_node *emit_product(const rx_match *m) {
    rx_builder *b = m->b;
    operand x, w;
    read_operand(rx_hole(m, "x"), &x);
    read_operand(rx_hole(m, "w"), &w);
    rx_byte_call call = {
        m->rule->variant == CONV ? &rx_byte_conv : &rx_byte_matmul,
        rx_type_like(b->arena, m->root->type, x.bytes.scale ? RX_FLOAT32 : RX_INT32)};
    call.args[RX_BYTES_DATA] = rx_with_sign(b, bytes_of(b, &x), RX_UINT8);
    call.args[RX_BYTES_WEIGHT] = bytes_of(b, &w);
    call.args[RX_BYTES_DATA_ZERO] = rx_unsigned_zero(b, &x.bytes);
    if (w.bytes.zero && !is_all_zeros(w.bytes.zero))
        call.args[RX_BYTES_WEIGHT_ZEROS] = for_each_column(m, rx_cast(b, w.bytes.zero, RX_INT32));
    if (x.bytes.scale) {
        rx_node *scale = rx_reshape(b, x.bytes.scale, 0, NULL);
        call.args[RX_BYTES_SCALES] =
            for_each_column(m, rx_binary(b, "multiply", scale, w.bytes.scale));
    }
    if (m->rule->variant == CONV) {
        call.params.convolution.window = rx_window_of(m->root, call.type->rank - 2);
        call.params.convolution.groups = rx_attr_int(m->root, "groups");
    }
    return rx_cast(b, rx_emit_byte_call(b, &call), m->root->type->dtype);
}

static const rx_rule rules[] = {
    {"matmul(x, w)", .guard = multiplies_bytes, .emit = emit_product, .variant = MATMUL},
    {"conv(x, w)", .guard = multiplies_bytes, .emit = emit_product, .variant = CONV},
};

rx_rules rx_byte_product_rules = RX_RULES(rules);
