#include "passes/quantized/operands.h"

#include <math.h>
#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"

static bool is_one_value(const rx_node *parameter) {
    return !parameter || rx_static_count(parameter->type) == 1;
}

/* The kernels need a zero point that is itself one of the bytes. */
static bool is_byte_valued(const rx_node *zero, rx_dtype dtype) {
    double value;
    if (!zero || zero->type->dtype == dtype)
        return true;
    if (!rx_known_number(zero, &value))
        return false;
    value += rx_sign_shift(dtype);
    return value == floor(value) && value >= 0 && value <= UINT8_MAX;
}

static bool read_parameters(const rx_node *call, rx_dtype bytes, rx_dtype floats, rx_scaled *out) {
    *out = (rx_scaled){call->args[0], call->args[1], rx_arg(call, 2), bytes, RX_PER_TENSOR};
    if (rx_call_is_open(call) || !rx_is_byte(bytes) || floats != RX_FLOAT32 ||
        out->scale->type->dtype != RX_FLOAT32 || !is_byte_valued(out->zero, bytes))
        return false;
    if (is_one_value(out->scale) && is_one_value(out->zero))
        return true;
    if (rx_given_attr(call, "block_size") || call->type->rank == 0)
        return false;
    out->axis = rx_checked_axis(call, "axis", call->type->rank);
    return true;
}

bool rx_read_quantize(const rx_node *node, rx_scaled *out) {
    if (!rx_is_call_of(node, "quantize"))
        return false;
    node = rx_resolve(node);
    rx_dtype precision = rx_attr_dtype(node, "precision");
    return (precision == RX_DTYPE_UNKNOWN || precision == RX_FLOAT32) &&
           read_parameters(node, node->type->dtype, node->args[0]->type->dtype, out);
}

bool rx_read_dequantize(const rx_node *node, rx_scaled *out) {
    if (!rx_is_call_of(node, "dequantize"))
        return false;
    node = rx_resolve(node);
    return read_parameters(node, node->args[0]->type->dtype, node->type->dtype, out);
}

bool rx_known_number(const rx_node *node, double *out_value) {
    if (rx_is_call_of(node, "reshape"))
        node = rx_resolve(node)->args[0];
    return rx_constant_number(node, out_value);
}

bool rx_known_scale(const rx_scaled *x, rx_byte_scale *out) {
    double scale, zero = 0;
    if (x->axis != RX_PER_TENSOR || !rx_known_number(x->scale, &scale) ||
        (x->zero && !rx_known_number(x->zero, &zero)))
        return false;
    *out = (rx_byte_scale){(float)scale, (int32_t)zero + rx_sign_shift(x->dtype)};
    return out->scale > 0 && isnormal(out->scale);
}

bool rx_read_known_bytes(const rx_node *node, rx_scaled *out, rx_byte_scale *out_scale) {
    return rx_read_dequantize(node, out) && rx_known_scale(out, out_scale);
}

rx_node *rx_emit_lookup(rx_builder *b, rx_node *x, const uint8_t *table, rx_dtype dtype) {
    bool changes = dtype != x->type->dtype;
    for (int i = 0; i < RX_BYTE_VALUES; i++)
        changes |= table[i] != i;
    if (!changes)
        return x;
    rx_tensor constant = rx_tensor_new(b->arena, RX_UINT8, 1, &(int64_t){RX_BYTE_VALUES});
    memcpy(constant.data, table, RX_BYTE_VALUES);
    rx_byte_call call = {&rx_byte_map, rx_type_like(b->arena, x->type, dtype), .args = {x}};
    call.operands[0] = rx_build_const(b, &constant);
    call.params.steps = (rx_byte_steps){1, {{RX_BYTE_LOOKUP}}};
    return rx_emit_byte_call(b, &call);
}

const uint8_t *rx_table_of(const rx_node *node) {
    if (!rx_calls(node, &rx_byte_map))
        return NULL;
    rx_byte_call call = rx_read_byte_call(rx_resolve(node));
    bool looks_up = call.params.steps.count == 1 && call.params.steps.items->kind == RX_BYTE_LOOKUP;
    return looks_up ? rx_resolve(call.operands[0])->tensor->data : NULL;
}

rx_node *rx_with_sign(rx_builder *b, rx_node *x, rx_dtype dtype) {
    if (x->type->dtype == dtype)
        return x;
    const uint8_t *earlier = rx_table_of(x);
    uint8_t table[RX_BYTE_VALUES];
    for (int i = 0; i < RX_BYTE_VALUES; i++)
        table[i] = (uint8_t)((earlier ? earlier[i] : i) ^ RX_SIGN_BIT);
    return rx_emit_lookup(b, earlier ? rx_resolve(x)->args[0] : x, table, dtype);
}

rx_node *rx_unsigned_zero(rx_builder *b, const rx_scaled *x) {
    double known = 0;
    if (!x->zero || rx_known_number(x->zero, &known))
        return rx_scalar(b, RX_INT32, known + rx_sign_shift(x->dtype));
    rx_node *zero = rx_cast(b, rx_reshape(b, x->zero, 0, NULL), RX_INT32);
    return x->dtype == RX_INT8 ? rx_binary_scalar(b, "add", zero, RX_SIGN_BIT) : zero;
}

int32_t rx_byte_of(double x, rx_byte_scale to) {
    return (int32_t)fminf(fmaxf(nearbyintf((float)x / to.scale) + (float)to.zero, 0), UINT8_MAX);
}

rx_rounding rx_rounding_within(rx_byte_scale scale, double low, double high) {
    return (rx_rounding){scale.zero, rx_byte_of(low, scale), rx_byte_of(high, scale)};
}
