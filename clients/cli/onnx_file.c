#include "onnx_file.h"

#include <stdlib.h>

#include "files.h"
#include "relax/limits.h"

/* Inference reads the contents of scalars and short vectors, and the range of tables of indices. */
enum { MOST_KEPT_BYTES = 4096, MOST_KEPT_INDEX_BYTES = 1 << 20 };
/* A subgraph lies three messages deeper than its graph. */
enum { DEEPEST = 3 * RX_MAX_ONNX_NESTING + 8 };

/* The numbers are those of the wire format and of onnx.proto. */
enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { DIMS = 1, ELEMENT_TYPE = 2, RAW_DATA = 9, EXTERNAL_ENTRY = 13, DATA_LOCATION = 14 };
enum { FLOATS = 4, INT32S = 5, INT64S = 7, DOUBLES = 10, UINT64S = 11 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, TYPE_INT32 = 6, TYPE_INT64 = 7, LOCATION_EXTERNAL = 1 };

typedef enum message_kind {
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    OTHER,
} message_kind;

static const struct {
    message_kind outer;
    uint64_t number;
    message_kind inner;
} ways_to_tensors[] = {
    {MODEL, 7, GRAPH},  {MODEL, 25, FUNCTION}, {FUNCTION, 7, NODE},    {GRAPH, 1, NODE},
    {GRAPH, 5, TENSOR}, {NODE, 5, ATTRIBUTE},  {ATTRIBUTE, 5, TENSOR}, {ATTRIBUTE, 6, GRAPH},
};

/* By element type; 0 for strings. */
static const uint8_t element_bits[] = {0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                       64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};

typedef struct walk {
    const char *path; /* NULL when the walk only lists external files */
    cJSON *files;
    bool malformed;
} walk;

typedef struct field {
    uint64_t number, type, value;
    rx_bytes content, whole;
} field;

static rx_bytes take(walk *work, rx_bytes *rest, uint64_t size) {
    work->malformed |= size > rest->size;
    rx_bytes taken = {rest->data, size > rest->size ? rest->size : size};
    *rest = (rx_bytes){(const char *)rest->data + taken.size, rest->size - taken.size};
    return taken;
}

static uint64_t take_varint(walk *work, rx_bytes *rest) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && rest->size; shift += 7) {
        uint8_t byte = *(const uint8_t *)take(work, rest, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    work->malformed = true;
    return 0;
}

static bool next_field(walk *work, rx_bytes *rest, field *out) {
    if (rest->size == 0 || work->malformed)
        return false;
    rx_bytes start = *rest;
    uint64_t tag = take_varint(work, rest);
    *out = (field){tag >> 3, tag & 7};
    if (out->type == VARINT)
        out->value = take_varint(work, rest);
    else if (out->type == DELIMITED)
        out->content = take(work, rest, take_varint(work, rest));
    else if (out->type == FIXED32 || out->type == FIXED64)
        out->content = take(work, rest, out->type == FIXED32 ? 4 : 8);
    else
        work->malformed = true;
    out->whole = (rx_bytes){start.data, start.size - rest->size};
    return !work->malformed;
}

static void put_varint(buffer *out, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value >= 0x80 ? 0x80 : 0));
        buffer_append(out, &byte, 1);
    } while ((value >>= 7) != 0);
}

static void put_delimited(buffer *out, uint64_t number, rx_bytes content) {
    put_varint(out, number << 3 | DELIMITED);
    put_varint(out, content.size);
    buffer_append(out, content.data, content.size);
}

/* ---- Tensors ---- */

typedef struct tensor {
    uint64_t type;
    double count;
    size_t data_size;
    bool is_external, has_varints;
    const char *location;
    uint64_t offset;
} tensor;

static bool holds_varints(uint64_t number) {
    return number == INT32S || number == INT64S || number == UINT64S;
}

static bool holds_data(uint64_t number) {
    return number == RAW_DATA || number == FLOATS || number == DOUBLES || holds_varints(number);
}

static void read_external_entry(walk *work, rx_bytes entry, tensor *out) {
    buffer *key = buffer_new(), *value = buffer_new();
    for (field item; next_field(work, &entry, &item);)
        if (item.number == ENTRY_KEY || item.number == ENTRY_VALUE)
            buffer_append(item.number == ENTRY_KEY ? key : value, item.content.data,
                          item.content.size);
    if (same(key->data, "location"))
        out->location = value->data;
    else if (same(key->data, "offset"))
        out->offset = strtoull(value->data, NULL, 10);
}

