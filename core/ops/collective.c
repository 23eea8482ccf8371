/* Operators through which the ranks of a run exchange tensors. */
#include "ops/collective.h"

#include "ops/family.h"

static int64_t worker_count(rx_builder *b, const rx_node *call) {
    int64_t count = rx_attr_int(call, "num_workers");
    if (count < 1)
        rx_fail(b, rx_at_attr(b, "num_workers"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `num_workers` must be at least 1, not %" PRId64, count);
    return count;
}

static const rx_type *infer_allgather(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    int64_t count = worker_count(b, call);
    rx_check_min_rank(b, call, 0, 1);
    rx_type *result = rx_type_like(b->arena, x, x->dtype);
    if (rx_has_rank(x))
        result->shape[0] = rx_dim_mul_int(x->shape[0], count);
    return result;
}

const rx_type *rx_infer_share(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    const rx_dim *count = rx_int(b, worker_count(b, call));
    rx_type *result = rx_type_like(b->arena, x->type, x->type->dtype);
    if (!rx_has_rank(result))
        return result;
    int axis = rx_axis_attr(b, call, "axis", result->rank);
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(result->shape[axis], count), 0), RX_CODE_SHAPE_MISMATCH,
               "%s must divide among %s workers", rx_describe_extent(b, x, axis),
               rx_dim_string(count));
    result->shape[axis] = rx_dim_floor_div(result->shape[axis], count);
    return result;
}

const rx_op rx_collective_ops[] = {
    {.name = "ccl.allreduce",
     .doc = "Combines the tensors of all ranks, and gives each the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"op_type", RX_ATTR_STRING, RX_STRING("sum"), "sum|prod|min|max|avg"},
                       {"in_group", RX_ATTR_BOOL, RX_FLAG(true)}),
     .infer = rx_infer_like_first},
    {.name = "ccl.allgather",
     .doc = "Joins the tensors of all ranks on their first axis, and gives each the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED},
                       {"in_group", RX_ATTR_BOOL, RX_FLAG(true)}),
     .infer = infer_allgather},
    {.name = "ccl.broadcast_from_worker0",
     .doc = "Gives each rank the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .infer = rx_infer_like_first},
    {.name = "ccl.scatter_from_worker0",
     .doc = "Gives each rank its share of the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_INT(0)}),
     .infer = rx_infer_share},
    {0},
};
