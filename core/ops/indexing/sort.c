/* Operators that order elements. Every sort is stable, and NaN comes after infinity. */
#include "kernels/indexing/indexing.h"
#include "ops/reductions/reduce.h"
#include "ops/toolkit/family.h"

/* int64: the first `count` positions of the order, or all for NULL. */
static rx_node *order_of(rx_builder *b, rx_node *x, int axis, bool descending,
                         const rx_dim *count) {
    return rx_emit(b, "argsort", RX_ARGS(x, count ? rx_prim(b, count) : NULL),
                   RX_WITH({"axis", RX_INT(axis)}, {"descending", RX_FLAG(descending)},
                           {"dtype", RX_DTYPE(RX_INT64)}));
}

static int axis_of(const rx_node *call) {
    return rx_checked_axis(call, "axis", call->args[0]->type->rank);
}

/* The first argument with `count` elements on its axis, or all of them for NULL. */
static const rx_type *ordered_type(rx_builder *b, const rx_node *call, rx_dtype dtype,
                                   const rx_dim *count) {
    const rx_node *x = call->args[0];
    if (!rx_has_rank(x->type))
        return count ? rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL)
                     : rx_type_like(b->arena, x->type, dtype);
    int axis = rx_axis_attr(b, call, "axis", x->type->rank);
    rx_type *result = rx_type_like(b->arena, x->type, dtype);
    if (!count)
        return result;
    const rx_cond *fits = rx_cond_le(count, x->type->shape[axis]);
    RX_REQUIRE(b, rx_cond_and(rx_cond_at_least(count, 0), fits), RX_CODE_SHAPE_MISMATCH,
               "cannot take %s elements of %s", rx_dim_string(count),
               rx_describe_extent(b, x, axis));
    result->shape[axis] = count;
    return result;
}

static const rx_dim *count_arg(const rx_node *call) {
    return rx_arg(call, 1) ? call->args[1]->type->values[0] : NULL;
}

static const rx_type *infer_argsort(rx_builder *b, const rx_node *call) {
    return ordered_type(b, call, rx_dtype_or(call, "dtype", call->args[0]->type->dtype),
                        count_arg(call));
}

static rx_node *legalize_argsort(rx_builder *b, const rx_node *call) {
    if (call->type->dtype == RX_INT64)
        return NULL;
    rx_node *order = order_of(b, call->args[0], axis_of(call), rx_attr_bool(call, "descending"),
                              count_arg(call));
    return rx_cast(b, order, call->type->dtype);
}

static void lower_argsort(const rx_node *call, void *lowered) {
    rx_sort_params *params = lowered;
    params->axis = axis_of(call);
    params->descending = rx_attr_bool(call, "descending");
}

static const rx_type *infer_sort(rx_builder *b, const rx_node *call) {
    return ordered_type(b, call, call->args[0]->type->dtype, NULL);
}

static rx_node *legalize_sort(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    int axis = axis_of(call);
    return rx_gather_elements(b, x, order_of(b, x, axis, rx_attr_bool(call, "descending"), NULL),
                              axis);
}

/* NULL for all the elements. A symbolic extent is required to reach `k`. */
static const rx_dim *top_count(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    int64_t k = rx_attr_int(call, "k");
    const rx_dim *extent = rx_has_rank(x) ? x->shape[rx_axis_attr(b, call, "axis", x->rank)] : NULL;
    return k < 1 || (extent && rx_dim_is_int(extent) && extent->value < k) ? NULL : rx_int(b, k);
}

static const rx_type *infer_topk(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->args[0]->type->dtype;
    const rx_type *values = ordered_type(b, call, dtype, top_count(b, call));
    const rx_type *indices = rx_type_like(b->arena, values, rx_dtype_or(call, "dtype", dtype));
    if (rx_attr_is(call, "ret_type", "both"))
        return rx_tuple_type(b->arena, (const rx_type *[]){values, indices}, 2);
    return rx_attr_is(call, "ret_type", "values") ? values : indices;
}

static rx_node *legalize_topk(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    int axis = axis_of(call);
    rx_node *order = order_of(b, x, axis, rx_attr_bool(call, "largest"), top_count(b, call));
    rx_node *values = rx_gather_elements(b, x, order, axis);
    rx_node *indices = rx_cast(b, order, rx_dtype_or(call, "dtype", x->type->dtype));
    if (rx_attr_is(call, "ret_type", "both"))
        return rx_build_tuple(b, RX_ARGS(values, indices));
    return rx_attr_is(call, "ret_type", "values") ? values : indices;
}

