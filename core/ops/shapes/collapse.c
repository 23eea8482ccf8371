/* Sums that undo a broadcast. */
#include "ops/toolkit/family.h"

/* The second argument is a shape, or a tensor that has one. */
static const rx_type *infer_collapse(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    const rx_type *target = call->args[1]->type;
    if (rx_has_rank(target))
        rx_check_min_rank(b, call, 0, target->rank);
    for (int axis = 0; rx_has_rank(x->type) && axis < target->rank; axis++) {
        int own = axis + x->type->rank - target->rank;
        const rx_cond *stays = rx_cond_eq(target->shape[axis], x->type->shape[own]);
        RX_REQUIRE(b, rx_cond_or(stays, rx_cond_eq_int(target->shape[axis], 1)),
                   RX_CODE_BROADCAST_MISMATCH,
                   "cannot collapse to %s: %s can only stay or become 1, not %s",
                   rx_shape_string(b->arena, target->rank, target->shape),
                   rx_describe_extent(b, x, own), rx_dim_string(target->shape[axis]));
    }
    return rx_type_like(b->arena, target, x->type->dtype);
}

/* An axis whose fate only the run knows is split in two, of which one has extent 1. */
static rx_node *legalize_collapse(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *target = call->type;
    const rx_dim *shape[2 * RX_MAX_RANK], *one = rx_int(b, 1);
    rx_axis_set summed = 0;
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int place = axis - (x->rank - target->rank);
        const rx_dim *kept = place < 0 ? one : target->shape[place];
        const rx_cond *collapses = rx_cond_eq(kept, one);
        if (kept != x->shape[axis] && !rx_cond_is_false(collapses)) {
            summed |= (rx_axis_set)1 << rank;
            shape[rank++] = rx_dim_select(collapses, x->shape[axis], one);
        }
        if (kept != one)
            shape[rank++] = kept;
    }
    rx_node *split = rx_reshape(b, call->args[0], rank, shape);
    return rx_reshape(b, summed ? rx_reduce(b, "sum", split, summed, false) : split, target->rank,
                      target->shape);
}

const rx_op rx_collapse_ops[] = {
    {.name = "collapse_sum_to",
     .doc = "Sums over the axes along which `shape` would be broadcast to the data.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"shape", RX_TAKES_SHAPE}),
     .infer = infer_collapse,
     .legalize = legalize_collapse},
    {.name = "collapse_sum_like",
     .doc = "Sums over the axes along which the target would be broadcast to the data.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"collapse_target", RX_TAKES_TENSOR}),
     .infer = infer_collapse,
     .legalize = legalize_collapse},
    {0},
};
