/* An envelope read on its own, for a client that must tell its faults from those of a model. */
#include <string.h>

#include "formats/encodings.h"
#include "formats/json/writer.h"
#include "relax/files.h"
#include "service/replies/reply.h"
#include "service/requests/bundle.h"
#include "service/requests/options.h"

typedef struct reading {
    rx_bytes file;
    bool is_envelope;
    rx_arena arena;
    rx_diagnostics diagnostics;
    rx_failure failure;
    rx_text out;
} reading;

/* Our reader takes NaN and the infinities without their quotes too, and others do not. */
static void put_standard(rx_text *out, const rx_json *json, bool is_envelope) {
    rx_bytes text = rx_json_text(json);
    const char *start = text.data;
    double number;
    if (json->kind == RX_JSON_ARRAY || json->kind == RX_JSON_OBJECT) {
        rx_json_open(out, *start);
        RX_JSON_EACH (item, json) {
            if (item->key)
                rx_json_key(out, item->key);
            if (is_envelope && rx_is_one_of(item->key, RX_KEYS("module", "inputs")))
                rx_json_put_null(out);
            else
                put_standard(out, item, false);
        }
        rx_json_close(out, start[text.size - 1]);
    } else if (rx_json_non_finite(start, start + text.size, &number)) {
        rx_json_put_double(out, number);
    } else {
        rx_json_put_raw(out, start, text.size);
    }
}

static void read_fields(void *argument) {
    reading *work = argument;
    rx_json_reader reader = {&work->arena, &work->diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    rx_reject_foreign_file(&work->arena, work->file);
    const rx_json *json =
        rx_json_parse(&work->arena, rx_text_as_utf8(&work->arena, work->file), &work->diagnostics);
    rx_json_expect(&reader, json, RX_JSON_OBJECT);
    if (work->is_envelope)
        rx_read_options_from(&reader, json, &(rx_options){0});
    put_standard(&work->out, json, work->is_envelope);
}

static void put_faults(void *argument) {
    reading *work = argument;
    work->out.length = 0;
    rx_report_failure(&work->diagnostics, NULL, &work->failure);
    rx_put_diagnostics(&work->out, &work->diagnostics);
}

static rx_status read_object(rx_bytes file, bool is_envelope, rx_receiver *receive, void *user) {
    reading work = {file, is_envelope, .diagnostics.arena = &work.arena, .out.arena = &work.arena};
    rx_failure second_failure;
    rx_status status = RX_NO_MEMORY;
    if (rx_guard(read_fields, &work, &work.failure) ||
        rx_guard(put_faults, &work, &second_failure)) {
        status = rx_diagnostics_status(&work.diagnostics);
        receive(user, (rx_bytes){work.out.data, work.out.length});
    }
    rx_arena_free(&work.arena);
    return status;
}

rx_status rx_read_envelope(rx_bytes envelope, rx_receiver *receive, void *user) {
    return read_object(envelope, true, receive, user);
}

rx_status rx_read_json_object(rx_bytes file, rx_receiver *receive, void *user) {
    return read_object(file, false, receive, user);
}
