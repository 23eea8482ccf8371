/* A run with `ranks`: the inputs of each rank. */
#include <inttypes.h>

#include "service/runs/inputs.h"

int rx_rank_count(const rx_call_space *space, const rx_integer_option *ranks) {
    if (ranks->value > RX_MAX_RUN_RANKS) {
        rx_report(space->diagnostics, &ranks->origin, NULL, RX_CODE_LIMIT_EXCEEDED,
                  "`ranks` is %" PRId64 ", which passes the limit of %d (RX_MAX_RUN_RANKS)",
                  ranks->value, RX_MAX_RUN_RANKS);
        rx_abandon();
    }
    return ranks->given ? (int)ranks->value : 1;
}

/* NULL where all ranks have the same. */
static const rx_json *inputs_by_rank(const rx_call_space *space, const rx_json *inputs,
                                     const rx_integer_option *ranks) {
    if (!ranks->given || !rx_json_is(inputs, RX_JSON_ARRAY))
        return NULL;
    if (inputs->count != (size_t)ranks->value) {
        rx_json_reader reader = rx_reader_in(space, RX_CODE_INVALID_REQUEST);
        rx_json_complain(&reader, inputs, RX_CODE_INVALID_REQUEST,
                         "`inputs` has %zu items, but there are %" PRId64 " ranks", inputs->count,
                         ranks->value)
            ->hint = "an array holds the inputs of each rank; an object gives all ranks the same";
        rx_abandon();
    }
    return inputs;
}

rx_rank_inputs rx_gather_rank_inputs(const rx_call_space *space, const rx_model *model,
                                     const rx_input_offer *offer, const rx_integer_option *ranks,
                                     rx_run_report *report) {
    size_t count = (size_t)rx_rank_count(space, ranks), params = model->entry->body.params.count;
    rx_value *const **values = RX_NEW_ARRAY(space->arena, rx_value *const *, count);
    const rx_json **sources = RX_NEW_ARRAY(space->arena, const rx_json *, (params * count));
    const rx_json *next = rx_json_first(inputs_by_rank(space, offer->json, ranks));
    bool shared = !next;
    rx_input_offer own = *offer;
    for (size_t rank = 0; rank < count; rank++) {
        if (!shared) {
            own.json = next;
            next = rx_json_next(next);
        }
        values[rank] =
            shared && rank > 0 ? values[0] : rx_gather_inputs(space, model, &own, report);
        for (size_t i = 0; i < params; i++)
            sources[rank * params + i] = report->input_sources[i];
    }
    report->input_sources = sources;
    return values;
}
