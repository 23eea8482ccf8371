#ifndef RX_SERVICE_REPLIES_RESULT_KEYS_H
#define RX_SERVICE_REPLIES_RESULT_KEYS_H

#include "service/job.h"

/* What the columns of the output `name` stand for, or NULL. */
const rx_tensor *rx_result_keys(const rx_job *job, const char *name, const rx_value *value);
/* The result of a run as JSON, with the names and keys of its outputs. */
void rx_put_result(rx_job *job, rx_text *out, const rx_value *result);

#endif
