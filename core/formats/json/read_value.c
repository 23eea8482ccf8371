#include <inttypes.h>
#include <string.h>

#include "formats/base64.h"
#include "formats/json/values.h"

rx_dtype rx_json_dtype_named(const rx_json_reader *reader, const rx_json *at, const char *name) {
    rx_dtype dtype = rx_dtype_named(name);
    if (dtype != RX_DTYPE_UNKNOWN)
        return dtype;
    rx_diagnostic *error =
        rx_json_complain(reader, at, RX_CODE_UNKNOWN_DTYPE, "unknown dtype `%s`", name);
    rx_hint_nearest(reader->diagnostics, error, &(rx_suggestion){.best = rx_dtype_nearest(name)});
    rx_abandon();
}

rx_dtype rx_json_read_dtype(const rx_json_reader *reader, const rx_json *json) {
    return rx_json_dtype_named(reader, json, rx_json_expect_string(reader, json));
}

rx_bytes rx_json_read_base64(const rx_json_reader *reader, const rx_json *json) {
    rx_bytes text = rx_json_string_bytes(rx_json_expect(reader, json, RX_JSON_STRING)), bytes;
    size_t fault;
    if (rx_base64_decode(reader->arena, text, &bytes, &fault))
        return bytes;
    if (fault == text.size)
        rx_json_fail(reader, json, "the base64 of `%s` is cut short", json->key);
    rx_json_fail(reader, json, "`%s` is not base64: its character %zu is out of place", json->key,
                 fault + 1);
}

/* ---- Tensors ---- */

static int read_integers(const rx_json_reader *reader, const rx_json *json, int64_t *out_values) {
    if (rx_json_expect(reader, json, RX_JSON_ARRAY)->count > RX_MAX_RANK)
        rx_json_fail(reader, json, "a shape has at most %d dimensions, not %zu", RX_MAX_RANK,
                     json->count);
    RX_JSON_EACH (item, json)
        out_values[item->index] = rx_json_expect_int(reader, item);
    return (int)json->count;
}

rx_tensor rx_json_read_form(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype) {
    int64_t shape[RX_MAX_RANK];
    int rank = read_integers(reader, json, shape);
    RX_JSON_EACH (item, json)
        if (shape[item->index] < 0)
            rx_json_expected(reader, item, "at least 0");
    return rx_tensor_of(dtype, rank, shape);
}

rx_tensor rx_json_read_data(const rx_json_reader *reader, const rx_json *data, const rx_json *shape,
                            rx_dtype dtype) {
    rx_tensor given = rx_json_read_elements(reader, data, dtype);
    if (!shape)
        return given;
    rx_tensor tensor = rx_json_read_form(reader, shape, given.dtype);
    const char *wanted = rx_ints_string(reader->arena, tensor.shape, (size_t)tensor.rank);
    int64_t count = rx_tensor_count(&given);
    if (count != rx_tensor_count(&tensor))
        rx_json_fail(reader, data,
                     "the shape %s takes %" PRId64 " elements, but `data` has %" PRId64, wanted,
                     rx_tensor_count(&tensor), count);
    if (given.rank > 1 && count > 0 &&
        (given.rank != tensor.rank || memcmp(given.shape, tensor.shape, sizeof given.shape) != 0))
        rx_json_fail(reader, data, "the shape is %s, but `data` is nested as %s", wanted,
                     rx_ints_string(reader->arena, given.shape, (size_t)given.rank));
    tensor.data = given.data;
    return tensor;
}

static void read_bytes(const rx_json_reader *reader, const rx_json *base64, rx_tensor *tensor) {
    if (tensor->dtype == RX_DTYPE_STRING)
        rx_json_fail(reader, base64, "strings go in `data`, not in `base64`");
    rx_bytes bytes = rx_json_read_base64(reader, base64);
    if (bytes.size != rx_tensor_bytes(tensor))
        rx_json_fail(reader, base64, "%s takes %zu bytes, but `base64` holds %zu",
                     rx_tensor_string(reader->arena, tensor), rx_tensor_bytes(tensor), bytes.size);
    const uint8_t *elements = bytes.data;
    for (size_t i = 0; tensor->dtype == RX_BOOL && i < bytes.size; i++)
        if (elements[i] > 1)
            rx_json_fail(reader, base64, "a bool is the byte 0 or 1, but element %zu is %d", i,
                         elements[i]);
    tensor->data = (void *)bytes.data;
}

