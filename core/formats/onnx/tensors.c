#include "formats/onnx/tensors.h"

#include "formats/onnx/fields.h"
#include "tensor/strings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Shapes and scalars are read often, so those up to this size are aligned by a copy. */
enum { SMALL_TENSOR_BYTES = 512 };

/* By their numbers in onnx.proto. */
static const struct {
    const char *name;
    rx_dtype dtype;
} element_types[] = {
    {"UNDEFINED"},
    {"FLOAT", RX_FLOAT32},
    {"UINT8", RX_UINT8},
    {"INT8", RX_INT8},
    {"UINT16", RX_UINT16},
    {"INT16", RX_INT16},
    {"INT32", RX_INT32},
    {"INT64", RX_INT64},
    {"STRING", RX_DTYPE_STRING},
    {"BOOL", RX_BOOL},
    {"FLOAT16", RX_FLOAT16},
    {"DOUBLE", RX_FLOAT64},
    {"UINT32", RX_UINT32},
    {"UINT64", RX_UINT64},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", RX_BFLOAT16},
    {"FLOAT8E4M3FN", RX_FLOAT8_E4M3FN},
    {"FLOAT8E4M3FNUZ", RX_FLOAT8_E4M3FNUZ},
    {"FLOAT8E5M2", RX_FLOAT8_E5M2},
    {"FLOAT8E5M2FNUZ", RX_FLOAT8_E5M2FNUZ},
    {"UINT4", RX_UINT4},
    {"INT4", RX_INT4},
    {"FLOAT4E2M1", RX_FLOAT4_E2M1FN},
    {"FLOAT8E8M0", RX_FLOAT8_E8M0FNU},
    {"UINT2", RX_UINT2},
    {"INT2", RX_INT2},
    {"FLOAT6E2M3", RX_FLOAT6_E2M3FN},
    {"FLOAT6E3M2", RX_FLOAT6_E3M2FN},
};

static bool is_element_type(int64_t number) {
    return number >= 0 && number < (int64_t)RX_COUNT_OF(element_types);
}

rx_dtype rx_onnx_find_dtype(int64_t element_type) {
    return is_element_type(element_type) ? element_types[element_type].dtype : RX_DTYPE_UNKNOWN;
}

int64_t rx_onnx_element_type(rx_dtype dtype) {
    for (int64_t number = 0; dtype != RX_DTYPE_UNKNOWN && is_element_type(number); number++)
        if (element_types[number].dtype == dtype)
            return number;
    return 0;
}

rx_dtype rx_onnx_dtype(int64_t element_type, const char *owner) {
    if (!is_element_type(element_type))
        rx_throw(RX_CODE_UNSUPPORTED, "%s has the unknown ONNX type %" PRId64, owner, element_type);
    if (element_types[element_type].dtype == RX_DTYPE_UNKNOWN)
        rx_throw(RX_CODE_UNSUPPORTED, "%s has the ONNX type %s, which is not supported", owner,
                 element_types[element_type].name);
    return element_types[element_type].dtype;
}

int64_t rx_onnx_element_type_named(const char *name) {
    for (size_t i = 0; i < RX_COUNT_OF(element_types); i++) {
        if (strcmp(element_types[i].name, name) == 0)
            return (int64_t)i;
    }
    return 0;
}

static void add_extents(onnx_tensor_header *header, const onnx_field *field) {
    for (onnx_wire run = rx_onnx_field_run(field, ONNX_VARINT); run.at != run.end;) {
        if (header->rank == RX_MAX_RANK)
            rx_throw(RX_CODE_LIMIT_EXCEEDED, "tensor `%s` has more than %d axes", header->name,
                     RX_MAX_RANK);
        int64_t extent = (int64_t)rx_onnx_next_number(&run, ONNX_VARINT);
        if (extent < 0)
            rx_throw(RX_CODE_INVALID_ONNX, "tensor `%s` has the negative extent %" PRId64,
                     header->name, extent);
        header->shape[header->rank++] = extent;
    }
}

