#include "service/runs/run.h"

#include "base/clock.h"
#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "host/profile.h"
#include "service/checks/verdict.h"
#include "service/debugging/observation.h"
#include "service/models/paging.h"
#include "service/runs/corrections.h"
#include "service/runs/reply_size.h"

/* Passes will change the checks, and random inputs must meet them. */
static void note_conditions(rx_model *model) {
    const rx_node_list *nodes = &model->entry->body.nodes;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->kind == RX_NODE_CHECK)
            RX_PUSH(model->arena, &model->conditions, nodes->items[i]->check.condition);
}

static void prepare_program(rx_job *job) {
    rx_identify_model(job);
    const char *key = NULL;
    /* Weights in the request are gone with it, so what is compiled with them cannot be kept. */
    if (*job->id && !job->bundle.weights.data) {
        key = rx_format(&job->arena, "%s%s%s", job->id,
                        rx_compilation_key(&job->arena, &job->options), rx_corrections_key(job));
        if (rx_cache_fetch(job, key))
            return;
    }
    rx_load_model(job);
    rx_stop_on_error(job);
    rx_require_entry(job);
    rx_model *model = job->model;
    rx_enforce_assumptions(job);
    note_conditions(model);
    rx_mark_observed(job);
    /* Without inputs, it is folding that would do the work. */
    if (model->entry->body.params.count == 0 && model->entry->defaults.count == 0)
        rx_refuse_large_reply(job, NULL, rx_rank_count(job));
    rx_page_out_while_compiling(job);
    model->program =
        rx_compile(model->module, model->entry, RX_OPTIMIZE, &job->cpu, &job->diagnostics);
    rx_stop_on_error(job);
    rx_pool_trim(&job->service->pool);
    if (key)
        rx_cache_keep(job, key);
}

rx_deadline rx_deadline_of(const rx_job *job) {
    int64_t most = job->service->settings[RX_SETTING_TIMEOUT_MS];
    int64_t asked = rx_option_int(job->options.timeout_ms, INT64_MAX);
    /* The request's own limit counts the time that it has waited. */
    int64_t waited = job->request ? job->request->waited_nanos : 0;
    if (asked - waited / 1000000 < most)
        return (rx_deadline){job->started - waited, asked, "timeout_ms"};
    return (rx_deadline){job->started, most, "--timeout-ms"};
}

/* False if the model must be read again: see service/runs/corrections.h. */
static bool try_run(rx_job *job) {
    int64_t start = rx_now_nanos();
    prepare_program(job);
    rx_run_report *report = RX_NEW(&job->arena, rx_run_report);
    report->compile_nanos = rx_now_nanos() - start;
    report->printed = (rx_text){
        .arena = &job->arena, .limit = RX_MAX_PRINTED_BYTES, .limit_name = "RX_MAX_PRINTED_BYTES"};
    job->report = report;

    int ranks = rx_rank_count(job);
    rx_value *const *const *inputs = rx_gather_rank_inputs(job, ranks);
    if (rx_correct_for_inputs(job, inputs[0]))
        return false;
    rx_stop_on_error(job);
    rx_refuse_large_reply(job, inputs, ranks);
    rx_run settings = {.cpu = &job->cpu,
                       .arena = &job->arena,
                       .diagnostics = &job->diagnostics,
                       .deadline = rx_deadline_of(job),
                       .seed = rx_seed_of(job),
                       .printed = &report->printed,
                       .show = rx_print_contents};
    report->observation = rx_start_observing(job, &settings, inputs[0]);
    if (rx_json_is_true(job->options.profile))
        settings.profile = RX_COPY_ARRAY(&job->arena, rx_profile, &(rx_profile){&job->arena}, 1);
    start = rx_now_nanos();
    const rx_program *program = job->model->program;
    rx_value *result = job->options.ranks ? rx_execute_ranks(program, &settings, ranks, inputs)
                                          : rx_execute(program, &settings, inputs[0]);
    report->run_nanos = rx_now_nanos() - start;
    report->peak_bytes = job->service->pool.peak_bytes;
    if (settings.profile)
        rx_profile_attribute(settings.profile, job->model->program);
    report->profile = settings.profile;
    rx_blame_inputs(job);
    if (rx_stopped_value(report->observation))
        result = rx_stopped_value(report->observation);
    if (!result && rx_correct_for_failure(job))
        return false;
    if (!result)
        rx_abandon();
    report->result = result;
    /* The limit is on the run; laying out its result for the reply has its own. */
    job->service->pool.limit = 0;
    return true;
}

