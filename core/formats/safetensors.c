/* A 64-bit size, a JSON header of that size, and the tensors' bytes. */
#include <inttypes.h>
#include <string.h>

#include "formats/json/json.h"
#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "formats/tensor_files.h"

#define SIZE_BYTES sizeof(uint64_t)
/* The format keeps this key for itself. A tensor of that name goes under another, which the
 * metadata gives as its own member of this name. */
#define METADATA "__metadata__"

static const char *const dtype_names[RX_DTYPE_COUNT] = {
    [RX_BOOL] = "BOOL",
    [RX_INT8] = "I8",
    [RX_INT16] = "I16",
    [RX_INT32] = "I32",
    [RX_INT64] = "I64",
    [RX_UINT8] = "U8",
    [RX_UINT16] = "U16",
    [RX_UINT32] = "U32",
    [RX_UINT64] = "U64",
    [RX_FLOAT16] = "F16",
    [RX_BFLOAT16] = "BF16",
    [RX_FLOAT32] = "F32",
    [RX_FLOAT64] = "F64",
    [RX_FLOAT8_E4M3FN] = "F8_E4M3",
    [RX_FLOAT8_E5M2] = "F8_E5M2",
    [RX_FLOAT8_E4M3FNUZ] = "F8_E4M3FNUZ",
    [RX_FLOAT8_E5M2FNUZ] = "F8_E5M2FNUZ",
    [RX_FLOAT8_E8M0FNU] = "F8_E8M0",
};

static uint64_t header_size(rx_bytes bytes) {
    uint64_t size;
    memcpy(&size, bytes.data, sizeof size);
    return size;
}

/* Text cannot pass for one: the size has zeros in its upper bytes. */
bool rx_looks_like_safetensors(rx_bytes bytes) {
    return bytes.size > SIZE_BYTES && header_size(bytes) <= UINT32_MAX &&
           ((const char *)bytes.data)[SIZE_BYTES] == '{';
}

static rx_dtype dtype_of(const rx_json *entry) {
    const char *name = rx_json_string(rx_json_get(entry, "dtype"));
    for (rx_dtype dtype = RX_BOOL; name && dtype < RX_DTYPE_COUNT; dtype++)
        if (dtype_names[dtype] && strcmp(dtype_names[dtype], name) == 0)
            return dtype;
    rx_throw(RX_CODE_UNKNOWN_DTYPE, "the safetensors entry `%s` has the unknown dtype `%s`",
             entry->key, name ? name : "");
}

/* Returns their count. */
static int read_sizes(const rx_json *entry, const char *key, int64_t sizes[RX_MAX_RANK]) {
    const rx_json *array = rx_json_get(entry, key);
    bool sound = rx_json_is(array, RX_JSON_ARRAY) && array->count <= RX_MAX_RANK;
    RX_JSON_EACH (item, sound ? array : NULL)
        sound &= rx_json_to_int(item, &sizes[item->index]) && sizes[item->index] >= 0;
    if (!sound)
        rx_throw(RX_CODE_INVALID_VALUE, "the safetensors entry `%s` has no valid `%s`", entry->key,
                 key);
    return (int)array->count;
}

static rx_tensor read_entry(rx_arena *arena, const rx_json *entry, rx_bytes data) {
    int64_t shape[RX_MAX_RANK], offsets[RX_MAX_RANK] = {0};
    int rank = read_sizes(entry, "shape", shape);
    rx_tensor tensor = rx_tensor_of(dtype_of(entry), rank, shape);
    if (read_sizes(entry, "data_offsets", offsets) != 2 ||
        offsets[1] - offsets[0] != (int64_t)rx_tensor_bytes(&tensor))
        rx_throw(RX_CODE_INVALID_VALUE,
                 "the safetensors entry `%s` is %s, but its `data_offsets` do not span %zu bytes",
                 entry->key, rx_tensor_string(arena, &tensor), rx_tensor_bytes(&tensor));
    if ((uint64_t)offsets[1] > data.size)
        rx_throw(RX_CODE_INVALID_VALUE,
                 "the safetensors file is cut short: `%s` ends at byte %" PRId64 " of %zu",
                 entry->key, offsets[1], data.size);
    tensor.data = (char *)data.data + offsets[0];
    rx_check_bools(&tensor);
    return tensor;
}

