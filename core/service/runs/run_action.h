/* Between the parts of the reply to a run. */
#ifndef RX_SERVICE_RUNS_RUN_ACTION_H
#define RX_SERVICE_RUNS_RUN_ACTION_H

#include <string.h>

#include "formats/tensor_files.h"
#include "service/job.h"

void rx_put_profile(rx_job *job, rx_text *out);
void rx_print_profile(rx_job *job, rx_text *out);
void rx_put_module_times(rx_job *job, rx_text *out);
void rx_print_module_times(rx_job *job, rx_text *out);

const char *rx_result_name(const rx_job *job);
/* NULL unless the result is a tuple of named outputs. */
const char *const *rx_result_field_names(rx_job *job);
/* The result, with tuples flattened as `NAME.0`, and then what is watched. */
rx_named_tensors rx_result_tensors(rx_job *job);
const char *rx_put_result_file(rx_job *job, rx_text *out);

static inline bool rx_wants_base64(const rx_job *job) {
    const rx_string_option *encoding = &job->options.reply.encoding;
    return encoding->given && strcmp(encoding->value, "base64") == 0;
}

#endif
