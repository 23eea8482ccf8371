/* What lies between a `dequantize` and the next `quantize` is done on the bytes, where it can be.
 *
 * The kernels take unsigned bytes. Signed ones are converted where they are made and read, and the
 * conversions cancel wherever the two meet. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/quantized/operands.h"
#include "passes/toolkit/maps.h"

/* With a scale that is at most this many times the result's, no step overflows. */
#define LARGEST_RATIO 0x1p50

/* ---- A dequantize moves towards its uses ---- */

static bool reads_converted_bytes(const rx_match *m) {
    rx_scaled x;
    rx_byte_scale scale;
    return rx_read_known_bytes(m->root, &x, &scale) && x.dtype == RX_INT8 && rx_table_of(x.data);
}

static rx_node *emit_unsigned_dequantize(const rx_match *m) {
    rx_scaled x;
    rx_byte_scale scale;
    rx_read_known_bytes(m->root, &x, &scale);
    rx_node *data = rx_with_sign(m->b, x.data, RX_UINT8);
    return rx_emit(m->b, "dequantize",
                   RX_ARGS(data, x.scale, rx_scalar(m->b, RX_UINT8, scale.zero)), RX_NO_ATTRS);
}

static bool moves_dequantized(const rx_match *m) {
    rx_scaled x;
    return m->root->define_count == 0 && rx_read_dequantize(rx_hole(m, "x"), &x) &&
           x.axis == RX_PER_TENSOR;
}

/* `call` with `bytes` for its first argument. */
static rx_node *repeated_on(rx_builder *b, const rx_node *call, rx_node *bytes) {
    rx_node **args = RX_COPY_ARRAY(b->arena, rx_node *, call->args, call->arg_count);
    args[0] = bytes;
    return rx_clone_node(b, call, rx_type_like(b->arena, call->type, bytes->type->dtype),
                         (rx_nodes){args, call->arg_count});
}

static rx_node *emit_moved_bytes(const rx_match *m) {
    rx_scaled x;
    rx_read_dequantize(rx_hole(m, "x"), &x);
    return rx_emit(m->b, "dequantize", RX_ARGS(repeated_on(m->b, m->root, x.data), x.scale, x.zero),
                   RX_NO_ATTRS);
}

/* ---- A quantize takes in what it quantizes ---- */

static bool read_target(const rx_match *m, rx_byte_scale *out) {
    rx_scaled result;
    return rx_read_quantize(m->root, &result) && rx_known_scale(&result, out);
}

static rx_byte_scale target_of(const rx_match *m) {
    rx_byte_scale to = {0};
    read_target(m, &to);
    return to;
}

static rx_node *as_result(const rx_match *m, rx_node *unsigned_bytes) {
    return rx_with_sign(m->b, unsigned_bytes, m->root->type->dtype);
}

/* The hole must be a dequantize with a known scale. */
static rx_node *unsigned_bytes_of(const rx_match *m, const char *hole, rx_byte_scale *out_scale) {
    rx_scaled x;
    rx_read_known_bytes(rx_hole(m, hole), &x, out_scale);
    return rx_with_sign(m->b, x.data, RX_UINT8);
}

/* Tables need their constants, and folding has yet to come. */
static bool is_number(const rx_match *m) {
    double number;
    return read_target(m, &(rx_byte_scale){0}) && rx_known_number(rx_hole(m, "x"), &number) &&
           !isnan(number);
}

static rx_node *emit_number(const rx_match *m) {
    const rx_type *type = m->root->type;
    double number = 0;
    rx_known_number(rx_hole(m, "x"), &number);
    int32_t byte = rx_byte_of(number, target_of(m)) - rx_sign_shift(type->dtype);
    return rx_reshape(m->b, rx_scalar(m->b, type->dtype, byte), type->rank, type->shape);
}

static bool is_table(const rx_match *m) {
    return read_target(m, &(rx_byte_scale){0}) && rx_tabulate(rx_hole(m, "x"), &(rx_tabulated){0});
}

