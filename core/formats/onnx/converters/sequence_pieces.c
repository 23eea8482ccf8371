#include "formats/onnx/converters/sequence_pieces.h"

#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/contents.h"

/* The postponed node that made `sequence`, or NULL. */
static const rx_node *split_behind(rx_node *sequence) {
    const rx_node *field = rx_resolve(sequence);
    const rx_node *call = field->kind == RX_NODE_GET ? rx_resolve(field->args[0]) : NULL;
    bool is_split = call && rx_is_call_of(call, "onnx.node") && call->arg_count > 0 &&
                    strcmp(rx_attr_string(call, "op_type"), "SplitToSequence") == 0;
    return is_split ? call : NULL;
}

static int64_t attribute_of(const rx_node *split, const char *name, int64_t otherwise) {
    const rx_attr *all = rx_attr_of(split, "attributes");
    for (size_t i = 0; all->kind == RX_ATTR_OBJECT && i < all->count; i++)
        if (strcmp(all->members[i].name, name) == 0 && all->members[i].value.kind == RX_ATTR_INT)
            return all->members[i].value.integer;
    return otherwise;
}

/* The size that all the elements of `sizes` give, or NULL. */
static const rx_dim *only_size(const rx_type *sizes) {
    rx_bounds bounds;
    bool is_list = sizes->kind == RX_TYPE_TENSOR && (sizes->rank == 0 || sizes->rank == 1);
    return is_list && rx_bounds_of(sizes, -1, &bounds) && bounds.low == bounds.high ? bounds.low
                                                                                    : NULL;
}

static void count_pieces(rx_builder *b, const rx_type *sizes, onnx_pieces *pieces) {
    const rx_dim *extent = pieces->whole->type->shape[pieces->axis], *size = pieces->size;
    pieces->last_may_be_short = sizes && sizes->rank == 0;
    if (!sizes) {
        pieces->count = extent;
    } else if (pieces->last_may_be_short) {
        RX_REQUIRE(b, rx_cond_at_least(size, 1), RX_CODE_INVALID_ARGUMENT,
                   "the size of a piece must be at least 1");
        pieces->count = rx_dim_floor_div(rx_dim_add(extent, rx_dim_add_int(size, -1)), size);
    } else {
        pieces->count = sizes->shape[0];
        rx_check_extent(b, pieces->whole, pieces->axis, rx_dim_mul(pieces->count, size),
                        "the sum of the pieces");
    }
}

bool rx_onnx_find_pieces(rx_builder *b, rx_node *sequence, onnx_pieces *out) {
    const rx_node *split = split_behind(sequence);
    const rx_type *whole = split ? split->args[0]->type : NULL;
    if (!whole || whole->kind != RX_TYPE_TENSOR || !rx_type_is_closed(whole))
        return false;
    bool has_sizes = split->arg_count > 1 && rx_resolve(split->args[1])->kind != RX_NODE_NULL;
    const rx_type *sizes = has_sizes ? split->args[1]->type : NULL;
    int64_t axis = attribute_of(split, "axis", 0);
    *out = (onnx_pieces){split->args[0], .size = sizes ? only_size(sizes) : rx_int(b, 1),
                         .keeps_axis = has_sizes || attribute_of(split, "keepdims", 1)};
    if (!out->size || axis < -whole->rank || axis >= whole->rank)
        return false;
    out->axis = (int)(axis < 0 ? axis + whole->rank : axis);
    count_pieces(b, sizes, out);
    return true;
}

rx_node *rx_onnx_piece_at(rx_builder *b, const onnx_pieces *pieces, const rx_dim *position) {
    const rx_dim *index =
        rx_dim_select(rx_cond_at_least(position, 0), position, rx_dim_add(position, pieces->count));
    RX_REQUIRE(b,
               rx_cond_and(rx_cond_at_least(index, 0),
                           rx_cond_le(rx_dim_add_int(index, 1), pieces->count)),
               RX_CODE_INDEX_OUT_OF_RANGE, "position %s is outside a sequence of %s",
               rx_dim_string(position), rx_dim_string(pieces->count));
    const rx_dim *start = rx_dim_mul(index, pieces->size), *size = pieces->size;
    if (pieces->last_may_be_short)
        size = rx_dim_min(size, rx_dim_sub(pieces->whole->type->shape[pieces->axis], start));
    rx_node *piece = rx_slice(b, pieces->whole, pieces->axis, start, size, 1);
    return pieces->keeps_axis ? piece : rx_remove_axis(b, piece, pieces->axis);
}