rx_tensor rx_json_read_tensor(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype,
                              bool may_be_absent) {
    if (json->form == RX_JSON_TENSOR)
        return *json->tensor;
    if (json->kind != RX_JSON_OBJECT)
        return rx_json_read_elements(reader, json, dtype);
    rx_json_expect_object(reader, json,
                          RX_KEYS("kind", "dtype", "shape", "data", "base64", "keys",
                                  may_be_absent ? "absent" : NULL),
                          "a tensor");
    const rx_json *kind = rx_json_given(json, "kind");
    if (kind && strcmp(rx_json_expect_string(reader, kind), "tensor") != 0)
        rx_json_expected(reader, kind, "\"tensor\"");
    if (rx_json_given(json, "dtype"))
        dtype = rx_json_read_dtype(reader, rx_json_get(json, "dtype"));
    const rx_json *data = rx_json_given(json, "data"), *base64 = rx_json_given(json, "base64");
    const rx_json *absent = rx_json_given(json, "absent");
    if ((data != NULL) + (base64 != NULL) + (absent && rx_json_expect_bool(reader, absent)) != 1)
        rx_json_fail(reader, json, "a tensor needs exactly one of `data` and `base64`");
    if (data)
        return rx_json_read_data(reader, data, rx_json_given(json, "shape"), dtype);
    if (dtype == RX_DTYPE_UNKNOWN)
        rx_json_fail(reader, json, "a tensor without `data` needs the key `dtype`");
    rx_tensor tensor = rx_json_read_form(
        reader, rx_json_require(reader, json, "shape", "a tensor without `data`"), dtype);
    if (base64)
        read_bytes(reader, base64, &tensor);
    return tensor;
}

/* JSON cannot say that `[]` has three columns, so the parameter does. */
static void complete_empty_array(rx_tensor *tensor, const rx_type *expected) {
    if (rx_tensor_count(tensor) > 0 || tensor->rank >= expected->rank)
        return;
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < expected->rank; axis++) {
        const rx_dim *dim = expected->shape[axis];
        int64_t declared = dim && rx_dim_is_int(dim) ? dim->value : 0;
        shape[axis] = axis < tensor->rank ? tensor->shape[axis] : declared;
    }
    void *data = tensor->data;
    *tensor = rx_tensor_of(tensor->dtype, expected->rank, shape);
    tensor->data = data;
}

/* ---- Values ---- */

static rx_value_kind kind_of_bare(const rx_json *json, const rx_type *expected) {
    double ignored;
    if (json->kind == RX_JSON_NULL)
        return RX_VALUE_NULL;
    if (json->kind == RX_JSON_STRING && expected->kind == RX_TYPE_OBJECT &&
        !rx_json_to_double(json, &ignored))
        return RX_VALUE_STRING;
    if (json->kind != RX_JSON_ARRAY)
        return expected->kind == RX_TYPE_PRIM ? RX_VALUE_PRIM : RX_VALUE_TENSOR;
    if (expected->kind == RX_TYPE_SHAPE)
        return RX_VALUE_SHAPE;
    return expected->kind == RX_TYPE_TUPLE ? RX_VALUE_TUPLE : RX_VALUE_TENSOR;
}

