/* Operators that fill a new tensor with one value or a sequence. */
#include <math.h>

#include "ops/toolkit/family.h"

/* start, start + step, ...: `result` is a vector of an integer dtype. */
static void track_sequence(rx_builder *b, rx_type *result, const rx_dim *start,
                           const rx_dim *step) {
    const rx_dim *count = result->shape[0];
    if (rx_can_track(result)) {
        result->values = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count->value);
        for (int64_t i = 0; i < count->value; i++)
            result->values[i] = rx_dim_add(start, rx_dim_mul_int(step, i));
        return;
    }
    const rx_dim *last = rx_dim_add(start, rx_dim_mul(rx_dim_add_int(count, -1), step));
    if (step->range.low >= 0 || step->range.high <= 0)
        rx_set_bounds(b, result,
                      step->range.low >= 0 ? (rx_bounds){start, last} : (rx_bounds){last, start});
}

static const rx_type *infer_iota(rx_builder *b, const rx_node *call) {
    const rx_dim *count = rx_prim_arg(b, call, 0, 0);
    RX_REQUIRE(b, rx_cond_at_least(count, 0), RX_CODE_INVALID_DIMENSION,
               "the count %s must not be negative", rx_dim_string(count));
    rx_type *result = rx_tensor_type(b->arena, RX_INT64, 1, &count);
    track_sequence(b, result, rx_int(b, 0), rx_int(b, 1));
    return result;
}

/* The prims of a call of arange; `start` and `step` are NULL where they are left out. */
typedef struct sequence {
    rx_node *start, *end, *step;
    bool of_integers;
} sequence;

static sequence read_sequence(const rx_node *call) {
    bool has_start = rx_arg(call, 1) != NULL;
    sequence asked = {has_start ? call->args[0] : NULL, call->args[has_start], rx_arg(call, 2),
                      true};
    for (size_t i = 0; i < call->arg_count; i++)
        asked.of_integers &= !rx_arg(call, i) || call->args[i]->type->values;
    return asked;
}

static const rx_dim *dim_or(rx_builder *b, const rx_node *prim, int64_t fallback) {
    return prim ? prim->type->values[0] : rx_int(b, fallback);
}

/* NULL where it depends on a float that only the run knows. */
static const rx_dim *sequence_length(rx_builder *b, sequence asked) {
    if (asked.of_integers) {
        const rx_dim *step = dim_or(b, asked.step, 1);
        RX_REQUIRE(b, rx_cond_not(rx_cond_eq_int(step, 0)), RX_CODE_INVALID_ARGUMENT,
                   "`step` must not be 0");
        const rx_dim *distance = rx_dim_sub(asked.end->type->values[0], dim_or(b, asked.start, 0));
        return rx_dim_max(rx_dim_ceil_div(distance, step), rx_int(b, 0));
    }
    double start = 0, end, step = 1;
    if ((asked.start && !rx_constant_number(asked.start, &start)) ||
        !rx_constant_number(asked.end, &end) ||
        (asked.step && !rx_constant_number(asked.step, &step)))
        return NULL;
    double length = ceil((end - start) / step);
    if (step == 0 || !(length < 0x1p62))
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT, "steps of %g never get from %g to %g", step,
                start, end);
    return rx_int(b, length > 0 ? (int64_t)length : 0);
}

/* A sequence that passes the range wraps. Symbols are trusted, as in contents.c. */
static bool fits_int32(const rx_node *call) {
    for (size_t i = 0; i < 2; i++) {
        const rx_dim *bound = rx_arg(call, i) ? call->args[i]->type->values[0] : NULL;
        if (bound && rx_dim_is_int(bound) && !rx_dtype_holds(RX_INT32, bound->value))
            return false;
    }
    return true;
}

static const rx_type *infer_arange(rx_builder *b, const rx_node *call) {
    sequence asked = read_sequence(call);
    const rx_dim *length = sequence_length(b, asked);
    rx_dtype dtype = rx_dtype_or(call, "dtype", asked.of_integers ? RX_INT64 : RX_FLOAT32);
    rx_type *result = rx_tensor_type(b->arena, dtype, 1, &length);
    if (asked.of_integers && (dtype == RX_INT64 || (dtype == RX_INT32 && fits_int32(call)))) {
        const rx_dim *start = dim_or(b, asked.start, 0);
        track_sequence(b, result, start, dim_or(b, asked.step, 1));
    }
    return result;
}

static rx_node *tensor_or(rx_builder *b, rx_node *prim, rx_dtype dtype, double fallback) {
    return prim ? rx_cast(b, rx_as_tensor(b, prim), dtype) : rx_scalar(b, dtype, fallback);
}

