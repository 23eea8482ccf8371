/* `by_module`: the times of a profile or a trace, summed over the modules of PyTorch that the model
 * was exported from. */
#include <string.h>

#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "host/profile.h"
#include "service/debugging/observation_state.h"
#include "service/runs/run_action.h"

#define DEEPEST_MODULE 16

typedef struct module_time {
    const char *path; /* empty for the whole model */
    int64_t nanos;    /* with those of the modules inside it */
    RX_VECTOR(struct module_time *) inner;
} module_time;

typedef struct tally {
    rx_arena *arena;
    rx_table by_path;
    module_time whole;
} tally;

static module_time *inner_module(tally *t, module_time *outer, const char *path) {
    module_time *found = rx_table_get(&t->by_path, path);
    if (!found) {
        found = RX_NEW(t->arena, module_time);
        found->path = path;
        rx_table_set(&t->by_path, t->arena, path, found);
        RX_PUSH(t->arena, &outer->inner, found);
    }
    return found;
}

static void add_time(tally *t, const rx_origin *origin, int64_t nanos) {
    const char *path = rx_exported_from_of(origin, t->arena).module, *end = path;
    module_time *module = &t->whole;
    module->nanos += nanos;
    for (int depth = 0; end && *end && depth < DEEPEST_MODULE; depth++) {
        end += 1 + strcspn(end + 1, ".");
        module = inner_module(t, module, rx_string_copy(t->arena, path, (size_t)(end - path)));
        module->nanos += nanos;
    }
}

static void add_trace(tally *t, const rx_function *entry, const rx_observation *observation) {
    for (size_t i = 0; i < entry->bindings.count; i++) {
        const rx_binding *binding = &entry->bindings.items[i];
        const rx_trace_entry *traced = rx_table_get(&observation->trace_by_name, binding->name);
        if (traced)
            add_time(t, binding->origin, traced->nanos);
    }
}

/* A profile's if there is one. NULL unless the request asks for them. */
static const module_time *module_times(rx_job *job) {
    const rx_run_report *report = job->pipeline.report;
    const rx_debug_options *options = &job->options.debugging;
    if (!options->by_module.value || !(report->profile || options->trace.value))
        return NULL;
    tally *t = RX_NEW(&job->arena, tally);
    *t = (tally){&job->arena, .whole.path = ""};
    for (size_t i = 0; report->profile && i < report->profile->entries.count; i++) {
        const rx_profile_entry *entry = report->profile->entries.items[i];
        add_time(t, entry->call->origin, entry->nanos);
    }
    if (!report->profile && report->observation)
        add_trace(t, job->pipeline.model->entry, report->observation);
    return &t->whole;
}

static void put_module(rx_text *out, const module_time *module) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "module", module->path);
    rx_json_double_member(out, "micros", (double)module->nanos / 1000);
    rx_json_close(out, '}');
    for (size_t i = 0; i < module->inner.count; i++)
        put_module(out, module->inner.items[i]);
}

void rx_put_module_times(rx_job *job, rx_text *out) {
    const module_time *whole = module_times(job);
    if (!whole)
        return;
    rx_json_open_member(out, "modules", '[');
    put_module(out, whole);
    rx_json_close(out, ']');
}

static void print_module(rx_text *out, const module_time *module, int64_t total, int depth) {
    rx_text_printf(out, "%10.1f %5.1f%%  %*s%s\n", (double)module->nanos / 1000,
                   total ? 100 * (double)module->nanos / (double)total : 0, 2 * depth, "",
                   depth ? rx_safe_string(out->arena, module->path) : "(the whole model)");
    for (size_t i = 0; i < module->inner.count; i++)
        print_module(out, module->inner.items[i], total, depth + 1);
}

void rx_print_module_times(rx_job *job, rx_text *out) {
    const module_time *whole = module_times(job);
    if (!whole)
        return;
    rx_text_printf(out, "%10s %6s  module\n", "micros", "share");
    print_module(out, whole, whole->nanos, 0);
    rx_text_add(out, "\n");
}
