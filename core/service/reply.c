#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "service/job.h"

static void put_diagnostic(rx_text *out, const rx_diagnostic *diagnostic) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "severity", rx_severity_name(diagnostic->severity));
    rx_json_string_member(out, "code", rx_code_name(diagnostic->code));
    rx_json_string_member(out, "message", diagnostic->message);
    rx_json_string_member(out, "path", diagnostic->location.path);
    if (diagnostic->location.line) {
        rx_json_int_member(out, "line", (int64_t)diagnostic->location.line);
        rx_json_int_member(out, "column", (int64_t)diagnostic->location.column);
    }
    rx_json_string_member(out, "function", diagnostic->function);
    rx_json_string_member(out, "binding", diagnostic->binding);
    rx_json_string_member(out, "op", diagnostic->op);
    rx_json_string_member(out, "node", diagnostic->node);
    rx_json_string_member(out, "hint", diagnostic->hint);
    rx_json_close(out, '}');
}

static void put_json_reply(rx_job *job, rx_text *out, bool whole) {
    const rx_diagnostics *diagnostics = &job->diagnostics;
    rx_json_open(out, '{');
    rx_json_bool_member(out, "ok", rx_job_is_sound(job));
    rx_json_open_member(out, "diagnostics", '[');
    for (size_t i = 0; i < diagnostics->list.count; i++)
        put_diagnostic(out, diagnostics->list.items[i]);
    rx_json_close(out, ']');
    if (diagnostics->dropped)
        rx_json_int_member(out, "diagnostics_left_out", (int64_t)diagnostics->dropped);
    if (*job->id)
        rx_json_string_member(out, "id", job->id);
    if (whole)
        job->action->put_json(job, out);
    rx_text_add(out, "}\n");
}

/* Diagnostics come last, where a terminal leaves them in view. */
static void put_text_reply(rx_job *job, rx_text *out, bool whole) {
    if (whole)
        job->action->put_text(job, out);
    if (out->length && job->diagnostics.list.count)
        rx_text_add(out, "\n");
    rx_print_diagnostics(out, &job->diagnostics);
}

const char *rx_put_reply(rx_job *job, rx_text *out, bool whole) {
    whole = whole && job->action;
    if (job->format == RX_REPLY_TEXT) {
        put_text_reply(job, out, whole);
        return "text/plain; charset=utf-8";
    }
    bool may_be_file = whole && job->action->put_file && rx_job_is_sound(job);
    const char *content_type = may_be_file ? job->action->put_file(job, out) : NULL;
    if (content_type)
        return content_type;
    put_json_reply(job, out, whole);
    return "application/json";
}
