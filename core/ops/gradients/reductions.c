/* The gradients of operators that combine the elements along axes. */
#include "ops/family.h"
#include "ops/formula.h"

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

static rx_node *scan(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive) {
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"axis", RX_INT(axis)}, {"exclusive", RX_FLAG(exclusive)}));
}

static rx_node *scan_backward(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive) {
    return rx_reversed(b, scan(b, op, rx_reversed(b, x, axis), axis, exclusive), axis);
}

/* The product of all the other elements, one axis at a time and without dividing. */
static rx_node *product_gradient(rx_builder *b, const reduction *r) {
    rx_node *x = r->x, *gradient = r->gradient;
    for (int axis = 0; axis < x->type->rank; axis++) {
        if (!rx_has_axis(r->axes, axis))
            continue;
        gradient = rx_binary(b, "multiply", gradient, scan(b, "cumprod", x, axis, true));
        gradient = rx_binary(b, "multiply", gradient, scan_backward(b, "cumprod", x, axis, true));
        x = rx_reduce(b, "prod", x, rx_axis_range(axis, axis + 1), true);
    }
    return gradient;
}

/* Those that tie for the extreme share alike. */
static rx_node *extreme_gradient(rx_builder *b, const reduction *r) {
    rx_node *attains = rx_map(b, "bitwise_or(equal(x0, x1), isnan(x0))", RX_ARGS(r->x, r->result));
    rx_node *gradient = rx_widen(b, r->gradient);
    rx_node *ties = rx_reduce(b, "sum", rx_cast(b, attains, gradient->type->dtype), r->axes, true);
    return rx_formula(b, "where(x2, divide(x0, x1), 0)", RX_ARGS(gradient, ties, attains));
}

static rx_node *per_element(rx_builder *b, const reduction *r) {
    rx_node *gradient = rx_widen(b, r->gradient);
    return rx_binary(b, "divide", gradient, rx_dim_tensor(b, gradient->type->dtype, r->count));
}

void rx_reduction_gradient(rx_builder *b, rx_pullback *back) {
    reduction r = read_reduction(b, back);
    rx_reduction kind = (rx_reduction)back->call->op->variant;
    rx_node *gradient = kind == RX_REDUCE_SUM    ? r.gradient
                        : kind == RX_REDUCE_MEAN ? per_element(b, &r)
                        : kind == RX_REDUCE_PROD ? product_gradient(b, &r)
                                                 : extreme_gradient(b, &r);
    const rx_type *x = r.x->type;
    back->out[0] = rx_broadcast(b, rx_cast(b, gradient, x->dtype), x->rank, x->shape);
}

static rx_node *centered(rx_builder *b, rx_node *x, rx_axis_set axes) {
    return rx_binary(b, "subtract", x, rx_reduce(b, "mean", x, axes, true));
}

/* The square root of the variance would give NaN where that is 0. */
void rx_std_gradient(rx_builder *b, rx_pullback *back) {
    reduction r = read_reduction(b, back);
    rx_node *factor = per_element(b, &r);
    factor = rx_formula(b, "where(equal(x1, 0), 0, divide(x0, x1))",
                        RX_ARGS(factor, rx_widen(b, r.result)));
    back->out[0] = rx_binary(b, "multiply", factor, centered(b, rx_widen(b, r.x), r.axes));
}

/* A factor's gradient is what follows it, divided by it. The first 0 gets what would follow if it
 * were 1, and past it all is 0. */
static rx_node *running_product_gradient(rx_builder *b, const rx_pullback *back, int axis,
                                         bool exclusive) {
    rx_node *x = back->call->args[0];
    rx_node *zeros =
        scan(b, "cumsum", rx_formula(b, "int64(equal(x0, 0))", RX_ARGS(x)), axis, false);
    rx_node *is_first = rx_formula(b, "bitwise_and(equal(x0, 1), x1)",
                                   RX_ARGS(zeros, rx_binary_scalar(b, "equal", x, 0)));
    rx_node *skipping = rx_formula(b, "where(x1, 1, x0)", RX_ARGS(x, is_first));
    rx_node *follows[] = {back->call, scan(b, "cumprod", skipping, axis, exclusive)};
    for (int i = 0; i < 2; i++)
        follows[i] = scan_backward(
            b, "cumsum", rx_binary(b, "multiply", back->gradient, follows[i]), axis, exclusive);
    return rx_formula(b, "where(x3, x2, divide(x1, where(equal(x0, 0), 1, x0)))",
                      RX_ARGS(x, follows[0], follows[1], is_first));
}

void rx_scan_gradient(rx_builder *b, rx_pullback *back) {
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    bool exclusive = rx_attr_bool(back->call, "exclusive");
    back->out[0] = back->call->op->variant
                       ? running_product_gradient(b, back, axis, exclusive)
                       : scan_backward(b, "cumsum", back->gradient, axis, exclusive);
}

void rx_softmax_gradient(rx_builder *b, rx_pullback *back) {
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    bool is_log = back->call->op->variant == RX_LOG_SOFTMAX;
    rx_node *y = rx_widen(b, back->call), *gradient = rx_widen(b, back->gradient);
    rx_node *total = rx_reduce(b, "sum", is_log ? gradient : rx_binary(b, "multiply", gradient, y),
                               rx_axis_range(axis, axis + 1), true);
    back->out[0] =
        rx_map(b, is_log ? "subtract(x0, multiply(exp(x1), x2))" : "multiply(x1, subtract(x0, x2))",
               RX_ARGS(gradient, y, total));
}

void rx_normalize_gradient(rx_builder *b, rx_pullback *back) {
    enum { DATA, SCALE, BIAS };
    const rx_node *call = back->call;
    int rank = call->type->rank, count = (int)rx_attr_int(call, "axis_count");
    rx_axis_set axes = rx_axis_range(rank - count, rank), others = rx_axis_range(0, rank - count);
    bool centers = rx_attr_bool(call, "center");
    rx_node *x = rx_widen(b, call->args[DATA]), *gradient = rx_widen(b, back->gradient);
    x = centers ? centered(b, x, axes) : x;
    rx_node *factor = rx_reduce(b, "mean", rx_binary(b, "multiply", x, x), axes, true);
    factor =
        rx_unary(b, "rsqrt", rx_binary_scalar(b, "add", factor, rx_attr_float(call, "epsilon")));
    x = rx_binary(b, "multiply", x, factor);
    if (rx_arg(call, BIAS))
        back->out[BIAS] = rx_reduce(b, "sum", gradient, others, false);
    if (rx_arg(call, SCALE)) {
        back->out[SCALE] =
            rx_reduce(b, "sum", rx_binary(b, "multiply", gradient, x), others, false);
        rx_node *scale = rx_widen(b, call->args[SCALE]);
        gradient = rx_binary(b, "multiply", gradient,
                             rx_reshape(b, scale, count, x->type->shape + rank - count));
    }
    rx_node *along = rx_reduce(b, "mean", rx_binary(b, "multiply", gradient, x), axes, true);
    gradient = centers ? centered(b, gradient, axes) : gradient;
    back->out[DATA] = rx_map(b, "multiply(subtract(x0, multiply(x1, x2)), x3)",
                             RX_ARGS(gradient, x, along, factor));
}
