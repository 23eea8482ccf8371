/* Reductions, scans, and the operators that sort or search. */
#include <math.h>

#include "formats/onnx/converters/shared.h"

typedef struct reduction {
    rx_node *x;
    rx_axis_set axes;
    bool keep_axes;
} reduction;

/* No axes are reduced where `noop_with_empty_axes` says so; squares and logarithms still apply. */
static reduction read_reduction(rx_builder *b, onnx_call *call) {
    reduction r = {rx_onnx_input(call, 0), 0, rx_onnx_flag(call, "keepdims", true)};
    int rank = r.x->type->rank;
    const rx_node *operand = rx_onnx_optional(call, 1);
    int64_t count = operand ? rx_static_count(operand->type) : -1;
    rx_onnx_expect(call, r.x->type->dtype,
                   r.keep_axes                  ? rank
                   : count > 0 && count <= rank ? rank - (int)count
                                                : RX_UNKNOWN_RANK);
    onnx_ints axes = rx_onnx_known_ints_since(call, 1, 18, "axes");
    r.axes = rx_check_axes(b, "axes", axes.items, axes.count, rank, NULL);
    if (!rx_onnx_flag(call, "noop_with_empty_axes", false) && axes.count == 0)
        r.axes = rx_axis_range(0, rank);
    return r;
}

static rx_node *reduce(rx_builder *b, const reduction *r, const char *op, rx_node *x) {
    return r->axes == 0 ? x : rx_reduce(b, op, x, r->axes, r->keep_axes);
}

static rx_node *convert_reduce(rx_builder *b, onnx_call *call) {
    reduction r = read_reduction(b, call);
    return reduce(b, &r, call->converter->variant, r.x);
}

/* The variant is what is summed. */
static rx_node *convert_reduce_mapped(rx_builder *b, onnx_call *call) {
    reduction r = read_reduction(b, call);
    rx_node *terms = rx_unary(b, call->converter->variant, rx_widen(b, r.x));
    return rx_cast(b, reduce(b, &r, "sum", terms), r.x->type->dtype);
}

static rx_node *convert_reduce_l2(rx_builder *b, onnx_call *call) {
    reduction r = read_reduction(b, call);
    rx_node *sum = reduce(b, &r, "sum", rx_unary(b, "square", rx_onnx_as_real(b, r.x)));
    return rx_cast(b, rx_unary(b, "sqrt", sum), r.x->type->dtype);
}

static rx_node *convert_reduce_log_sum(rx_builder *b, onnx_call *call) {
    reduction r = read_reduction(b, call);
    rx_node *sum = reduce(b, &r, "sum", rx_onnx_as_real(b, r.x));
    return rx_cast(b, rx_unary(b, "log", sum), r.x->type->dtype);
}

/* Shifting by the largest element keeps exp() finite, unless that element is infinite itself. */
static rx_node *convert_reduce_log_sum_exp(rx_builder *b, onnx_call *call) {
    reduction r = read_reduction(b, call);
    if (r.axes == 0)
        return r.x;
    rx_node *x = rx_onnx_as_real(b, r.x);
    rx_node *peak = rx_reduce(b, "max", x, r.axes, true);
    rx_node *shift = rx_formula(b, "where(isfinite(peak), peak, 0)", RX_NAMED(peak));
    rx_node *sum = reduce(b, &r, "sum", rx_formula(b, "exp(x - shift)", RX_NAMED(x, shift)));
    shift = rx_onnx_reshape_like(b, shift, sum);
    return rx_cast(b, rx_formula(b, "log(sum) + shift", RX_NAMED(sum, shift)), r.x->type->dtype);
}

static rx_node *arg_reduce(rx_builder *b, const char *op, rx_node *x, int axis, bool keep_axis) {
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"axis", RX_INT(axis)}, {"keepdims", RX_FLAG(keep_axis)}));
}

static rx_node *convert_arg_reduce(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    const char *op = call->converter->variant;
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    bool keep_axis = rx_onnx_flag(call, "keepdims", true);
    if (!rx_onnx_flag(call, "select_last_index", false))
        return arg_reduce(b, op, x, axis, keep_axis);
    rx_node *from_end = arg_reduce(b, op, rx_onnx_reverse(b, x, axis), axis, keep_axis);
    rx_node *last = rx_dim_tensor(b, RX_INT64, rx_dim_add_int(x->type->shape[axis], -1));
    return rx_binary(b, "subtract", last, from_end);
}

static rx_node *convert_cumulative(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    call->expected = rx_type_like(b->arena, x->type, x->type->dtype);
    int axis = rx_check_axis(b, "axis", rx_onnx_known_int(call, 1), x->type->rank);
    bool reverse = rx_onnx_flag(call, "reverse", false);
    rx_node *result =
        rx_emit(b, call->converter->variant, RX_ARGS(reverse ? rx_onnx_reverse(b, x, axis) : x),
                RX_WITH({"axis", RX_INT(axis)}, {"dtype", RX_DTYPE(x->type->dtype)},
                        {"exclusive", RX_FLAG(rx_onnx_flag(call, "exclusive", false))}));
    return reverse ? rx_onnx_reverse(b, result, axis) : result;
}