static rx_node *requantized(const rx_match *m, const rx_node *x) {
    rx_tabulated table;
    rx_tabulate(x, &table);
    return rx_emit_tabulated(m->b, &table, target_of(m), m->root->type->dtype);
}

static rx_node *emit_table(const rx_match *m) {
    return requantized(m, rx_hole(m, "x"));
}

enum { ADDS, SUBTRACTS, MULTIPLIES };

static bool is_in_range(const rx_match *m, const char *hole, rx_byte_scale to) {
    rx_byte_scale from;
    return rx_read_known_bytes(rx_hole(m, hole), &(rx_scaled){0}, &from) &&
           from.scale <= LARGEST_RATIO * (m->rule->variant == MULTIPLIES ? 1 : (double)to.scale);
}

static double bound_of(const rx_match *m, const char *hole, double otherwise) {
    return rx_hole(m, hole) ? rx_hole_number(m, hole) : otherwise;
}

static bool combines_bytes(const rx_match *m) {
    rx_byte_scale to;
    return read_target(m, &to) && to.scale >= 1 / LARGEST_RATIO && is_in_range(m, "x", to) &&
           is_in_range(m, "y", to) &&
           bound_of(m, "low", -INFINITY) <= bound_of(m, "high", INFINITY);
}

static rx_node *emit_combination(const rx_match *m) {
    rx_byte_scale to = target_of(m);
    rx_byte_step step = {m->rule->variant == MULTIPLIES ? RX_BYTE_MULTIPLY : RX_BYTE_ADD};
    step.rounding =
        rx_rounding_within(to, bound_of(m, "low", -INFINITY), bound_of(m, "high", INFINITY));
    rx_byte_call call = {&rx_byte_map, rx_type_like(m->b->arena, m->root->type, RX_UINT8)};
    call.args[0] = unsigned_bytes_of(m, "x", &step.own);
    call.operands[0] = unsigned_bytes_of(m, "y", &step.operand);
    step.own.scale /= to.scale;
    if (step.kind == RX_BYTE_ADD)
        step.operand.scale /= m->rule->variant == SUBTRACTS ? -to.scale : to.scale;
    call.params.steps = (rx_byte_steps){1, {step}};
    if (!rx_same_shape(call.args[0]->type, call.type))
        rx_swap_first_operand(&call);
    return as_result(m, rx_emit_byte_call(m->b, &call));
}

static bool reads_known_bytes(const rx_match *m, rx_byte_scale *out_from, rx_byte_scale *out_to) {
    return read_target(m, out_to) &&
           rx_read_known_bytes(rx_hole(m, "x"), &(rx_scaled){0}, out_from);
}

enum { SOFTMAX, NORMALIZES };

static bool has_rows_of_bytes(const rx_match *m) {
    const rx_node *rows = rx_hole_call(m, "rows");
    int rank = rows->type->rank;
    return reads_known_bytes(m, &(rx_byte_scale){0}, &(rx_byte_scale){0}) &&
           (m->rule->variant == NORMALIZES || rx_checked_axis(rows, "axis", rank) == rank - 1);
}

static rx_node *emit_rows(const rx_match *m) {
    const rx_node *rows = rx_hole_call(m, "rows");
    rx_byte_rows_params params = {.normalizes = m->rule->variant == NORMALIZES,
                                  .of_nan = rx_sign_shift(m->root->type->dtype),
                                  .axis_count = 1,
                                  .to = target_of(m)};
    if (params.normalizes) {
        params.axis_count = (int)rx_attr_int(rows, "axis_count");
        params.center = rx_attr_bool(rows, "center");
        params.epsilon = rx_attr_float(rows, "epsilon");
    }
    rx_node *x = unsigned_bytes_of(m, "x", &params.from);
    return as_result(
        m, rx_emit_byte_rows(m->b, RX_ARGS(x, rx_arg(rows, 1), rx_arg(rows, 2)), &params));
}

/* Only with the same scale does an empty window give the same byte. */
static bool picks_largest_byte(const rx_match *m) {
    rx_byte_scale from, to;
    const rx_node *pool = rx_hole_call(m, "pooled");
    return rx_attr_is(pool, "mode", "max") && pool->define_count == 0 &&
           reads_known_bytes(m, &from, &to) && from.scale == to.scale && from.zero == to.zero;
}

