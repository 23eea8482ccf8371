/* Operators that find positions: in a sorted sequence, or of the elements that are not zero. */
#include "kernels/indexing/indexing.h"
#include "ops/toolkit/family.h"

static const rx_type *infer_search_sorted(rx_builder *b, const rx_node *call) {
    const rx_node *sorted = call->args[0], *values = call->args[1], *rows = rx_arg(call, 2);
    rx_check_rank(b, call, 0, 2);
    if (!rows && rx_has_rank(sorted->type))
        rx_check_extent(b, sorted, 0, rx_int(b, 1), "unless `rows` picks among several");
    if (rows && rx_has_rank(values->type)) {
        rx_check_rank(b, call, 2, values->type->rank);
        for (int axis = 0; axis < rows->type->rank; axis++)
            rx_same_extent(b, rows, axis, values, axis);
    }
    return rx_type_like(b->arena, values->type, RX_INT64);
}

static void lower_search_sorted(const rx_node *call, void *params) {
    ((rx_search_params *)params)->right = rx_attr_bool(call, "right");
}

/* Operands of two dtypes are compared in one that holds both. */
static rx_node *search(rx_builder *b, rx_node *sorted, rx_node *values, rx_node *rows, bool right) {
    rx_dtype first = sorted->type->dtype, second = values->type->dtype;
    if (first != second) {
        bool fits_int64 =
            rx_dtype_widened(first) == RX_INT64 && rx_dtype_widened(second) == RX_INT64;
        sorted = rx_cast(b, sorted, fits_int64 ? RX_INT64 : RX_FLOAT64);
        values = rx_cast(b, values, sorted->type->dtype);
    }
    return rx_emit(b, "search_sorted", RX_ARGS(sorted, values, rows),
                   RX_WITH({"right", RX_FLAG(right)}));
}

static const rx_type *infer_bucketize(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 1, 1);
    return rx_type_like(b->arena, call->args[0]->type,
                        rx_attr_bool(call, "out_int32") ? RX_INT32 : RX_INT64);
}

static rx_node *legalize_bucketize(rx_builder *b, const rx_node *call) {
    rx_node *boundaries = rx_insert_axis(b, call->args[1], 0);
    return rx_cast(b, search(b, boundaries, call->args[0], NULL, rx_attr_bool(call, "right")),
                   call->type->dtype);
}

static const rx_type *infer_multinomial(rx_builder *b, const rx_node *call) {
    const rx_node *prob = call->args[0], *samples = call->args[1], *rows = call->args[2];
    const rx_dim *shape[2] = {NULL, rx_int(b, 1)};
    for (size_t i = 0; i < 3; i++) {
        rx_check_rank(b, call, i, 2);
        if (i == 0 || !rx_has_rank(call->args[i]->type))
            continue;
        rx_check_extent(b, call->args[i], 1, shape[1], "one value for each sample");
        shape[0] =
            shape[0] ? rx_same_extent(b, samples, 0, rows, 0) : call->args[i]->type->shape[0];
    }
    if (rx_has_rank(prob->type))
        RX_REQUIRE(b, rx_cond_at_least(prob->type->shape[1], 1), RX_CODE_SHAPE_MISMATCH,
                   "%s must not be empty", rx_describe_extent(b, prob, 1));
    return rx_tensor_type(b->arena, rx_attr_dtype(call, "dtype"), 2, shape);
}

/* The last class takes whatever rounding leaves over, so its total is not searched. */
static rx_node *legalize_multinomial(rx_builder *b, const rx_node *call) {
    rx_node *prob = rx_cast(b, call->args[0], rx_dtype_computed(call->args[0]->type->dtype));
    prob = rx_slice(b, prob, 1, rx_int(b, 0), rx_dim_add_int(prob->type->shape[1], -1), 1);
    rx_node *totals = rx_emit(b, "cumsum", RX_ARGS(prob), RX_WITH({"axis", RX_INT(1)}));
    rx_node *classes = search(b, totals, call->args[1], call->args[2], true);
    return rx_reshape(b, rx_cast(b, classes, call->type->dtype), 2, call->type->shape);
}

static const rx_type *infer_nonzero(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_type *result = rx_tensor_type(b->arena, RX_INT64, 2, NULL);
    if (rx_has_rank(x))
        result->shape[0] = rx_int(b, x->rank > 0 ? x->rank : 1);
    return result;
}

const rx_op rx_search_ops[] = {
    {.name = "search_sorted",
     .doc = "For each value, how many elements of a sorted row are below it, or with `right` not "
            "above it.",
     .params = RX_PARAMS({"sorted", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"values", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"rows", RX_TAKES_TENSOR, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"right", RX_ATTR_BOOL, RX_FLAG(false)}),
     .infer = infer_search_sorted,
     .primitive = &rx_primitive_search_sorted,
     .lower = lower_search_sorted},
    {.name = "bucketize",
     .doc = "For each element, how many of the ascending boundaries are below it, or with `right` "
            "not above it.",
     .params = RX_PARAMS({"input_tensor", RX_TAKES_TENSOR}, {"boundaries", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"out_int32", RX_ATTR_BOOL, RX_FLAG(false)},
                       {"right", RX_ATTR_BOOL, RX_FLAG(false)}),
     .flags = RX_OP_NO_GRADIENT,
     .infer = infer_bucketize,
     .legalize = legalize_bucketize},
    {.name = "multinomial_from_uniform",
     .doc = "For each uniform sample, the first class of its row whose running probability passes "
            "it.",
     .params = RX_PARAMS({"prob", RX_TAKES_TENSOR, RX_FLOATS},
                         {"uniform_sample", RX_TAKES_TENSOR, RX_FLOATS},
                         {"sample_indices", RX_TAKES_TENSOR, RX_INTEGERS}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_INT64)}),
     .flags = RX_OP_NO_GRADIENT,
     .infer = infer_multinomial,
     .legalize = legalize_multinomial},
    {.name = "nonzero",
     .doc = "The coordinates of the elements that are not zero, as int64[rank, count].",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .infer = infer_nonzero,
     .primitive = &rx_primitive_nonzero},
    {0},
};