static rx_node *legalize_arange(rx_builder *b, const rx_node *call) {
    sequence asked = read_sequence(call);
    rx_dtype exact = asked.of_integers ? RX_INT64 : RX_FLOAT64;
    const rx_dim *length = sequence_length(b, asked);
    if (asked.of_integers && rx_dim_is(dim_or(b, asked.start, 0), 0) &&
        rx_dim_is(dim_or(b, asked.step, 1), 1))
        return rx_cast(b, rx_iota(b, length), call->type->dtype);
    rx_node *start = tensor_or(b, asked.start, exact, 0),
            *step = tensor_or(b, asked.step, exact, 1);
    if (!length) {
        rx_node *end = tensor_or(b, asked.end, exact, 0);
        rx_node *steps =
            rx_formula(b, "int64(ceil((end - start) / step))", RX_NAMED(end, start, step));
        length = rx_unary(b, "item", steps)->type->values[0];
        length = rx_dim_max(length, rx_int(b, 0));
    }
    rx_node *index = rx_cast(b, rx_iota(b, length), exact);
    return rx_cast(b, rx_formula(b, "start + index * step", RX_NAMED(index, start, step)),
                   call->type->dtype);
}

/* The first argument is a shape, or a tensor that has one. `variant` is the value, unless a second
 * argument gives it. */
static const rx_type *infer_fill(rx_builder *b, const rx_node *call) {
    const rx_type *like = call->args[0]->type, *value = rx_arg_type(call, 1);
    if (value && value->rank != 0)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_RANK_MISMATCH, "%s must be a scalar",
                rx_describe_arg(b, call, 1));
    rx_dtype dtype = rx_dtype_or(call, "dtype",
                                 value && like->kind == RX_TYPE_SHAPE ? value->dtype : like->dtype);
    rx_type *result = rx_type_like(b->arena, like, dtype);
    const rx_dim *element = !value                                   ? rx_int(b, call->op->variant)
                            : value->values && value->dtype == dtype ? value->values[0]
                                                                     : NULL;
    if (element && rx_can_track(result)) {
        size_t count = (size_t)rx_static_count(result);
        result->values = RX_NEW_ARRAY(b->arena, const rx_dim *, count);
        for (size_t i = 0; i < count; i++)
            result->values[i] = element;
    } else if (element && rx_has_rank(result) && rx_dtype_is(dtype, RX_INTEGERS)) {
        rx_set_bounds(b, result, (rx_bounds){element, element});
    }
    return result;
}

static rx_node *legalize_fill(rx_builder *b, const rx_node *call) {
    rx_node *value = tensor_or(b, rx_arg(call, 1), call->type->dtype, call->op->variant);
    return rx_broadcast(b, value, call->type->rank, call->type->shape);
}

#define FILL(op_name, sentence, op_flags, value, dtype_default, ...)                               \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS(__VA_ARGS__),                    \
        .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, {.kind = (dtype_default)}}),                    \
        .variant = (value), .flags = RX_OP_MOVES | (op_flags), .infer = infer_fill,                \
        .legalize = legalize_fill                                                                  \
    }

const rx_op rx_create_ops[] = {
    {.name = "iota",
     .doc = "The int64 vector 0, 1, 2, ... of the given length.",
     .params = RX_PARAMS({"count", RX_TAKES_PRIM, RX_INTEGERS}),
     .flags = RX_OP_MOVES,
     .infer = infer_iota,
     .primitive = &rx_primitive_iota},
    {.name = "arange",
     .doc = "The numbers from `start` up to, but without, `end`; with one argument, from 0 to it.",
     .params = RX_PARAMS({"start", RX_TAKES_PRIM, RX_NUMBERS},
                         {"end", RX_TAKES_PRIM, RX_NUMBERS, RX_OPTIONAL},
                         {"step", RX_TAKES_PRIM, RX_NUMBERS, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_NONE}),
     .infer = infer_arange,
     .legalize = legalize_arange},
    FILL("zeros", "A tensor of zeros.", RX_OP_NO_GRADIENT, 0, RX_ATTR_MISSING,
         {"shape", RX_TAKES_SHAPE}),
    FILL("ones", "A tensor of ones.", RX_OP_NO_GRADIENT, 1, RX_ATTR_MISSING,
         {"shape", RX_TAKES_SHAPE}),
    FILL("full", "A tensor of one value.", 0, 0, RX_ATTR_NULL, {"shape", RX_TAKES_SHAPE},
         {"fill_value", RX_TAKES_OPERAND}),
    FILL("zeros_like", "Zeros in the shape of a tensor.", RX_OP_NO_GRADIENT, 0, RX_ATTR_NULL,
         {"x", RX_TAKES_TENSOR}),
    FILL("ones_like", "Ones in the shape of a tensor.", RX_OP_NO_GRADIENT, 1, RX_ATTR_NULL,
         {"x", RX_TAKES_TENSOR}),
    FILL("full_like", "One value in the shape of a tensor.", 0, 0, RX_ATTR_NULL,
         {"x", RX_TAKES_TENSOR}, {"fill_value", RX_TAKES_OPERAND}),
    {0},
};
