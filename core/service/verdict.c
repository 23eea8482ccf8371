#include "service/verdict.h"

#include <string.h>

#include "formats/json/writer.h"

static bool is_allowed(const rx_json *allow, rx_code code) {
    RX_EACH_STRING (name, allow)
        if (strcmp(rx_json_string(name), rx_code_name(code)) == 0)
            return true;
    return false;
}

void rx_judge_model(rx_job *job) {
    if (!rx_json_is_true(job->options.strict))
        return;
    for (size_t i = 0; i < job->diagnostics.list.count; i++) {
        rx_diagnostic *diagnostic = job->diagnostics.list.items[i];
        if (diagnostic->severity == RX_WARNING && !is_allowed(job->options.allow, diagnostic->code))
            diagnostic->severity = RX_ERROR;
    }
}

void rx_put_requirements(rx_job *job, const rx_function *function, rx_text *out) {
    (void)job;
    (void)function;
    rx_json_open_member(out, "requires", '[');
    rx_json_close(out, ']');
}
