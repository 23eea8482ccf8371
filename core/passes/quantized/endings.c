/* Moves what follows a product of bytes into it, one call at a time and in the program's order:
 * from integer sums to floats, from those to bytes, and then from byte to byte. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/passes.h"
#include "passes/quantized/operands.h"
#include "passes/quantized/quantized.h"

enum { FROM_BELOW, FROM_ABOVE };

static bool is_product(const rx_node *node) {
    return rx_calls(node, &rx_byte_matmul) || rx_calls(node, &rx_byte_conv);
}

/* The call in the hole `call`, if the root has its shape, or for a matrix product its columns. */
static bool read_call(const rx_match *m, rx_dtype dtype, rx_byte_call *out) {
    const rx_node *call = rx_hole_call(m, "call");
    const rx_type *own = call->type, *result = m->root->type;
    if (!(is_product(call) || rx_calls(call, &rx_byte_map)) || own->dtype != dtype ||
        !rx_same_shape(rx_hole(m, "product")->type, result))
        return false;
    *out = rx_read_byte_call(call);
    return rx_hole_call(m, "product") == call ||
           (call->op == &rx_byte_matmul && result->rank > 0 &&
            own->shape[own->rank - 1] == result->shape[result->rank - 1]);
}

static rx_byte_call call_of(const rx_match *m) {
    return rx_read_byte_call(rx_hole_call(m, "call"));
}

static rx_node *emit_call(const rx_match *m, rx_byte_call *call) {
    const rx_type *result = m->root->type;
    call->type = rx_type_like(m->b->arena, call->type, result->dtype);
    return rx_reshape(m->b, rx_emit_byte_call(m->b, call), result->rank, result->shape);
}

static int column_axis(const rx_byte_call *call, int rank) {
    return call->op == &rx_byte_conv ? 1 : rank - 1;
}

/* Whether the hole `term` is one value, or one for each column. */
static bool is_per_column(const rx_match *m, const rx_byte_call *call) {
    const rx_type *term = rx_hole(m, "term")->type, *result = m->root->type;
    int own_axis = column_axis(call, result->rank) - (result->rank - term->rank);
    for (int axis = 0; axis < term->rank; axis++)
        if (axis != own_axis && !rx_dim_is(term->shape[axis], 1))
            return false;
    return term->kind == RX_TYPE_TENSOR;
}

static rx_node *term_as_vector(const rx_match *m, const rx_byte_call *call) {
    rx_node *term = rx_hole(m, "term");
    const rx_dim *count = rx_dim_product(m->b->dims, term->type->shape, (size_t)term->type->rank);
    return rx_broadcast(m->b, rx_reshape(m->b, term, 1, &count), 1,
                        &call->type->shape[column_axis(call, call->type->rank)]);
}

/* ---- Integers and floats. The variant is the argument that a vector becomes. ---- */

/* Whether nothing comes at the argument `index` or after it yet. */
static bool ends_before(const rx_byte_call *call, int index) {
    for (int i = index; i < RX_BYTES_OPERANDS; i++)
        if (call->args[i])
            return false;
    return call->params.activation == RX_ACTIVATION_NONE;
}

static bool takes_vector(const rx_match *m) {
    rx_byte_call call;
    return read_call(m, m->rule->variant == RX_BYTES_OFFSETS ? RX_INT32 : RX_FLOAT32, &call) &&
           ends_before(&call, m->rule->variant) && is_per_column(m, &call);
}

static rx_node *emit_with_vector(const rx_match *m) {
    rx_byte_call call = call_of(m);
    call.args[m->rule->variant] = term_as_vector(m, &call);
    return emit_call(m, &call);
}

static bool casts_sums(const rx_match *m) {
    return m->root->type->dtype == RX_FLOAT32 && read_call(m, RX_INT32, &(rx_byte_call){0});
}

static rx_node *emit_as_floats(const rx_match *m) {
    rx_byte_call call = call_of(m);
    return emit_call(m, &call);
}

static bool takes_residual(const rx_match *m) {
    rx_byte_call call;
    const rx_type *term = rx_hole(m, "term")->type;
    return read_call(m, RX_FLOAT32, &call) && ends_before(&call, RX_BYTES_RESIDUAL) &&
           term->kind == RX_TYPE_TENSOR && rx_same_shape(term, m->root->type);
}

static rx_node *emit_with_residual(const rx_match *m) {
    rx_byte_call call = call_of(m);
    call.args[RX_BYTES_RESIDUAL] =
        rx_reshape(m->b, rx_hole(m, "term"), call.type->rank, call.type->shape);
    return emit_call(m, &call);
}

static rx_byte_call clamping(rx_byte_call call) {
    if (call.params.activation == RX_ACTIVATION_NONE) {
        call.params.activation = RX_ACTIVATION_CLAMP;
        call.params.low = -INFINITY;
        call.params.high = INFINITY;
    }
    return call;
}

static bool takes_bound(const rx_match *m) {
    rx_byte_call call;
    if (!read_call(m, RX_FLOAT32, &call))
        return false;
    call = clamping(call);
    double bound = rx_hole_number(m, "bound");
    return call.params.activation == RX_ACTIVATION_CLAMP && bound >= call.params.low &&
           bound <= call.params.high;
}

static rx_node *emit_with_bound(const rx_match *m) {
    rx_byte_call call = clamping(call_of(m));
    *(m->rule->variant == FROM_BELOW ? &call.params.low : &call.params.high) =
        (float)rx_hole_number(m, "bound");
    return emit_call(m, &call);
}

