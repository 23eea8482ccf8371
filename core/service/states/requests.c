#include "service/states/requests.h"

#include <inttypes.h>
#include <string.h>

#include "formats/json/writer.h"
#include "service/protocol/protocol.h"
#include "service/states/stepping.h"

void rx_service_keep_states(rx_service *service, const rx_state_keeper *keeper) {
    service->keeper = *keeper;
}

static const rx_state_keeper *keeper_of(const rx_job *job) {
    if (!job->service->keeper.create)
        rx_throw(RX_CODE_UNSUPPORTED, "this service keeps no states");
    return &job->service->keeper;
}

static void refuse_if(bool is_given, const char *option, const char *reason) {
    if (is_given)
        rx_throw(RX_CODE_INVALID_REQUEST, "a request with a state cannot have %s: %s", option,
                 reason);
}

static void borrow(rx_job *job, rx_state_terms terms) {
    const rx_state_keeper *keeper = keeper_of(job);
    const rx_integer_option *step = &job->options.running.step;
    if (step->value < 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "`step` is %" PRId64 ", and cannot be negative",
                 step->value);
    terms.step = step->given ? step->value : -1;
    job->state = (rx_held_state){keeper, keeper->borrow(keeper->user, &terms)};
    if (!job->state.loan)
        rx_throw(RX_CODE_UNKNOWN_MODEL, "the state is not to be had");
}

static void borrow_named(rx_job *job, rx_state_use use) {
    const rx_reading_options *asked = &job->options.reading;
    const char *fixed = "it keeps the one that it was made with";
    refuse_if(asked->model.given || job->bundle.format != RX_NO_MODULE, "a model", fixed);
    refuse_if(asked->function.given, "`function`", fixed);
    refuse_if(asked->carry, "`carry`", fixed);
    borrow(job, (rx_state_terms){job->options.running.state.value, .use = use});
}

static void require_carry(const rx_job *job, const char *remedy) {
    if (rx_carried_count(job->pipeline.model) == 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "nothing is carried from one run to the next: %s",
                 remedy);
}

/* ---- Runs ---- */

/* The request's own options take the place of the state's. */
static void adopt_options(rx_job *job) {
    rx_state_origin origin = rx_origin_of_state(&job->state);
    rx_json_reader reader = rx_reader_in(&job->space, RX_CODE_INVALID_REQUEST);
    if (origin.envelope.size) {
        job->options = (rx_options){0};
        rx_read_options_from(
            &reader, rx_json_parse(&job->arena, origin.envelope, &job->diagnostics), &job->options);
        rx_read_request_options(&reader, job->bundle.envelope, &job->query, &job->options,
                                &job->format);
    }
    job->options.reading.model =
        (rx_string_option){true, origin.model_id, job->options.running.state.origin};
}

static rx_state_terms terms_of_sequence(rx_job *job) {
    const rx_protocol_request *asked = job->protocol;
    const char *id =
        rx_format(&job->arena, "%s/%s", job->options.reading.model.value, asked->sequence);
    return (rx_state_terms){id, true, asked->ends_sequence ? RX_STATE_FINISH : RX_STATE_ADVANCE};
}

void rx_open_state_of_run(rx_job *job) {
    const rx_running_options *running = &job->options.running;
    bool is_sequence = job->protocol && job->protocol->sequence;
    if (!is_sequence && !running->state.given) {
        if (job->options.reading.carry || running->step.given)
            rx_throw(RX_CODE_INVALID_REQUEST, "`%s` needs a `state`, which POST /v1/states makes",
                     running->step.given ? "step" : "carry");
        return;
    }
    const char *word = rx_json_string(running->inputs);
    refuse_if(running->ranks.given, "`ranks`", "each rank would need one of its own");
    refuse_if(job->options.debugging.stop_at.given, "`stop_at`", "use `watch`");
    refuse_if(word && strcmp(word, "random") == 0, "random inputs", "they would not fit it");
    job->pipeline.source.carries = true;
    if (!is_sequence) {
        borrow_named(job, RX_STATE_ADVANCE);
        adopt_options(job);
        return;
    }
    refuse_if(job->options.reading.carry, "`carry`", "a sequence has that of the stored model");
    if (!job->protocol->starts_sequence) {
        borrow(job, terms_of_sequence(job));
        memcpy(job->pipeline.source.id, rx_origin_of_state(&job->state).model_id, RX_ID_SIZE);
    }
}

rx_rank_inputs rx_gather_with_state(rx_job *job, const rx_input_offer *offer) {
    const rx_model *model = job->pipeline.model;
    require_carry(job, "a sequence needs a model that was stored with `carry`");
    rx_value **inputs = rx_gather_inputs(&job->space, model, offer, job->pipeline.report);
    if (!job->state.loan) {
        rx_state_origin origin = {job->pipeline.source.id, .tensor_count = rx_carried_count(model)};
        job->state = rx_create_state(keeper_of(job), terms_of_sequence(job), &origin);
    }
    rx_begin_step(&job->space, model, &job->state, inputs);
    return RX_COPY_ARRAY(&job->arena, rx_value *const *, &inputs, 1);
}

/* ---- The action that makes one ---- */

static rx_held_state make_new(rx_job *job) {
    rx_pipeline *pipeline = &job->pipeline;
    if (!job->options.reading.model.given)
        rx_throw(
            RX_CODE_INVALID_REQUEST,
            "a state needs the `model` that it is of, which must be stored, or a `state` to copy");
    pipeline->source.carries = true;
    rx_infer_model(pipeline);
    rx_stop_on_error(&job->space);
    require_carry(job, "give `carry`, or store the model with it");
    rx_state_origin origin = {pipeline->source.id, rx_stored_envelope(&job->arena, &job->options),
                              rx_carried_count(pipeline->model)};
    return rx_create_state(keeper_of(job), (rx_state_terms){0}, &origin);
}

static rx_held_state make_copy(rx_job *job) {
    refuse_if(rx_stored_envelope(&job->arena, &job->options).size, "options for the model",
              "a copy has those of its original");
    borrow_named(job, RX_STATE_READ);
    memcpy(job->pipeline.source.id, rx_origin_of_state(&job->state).model_id, RX_ID_SIZE);
    return rx_duplicate_state(&job->state);
}

static void make_state(rx_job *job) {
    if (job->options.running.inputs)
        rx_throw(RX_CODE_INVALID_REQUEST, "a state takes its first `inputs` in its first run");
    job->state = job->options.running.state.given ? make_copy(job) : make_new(job);
}

static void put_state(rx_job *job, rx_text *out) {
    if (!rx_is_sound(&job->space))
        return;
    rx_json_string_member(out, "state", job->state.loan->id);
    rx_json_int_member(out, "step", job->state.loan->step);
}

static void print_state(rx_job *job, rx_text *out) {
    if (rx_is_sound(&job->space))
        rx_text_printf(out, "%s\n", job->state.loan->id);
}

const rx_service_action rx_state_action = {"state", make_state, put_state, print_state,
                                           .purpose = RX_TO_RUN};
