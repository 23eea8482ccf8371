/* Operators whose elements follow from their own coordinates. */
#include <math.h>

#include "ops/toolkit/family.h"

/* Whether each element's diagonal stands in `relation` to the one that argument `index` names. */
static rx_node *diagonal_mask(rx_builder *b, const rx_node *call, const char *relation,
                              size_t index) {
    const rx_dim *const *matrix = call->type->shape + call->type->rank - 2;
    rx_node *rows = rx_insert_axis(b, rx_iota(b, matrix[0]), 1);
    rx_node *columns = rx_iota(b, matrix[1]);
    rx_node *k = rx_arg(call, index) ? call->args[index] : rx_scalar_int(b, RX_INT64, 0);
    return rx_formula(b, rx_format(b->arena, "columns - rows %s int64(k)", relation),
                      RX_NAMED(rows, columns, k));
}

static const rx_type *infer_triangle(rx_builder *b, const rx_node *call) {
    rx_check_min_rank(b, call, 0, 2);
    if (rx_arg(call, 1))
        rx_check_rank(b, call, 1, 0);
    return rx_infer_like_first(b, call);
}

/* `variant` is 1 for the upper triangle. */
static rx_node *legalize_triangle(rx_builder *b, const rx_node *call) {
    rx_node *kept = diagonal_mask(b, call, call->op->variant ? ">=" : "<=", 1);
    return rx_where(b, kept, call->args[0], rx_scalar(b, call->type->dtype, 0));
}

static const rx_dim *extent_arg(rx_builder *b, const rx_node *call, size_t index) {
    const rx_dim *extent = rx_prim_arg(b, call, index, 0);
    RX_REQUIRE(b, rx_cond_at_least(extent, 0), RX_CODE_INVALID_DIMENSION,
               "`%s` must not be negative, but is %s", call->op->params[index].name,
               rx_dim_string(extent));
    return extent;
}

static const rx_type *infer_eye(rx_builder *b, const rx_node *call) {
    const rx_dim *shape[2] = {extent_arg(b, call, 0)};
    shape[1] = rx_arg(call, 1) ? extent_arg(b, call, 1) : shape[0];
    return rx_tensor_type(b->arena, rx_attr_dtype(call, "dtype"), 2, shape);
}

static const rx_type *infer_eye_like(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_check_rank(b, call, 0, 2);
    return rx_tensor_type(b->arena, rx_dtype_or(call, "dtype", x->dtype), 2,
                          rx_has_rank(x) ? x->shape : NULL);
}

/* `variant` is the index of the argument `k`. */
static rx_node *legalize_eye(rx_builder *b, const rx_node *call) {
    return rx_cast(b, diagonal_mask(b, call, "==", (size_t)call->op->variant), call->type->dtype);
}

static const rx_type *infer_one_hot(rx_builder *b, const rx_node *call) {
    const rx_type *indices = call->args[0]->type;
    rx_check_at_least(b, call, "depth", 1);
    int64_t depth = rx_attr_int(call, "depth");
    if (!rx_has_rank(indices))
        return rx_tensor_type(b->arena, rx_shared_dtype(call), RX_UNKNOWN_RANK, NULL);
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), indices->rank + 1, NULL);
    int axis = rx_axis_attr(b, call, "axis", result->rank);
    for (int i = 0; i < result->rank; i++)
        result->shape[i] = i == axis ? rx_int(b, depth) : indices->shape[i - (i > axis)];
    return result;
}

static rx_node *legalize_one_hot(rx_builder *b, const rx_node *call) {
    int rank = call->type->rank, axis = rx_checked_axis(call, "axis", rank);
    rx_node *classes = rx_along_axis(b, rx_iota(b, call->type->shape[axis]), axis, rank);
    rx_node *indices = rx_insert_axis(b, call->args[0], axis);
    rx_node *on = call->args[1];
    rx_node *off = call->args[2];
    return rx_formula(b, "where(int64(indices) == classes, on, off)",
                      RX_NAMED(indices, classes, on, off));
}

