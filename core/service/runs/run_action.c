#include "service/runs/run_action.h"

#include "base/clock.h"
#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "service/debugging/observation.h"
#include "service/joining/joining.h"
#include "service/protocol/protocol.h"
#include "service/replies/result_keys.h"
#include "service/runs/inputs.h"
#include "service/runs/reply_size.h"
#include "service/states/requests.h"
#include "service/states/stepping.h"

static rx_rank_inputs gather_inputs(void *argument) {
    rx_job *job = argument;
    const rx_pipeline *pipeline = &job->pipeline;
    const rx_running_options *options = &job->options.running;
    rx_input_offer offer = {.json = options->inputs,
                            .files = job->bundle.files,
                            .tensors = job->protocol ? rx_protocol_inputs(job) : NULL,
                            .seed = (uint64_t)options->seed.value,
                            .corrector = pipeline->corrector};
    if (pipeline->source.carries)
        return rx_gather_with_state(job, &offer);
    return rx_gather_rank_inputs(&job->space, pipeline->model, &offer, &options->ranks,
                                 pipeline->report);
}

static void approve(void *argument, rx_rank_inputs inputs) {
    rx_job *job = argument;
    rx_refuse_large_reply(job, inputs, rx_rank_count(&job->space, &job->options.running.ranks));
}

static void run_joined(void *job, const rx_run_settings *settings, rx_value *const *inputs) {
    rx_run_joined(job, settings, inputs);
}

static void run(rx_job *job) {
    if (job->request->joining)
        rx_admit_to_joining(job);
    rx_open_state_of_run(job);
    const rx_running_options *options = &job->options.running;
    rx_deadline deadline =
        rx_deadline_of(job->service->settings[RX_SETTING_TIMEOUT_MS], &options->timeout_ms,
                       job->started, job->request->waited_nanos);
    rx_run_settings settings = {deadline, options->seed, options->ranks, .keeps_printed = true};
    job->pipeline.corrector = rx_new_corrector(&job->arena);
    job->pipeline.compilation_key = rx_compilation_key(&job->arena, &job->options);
    job->pipeline.open_key = rx_open_compilation_key(&job->arena, &job->options);
    rx_run_step(&job->pipeline, &(rx_caller){settings, job, gather_inputs, approve,
                                             job->request->joining ? run_joined : NULL});
    if (job->state.loan) {
        rx_run_report *report = job->pipeline.report;
        const rx_value *whole = report->result;
        report->result = NULL;
        report->result = rx_end_step(&job->space, job->pipeline.model, &job->state, whole);
    }
    /* The limit is on the run; laying out its result for the reply has its own. */
    job->service->pool.limit = 0;
}

/* A model whose indices are open has the names of the request that compiled it. */
static const char *output_name(const rx_job *job, size_t index) {
    const rx_model *model = job->pipeline.model;
    return rx_has_open_indices(model) ? job->options.reading.outputs.items[index].value
                                      : model->entry->output_names[index];
}

const char *rx_result_name(const rx_job *job) {
    const rx_function *entry = job->pipeline.model->entry;
    if (job->options.debugging.stop_at.given)
        return job->options.debugging.stop_at.value;
    return entry->output_count == 1 ? output_name(job, 0) : "result";
}

const char *const *rx_result_field_names(rx_job *job) {
    const rx_function *entry = job->pipeline.model->entry;
    bool is_outputs = !job->options.debugging.stop_at.given && !job->options.running.ranks.given;
    if (entry->output_count < 2 || !is_outputs)
        return NULL;
    const char **names = RX_NEW_ARRAY(&job->arena, const char *, entry->output_count);
    for (size_t i = 0; i < entry->output_count; i++)
        names[i] = output_name(job, i);
    return names;
}

static double millis_of(int64_t nanos) {
    int64_t micros = nanos / 1000;
    return (double)micros / 1000;
}

static void put_run(rx_job *job, rx_text *out) {
    rx_run_report *report = job->pipeline.report;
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
    rx_put_observation(report->observation, rx_wants_base64(job), out);
    rx_put_profile(job, out);
    rx_put_module_times(job, out);
    if (!report->result)
        return;
    if (job->state.loan)
        rx_json_int_member(out, "step", job->state.loan->step + 1);
    rx_json_key(out, "result");
    rx_put_result(job, out, report->result);
    rx_json_open_member(out, "timing", '{');
    rx_json_double_member(out, "compile_ms", millis_of(report->compile_nanos));
    rx_json_double_member(out, "run_ms", millis_of(report->run_nanos));
    rx_json_double_member(out, "total_ms", millis_of(rx_now_nanos() - job->started));
    rx_json_close(out, '}');
}

static void print_run(rx_job *job, rx_text *out) {
    rx_run_report *report = job->pipeline.report;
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
    rx_print_module_times(job, out);
    if (!report->result)
        return;
    rx_print_value(out, rx_result_name(job), report->result, rx_result_field_names(job));
    rx_text_printf(out, "\nran in %.3f ms, after %.3f ms of compiling\n",
                   millis_of(report->run_nanos), millis_of(report->compile_nanos));
}

const rx_service_action rx_run_action = {
    "run", run, put_run, print_run, rx_put_result_file, .purpose = RX_TO_RUN};
