/* A copy of an ONNX file whose `value_info` holds what inference found. Every other field is copied
 * byte for byte. */
#include <string.h>

#include "formats/json/json.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/write_shapes.h"

enum { INFO_NAME = 1, INFO_TYPE };
enum { TYPE_TENSOR = 1 };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { SHAPE_DIM = 1 };
enum { DIM_VALUE = 1, DIM_PARAM };

typedef struct shape_writer {
    rx_arena *arena;
    rx_table types;      /* by the name of a tensor */
    rx_table spellings;  /* the file's own name for a dimension, by its address */
    rx_table containers; /* names of sequences, optionals and maps, which may be tensors to us */
    rx_table written;
} shape_writer;

/* ---- The wire format ---- */

static void put_varint(rx_text *out, uint64_t value) {
    uint8_t bytes[ONNX_LONGEST_VARINT];
    rx_text_append(out, (const char *)bytes, rx_onnx_encode_varint(bytes, value));
}

static void put_integer(rx_text *out, uint32_t number, int64_t value) {
    put_varint(out, number << 3 | ONNX_VARINT);
    put_varint(out, (uint64_t)value);
}

static void put_heading(rx_text *out, uint32_t number, size_t size) {
    put_varint(out, number << 3 | ONNX_DELIMITED);
    put_varint(out, size);
}

static void put_bytes(rx_text *out, uint32_t number, const void *bytes, size_t size) {
    put_heading(out, number, size);
    if (size)
        rx_text_append(out, bytes, size);
}

static void put_message(rx_text *out, uint32_t number, const rx_text *message) {
    put_bytes(out, number, message->data, message->length);
}

static void copy_all_but(rx_text *out, onnx_wire message, uint32_t number) {
    onnx_field field;
    for (const uint8_t *start = message.at; rx_onnx_next_field(&message, &field);
         start = message.at)
        if (field.number != number)
            rx_text_append(out, (const char *)start, (size_t)(message.at - start));
}

/* The content of the last field of that number, which is empty if there is none. */
static onnx_wire member(onnx_wire message, uint32_t number) {
    onnx_wire found = {0};
    for (onnx_field field; rx_onnx_next_field(&message, &field);)
        if (field.number == number)
            found = rx_onnx_field_bytes(&field);
    return found;
}

static const char *string_member(shape_writer *w, onnx_wire message, uint32_t number) {
    return rx_onnx_field_string(w->arena,
                                &(onnx_field){number, ONNX_DELIMITED, member(message, number)});
}

/* ---- What the file says ---- */

/* A symbol cannot hold every character, and other tools compare dimensions by their spelling. */
static void note_spellings(shape_writer *w, onnx_wire tensor_type, const rx_type *type) {
    onnx_wire shape = member(tensor_type, TENSOR_TYPE_SHAPE);
    onnx_field dim;
    for (int axis = 0; axis < type->rank && rx_onnx_next_field(&shape, &dim); axis++) {
        const char *name = string_member(w, rx_onnx_field_bytes(&dim), DIM_PARAM);
        if (rx_onnx_is_dimension_name(name) &&
            !rx_table_get_address(&w->spellings, type->shape[axis]))
            rx_table_set_address(&w->spellings, w->arena, type->shape[axis], name);
    }
}

static void note_declaration(shape_writer *w, const onnx_field *field) {
    onnx_wire info = rx_onnx_field_bytes(field), declared = member(info, INFO_TYPE);
    const char *name = string_member(w, info, INFO_NAME);
    const rx_type *type = rx_table_get(&w->types, name);
    if (rx_onnx_wire_size(declared) && !member(declared, TYPE_TENSOR).at)
        rx_table_set(&w->containers, w->arena, name, name);
    else if (field->number == GRAPH_INPUT && type)
        note_spellings(w, member(declared, TYPE_TENSOR), type);
}

static bool makes_container(shape_writer *w, onnx_wire node) {
    const char *op = string_member(w, node, NODE_OP_TYPE);
    if (strcmp(op, "Identity") == 0)
        return rx_table_get(&w->containers, string_member(w, node, NODE_INPUT)) != NULL;
    return rx_is_one_of(op,
                        RX_KEYS("Optional", "ZipMap", "SplitToSequence", "SequenceConstruct",
                                "SequenceEmpty", "SequenceInsert", "SequenceErase", "SequenceMap"));
}

/* ---- What is written ---- */

/* NULL unless it is a tensor of which something is known. */
static const rx_type *type_to_write(const shape_writer *w, const char *name) {
    const rx_type *type = rx_table_get(&w->types, name);
    bool is_tensor = type && type->kind == RX_TYPE_TENSOR && !rx_table_get(&w->containers, name);
    return is_tensor && rx_onnx_element_type(type->dtype) ? type : NULL;
}

