#include "service/requests/bundle.h"

#include <ctype.h>
#include <string.h>

#include "formats/encodings.h"
#include "formats/json/scan.h"
#include "formats/json/values.h"
#include "formats/onnx/onnx.h"
#include "formats/text/text.h"
#include "formats/tvmscript/tvmscript.h"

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

static void unpack_file(rx_bundle *bundle, const rx_json_reader *reader, rx_bytes bytes,
                        bool is_module);

static void take_json_module(rx_bundle *bundle, const rx_json_reader *reader, const rx_json *json) {
    if (bundle->format != RX_NO_MODULE)
        rx_json_fail(reader, json, "the request has two modules");
    if (json->kind == RX_JSON_STRING) {
        unpack_file(bundle, reader, rx_json_string_bytes(json), true);
        return;
    }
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

static bool looks_like_file_name(rx_bytes bytes) {
    enum { LONGEST_PATH = 256 };
    const char *text = bytes.data;
    for (size_t i = 0; i < bytes.size; i++)
        if (i == LONGEST_PATH || !text[i] ||
            !(isalnum((unsigned char)text[i]) || strchr("@._-/~", text[i])))
            return false;
    const char *dot = bytes.size ? memrchr(text, '.', bytes.size) : NULL;
    return dot && dot + 2 < text + bytes.size && isalpha((unsigned char)dot[1]) &&
           isalpha((unsigned char)dot[2]);
}

void rx_reject_foreign_file(rx_arena *arena, rx_bytes bytes) {
    static const char *const files[][2] = {
        {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or a .npz file; send ONNX, "
                       ".npy or safetensors"},
        {"\x80\x02", "a Python pickle; send ONNX, .npy or safetensors"},
        {"\x80\x04", "a Python pickle; send ONNX, .npy or safetensors"},
        {"\x1f\x8b\x08", "a gzip file, and only a whole body may be compressed"},
        {"\x93NUMPY", "a .npy file, which is a tensor and no module"},
        {"GGUF", "a GGUF file; send ONNX"},
        {"version https://git-lfs",
         "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"},
        {"<!DOCTYPE", "a web page; the download may have failed"},
        {"<html", "a web page; the download may have failed"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(files); i++)
        if (bytes.size >= strlen(files[i][0]) &&
            strncasecmp(bytes.data, files[i][0], strlen(files[i][0])) == 0)
            rx_throw(RX_CODE_INVALID_REQUEST, "this is %s", files[i][1]);
    if (looks_like_file_name(bytes))
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "`%s` is the name of a file, not its content; curl sends that with `--data-binary "
                 "@FILE` or `-F NAME=@FILE`",
                 rx_string_copy(arena, bytes.data, bytes.size));
}

/* A file of its own: ONNX, JSON or a program as text. With `is_module`, that is no envelope. */
static void unpack_file(rx_bundle *bundle, const rx_json_reader *reader, rx_bytes bytes,
                        bool is_module) {
    rx_bytes text = rx_text_as_utf8(reader->arena, bytes);
    const rx_json *json;
    if (starts_like_json(text)) {
        json = rx_json_parse(reader->arena, text, reader->diagnostics);
    } else if (rx_looks_like_program(text)) {
        json = rx_translate_program(reader->arena, text, reader->diagnostics);
    } else if (rx_looks_like_tvmscript(text)) {
        json = rx_translate_tvmscript(reader->arena, text, reader->diagnostics);
    } else {
        rx_reject_foreign_file(reader->arena, text);
        if (rx_looks_like_onnx(bytes)) {
            bundle->format = RX_ONNX_MODULE;
            bundle->module = bytes;
            return;
        }
        json = rx_json_parse(reader->arena, text, reader->diagnostics);
    }
    if (json->kind == RX_JSON_STRING)
        rx_json_fail(reader, json,
                     "the JSON is one string, not an object; it may have been encoded twice");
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

bool rx_is_reserved_part(const char *name) {
    return strcmp(name, "module") == 0 || strcmp(name, "request") == 0 ||
           strcmp(name, "weights") == 0;
}

void rx_unpack_parts(rx_bundle *bundle, rx_arena *arena, rx_parts parts,
                     rx_diagnostics *diagnostics) {
    rx_json_reader reader = {arena, diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    rx_table by_name = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const rx_part *part = &parts.items[i];
        if (!rx_is_reserved_part(part->name))
            RX_PUSH(arena, &bundle->files, *part);
        else if (rx_table_get(&by_name, part->name))
            rx_throw(RX_CODE_INVALID_REQUEST, "the part `%s` is sent twice", part->name);
        else
            rx_table_set(&by_name, arena, part->name, &part->content);
    }
    const rx_bytes *module = rx_table_get(&by_name, "module"),
                   *weights = rx_table_get(&by_name, "weights");
    const rx_bytes *request = rx_table_get(&by_name, "request");
    if (weights)
        bundle->weights = *weights;
    if (module)
        unpack_file(bundle, &reader, *module, true);
    if (request) {
        rx_reject_foreign_file(arena, *request);
        take_envelope(bundle, &reader,
                      rx_json_parse(arena, rx_text_as_utf8(arena, *request), diagnostics));
    }
}
