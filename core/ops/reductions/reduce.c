/* Operators that reduce axes to one element. */
#include "ops/reductions/reduce.h"

#include "ops/toolkit/family.h"

rx_type *rx_reduced_type(rx_builder *b, const rx_node *call, rx_dtype dtype) {
    const rx_type *x = call->args[0]->type;
    bool keep = rx_attr_bool(call, "keepdims");
    if (!rx_has_rank(x))
        return rx_tensor_type(b->arena, dtype,
                              rx_attr_is_null(call, "axis") && !keep ? 0 : RX_UNKNOWN_RANK, NULL);
    rx_axis_set axes = rx_axes_attr(b, call, "axis", x->rank);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (keep || !rx_has_axis(axes, axis))
            shape[rank++] = rx_has_axis(axes, axis) ? rx_int(b, 1) : x->shape[axis];
    return rx_tensor_type(b->arena, dtype, rank, shape);
}

void rx_require_elements_to_reduce(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    for (int axis = 0; axis < x->type->rank; axis++)
        if (rx_has_axis(rx_checked_axes(call, "axis", x->type->rank), axis))
            RX_REQUIRE(b, rx_cond_at_least(x->type->shape[axis], 1), RX_CODE_SHAPE_MISMATCH,
                       "%s must not be empty", rx_describe_extent(b, x, axis));
}

typedef struct total {
    rx_builder *b;
    const rx_node *call;
    rx_type *result;
} total;

static void track_total(void *argument) {
    static const rx_dim *(*const combine[])(const rx_dim *,
                                            const rx_dim *) = {[RX_REDUCE_SUM] = rx_dim_add,
                                                               [RX_REDUCE_PROD] = rx_dim_mul,
                                                               [RX_REDUCE_MAX] = rx_dim_max,
                                                               [RX_REDUCE_MIN] = rx_dim_min};
    const total *work = argument;
    const rx_type *x = work->call->args[0]->type;
    const rx_dim *value = x->values[0];
    for (int64_t i = 1; i < rx_static_count(x); i++)
        value = combine[work->call->op->variant](value, x->values[i]);
    work->result->values = RX_COPY_ARRAY(work->b->arena, const rx_dim *, &value, 1);
}

static const rx_type *infer_reduce(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_type *result = rx_reduced_type(b, call, x->dtype);
    if (x->values && x->dtype == RX_INT64 && call->op->variant != RX_REDUCE_MEAN &&
        rx_static_count(x) > 0 && rx_static_count(result) == 1)
        rx_try(track_total, &(total){b, call, result});
    return result;
}

static void lower_reduce(const rx_node *call, void *lowered) {
    rx_reduce_params *params = lowered;
    params->reduction = (rx_reduction)call->op->variant;
    params->axes = rx_checked_axes(call, "axis", call->args[0]->type->rank);
}

static const rx_type *infer_arg_reduce(rx_builder *b, const rx_node *call) {
    const rx_type *result = rx_reduced_type(b, call, RX_INT64);
    rx_require_elements_to_reduce(b, call);
    return result;
}

static rx_node *legalize_arg_reduce(rx_builder *b, const rx_node *call) {
    if (!rx_attr_is_null(call, "axis"))
        return NULL;
    rx_node *flat = rx_unary(b, "flatten", call->args[0]);
    rx_node *position = rx_emit(b, call->op->name, RX_ARGS(flat), RX_WITH({"axis", RX_INT(0)}));
    return rx_reshape(b, position, call->type->rank, call->type->shape);
}

static void lower_arg_reduce(const rx_node *call, void *lowered) {
    rx_arg_reduce_params *params = lowered;
    params->axis = rx_checked_axis(call, "axis", call->args[0]->type->rank);
    params->largest = call->op->variant;
}

static const rx_type *infer_spread(rx_builder *b, const rx_node *call) {
    return rx_reduced_type(b, call, call->args[0]->type->dtype);
}

/* Two passes, because the mean of squares less the squared mean loses its digits. `variant` is 1
 * for the standard deviation. */
static rx_node *legalize_spread(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype;
    rx_node *x = rx_cast(b, call->args[0],
                         rx_dtype_is(dtype, RX_FLOATS) ? rx_dtype_computed(dtype) : RX_FLOAT64);
    rx_axis_set axes = rx_checked_axes(call, "axis", x->type->rank);
    rx_node *centered = rx_centered(b, x, axes);
    rx_node *variance =
        rx_reduce(b, "mean", rx_unary(b, "square", centered), axes, rx_attr_bool(call, "keepdims"));
    return rx_cast(b, call->op->variant ? rx_unary(b, "sqrt", variance) : variance, dtype);
}

/* ---- Gradients ---- */

typedef struct reduction {
    rx_node *x;
    rx_axis_set axes;
    const rx_dim *count;        /* of the elements behind each result */
    rx_node *result, *gradient; /* with the reduced axes kept */
} reduction;

static reduction read_reduction(rx_builder *b, const rx_pullback *back) {
    rx_node *x = back->call->args[0];
    int rank = x->type->rank;
    reduction read = {x, rx_checked_axes(back->call, "axis", rank), rx_int(b, 1)};
    const rx_dim *kept[RX_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        bool reduced = rx_has_axis(read.axes, axis);
        kept[axis] = reduced ? rx_int(b, 1) : x->type->shape[axis];
        read.count = reduced ? rx_dim_mul(read.count, x->type->shape[axis]) : read.count;
    }
    read.result = rx_reshape(b, back->call, rank, kept);
    read.gradient = rx_reshape(b, back->gradient, rank, kept);
    return read;
}

