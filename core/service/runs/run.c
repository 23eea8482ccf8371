#include "service/runs/run.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/wording.h"
#include "formats/text/text.h"
#include "host/profile.h"
#include "service/debugging/observation.h"

rx_deadline rx_deadline_of(int64_t most_ms, const rx_integer_option *timeout_ms, int64_t started,
                           int64_t waited_nanos) {
    if (timeout_ms->given && timeout_ms->value - waited_nanos / RX_NANOS_PER_MS < most_ms)
        return (rx_deadline){started - waited_nanos, timeout_ms->value, "timeout_ms"};
    return (rx_deadline){started, most_ms, rx_current_wording()->timeout_ms};
}

static uint64_t new_seed(void) {
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        rx_throw(RX_CODE_INTERNAL_ERROR, "the system gave no random seed");
    return seed;
}

/* The run blames a parameter for a wrong input; this points at the input instead. */
static void blame_inputs(const rx_call_space *space, const rx_node_list *params,
                         const rx_json *const *sources) {
    for (size_t i = 0; i < space->diagnostics->list.count; i++) {
        rx_diagnostic *error = space->diagnostics->list.items[i];
        if (error->code != RX_CODE_INPUT_MISMATCH || !error->binding)
            continue;
        for (size_t j = 0; j < params->count; j++) {
            const rx_json *input = sources[(size_t)error->rank * params->count + j];
            if (input && strcmp(params->items[j]->name, error->binding) == 0)
                error->location = rx_json_location(input, space->arena);
        }
    }
}

void rx_run_model(const rx_call_space *space, const rx_model *model,
                  const rx_run_settings *settings, const rx_debug_options *debugging,
                  rx_rank_inputs inputs, rx_run_report *report) {
    report->printed = (rx_text){
        .arena = space->arena, .limit = RX_MAX_PRINTED_BYTES, .limit_name = "RX_MAX_PRINTED_BYTES"};
    rx_run run = {.cpu = space->cpu,
                  .arena = space->arena,
                  .diagnostics = space->diagnostics,
                  .deadline = settings->deadline,
                  .seed = settings->seed.given ? (uint64_t)settings->seed.value : new_seed(),
                  .printed = settings->keeps_printed ? &report->printed : NULL,
                  .show = rx_print_contents,
                  .donated = settings->donated};
    report->observation = rx_start_observing(space, model->entry, debugging, &run, inputs[0]);
    if (debugging->profile.value)
        run.profile = RX_COPY_ARRAY(space->arena, rx_profile, &(rx_profile){space->arena}, 1);

    int64_t start = rx_now_nanos();
    rx_value *result = settings->ranks.given ? rx_execute_ranks(model->program, &run,
                                                                (int)settings->ranks.value, inputs)
                                             : rx_execute(model->program, &run, inputs[0]);
    report->run_nanos = rx_now_nanos() - start;
    report->peak_bytes = space->cpu->pool->peak_bytes;
    if (run.profile)
        rx_profile_attribute(run.profile, model->program);
    report->profile = run.profile;
    if (report->input_sources)
        blame_inputs(space, &model->entry->body.params, report->input_sources);
    rx_value *stopped = rx_stopped_value(report->observation);
    report->result = stopped ? stopped : result;
}
