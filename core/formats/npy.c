/* A magic string, a version, the size of a header that is a Python dict, and the elements. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tensor_files.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define HEADER_ALIGNMENT 64

#define INVALID(...) rx_throw(RX_CODE_INVALID_VALUE, "the .npy file " __VA_ARGS__)

static const char *const type_codes[RX_DTYPE_COUNT] = {
    [RX_BOOL] = "b1",
    [RX_INT8] = "i1",
    [RX_INT16] = "i2",
    [RX_INT32] = "i4",
    [RX_INT64] = "i8",
    [RX_UINT8] = "u1",
    [RX_UINT16] = "u2",
    [RX_UINT32] = "u4",
    [RX_UINT64] = "u8",
    [RX_FLOAT16] = "f2",
    [RX_FLOAT32] = "f4",
    [RX_FLOAT64] = "f8",
    /* NumPy has no such type, and saves that of ml_dtypes as two bytes without a meaning. */
    [RX_BFLOAT16] = "V2",
};

bool rx_looks_like_npy(rx_bytes bytes) {
    return bytes.size >= MAGIC_SIZE && memcmp(bytes.data, MAGIC, MAGIC_SIZE) == 0;
}

/* Moves `bytes` on to the elements. */
static const char *read_header(rx_arena *arena, rx_bytes *bytes) {
    const uint8_t *start = bytes->data;
    if (bytes->size < MAGIC_SIZE + 6)
        INVALID("is cut short inside its header");
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        INVALID("has version %d, and only 1 to 3 are known", version);
    size_t size_bytes = version == 1 ? 2 : 4, offset = MAGIC_SIZE + 2 + size_bytes;
    uint32_t size = 0;
    memcpy(&size, start + MAGIC_SIZE + 2, size_bytes);
    if (size > bytes->size - offset)
        INVALID("is cut short inside its header");
    *bytes = (rx_bytes){start + offset + size, bytes->size - offset - size};
    return rx_string_copy(arena, (const char *)start + offset, size);
}

static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    if (!at)
        INVALID("has no `%s` in its header", key);
    return at + 1 + strspn(at + 1, " ");
}

static rx_dtype read_dtype(const char *descr, rx_padding *out_padding) {
    const char *code = descr + (*descr == '\'' || *descr == '"');
    out_padding->big_endian = *code == '>';
    code += *code && strchr("<>|=", *code);
    int length = (int)strcspn(code, "'\"");
    for (rx_dtype dtype = RX_BOOL; length == 2 && dtype < RX_DTYPE_COUNT; dtype++)
        if (type_codes[dtype] && strncmp(code, type_codes[dtype], 2) == 0)
            return dtype;
    long width = *code == 'U' || *code == 'S' ? strtol(code + 1, NULL, 10) : 0;
    if (width > 0 && width <= INT32_MAX) {
        out_padding->width = (int32_t)width;
        out_padding->is_unicode = *code == 'U';
        return RX_DTYPE_STRING;
    }
    if (*descr == '[' || *code == 'O')
        INVALID("holds %s, not numbers", *code == 'O' ? "Python objects" : "records");
    INVALID("has the dtype `%.*s`, which is no bool, integer, real float or string", length, code);
}

static int read_shape(const char *at, int64_t *shape) {
    if (*at++ != '(')
        INVALID("has no tuple as its shape");
    int rank = 0;
    for (; *(at += strspn(at, " ,L")) != ')'; rank++) {
        if (rank == RX_MAX_RANK)
            INVALID("has more than %d axes", RX_MAX_RANK);
        char *end;
        errno = 0;
        shape[rank] = strtoll(at, &end, 10);
        if (end == at || errno || shape[rank] < 0)
            INVALID("has an invalid shape");
        at = end;
    }
    return rank;
}

static void *swapped_copy(rx_arena *arena, rx_bytes bytes, size_t width) {
    const char *in = bytes.data;
    char *out = rx_arena_buffer(arena, bytes.size);
    for (size_t i = 0; i < bytes.size; i++)
        out[i] = in[i ^ (width - 1)];
    return out;
}

static void read_numbers(rx_arena *arena, rx_bytes bytes, bool big_endian, rx_tensor *tensor) {
    if (bytes.size != rx_tensor_bytes(tensor))
        INVALID("is %s, which takes %zu bytes, but it has %zu", rx_tensor_string(arena, tensor),
                rx_tensor_bytes(tensor), bytes.size);
    tensor->data =
        big_endian ? swapped_copy(arena, bytes, rx_dtype_size(tensor->dtype)) : (void *)bytes.data;
    rx_check_bools(tensor);
}

rx_tensor rx_read_npy_with(rx_arena *arena, rx_bytes bytes, rx_string_reader *read_strings) {
    const char *header = read_header(arena, &bytes);
    rx_padding padding = {0};
    rx_dtype dtype = read_dtype(value_of(header, "descr"), &padding);
    int64_t shape[RX_MAX_RANK];
    int rank = read_shape(value_of(header, "shape"), shape);
    rx_tensor tensor = rx_tensor_of(dtype, rank, shape);
    if (dtype == RX_DTYPE_STRING && !read_strings)
        INVALID("holds strings, not numbers");
    if (dtype == RX_DTYPE_STRING)
        read_strings(arena, bytes, padding, &tensor);
    else
        read_numbers(arena, bytes, padding.big_endian, &tensor);
    if (*value_of(header, "fortran_order") == 'T') {
        int axes[RX_MAX_RANK];
        for (int i = 0; i < rank; i++)
            axes[i] = rank - 1 - i;
        rx_tensor_lay_out(&tensor, axes);
    }
    return tensor;
}

void rx_write_npy_with(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor,
                       const rx_tensor *code_points) {
    bool is_text = tensor->dtype == RX_DTYPE_STRING;
    if (!is_text && !type_codes[tensor->dtype])
        rx_throw(RX_CODE_UNSUPPORTED, "a .npy file cannot hold %s", rx_dtype_name(tensor->dtype));
    rx_tensor elements = is_text ? *code_points : *tensor;
    const char *code = is_text ? rx_format(out->arena, "U%" PRId64, elements.shape[tensor->rank])
                               : type_codes[tensor->dtype];
    rx_text header = {.arena = out->arena};
    rx_text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   rx_dtype_size(tensor->dtype) == 1 ? '|' : '<', code);
    for (int axis = 0; axis < tensor->rank; axis++)
        rx_text_printf(&header, "%" PRId64 ",", tensor->shape[axis]);
    rx_text_add(&header, "), }");
    uint16_t size;
    while ((MAGIC_SIZE + 2 + sizeof size + header.length + 1) % HEADER_ALIGNMENT)
        rx_text_add(&header, " ");
    rx_text_add(&header, "\n");
    size = (uint16_t)header.length;
    rx_text_append(out, MAGIC "\x01\x00", MAGIC_SIZE + 2);
    rx_text_append(out, (const char *)&size, sizeof size);
    rx_text_append(out, header.data, header.length);
    rx_append_numbers(out, cpu, &elements);
}
