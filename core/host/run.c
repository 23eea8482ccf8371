#include <stdlib.h>

#include "host/hosting.h"
#include "host/profile.h"

static void report(const rx_machine *m, size_t site, rx_code code, const char *message) {
    rx_report(rx_hosting_of(m)->run->diagnostics, rx_node_at(m, site)->origin, NULL, code, "%s",
              message);
}

static const char *describe_type(const rx_machine *m, size_t site) {
    rx_arena *arena = rx_hosting_of(m)->run->arena;
    const rx_type *type = rx_node_at(m, site)->type;
    const char *text = rx_type_string(arena, type);
    if (!type->values || type->kind == RX_TYPE_PRIM)
        return text;
    return rx_format(arena, "%s with the values %s", text,
                     rx_shape_string(arena, (int)rx_value_count(type), type->values));
}

static rx_value *run_open_call(const rx_machine *m, rx_value *const *args) {
    return rx_run_open_call(rx_hosting_of(m), m->depth, rx_node_at(m, m->site), args);
}

static void observe(const rx_machine *m, const char *name, rx_value *value, int64_t nanos) {
    const rx_run *run = rx_hosting_of(m)->run;
    run->observer(run->observer_argument, name, value, nanos);
}

static void take_time(const rx_machine *m, const rx_step *step, const rx_value *result,
                      int64_t nanos) {
    const rx_packed *packed = step->kind == RX_STEP_PRIMITIVE ? step->call.packed : NULL;
    rx_profile_add(rx_hosting_of(m)->run->profile, rx_node_at(m, step->result.site), packed, result,
                   nanos);
}

rx_hosting rx_hosting_for(const rx_run *run) {
    rx_host host = {.cpu = run->cpu,
                    .arena = run->arena,
                    .deadline = run->deadline,
                    .seed = run->seed,
                    .ranks = run->ranks,
                    .printed = run->printed,
                    .show = run->show,
                    .report = report,
                    .describe_type = describe_type,
                    .run_open_call = run_open_call,
                    .call_external = rx_call_registered,
                    .observe = run->observer ? observe : NULL,
                    .take_time = run->profile ? take_time : NULL,
                    .audits_needs = getenv("RELAX_AUDIT") != NULL};
    return (rx_hosting){host, run};
}

typedef struct execution {
    rx_machine machine;
    rx_value *const *inputs;
    rx_value *result;
} execution;

static void run_entry(void *argument) {
    execution *work = argument;
    rx_machine *m = &work->machine;
    rx_value *result = rx_run_plan(m, work->inputs, rx_hosting_of(m)->run->donated);
    rx_check_value_size(result);
    work->result = result;
}

rx_value *rx_execute(const rx_program *program, const rx_run *run, rx_value *const *inputs) {
    rx_hosting hosting = rx_hosting_for(run);
    execution work = {{&hosting.host, &program->plan}, inputs};
    rx_failure failure;
    if (!rx_guard(run_entry, &work, &failure)) {
        rx_release_scratch(run->cpu);
        rx_report_failure(run->diagnostics, rx_node_at(&work.machine, work.machine.site)->origin,
                          &failure);
    }
    return work.result;
}
