/* POST /v1/export: a model, compiled as for a run, as an archive of C source. */
#include "export/export.h"
#include "service/job.h"
#include "service/outputs/outputs.h"

static const char *library_name(rx_job *job) {
    const rx_string_option *library = &job->options.reply.library;
    if (!library->given)
        return "model";
    if (!rx_is_library_name(library->value)) {
        rx_report(&job->diagnostics, &library->origin, NULL, RX_CODE_INVALID_REQUEST,
                  "`library` starts the names of C functions and files, so it cannot be `%s`",
                  library->value)
            ->hint = "use up to 48 of a to z, 0 to 9 and _, with a letter first; `rx`, `relax`, "
                     "`example` and `externals` are taken";
        rx_abandon();
    }
    return library->value;
}

static void refuse_debugging(const rx_debug_options *options) {
    if (options->watch.given || options->trace.value || options->stop_at.given || options->compare)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "`watch`, `trace`, `stop_at` and `compare` look into one run, "
                 "and an export has none; `outputs` chooses what it returns");
}

/* The program that uses the library defines its external functions, so the daemon need not. */
static void drop_warnings_of_externals(rx_diagnostics *diagnostics) {
    size_t kept = 0;
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        rx_diagnostic *report = diagnostics->list.items[i];
        if (report->code != RX_CODE_UNKNOWN_FUNCTION || report->severity == RX_ERROR)
            diagnostics->list.items[kept++] = report;
    }
    diagnostics->list.count = kept;
}

static void export_model(rx_job *job) {
    rx_pipeline *pipeline = &job->pipeline;
    rx_export *e = RX_NEW(&job->arena, rx_export);
    *e = (rx_export){&job->arena, &job->diagnostics, &job->cpu, .name = library_name(job)};
    e->deadline =
        rx_deadline_of(job->service->settings[RX_SETTING_TIMEOUT_MS],
                       &job->options.running.timeout_ms, job->started, job->request->waited_nanos);
    refuse_debugging(&job->options.debugging);
    /* A library always has tuned kernels, and its plan must be made for them. */
    job->cpu.isa = job->cpu.isa ? job->cpu.isa : rx_isa_available(0);
    pipeline->source.carries = true;
    rx_read_step(pipeline);
    drop_warnings_of_externals(&job->diagnostics);
    rx_check_step(pipeline);
    rx_compile_step(pipeline);

    const rx_model *model = pipeline->model;
    e->entry = model->entry;
    e->program = model->program;
    for (size_t i = 0; i < rx_carried_count(model); i++) {
        const rx_carried *carried = &model->outputs->carried.items[i];
        RX_PUSH(&job->arena, &e->states, (rx_saved_state){carried->param, carried->growing_axis});
    }
    rx_prepare_export(e);
    pipeline->exported = e;
}

static void put_nothing(rx_job *job, rx_text *out) {
    (void)job, (void)out;
}

static void put_header(rx_job *job, rx_text *out) {
    if (job->pipeline.exported)
        rx_write_header(job->pipeline.exported, out);
}

static const char *put_archive(rx_job *job, rx_text *out) {
    rx_write_archive(job->pipeline.exported, out);
    return "application/x-tar";
}

const rx_service_action rx_export_action = {"export",   export_model, put_nothing,
                                            put_header, put_archive,  .purpose = RX_TO_RUN};
