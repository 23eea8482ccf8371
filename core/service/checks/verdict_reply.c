/* The verdict and the cost, in replies. */
#include "formats/json/struct_info.h"
#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "passes/checking/cost.h"
#include "service/checks/verdict.h"

rx_judgement *rx_judgement_of(const rx_model *model, const rx_function *function) {
    const rx_verdict *verdict = model->verdict;
    return verdict && function ? rx_table_get_address(&verdict->judgements, function) : NULL;
}

void rx_prepare_to_show(rx_model *model) {
    rx_judgement *judgement = rx_judgement_of(model, model->entry);
    if (judgement)
        rx_shorten_shown_types(judgement, model->entry);
}

static void put_requirement(rx_text *out, const rx_requirement *requirement) {
    const rx_origin *origin = requirement->obligation->origin;
    rx_json_open(out, '{');
    rx_json_string_member(out, "condition", rx_dim_string(requirement->condition));
    rx_json_string_member(out, "binding", origin && origin->binding ? origin->binding : "return");
    rx_json_string_member(out, "status",
                          requirement->standing == RX_REFUTED ? "refuted" : "unproved");
    if (requirement->standing == RX_REFUTED) {
        const rx_example *example = &requirement->counterexample;
        rx_json_open_member(out, "counterexample", '{');
        for (size_t i = 0; i < example->symbols.count; i++)
            rx_json_int_member(out, example->symbols.items[i]->name, example->values[i]);
        rx_json_close(out, '}');
    }
    if (requirement->folded.count > 0) {
        rx_json_open_member(out, "implies", '[');
        for (size_t i = 0; i < requirement->folded.count; i++) {
            rx_requirement implied = *requirement->folded.items[i];
            implied.folded.count = 0; /* those are in this list too */
            put_requirement(out, &implied);
        }
        rx_json_close(out, ']');
    }
    rx_json_close(out, '}');
}

static void put_dims(rx_text *out, const char *key, const rx_dim_list *dims) {
    rx_json_open_member(out, key, '[');
    for (size_t i = 0; i < dims->count; i++)
        rx_json_put_string(out, rx_dim_string(dims->items[i]));
    rx_json_close(out, ']');
}

static bool estimate_entry(const rx_model *model, rx_cost *out) {
    const rx_function *entry = model->entry;
    return entry && entry->body.result && rx_estimate_cost(model->module, entry, out);
}

static void put_cost(rx_text *out, const rx_cost *cost) {
    rx_json_open_member(out, "cost", '{');
    rx_json_key(out, "parameters");
    rx_json_put_dim(out, cost->parameters);
    rx_json_key(out, "flops");
    rx_json_put_dim(out, cost->flops);
    rx_json_key(out, "peak_activation_bytes");
    rx_json_put_dim(out, cost->peak_bytes);
    if (cost->partial)
        rx_json_bool_member(out, "partial", true);
    rx_json_close(out, '}');
}

void rx_put_requirements(const rx_model *model, const rx_function *function, rx_text *out) {
    const rx_judgement *judgement = rx_judgement_of(model, function);
    rx_json_open_member(out, "requires", '[');
    for (size_t i = 0; judgement && i < judgement->requires.count; i++)
        put_requirement(out, &judgement->requires.items[i]);
    rx_json_close(out, ']');
    if (judgement && judgement->has_suggestion)
        put_dims(out, "suggested", &judgement->suggested);
    if (judgement && judgement->baked.count > 0)
        put_dims(out, "baked_in", &judgement->baked);
    rx_cost cost;
    if (function == model->entry && estimate_entry(model, &cost))
        put_cost(out, &cost);
}

typedef RX_VECTOR(const char *) string_list;

/* What names such as `past + 1` state. A name that stands twice shows in the parameters. */
static string_list relations_of(rx_arena *arena, const rx_model *model) {
    const rx_function *entry = model->entry;
    string_list all = {0};
    for (size_t i = 0; entry && i < entry->named_axes.count; i++) {
        const rx_named_axis *axis = &entry->named_axes.items[i];
        if (axis->own)
            RX_PUSH(arena, &all,
                    rx_format(arena, "%s == %s", axis->own->name, rx_dim_string(axis->named)));
    }
    return all;
}

static string_list assumed_of(rx_arena *arena, const rx_model *model,
                              const rx_judgement *judgement) {
    const rx_verdict *verdict = model->verdict;
    string_list all = {0};
    for (size_t i = 0; i < verdict->assumption_texts.count; i++)
        RX_PUSH(arena, &all, verdict->assumption_texts.items[i]);
    for (size_t i = 0; i < verdict->from_file.count; i++)
        RX_PUSH(arena, &all, rx_dim_string(verdict->from_file.items[i]));
    for (size_t i = 0; i < judgement->assumed.count; i++)
        RX_PUSH(arena, &all, rx_dim_string(judgement->assumed.items[i]));
    string_list relations = relations_of(arena, model);
    for (size_t i = 0; i < relations.count; i++)
        RX_PUSH(arena, &all, relations.items[i]);
    return all;
}

void rx_put_assumed(rx_arena *arena, const rx_model *model, rx_text *out) {
    const rx_judgement *judgement = rx_judgement_of(model, model->entry);
    string_list assumed = judgement ? assumed_of(arena, model, judgement) : (string_list){0};
    rx_json_key(out, "assumed");
    rx_json_put_strings(out, assumed.items, assumed.count);
    if (judgement && model->verdict->from_file.count > 0)
        put_dims(out, "assumed_from_file", &model->verdict->from_file);
    string_list relations = relations_of(arena, model);
    if (relations.count > 0) {
        rx_json_key(out, "assumed_from_names");
        rx_json_put_strings(out, relations.items, relations.count);
    }
}

/* As comments, so that the printed program can still be posted back. */
void rx_print_verdict(rx_arena *arena, const rx_model *model, rx_text *out) {
    const rx_judgement *judgement = rx_judgement_of(model, model->entry);
    if (!judgement)
        return;
    string_list assumed = assumed_of(arena, model, judgement);
    rx_text_add(out, "\n");
    for (size_t i = 0; i < assumed.count; i++)
        rx_text_printf(out, "# assumed: %s\n", rx_safe_string(arena, assumed.items[i]));
    for (size_t i = 0; i < judgement->requires.count; i++)
        rx_text_printf(out, "# requires: %s\n",
                       rx_dim_string(judgement->requires.items[i].condition));
    for (size_t i = 0; i < judgement->suggested.count; i++)
        rx_text_printf(out, "# suggested: %s\n", rx_dim_string(judgement->suggested.items[i]));
    rx_cost cost;
    if (estimate_entry(model, &cost))
        rx_text_printf(out, "# parameters: %s\n# flops: %s\n# peak activation bytes: %s\n",
                       rx_dim_string(cost.parameters), rx_dim_string(cost.flops),
                       rx_dim_string(cost.peak_bytes));
}
