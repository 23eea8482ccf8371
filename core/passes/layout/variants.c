#include "passes/layout/variants.h"

#include <inttypes.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"

/* ---- Layouts ---- */

static bool same_layout(const rx_layout *a, const rx_layout *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same =
            a->standard_axis[axis] == b->standard_axis[axis] && a->factor[axis] == b->factor[axis];
    return same;
}

static bool is_standard(const rx_layout *layout) {
    bool standard = layout->rank == layout->standard_rank;
    for (int axis = 0; standard && axis < layout->rank; axis++)
        standard = layout->standard_axis[axis] == axis;
    return standard;
}

bool rx_layout_fits(rx_builder *b, const rx_layout *layout, const rx_type *type) {
    bool divides = type->rank == layout->standard_rank;
    for (int axis = 0; divides && axis < layout->rank; axis++)
        divides =
            !layout->factor[axis] || rx_dim_is(rx_dim_mod(type->shape[layout->standard_axis[axis]],
                                                          rx_int(b, layout->factor[axis])),
                                               0);
    return divides;
}

rx_layout rx_broadcast_layout(const rx_layout *layout, const rx_dim *const *shape) {
    rx_layout own = *layout;
    for (int axis = 0; axis < own.rank; axis++)
        if (own.factor[axis] && rx_dim_is(shape[own.standard_axis[axis]], 1))
            own.factor[axis] = 1;
    return own;
}

const char *rx_spell_layout(rx_builder *b, const rx_layout *layout, const char *letters) {
    rx_text text = {.arena = b->arena};
    for (int axis = 0; axis < layout->rank; axis++) {
        char letter = letters[layout->standard_axis[axis]];
        if (layout->factor[axis])
            rx_text_printf(&text, "%" PRId64 "%c", layout->factor[axis], letter - 'A' + 'a');
        else
            rx_text_append(&text, &letter, 1);
    }
    return rx_text_string(&text);
}

const char *rx_layout_capitals(rx_builder *b, const char *layout) {
    rx_text text = {.arena = b->arena};
    for (const char *at = layout; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            rx_text_append(&text, at, 1);
    return rx_text_string(&text);
}

/* ---- Conversions ---- */

/* Where only axes of extent 1 move, a conversion is a reshape. */
static bool keeps_order(const rx_layout *layout, const rx_type *laid_out) {
    for (int axis = 0, latest = 0; axis < layout->rank; axis++) {
        int place = 2 * layout->standard_axis[axis] + (layout->factor[axis] != 0);
        if (rx_dim_is(laid_out->shape[axis], 1))
            continue;
        if (place < latest)
            return false;
        latest = place;
    }
    return true;
}

const rx_variant *rx_computed_variant(const rx_converter *c, const rx_node *x) {
    return rx_table_get_address(&c->computed, rx_resolve(x));
}

rx_node *rx_arrange(rx_converter *c, rx_node *x, const rx_dim *const *shape,
                    const rx_layout *layout) {
    rx_builder *b = c->b;
    const rx_variant *own = rx_computed_variant(c, x);
    if (own && same_layout(&own->layout, layout))
        return own->node;
    const rx_variant *earlier = rx_table_get_address(&c->converted, rx_resolve(x));
    for (const rx_variant *v = earlier; v; v = v->next)
        if (same_layout(&v->layout, layout) && v->block == b->block)
            return v->node;
    const rx_type *type = rx_laid_out_type(b, x->type->dtype, shape, layout);
    rx_variant *made = RX_NEW(b->arena, rx_variant);
    *made = (rx_variant){NULL, *layout, b->block, earlier};
    made->node = keeps_order(layout, type)
                     ? rx_reshape(b, x, type->rank, type->shape)
                     : rx_from_standard(b, rx_reshape(b, x, layout->standard_rank, shape), layout);
    rx_table_set_address(&c->converted, b->arena, rx_resolve(x), made);
    return made->node;
}

rx_node *rx_restore(rx_converter *c, rx_node *result, const rx_type *type,
                    const rx_layout *layout) {
    rx_builder *b = c->b;
    if (type->kind == RX_TYPE_TUPLE) {
        rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            fields[i] = rx_restore(c, rx_build_get(b, result, (int64_t)i), type->fields[i], layout);
        return rx_build_tuple(b, (rx_nodes){fields, type->field_count});
    }
    if (type->rank != layout->standard_rank || is_standard(layout))
        return result;
    rx_node *back = keeps_order(layout, result->type)
                        ? rx_reshape(b, result, type->rank, type->shape)
                        : rx_to_standard(b, result, layout);
    rx_table_set_address(&c->computed, b->arena, back,
                         RX_COPY_ARRAY(b->arena, rx_variant, (&(rx_variant){result, *layout}), 1));
    return back;
}