rx_named_tensors rx_read_safetensors(rx_arena *arena, rx_bytes bytes, rx_diagnostics *diagnostics) {
    if (!rx_looks_like_safetensors(bytes))
        rx_throw(RX_CODE_INVALID_VALUE, "the weights are not a safetensors file");
    if (header_size(bytes) > bytes.size - SIZE_BYTES)
        rx_throw(RX_CODE_INVALID_VALUE, "the safetensors file is cut short inside its header");
    const char *start = (const char *)bytes.data + SIZE_BYTES;
    rx_bytes header = {start, header_size(bytes)};
    rx_bytes data = {start + header.size, bytes.size - SIZE_BYTES - header.size};
    rx_named_tensors tensors = {0};
    const rx_json *entries = rx_json_parse(arena, header, diagnostics);
    const char *stand_in = rx_json_string(rx_json_get(rx_json_get(entries, METADATA), METADATA));
    RX_JSON_EACH (entry, entries) {
        const char *name = stand_in && strcmp(entry->key, stand_in) == 0 ? METADATA : entry->key;
        if (strcmp(entry->key, METADATA) != 0)
            RX_PUSH(arena, &tensors, (rx_named_tensor){name, read_entry(arena, entry, data)});
    }
    return tensors;
}

/* Wider dtypes come first, so that every tensor is aligned without padding, which is not allowed.
 */
static rx_named_tensors widest_first(rx_arena *arena, rx_named_tensors tensors) {
    rx_named_tensors sorted = {0};
    for (size_t width = sizeof(uint64_t); width > 0; width /= 2)
        for (size_t i = 0; i < tensors.count; i++)
            if (rx_dtype_size(tensors.items[i].tensor.dtype) == width)
                RX_PUSH(arena, &sorted, tensors.items[i]);
    return sorted;
}

static void rename_reserved(rx_text *header, rx_named_tensors tensors) {
    rx_table by_name = {0};
    for (size_t i = 0; i < tensors.count; i++)
        rx_table_set(&by_name, header->arena, tensors.items[i].name, &tensors.items[i]);
    rx_named_tensor *reserved = rx_table_get(&by_name, METADATA);
    if (!reserved)
        return;
    for (size_t number = 1; rx_table_get(&by_name, reserved->name); number++)
        reserved->name = rx_format(header->arena, METADATA "%zu", number);
    rx_json_string_member(header, METADATA, reserved->name);
}

/* The format has neither strings nor keys, so its metadata says "dtype:NAME": "string" of a tensor
 * of code points, and has the keys of a tensor as JSON under "keys:NAME". */
static void put_metadata(rx_text *header, const rx_text *reply, rx_named_tensors tensors,
                         const char *diagnostics) {
    rx_arena *arena = header->arena;
    size_t start = header->length;
    rx_json_open_member(header, METADATA, '{');
    size_t first_member = header->length;
    for (size_t i = 0; i < tensors.count; i++) {
        rx_named_tensor *item = &tensors.items[i];
        if (item->tensor.dtype == RX_DTYPE_STRING) {
            item->tensor = rx_code_points_of(reply, &item->tensor);
            rx_json_string_member(header, rx_format(arena, "dtype:%s", item->name), "string");
        }
        if (item->keys) {
            rx_text keys = {.arena = arena};
            rx_json_put_flat(&keys, item->keys);
            rx_json_string_member(header, rx_format(arena, "keys:%s", item->name),
                                  rx_text_string(&keys));
        }
    }
    rename_reserved(header, tensors);
    rx_json_string_member(header, "diagnostics", diagnostics);
    if (header->length == first_member)
        header->length = start;
    else
        rx_json_close(header, '}');
}

void rx_write_safetensors(rx_text *out, rx_cpu *cpu, rx_named_tensors tensors,
                          const char *diagnostics) {
    tensors.items = RX_COPY_ARRAY(out->arena, rx_named_tensor, tensors.items, tensors.count);
    rx_text header = {.arena = out->arena};
    int64_t offsets[2] = {0};
    rx_json_open(&header, '{');
    put_metadata(&header, out, tensors, diagnostics);
    tensors = widest_first(out->arena, tensors);
    for (size_t i = 0; i < tensors.count; i++) {
        const rx_tensor *tensor = &tensors.items[i].tensor;
        offsets[0] = offsets[1];
        offsets[1] = rx_checked_add(offsets[0], (int64_t)rx_tensor_bytes(tensor));
        if (!dtype_names[tensor->dtype])
            rx_throw(RX_CODE_UNSUPPORTED, "a safetensors file cannot hold %s",
                     rx_dtype_name(tensor->dtype));
        rx_json_open_member(&header, tensors.items[i].name, '{');
        rx_json_string_member(&header, "dtype", dtype_names[tensor->dtype]);
        rx_json_key(&header, "shape");
        rx_json_put_ints(&header, tensor->shape, (size_t)tensor->rank);
        rx_json_key(&header, "data_offsets");
        rx_json_put_ints(&header, offsets, 2);
        rx_json_close(&header, '}');
    }
    rx_json_close(&header, '}');
    while (header.length % SIZE_BYTES)
        rx_text_add(&header, " ");
    uint64_t size = header.length;
    rx_text_append(out, (const char *)&size, sizeof size);
    rx_text_append(out, header.data, header.length);
    for (size_t i = 0; i < tensors.count; i++)
        rx_append_elements(out, cpu, &tensors.items[i].tensor);
}