static void put_type(shape_writer *w, rx_text *out, const rx_type *type) {
    rx_text shape = {w->arena}, tensor = {w->arena}, whole = {w->arena};
    for (int axis = 0; axis < type->rank; axis++) {
        const rx_dim *extent = type->shape[axis];
        rx_text dim = {w->arena};
        if (rx_dim_is_int(extent)) {
            put_integer(&dim, DIM_VALUE, extent->value);
        } else {
            const char *name = rx_table_get_address(&w->spellings, extent);
            name = name ? name : rx_dim_string(extent);
            put_bytes(&dim, DIM_PARAM, name, strlen(name));
        }
        put_message(&shape, SHAPE_DIM, &dim);
    }
    put_integer(&tensor, TENSOR_TYPE_ELEMENT, rx_onnx_element_type(type->dtype));
    if (rx_has_rank(type))
        put_message(&tensor, TENSOR_TYPE_SHAPE, &shape);
    put_message(&whole, TYPE_TENSOR, &tensor);
    put_message(out, INFO_TYPE, &whole);
}

/* An entry keeps all but its type, and that too where it says more than inference does. */
static void put_entry(shape_writer *w, rx_text *out, onnx_wire entry) {
    const char *name = string_member(w, entry, INFO_NAME);
    const rx_type *type = type_to_write(w, name);
    rx_table_set(&w->written, w->arena, name, name);
    if (!type || (!rx_has_rank(type) && member(entry, INFO_TYPE).at)) {
        put_bytes(out, GRAPH_ANNOTATION, entry.at, rx_onnx_wire_size(entry));
        return;
    }
    rx_text info = {w->arena};
    copy_all_but(&info, entry, INFO_TYPE);
    put_type(w, &info, type);
    put_message(out, GRAPH_ANNOTATION, &info);
}

static void put_new_entries(shape_writer *w, rx_text *out, onnx_wire node) {
    if (makes_container(w, node)) {
        const char *name = string_member(w, node, NODE_OUTPUT);
        rx_table_set(&w->containers, w->arena, name, name);
        return;
    }
    for (onnx_field field; rx_onnx_next_field(&node, &field);) {
        const char *name =
            field.number == NODE_OUTPUT ? rx_onnx_field_string(w->arena, &field) : "";
        if (!*name || !type_to_write(w, name) || rx_table_get(&w->written, name))
            continue;
        rx_text entry = {w->arena};
        put_bytes(&entry, INFO_NAME, field.content.at, rx_onnx_wire_size(field.content));
        const uint8_t *start = (const uint8_t *)entry.data;
        put_entry(w, out, (onnx_wire){start, start + entry.length});
    }
}

static void put_graph(shape_writer *w, rx_text *out, onnx_wire graph) {
    rx_text entries = {w->arena, .limit = out->limit, .limit_name = out->limit_name};
    size_t kept = rx_onnx_wire_size(graph);
    onnx_field field;
    for (onnx_wire rest = graph; rx_onnx_next_field(&rest, &field);)
        if (field.number >= GRAPH_INPUT && field.number <= GRAPH_ANNOTATION)
            note_declaration(w, &field);
    for (onnx_wire rest = graph, before = rest; rx_onnx_next_field(&rest, &field); before = rest) {
        if (field.number == GRAPH_ANNOTATION) {
            kept -= (size_t)(rest.at - before.at);
            put_entry(w, &entries, rx_onnx_field_bytes(&field));
        }
    }
    for (onnx_wire rest = graph; rx_onnx_next_field(&rest, &field);)
        if (field.number == GRAPH_NODE)
            put_new_entries(w, &entries, rx_onnx_field_bytes(&field));
    put_heading(out, MODEL_GRAPH, kept + entries.length);
    copy_all_but(out, graph, GRAPH_ANNOTATION);
    if (entries.length)
        rx_text_append(out, entries.data, entries.length);
}

void rx_write_onnx_shapes(rx_text *out, rx_bytes file, const rx_function *graph) {
    shape_writer w = {out->arena};
    for (size_t i = 0; i < graph->bindings.count; i++)
        rx_table_set(&w.types, w.arena, graph->bindings.items[i].name,
                     graph->bindings.items[i].type);
    for (size_t i = 0; i < graph->body.params.count; i++)
        rx_table_set(&w.types, w.arena, graph->body.params.items[i]->name,
                     graph->body.params.items[i]->type);
    onnx_wire model = {file.data, (const uint8_t *)file.data + file.size};
    onnx_field field;
    for (const uint8_t *start = model.at; rx_onnx_next_field(&model, &field); start = model.at) {
        if (field.number == MODEL_GRAPH)
            put_graph(&w, out, rx_onnx_field_bytes(&field));
        else
            rx_text_append(out, (const char *)start, (size_t)(model.at - start));
    }
}
