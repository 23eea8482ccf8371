/* A request of the Open Inference Protocol: JSON, and after it the bytes of binary inputs. Fields
 * that are not known are passed over, since each client adds its own. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/values.h"
#include "service/protocol/protocol.h"

static const struct {
    const char *name;
    rx_dtype dtype;
} datatypes[] = {
    {"BOOL", RX_BOOL},     {"UINT8", RX_UINT8},        {"UINT16", RX_UINT16}, {"UINT32", RX_UINT32},
    {"UINT64", RX_UINT64}, {"INT8", RX_INT8},          {"INT16", RX_INT16},   {"INT32", RX_INT32},
    {"INT64", RX_INT64},   {"FP16", RX_FLOAT16},       {"BF16", RX_BFLOAT16}, {"FP32", RX_FLOAT32},
    {"FP64", RX_FLOAT64},  {"BYTES", RX_DTYPE_STRING},
};

const char *rx_protocol_datatype(rx_dtype dtype, const char *owner) {
    for (size_t i = 0; i < RX_COUNT_OF(datatypes); i++)
        if (datatypes[i].dtype == dtype)
            return datatypes[i].name;
    rx_throw(RX_CODE_UNSUPPORTED, "the Open Inference Protocol has no datatype for `%s` (%s)",
             owner, dtype == RX_DTYPE_UNKNOWN ? "not known before a run" : rx_dtype_name(dtype));
}

static rx_dtype read_datatype(const rx_json_reader *reader, const rx_json *json) {
    const char *name = rx_json_expect_string(reader, json);
    for (size_t i = 0; i < RX_COUNT_OF(datatypes); i++)
        if (strcmp(datatypes[i].name, name) == 0)
            return datatypes[i].dtype;
    rx_json_expected(reader, json,
                     "BOOL, INT8 to INT64, UINT8 to UINT64, BF16, FP16 to FP64, or BYTES");
}

static const rx_json *parameter(const rx_json *owner, const char *name) {
    return rx_json_given(rx_json_get(owner, "parameters"), name);
}

bool rx_protocol_flag(rx_job *job, const rx_json *owner, const char *name, bool fallback) {
    rx_json_reader reader = rx_reader_in(&job->space, RX_CODE_INVALID_REQUEST);
    const rx_json *flag = parameter(owner, name);
    return flag ? rx_json_expect_bool(&reader, flag) : fallback;
}

/* To ignore one of these would be to answer another question than the one that was asked. */
static void reject_extensions(const rx_json_reader *reader, const rx_json *owner) {
    static const char *const names[] = {"shared_memory_region", "classification"};
    for (size_t i = 0; i < RX_COUNT_OF(names); i++) {
        const rx_json *given = parameter(owner, names[i]);
        int64_t value;
        if (given && !(rx_json_to_int(given, &value) && value == 0))
            rx_json_fail(reader, given, "the parameter `%s` is not supported", names[i]);
    }
}

static void take_bytes(const rx_json_reader *reader, const rx_json *size_json, rx_bytes *rest,
                       rx_named_tensor *input) {
    int64_t declared = rx_json_expect_int(reader, size_json);
    bool is_text = input->tensor.dtype == RX_DTYPE_STRING;
    size_t size = is_text && declared >= 0 ? (size_t)declared : rx_tensor_bytes(&input->tensor);
    if (declared < 0 || (uint64_t)declared != size)
        rx_json_fail(reader, size_json,
                     "the input `%s` is %s, which takes %zu bytes, but its `binary_data_size` is "
                     "%" PRId64,
                     input->name, rx_tensor_string(reader->arena, &input->tensor), size, declared);
    if (size > rest->size)
        rx_json_fail(reader, size_json, "the input `%s` takes %zu bytes, but the body has %zu left",
                     input->name, size, rest->size);
    input->tensor.data = (void *)rest->data;
    if (is_text)
        rx_read_counted_strings(reader->arena, (rx_bytes){rest->data, size}, input->name,
                                &input->tensor);
    *rest = (rx_bytes){(const char *)rest->data + size, rest->size - size};
    rx_check_bools(&input->tensor);
}

