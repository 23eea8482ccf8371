/* What the files of the graph importer share. Converters need only convert.h. */
#ifndef RX_FORMATS_ONNX_IMPORT_H
#define RX_FORMATS_ONNX_IMPORT_H

#include "formats/onnx/convert.h"
#include "formats/onnx/tensors.h"

typedef struct onnx_importer {
    rx_source source; /* first, so that it leads back here */
    const char *path;
    rx_builder *b;
    const rx_read_options *options;
    onnx_tensor_reader tensors;
    rx_table functions;      /* by rx_onnx_function_key */
    rx_table converters;     /* by op_type: the last one found */
    rx_table reported;       /* by topic: see rx_onnx_was_reported */
    rx_table bindings;       /* the names taken in subgraphs, each to the string that took it */
    rx_table dimensions;     /* the inputs' dimension names, to what they stand for */
    rx_table placed;         /* by address: the symbols that an input has brought */
    rx_table long_sequences; /* by the address of their nodes: see converters/sequences.c */
    rx_table map_keys;       /* by the address of a node that ZipMap made: a tensor */
    rx_corrections corrections;
    const struct onnx_scope *main;
    size_t steps, renamed, stale_count;
    int depth;
    bool took_annotation; /* a rank or a dtype is known from the file's word alone */
    bool inputs_replaced; /* the request changed a shape, so the annotations say nothing */
} onnx_importer;

/* A tensor, a sequence or an optional. */
typedef struct onnx_value {
    const char *name;
    rx_node *node;             /* NULL until it is made, and for good if that failed */
    bool omitted;              /* an input of a function that its caller left out */
    const onnx_node *producer; /* NULL for an input or an initializer */
    const onnx_value_info *declared;
} onnx_value;

/* One reading of a graph, or of the body of a function. */
typedef struct onnx_scope {
    onnx_importer *importer;
    const struct onnx_scope *parent; /* whose names it sees */
    onnx_graph *graph;
    rx_table values;
    int64_t opset, ml_opset; /* of the default domain, and of ai.onnx.ml */
    /* Inside a function: it, and the attributes of its call. */
    const onnx_function *function;
    onnx_attributes arguments;
    /* Where a body is repeated inline, its values get no bindings, and this names the place. */
    const rx_origin *inlined_at;
} onnx_scope;

/* ---- graph.c ---- */

const rx_origin *rx_onnx_origin(const onnx_scope *scope, const char *binding,
                                const onnx_node *node);
/* NULL if the name is new here. Enclosing graphs are not searched. */
static inline onnx_value *rx_onnx_local_value(const onnx_scope *scope, const char *name) {
    return rx_table_get(&scope->values, name);
}
/* Reports a name that is taken, and then returns NULL. */
onnx_value *rx_onnx_declare(onnx_scope *scope, const char *name, const onnx_node *producer);
/* The value's node. Fails if there is no such name, and abandons if the value has failed. */
rx_node *rx_onnx_use(const onnx_scope *scope, const char *name);
/* Gives a declared value its node and its binding. */
void rx_onnx_define(onnx_scope *scope, onnx_value *value, rx_node *node);
/* Makes the initializers and the nodes of a graph whose inputs have been defined. */
void rx_onnx_import_body(onnx_scope *scope);
/* The same for a graph inside another, with its inputs; returns its outputs. */
rx_nodes rx_onnx_import_nested(onnx_scope *scope, rx_nodes inputs);
/* For what is reported only once, such as an unsupported operator. The mark follows the report. */
bool rx_onnx_was_reported(const onnx_importer *importer, const char *topic);
void rx_onnx_mark_reported(onnx_importer *importer, const char *topic,
                           const rx_diagnostic *diagnostic);
/* The first error among the reports from number `first` on, if all of them are of values that do
 * not fit in shape. NULL if there is none, or one of another kind. */
const rx_diagnostic *rx_onnx_only_misfits(const rx_diagnostics *diagnostics, size_t first);
/* Counts work against RX_MAX_ONNX_STEPS. */
void rx_onnx_spend(onnx_importer *importer, size_t steps);

/* ---- sort.c ---- */

/* The graph's nodes, each after those that it uses, and otherwise as they are written. The outputs
 * of all must have been declared. A cycle is reported, and its nodes then fail quietly. */
const onnx_node **rx_onnx_sort(const onnx_scope *scope);

/* ---- node.c ---- */

void rx_onnx_import_node(onnx_scope *scope, const onnx_node *node);
const char *rx_onnx_function_key(rx_arena *arena, const char *domain, const char *name,
                                 const char *overload);
/* The version of a domain, or `fallback`. */
int64_t rx_onnx_opset_of(onnx_opsets opsets, const char *domain, int64_t fallback);

/* ---- dimensions.c ---- */

void rx_onnx_bind_dimension(onnx_importer *importer, const char *name, const rx_dim *dim);
/* Whether the name of a dimension says anything. */
bool rx_onnx_is_dimension_name(const char *name);
/* A symbol that is spelt as much like `name` as one can be, and like no other. */
const rx_dim *rx_onnx_new_symbol(onnx_importer *importer, const char *name);
/* A declared tensor. Only an input may bring `new_symbols`; elsewhere they leave an axis open. */
rx_type *rx_onnx_tensor_pattern(onnx_importer *importer, const onnx_value_info *info,
                                rx_dtype dtype, bool new_symbols);

/* ---- inputs.c ---- */

/* Makes the main graph's inputs the parameters of the function. */
void rx_onnx_import_inputs(onnx_scope *scope);

/* ---- annotations.c ---- */

/* What the file says of a value that we cannot infer, or NULL. */
const rx_type *rx_onnx_declared_type(const onnx_scope *scope, const onnx_value_info *info);
/* Warns if the annotation contradicts `node`, and takes from it a rank that inference lacks. */
rx_node *rx_onnx_apply_annotation(onnx_scope *scope, const onnx_value *value, rx_node *node);
/* Leaves what an output says in the inputs' symbols for a check to judge. */
void rx_onnx_claim_output(onnx_scope *scope, const char *name, const rx_node *node);

#endif
