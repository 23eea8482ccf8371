/* Moves chosen operators to other layouts, and carries those through the operators after them.
 *
 * A converted call is replaced by its conversion back, so every other node sees what it did before.
 * A user that can follow takes the converted value instead, and unused conversions are removed. */
#include <string.h>

#include "ops/checks.h"
#include "ops/compose.h"
#include "passes/layout/variants.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* A call that is being written again. */
typedef struct draft {
    rx_node *call;
    rx_node **args;
    rx_named_attr *attrs;
    rx_layout result;
} draft;

/* NULL if the operator has no such attribute. */
static rx_attr *attr_of(const draft *d, const char *name) {
    for (size_t i = 0; i < rx_op_attr_count(d->call->op); i++)
        if (strcmp(d->attrs[i].name, name) == 0)
            return &d->attrs[i].value;
    return NULL;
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

static rx_attr *data_layout_of(const draft *d) {
    const rx_param *first = d->call->op->params;
    if (!first || strcmp(first->name, "data") != 0)
        return NULL;
    return attr_of(d, "layout") ? attr_of(d, "layout") : attr_of(d, "data_layout");
}

static const char *out_layout_of(const draft *d) {
    const rx_attr *out = attr_of(d, "out_layout");
    return out && out->kind == RX_ATTR_STRING && *out->string ? out->string
                                                              : data_layout_of(d)->string;
}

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
    const char *given = out_layout_of(d), *letters = rx_layout_capitals(b, given);
    rx_layout present = rx_parse_layout(b, "", given, letters);
    const rx_type *whole = rx_tensor_type(b->arena, d->call->type->dtype, present.standard_rank,
                                          rx_standard_extents(b, d->call->type, &present));
    move_argument(c, d, 0, data_layout_of(d), wanted->data);
    if (wanted->kernel)
        move_argument(c, d, 1, attr_of(d, "kernel_layout"), wanted->kernel);
    rx_attr *out = attr_of(d, "out_layout");
    d->result = feasible(b,
                         !out          ? data_layout_of(d)->string
                         : wanted->out ? wanted->out
                                       : wanted->data,
                         letters, whole);
    if (out)
        *out = (rx_attr)RX_STRING(rx_spell_layout(b, &d->result, letters));
    return rx_from_standard(b, rx_restore(c, build(c, d), whole, &d->result), &present);
}

static bool has_few_layouts(const rx_op *op) {
    for (const rx_attr_spec *spec = op->attrs; spec->name; spec++)
        if (strcmp(spec->name, "layout") == 0)
            return spec->choices != NULL;
    return false;
}