static const rx_type *infer_median(rx_builder *b, const rx_node *call) {
    const rx_type *values = rx_reduced_type(b, call, call->args[0]->type->dtype);
    rx_require_elements_to_reduce(b, call);
    if (rx_attr_of(call, "axis")->count != 1)
        return values;
    const rx_type *indices = rx_type_like(b->arena, values, RX_INT64);
    return rx_tuple_type(b->arena, (const rx_type *[]){values, indices}, 2);
}

/* A matrix with one row for each result of a reduction over `axes`. */
static rx_node *rows_to_reduce(rx_builder *b, rx_node *x, rx_axis_set axes) {
    const rx_dim *shape[2] = {rx_int(b, 1), rx_int(b, 1)};
    int order[RX_MAX_RANK] = {0}, next = 0;
    for (int reduced = 0; reduced < 2; reduced++) {
        for (int axis = 0; axis < x->type->rank; axis++) {
            if (rx_has_axis(axes, axis) != reduced)
                continue;
            order[next++] = axis;
            shape[reduced] = rx_dim_mul(shape[reduced], x->type->shape[axis]);
        }
    }
    return rx_reshape(b, rx_permute(b, x, order), 2, shape);
}

static rx_node *legalize_median(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    rx_node *rows = rows_to_reduce(b, x, rx_checked_axes(call, "axis", x->type->rank));
    const rx_dim *middle = rx_dim_floor_div_int(rx_dim_add_int(rows->type->shape[1], -1), 2);
    rx_node *position = rx_slice(b, order_of(b, rows, 1, false, NULL), 1, middle, rx_int(b, 1), 1);
    if (rx_dtype_is(x->type->dtype, RX_FLOATS)) {
        /* Where a row has a NaN, argmax finds it, and it is the median. */
        rx_node *top = rx_emit(b, "argmax", RX_ARGS(rows),
                               RX_WITH({"axis", RX_INT(1)}, {"keepdims", RX_FLAG(true)}));
        position =
            rx_where(b, rx_unary(b, "isnan", rx_gather_elements(b, rows, top, 1)), top, position);
    }
    bool has_indices = call->type->kind == RX_TYPE_TUPLE;
    const rx_type *type = has_indices ? call->type->fields[0] : call->type;
    rx_node *values =
        rx_reshape(b, rx_gather_elements(b, rows, position, 1), type->rank, type->shape);
    if (!has_indices)
        return values;
    return rx_build_tuple(b, RX_ARGS(values, rx_reshape(b, position, type->rank, type->shape)));
}

static const rx_type *infer_argsort_rows(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 0, 2);
    const rx_type *x = call->args[0]->type;
    return rx_tensor_type(b->arena, RX_INT64, 1, rx_has_rank(x) ? x->shape : NULL);
}

const rx_op rx_sort_ops[] = {
    {.name = "sort",
     .doc = "Sorts along an axis; NaN counts as the largest value.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs =
         RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)}, {"descending", RX_ATTR_BOOL, RX_FLAG(false)}),
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_sort,
     .legalize = legalize_sort},
    {.name = "argsort",
     .doc = "The positions that sort an axis, or the first `count` of them; equal elements keep "
            "their order.",
     .params =
         RX_PARAMS({"data", RX_TAKES_TENSOR}, {"count", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .attrs =
         RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)}, {"descending", RX_ATTR_BOOL, RX_FLAG(false)},
                  {"dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_INT32), .nullable = true}),
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_argsort,
     .legalize = legalize_argsort,
     .primitive = &rx_primitive_argsort,
     .lower = lower_argsort},
    {.name = "argsort_rows",
     .doc = "The positions that put the rows of a matrix in lexicographic order.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .infer = infer_argsort_rows,
     .primitive = &rx_primitive_argsort_rows},
    {.name = "topk",
     .doc = "The `k` largest or least elements of an axis and their positions; all of them if `k` "
            "is below 1.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"k", RX_ATTR_INT, RX_INT(1)}, {"axis", RX_ATTR_INT, RX_INT(-1)},
                       {"ret_type", RX_ATTR_STRING, RX_STRING("both"), "both|values|indices"},
                       {"largest", RX_ATTR_BOOL, RX_FLAG(true)},
                       {"dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_INT32), .nullable = true}),
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_topk,
     .legalize = legalize_topk},
    {.name = "median",
     .doc = "The lower middle element over axes, or NaN if there is one; over one axis, a tuple "
            "with its position.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INTS, RX_NONE}, {"keepdims", RX_ATTR_BOOL, RX_FLAG(false)}),
     .infer = infer_median,
     .legalize = legalize_median},
    {0},
};
