/* Walks an ONNX file from tensor to tensor for a client, and steps over their elements unread. */
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/tensors.h"
#include "relax/files.h"

/* Inference reads the contents of scalars and short vectors, and the range of tables of indices. */
enum { MOST_KEPT_BYTES = 4096, MOST_KEPT_INDEX_BYTES = 1 << 20 };
/* A subgraph lies three messages deeper than its graph. */
enum { DEEPEST = 3 * RX_MAX_ONNX_NESTING + 8 };

typedef enum message_kind {
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    SPARSE_TENSOR,
    TENSOR,
    SPARSE_PART, /* a tensor whose elements are checked, and so never left out */
    OTHER,
} message_kind;

static const struct {
    message_kind outer;
    uint32_t number;
    message_kind inner;
} ways_to_tensors[] = {
    {MODEL, MODEL_GRAPH, GRAPH},
    {MODEL, MODEL_FUNCTION, FUNCTION},
    {FUNCTION, FUNCTION_NODE, NODE},
    {FUNCTION, FUNCTION_DEFAULT, ATTRIBUTE},
    {GRAPH, GRAPH_NODE, NODE},
    {GRAPH, GRAPH_INITIALIZER, TENSOR},
    {GRAPH, GRAPH_SPARSE_INITIALIZER, SPARSE_TENSOR},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, SPARSE_TENSOR},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH},
    {SPARSE_TENSOR, SPARSE_VALUES, SPARSE_PART},
    {SPARSE_TENSOR, SPARSE_INDICES, SPARSE_PART},
};

typedef struct walk {
    rx_bytes model;
    rx_file_finder *find; /* NULL when the walk only lists files, and writes nothing */
    rx_receiver *receive;
    void *user;
    rx_arena arena;
    rx_text out;
    rx_table listed;
} walk;

/* ---- Writing ---- */

static void put_bytes(walk *work, onnx_wire bytes) {
    if (work->find)
        rx_text_append(&work->out, (const char *)bytes.at, rx_onnx_wire_size(bytes));
}

static void put_varint(walk *work, uint64_t value) {
    uint8_t bytes[ONNX_LONGEST_VARINT];
    put_bytes(work, (onnx_wire){bytes, bytes + rx_onnx_encode_varint(bytes, value)});
}

/* Returns where the content starts. */
static size_t open_field(walk *work, uint32_t number) {
    put_varint(work, number << 3 | ONNX_DELIMITED);
    return work->out.length;
}

/* The length goes in before the content. */
static void close_field(walk *work, size_t start) {
    if (!work->find)
        return;
    uint8_t bytes[ONNX_LONGEST_VARINT];
    size_t length = work->out.length - start, size = rx_onnx_encode_varint(bytes, length);
    char *content = rx_text_reserve(&work->out, size) - length;
    memmove(content + size, content, length);
    memcpy(content, bytes, size);
    work->out.length += size;
}

/* ---- Tensors ---- */

static bool holds_varints(uint32_t number) {
    return number == TENSOR_INT32S || number == TENSOR_INT64S || number == TENSOR_UINT64S;
}

static bool holds_data(uint32_t number) {
    return number == TENSOR_RAW || number == TENSOR_FLOATS || number == TENSOR_DOUBLES ||
           holds_varints(number);
}

/* Varints cannot be counted without reading them, and are taken on trust. */
static bool has_data_of_size(onnx_wire message, size_t size) {
    size_t found = 0;
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (holds_varints(field.number))
            return true;
        found += holds_data(field.number) ? rx_onnx_wire_size(field.content) : 0;
    }
    return found == size;
}

static void put_all_but_data(walk *work, onnx_wire message) {
    onnx_field field;
    for (const uint8_t *start = message.at; rx_onnx_next_field(&message, &field);
         start = message.at)
        if (!holds_data(field.number) && field.number != TENSOR_EXTERNAL_ENTRY &&
            field.number != TENSOR_LOCATION)
            put_bytes(work, (onnx_wire){start, message.at});
}

/* SIZE_MAX where it cannot be told. */
static size_t proper_size(const onnx_tensor_header *header) {
    rx_dtype dtype = rx_onnx_find_dtype(header->element_type);
    double count = 1;
    for (int axis = 0; axis < header->rank; axis++)
        count *= (double)header->shape[axis];
    if (dtype == RX_DTYPE_UNKNOWN || dtype == RX_DTYPE_STRING || count >= 0x1p46)
        return SIZE_MAX;
    size_t bits = dtype == RX_BOOL ? 8 : (size_t)rx_dtype_bits(dtype);
    return ((size_t)count * bits + 7) / 8;
}

