#include "service/outputs/outputs.h"

#include <string.h>

#include "passes/toolkit/rewrite.h"

static size_t count_indexed(const rx_list_option *wanted) {
    size_t count = 0;
    for (size_t i = 0; i < wanted->count; i++)
        count += rx_ends_in_bracket(wanted->items[i].value);
    return count;
}

bool rx_needs_all_outputs(const rx_reading_options *asked, const rx_reading_options *stored) {
    return asked->carry || stored->carry ||
           count_indexed(asked->outputs.given ? &asked->outputs : &stored->outputs) > 0;
}

const rx_type *rx_shown_type(const rx_model *model) {
    const rx_type *type = model->entry->body.result->type;
    return rx_carried_count(model) ? type->fields[0] : type;
}

/* ---- Choosing ---- */

static void refuse_call_of_entry(void *argument, rx_node *node) {
    const rx_function *entry = argument;
    if (node->kind == RX_NODE_GLOBAL && node->function == entry)
        rx_throw(RX_CODE_UNSUPPORTED,
                 "the module calls `%s` itself, so its outputs cannot be carried or indexed",
                 entry->name);
}

/* A function without names for its outputs lends them those of their bindings, or `result`. */
static rx_named_outputs all_outputs(rx_builder *b) {
    const rx_function *entry = b->function;
    rx_node *result = entry->body.result, *tuple = rx_resolve(result);
    rx_named_outputs all = {0};
    if (entry->output_count == 1 || result->type->kind != RX_TYPE_TUPLE) {
        const char *name = entry->output_count ? entry->output_names[0] : "result";
        RX_PUSH(b->arena, &all, (rx_named_output){name, result});
        return all;
    }
    for (size_t i = 0; i < result->type->field_count; i++) {
        rx_node *field =
            tuple->kind == RX_NODE_TUPLE ? tuple->args[i] : rx_build_get(b, result, (int64_t)i);
        const char *name = entry->output_count ? entry->output_names[i] : field->name;
        RX_PUSH(b->arena, &all,
                (rx_named_output){name ? name : rx_format(b->arena, "result.%zu", i), field});
    }
    return all;
}

static rx_named_output find_output(const rx_call_space *space, const rx_model *model,
                                   const rx_table *by_name, const rx_string_option *wanted) {
    const char *name = rx_format(model->arena, "%s", wanted->value);
    const rx_named_output *found = rx_table_get(by_name, name);
    if (found)
        return *found;
    const rx_index *index = rx_parse_index(model->arena, name);
    found = index ? rx_table_get(by_name, index->name) : NULL;
    if (found)
        return (rx_named_output){name, found->node, index};
    if (!index && strchr(name, '[')) {
        rx_report(space->diagnostics, &wanted->origin, NULL, RX_CODE_INVALID_REQUEST,
                  "`%s` is neither an output nor one with an index", name)
            ->hint = "an index has integers, ranges whose step is not 0, `...` and `None`, as in "
                     "`logits[:, -1]`";
        rx_abandon();
    }
    name = index ? index->name : name;
    rx_diagnostic *error =
        rx_report(space->diagnostics, &wanted->origin, NULL, RX_CODE_UNKNOWN_VARIABLE,
                  "the model has no output `%s`", name);
    rx_hint_nearest_key(space->diagnostics, error, name, by_name);
    rx_abandon();
}

static rx_named_outputs choose_shown(const rx_call_space *space, const rx_model *model,
                                     rx_named_outputs all, const rx_list_option *wanted) {
    rx_table by_name = {0}, carried = {0};
    for (size_t i = 0; i < all.count; i++)
        rx_table_set(&by_name, space->arena, all.items[i].name, &all.items[i]);
    for (size_t i = 0; i < rx_carried_count(model); i++)
        rx_table_set(&carried, space->arena, model->outputs->carried.items[i].name, model);
    rx_named_outputs shown = {0};
    for (size_t i = 0; i < wanted->count; i++)
        RX_PUSH(model->arena, &shown, find_output(space, model, &by_name, &wanted->items[i]));
    for (size_t i = 0; wanted->count == 0 && i < all.count; i++)
        if (!rx_table_get(&carried, all.items[i].name))
            RX_PUSH(model->arena, &shown, all.items[i]);
    return shown;
}

/* ---- The result ---- */

/* The shown outputs' nodes, and then the carried ones'. */
static rx_node **nodes_of(rx_arena *arena, const rx_outputs *outputs) {
    size_t shown = outputs->shown.count;
    rx_node **nodes = RX_NEW_ARRAY(arena, rx_node *, shown + outputs->carried.count);
    for (size_t i = 0; i < shown; i++)
        nodes[i] = outputs->shown.items[i].node;
    for (size_t i = 0; i < outputs->carried.count; i++)
        nodes[shown + i] = outputs->carried.items[i].node;
    return nodes;
}

static void apply_indices(rx_builder *b, rx_outputs *outputs) {
    size_t others = outputs->shown.count + outputs->carried.count - 1;
    for (size_t i = 0; i < outputs->shown.count; i++) {
        rx_named_output *output = &outputs->shown.items[i];
        if (!output->index)
            continue;
        rx_node **nodes = nodes_of(b->arena, outputs);
        nodes[i] = nodes[others];
        output->node = rx_build_indexed(b, output->node, output->index, outputs->has_open_indices,
                                        (rx_nodes){nodes, others});
    }
}