static void add_external_entry(rx_arena *arena, onnx_tensor_header *header, onnx_wire message) {
    const char *key = "", *value = "";
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == ENTRY_KEY)
            key = rx_onnx_field_string(arena, &field);
        else if (field.number == ENTRY_VALUE)
            value = rx_onnx_field_string(arena, &field);
    }
    if (strcmp(key, "location") == 0)
        header->file = value;
    else if (strcmp(key, "offset") == 0)
        header->offset = value;
    else if (strcmp(key, "length") == 0)
        header->length = value;
}

onnx_tensor_header rx_onnx_read_tensor_header(rx_arena *arena, const char *name,
                                              onnx_wire message) {
    onnx_tensor_header header = {.name = name};
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == TENSOR_DIMS)
            add_extents(&header, &field);
        else if (field.number == TENSOR_ELEMENT_TYPE)
            header.element_type = rx_onnx_field_int(&field);
        else if (field.number == TENSOR_RAW)
            header.raw = rx_onnx_field_bytes(&field);
        else if (field.number == TENSOR_LOCATION)
            header.external = rx_onnx_field_int(&field) == LOCATION_EXTERNAL;
        else if (field.number == TENSOR_EXTERNAL_ENTRY)
            add_external_entry(arena, &header, rx_onnx_field_bytes(&field));
    }
    return header;
}

static size_t external_number(const onnx_tensor_header *header, const char *text, size_t fallback) {
    if (!text || !*text)
        return fallback;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno != 0 || *end || number < 0)
        rx_throw(RX_CODE_INVALID_ONNX,
                 "tensor `%s` has \"%s\" for the offset or the length of its external data",
                 header->name, text);
    return (size_t)number;
}

/* Only what was uploaded is looked at: the file's name is never taken as a path. */
static bool find_external(onnx_tensor_reader *reader, const onnx_tensor_header *header, size_t size,
                          onnx_wire *out_bytes) {
    const rx_read_options *options = reader->options;
    const char *name = header->file ? header->file : "";
    rx_bytes file;
    if (!options->external_data || !options->external_data(options->argument, name, &file)) {
        if (reader->absent_count++ == 0) {
            reader->first_absent = header->name;
            reader->first_absent_file = name;
        }
        return false;
    }
    size_t offset = external_number(header, header->offset, 0);
    /* To ONNX Runtime, a length of 0 is one that is not stated. */
    size_t length = external_number(header, header->length, 0);
    length = length ? length : size;
    if (offset > file.size || length > file.size - offset)
        rx_throw(RX_CODE_INVALID_ONNX,
                 "tensor `%s` needs %zu bytes at offset %zu of \"%s\", which has only %zu",
                 header->name, length, offset, name, file.size);
    const uint8_t *start = (const uint8_t *)file.data + offset;
    *out_bytes = (onnx_wire){start, start + length};
    return true;
}

/* The bytes that the elements would have as raw data. */
static onnx_wire read_typed_data(rx_arena *arena, onnx_wire message, rx_dtype dtype) {
    uint32_t number = dtype == RX_FLOAT32                        ? TENSOR_FLOATS
                      : dtype == RX_FLOAT64                      ? TENSOR_DOUBLES
                      : dtype == RX_INT64                        ? TENSOR_INT64S
                      : dtype == RX_UINT32 || dtype == RX_UINT64 ? TENSOR_UINT64S
                                                                 : TENSOR_INT32S;
    onnx_wire_type type = dtype == RX_FLOAT32   ? ONNX_FIXED32
                          : dtype == RX_FLOAT64 ? ONNX_FIXED64
                                                : ONNX_VARINT;
    size_t width = rx_dtype_size(dtype);
    size_t size = rx_onnx_count_numbers(message, number, type) * width, filled = 0;
    uint8_t *bytes = NULL;
    for (onnx_field field; size > 0 && rx_onnx_next_field(&message, &field);) {
        if (field.number != number)
            continue;
        onnx_wire run = rx_onnx_field_run(&field, type);
        if (type != ONNX_VARINT && rx_onnx_wire_size(run) == size)
            return run;
        bytes = bytes ? bytes : rx_arena_buffer(arena, size);
        while (run.at != run.end) {
            uint64_t bits = rx_onnx_next_number(&run, type);
            for (size_t i = 0; i < width; i++)
                bytes[filled++] = (uint8_t)(bits >> 8 * i);
        }
    }
    return (onnx_wire){bytes, bytes ? bytes + size : NULL};
}

