#include "service/pipeline.h"

#include "base/clock.h"
#include "service/debugging/observation.h"
#include "service/outputs/outputs.h"

rx_pipeline rx_pipeline_for(rx_service *service, const rx_call_space *space, rx_arena *lasting,
                            const rx_bundle *bundle, const rx_options *options) {
    return (rx_pipeline){.space = space,
                         .service = service,
                         .source = {lasting, bundle, &service->store, &options->reading},
                         .claims = &options->claims,
                         .debugging = &options->debugging};
}

void rx_end_pipeline(rx_pipeline *pipeline) {
    rx_cache_give_back(pipeline->service, pipeline->model);
    pipeline->model = NULL;
    pipeline->report = NULL;
}

/* ---- Read and check ---- */

void rx_read_step(rx_pipeline *pipeline) {
    rx_model_source *source = &pipeline->source;
    rx_identify_model(pipeline->space, source);
    source->corrections = pipeline->corrector ? &pipeline->corrector->found : NULL;
    source->opens_indices = pipeline->open_key != NULL;
    source->needs_entry = pipeline->claims->assume.given || pipeline->claims->expect ||
                          pipeline->claims->independent.given;
    rx_read_model(pipeline->space, source, &pipeline->model);
}

void rx_check_step(rx_pipeline *pipeline) {
    rx_judge_model(pipeline->space, pipeline->model, pipeline->claims, pipeline->purpose);
}

void rx_infer_model(rx_pipeline *pipeline) {
    rx_read_step(pipeline);
    rx_check_step(pipeline);
    rx_reject_unused_files(pipeline->space, pipeline->model, pipeline->source.bundle->files);
}

/* ---- Compile ---- */

/* Passes will change the checks, and random inputs must meet them. */
static void note_conditions(rx_model *model) {
    const rx_node_list *nodes = &model->entry->body.nodes;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->kind == RX_NODE_CHECK)
            RX_PUSH(model->arena, &model->conditions, nodes->items[i]->check.condition);
}

static void prepare_entry(rx_pipeline *pipeline) {
    rx_stop_on_error(pipeline->space);
    rx_require_entry(pipeline->space, pipeline->model);
    rx_enforce_assumptions(pipeline->model);
    note_conditions(pipeline->model);
    rx_mark_observed(pipeline->space, pipeline->model, pipeline->debugging);
}

/* Keeps a large stored model from being in memory twice: as its file, and as packed weights. */
static void page_out(void *argument) {
    const rx_pipeline *pipeline = argument;
    const rx_model *model = pipeline->model;
    if (model && model->store)
        pipeline->service->page_out(model->store->user, model->content);
}

static void compile_entry(rx_pipeline *pipeline) {
    const rx_call_space *space = pipeline->space;
    rx_model *model = pipeline->model;
    space->cpu->page_out = pipeline->service->page_out ? page_out : NULL;
    space->cpu->page_out_argument = pipeline;
    if (rx_has_open_indices(model))
        rx_add_open_indices(space, model);
    rx_program *program =
        rx_compile(model->module, model->entry, RX_OPTIMIZE, space->cpu, space->diagnostics);
    rx_stop_on_error(space);
    if (rx_has_open_indices(model))
        rx_hide_open_indices(model);
    model->program = program;
    rx_pool_trim(space->cpu->pool);
}

void rx_compile_step(rx_pipeline *pipeline) {
    prepare_entry(pipeline);
    compile_entry(pipeline);
}

/* ---- Run ---- */

/* NULL for what cannot be kept. Weights in a request are gone with it. */
static const char *cache_key(const rx_pipeline *pipeline, const char *of_options) {
    const rx_model_source *source = &pipeline->source;
    if (!of_options || !*source->id || source->bundle->weights.data)
        return NULL;
    rx_arena *arena = pipeline->space->arena;
    return rx_format(arena, "%s%s%s%s", source->id, source->carries ? "+" : "-", of_options,
                     pipeline->corrector ? rx_corrections_key(arena, pipeline->corrector) : "");
}

static void obtain_program(rx_pipeline *pipeline, const rx_caller *caller) {
    const rx_call_space *space = pipeline->space;
    rx_identify_model(space, &pipeline->source);
    const char *key = cache_key(pipeline, pipeline->compilation_key);
    const char *open_key = cache_key(pipeline, pipeline->open_key);
    pipeline->model = open_key ? rx_cache_fetch(pipeline->service, open_key) : NULL;
    if (key && !pipeline->model)
        pipeline->model = rx_cache_fetch(pipeline->service, key);
    if (pipeline->model) {
        rx_repeat_warnings(pipeline->model, space->diagnostics);
        return;
    }
    rx_read_step(pipeline);
    rx_check_step(pipeline);
    prepare_entry(pipeline);
    const rx_function *entry = pipeline->model->entry;
    if (caller->approve && entry->body.params.count == 0 && entry->defaults.count == 0)
        caller->approve(caller->argument, NULL);
    compile_entry(pipeline);
    if (key)
        rx_cache_keep(pipeline->service, pipeline->model,
                      rx_has_open_indices(pipeline->model) ? open_key : key, space->diagnostics);
}

/* False if the model must be read again. */
static bool try_run(rx_pipeline *pipeline, const rx_caller *caller) {
    const rx_call_space *space = pipeline->space;
    rx_corrector *corrector = pipeline->corrector;
    int64_t start = rx_now_nanos();
    if (!pipeline->model)
        obtain_program(pipeline, caller);
    const rx_model *model = pipeline->model;
    rx_run_report *report = pipeline->report = RX_NEW(space->arena, rx_run_report);
    report->compile_nanos = rx_now_nanos() - start;

    if (corrector && caller->settings.donated && rx_correct_beforehand(corrector, model->entry))
        return false;
    rx_rank_inputs inputs = caller->gather_inputs(caller->argument);
    if (corrector && rx_correct_for_inputs(space, corrector, model, pipeline->claims, inputs[0]))
        return false;
    rx_stop_on_error(space);
    if (caller->approve)
        caller->approve(caller->argument, inputs);
    if (caller->run_instead) {
        caller->run_instead(caller->argument, &caller->settings, inputs[0]);
        return true;
    }
    rx_value *const *with_indices = NULL;
    if (rx_has_open_indices(model))
        with_indices = rx_with_index_values(space->arena, model, &pipeline->source.options->outputs,
                                            inputs[0]);
    rx_run_model(space, model, &caller->settings, pipeline->debugging,
                 with_indices ? &with_indices : inputs, report);
    if (report->result)
        return true;
    if (corrector && rx_correct_for_failure(corrector, model->entry, space->diagnostics))
        return false;
    rx_abandon();
}

void rx_run_step(rx_pipeline *pipeline, const rx_caller *caller) {
    const rx_call_space *space = pipeline->space;
    size_t reports = space->diagnostics->list.count;
    while (!try_run(pipeline, caller)) {
        space->diagnostics->list.count = reports;
        rx_end_pipeline(pipeline);
        rx_pool_reset(space->cpu->pool);
    }
}