static tensor read_tensor(walk *work, rx_bytes message) {
    tensor found = {.count = 1};
    for (field item; next_field(work, &message, &item);) {
        if (item.number == DIMS && item.type == VARINT)
            found.count *= (double)item.value;
        while (item.number == DIMS && item.content.size && !work->malformed)
            found.count *= (double)take_varint(work, &item.content);
        if (item.number == ELEMENT_TYPE)
            found.type = item.value;
        else if (item.number == DATA_LOCATION)
            found.is_external = item.value == LOCATION_EXTERNAL;
        else if (item.number == EXTERNAL_ENTRY)
            read_external_entry(work, item.content, &found);
        else if (holds_data(item.number))
            found.data_size += item.content.size;
        found.has_varints |= holds_varints(item.number);
    }
    return found;
}

static void copy_all_but_data(walk *work, rx_bytes message, buffer *out) {
    for (field item; next_field(work, &message, &item);)
        if (!holds_data(item.number) && item.number != EXTERNAL_ENTRY &&
            item.number != DATA_LOCATION)
            buffer_append(out, item.whole.data, item.whole.size);
}

/* SIZE_MAX where it cannot be told. */
static size_t proper_size(const tensor *found) {
    double bits = found->type < COUNT_OF(element_bits) ? element_bits[found->type] : 0;
    return bits > 0 && found->count < 0x1p46 ? ((size_t)(found->count * bits) + 7) / 8 : SIZE_MAX;
}

static void rewrite_tensor(walk *work, rx_bytes message, buffer *out) {
    tensor found = read_tensor(work, message);
    if (!work->path) {
        if (found.is_external && !lists_text(work->files, found.location))
            append_text(work->files, found.location);
        return;
    }
    bool may_index = found.type == TYPE_INT32 || found.type == TYPE_INT64;
    size_t size = proper_size(&found);
    bool is_large = size > (may_index ? MOST_KEPT_INDEX_BYTES : MOST_KEPT_BYTES);
    /* Data of the wrong size stays, so that the check finds it wrong. */
    bool is_whole = found.has_varints ? size != SIZE_MAX : found.data_size == size;
    rx_bytes file;
    if (!found.is_external && is_large && is_whole) {
        copy_all_but_data(work, message, out);
        put_varint(out, DATA_LOCATION << 3 | VARINT);
        put_varint(out, LOCATION_EXTERNAL);
    } else if (found.is_external && !is_large && found.location &&
               read_file_beside(work->path, found.location, &file) && found.offset <= file.size &&
               size <= file.size - found.offset) {
        copy_all_but_data(work, message, out);
        put_delimited(out, RAW_DATA, (rx_bytes){(const char *)file.data + found.offset, size});
    } else {
        buffer_append(out, message.data, message.size);
    }
}

/* ---- The messages around them ---- */

static message_kind kind_inside(message_kind outer, const field *item) {
    for (size_t i = 0; i < COUNT_OF(ways_to_tensors) && item->type == DELIMITED; i++)
        if (ways_to_tensors[i].outer == outer && ways_to_tensors[i].number == item->number)
            return ways_to_tensors[i].inner;
    return OTHER;
}

static void rewrite(walk *work, message_kind kind, rx_bytes message, int depth, buffer *out) {
    for (field item; next_field(work, &message, &item);) {
        message_kind inner = depth < DEEPEST ? kind_inside(kind, &item) : OTHER;
        if (inner == OTHER) {
            buffer_append(out, item.whole.data, work->path ? item.whole.size : 0);
            continue;
        }
        size_t scope = scope_open();
        buffer *rewritten = buffer_new();
        if (inner == TENSOR)
            rewrite_tensor(work, item.content, rewritten);
        else
            rewrite(work, inner, item.content, depth + 1, rewritten);
        put_delimited(out, item.number, buffer_bytes(rewritten));
        scope_close(scope);
    }
}

/* A file opens with the tag of `ir_version`, or else of `producer_name`. */
static bool looks_like_onnx(rx_bytes content) {
    const uint8_t *start = content.data;
    return content.size > 0 && (start[0] == 0x08 || start[0] == 0x12);
}

rx_bytes onnx_without_weights(const char *path, rx_bytes content) {
    if (!looks_like_onnx(content))
        return content;
    expect_sparse_reading(content);
    walk work = {.path = path};
    buffer *out = buffer_new();
    rewrite(&work, MODEL, content, 0, out);
    return work.malformed ? content : buffer_bytes(out);
}

cJSON *onnx_external_files(rx_bytes content) {
    walk work = {.files = json_array()};
    if (looks_like_onnx(content))
        rewrite(&work, MODEL, content, 0, buffer_new());
    return work.files;
}