static bool takes_activation(const rx_match *m) {
    rx_byte_call call;
    return read_call(m, RX_FLOAT32, &call) && call.params.activation == RX_ACTIVATION_NONE;
}

static rx_node *emit_with_activation(const rx_match *m) {
    rx_byte_call call = call_of(m);
    call.params.activation = (rx_activation)m->rule->variant;
    return emit_call(m, &call);
}

/* ---- Bytes ---- */

static bool read_result_scale(const rx_match *m, rx_byte_scale *out) {
    rx_scaled result = {NULL, rx_hole(m, "scale"), rx_hole(m, "zero"), RX_UINT8, RX_PER_TENSOR};
    return rx_known_scale(&result, out);
}

/* The result's scale moves into the product's, where one this small could make that overflow. */
#define LEAST_MOVED_SCALE 0x1p-40f

static bool takes_rounding(const rx_match *m) {
    rx_byte_call call;
    rx_byte_scale to;
    return read_call(m, RX_FLOAT32, &call) && call.args[RX_BYTES_SCALES] &&
           !call.args[RX_BYTES_RESIDUAL] && call.params.activation <= RX_ACTIVATION_CLAMP &&
           read_result_scale(m, &to) && to.scale >= LEAST_MOVED_SCALE;
}

static rx_node *emit_with_rounding(const rx_match *m) {
    rx_byte_call call = clamping(call_of(m));
    rx_byte_scale to = {0};
    read_result_scale(m, &to);
    rx_node *scale = rx_scalar(m->b, RX_FLOAT32, to.scale);
    for (int i = RX_BYTES_SCALES; i <= RX_BYTES_BIAS; i++)
        if (call.args[i])
            call.args[i] =
                rx_map_step(m->b, RX_SCALAR_DIVIDE, RX_DTYPE_UNKNOWN, RX_ARGS(call.args[i], scale));
    call.params.rounding = rx_rounding_within(to, call.params.low, call.params.high);
    call.params.activation = RX_ACTIVATION_NONE;
    return emit_call(m, &call);
}

/* The maps that are matched have one step. Through a reshape, its operand must be reshaped too. */
static bool takes_step(const rx_match *m) {
    rx_byte_call call, map = rx_read_byte_call(m->root);
    if (!read_call(m, RX_UINT8, &call) || call.params.steps.count == RX_MAX_BYTE_STEPS)
        return false;
    if (map.params.steps.items->kind == RX_BYTE_LOOKUP) /* a product gives no signed bytes */
        return map.type->dtype == RX_UINT8 || call.op == &rx_byte_map;
    return rx_same_shape(call.type, map.type) || is_per_column(m, &call) ||
           rx_same_shape(rx_hole(m, "term")->type, map.type);
}

static rx_node *emit_with_step(const rx_match *m) {
    rx_byte_call call = call_of(m), map = rx_read_byte_call(m->root);
    if (map.args[0] != rx_hole(m, "product"))
        rx_swap_first_operand(&map);
    rx_byte_step step = map.params.steps.items[0];
    rx_node *operand = map.operands[0];
    if (step.kind != RX_BYTE_LOOKUP && !rx_same_shape(call.type, map.type))
        operand = is_per_column(m, &call)
                      ? term_as_vector(m, &call)
                      : rx_reshape(m->b, operand, call.type->rank, call.type->shape);
    call.operands[call.params.steps.count] = operand;
    call.params.steps.items[call.params.steps.count++] = step;
    return emit_call(m, &call);
}

/* Exporters flatten the rows of a matrix product, and restore them before the next map. */
static const char *const products[] = {"product = only(reshape(only(call), shape) or call)", NULL};

static const rx_rule rules[] = {
    {"product + term", products, takes_vector, .emit = emit_with_vector, RX_BYTES_OFFSETS},
    {"cast(product)", products, casts_sums, .emit = emit_as_floats},
    {"product * term", products, takes_vector, .emit = emit_with_vector, RX_BYTES_SCALES},
    {"product + term", products, takes_vector, .emit = emit_with_vector, RX_BYTES_BIAS},
    {"product + term", products, takes_residual, .emit = emit_with_residual},
    {"maximum(product, constant(bound))", products, takes_bound, .emit = emit_with_bound,
     FROM_BELOW},
    {"minimum(product, constant(bound))", products, takes_bound, .emit = emit_with_bound,
     FROM_ABOVE},
    {"gelu(product)", products, takes_activation, .emit = emit_with_activation, RX_ACTIVATION_GELU},
    {"gelu_tanh(product)", products, takes_activation, .emit = emit_with_activation,
     RX_ACTIVATION_GELU_TANH},
    {"silu(product)", products, takes_activation, .emit = emit_with_activation, RX_ACTIVATION_SILU},
    {"quantize_to_bytes(product, scale, zero)", products, takes_rounding,
     .emit = emit_with_rounding},
    {"byte_map(product, term) or byte_map(term, product)", products, takes_step,
     .emit = emit_with_step},
};

void rx_fuse_byte_endings(rx_module *module, rx_diagnostics *diagnostics) {
    static rx_rules table = RX_RULES(rules);
    rx_remove_dead_code(module);
    rx_apply_rules(module, diagnostics, (rx_rules *[]){&table, NULL});
}
