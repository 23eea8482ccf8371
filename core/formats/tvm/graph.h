/* Inside the translator. A document is a list of nodes, whose fields are the indices of earlier
 * nodes, or plain values where TVM's own field has a plain type. */
#ifndef RX_FORMATS_TVM_GRAPH_H
#define RX_FORMATS_TVM_GRAPH_H

#include "formats/module/tree.h"
#include "formats/tvm/tvm.h"
#include "syntax/build.h"
#include "tensor/tensor.h"

typedef struct rx_tvm_node rx_tvm_node;

typedef struct rx_tvm_list {
    rx_tvm_node **items;
    size_t count;
} rx_tvm_list;

struct rx_tvm_node {
    const rx_json *json, *data;
    const char *type;
    const char *kind;        /* the last part of `type`: releases move kinds between namespaces */
    rx_tvm_list list;        /* of an array or a map, once it has been read */
    const char *string;      /* likewise, since each reading of a long one makes a copy */
    const rx_tensor *tensor; /* likewise */
};

/* A function that is being translated. One inside another becomes a closure of a new global one. */
typedef struct rx_tvm_function {
    const char *name;
    rx_tvm_node *node;
    RX_VECTOR(rx_tvm_node *) captures;
    rx_table is_captured;
    bool is_recursive;
} rx_tvm_function;

typedef struct rx_tvm_variable {
    const char *name;
    rx_tvm_function *owner;   /* where it first appears */
    bool is_bound;            /* as a parameter or a binding, and not just a symbol */
    rx_tvm_function *closure; /* the function that it is bound to */
    rx_tvm_node *substitute;  /* an expression that stands for it */
    rx_tvm_node *region;      /* of another buffer, which it is a view of */
} rx_tvm_variable;

typedef struct rx_tvm {
    rx_tree tree; /* whose places are indices of nodes; first, so that its source leads back here */
    rx_json_reader reader;
    rx_tvm_node *nodes;
    bool boxes_integers; /* the value of an IntImm is a node of its own */
    rx_table globals;    /* each function's node, by name */
    size_t relax_function_count;

    rx_json *functions;
    rx_table formulas; /* the trees of our own, by the address of their text */
    int depth;
    int64_t steps;

    /* These start afresh with each global function. */
    rx_tvm_function *function;
    RX_VECTOR(rx_tvm_function *) pending;
    rx_table variables, inner_functions; /* by the address of their nodes */
    rx_table taken_names;
} rx_tvm;

/* ---- Nodes. Each of these reports and throws where the document has another form. ---- */

/* Checks the version, and returns the root. */
rx_tvm_node *rx_tvm_open(rx_tvm *t, const rx_json *document);

_Noreturn void rx_tvm_fail(rx_tvm *t, const rx_tvm_node *node, rx_code code, const char *format,
                           ...) RX_PRINTF(4, 5);
/* `role` is "a statement", for instance. */
_Noreturn void rx_tvm_unsupported(rx_tvm *t, const rx_tvm_node *node, const char *role);

bool rx_tvm_is(const rx_tvm_node *node, const char *kind);
/* The node whose index is the value `reference` of `from`. */
rx_tvm_node *rx_tvm_follow(rx_tvm *t, const rx_tvm_node *from, const rx_json *reference);
/* A plain field. */
const rx_json *rx_tvm_plain(rx_tvm *t, const rx_tvm_node *node, const char *field);
rx_tvm_node *rx_tvm_field(rx_tvm *t, const rx_tvm_node *node, const char *field);
/* NULL where it is None, or this release has no such field. */
rx_tvm_node *rx_tvm_optional(rx_tvm *t, const rx_tvm_node *node, const char *field);
/* The items of an array, or the keys and values of a map in turn. */
rx_tvm_list rx_tvm_items(rx_tvm *t, rx_tvm_node *node);
rx_tvm_list rx_tvm_list_field(rx_tvm *t, const rx_tvm_node *node, const char *field);
/* Of a string, an operator, or anything else whose data is one. */
const char *rx_tvm_string(rx_tvm *t, const rx_tvm_node *node);
const char *rx_tvm_string_field(rx_tvm *t, const rx_tvm_node *node, const char *field);
/* The value of an IntImm. A uint64 may wrap. */
int64_t rx_tvm_integer(rx_tvm *t, const rx_tvm_node *node);
/* The name of the dtype of a PrimType, and of an expression of such a type; otherwise NULL. */
const char *rx_tvm_dtype(rx_tvm *t, const rx_tvm_node *type);
const char *rx_tvm_scalar_dtype(rx_tvm *t, const rx_tvm_node *expression);
const rx_tensor *rx_tvm_tensor(rx_tvm *t, rx_tvm_node *node);

/* Every recursion goes through these two, which bound its depth and its total work. */
void rx_tvm_enter(rx_tvm *t, const rx_tvm_node *node);
void rx_tvm_leave(rx_tvm *t);
/* Says that the values that are made next come from `node`. */
void rx_tvm_mark_origin(rx_tvm *t, const rx_tvm_node *node);

static inline bool rx_tvm_is_variable(const rx_tvm_node *node) {
    return rx_tvm_is(node, "Var") || rx_tvm_is(node, "DataflowVar");
}

/* Its name is unique in the global function. A use outside its owner captures it. */
rx_tvm_variable *rx_tvm_use(rx_tvm *t, rx_tvm_node *node);

/* ---- Translation ---- */

/* A scalar expression, as a dimension or for a loop-level function. */
const rx_syntax *rx_tvm_dim_syntax(rx_tvm *t, rx_tvm_node *expression);
const rx_syntax *rx_tvm_scalar(rx_tvm *t, rx_tvm_node *expression);
const rx_syntax *rx_tvm_element(rx_tvm *t, rx_tvm_node *buffer, rx_tvm_list indices);
rx_json *rx_tvm_dim(rx_tvm *t, rx_tvm_node *expression);
rx_json *rx_tvm_dims(rx_tvm *t, rx_tvm_list expressions);

rx_json *rx_tvm_type(rx_tvm *t, rx_tvm_node *type);
/* The parameters of `t->function`: its own, then those that it captures. */
rx_json *rx_tvm_params(rx_tvm *t);
/* `attrs` may be NULL. */
rx_json *rx_tvm_attrs(rx_tvm *t, const rx_tvm_node *attrs);

/* Both translate `t->function`. */
rx_json *rx_tvm_relax_function(rx_tvm *t);
rx_json *rx_tvm_loop_function(rx_tvm *t);

#endif
