/* Moves chosen operators to other layouts, and carries those through the operators after them.
 *
 * A converted call is replaced by its conversion back, so every other node sees what it did before.
 * A user that can follow takes the converted value instead, and unused conversions are removed. */
#include <string.h>

#include "ops/elementwise/quantize.h"
#include "ops/toolkit/axes.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/result_layout.h"
#include "passes/layout/variants.h"
#include "passes/passes.h"
#include "passes/toolkit/rewrite.h"

/* A call that is being written again. */
typedef struct draft {
    rx_node *call;
    rx_node **args;
    rx_named_attr *attrs;
    rx_layout result;
} draft;

/* NULL if the operator has no such attribute. */
static rx_attr *attr_of(const draft *d, const char *name) {
    int index = rx_op_attr_index(d->call->op, name);
    return index < 0 ? NULL : &d->attrs[index].value;
}

/* The attribute that the operator's axis rule names. */
static rx_attr *ruling_attr(const draft *d) {
    return attr_of(d, d->call->op->axes.attribute);
}

static rx_node *build(rx_converter *c, const draft *d) {
    const rx_node *call = d->call;
    rx_call_parts parts = {{d->args, call->arg_count}, {d->attrs, rx_op_attr_count(call->op)}};
    rx_node *converted = rx_build_op(c->b, call->op, parts);
    if (call->name)
        converted->name = rx_format(c->b->arena, "%s_%s", call->name, d->result.text);
    return converted;
}

/* ---- Operators that name their layouts ---- */

/* `wanted` for a tensor with the axes `letters`, but whole where an axis would not divide. */
static rx_layout feasible(rx_builder *b, const char *wanted, const char *letters,
                          const rx_type *type) {
    rx_layout layout = rx_parse_layout(b, "layouts", wanted, letters);
    return rx_layout_fits(b, &layout, type) ? layout : rx_reduced_layout(&layout, 0, false);
}

static void move_argument(rx_converter *c, draft *d, size_t index, rx_attr *attr,
                          const char *wanted) {
    rx_builder *b = c->b;
    const char *letters = rx_layout_capitals(b, attr->string);
    rx_layout present = rx_parse_layout(b, "", attr->string, letters);
    rx_node *whole = rx_to_standard(b, d->args[index], &present);
    rx_layout layout = feasible(b, wanted, letters, whole->type);
    d->args[index] = rx_arrange(c, whole, whole->type->shape, &layout);
    attr->string = rx_spell_layout(b, &layout, letters);
}

static rx_node *convert_chosen(rx_converter *c, draft *d, const rx_wanted_layouts *wanted) {
    rx_builder *b = c->b;
    if (rx_call_is_open(d->call)) {
        rx_complain(b, NULL, RX_CODE_MISSING_ANNOTATION,
                    "a change of layout needs the ranks and dtypes of `%s`", d->call->op->name)
            ->hint = "state them with `shapes` or a match_cast";
        rx_abandon();
    }
    const char *given = rx_out_layout(d->call), *letters = rx_layout_capitals(b, given);
    rx_layout present = rx_parse_layout(b, "", given, letters);
    const rx_type *whole = rx_tensor_type(b->arena, d->call->type->dtype, present.standard_rank,
                                          rx_standard_extents(b, d->call->type, &present));
    move_argument(c, d, 0, ruling_attr(d), wanted->data);
    if (wanted->kernel)
        move_argument(c, d, 1, attr_of(d, "kernel_layout"), wanted->kernel);
    rx_attr *out = attr_of(d, "out_layout");
    d->result = feasible(b,
                         !out          ? ruling_attr(d)->string
                         : wanted->out ? wanted->out
                                       : wanted->data,
                         letters, whole);
    if (out)
        *out = (rx_attr)RX_STRING(rx_spell_layout(b, &d->result, letters));
    return rx_from_standard(b, rx_restore(c, build(c, d), whole, &d->result), &present);
}

/* Pooling, resizing and their like take the layout that their data arrives in, unless they have
 * only a few. */
static bool rename_layout(rx_builder *b, draft *d, const rx_layout *layout) {
    const rx_op *op = d->call->op;
    const char *letters = rx_data_layout(d->call);
    if (!rx_op_names_layout(op) || op->attrs[rx_op_attr_index(op, op->axes.attribute)].choices ||
        strcmp(rx_out_layout(d->call), letters) != 0 ||
        strcmp(rx_layout_capitals(b, letters), letters) != 0 ||
        !rx_layout_fits(b, layout, d->call->type))
        return false;
    ruling_attr(d)->string = rx_spell_layout(b, layout, letters);
    rx_attr *out = attr_of(d, "out_layout");
    if (out)
        *out = (rx_attr)RX_NONE;
    return true;
}

