#include <string.h>

#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "service/protocol/protocol.h"
#include "service/replies/reply.h"

static void put_source(rx_text *out, const rx_exported_from *source) {
    if (!source->file)
        return;
    rx_json_open_member(out, "source", '{');
    rx_json_string_member(out, "file", source->file);
    rx_json_int_member(out, "line", (int64_t)source->line);
    rx_json_string_member(out, "text", source->text);
    rx_json_close(out, '}');
}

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
    rx_json_string_member(out, "module", diagnostic->location.exported_from.module);
    put_source(out, &diagnostic->location.exported_from);
    if (diagnostic->has_rank)
        rx_json_int_member(out, "rank", diagnostic->rank);
    rx_json_string_member(out, "hint", diagnostic->hint);
    rx_json_close(out, '}');
}

void rx_put_diagnostics(rx_text *out, const rx_diagnostics *diagnostics) {
    rx_json_open(out, '[');
    for (size_t i = 0; i < diagnostics->list.count; i++)
        put_diagnostic(out, diagnostics->list.items[i]);
    rx_json_close(out, ']');
}

static void put_json_reply(rx_job *job, rx_text *out, bool whole) {
    const rx_diagnostics *diagnostics = &job->diagnostics;
    rx_json_open(out, '{');
    rx_json_bool_member(out, "ok", rx_is_sound(&job->space));
    rx_json_key(out, "diagnostics");
    rx_put_diagnostics(out, diagnostics);
    if (diagnostics->dropped)
        rx_json_int_member(out, "diagnostics_left_out", (int64_t)diagnostics->dropped);
    if (*job->pipeline.source.id)
        rx_json_string_member(out, "id", job->pipeline.source.id);
    if (rx_speaks_protocol(job))
        rx_put_protocol_error(job, out);
    else if (whole)
        job->action->put_json(job, out);
    rx_text_add(out, "}\n");
}

/* Diagnostics come last, where a terminal leaves them in view. */
static void put_text_reply(rx_job *job, rx_text *out, bool whole) {
    rx_text draft = {.arena = &job->arena, .limit = out->limit, .limit_name = out->limit_name};
    if (whole)
        job->action->put_text(job, &draft);
    if (draft.length && job->diagnostics.list.count)
        rx_text_add(&draft, "\n");
    rx_print_diagnostics(&draft, &job->diagnostics);
    /* Pieces that are harmless alone may make a command together, so the whole is looked at. */
    rx_print_safely(out, draft.data, draft.length);
}

/* Text that was pasted from a page or a chat may look right and not be. */
static void point_out_invisible_characters(rx_diagnostic *error) {
    static const char *const characters[][2] = {
        {"\u00a0", "this has a non-breaking space (U+00A0), which looks like a plain one"},
        {"\u200b", "this has a zero-width space (U+200B), which cannot be seen"},
        {"\ufeff", "this has a byte-order mark (U+FEFF), which cannot be seen"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(characters); i++)
        if (strstr(error->message, characters[i][0]) ||
            (error->hint && strstr(error->hint, characters[i][0])))
            error->hint = characters[i][1];
}

const char *rx_put_reply(rx_job *job, rx_text *out, bool whole) {
    for (size_t i = 0; i < job->diagnostics.list.count; i++)
        if (job->diagnostics.list.items[i]->severity == RX_ERROR)
            point_out_invisible_characters(job->diagnostics.list.items[i]);
    whole = whole && job->action;
    if (job->format == RX_REPLY_TEXT && !rx_speaks_protocol(job)) {
        put_text_reply(job, out, whole);
        return "text/plain; charset=utf-8";
    }
    bool may_be_file = whole && job->action->put_file && rx_is_sound(&job->space);
    const char *content_type = may_be_file ? job->action->put_file(job, out) : NULL;
    if (content_type)
        return content_type;
    put_json_reply(job, out, whole);
    return "application/json";
}