static void run(rx_job *job) {
    size_t reports = job->diagnostics.list.count;
    job->corrections = RX_NEW(&job->arena, rx_corrections);
    while (!try_run(job)) {
        job->diagnostics.list.count = reports;
        job->report = NULL;
        rx_release_model(job->model);
        job->model = NULL;
        rx_pool_reset(&job->service->pool);
    }
}

const char *rx_result_name(const rx_job *job) {
    const rx_function *entry = job->model->entry;
    if (job->options.stop_at)
        return rx_json_string(job->options.stop_at);
    return entry->output_count == 1 ? entry->output_names[0] : "result";
}

const char *const *rx_result_field_names(const rx_job *job) {
    const rx_function *entry = job->model->entry;
    bool is_outputs = !job->options.stop_at && !job->options.ranks;
    return entry->output_count > 1 && is_outputs ? entry->output_names : NULL;
}

static double millis_of(int64_t nanos) {
    int64_t micros = nanos / 1000;
    return (double)micros / 1000;
}

static void put_run(rx_job *job, rx_text *out) {
    rx_run_report *report = job->report;
    if (!report)
        return;
    if (report->printed.length) {
        rx_json_key(out, "printed");
        rx_json_put_chars(out, report->printed.data, report->printed.length);
    }
    if (report->symbols.count) {
        rx_json_open_member(out, "symbols", '{');
        for (size_t i = 0; i < report->symbols.count; i++)
            rx_json_int_member(out, report->symbols.items[i]->name,
                               report->symbol_values[report->symbols.items[i]->value]);
        rx_json_close(out, '}');
    }
    rx_put_observation(report->observation, out);
    rx_put_profile(job, out);
    if (!report->result)
        return;
    rx_json_key(out, "result");
    rx_json_put_value(out, &job->cpu, report->result, rx_result_field_names(job),
                      rx_wants_base64(job));
    rx_json_open_member(out, "timing", '{');
    rx_json_double_member(out, "compile_ms", millis_of(report->compile_nanos));
    rx_json_double_member(out, "run_ms", millis_of(report->run_nanos));
    rx_json_double_member(out, "total_ms", millis_of(rx_now_nanos() - job->started));
    rx_json_close(out, '}');
}

static void print_run(rx_job *job, rx_text *out) {
    rx_run_report *report = job->report;
    if (!report)
        return;
    rx_print_safely(out, report->printed.data, report->printed.length);
    for (size_t i = 0; i < report->symbols.count; i++)
        rx_text_printf(out, "%s%s = %lld%s", i ? "" : "random inputs with ",
                       report->symbols.items[i]->name,
                       (long long)report->symbol_values[report->symbols.items[i]->value],
                       i + 1 < report->symbols.count ? ", " : "\n\n");
    rx_print_observation(report->observation, out);
    rx_print_profile(job, out);
    if (!report->result)
        return;
    rx_print_value(out, rx_result_name(job), report->result, rx_result_field_names(job));
    rx_text_printf(out, "\nran in %.3f ms, after %.3f ms of compiling\n",
                   millis_of(report->run_nanos), millis_of(report->compile_nanos));
}

const rx_service_action rx_run_action = {"run", run, put_run, print_run, rx_put_result_file};