/* Gives each element of a stream of bits, lowest first, a byte of its own. */
static void *unpack_bits(rx_arena *arena, const uint8_t *bytes, size_t count, size_t bits) {
    uint8_t *elements = rx_arena_buffer(arena, count);
    for (size_t i = 0; i < count; i++) {
        size_t first = i * bits / 8, shift = i * bits % 8;
        unsigned pair = bytes[first] | (shift + bits > 8 ? (unsigned)bytes[first + 1] << 8 : 0);
        elements[i] = (uint8_t)(pair >> shift & ((1U << bits) - 1));
    }
    return elements;
}

static void *normalize_bools(rx_arena *arena, const uint8_t *bytes, size_t count) {
    size_t valid = 0;
    while (valid < count && bytes[valid] <= 1)
        valid++;
    if (valid == count)
        return (void *)bytes;
    uint8_t *elements = rx_arena_buffer(arena, count);
    for (size_t i = 0; i < count; i++)
        elements[i] = bytes[i] != 0;
    return elements;
}

static rx_tensor read_strings(rx_arena *arena, const char *name, onnx_wire message,
                              rx_tensor form) {
    RX_VECTOR(uint64_t) handles = {0};
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number != TENSOR_STRINGS)
            continue;
        const char *text = rx_onnx_field_string(arena, &field);
        RX_PUSH(arena, &handles, rx_hold_string(arena, (rx_bytes){text, strlen(text)}));
    }
    if (handles.count != (size_t)rx_tensor_count(&form))
        rx_throw(RX_CODE_INVALID_ONNX, "tensor `%s` is %s, but it has %zu strings", name,
                 rx_tensor_string(arena, &form), handles.count);
    form.data = handles.items;
    return form;
}

static rx_tensor read_dense(onnx_tensor_reader *reader, const char *name, onnx_wire message) {
    rx_arena *arena = reader->arena;
    onnx_tensor_header header = rx_onnx_read_tensor_header(arena, name, message);
    rx_dtype dtype = rx_onnx_find_dtype(header.element_type);
    if (dtype == RX_DTYPE_UNKNOWN)
        rx_onnx_dtype(header.element_type, rx_format(arena, "tensor `%s`", name));
    rx_tensor tensor = rx_tensor_of(dtype, header.rank, header.shape);
    size_t count = (size_t)rx_tensor_count(&tensor);
    if (count == 0)
        return rx_tensor_new(arena, dtype, header.rank, header.shape);
    if (dtype == RX_DTYPE_STRING)
        return read_strings(arena, name, message, tensor);

    bool is_typed = !header.external && rx_onnx_wire_size(header.raw) == 0;
    /* Of the elements that are smaller than a byte, only float6 in `int32_data` is not packed. */
    size_t bits = (size_t)rx_dtype_bits(dtype);
    bool is_packed = bits < 8 && !(bits == 6 && is_typed);
    size_t size =
        is_packed ? count / 8 * bits + (count % 8 * bits + 7) / 8 : rx_tensor_bytes(&tensor);
    onnx_wire bytes = header.raw;
    if (header.external && !find_external(reader, &header, size, &bytes))
        return tensor;
    if (is_typed)
        bytes = read_typed_data(arena, message, dtype);
    if (!bytes.at || rx_onnx_wire_size(bytes) != size)
        rx_throw(RX_CODE_INVALID_ONNX, "tensor `%s` is %s, which takes %zu bytes, but it has %zu",
                 name, rx_tensor_string(arena, &tensor), size, rx_onnx_wire_size(bytes));

    tensor.data = (void *)bytes.at;
    if (is_packed)
        tensor.data = unpack_bits(arena, bytes.at, count, bits);
    else if (dtype == RX_BOOL)
        tensor.data = normalize_bools(arena, bytes.at, count);
    else if (size <= SMALL_TENSOR_BYTES && !rx_tensor_is_aligned(&tensor))
        tensor.data = rx_arena_copy(arena, bytes.at, size, 1);
    return tensor;
}

