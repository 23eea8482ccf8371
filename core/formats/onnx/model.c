/* Each message is read twice: once to count its repeated fields, and once to fill them. The field
 * numbers are those of onnx.proto, and unknown ones are skipped. */
#include "formats/onnx/model.h"

#include <string.h>

#include "base/words.h"
#include "formats/onnx/fields.h"
#include "relax/limits.h"

enum { INFO_NAME = 1, INFO_TYPE };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP, TYPE_SPARSE_TENSOR = 8, TYPE_OPTIONAL };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { MAP_KEY = 1, MAP_VALUE };
enum { SHAPE_DIMENSION = 1 };
enum { DIMENSION_VALUE = 1, DIMENSION_NAME };
enum { TENSOR_NAME = 8, SPARSE_VALUES = 1 };
/* The first version of the format in which a model names its opsets. */
enum { IR_WITH_OPSETS = 3 };

typedef struct decoder {
    rx_arena *arena;
    size_t items;
    int depth;
} decoder;

static onnx_graph *decode_graph(decoder *d, onnx_wire message);

/* The items of a list take far less memory than a node, and a forest has millions. */
enum { NUMBERS_PER_ITEM = 16, STRINGS_PER_ITEM = 4 };

static void *new_items(decoder *d, size_t count, size_t size, size_t per_item) {
    d->items += (count + per_item - 1) / per_item;
    if (d->items > RX_MAX_ONNX_ITEMS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "the ONNX file has more than %d nodes, names and attributes, where %d numbers or "
                 "%d strings of a list count as one",
                 RX_MAX_ONNX_ITEMS, NUMBERS_PER_ITEM, STRINGS_PER_ITEM);
    return count > 0 ? rx_arena_alloc(d->arena, count, size) : NULL;
}

#define NEW_ITEMS(d, type, count) ((type *)new_items(d, count, sizeof(type), 1))

static const char *string_of(decoder *d, const onnx_field *field) {
    return rx_onnx_field_string(d->arena, field);
}

static const char *domain_of(decoder *d, const onnx_field *field) {
    const char *domain = string_of(d, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static const char *tensor_name(decoder *d, onnx_wire message, bool sparse) {
    const char *name = "";
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (sparse && field.number == SPARSE_VALUES)
            name = tensor_name(d, rx_onnx_field_bytes(&field), false);
        else if (!sparse && field.number == TENSOR_NAME)
            name = string_of(d, &field);
    }
    return name;
}

static onnx_tensor decode_tensor(decoder *d, const onnx_field *field, bool sparse) {
    onnx_wire message = rx_onnx_field_bytes(field);
    return (onnx_tensor){tensor_name(d, message, sparse), sparse, message};
}

static double next_float(onnx_wire *run) {
    uint32_t bits = (uint32_t)rx_onnx_next_number(run, ONNX_FIXED32);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static rx_attr decode_numbers(decoder *d, onnx_wire message, uint32_t number) {
    bool real = number == ATTRIBUTE_FLOATS;
    onnx_wire_type type = real ? ONNX_FIXED32 : ONNX_VARINT;
    size_t count = rx_onnx_count_numbers(message, number, type), filled = 0;
    void *items = new_items(d, count, sizeof(int64_t), NUMBERS_PER_ITEM);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number != number)
            continue;
        for (onnx_wire run = rx_onnx_field_run(&field, type); run.at != run.end; filled++) {
            if (real)
                ((double *)items)[filled] = next_float(&run);
            else
                ((int64_t *)items)[filled] = (int64_t)rx_onnx_next_number(&run, type);
        }
    }
    return real ? (rx_attr)RX_FLOAT_ARRAY(items, count) : (rx_attr)RX_INT_ARRAY(items, count);
}

static rx_attr decode_strings(decoder *d, onnx_wire message) {
    size_t counts[ATTRIBUTE_STRINGS + 1] = {0}, count = 0;
    rx_onnx_count_fields(message, counts, RX_COUNT_OF(counts));
    rx_attr *items = new_items(d, counts[ATTRIBUTE_STRINGS], sizeof *items, STRINGS_PER_ITEM);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == ATTRIBUTE_STRINGS)
            items[count++] = (rx_attr)RX_STRING(string_of(d, &field));
    }
    return (rx_attr){.kind = RX_ATTR_LIST, .count = count, .items = items};
}