static bool find_elements(walk *work, const onnx_tensor_header *header, size_t size,
                          onnx_wire *out_elements) {
    rx_bytes file;
    if (!header->file || !work->find(work->user, header->file, &file))
        return false;
    size_t offset = header->offset ? strtoull(header->offset, NULL, 10) : 0;
    if (offset > file.size || size > file.size - offset)
        return false;
    const uint8_t *start = (const uint8_t *)file.data + offset;
    *out_elements = (onnx_wire){start, start + size};
    return true;
}

/* Data of the wrong size stays, so that a check finds it wrong. */
static void put_tensor(walk *work, message_kind kind, onnx_wire message) {
    onnx_tensor_header header = rx_onnx_read_tensor_header(&work->arena, "", message);
    rx_dtype dtype = rx_onnx_find_dtype(header.element_type);
    size_t size = proper_size(&header);
    bool may_index = dtype == RX_INT32 || dtype == RX_INT64;
    bool is_large = size > (may_index ? MOST_KEPT_INDEX_BYTES : MOST_KEPT_BYTES);
    onnx_wire elements;
    if (kind == TENSOR && !header.external && is_large && size != SIZE_MAX &&
        has_data_of_size(message, size)) {
        put_all_but_data(work, message);
        put_varint(work, TENSOR_LOCATION << 3 | ONNX_VARINT);
        put_varint(work, LOCATION_EXTERNAL);
    } else if (header.external && !is_large && find_elements(work, &header, size, &elements)) {
        put_all_but_data(work, message);
        size_t start = open_field(work, TENSOR_RAW);
        put_bytes(work, elements);
        close_field(work, start);
    } else {
        put_bytes(work, message);
    }
}

static void list_file(walk *work, onnx_wire message) {
    onnx_tensor_header header = rx_onnx_read_tensor_header(&work->arena, "", message);
    if (!header.external || !header.file || rx_table_get(&work->listed, header.file))
        return;
    rx_table_set(&work->listed, &work->arena, header.file, header.file);
    work->receive(work->user, (rx_bytes){header.file, strlen(header.file)});
}

/* ---- The messages around them ---- */

static message_kind kind_inside(message_kind outer, const onnx_field *field) {
    for (size_t i = 0; i < RX_COUNT_OF(ways_to_tensors) && field->type == ONNX_DELIMITED; i++)
        if (ways_to_tensors[i].outer == outer && ways_to_tensors[i].number == field->number)
            return ways_to_tensors[i].inner;
    return OTHER;
}

static void walk_message(walk *work, message_kind kind, onnx_wire message, int depth) {
    onnx_field field;
    for (const uint8_t *at = message.at; rx_onnx_next_field(&message, &field); at = message.at) {
        message_kind inner = depth < DEEPEST ? kind_inside(kind, &field) : OTHER;
        if (inner == OTHER) {
            put_bytes(work, (onnx_wire){at, message.at});
            continue;
        }
        size_t start = open_field(work, field.number);
        if (inner != TENSOR && inner != SPARSE_PART)
            walk_message(work, inner, field.content, depth + 1);
        else if (work->find)
            put_tensor(work, inner, field.content);
        else
            list_file(work, field.content);
        close_field(work, start);
    }
}

static void walk_model(void *argument) {
    walk *work = argument;
    const uint8_t *start = work->model.data;
    walk_message(work, MODEL, (onnx_wire){start, start + work->model.size}, 0);
    if (work->find)
        work->receive(work->user, (rx_bytes){work->out.data, work->out.length});
}

static rx_status perform(walk *work) {
    if (!rx_looks_like_onnx(work->model))
        return RX_INVALID;
    work->out.arena = &work->arena;
    rx_failure failure;
    bool done = rx_guard(walk_model, work, &failure);
    rx_arena_free(&work->arena);
    return done ? RX_OK : rx_code_status(failure.code);
}

rx_status rx_onnx_external_files(rx_bytes model, rx_receiver *receive, void *user) {
    return perform(&(walk){model, NULL, receive, user});
}

rx_status rx_onnx_without_weights(rx_bytes model, rx_file_finder *find, rx_receiver *receive,
                                  void *user) {
    return perform(&(walk){model, find, receive, user});
}