/* Gives the kind of an object, and the member that a bare value would stand for. */
static rx_value_kind open_value(const rx_json_reader *reader, const rx_json *json,
                                const rx_json **out_content) {
    static const struct {
        rx_value_kind kind;
        const char *name, *keys[4];
    } forms[] = {
        {RX_VALUE_SHAPE, "shape", {"values", "kind"}},
        {RX_VALUE_PRIM, "prim", {"value", "kind", "dtype"}},
        {RX_VALUE_TUPLE, "tuple", {"fields", "kind", "names"}},
        {RX_VALUE_STRING, "string", {"value", "kind"}},
        {RX_VALUE_DTYPE, "dtype", {"value", "kind"}},
    };
    const rx_json *kind = rx_json_given(json, "kind");
    if (!kind || strcmp(rx_json_expect_string(reader, kind), "tensor") == 0)
        return RX_VALUE_TENSOR;
    for (size_t i = 0; i < RX_COUNT_OF(forms); i++) {
        if (strcmp(rx_json_string(kind), forms[i].name) != 0)
            continue;
        const char *what = rx_format(reader->arena, "a %s value", forms[i].name);
        rx_json_expect_object(reader, json, forms[i].keys, what);
        *out_content = rx_json_require(reader, json, forms[i].keys[0], what);
        return forms[i].kind;
    }
    rx_json_expected(reader, kind, "tensor, shape, prim, tuple, string or dtype");
}

static void read_fields(const rx_json_reader *reader, const rx_json *json, const rx_type *expected,
                        rx_value *tuple) {
    tuple->field_count = rx_json_expect(reader, json, RX_JSON_ARRAY)->count;
    tuple->fields = RX_NEW_ARRAY(reader->arena, rx_value *, json->count);
    RX_JSON_EACH (item, json) {
        bool known = expected->kind == RX_TYPE_TUPLE && item->index < expected->field_count;
        tuple->fields[item->index] = rx_json_read_value(
            reader, item, known ? expected->fields[item->index] : rx_object_type());
    }
}

/* A map is a tuple of its keys and its values, and may be written as a tensor with `keys`. */
static bool is_map(const rx_json *json, const rx_type *expected) {
    return expected->kind == RX_TYPE_TUPLE && expected->field_count == 2 &&
           rx_json_given(json, "keys");
}

static rx_value *read_map(const rx_json_reader *reader, const rx_json *json,
                          const rx_type *expected) {
    rx_value **fields = RX_NEW_ARRAY(reader->arena, rx_value *, 2);
    fields[0] = rx_json_read_value(reader, rx_json_get(json, "keys"), expected->fields[0]);
    fields[1] = RX_NEW(reader->arena, rx_value);
    fields[1]->kind = RX_VALUE_TENSOR;
    fields[1]->tensor = rx_json_read_tensor(reader, json, expected->fields[1]->dtype, false);
    rx_value map = {.kind = RX_VALUE_TUPLE, .fields = fields, .field_count = 2};
    return RX_COPY_ARRAY(reader->arena, rx_value, &map, 1);
}

rx_value *rx_json_read_value(const rx_json_reader *reader, const rx_json *json,
                             const rx_type *expected) {
    if (is_map(json, expected))
        return read_map(reader, json, expected);
    rx_value *value = RX_NEW(reader->arena, rx_value);
    const rx_json *content = json, *dtype = rx_json_given(json, "dtype");
    bool bare = json->kind != RX_JSON_OBJECT;
    value->kind = bare ? kind_of_bare(json, expected) : open_value(reader, json, &content);
    switch (value->kind) {
    case RX_VALUE_TENSOR:
        value->tensor = rx_json_read_tensor(reader, json, expected->dtype, false);
        if (bare && expected->kind == RX_TYPE_TENSOR)
            complete_empty_array(&value->tensor, expected);
        break;
    case RX_VALUE_SHAPE:
        value->tensor.rank = read_integers(reader, content, value->tensor.shape);
        break;
    case RX_VALUE_PRIM:
        if (content->kind == RX_JSON_ARRAY)
            rx_json_expected(reader, content, "a number");
        value->tensor = rx_json_read_elements(
            reader, content, dtype ? rx_json_read_dtype(reader, dtype) : expected->dtype);
        break;
    case RX_VALUE_TUPLE:
        read_fields(reader, content, expected, value);
        break;
    case RX_VALUE_STRING:
        value->string = rx_json_expect_string(reader, content);
        break;
    case RX_VALUE_DTYPE:
        value->tensor.dtype = rx_json_read_dtype(reader, content);
        break;
    default:
        break;
    }
    return value;
}