static rx_node *emit_pool(const rx_match *m) {
    rx_node *x = unsigned_bytes_of(m, "x", &(rx_byte_scale){0});
    return as_result(m, repeated_on(m->b, rx_hole_call(m, "pooled"), x));
}

static bool joins_tables(const rx_match *m) {
    const rx_node *parts = rx_hole_call(m, "parts");
    bool all = read_target(m, &(rx_byte_scale){0}) && parts->kind == RX_NODE_TUPLE &&
               rx_hole_call(m, "joined")->define_count == 0;
    for (size_t i = 0; all && i < parts->arg_count; i++)
        all = rx_tabulate(parts->args[i], &(rx_tabulated){0});
    return all;
}

static rx_node *emit_joined(const rx_match *m) {
    const rx_node *parts = rx_hole_call(m, "parts");
    rx_node **bytes = RX_NEW_ARRAY(m->b->arena, rx_node *, parts->arg_count);
    for (size_t i = 0; i < parts->arg_count; i++)
        bytes[i] = requantized(m, parts->args[i]);
    rx_node *tuple = rx_build_tuple(m->b, (rx_nodes){bytes, parts->arg_count});
    return rx_clone_node(m->b, rx_hole_call(m, "joined"), m->root->type, RX_ARGS(tuple));
}

static bool has_one_scale(const rx_match *m) {
    rx_scaled result;
    return rx_read_quantize(m->root, &result) && result.axis == RX_PER_TENSOR;
}

static rx_node *emit_quantize(const rx_match *m) {
    rx_scaled result;
    rx_read_quantize(m->root, &result);
    return as_result(m, rx_emit_quantize_to_bytes(m->b, result.data, result.scale,
                                                  rx_unsigned_zero(m->b, &result),
                                                  (uint8_t)rx_sign_shift(result.dtype)));
}

#define QUANTIZED(x) "quantize(" x ", scale, optional(zero))"
#define CLAMPED(combination)                                                                       \
    RX_WHERE("clamped = minimum(raised, constant(high)) or raised",                                \
             "raised = maximum(combined, constant(low)) or combined", "combined = " combination)

static const rx_rule rules[] = {
    {"dequantize(x, scale, optional(zero))", .guard = reads_converted_bytes,
     .emit = emit_unsigned_dequantize},
    {"reshape(x, shape) or permute_dims(x) or slice(x, start, count, optional(step)) or "
     "take(x, indices)",
     .guard = moves_dequantized, .emit = emit_moved_bytes},

    {QUANTIZED("x"), .guard = is_number, .emit = emit_number},
    {QUANTIZED("x"), .guard = is_table, .emit = emit_table},
    {QUANTIZED("clamped"), CLAMPED("x + y"), combines_bytes, .emit = emit_combination, ADDS},
    {QUANTIZED("clamped"), CLAMPED("x - y"), combines_bytes, .emit = emit_combination, SUBTRACTS},
    {QUANTIZED("clamped"), CLAMPED("x * y"), combines_bytes, .emit = emit_combination, MULTIPLIES},
    {QUANTIZED("only(rows)"), RX_WHERE("rows = nn.softmax(x)"), has_rows_of_bytes,
     .emit = emit_rows, SOFTMAX},
    {QUANTIZED("only(rows)"), RX_WHERE("rows = normalize(x, optional(weight), optional(bias))"),
     has_rows_of_bytes, .emit = emit_rows, NORMALIZES},
    {QUANTIZED("pooled"), RX_WHERE("pooled = pool(x)"), picks_largest_byte, .emit = emit_pool},
    {QUANTIZED("joined"), RX_WHERE("joined = concat(parts)"), joins_tables, .emit = emit_joined},
    {QUANTIZED("x"), .guard = has_one_scale, .emit = emit_quantize},
};

rx_rules rx_byte_element_rules = RX_RULES(rules);