/* `field` has no content where a writer left out a value that is zero or empty. */
static void decode_attribute_value(decoder *d, onnx_wire message, const onnx_field *field,
                                   onnx_attribute *out) {
    bool given = field->content.at != NULL;
    switch (field->number) {
    case ATTRIBUTE_FLOAT: {
        onnx_wire run = given ? rx_onnx_field_run(field, ONNX_FIXED32) : field->content;
        out->value = (rx_attr)RX_FLOAT(given ? next_float(&run) : 0);
        break;
    }
    case ATTRIBUTE_INT:
        out->value = (rx_attr)RX_INT(given ? rx_onnx_field_int(field) : 0);
        break;
    case ATTRIBUTE_STRING:
        out->value = (rx_attr)RX_STRING(given ? string_of(d, field) : "");
        break;
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_INTS:
        out->value = decode_numbers(d, message, field->number);
        break;
    case ATTRIBUTE_STRINGS:
        out->value = decode_strings(d, message);
        break;
    case ATTRIBUTE_GRAPH:
        out->graph = given ? decode_graph(d, rx_onnx_field_bytes(field)) : NULL;
        break;
    case ATTRIBUTE_TENSOR:
    case ATTRIBUTE_SPARSE_TENSOR:
        if (given) {
            onnx_tensor tensor = decode_tensor(d, field, field->number != ATTRIBUTE_TENSOR);
            out->tensor = RX_COPY_ARRAY(d->arena, onnx_tensor, &tensor, 1);
        }
        break;
    default:
        break;
    }
}

static onnx_attribute decode_attribute(decoder *d, onnx_wire message) {
    onnx_attribute attribute = {.name = ""};
    onnx_field values[ATTRIBUTE_STRINGS + 1] = {0}, chosen = {0};
    int64_t type = 0;
    onnx_wire rest = message;
    for (onnx_field field; rx_onnx_next_field(&rest, &field);) {
        if (field.number == ATTRIBUTE_NAME)
            attribute.name = string_of(d, &field);
        else if (field.number == ATTRIBUTE_TYPE)
            type = rx_onnx_field_int(&field);
        else if (field.number == ATTRIBUTE_REFERENCE && field.content.at != field.content.end)
            attribute.reference = string_of(d, &field);
        else if (field.number == ATTRIBUTE_SPARSE_TENSOR)
            chosen = field;
        else if (field.number <= ATTRIBUTE_STRINGS)
            chosen = values[field.number] = field;
    }
    if (type >= ATTRIBUTE_FLOAT - 1 && type < ATTRIBUTE_STRINGS) {
        chosen = values[type + 1];
        chosen.number = (uint32_t)type + 1;
    }
    decode_attribute_value(d, message, &chosen, &attribute);
    return attribute;
}

static onnx_node decode_node(decoder *d, onnx_wire message) {
    size_t counts[NODE_ATTRIBUTE + 1] = {0};
    rx_onnx_count_fields(message, counts, RX_COUNT_OF(counts));
    onnx_node node = {.name = "", .op_type = "", .domain = "", .overload = "", .message = message};
    node.inputs.items = NEW_ITEMS(d, const char *, counts[NODE_INPUT]);
    node.outputs.items = NEW_ITEMS(d, const char *, counts[NODE_OUTPUT]);
    node.attributes.items = NEW_ITEMS(d, onnx_attribute, counts[NODE_ATTRIBUTE]);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == NODE_INPUT)
            node.inputs.items[node.inputs.count++] = string_of(d, &field);
        else if (field.number == NODE_OUTPUT)
            node.outputs.items[node.outputs.count++] = string_of(d, &field);
        else if (field.number == NODE_NAME)
            node.name = string_of(d, &field);
        else if (field.number == NODE_OP_TYPE)
            node.op_type = string_of(d, &field);
        else if (field.number == NODE_DOMAIN)
            node.domain = domain_of(d, &field);
        else if (field.number == NODE_OVERLOAD)
            node.overload = string_of(d, &field);
        else if (field.number == NODE_ATTRIBUTE)
            node.attributes.items[node.attributes.count++] =
                decode_attribute(d, rx_onnx_field_bytes(&field));
    }
    return node;
}

static onnx_dimension decode_dimension(decoder *d, onnx_wire message) {
    onnx_dimension dimension = {-1, ""};
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == DIMENSION_VALUE)
            dimension = (onnx_dimension){rx_onnx_field_int(&field), ""};
        else if (field.number == DIMENSION_NAME)
            dimension = (onnx_dimension){-1, string_of(d, &field)};
    }
    return dimension;
}

