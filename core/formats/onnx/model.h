/* An ONNX file as it is written, before any of it is checked. No string is NULL, and a name that is
 * left out is empty. Tensors stay encoded until tensors.h reads them. */
#ifndef RX_FORMATS_ONNX_MODEL_H
#define RX_FORMATS_ONNX_MODEL_H

#include "formats/onnx/wire.h"
#include "ir/attr.h"

typedef struct onnx_names {
    const char **items;
    size_t count;
} onnx_names;

typedef struct onnx_tensor {
    const char *name;
    bool sparse;
    onnx_wire message;
} onnx_tensor;

typedef struct onnx_attribute {
    const char *name;
    const char *reference; /* in a function: the caller's attribute that it stands for, or NULL */
    /* At most one of these three. Strings come as a list. */
    rx_attr value;
    const onnx_tensor *tensor;
    struct onnx_graph *graph;
} onnx_attribute;

typedef struct onnx_attributes {
    onnx_attribute *items;
    size_t count;
} onnx_attributes;

typedef struct onnx_node {
    const char *name, *op_type, *domain, *overload;
    onnx_names inputs, outputs;
    onnx_attributes attributes;
    onnx_wire message; /* for its metadata, which is read only when a reply shows it */
} onnx_node;

typedef struct onnx_dimension {
    int64_t value; /* negative where it is not given */
    const char *name;
} onnx_dimension;

typedef enum onnx_type_kind {
    ONNX_UNTYPED,
    ONNX_TENSOR,
    ONNX_SEQUENCE,
    ONNX_OPTIONAL,
    ONNX_MAP,
} onnx_type_kind;

typedef struct onnx_value_info {
    const char *name;
    onnx_type_kind kind;
    int64_t key_type; /* of a map */
    /* Of a tensor, or of the values of a map. */
    int64_t element_type;
    bool has_shape;
    size_t rank;
    onnx_dimension *shape;
} onnx_value_info;

typedef struct onnx_value_infos {
    onnx_value_info *items;
    size_t count;
} onnx_value_infos;

typedef struct onnx_graph {
    onnx_node *nodes;
    size_t node_count;
    onnx_tensor *initializers;
    size_t initializer_count;
    onnx_value_infos inputs, outputs, annotations;
    /* The names that it takes from enclosing graphs, once rx_onnx_sort has looked for them. */
    const onnx_names *captures;
    onnx_wire message;
} onnx_graph;

typedef struct onnx_opset {
    const char *domain; /* empty for the default one */
    int64_t version;
} onnx_opset;

typedef struct onnx_opsets {
    onnx_opset *items;
    size_t count;
} onnx_opsets;

typedef struct onnx_function {
    const char *name, *domain, *overload;
    onnx_graph body;
    onnx_attributes defaults;
    onnx_opsets opsets;
} onnx_function;

typedef struct onnx_model {
    onnx_graph *graph;
    onnx_opsets opsets;
    onnx_function *functions;
    size_t function_count;
} onnx_model;

const onnx_model *rx_onnx_decode(rx_arena *arena, onnx_wire file);

/* NULL if there is none of that name. */
const onnx_attribute *rx_onnx_find_attribute(onnx_attributes attributes, const char *name);

#endif