static rx_named_tensor read_input(const rx_json_reader *reader, const rx_json *json,
                                  rx_bytes *binary) {
    rx_json_expect(reader, json, RX_JSON_OBJECT);
    reject_extensions(reader, json);
    rx_named_tensor input = {
        rx_json_expect_string(reader, rx_json_require(reader, json, "name", "an input"))};
    rx_dtype dtype = read_datatype(reader, rx_json_require(reader, json, "datatype", "an input"));
    const rx_json *shape = rx_json_require(reader, json, "shape", "an input");
    const rx_json *data = rx_json_given(json, "data"), *size = parameter(json, "binary_data_size");
    if (!data == !size)
        rx_json_fail(reader, json, "the input `%s` needs one of `data` and `binary_data_size`",
                     input.name);
    input.tensor = data ? rx_json_read_data(reader, data, shape, dtype)
                        : rx_json_read_form(reader, shape, dtype);
    if (size)
        take_bytes(reader, size, binary, &input);
    return input;
}

static const rx_json *read_outputs(rx_job *job, const rx_json_reader *reader, const rx_json *json) {
    if (!json || rx_json_expect(reader, json, RX_JSON_ARRAY)->count == 0)
        return NULL;
    RX_JSON_EACH (output, json) {
        rx_json_expect(reader, output, RX_JSON_OBJECT);
        rx_json_expect_string(reader, rx_json_require(reader, output, "name", "an output"));
        rx_protocol_flag(job, output, "binary_data", false);
        reject_extensions(reader, output);
    }
    return json;
}

static size_t json_size(const rx_job *job, size_t body_size) {
    const char *text = rx_request_header(job->request, RX_PROTOCOL_LENGTH_HEADER);
    if (!text)
        return body_size;
    unsigned long long size = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || size > body_size)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 RX_PROTOCOL_LENGTH_HEADER " is `%s`, and must be from 0 to the body's %zu bytes",
                 text, body_size);
    return (size_t)size;
}

/* Triton's `timeout` is in microseconds, and 0 is none. */
static void read_timeout(rx_job *job, const rx_json_reader *reader, const rx_json *json) {
    int64_t micros = json ? rx_json_expect_int(reader, json) : 0;
    if (micros > 0)
        RX_PUSH(
            &job->arena, &job->query,
            (rx_pair){"timeout_ms", rx_format(&job->arena, "%" PRId64, (micros - 1) / 1000 + 1)});
}

/* As in Triton, 0 and "" are no sequence, and a number differs from its digits as a string. */
static void read_sequence(rx_job *job, const rx_json_reader *reader, const rx_json *request) {
    rx_protocol_request *asked = job->protocol;
    const rx_json *json = parameter(request, "sequence_id");
    const char *word = rx_json_string(json);
    if (json && !word) {
        rx_bytes digits = rx_json_text(rx_json_expect(reader, json, RX_JSON_NUMBER));
        word = rx_string_copy(&job->arena, digits.data, digits.size);
        if (word[strspn(word, "0123456789")])
            rx_json_expected(reader, json, "a string, or an integer that is not negative");
        word += strspn(word, "0");
    }
    if (word && strlen(word) > RX_MAX_SEQUENCE_ID_LENGTH)
        rx_json_fail(reader, json,
                     "`sequence_id` is longer than %d bytes (RX_MAX_SEQUENCE_ID_LENGTH)",
                     RX_MAX_SEQUENCE_ID_LENGTH);
    if (word && *word)
        asked->sequence = rx_format(&job->arena, "%s%s", rx_json_string(json) ? "\"" : "", word);
    asked->starts_sequence = rx_protocol_flag(job, request, "sequence_start", false);
    asked->ends_sequence = rx_protocol_flag(job, request, "sequence_end", false);
    if (!asked->sequence && (asked->starts_sequence || asked->ends_sequence))
        rx_throw(RX_CODE_INVALID_REQUEST, "the start or end of a sequence needs its `sequence_id`");
}

#define RAW_REQUEST "a request whose " RX_PROTOCOL_LENGTH_HEADER " is 0"

static const rx_node *only_input(const rx_job *job) {
    const rx_node_list *params = &job->pipeline.model->entry->body.params;
    if (params->count != 1)
        rx_throw(RX_CODE_INVALID_REQUEST, RAW_REQUEST " holds one input, and the model takes %zu",
                 params->count);
    return params->items[0];
}

