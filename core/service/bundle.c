#include "service/bundle.h"

#include <string.h>

#include "formats/json/scan.h"
#include "formats/json/values.h"
#include "formats/onnx/onnx.h"

static rx_module_format format_of(const rx_json *json) {
    if (rx_json_get(json, "nodes") &&
        (rx_json_get(json, "root_index") || rx_json_get(json, "root")))
        return RX_TVM_MODULE;
    if (rx_json_get(json, "onnx"))
        return RX_ONNX_MODULE;
    return rx_json_get(json, "functions") || rx_json_is(rx_json_get(json, "format"), RX_JSON_NUMBER)
               ? RX_JSON_MODULE
               : RX_NO_MODULE;
}

static void take_json_module(rx_bundle *bundle, const rx_json_reader *reader, const rx_json *json) {
    if (bundle->format != RX_NO_MODULE)
        rx_json_fail(reader, json, "the request has two modules");
    rx_json_expect(reader, json, RX_JSON_OBJECT);
    bundle->format = format_of(json) == RX_NO_MODULE ? RX_JSON_MODULE : format_of(json);
    bundle->module_json = json;
    bundle->module = rx_json_text(json);
    if (bundle->format == RX_ONNX_MODULE) {
        rx_json_expect_object(reader, json, RX_KEYS("onnx"), "an ONNX module");
        bundle->module = rx_json_read_base64(reader, rx_json_get(json, "onnx"));
    }
}

static void take_envelope(rx_bundle *bundle, const rx_json_reader *reader, const rx_json *json) {
    bundle->envelope = rx_json_expect(reader, json, RX_JSON_OBJECT);
    if (rx_json_given(json, "module"))
        take_json_module(bundle, reader, rx_json_get(json, "module"));
}

static bool starts_like_json(rx_bytes bytes) {
    const char *limit = (const char *)bytes.data + bytes.size;
    const char *first = rx_json_skip_blanks(bytes.data, limit);
    return first < limit && (*first == '{' || *first == '[');
}

/* A file of its own: an ONNX model, or JSON. With `is_module`, that is no envelope. */
static void unpack_file(rx_bundle *bundle, const rx_json_reader *reader, rx_bytes bytes,
                        bool is_module) {
    if (!starts_like_json(bytes) && rx_looks_like_onnx(bytes)) {
        bundle->format = RX_ONNX_MODULE;
        bundle->module = bytes;
        return;
    }
    const rx_json *json = rx_json_parse(reader->arena, bytes, reader->diagnostics);
    if (!is_module && format_of(json) == RX_NO_MODULE) {
        take_envelope(bundle, reader, json);
        return;
    }
    take_json_module(bundle, reader, json);
    if (bundle->format != RX_ONNX_MODULE)
        bundle->module = bytes;
}

void rx_unpack_body(rx_bundle *bundle, rx_arena *arena, rx_bytes body,
                    rx_diagnostics *diagnostics) {
    rx_json_reader reader = {arena, diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    if (rx_is_container(body))
        rx_unpack_parts(bundle, arena, rx_read_container(arena, body), diagnostics);
    else if (body.size > 0)
        unpack_file(bundle, &reader, body, false);
}

void rx_unpack_parts(rx_bundle *bundle, rx_arena *arena, rx_parts parts,
                     rx_diagnostics *diagnostics) {
    rx_json_reader reader = {arena, diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    const rx_part *request = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        const rx_part *part = &parts.items[i];
        if (strcmp(part->name, "module") == 0)
            unpack_file(bundle, &reader, part->content, true);
        else if (strcmp(part->name, "request") == 0)
            request = part;
        else if (strcmp(part->name, "weights") == 0)
            bundle->weights = part->content;
        else
            RX_PUSH(arena, &bundle->files, *part);
    }
    if (request)
        take_envelope(bundle, &reader, rx_json_parse(arena, request->content, diagnostics));
}
