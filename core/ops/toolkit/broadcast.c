/* NumPy's broadcasting, over symbolic extents. */
#include "ops/toolkit/checks.h"

static const rx_cond *compatible(const rx_dim *a, const rx_dim *b) {
    const rx_cond *equal = rx_cond_eq(a, b);
    const rx_cond *either = rx_cond_or(equal, rx_cond_eq_int(a, 1));
    return rx_cond_or(either, rx_cond_eq_int(b, 1));
}

/* Whether `whole` came from broadcasting `part` with something, so that it adds nothing again. */
static bool absorbs(const rx_builder *b, const rx_dim *whole, const rx_dim *part) {
    if (whole == part || whole->kind != RX_DIM_SELECT)
        return whole == part;
    const rx_dim *then = whole->operands[1], *otherwise = whole->operands[2];
    return whole->operands[0] == rx_cond_eq_int(otherwise, 1) &&
           rx_is_established(b, compatible(then, otherwise)) &&
           (absorbs(b, then, part) || absorbs(b, otherwise, part));
}

/* For compatible extents. Of the two ways to write it, the shorter keeps long chains linear. */
static const rx_dim *larger(const rx_dim *a, const rx_dim *b) {
    bool a_stays = rx_cond_is_false(rx_cond_eq_int(a, 1));
    bool b_stays = rx_cond_is_false(rx_cond_eq_int(b, 1));
    if (a_stays || b_stays)
        return a_stays && b_stays ? rx_simpler_dim(a, b) : a_stays ? a : b;
    const rx_dim *shorter = b->size < a->size ? b : a, *longer = shorter == a ? b : a;
    return rx_dim_select(rx_cond_eq_int(shorter, 1), longer, shorter);
}

void rx_broadcast_extent(rx_builder *b, rx_extent_so_far *so_far, const rx_node *x, int axis) {
    const rx_dim *own = x->type->shape[axis], *earlier = so_far->extent;
    if (!earlier || rx_dim_is(earlier, 1) || absorbs(b, own, earlier)) {
        *so_far = (rx_extent_so_far){own, x, axis};
    } else if (!rx_dim_is(own, 1) && !absorbs(b, earlier, own)) {
        RX_REQUIRE(b, compatible(earlier, own), RX_CODE_BROADCAST_MISMATCH,
                   "cannot broadcast %s with %s: they must be equal, or one must be 1",
                   rx_describe_extent(b, so_far->giver, so_far->giver_axis),
                   rx_describe_extent(b, x, axis));
        so_far->extent = larger(earlier, own);
    }
}

rx_type *rx_broadcast_type(rx_builder *b, rx_dtype dtype, rx_nodes operands, int skipped) {
    int rank = 0;
    for (size_t i = 0; i < operands.count; i++) {
        const rx_type *type = operands.items[i]->type;
        if (!rx_has_rank(type))
            return rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL);
        rank = type->rank - skipped > rank ? type->rank - skipped : rank;
    }
    rx_type *result = rx_tensor_type(b->arena, dtype, rank, NULL);
    for (int axis = 0; axis < rank; axis++) {
        rx_extent_so_far so_far = {0};
        for (size_t i = 0; i < operands.count; i++) {
            int own = axis - (rank - (operands.items[i]->type->rank - skipped));
            if (own >= 0)
                rx_broadcast_extent(b, &so_far, operands.items[i], own);
        }
        result->shape[axis] = so_far.extent;
    }
    return result;
}

void rx_check_broadcast_to(rx_builder *b, const rx_node *x, int rank, const rx_dim *const *shape) {
    const rx_type *type = x->type;
    if (type->rank > rank)
        rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "cannot broadcast %s to %s, which has fewer axes",
                rx_describe(b, x), rx_shape_string(b->arena, rank, shape));
    for (int axis = 0; axis < type->rank; axis++) {
        const rx_dim *own = type->shape[axis], *target = shape[axis + rank - type->rank];
        if (absorbs(b, target, own))
            continue;
        const rx_cond *equal = rx_cond_eq(own, target);
        RX_REQUIRE(b, rx_cond_or(equal, rx_cond_eq_int(own, 1)), RX_CODE_BROADCAST_MISMATCH,
                   "cannot broadcast to %s: %s must be %s or 1",
                   rx_shape_string(b->arena, rank, shape), rx_describe_extent(b, x, axis),
                   rx_dim_string(target));
    }
}