/* Indices are row-major positions [count], or coordinates [count, rank]. */
static int64_t sparse_position(const char *name, const rx_tensor *indices, int64_t item,
                               const rx_tensor *dense) {
    int columns = indices->rank == 1 ? 1 : dense->rank;
    int64_t position = 0;
    for (int i = 0; i < columns; i++) {
        int64_t extent = indices->rank == 1 ? rx_tensor_count(dense) : dense->shape[i];
        int64_t index = rx_load_int(RX_INT64, rx_tensor_element(indices, item * columns + i));
        if (index < 0 || index >= extent)
            rx_throw(RX_CODE_INVALID_ONNX,
                     "sparse tensor `%s` has the index %" PRId64 ", outside [0, %" PRId64 ")", name,
                     index, extent);
        position = position * extent + index;
    }
    return position;
}

static rx_tensor read_sparse(onnx_tensor_reader *reader, const char *name, onnx_wire message) {
    onnx_tensor_header header = {.name = name};
    rx_tensor values = {0}, indices = {0};
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == SPARSE_VALUES)
            values = read_dense(reader, name, rx_onnx_field_bytes(&field));
        else if (field.number == SPARSE_INDICES)
            indices = read_dense(reader, name, rx_onnx_field_bytes(&field));
        else if (field.number == SPARSE_DIMS)
            add_extents(&header, &field);
    }
    bool has_columns = indices.rank == 2 && indices.shape[1] == header.rank;
    if (values.rank != 1 || indices.dtype != RX_INT64 || (indices.rank != 1 && !has_columns) ||
        indices.shape[0] != values.shape[0])
        rx_throw(RX_CODE_INVALID_ONNX, "sparse tensor `%s` needs an int64 index for each value",
                 name);
    rx_tensor dense = rx_tensor_of(values.dtype, header.rank, header.shape);
    if (!values.data || !indices.data)
        return dense;
    size_t size = rx_tensor_bytes(&dense);
    if (size > RX_MAX_ONNX_SPARSE_BYTES - reader->expanded_bytes)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "with `%s`, the sparse tensors expand to more than %" PRId64 " bytes", name,
                 RX_MAX_ONNX_SPARSE_BYTES);
    reader->expanded_bytes += size;
    dense.data = memset(rx_arena_buffer(reader->arena, size), 0, size);
    for (int64_t i = 0; i < values.shape[0]; i++)
        memcpy(rx_tensor_element(&dense, sparse_position(name, &indices, i, &dense)),
               rx_tensor_element(&values, i), rx_dtype_size(dense.dtype));
    return dense;
}

rx_tensor rx_onnx_read_tensor(onnx_tensor_reader *reader, const onnx_tensor *tensor) {
    const rx_tensor *known = rx_table_get_address(&reader->read, tensor->message.at);
    if (known)
        return *known;
    rx_tensor result = tensor->sparse ? read_sparse(reader, tensor->name, tensor->message)
                                      : read_dense(reader, tensor->name, tensor->message);
    if (reader->remembers)
        rx_table_set_address(&reader->read, reader->arena, tensor->message.at,
                             RX_COPY_ARRAY(reader->arena, rx_tensor, &result, 1));
    return result;
}
