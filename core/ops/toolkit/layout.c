#include "ops/toolkit/layout.h"

#include <inttypes.h>
#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"

/* The tensor's axis that holds the outer or the inner part of a standard axis, or -1. */
static int axis_of(const rx_layout *layout, int standard_axis, bool inner) {
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->standard_axis[axis] == standard_axis && (layout->factor[axis] != 0) == inner)
            return axis;
    return -1;
}

static bool read_layout(rx_layout *layout, const char *standard) {
    for (const char *at = layout->text; *at; at++) {
        int64_t factor = 0;
        for (; *at >= '0' && *at <= '9' && factor <= RX_MAX_LAYOUT_FACTOR; at++)
            factor = 10 * factor + (*at - '0');
        bool inner = *at >= 'a' && *at <= 'z';
        const char *letter = *at ? strchr(standard, inner ? *at - 'a' + 'A' : *at) : NULL;
        if (!letter || inner != (factor > 0) || factor > RX_MAX_LAYOUT_FACTOR ||
            axis_of(layout, (int)(letter - standard), inner) >= 0)
            return false;
        layout->standard_axis[layout->rank] = (int)(letter - standard);
        layout->factor[layout->rank++] = factor;
    }
    for (int axis = 0; axis < layout->standard_rank; axis++)
        if (axis_of(layout, axis, false) < 0)
            return false;
    return true;
}

rx_layout rx_parse_layout(rx_builder *b, const char *name, const char *text, const char *standard) {
    rx_layout layout = {.text = text, .standard_rank = (int)strlen(standard)};
    RX_ASSERT(2 * layout.standard_rank <= RX_MAX_RANK);
    if (!read_layout(&layout, standard))
        rx_fail(
            b, rx_at_attr(b, name), RX_CODE_INVALID_ATTRIBUTE,
            "attribute `%s` must have the letters of \"%s\" in some order, and may add inner parts "
            "such as \"16%c\", of up to %d; it is \"%s\"",
            name, standard, standard[1] - 'A' + 'a', RX_MAX_LAYOUT_FACTOR, text);
    return layout;
}

rx_layout rx_layout_attr(rx_builder *b, const rx_node *call, const char *name, const char *fallback,
                         const char *standard) {
    const char *text = rx_attr_string(call, name);
    if (fallback && (!text || !*text))
        return rx_layout_attr(b, call, fallback, NULL, standard);
    return rx_parse_layout(b, name, text, standard);
}

rx_layout rx_reduced_layout(const rx_layout *layout, rx_axis_set removed, bool keeps_inner) {
    rx_layout rest = {layout->text,
                      .standard_rank = layout->standard_rank - __builtin_popcount(removed)};
    for (int axis = 0; axis < layout->rank; axis++) {
        int own = layout->standard_axis[axis];
        if (rx_has_axis(removed, own) || (layout->factor[axis] && !keeps_inner))
            continue;
        rest.standard_axis[rest.rank] = own - __builtin_popcount(removed & rx_axis_range(0, own));
        rest.factor[rest.rank++] = layout->factor[axis];
    }
    return rest;
}

const rx_dim *const *rx_standard_extents(rx_builder *b, const rx_type *x, const rx_layout *layout) {
    const rx_dim **shape = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)layout->standard_rank);
    for (int axis = 0; axis < layout->standard_rank; axis++) {
        int inner = axis_of(layout, axis, true);
        shape[axis] = rx_dim_mul_int(x->shape[axis_of(layout, axis, false)],
                                     inner < 0 ? 1 : layout->factor[inner]);
    }
    return shape;
}

const rx_dim *const *rx_standard_shape(rx_builder *b, const rx_node *call, size_t index,
                                       const rx_layout *layout) {
    const rx_node *x = call->args[index];
    if (!rx_has_rank(x->type))
        return NULL;
    if (x->type->rank != layout->rank)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_RANK_MISMATCH,
                "%s must have rank %d for the layout %s, not %d", rx_describe_arg(b, call, index),
                layout->rank, layout->text, x->type->rank);
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->factor[axis])
            rx_check_extent(b, x, axis, rx_int(b, layout->factor[axis]), "as its layout says");
    return rx_standard_extents(b, x->type, layout);
}

rx_type *rx_laid_out_type(rx_builder *b, rx_dtype dtype, const rx_dim *const *standard_shape,
                          const rx_layout *layout) {
    rx_type *type = rx_tensor_type(b->arena, dtype, layout->rank, NULL);
    for (int axis = 0; axis < layout->standard_rank; axis++) {
        const rx_dim *extent = standard_shape ? standard_shape[axis] : NULL;
        int inner = axis_of(layout, axis, true);
        if (inner >= 0)
            type->shape[inner] = rx_int(b, layout->factor[inner]);
        if (inner >= 0 && extent) {
            RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(extent, type->shape[inner]), 0),
                       RX_CODE_SHAPE_MISMATCH,
                       "the layout %s needs the extent %s to divide by %" PRId64, layout->text,
                       rx_dim_string(extent), layout->factor[inner]);
            extent = rx_dim_floor_div(extent, type->shape[inner]);
        }
        type->shape[axis_of(layout, axis, false)] = extent;
    }
    return type;
}

const char *rx_describe_standard_extent(rx_builder *b, const rx_node *x, const rx_layout *layout,
                                        int standard_axis) {
    const char *outer = rx_describe_extent(b, x, axis_of(layout, standard_axis, false));
    int inner = axis_of(layout, standard_axis, true);
    return inner < 0 ? outer
                     : rx_format(b->arena, "%" PRId64 " * %s", layout->factor[inner], outer);
}

/* The tensor's axes in the standard order, each inner part after its outer one. */
static void standard_order(const rx_layout *layout, int *out_axes) {
    for (int axis = 0, next = 0; axis < layout->standard_rank; axis++) {
        out_axes[next++] = axis_of(layout, axis, false);
        if (axis_of(layout, axis, true) >= 0)
            out_axes[next++] = axis_of(layout, axis, true);
    }
}

rx_node *rx_to_standard(rx_builder *b, rx_node *x, const rx_layout *layout) {
    int order[RX_MAX_RANK] = {0};
    standard_order(layout, order);
    const rx_dim *const *shape = rx_standard_extents(b, x->type, layout);
    return rx_reshape(b, rx_permute(b, x, order), layout->standard_rank, shape);
}

rx_node *rx_from_standard(rx_builder *b, rx_node *x, const rx_layout *layout) {
    int order[RX_MAX_RANK] = {0}, inverse[RX_MAX_RANK] = {0};
    standard_order(layout, order);
    const rx_type *laid_out = rx_laid_out_type(b, x->type->dtype, x->type->shape, layout);
    const rx_dim *split[RX_MAX_RANK];
    for (int i = 0; i < layout->rank; i++) {
        split[i] = laid_out->shape[order[i]];
        inverse[order[i]] = i;
    }
    return rx_permute(b, rx_reshape(b, x, layout->rank, split), inverse);
}