/* Pooling, resizing and their like take the layout that their data arrives in. */
static bool follow_by_name(rx_converter *c, draft *d, const rx_layout *layout) {
    rx_attr *data = data_layout_of(d), *out = attr_of(d, "out_layout");
    const char *letters = data->string;
    if (attr_of(d, "kernel_layout") || has_few_layouts(d->call->op) ||
        strcmp(out_layout_of(d), letters) != 0 ||
        strcmp(rx_layout_capitals(c->b, letters), letters) != 0 ||
        !rx_layout_fits(c->b, layout, d->call->type))
        return false;
    data->string = rx_spell_layout(c->b, layout, letters);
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

static bool follow_along_axes(rx_converter *c, draft *d, const rx_layout *layout) {
    static const char *const names[] = {"axis", "axes", "channel_axis"};
    bool moved = true;
    for (size_t i = 0; moved && i < RX_COUNT_OF(names); i++)
        moved = !attr_of(d, names[i]) || move_axes(c->b, attr_of(d, names[i]), layout, false);
    return moved;
}

static bool follow_reduction(rx_converter *c, draft *d, const rx_layout *layout) {
    rx_axis_set axes = rx_checked_axes(d->call, "axis", layout->standard_rank);
    d->result = rx_attr_bool(d->call, "keepdims") ? *layout : rx_reduced_layout(layout, axes, true);
    for (int axis = 0; rx_attr_bool(d->call, "keepdims") && axis < layout->rank; axis++)
        if (layout->factor[axis] && rx_has_axis(axes, layout->standard_axis[axis]))
            d->result.factor[axis] = 1;
    return rx_attr_is_null(d->call, "axis") || move_axes(c->b, attr_of(d, "axis"), layout, true);
}

static bool follow_pad(rx_converter *c, draft *d, const rx_layout *layout) {
    rx_attr *widths = attr_of(d, "pad_width");
    if (widths->count != 2 * (size_t)layout->standard_rank)
        return false;
    int64_t *moved = RX_NEW_ARRAY(c->b->arena, int64_t, 2 * (size_t)layout->rank);
    for (int i = 0; i < 2 * layout->rank; i++) {
        moved[i] = widths->ints[2 * layout->standard_axis[i / 2] + i % 2];
        if (layout->factor[i / 2] && moved[i] != 0)
            return false;
    }
    *widths = (rx_attr)RX_INT_ARRAY(moved, 2 * layout->rank);
    return true;
}

/* Changes the attributes for data in `layout`, if the operator can take that. */
typedef bool follower(rx_converter *c, draft *d, const rx_layout *layout);

static follower *follower_of(const draft *d) {
    static const char *const reductions[] = {"sum", "mean",     "prod", "max",
                                             "min", "variance", "std"};
    static const char *const along_axes[] = {
        "nn.softmax",       "nn.log_softmax", "nn.fast_softmax", "nn.batch_norm", "nn.group_norm",
        "nn.instance_norm", "nn.layer_norm",  "nn.rms_norm",     "nn.prelu",      "cumsum",
        "cumprod",          "flip",           "slice",           "sort",          "split"};
    for (size_t i = 0; i < RX_COUNT_OF(reductions); i++)
        if (rx_is_call_of(d->call, reductions[i]))
            return follow_reduction;
    for (size_t i = 0; i < RX_COUNT_OF(along_axes); i++)
        if (rx_is_call_of(d->call, along_axes[i]))
            return follow_along_axes;
    if (rx_is_call_of(d->call, "nn.pad"))
        return follow_pad;
    return data_layout_of(d) ? follow_by_name : NULL;
}

static bool follow_data(rx_converter *c, draft *d) {
    const rx_variant *data = d->call->arg_count > 0 ? rx_computed_variant(c, d->args[0]) : NULL;
    follower *follow = data ? follower_of(d) : NULL;
    if (!follow)
        return false;
    d->args[0] = data->node;
    d->result = data->layout;
    return follow(c, d, &data->layout);
}

/* ---- Operators whose operands all share a layout ---- */

/* Converts `operands` to the layout of the first that has one and the result's rank. */
static bool align(rx_converter *c, draft *d, rx_node **operands, size_t count, bool broadcasts) {
    rx_builder *b = c->b;
    const rx_type *result =
        d->call->type->kind == RX_TYPE_TUPLE ? d->call->type->fields[0] : d->call->type;
    const rx_variant *leader = NULL;
    for (size_t i = 0; !leader && i < count; i++) {
        const rx_variant *own = rx_computed_variant(c, operands[i]);
        leader = own && operands[i]->type->rank == result->rank ? own : NULL;
    }
    if (!leader || !rx_layout_fits(b, &leader->layout, result))
        return false;
    d->result = leader->layout;
    for (size_t i = 0; i < count; i++) {
        const rx_type *own = operands[i]->type;
        if (own->kind != RX_TYPE_TENSOR || own->rank == 0)
            continue;
        rx_type *full = rx_type_copy(b->arena, result);
        for (int axis = 0, missing = result->rank - own->rank; axis < result->rank; axis++)
            full->shape[axis] = axis < missing ? rx_int(b, 1) : own->shape[axis - missing];
        rx_layout layout = broadcasts ? rx_broadcast_layout(&d->result, full->shape) : d->result;
        if (!rx_layout_fits(b, &layout, full))
            return false;
        operands[i] = rx_arrange(c, operands[i], full->shape, &layout);
    }
    return true;
}

static bool follow_concat(rx_converter *c, draft *d) {
    const rx_node *tuple = rx_resolve(d->args[0]);
    if (tuple->kind != RX_NODE_TUPLE)
        return false;
    rx_node **parts = RX_COPY_ARRAY(c->b->arena, rx_node *, tuple->args, tuple->arg_count);
    if (!align(c, d, parts, tuple->arg_count, false))
        return false;
    d->args[0] = rx_build_tuple(c->b, (rx_nodes){parts, tuple->arg_count});
    /* Every part fills whole blocks, so a split axis joins on its outer part. */
    int own = rx_checked_axis(d->call, "axis", d->result.standard_rank);
    for (int axis = 0; axis < d->result.rank; axis++)
        if (d->result.standard_axis[axis] == own && !d->result.factor[axis])
            *attr_of(d, "axis") = (rx_attr)RX_INT(axis);
    return true;
}

static bool follow_operands(rx_converter *c, draft *d) {
    if (rx_call_is_open(d->call) || d->call->define_count > 0)
        return false;
    if (d->call->op->flags & RX_OP_ELEMENTWISE)
        return align(c, d, d->args, d->call->arg_count, true);
    return rx_is_call_of(d->call, "concat") ? follow_concat(c, d) : follow_data(c, d);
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
    return rx_is_call_of(call, "nn.batch_norm") || rx_is_call_of(call, "nn.prelu");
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