static void set_result(rx_builder *b, const rx_outputs *outputs) {
    size_t shown = outputs->shown.count, carried = outputs->carried.count;
    rx_node **nodes = nodes_of(b->arena, outputs);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, carried + 1);
    fields[0] = shown == 1 ? nodes[0] : rx_build_tuple(b, (rx_nodes){nodes, shown});
    for (size_t i = 0; i < carried; i++)
        fields[i + 1] = nodes[shown + i];
    const char **names = RX_NEW_ARRAY(b->arena, const char *, shown);
    for (size_t i = 0; i < shown; i++)
        names[i] = outputs->shown.items[i].name;
    b->function->output_names = names;
    b->function->output_count = shown;
    b->function->declared_result = NULL;
    rx_end_function(b, carried ? rx_build_tuple(b, (rx_nodes){fields, carried + 1}) : fields[0]);
}

static rx_builder builder_for_outputs(const rx_call_space *space, const rx_model *model) {
    rx_builder b = rx_builder_after(model->module, model->entry, space->diagnostics);
    b.origin = model->entry->origin;
    return b;
}

/* Where a name has brackets itself, other numbers could mean another output. */
static bool has_plain_names(rx_named_outputs all) {
    for (size_t i = 0; i < all.count; i++)
        if (rx_ends_in_bracket(all.items[i].name))
            return false;
    return true;
}

void rx_choose_outputs(const rx_call_space *space, const rx_model_source *source, rx_model *model) {
    const rx_reading_options *asked = source->options, *stored = &model->stored.reading;
    const rx_list_option *wanted = asked->outputs.given ? &asked->outputs : &stored->outputs;
    const rx_json *carry = asked->carry ? asked->carry : stored->carry;
    if (count_indexed(wanted) > RX_MAX_INDEXED_OUTPUTS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "`outputs` has more than %d indices (RX_MAX_INDEXED_OUTPUTS)",
                 RX_MAX_INDEXED_OUTPUTS);
    rx_require_entry(space, model);
    rx_builder b = builder_for_outputs(space, model);
    rx_named_outputs all = all_outputs(&b);
    rx_carried_list carried =
        carry ? rx_read_carry(space, model, carry, all) : (rx_carried_list){0};
    if (!source->carries && wanted->count == 0)
        return;

    rx_walk_module(model->module, refuse_call_of_entry, model->entry);
    rx_outputs *outputs = model->outputs = RX_NEW(model->arena, rx_outputs);
    outputs->carried = source->carries ? carried : (rx_carried_list){0};
    outputs->shown = choose_shown(space, model, all, wanted);
    outputs->has_open_indices = source->opens_indices && has_plain_names(all);
    outputs->param_count = model->entry->body.params.count;
    if (!outputs->has_open_indices)
        apply_indices(&b, outputs);
    set_result(&b, outputs);
}

/* ---- Open indices ---- */

const char *rx_open_compilation_key(rx_arena *arena, const rx_options *options) {
    const rx_list_option *wanted = &options->reading.outputs;
    size_t indexed = count_indexed(wanted);
    /* `expect` may speak of the result, whose type would depend on the numbers. */
    if (indexed == 0 || indexed > RX_MAX_INDEXED_OUTPUTS || options->claims.expect ||
        options->running.ranks.given)
        return NULL;
    rx_options others = *options;
    others.as_written[RX_ROW_OF_outputs] = NULL;
    rx_text key = {.arena = arena};
    for (size_t i = 0; i < wanted->count; i++) {
        const char *name = wanted->items[i].value;
        const rx_index *index = rx_ends_in_bracket(name) ? rx_parse_index(arena, name) : NULL;
        if (index)
            rx_put_index_form(&key, index);
        else
            rx_text_printf(&key, "%zu:%s", strlen(name), name);
    }
    rx_text_add(&key, rx_compilation_key(arena, &others));
    return rx_text_string(&key);
}

void rx_add_open_indices(const rx_call_space *space, rx_model *model) {
    rx_builder b = builder_for_outputs(space, model);
    apply_indices(&b, model->outputs);
    set_result(&b, model->outputs);
}

void rx_hide_open_indices(rx_model *model) {
    model->entry->body.params.count = model->outputs->param_count;
}

static rx_value *number_value(rx_arena *arena, const int64_t *number) {
    rx_value value = {.kind = RX_VALUE_TENSOR, .tensor = {RX_INT64, 0, (void *)number}};
    return RX_COPY_ARRAY(arena, rx_value, &value, 1);
}

rx_value *const *rx_with_index_values(rx_arena *arena, const rx_model *model,
                                      const rx_list_option *wanted, rx_value *const *inputs) {
    RX_VECTOR(rx_value *) values = {0};
    for (size_t i = 0; i < model->outputs->param_count; i++)
        RX_PUSH(arena, &values, inputs[i]);
    for (size_t i = 0; i < wanted->count; i++) {
        if (!model->outputs->shown.items[i].index)
            continue;
        const rx_index *index = rx_parse_index(arena, wanted->items[i].value);
        for (const rx_index_item *item = index->items; item < index->items + index->count; item++) {
            if (item->has_start)
                RX_PUSH(arena, &values, number_value(arena, &item->start));
            if (item->has_stop)
                RX_PUSH(arena, &values, number_value(arena, &item->stop));
        }
    }
    return values.items;
}