/* ---- Operators that name axes ---- */

/* Replaces standard axes by those that hold them, in the same order. False if the attribute is
 * null, or names a split axis without `takes_parts`. */
static bool move_axes(rx_builder *b, rx_attr *attr, const rx_layout *layout, bool takes_parts) {
    if (attr->kind != RX_ATTR_INT && attr->kind != RX_ATTR_INTS)
        return false;
    size_t given = attr->kind == RX_ATTR_INT ? 1 : attr->count, count = 0;
    int64_t *moved = RX_NEW_ARRAY(b->arena, int64_t, 2 * given);
    for (size_t i = 0; i < given; i++) {
        int64_t own = attr->kind == RX_ATTR_INT ? attr->integer : attr->ints[i];
        for (int axis = 0; axis < layout->rank; axis++)
            if (layout->standard_axis[axis] == (own < 0 ? own + layout->standard_rank : own))
                moved[count++] = axis;
    }
    *attr =
        attr->kind == RX_ATTR_INT ? (rx_attr)RX_INT(moved[0]) : (rx_attr)RX_INT_ARRAY(moved, count);
    return takes_parts || count == given;
}

static bool move_named_axes(rx_builder *b, draft *d, const rx_layout *layout) {
    const rx_axis_rule *rule = &d->call->op->axes;
    return (!rule->attribute || move_axes(b, ruling_attr(d), layout, false)) &&
           (!rule->channels || move_axes(b, attr_of(d, rule->channels), layout, false));
}

/* A reduction that takes a list of axes does not depend on their order. One that takes a single
 * axis, as argmax does, counts along it, and along the flattened tensor for null. */
static bool move_reduced_axes(rx_builder *b, draft *d, const rx_layout *layout) {
    const rx_op *op = d->call->op;
    bool takes_list = op->attrs[rx_op_attr_index(op, op->axes.attribute)].kind == RX_ATTR_INTS;
    if (ruling_attr(d)->kind == RX_ATTR_NULL)
        return takes_list;
    return move_axes(b, ruling_attr(d), layout, takes_list);
}

static bool move_widths(rx_builder *b, draft *d, const rx_layout *layout) {
    rx_attr *widths = ruling_attr(d);
    int64_t *moved = RX_NEW_ARRAY(b->arena, int64_t, 2 * (size_t)layout->rank);
    for (int i = 0; i < 2 * layout->rank; i++) {
        moved[i] = widths->ints[2 * layout->standard_axis[i / 2] + i % 2];
        if (layout->factor[i / 2] && moved[i] != 0)
            return false;
    }
    *widths = (rx_attr)RX_INT_ARRAY(moved, 2 * layout->rank);
    return true;
}

/* Every part fills whole blocks, so a split axis joins on its outer part. */
static void move_joined_axis(draft *d, const rx_layout *layout) {
    int own = rx_checked_axis(d->call, d->call->op->axes.attribute, layout->standard_rank);
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->standard_axis[axis] == own && !layout->factor[axis])
            *ruling_attr(d) = (rx_attr)RX_INT(axis);
}

/* ---- Following the layout that an operand arrives in ---- */

/* The arguments of a call, or the tensors that it joins. */
typedef struct operands {
    const rx_converter *c;
    rx_node **items;
    size_t count;
    const rx_type *result; /* or its first field */
} operands;

/* Converts all of them to the result's layout. */
static bool align(rx_converter *c, const operands *all, const rx_layout *wanted, bool broadcasts) {
    rx_builder *b = c->b;
    const rx_type *result = all->result;
    if (!rx_layout_fits(b, wanted, result))
        return false;
    for (size_t i = 0; i < all->count; i++) {
        const rx_type *own = all->items[i]->type;
        if (own->kind != RX_TYPE_TENSOR || own->rank == 0)
            continue;
        rx_type *full = rx_type_copy(b->arena, result);
        for (int axis = 0, missing = result->rank - own->rank; axis < result->rank; axis++)
            full->shape[axis] = axis < missing ? rx_int(b, 1) : own->shape[axis - missing];
        rx_layout layout = broadcasts ? rx_broadcast_layout(wanted, full->shape) : *wanted;
        if (!rx_layout_fits(b, &layout, full))
            return false;
        all->items[i] = rx_arrange(c, all->items[i], full->shape, &layout);
    }
    return true;
}

