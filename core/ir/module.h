/* The IR. A function is a block of nodes in the order that they run; a node is its own result, and
 * its arguments come before it. Nested expressions are nodes without a name. Everything lives in
 * the module's arena, and passes change a module in place. */
#ifndef RX_IR_MODULE_H
#define RX_IR_MODULE_H

#include "base/diagnostics.h"
#include "ir/attr.h"
#include "ir/type.h"
#include "runtime/check.h"

typedef enum rx_node_kind {
    RX_NODE_PARAM, /* in a block's `params`, not its `nodes` */
    RX_NODE_CONST,
    RX_NODE_SHAPE, /* its values are in its type */
    RX_NODE_PRIM,  /* an integer or bool has its value in its type; a float, in `real` */
    RX_NODE_STRING,
    RX_NODE_DTYPE,
    RX_NODE_NULL,
    RX_NODE_GLOBAL,
    RX_NODE_EXTERN, /* named by `string` */
    RX_NODE_ALIAS,  /* another name for args[0] */
    RX_NODE_TUPLE,
    RX_NODE_GET,
    RX_NODE_OP,
    RX_NODE_CALL,       /* args[0] is the callee */
    RX_NODE_MATCH_CAST, /* checks args[0] against its own type, and any shape in args[1] */
    RX_NODE_IF,         /* args[0] chooses blocks[0] or blocks[1] */
    RX_NODE_LOOP,       /* see rx_build_loop */
    RX_NODE_CHECK,      /* a requirement: the run stops here unless `check` holds */
    RX_NODE_OBSERVE,    /* shows args[0], under the name `string`, to the run's observer */
} rx_node_kind;

typedef struct rx_node {
    rx_node_kind kind;
    const rx_type *type;
    const char *name; /* the user's, or NULL */
    const rx_origin *origin;
    size_t id; /* below its module's `node_count`: an index for a pass's tables */
    struct rx_node **args;
    size_t arg_count;
    /* The symbols that get their values from this node's result. Each stands alone in its type. */
    const rx_dim *const *defines;
    size_t define_count;
    union {
        struct {
            const struct rx_op *op;
            const rx_attr *attrs; /* one for each of the schema's, in its order */
            const rx_type *const *sinfo_args;
            size_t sinfo_count;
        };
        const rx_tensor *tensor; /* its data may be absent, or point into the uploaded file */
        double real;
        const char *string;
        rx_dtype dtype;
        struct rx_function *function;
        size_t index;               /* of a field */
        struct rx_block *blocks[2]; /* a loop has only the first */
        rx_check check;
        struct rx_node *original; /* of an alias: a short cut down a chain of aliases */
    };
} rx_node;

typedef RX_VECTOR(rx_node *) rx_node_list;

typedef struct rx_block {
    rx_node_list params, nodes;
    rx_node *result; /* NULL in a function whose result has an error */
} rx_block;

/* What inference found for one of the user's names. Passes leave this record alone. */
typedef struct rx_binding {
    const char *name;
    const rx_type *type;
    const rx_origin *origin;
} rx_binding;

/* The values for which a symbol was exported. An open end is 0, or INT64_MAX. */
typedef struct rx_declared_range {
    const rx_dim *symbol;
    int64_t low, high;
} rx_declared_range;

/* What a file says of its function, which a check judges and no run depends on. */
typedef struct rx_claim {
    rx_check check;
    const rx_origin *origin;
    /* Where the check could not be stated for want of a rank: the value, and what is said of it. */
    const rx_node *subject;
    const rx_type *declared;
} rx_claim;

/* An axis of an input whose name ties it to other axes: `past + 1`, or `seq` for the second time.
 */
typedef struct rx_named_axis {
    const rx_node *param;
    int axis;
    const rx_dim *named; /* what the name stands for, which the type has unless it proved wrong */
    const rx_dim *own;   /* a symbol for this axis alone, or NULL where none was needed */
} rx_named_axis;

typedef struct rx_function {
    const char *name;
    const rx_origin *origin;
    bool pure;
    rx_block body;
    const char *gradient;           /* the name of the function that gives its gradients, or NULL */
    const rx_type *declared_result; /* a pattern, or NULL */
    /* What callers see. NULL until the result is declared or inferred. */
    const rx_type *type;
    RX_VECTOR(rx_binding) bindings; /* in order, those of branches and loops included */
    RX_VECTOR(rx_claim) claims;
    RX_VECTOR(rx_declared_range) ranges; /* which a check assumes, and no run depends on */
    /* For a loop-level function, the tree of its statements, which `body` runs. Otherwise NULL. */
    const struct rx_json *loops;
    /* The outputs of an ONNX graph. With more than one, the result is a tuple of them. */
    const char *const *output_names;
    size_t output_count;
    rx_table output_keys; /* by name: for an output of maps, a vector of its columns' keys */
    /* What else such a graph says of its inputs. */
    RX_VECTOR(rx_named_axis) named_axes; /* in the order of the parameters */
    rx_table defaults;                   /* by name: those that have an initializer */
} rx_function;

/* Indices that a call uses along an axis, and whose bounds inference does not know. */
typedef struct rx_unbounded_indices {
    const rx_node *indices;
    const rx_dim *extent;
    const struct rx_unbounded_indices *next; /* of the same call */
} rx_unbounded_indices;

typedef struct rx_module {
    rx_arena *arena;
    rx_dims dims;
    RX_VECTOR(rx_function *) functions;
    rx_table functions_by_name;
    size_t node_count;
    rx_table unbounded_indices; /* by the address of the call, as it was read */
    bool has_forks;             /* some rank depends on a condition: see rx_decided */
    /* What the user lets products round their weights to: bfloat16, int8, int4, or unknown. */
    rx_dtype precision;
} rx_module;

rx_module *rx_module_new(rx_arena *arena);
/* NULL if there is none of that name. */
rx_function *rx_find_function(const rx_module *module, const char *name);
/* Declares an empty function. The name must be new; it is copied. */
rx_function *rx_add_function(rx_module *module, const char *name, bool pure,
                             const rx_origin *origin);

/* A node that is in no block yet. `args` is copied. */
rx_node *rx_new_node(rx_module *module, rx_node_kind kind, const rx_origin *origin,
                     rx_node *const *args, size_t arg_count);
/* The node that `node` is another name for, or itself. */
rx_node *rx_resolve(const rx_node *node);
/* 2 for a branch, 1 for a loop, otherwise 0. */
size_t rx_block_count(const rx_node *node);
/* Whether it must run even if nothing uses its result. */
bool rx_has_effect(const rx_node *node);

/* Visits every node of a block in order, those of nested blocks before their owner. */
typedef void rx_visit_node(void *argument, rx_node *node);
void rx_walk_block(const rx_block *block, rx_visit_node *visit, void *argument);
void rx_walk_module(const rx_module *module, rx_visit_node *visit, void *argument);

#endif