/* The axis whose extent follows from the size, or -1. Throws if the type leaves more open. */
static int open_axis(rx_job *job, const rx_node *param) {
    const rx_type *type = param->type;
    int found = -1, count = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!rx_dim_is_int(type->shape[axis])) {
            found = axis;
            count++;
        }
    }
    bool has_elements = type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_PRIM;
    if (count > 1 || !has_elements || !rx_type_is_closed(type))
        rx_throw(RX_CODE_INVALID_REQUEST,
                 RAW_REQUEST
                 " needs a tensor with a dtype and at most one open extent, and `%s` is %s",
                 param->name, rx_type_string(&job->arena, type));
    return found;
}

static void read_raw_input(rx_job *job) {
    const rx_node *param = only_input(job);
    const rx_type *type = param->type;
    if (type->dtype == RX_DTYPE_STRING)
        rx_throw(RX_CODE_INVALID_REQUEST, RAW_REQUEST " cannot hold the strings of `%s`",
                 param->name);
    int open = open_axis(job, param);
    rx_protocol_datatype(type->dtype, param->name);
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = axis == open ? 1 : type->shape[axis]->value;
    rx_tensor tensor = rx_tensor_of(type->dtype, type->rank, shape);
    rx_bytes raw = job->protocol->raw;
    size_t unit = rx_tensor_bytes(&tensor);
    if (open >= 0 && unit > 0) {
        shape[open] = (int64_t)(raw.size / unit);
        tensor = rx_tensor_of(type->dtype, type->rank, shape);
    }
    if (rx_tensor_bytes(&tensor) != raw.size)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "the input `%s` is %s, which takes %s%zu bytes, but the body has %zu", param->name,
                 rx_type_string(&job->arena, type), open >= 0 ? "a multiple of " : "", unit,
                 raw.size);
    tensor.data = raw.size ? (void *)raw.data : rx_arena_buffer(&job->arena, 0);
    rx_check_bools(&tensor);
    RX_PUSH(&job->arena, &job->protocol->inputs, (rx_named_tensor){param->name, tensor});
}

const rx_named_tensors *rx_protocol_inputs(rx_job *job) {
    if (job->protocol->is_raw && job->protocol->inputs.count == 0)
        read_raw_input(job);
    return &job->protocol->inputs;
}

void rx_unpack_protocol_request(rx_job *job) {
    rx_json_reader reader = rx_reader_in(&job->space, RX_CODE_INVALID_REQUEST);
    rx_bytes body = rx_job_body(job);
    size_t size = json_size(job, body.size);
    rx_protocol_request *asked = job->protocol = RX_NEW(&job->arena, rx_protocol_request);
    if (size == 0 && rx_request_header(job->request, RX_PROTOCOL_LENGTH_HEADER)) {
        *asked = (rx_protocol_request){.binary_outputs = true, .is_raw = true, .raw = body};
        return;
    }
    if (body.size == 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "the request has no body");
    rx_bytes binary = {(const char *)body.data + size, body.size - size};
    const rx_json *json =
        rx_json_parse(&job->arena, (rx_bytes){body.data, size}, &job->diagnostics);
    rx_json_expect(&reader, json, RX_JSON_OBJECT);
    reject_extensions(&reader, json);
    read_timeout(job, &reader, parameter(json, "timeout"));
    read_sequence(job, &reader, json);

    asked->id = rx_json_given(json, "id");
    if (asked->id)
        rx_json_expect(&reader, asked->id, RX_JSON_STRING);
    asked->outputs = read_outputs(job, &reader, rx_json_given(json, "outputs"));
    asked->binary_outputs = rx_protocol_flag(job, json, "binary_data_output", false);
    const rx_json *inputs = rx_json_require(&reader, json, "inputs", "the request");
    RX_JSON_EACH (item, rx_json_expect(&reader, inputs, RX_JSON_ARRAY)) {
        rx_named_tensor input = read_input(&reader, item, &binary);
        RX_PUSH(&job->arena, &job->protocol->inputs, input);
    }
    if (binary.size)
        rx_throw(RX_CODE_INVALID_REQUEST, "the body ends with %zu bytes that no input claims",
                 binary.size);
}