/* Extents may be symbols, so the axes that are not broadcast stand for the size. */
static int64_t weigh_operand(const void *argument, size_t index) {
    const operands *all = argument;
    const rx_type *type = all->items[index]->type;
    if (!rx_computed_variant(all->c, all->items[index]) || type->rank != all->result->rank)
        return 0;
    int64_t weight = 1;
    for (int axis = 0; axis < type->rank; axis++)
        weight += !rx_dim_is(type->shape[axis], 1);
    return weight;
}

static operands operands_of(const rx_converter *c, const draft *d) {
    const rx_type *type = d->call->type;
    bool has_fields = type->kind == RX_TYPE_TUPLE && type->field_count > 0;
    operands all = {c, d->args, d->call->arg_count, has_fields ? type->fields[0] : type};
    if (d->call->op->axes.pattern == RX_AXES_JOINED) {
        const rx_node *tuple = rx_resolve(d->args[0]);
        all.count = tuple->kind == RX_NODE_TUPLE ? tuple->arg_count : 0;
        all.items = RX_COPY_ARRAY(c->b->arena, rx_node *, tuple->args, all.count);
    }
    return all;
}

/* Writes the call again for operands in `layout`, if its axis rule allows that. */
static bool adapt(rx_converter *c, draft *d, const operands *all, const rx_layout *layout) {
    switch (d->call->op->axes.pattern) {
    case RX_AXES_ELEMENTWISE:
        return align(c, all, layout, true);
    case RX_AXES_JOINED:
        if (!align(c, all, layout, false))
            return false;
        d->args[0] = rx_build_tuple(c->b, (rx_nodes){all->items, all->count});
        move_joined_axis(d, layout);
        return true;
    case RX_AXES_ALONG:
        return !rx_has_block_parameters(d->call) && move_named_axes(c->b, d, layout);
    case RX_AXES_PADDED:
        return move_widths(c->b, d, layout);
    case RX_AXES_REDUCED:
        return move_reduced_axes(c->b, d, layout);
    case RX_AXES_IMAGE:
        return rename_layout(c->b, d, layout);
    default:
        return false;
    }
}

static bool follow_operands(rx_converter *c, draft *d) {
    const rx_node *call = d->call;
    if (rx_call_is_open(call) || call->define_count > 0)
        return false;
    operands all = operands_of(c, d);
    if (all.count == 0)
        return false;
    size_t index = rx_leading_operand(call->op, weigh_operand, &all, all.count);
    const rx_variant *leader = rx_computed_variant(c, all.items[index]);
    if (!leader || !adapt(c, d, &all, &leader->layout))
        return false;
    /* The other operators take only their data in that layout. */
    if (call->op->axes.pattern != RX_AXES_JOINED && call->op->axes.pattern != RX_AXES_ELEMENTWISE)
        d->args[0] = leader->node;
    d->result = rx_result_layout(call, &leader->layout);
    return true;
}

static void convert_node(rx_builder *b, void *argument, rx_node *node) {
    rx_converter *c = argument;
    c->b = b;
    rx_look_through_field(node);
    if (node->kind != RX_NODE_OP)
        return;
    rx_attrs attrs = rx_attrs_of(b->arena, node);
    draft d = {node, RX_COPY_ARRAY(b->arena, rx_node *, node->args, node->arg_count),
               RX_COPY_ARRAY(b->arena, rx_named_attr, attrs.items, attrs.count)};
    const rx_wanted_layouts *wanted = rx_table_get(c->wanted, node->op->name);
    if (wanted)
        rx_replace_node(b, node, convert_chosen(c, &d, wanted));
    else if (follow_operands(c, &d))
        rx_replace_node(b, node, rx_restore(c, build(c, &d), node->type, &d.result));
}

/* Their vectors cannot follow a split channel axis, but the maps that they become can. */
static bool has_channel_vectors(void *argument, const rx_node *call) {
    (void)argument;
    return call->op->axes.channels && !call->op->axes.attribute;
}

static bool splits_axes(const rx_table *wanted) {
    for (size_t i = 0; i < wanted->capacity; i++) {
        const rx_wanted_layouts *layouts = wanted->entries[i].value;
        if (layouts && strpbrk(layouts->out ? layouts->out : layouts->data, "123456789"))
            return true;
    }
    return false;
}

void rx_convert_layouts(rx_module *module, const rx_table *wanted, rx_diagnostics *diagnostics) {
    for (size_t i = 0; splits_axes(wanted) && i < module->functions.count; i++)
        rx_legalize_function(module, module->functions.items[i], diagnostics, has_channel_vectors,
                             NULL);
    rx_rewrite_module(module, diagnostics, convert_node, &(rx_converter){.wanted = wanted});
    rx_remove_dead_code(module);
}
