#include <math.h>
#include <string.h>

#include "formats/base64.h"
#include "formats/decimal.h"
#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "ir/module.h"
#include "tensor/strings.h"

/* Elements for which room is made at once. */
#define BATCH 64

static char *print_non_finite(char *out, double value) {
    *out++ = '"';
    out = stpcpy(out, rx_non_finite_name(value));
    *out++ = '"';
    return out;
}

static char *print_single(char *out, float value) {
    return isfinite(value) ? rx_print_float(out, value) : print_non_finite(out, value);
}

static char *print_element(char *out, rx_dtype dtype, const void *element) {
    float single;
    double real;
    switch (dtype) {
    case RX_FLOAT32:
        memcpy(&single, element, sizeof single);
        return print_single(out, single);
    case RX_FLOAT64:
        memcpy(&real, element, sizeof real);
        return isfinite(real) ? rx_print_double(out, real) : print_non_finite(out, real);
    case RX_BOOL:
        return stpcpy(out, *(const uint8_t *)element ? "true" : "false");
    case RX_UINT64:
        return rx_print_uint(out, (uint64_t)rx_load_int(dtype, element));
    default:
        if (rx_dtype_is(dtype, RX_FLOATS))
            return print_single(out, (float)rx_load_double(dtype, element));
        return rx_print_int(out, rx_load_int(dtype, element));
    }
}

static void put_one_element(rx_text *out, rx_dtype dtype, const void *element) {
    if (dtype == RX_DTYPE_STRING) {
        rx_bytes text = rx_string_at(element);
        rx_json_put_chars(out, text.data, text.size);
        return;
    }
    char digits[RX_DECIMAL_SIZE];
    rx_json_put_raw(out, digits, (size_t)(print_element(digits, dtype, element) - digits));
}

void rx_json_put_flat(rx_text *out, const rx_tensor *tensor) {
    rx_json_open(out, '[');
    for (int64_t i = 0, count = rx_tensor_count(tensor); i < count; i++)
        put_one_element(out, tensor->dtype, rx_tensor_element(tensor, i));
    rx_json_close(out, ']');
}

static void put_elements(rx_text *out, const rx_tensor *row_major) {
    const char *element = row_major->data;
    size_t size = rx_dtype_size(row_major->dtype);
    int64_t count = rx_tensor_count(row_major);
    for (int64_t done = 0; done < count;) {
        char batch[BATCH * RX_DECIMAL_SIZE], *at = batch;
        for (int i = 0; i < BATCH && done < count; i++, done++, element += size) {
            at = print_element(at, row_major->dtype, element);
            *at++ = ',';
        }
        rx_text_append(out, batch, (size_t)(at - batch) - (done == count));
    }
}

static rx_tensor in_row_major(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor) {
    /* A broadcast view may stand for more than any reply holds: learn that before copying it. */
    rx_text_reserve(out, (size_t)rx_tensor_count(tensor));
    return rx_tensor_is_row_major(tensor) ? *tensor : rx_row_major(cpu, tensor, tensor->dtype);
}

void rx_json_put_data_member(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor) {
    if (tensor->dtype == RX_DTYPE_STRING) {
        rx_json_key(out, "data");
        rx_json_put_flat(out, tensor);
        return;
    }
    rx_tensor dense = in_row_major(out, cpu, tensor);
    rx_json_open_member(out, "data", '[');
    put_elements(out, &dense);
    rx_json_close(out, ']');
    rx_release_scratch(cpu);
}

void rx_json_put_tensor_members(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor, bool base64) {
    rx_json_string_member(out, "dtype", rx_dtype_name(tensor->dtype));
    rx_json_key(out, "shape");
    rx_json_put_ints(out, tensor->shape, (size_t)tensor->rank);
    if (!tensor->data && rx_tensor_count(tensor) > 0) {
        rx_json_bool_member(out, "absent", true);
        return;
    }
    if (!base64 || tensor->dtype == RX_DTYPE_STRING) {
        rx_json_put_data_member(out, cpu, tensor);
        return;
    }
    rx_tensor dense = in_row_major(out, cpu, tensor);
    /* With room for the end of the reply, so that the text need not move again. */
    rx_text_reserve(out, rx_tensor_bytes(&dense) / 3 * 4 + 256);
    rx_json_open_member(out, "base64", '"');
    rx_base64_encode(out, (rx_bytes){dense.data, rx_tensor_bytes(&dense)});
    rx_json_close(out, '"');
    rx_release_scratch(cpu);
}

static void put_fields(rx_text *out, rx_cpu *cpu, const rx_value *tuple, const char *const *names,
                       bool base64) {
    if (names) {
        rx_json_key(out, "names");
        rx_json_put_strings(out, names, tuple->field_count);
    }
    rx_json_open_member(out, "fields", '[');
    for (size_t i = 0; i < tuple->field_count; i++)
        rx_json_put_value(out, cpu, tuple->fields[i], NULL, base64);
    rx_json_close(out, ']');
}

void rx_json_put_value(rx_text *out, rx_cpu *cpu, const rx_value *value, const char *const *names,
                       bool base64) {
    static const char *const kinds[] = {
        [RX_VALUE_TENSOR] = "tensor", [RX_VALUE_SHAPE] = "shape",    [RX_VALUE_PRIM] = "prim",
        [RX_VALUE_TUPLE] = "tuple",   [RX_VALUE_STRING] = "string",  [RX_VALUE_DTYPE] = "dtype",
        [RX_VALUE_FUNCTION] = "func", [RX_VALUE_STORAGE] = "storage"};
    if (value->kind == RX_VALUE_NULL) {
        rx_json_put_null(out);
        return;
    }
    const rx_tensor *tensor = &value->tensor;
    rx_json_open(out, '{');
    rx_json_string_member(out, "kind", kinds[value->kind]);
    switch (value->kind) {
    case RX_VALUE_TENSOR:
        rx_json_put_tensor_members(out, cpu, tensor, base64);
        break;
    case RX_VALUE_SHAPE:
        rx_json_key(out, "values");
        rx_json_put_ints(out, tensor->shape, (size_t)tensor->rank);
        break;
    case RX_VALUE_PRIM:
        rx_json_string_member(out, "dtype", rx_dtype_name(tensor->dtype));
        rx_json_key(out, "value");
        put_one_element(out, tensor->dtype, tensor->data);
        break;
    case RX_VALUE_TUPLE:
        put_fields(out, cpu, value, names, base64);
        break;
    case RX_VALUE_STRING:
        rx_json_string_member(out, "value", value->string);
        break;
    case RX_VALUE_DTYPE:
        rx_json_string_member(out, "value", rx_dtype_name(tensor->dtype));
        break;
    case RX_VALUE_FUNCTION:
        rx_json_string_member(out, "name", value->string);
        break;
    default:
        rx_json_int_member(out, "bytes", (int64_t)rx_tensor_bytes(tensor));
        break;
    }
    rx_json_close(out, '}');
}
