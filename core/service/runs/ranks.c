/* A run with `ranks`: the inputs of each rank, and one result with a field for each. */
#include <inttypes.h>

#include "service/runs/run.h"

int rx_rank_count(rx_job *job) {
    int64_t count = rx_option_int(job->options.ranks, 1);
    if (count > RX_MAX_RUN_RANKS) {
        rx_json_reader reader = rx_job_reader(job, RX_CODE_LIMIT_EXCEEDED);
        rx_json_fail(&reader, job->options.ranks,
                     "`ranks` is %" PRId64 ", which passes the limit of %d (RX_MAX_RUN_RANKS)",
                     count, RX_MAX_RUN_RANKS);
    }
    return (int)count;
}

static const rx_json *inputs_by_rank(rx_job *job, int count) {
    const rx_json *inputs = job->options.inputs;
    if (!job->options.ranks || !rx_json_is(inputs, RX_JSON_ARRAY))
        return NULL;
    if (inputs->count != (size_t)count) {
        rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
        rx_json_complain(&reader, inputs, RX_CODE_INVALID_REQUEST,
                         "`inputs` has %zu items, but there are %d ranks", inputs->count, count)
            ->hint = "an array holds the inputs of each rank; an object gives all ranks the same";
        rx_abandon();
    }
    return inputs;
}

rx_value *const *const *rx_gather_rank_inputs(rx_job *job, int count) {
    size_t params = job->model->entry->body.params.count;
    rx_value *const **values = RX_NEW_ARRAY(&job->arena, rx_value *const *, (size_t)count);
    const rx_json **sources = RX_NEW_ARRAY(&job->arena, const rx_json *, params *(size_t)count);
    const rx_json *all = job->options.inputs, *own = rx_json_first(inputs_by_rank(job, count));
    bool shared = !own;
    for (size_t rank = 0; rank < (size_t)count; rank++) {
        if (!shared) {
            job->options.inputs = own;
            own = rx_json_next(own);
        }
        values[rank] = shared && rank > 0 ? values[0] : rx_gather_inputs(job);
        for (size_t i = 0; i < params; i++)
            sources[rank * params + i] = job->report->input_sources[i];
    }
    job->options.inputs = all;
    job->report->input_sources = sources;
    return values;
}
