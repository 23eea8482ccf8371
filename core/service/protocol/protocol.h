/* The Open Inference Protocol, as actions on stored models. */
#ifndef RX_SERVICE_PROTOCOL_PROTOCOL_H
#define RX_SERVICE_PROTOCOL_PROTOCOL_H

#include "service/job.h"

#define RX_PROTOCOL_LENGTH_HEADER "Inference-Header-Content-Length"

/* What a request for an inference says, beside its inputs. */
typedef struct rx_protocol_request {
    const rx_json *id, *outputs;
    bool binary_outputs; /* unless an output says otherwise */
    bool is_raw;         /* it has no JSON, and `raw` holds the elements of the one input */
    rx_bytes raw;
} rx_protocol_request;

extern const rx_service_action rx_protocol_infer_action, rx_protocol_metadata_action,
    rx_protocol_config_action;

/* "FP32". Throws for a dtype that the protocol lacks; `owner` names the tensor. */
const char *rx_protocol_datatype(rx_dtype dtype, const char *owner);
/* Fills the job's `protocol` and `tensors`. */
void rx_unpack_protocol_request(rx_job *job);
/* Fills the job's `tensors` from a raw request, once the model is known. */
void rx_read_raw_input(rx_job *job);
/* A flag among the `parameters` of a request or of one of its tensors. */
bool rx_protocol_flag(rx_job *job, const rx_json *owner, const char *name, bool fallback);
/* The member `error`, which is all that the protocol's clients read of a failure. */
void rx_put_protocol_error(rx_job *job, rx_text *out);

#endif
