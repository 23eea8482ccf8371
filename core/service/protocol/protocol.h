/* The Open Inference Protocol, as actions on stored models. */
#ifndef RX_SERVICE_PROTOCOL_PROTOCOL_H
#define RX_SERVICE_PROTOCOL_PROTOCOL_H

#include "formats/tensor_files.h"
#include "service/job.h"

#define RX_PROTOCOL_LENGTH_HEADER "Inference-Header-Content-Length"

/* What a request for an inference says. */
typedef struct rx_protocol_request {
    const rx_json *id, *outputs;
    bool binary_outputs; /* unless an output says otherwise */
    bool is_raw;         /* it has no JSON, and `raw` holds the elements of the one input */
    rx_bytes raw;
    rx_named_tensors inputs;
    const char *sequence; /* Triton's `sequence_id`, as text; or NULL */
    bool starts_sequence, ends_sequence;
} rx_protocol_request;

/* "FP32". Throws for a dtype that the protocol lacks; `owner` names the tensor. */
const char *rx_protocol_datatype(rx_dtype dtype, const char *owner);
/* Fills the job's `protocol`. */
void rx_unpack_protocol_request(rx_job *job);
/* Its inputs, once the model is known, which a raw request needs. */
const rx_named_tensors *rx_protocol_inputs(rx_job *job);
/* A flag among the `parameters` of a request or of one of its tensors. */
bool rx_protocol_flag(rx_job *job, const rx_json *owner, const char *name, bool fallback);
/* The member `error`, which is all that the protocol's clients read of a failure. */
void rx_put_protocol_error(rx_job *job, rx_text *out);

#endif