static const rx_type *infer_hamming_window(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = rx_attr_dtype(call, "dtype");
    if (!rx_dtype_is(dtype, RX_FLOATS))
        rx_fail(b, rx_at_attr(b, "dtype"), RX_CODE_INVALID_DTYPE,
                "`dtype` must be a float dtype, not %s", rx_dtype_name(dtype));
    const rx_dim *size = extent_arg(b, call, 0);
    return rx_tensor_type(b->arena, dtype, 1, &size);
}

static rx_node *legalize_hamming_window(rx_builder *b, const rx_node *call) {
    const rx_dim *size = call->type->shape[0];
    const rx_cond *is_symmetric = rx_cond_eq_int(rx_prim_arg(b, call, 1, 0), 0);
    const rx_dim *steps = rx_dim_sub(size, rx_cond_indicator(is_symmetric));
    rx_node *period = rx_dim_tensor(b, RX_FLOAT64, rx_dim_max(steps, rx_int(b, 1)));
    rx_node *turns = rx_binary(b, "divide", rx_cast(b, rx_iota(b, size), RX_FLOAT64), period);
    rx_node *angle = rx_binary_scalar(b, "multiply", turns, 2 * M_PI);
    rx_node *alpha = call->args[2];
    rx_node *beta = call->args[3];
    rx_node *window =
        rx_formula(b, "float64(alpha) - float64(beta) * cos(angle)", RX_NAMED(angle, alpha, beta));
    rx_node *is_lone = rx_dim_tensor(b, RX_BOOL, rx_cond_indicator(rx_cond_eq_int(size, 1)));
    return rx_cast(b, rx_where(b, is_lone, rx_scalar(b, RX_FLOAT64, 1), window), call->type->dtype);
}

#define TRIANGLE(op_name, upper, sentence)                                                         \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params =                                                                                  \
            RX_PARAMS({"x", RX_TAKES_TENSOR}, {"k", RX_TAKES_OPERAND, RX_INTEGERS, RX_OPTIONAL}),  \
        .variant = (upper), .infer = infer_triangle, .legalize = legalize_triangle                 \
    }

const rx_op rx_mask_ops[] = {
    TRIANGLE("tril", 0, "Zeroes each matrix above its diagonal `k`."),
    TRIANGLE("triu", 1, "Zeroes each matrix below its diagonal `k`."),
    {.name = "eye",
     .doc = "An `n` by `m` matrix of zeros, with ones on its diagonal `k`.",
     .params = RX_PARAMS({"n", RX_TAKES_PRIM, RX_INTEGERS},
                         {"m", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL},
                         {"k", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_FLOAT32)}),
     .variant = 2,
     .infer = infer_eye,
     .legalize = legalize_eye},
    {.name = "eye_like",
     .doc = "Zeros in the shape of a matrix, with ones on its diagonal `k`.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"k", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_NONE}),
     .variant = 1,
     .flags = RX_OP_NO_GRADIENT,
     .infer = infer_eye_like,
     .legalize = legalize_eye},
    {.name = "one_hot",
     .doc = "Adds an axis of `depth` classes, with `on_value` at each index and `off_value` "
            "elsewhere.",
     .params = RX_PARAMS({"indices", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"on_value", RX_TAKES_PRIM, 0, RX_SAME_DTYPE},
                         {"off_value", RX_TAKES_PRIM, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"depth", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_INT(-1)}),
     .infer = infer_one_hot,
     .legalize = legalize_one_hot},
    {.name = "hamming_window",
     .doc = "The window `alpha - beta * cos(2 pi i / period)`; one of size 1 is [1].",
     .params = RX_PARAMS({"window_size", RX_TAKES_PRIM, RX_INTEGERS},
                         {"periodic", RX_TAKES_PRIM, RX_BOOLS | RX_INTEGERS},
                         {"alpha", RX_TAKES_PRIM, RX_FLOATS}, {"beta", RX_TAKES_PRIM, RX_FLOATS}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_REQUIRED}),
     .infer = infer_hamming_window,
     .legalize = legalize_hamming_window},
    {0},
};