static void decode_shape(decoder *d, onnx_wire message, onnx_value_info *info) {
    size_t counts[SHAPE_DIMENSION + 1] = {0};
    rx_onnx_count_fields(message, counts, RX_COUNT_OF(counts));
    info->has_shape = true;
    info->rank = 0;
    info->shape = NEW_ITEMS(d, onnx_dimension, counts[SHAPE_DIMENSION]);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == SHAPE_DIMENSION)
            info->shape[info->rank++] = decode_dimension(d, rx_onnx_field_bytes(&field));
    }
}

static void decode_tensor_type(decoder *d, onnx_wire message, onnx_value_info *info) {
    info->kind = ONNX_TENSOR;
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == TENSOR_TYPE_ELEMENT)
            info->element_type = rx_onnx_field_int(&field);
        else if (field.number == TENSOR_TYPE_SHAPE)
            decode_shape(d, rx_onnx_field_bytes(&field), info);
    }
}

static void decode_map_type(decoder *d, onnx_wire message, onnx_value_info *info) {
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == MAP_KEY)
            info->key_type = rx_onnx_field_int(&field);
        if (field.number != MAP_VALUE)
            continue;
        onnx_wire value = rx_onnx_field_bytes(&field);
        for (onnx_field inner; rx_onnx_next_field(&value, &inner);)
            if (inner.number == TYPE_TENSOR)
                decode_tensor_type(d, rx_onnx_field_bytes(&inner), info);
    }
    info->kind = ONNX_MAP;
}

static void decode_type(decoder *d, onnx_wire message, onnx_value_info *info) {
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == TYPE_TENSOR || field.number == TYPE_SPARSE_TENSOR)
            decode_tensor_type(d, rx_onnx_field_bytes(&field), info);
        else if (field.number == TYPE_SEQUENCE)
            info->kind = ONNX_SEQUENCE;
        else if (field.number == TYPE_OPTIONAL)
            info->kind = ONNX_OPTIONAL;
        else if (field.number == TYPE_MAP)
            decode_map_type(d, rx_onnx_field_bytes(&field), info);
    }
}

static void add_value_info(decoder *d, const onnx_field *item, onnx_value_infos *list) {
    onnx_value_info *info = &list->items[list->count++];
    info->name = "";
    onnx_wire message = rx_onnx_field_bytes(item);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == INFO_NAME)
            info->name = string_of(d, &field);
        else if (field.number == INFO_TYPE)
            decode_type(d, rx_onnx_field_bytes(&field), info);
    }
}

static onnx_graph *decode_graph(decoder *d, onnx_wire message) {
    if (++d->depth > RX_MAX_ONNX_NESTING)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the ONNX file nests graphs more than %d deep",
                 RX_MAX_ONNX_NESTING);
    size_t counts[GRAPH_SPARSE_INITIALIZER + 1] = {0};
    rx_onnx_count_fields(message, counts, RX_COUNT_OF(counts));
    onnx_graph *graph = NEW_ITEMS(d, onnx_graph, 1);
    graph->message = message;
    graph->nodes = NEW_ITEMS(d, onnx_node, counts[GRAPH_NODE]);
    graph->initializers =
        NEW_ITEMS(d, onnx_tensor, counts[GRAPH_INITIALIZER] + counts[GRAPH_SPARSE_INITIALIZER]);
    graph->inputs.items = NEW_ITEMS(d, onnx_value_info, counts[GRAPH_INPUT]);
    graph->outputs.items = NEW_ITEMS(d, onnx_value_info, counts[GRAPH_OUTPUT]);
    graph->annotations.items = NEW_ITEMS(d, onnx_value_info, counts[GRAPH_ANNOTATION]);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == GRAPH_NODE)
            graph->nodes[graph->node_count++] = decode_node(d, rx_onnx_field_bytes(&field));
        else if (field.number == GRAPH_INITIALIZER || field.number == GRAPH_SPARSE_INITIALIZER)
            graph->initializers[graph->initializer_count++] =
                decode_tensor(d, &field, field.number == GRAPH_SPARSE_INITIALIZER);
        else if (field.number == GRAPH_INPUT)
            add_value_info(d, &field, &graph->inputs);
        else if (field.number == GRAPH_OUTPUT)
            add_value_info(d, &field, &graph->outputs);
        else if (field.number == GRAPH_ANNOTATION)
            add_value_info(d, &field, &graph->annotations);
    }
    d->depth--;
    return graph;
}