/* The product of all the other elements, one axis at a time and without dividing. */
static rx_node *product_gradient(rx_builder *b, const reduction *r) {
    rx_node *x = r->x, *gradient = r->gradient;
    for (int axis = 0; axis < x->type->rank; axis++) {
        if (!rx_has_axis(r->axes, axis))
            continue;
        gradient = rx_binary(b, "multiply", gradient, rx_scan(b, "cumprod", x, axis, true));
        gradient =
            rx_binary(b, "multiply", gradient, rx_scan_backward(b, "cumprod", x, axis, true));
        x = rx_reduce(b, "prod", x, rx_axis_range(axis, axis + 1), true);
    }
    return gradient;
}

/* Those that tie for the extreme share alike. */
static rx_node *extreme_gradient(rx_builder *b, const reduction *r) {
    rx_node *attains = rx_formula(b, "x == result or isnan(x)", RX_NAMED(r->x, r->result));
    rx_node *gradient = rx_widen(b, r->gradient);
    rx_node *ties = rx_reduce(b, "sum", rx_cast(b, attains, gradient->type->dtype), r->axes, true);
    return rx_formula(b, "where(attains, gradient / ties, 0)", RX_NAMED(gradient, ties, attains));
}

static rx_node *per_element(rx_builder *b, const reduction *r) {
    rx_node *gradient = rx_widen(b, r->gradient);
    return rx_binary(b, "divide", gradient, rx_dim_tensor(b, gradient->type->dtype, r->count));
}

static void reduction_gradient(rx_builder *b, rx_pullback *back) {
    reduction r = read_reduction(b, back);
    rx_reduction kind = (rx_reduction)back->call->op->variant;
    rx_node *gradient = kind == RX_REDUCE_SUM    ? r.gradient
                        : kind == RX_REDUCE_MEAN ? per_element(b, &r)
                        : kind == RX_REDUCE_PROD ? product_gradient(b, &r)
                                                 : extreme_gradient(b, &r);
    const rx_type *x = r.x->type;
    back->out[0] = rx_broadcast(b, rx_cast(b, gradient, x->dtype), x->rank, x->shape);
}

/* The square root of the variance would give NaN where that is 0. */
static void std_gradient(rx_builder *b, rx_pullback *back) {
    reduction r = read_reduction(b, back);
    rx_node *factor = per_element(b, &r);
    rx_node *deviation = rx_widen(b, r.result);
    factor =
        rx_formula(b, "where(deviation == 0, 0, factor / deviation)", RX_NAMED(factor, deviation));
    back->out[0] = rx_binary(b, "multiply", factor, rx_centered(b, rx_widen(b, r.x), r.axes));
}

#define REDUCTION(op_name, sentence, axis_kind, allreduce, ...)                                    \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),         \
        .attrs =                                                                                   \
            RX_ATTRS({"axis", axis_kind, RX_NONE}, {"keepdims", RX_ATTR_BOOL, RX_FLAG(false)}),    \
        .axes = {RX_AXES_REDUCED, "axis", .combination = (allreduce)}, __VA_ARGS__                 \
    }
#define TOTAL(op_name, kind, allreduce, sentence)                                                  \
    REDUCTION(op_name, sentence, RX_ATTR_INTS, allreduce, .variant = (kind),                       \
              .infer = infer_reduce, .gradient = reduction_gradient,                               \
              .primitive = &rx_primitive_reduce, .lower = lower_reduce)
#define POSITION(op_name, largest, sentence)                                                       \
    REDUCTION(op_name, sentence, RX_ATTR_INT, NULL, .variant = (largest),                          \
              .infer = infer_arg_reduce, .legalize = legalize_arg_reduce,                          \
              .primitive = &rx_primitive_arg_reduce, .lower = lower_arg_reduce)
#define SPREAD(op_name, rooted, hook, sentence)                                                    \
    REDUCTION(op_name, sentence, RX_ATTR_INTS, NULL, .variant = (rooted), .infer = infer_spread,   \
              .legalize = legalize_spread, .gradient = (hook))

const rx_op rx_reduce_ops[] = {
    TOTAL("sum", RX_REDUCE_SUM, "sum", "The sum over axes."),
    TOTAL("mean", RX_REDUCE_MEAN, "avg", "The mean over axes."),
    TOTAL("prod", RX_REDUCE_PROD, "prod", "The product over axes."),
    TOTAL("max", RX_REDUCE_MAX, "max", "The largest element over axes, or NaN if there is one."),
    TOTAL("min", RX_REDUCE_MIN, "min", "The least element over axes, or NaN if there is one."),
    POSITION("argmax", 1, "The first position of the largest element, or of a NaN."),
    POSITION("argmin", 0, "The first position of the least element, or of a NaN."),
    SPREAD("variance", 0, NULL, "The biased variance over axes."),
    SPREAD("std", 1, std_gradient, "The square root of the biased variance over axes."),
    {0},
};
