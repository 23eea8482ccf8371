/* The body keeps speaking of whole tensors. Where a symbol `n` was bound only by sharded axes, the
 * parameters get a symbol `n_part`, and the body starts by working out `n` from it. */
#include "ir/scope.h"
#include "passes/shard/shard.h"
#include "passes/toolkit/rewrite.h"

typedef struct signature {
    rx_builder b;
    rx_sharder *sharder;
    rx_node_list params;   /* the old ones */
    const rx_type **types; /* of their parts, in the old symbols */
    rx_table standing;     /* the dimensions that stand alone in `types` */
    rx_table replacements; /* for the old symbols that do not */
    rx_dim_list replaced;
    size_t index;
} signature;

bool rx_type_has_dtensor(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (rx_type_has_dtensor(type->fields[i]))
            return true;
    return type->kind == RX_TYPE_DTENSOR;
}

static const rx_dim *note_standing(void *argument, const rx_dim *dim) {
    signature *work = argument;
    rx_table_set_address(&work->standing, work->b.arena, dim, dim);
    return dim;
}

static void find_part_type(void *argument) {
    signature *work = argument;
    const rx_node *param = work->params.items[work->index];
    const rx_type *type = param->type;
    if (rx_type_has_dtensor(type) && (!type->distribution || !rx_has_rank(type)))
        rx_fail(&work->b, NULL, RX_CODE_UNSUPPORTED,
                "%s cannot be sharded: a dtensor must be a parameter of its own, of known rank",
                rx_describe(&work->b, param));
    if (type->distribution)
        type = rx_part_type(work->b.arena, type, type->distribution);
    work->types[work->index] = rx_type_map_dims(work->b.arena, type, note_standing, work);
}

static const rx_dim *part_symbol(rx_builder *b, const rx_dim *symbol) {
    const char *name = rx_format(b->arena, "%s_part", symbol->name);
    bool nameless = (symbol->flags & RX_SYMBOL_FRESH) || rx_table_get(&b->dims->names, name);
    return nameless ? rx_dim_fresh(b->dims, 0) : rx_dim_symbol(b->dims, name, 0);
}

static void find_replacements(void *argument) {
    signature *work = argument;
    const rx_type *type = work->params.items[work->index]->type;
    for (int axis = 0; type->distribution && axis < type->rank; axis++) {
        const rx_dim *dim = type->shape[axis];
        if (dim->kind != RX_DIM_SYMBOL || rx_table_get_address(&work->standing, dim) ||
            rx_table_get_address(&work->replacements, dim))
            continue;
        const rx_dim *whole =
            rx_dim_mul_int(part_symbol(&work->b, dim), rx_part_count(type->distribution, axis));
        rx_table_set_address(&work->replacements, work->b.arena, dim, whole);
        RX_PUSH(work->b.arena, &work->replaced, dim);
    }
}

static const rx_dim *replace_symbol(const void *replacements, const rx_dim *symbol) {
    const rx_dim *replacement = rx_table_get_address(replacements, symbol);
    return replacement ? replacement : symbol;
}

static const rx_dim *replace_symbols(void *replacements, const rx_dim *dim) {
    return rx_dim_substitute(dim, replace_symbol, replacements);
}

static void add_param(void *argument) {
    signature *work = argument;
    rx_add_param(&work->b, work->params.items[work->index]->name,
                 rx_type_map_dims(work->b.arena, work->types[work->index], replace_symbols,
                                  &work->replacements));
}

static void restore_symbols(signature *work) {
    rx_builder *b = &work->b;
    for (size_t i = 0; i < work->replaced.count; i++) {
        const rx_dim *symbol = work->replaced.items[i];
        const rx_dim *value = replace_symbol(&work->replacements, symbol);
        rx_build_match_cast(b, rx_build_shape(b, 1, &value), rx_shape_type(b->arena, 1, &symbol));
    }
}

static void stand_in_for_old_param(void *argument) {
    signature *work = argument;
    rx_builder *b = &work->b;
    rx_node *old = work->params.items[work->index];
    const rx_distribution *spread = old->type->distribution;
    if (spread)
        rx_check_spread(b, work->sharder, old, spread);
    rx_node *local = rx_build_annotation(b, b->function->body.params.items[work->index],
                                         work->types[work->index]);
    old->name = NULL;
    old->define_count = 0;
    if (spread) {
        rx_set_part(b, work->sharder, old, local, spread);
        return;
    }
    rx_replace_node(b, old, local);
    rx_append(b, old);
}

static void for_each_param(signature *work, rx_action *action) {
    bool sound = true;
    for (work->index = 0; work->index < work->params.count; work->index++)
        sound &= rx_build_attempt(&work->b, work->params.items[work->index]->origin, action, work);
    if (!sound)
        rx_abandon();
}

void rx_shard_params(rx_sharder *sharder, rx_module *module, rx_diagnostics *diagnostics) {
    rx_function *entry = sharder->entry;
    rx_block old = entry->body;
    entry->body = (rx_block){.result = old.result};
    signature work = {rx_builder_for(module, entry, diagnostics), sharder, old.params};
    work.b.lowering = true;
    work.types = RX_NEW_ARRAY(module->arena, const rx_type *, old.params.count);
    for_each_param(&work, find_part_type);
    for_each_param(&work, find_replacements);
    for_each_param(&work, add_param);
    restore_symbols(&work);
    for_each_param(&work, stand_in_for_old_param);
    for (size_t i = 0; i < old.nodes.count; i++)
        rx_append(&work.b, old.nodes.items[i]);
}