static void add_opset(decoder *d, const onnx_field *item, onnx_opsets *list) {
    onnx_opset *opset = &list->items[list->count++];
    opset->domain = "";
    onnx_wire message = rx_onnx_field_bytes(item);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == OPSET_DOMAIN)
            opset->domain = domain_of(d, &field);
        else if (field.number == OPSET_VERSION)
            opset->version = rx_onnx_field_int(&field);
    }
}

static onnx_function decode_function(decoder *d, onnx_wire message) {
    size_t counts[FUNCTION_DEFAULT + 1] = {0};
    rx_onnx_count_fields(message, counts, RX_COUNT_OF(counts));
    onnx_function function = {.name = "", .domain = "", .overload = ""};
    onnx_graph *body = &function.body;
    body->nodes = NEW_ITEMS(d, onnx_node, counts[FUNCTION_NODE]);
    body->inputs.items = NEW_ITEMS(d, onnx_value_info, counts[FUNCTION_INPUT]);
    body->outputs.items = NEW_ITEMS(d, onnx_value_info, counts[FUNCTION_OUTPUT]);
    function.defaults.items = NEW_ITEMS(d, onnx_attribute, counts[FUNCTION_DEFAULT]);
    function.opsets.items = NEW_ITEMS(d, onnx_opset, counts[FUNCTION_OPSET]);
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number == FUNCTION_NAME)
            function.name = string_of(d, &field);
        else if (field.number == FUNCTION_DOMAIN)
            function.domain = domain_of(d, &field);
        else if (field.number == FUNCTION_OVERLOAD)
            function.overload = string_of(d, &field);
        else if (field.number == FUNCTION_INPUT)
            body->inputs.items[body->inputs.count++].name = string_of(d, &field);
        else if (field.number == FUNCTION_OUTPUT)
            body->outputs.items[body->outputs.count++].name = string_of(d, &field);
        else if (field.number == FUNCTION_NODE)
            body->nodes[body->node_count++] = decode_node(d, rx_onnx_field_bytes(&field));
        else if (field.number == FUNCTION_OPSET)
            add_opset(d, &field, &function.opsets);
        else if (field.number == FUNCTION_DEFAULT)
            function.defaults.items[function.defaults.count++] =
                decode_attribute(d, rx_onnx_field_bytes(&field));
    }
    return function;
}

const onnx_model *rx_onnx_decode(rx_arena *arena, onnx_wire file) {
    decoder *d = &(decoder){.arena = arena};
    size_t counts[MODEL_FUNCTION + 1] = {0};
    rx_onnx_count_fields(file, counts, RX_COUNT_OF(counts));
    onnx_model *model = RX_NEW(arena, onnx_model);
    model->opsets.items = NEW_ITEMS(d, onnx_opset, counts[MODEL_OPSET] + 1);
    model->functions = NEW_ITEMS(d, onnx_function, counts[MODEL_FUNCTION]);
    int64_t ir_version = 0;
    for (onnx_field field; rx_onnx_next_field(&file, &field);) {
        if (field.number == MODEL_IR_VERSION)
            ir_version = rx_onnx_field_int(&field);
        else if (field.number == MODEL_GRAPH)
            model->graph = decode_graph(d, rx_onnx_field_bytes(&field));
        else if (field.number == MODEL_OPSET)
            add_opset(d, &field, &model->opsets);
        else if (field.number == MODEL_FUNCTION)
            model->functions[model->function_count++] =
                decode_function(d, rx_onnx_field_bytes(&field));
    }
    if (!model->graph)
        rx_throw(RX_CODE_INVALID_ONNX, "the ONNX file has no graph: it may be truncated");
    if (model->opsets.count == 0 && ir_version >= IR_WITH_OPSETS)
        rx_throw(RX_CODE_INVALID_ONNX, "the ONNX file names no opset: it may be truncated");
    if (model->opsets.count == 0)
        model->opsets.items[model->opsets.count++] = (onnx_opset){"", 1};
    return model;
}

const onnx_attribute *rx_onnx_find_attribute(onnx_attributes attributes, const char *name) {
    for (size_t i = 0; i < attributes.count; i++) {
        if (rx_same_name(attributes.items[i].name, name))
            return &attributes.items[i];
    }
    return NULL;
}