static rx_node *add_exponential(rx_builder *b, void *x, rx_nodes params) {
    rx_node *sum =
        rx_binary(b, "log_add_exp", params.items[1], rx_onnx_take(b, x, params.items[0], 0));
    return rx_onnx_go_on(b, RX_ARGS(sum, sum));
}

/* One shift for a whole line would lose the early prefixes, so the terms are added one by one. */
static rx_node *convert_log_cum_sum_exp(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    rx_node *terms = rx_move_axis(b, rx_widen(b, x), axis, 0);
    const rx_type *type = terms->type;
    rx_node *nothing = rx_full(b, type->dtype, -INFINITY, type->rank - 1, type->shape + 1);
    rx_nodes sums = rx_onnx_repeat(b, type->shape[0], RX_ARGS(nothing), add_exponential, terms);
    return rx_cast(b, rx_move_axis(b, sums.items[1], 0, axis), x->type->dtype);
}

static rx_node *convert_top_k(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int axis = rx_onnx_axis(call, "axis", -1, x->type->rank);
    const rx_dim *k =
        call->opset < 10 ? rx_int(b, rx_onnx_positive(call, "k", 0)) : rx_onnx_dim(call, 1);
    RX_REQUIRE(b, rx_cond_and(rx_cond_at_least(k, 0), rx_cond_le(k, x->type->shape[axis])),
               RX_CODE_SHAPE_MISMATCH, "k must be from 0 to %s, not %s",
               rx_describe_extent(b, x, axis), rx_dim_string(k));
    ONNX_IGNORE(call, "sorted"); /* without it, any order will do */
    rx_node *order = rx_emit(b, "argsort", RX_ARGS(x),
                             RX_WITH({"axis", RX_INT(axis)}, {"dtype", RX_DTYPE(RX_INT64)},
                                     {"descending", RX_FLAG(rx_onnx_flag(call, "largest", true))}));
    rx_node *indices = rx_slice(b, order, axis, rx_int(b, 0), k, 1);
    rx_onnx_set_output(call, 1, indices);
    return rx_emit(b, "gather_elements", RX_ARGS(x, indices), RX_WITH({"axis", RX_INT(axis)}));
}

static rx_node *convert_non_zero(rx_builder *b, onnx_call *call) {
    return rx_unary(b, "nonzero", rx_onnx_input(call, 0));
}

static rx_node *convert_unique(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    if (!rx_onnx_has(call, "axis"))
        x = rx_unary(b, "flatten", x);
    rx_node *args[6] = {x,
                        rx_build_prim(b, RX_BOOL, rx_int(b, rx_onnx_flag(call, "sorted", true)))};
    args[2] = args[3] = args[4] = rx_build_prim(b, RX_BOOL, rx_int(b, 1));
    args[5] = rx_prim(b, rx_int(b, rx_onnx_axis(call, "axis", 0, x->type->rank)));
    rx_nodes results = rx_fields(b, rx_emit(b, "unique", (rx_nodes){args, 6}, RX_NO_ATTRS));
    for (size_t i = 1; i < results.count; i++)
        rx_onnx_set_output(call, i, results.items[i]);
    return results.items[0];
}

static const onnx_converter converters[] = {
    {"ArgMax", 1, 1, convert_arg_reduce, "argmax"},
    {"ArgMin", 1, 1, convert_arg_reduce, "argmin"},
    {"CumProd", 2, 2, convert_cumulative, "cumprod"},
    {"CumSum", 2, 2, convert_cumulative, "cumsum"},
    {"LogCumSumExp", 1, 1, convert_log_cum_sum_exp},
    {"NonZero", 1, 1, convert_non_zero},
    {"ReduceL1", 1, 2, convert_reduce_mapped, "abs"},
    {"ReduceL2", 1, 2, convert_reduce_l2},
    {"ReduceLogSum", 1, 2, convert_reduce_log_sum},
    {"ReduceLogSumExp", 1, 2, convert_reduce_log_sum_exp},
    {"ReduceMax", 1, 2, convert_reduce, "max"},
    {"ReduceMean", 1, 2, convert_reduce, "mean"},
    {"ReduceMin", 1, 2, convert_reduce, "min"},
    {"ReduceProd", 1, 2, convert_reduce, "prod"},
    {"ReduceSum", 1, 2, convert_reduce, "sum"},
    {"ReduceSumSquare", 1, 2, convert_reduce_mapped, "square"},
    {"TopK", 1, 2, convert_top_k},
    {"Unique", 1, 1, convert_unique},
    {0},
};

const onnx_family rx_onnx_reductions = {converters};
