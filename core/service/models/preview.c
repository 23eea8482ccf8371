/* Actions that read the options of a run and do nothing, so that the caller of the service learns
 * the time limit of a request that still waits for its turn. */
#include "service/protocol/protocol.h"

static void do_nothing(rx_job *job) {
    (void)job;
}

static void put_nothing(rx_job *job, rx_text *out) {
    (void)job;
    (void)out;
}

static const char *put_empty_object(rx_job *job, rx_text *out) {
    (void)job;
    rx_text_add(out, "{}");
    return "application/json";
}

const rx_service_action rx_preview_action = {"preview", do_nothing, put_nothing, put_nothing};
const rx_service_action rx_protocol_preview_action = {
    "v2-preview", do_nothing, .put_file = put_empty_object,
    .unpack_protocol = rx_unpack_protocol_request};
