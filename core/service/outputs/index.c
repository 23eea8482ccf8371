#include "service/outputs/index.h"

#include "ops/toolkit/compose.h"
#include "passes/optimizing/narrow.h"

typedef struct indexing {
    rx_builder *b;
    const char *name;
    bool is_open;
} indexing;

/* A negative number counts from the end. */
static const rx_dim *place_of(const indexing *work, int64_t number, const rx_dim *extent) {
    rx_builder *b = work->b;
    const rx_dim *place = rx_int(b, number);
    if (work->is_open) {
        size_t count;
        rx_node *given = rx_add_param(b, "index", rx_tensor_type(b->arena, RX_INT64, 0, NULL));
        place = rx_read_dims(b, given, &count)[0];
    }
    return rx_dim_select(rx_cond_at_least(place, 0), place, rx_dim_add(place, extent));
}

static rx_axis_slice position_of(const indexing *work, const rx_index_item *item, int axis,
                                 const rx_dim *extent) {
    const rx_dim *place = place_of(work, item->start, extent);
    RX_REQUIRE(work->b, rx_cond_and(rx_cond_at_least(place, 0), rx_cond_lt(place, extent)),
               RX_CODE_INDEX_OUT_OF_RANGE,
               "`outputs` has an index outside axis %d of `%s`, whose extent is %s", axis,
               work->name, rx_dim_string(extent));
    return (rx_axis_slice){axis, place, rx_int(work->b, 1), 1};
}

static rx_axis_slice range_of(const indexing *work, const rx_index_item *item, int axis,
                              const rx_dim *extent) {
    rx_builder *b = work->b;
    bool rises = item->step > 0;
    const rx_dim *low = rx_int(b, rises ? 0 : -1), *high = rx_dim_add(extent, low);
    const rx_dim *start = rises ? low : high, *stop = rises ? high : low;
    if (item->has_start)
        start = rx_dim_min(rx_dim_max(place_of(work, item->start, extent), low), high);
    if (item->has_stop)
        stop = rx_dim_min(rx_dim_max(place_of(work, item->stop, extent), low), high);
    const rx_dim *span = rises ? rx_dim_sub(stop, start) : rx_dim_sub(start, stop);
    const rx_dim *count = rx_dim_ceil_div(rx_dim_max(span, rx_int(b, 0)),
                                          rx_int(b, rises ? item->step : -item->step));
    return (rx_axis_slice){axis, rx_dim_max(start, rx_int(b, 0)), count, item->step};
}

/* How many axes an ellipsis stands for. */
static int count_skipped(rx_builder *b, const rx_node *x, const rx_index *index) {
    int counts[RX_INDEX_NEW_AXIS + 1] = {0};
    for (int i = 0; i < index->count; i++)
        counts[index->items[i].kind]++;
    const char *type = rx_type_string(b->arena, x->type);
    if (x->type->kind != RX_TYPE_TENSOR || !rx_type_is_closed(x->type))
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND,
                "only a tensor of known rank and dtype can be indexed, and `%s` is %s", index->name,
                type);
    if (counts[RX_INDEX_ELLIPSIS] > 1)
        rx_fail(b, NULL, RX_CODE_INVALID_VALUE, "the index of `%s` has `...` twice", index->name);
    int taken = counts[RX_INDEX_POSITION] + counts[RX_INDEX_RANGE];
    if (taken > x->type->rank)
        rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "`%s` is %s, and its index has %d axes",
                index->name, type, taken);
    if (x->type->rank - counts[RX_INDEX_POSITION] + counts[RX_INDEX_NEW_AXIS] > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "the index of `%s` gives more than %d axes",
                index->name, RX_MAX_RANK);
    return x->type->rank - taken;
}

rx_node *rx_build_indexed(rx_builder *b, rx_node *x, const rx_index *index, bool is_open,
                          rx_nodes others) {
    indexing work = {b, index->name, is_open};
    const rx_dim *shape[RX_MAX_RANK];
    int skipped = count_skipped(b, x, index), axis = 0, rank = 0;
    for (const rx_index_item *item = index->items; item < index->items + index->count; item++) {
        if (item->kind == RX_INDEX_NEW_AXIS) {
            shape[rank++] = rx_int(b, 1);
        } else if (item->kind == RX_INDEX_ELLIPSIS) {
            for (int i = 0; i < skipped; i++)
                shape[rank++] = x->type->shape[axis++];
        } else if (item->kind == RX_INDEX_POSITION) {
            x = rx_narrow(b, x, position_of(&work, item, axis, x->type->shape[axis]), others);
            axis++;
        } else {
            if (item->has_start || item->has_stop || item->step != 1)
                x = rx_narrow(b, x, range_of(&work, item, axis, x->type->shape[axis]), others);
            shape[rank++] = x->type->shape[axis++];
        }
    }
    while (axis < x->type->rank)
        shape[rank++] = x->type->shape[axis++];
    return rx_reshape(b, x, rank, shape);
}
