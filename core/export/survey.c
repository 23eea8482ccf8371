/* What a plan uses, and whether it can do without the compiler. */
#include "export/export.h"
#include "ir/op.h"
#include "runtime/primitives.h"

typedef struct survey {
    rx_export *e;
    rx_table seen; /* functions and primitives, by address */
    rx_table external_names, identifiers;
} survey;

static bool is_new(survey *s, const void *thing) {
    if (rx_table_get_address(&s->seen, thing))
        return false;
    rx_table_set_address(&s->seen, s->e->arena, thing, thing);
    return true;
}

static void note_external(survey *s, const char *name) {
    rx_arena *arena = s->e->arena;
    if (rx_table_get(&s->external_names, name))
        return;
    rx_table_set(&s->external_names, arena, name, name);
    RX_PUSH(arena, &s->e->externals,
            (rx_member){name, rx_identifier_for(arena, &s->identifiers, name)});
}

static const char *name_of(const rx_node *node) {
    return node->origin && node->origin->binding ? node->origin->binding : node->name;
}

/* A call that is open only because of an earlier one is not worth a second error. */
static void refuse_open_call(survey *s, const rx_node *call) {
    const rx_node *open = call;
    for (size_t i = call->arg_count; i-- > 0;)
        open = rx_type_is_closed(call->args[i]->type) ? open : call->args[i];
    if (open != call && open->kind == RX_NODE_OP && rx_call_is_open(open))
        return;
    const char *name = name_of(open) ? rx_format(s->e->arena, "`%s`", name_of(open)) : "its result";
    bool awaits_values = call->op->flags & RX_OP_AWAITS_VALUES;
    rx_diagnostic *error =
        rx_report(s->e->diagnostics, call->origin, NULL, RX_CODE_UNSUPPORTED,
                  "this call cannot be exported, as it is compiled only during a run: %s",
                  awaits_values ? "it depends on the values of an argument"
                                : rx_format(s->e->arena, "%s is %s, whose rank or dtype is open",
                                            name, rx_type_string(s->e->arena, open->type)));
    if (awaits_values)
        error->hint = "make the arguments that give axes or shapes constant, with `weights` or in "
                      "the model, and state every rank in `shapes`";
    else if (open->kind == RX_NODE_PARAM)
        rx_hint(s->e->diagnostics, error,
                "state the dtype and the rank of %s in `shapes`, such as \"float32[n, m]\"", name);
    else if (open != call)
        rx_hint(s->e->diagnostics, error, "state the dtype and the rank of %s with a match_cast",
                name);
    else
        error->hint =
            "make the arguments on which its rank depends constant, with `weights` or `shapes`";
}

static void note_primitive(survey *s, const rx_step *step, const rx_node *node) {
    static const rx_primitive *const collectives[] = {
        &rx_primitive_allreduce,    &rx_primitive_allgather, &rx_primitive_broadcast_from,
        &rx_primitive_scatter_from, &rx_primitive_own_share, &rx_primitive_worker_id};
    rx_export *e = s->e;
    const rx_primitive *primitive = step->call.primitive;
    if (node->op->flags & RX_OP_CALLS_EXTERNAL && rx_resolve(node->args[0])->kind == RX_NODE_STRING)
        note_external(s, rx_resolve(node->args[0])->string);
    bool keeps_whole = primitive == &rx_primitive_own_share &&
                       ((const rx_collective_params *)step->call.params)->keeps_whole;
    for (size_t i = 0; i < RX_COUNT_OF(collectives); i++)
        e->is_sharded |= primitive == collectives[i] && !keeps_whole;
    e->is_random |= primitive == &rx_primitive_seed;
    e->prints |= primitive == &rx_primitive_print;
    if (is_new(s, primitive))
        RX_PUSH(e->arena, &e->primitives, primitive);
}

/* The elements of a string tensor stand for text that only this process has. */
static void refuse_strings(survey *s, const rx_node *node) {
    if (!node->type || node->type->dtype != RX_DTYPE_STRING)
        return;
    rx_report(s->e->diagnostics, node->origin, NULL, RX_CODE_UNSUPPORTED,
              "a tensor of strings cannot be exported")
        ->hint = "give the model numbers in their place, and leave such outputs out with `outputs`";
    rx_abandon();
}

static const rx_node *note_site(survey *s, size_t site, bool is_checked) {
    const rx_node *node = s->e->program->sites.items[site];
    refuse_strings(s, node);
    s->e->sites[site].name = name_of(node);
    if (is_checked && node->type)
        s->e->sites[site].type = rx_type_string(s->e->arena, node->type);
    return node;
}

static void survey_segment(survey *s, const rx_segment *segment) {
    for (size_t i = 0; i < segment->param_count; i++)
        note_site(s, segment->params[i].target.site, true);
    for (size_t i = 0; i < segment->step_count; i++) {
        const rx_step *step = &segment->steps[i];
        const rx_node *node = note_site(s, step->result.site, step->is_claim);
        if (step->kind == RX_STEP_OPEN_CALL)
            refuse_open_call(s, node);
        if (step->kind == RX_STEP_PRIMITIVE)
            note_primitive(s, step, node);
        for (size_t k = 0; k < rx_segment_count(step); k++)
            survey_segment(s, step->segments[k]);
    }
}

static void note_function(survey *s, const rx_function_plan *function) {
    if (is_new(s, function))
        RX_PUSH(s->e->arena, &s->e->functions, function);
}

void rx_survey_plan(rx_export *e) {
    survey s = {e};
    e->sites = RX_NEW_ARRAY(e->arena, rx_saved_site, e->program->sites.count);
    for (size_t i = 0; i < e->program->weighted.count; i++)
        refuse_strings(&s, e->program->weighted.items[i]->node);
    note_function(&s, e->program->plan.entry);
    for (size_t i = 0; i < e->functions.count; i++) {
        const rx_function_plan *function = e->functions.items[i];
        for (size_t k = 0; k < function->constants.count; k++) {
            const rx_value *value = function->constants.items[k].value;
            if (value->function)
                note_function(&s, value->function);
            else if (value->kind == RX_VALUE_FUNCTION)
                note_external(&s, value->string);
        }
        survey_segment(&s, &function->body);
    }
}
