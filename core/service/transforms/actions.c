/* The actions that apply passes and list them. */
#include "service/checks/inspect.h"
#include "service/transforms/passes.h"

static void transform(rx_job *job) {
    const rx_json *passes = job->options.rewriting.passes;
    if (!passes && job->format == RX_REPLY_TVMSCRIPT) {
        rx_infer_model(&job->pipeline);
        return;
    }
    if (!passes)
        rx_throw(RX_CODE_INVALID_REQUEST, "the request has no `passes`; GET /v1/passes lists them");
    rx_check_passes(&job->space, passes);
    rx_infer_model(&job->pipeline);
    rx_apply_passes(&job->space, job->pipeline.model, passes);
}

const rx_service_action rx_transform_action = {"transform", transform, rx_put_module,
                                               rx_put_program, rx_put_graph};

static void put_passes(rx_job *job, rx_text *out) {
    if (rx_is_sound(&job->space))
        rx_put_passes(out);
}

static void print_passes(rx_job *job, rx_text *out) {
    if (rx_is_sound(&job->space))
        rx_print_passes(out);
}

const rx_service_action rx_passes_action = {"passes", rx_reject_module, put_passes, print_passes};
