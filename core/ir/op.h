/* One descriptor holds all that is known of an operator. Decoding, checking, printing, /v1/ops and
 * the operator reference are derived from it. */
#ifndef RX_IR_OP_H
#define RX_IR_OP_H

#include "ir/module.h"

typedef struct rx_builder rx_builder;
typedef struct rx_launch rx_launch;
typedef struct rx_cpu rx_cpu;
struct rx_axis_labels;
struct rx_packed;

/* What an argument must be, and so what a bare number or array becomes in its place. */
typedef enum rx_param_kind {
    RX_TAKES_TENSOR,
    RX_TAKES_OPERAND, /* a tensor or a prim */
    RX_TAKES_TENSORS, /* a tuple of tensors, not empty */
    RX_TAKES_SHAPE,
    RX_TAKES_PRIM,
    RX_TAKES_PRIMS, /* a tuple of integer prims */
    RX_TAKES_STRING,
    RX_TAKES_DTYPE,
    RX_TAKES_FUNC,
    RX_TAKES_TUPLE,
    RX_TAKES_ANY,
} rx_param_kind;

typedef enum rx_param_flags {
    RX_OPTIONAL = 1,     /* may be left out, or null */
    RX_VARIADIC = 2,     /* the last parameter: any number of arguments, none included */
    RX_SAME_DTYPE = 4,   /* all the parameters with this flag have one dtype */
    RX_SIGNED_SHAPE = 8, /* a shape that may hold negative values */
    RX_PEER_DTYPE = 16,  /* may differ in dtype, but a bare number takes that of the others */
} rx_param_flags;

typedef struct rx_param {
    const char *name;
    rx_param_kind kind;
    unsigned dtypes; /* rx_dtype_class bits; 0 for any */
    unsigned flags;
} rx_param;

typedef struct rx_attr_spec {
    const char *name;
    rx_attr_kind kind;
    rx_attr fallback;    /* RX_REQUIRED, RX_NONE or a value. Null is allowed where it is RX_NONE. */
    const char *choices; /* for a string: "clip|wrap", or NULL */
    bool nullable;       /* allows null beside another default */
} rx_attr_spec;

typedef enum rx_op_flags {
    RX_OP_IMPURE = 1 << 0,
    RX_OP_TAKES_SINFO = 1 << 1,
    /* Its primitive takes values of any rank and dtype. A call of another operator whose types are
     * not closed is inferred and legalized again at run time, with its arguments as constants. */
    RX_OP_RUNS_OPEN = 1 << 2,
    RX_OP_SETS_DEVICE = 1 << 3,   /* otherwise results get the vdevice that the arguments share */
    RX_OP_VIEW = 1 << 4,          /* its result shares the memory of its first argument */
    RX_OP_UNALIGNED = 1 << 5,     /* reads a first argument that is not aligned */
    RX_OP_NO_FOLD = 1 << 6,       /* is not evaluated at compile time */
    RX_OP_INTERNAL = 1 << 7,      /* made by the optimizer alone, and not in the registry */
    RX_OP_TAKES_DTENSOR = 1 << 8, /* a dtensor passes where it asks for a tensor */
    /* Needs the values of its arguments, so a call is open whatever its types. Once it has them,
     * its infer hook gives `object`, and that closes it. */
    RX_OP_AWAITS_VALUES = 1 << 9,
    RX_OP_MOVES = 1 << 10,          /* only copies or fills, so it costs no arithmetic */
    RX_OP_NO_GRADIENT = 1 << 11,    /* its result does not vary smoothly with any argument */
    RX_OP_CALLS_LOOPS = 1 << 12,    /* its first argument is a loop-level function */
    RX_OP_CALLS_EXTERNAL = 1 << 13, /* its first argument is, or names, an external function */
    RX_OP_UPDATES = 1 << 14, /* its result is its first argument with some elements changed */
    RX_OP_PICKS = 1 << 15,   /* each element of its result is one of its first argument's */
    RX_OP_SCALAR_FUNCTION = 1 << 16, /* applies the rx_scalar_op in `variant` to each element */
    RX_OP_ONLY_REPORTS = 1 << 17,    /* its effect is a message, which a second run leaves out */
    RX_OP_KEEPS_BITS = 1 << 18,      /* gives the bits of its data another type */
} rx_op_flags;

/* The part that an operator plays for a pass that must give it a treatment of its own. */
typedef enum rx_op_role {
    RX_ROLE_NONE,
    RX_ROLE_MAP, /* computes its attribute `expression` at each element */
    RX_ROLE_SHAPE_OF,
    RX_ROLE_STORAGE,
    RX_ROLE_MAKE_CLOSURE,
    RX_ROLE_INVOKE_CLOSURE,
    /* For gradients. */
    RX_ROLE_START_CHECKPOINT,
    RX_ROLE_END_CHECKPOINT,
    RX_ROLE_NAMES_GRADIENT, /* its attribute `te_grad_name` names the function that gives it */
    /* For sharding. */
    RX_ROLE_PLACE,         /* its attributes say how its argument is to be spread */
    RX_ROLE_COLLECT,       /* makes a spread tensor whole */
    RX_ROLE_KEEP_SHARE,    /* cuts each rank's share from a tensor that all have */
    RX_ROLE_CALL_ON_PARTS, /* each rank calls a loop-level function on its own parts */
} rx_op_role;

/* How the axes of the arguments become those of the result. "The data" is the first argument. */
typedef enum rx_axis_pattern {
    RX_AXES_OTHER,       /* nothing is known but what `relate` says */
    RX_AXES_ELEMENTWISE, /* broadcasts its arguments, and treats every position alike */
    RX_AXES_ALONG,       /* keeps the data's axes, and works along those that `attribute` names */
    RX_AXES_PADDED,      /* likewise, along those whose pair of widths in `attribute` is not 0 */
    RX_AXES_JOINED,      /* likewise, for data that is a tuple of tensors */
    RX_AXES_REDUCED,     /* drops the axes that `attribute` names, unless `keepdims` is set */
    RX_AXES_RESHAPED,    /* gives the data's elements, in their order, another shape */
    /* Works along the spatial axes of each image and channel. `attribute` holds the data's layout,
     * and `out_layout` may hold the result's. Without attributes, both are [batch, channels, ...].
     */
    RX_AXES_IMAGE,
    RX_AXES_CONVOLVED, /* likewise, but a weight in `kernel_layout` mixes `groups` of channels */
} rx_axis_pattern;

/* Layout conversion, sharding and the executor's order of memory all follow from this. An operator
 * without one is still right: it gets its arguments whole, and in the layout that they had. */
typedef struct rx_axis_rule {
    rx_axis_pattern pattern;
    const char *attribute;
    /* For RX_AXES_ALONG: the attribute that names the axis that the later arguments run along. */
    const char *channels;
    /* For RX_AXES_REDUCED: the `op_type` of the allreduce that combines the results of parts. */
    const char *combination;
    bool channels_last; /* its kernel writes no other layout */
    void (*relate)(
        struct rx_axis_labels *labels); /* says what the pattern does not: ops/toolkit/axes.h */
} rx_axis_rule;

/* One step of reverse-mode differentiation. */
typedef struct rx_pullback {
    rx_node *call;      /* whose types are closed */
    rx_node *gradient;  /* of its result, and of that type */
    const bool *wanted; /* for each argument */
    /* For each argument, the hook leaves NULL for zeros, or sets a gradient that has as many
     * elements, in any shape and float dtype. */
    rx_node **out;
} rx_pullback;

typedef void rx_gradient_hook(rx_builder *b, rx_pullback *back);

typedef struct rx_op {
    const char *name;
    const char *doc;           /* one sentence */
    const rx_param *params;    /* ends with a NULL name; NULL for none */
    const rx_attr_spec *attrs; /* likewise */
    unsigned flags;
    rx_op_role role;
    int variant; /* tells apart the operators of a family that share hooks */
    rx_axis_rule axes;

    /* Gives the result's type, or a pattern for it. The arguments have passed the schema, but their
     * ranks and dtypes may be unknown. What it needs of dimensions, it states with RX_REQUIRE. */
    const rx_type *(*infer)(rx_builder *b, const rx_node *call);
    /* Emits the same computation in simpler operators. It sees only closed argument types, unless
     * the operator is RX_OP_RUNS_OPEN. A primitive may have one too, which returns NULL to stay. */
    rx_node *(*legalize)(rx_builder *b, const rx_node *call);

    /* The arithmetic of a closed call with `results` elements, where it is more than one each. */
    const rx_dim *(*cost)(const rx_dim *results, const rx_node *call);
    /* Whether this call only copies elements, for an operator whose other calls compute. */
    bool (*only_copies)(const rx_node *call);
    /* Without this, an operator is differentiated by way of its legalization. It emits only
     * differentiable operators, so that an adjoint can be differentiated again. */
    rx_gradient_hook *gradient;

    /* What a plan runs for it, if it is not only a composition. `lower` fills the primitive's own
     * parameters, which start as zeros. */
    const struct rx_primitive *primitive;
    void (*lower)(const rx_node *call, void *params);
    /* For an open call: does without compiling it where that is simple, and says whether it did. */
    bool (*shortcut)(const rx_node *call, rx_launch *launch);
} rx_op;

#define RX_PARAMS(...) ((const rx_param[]){__VA_ARGS__, {0}})
#define RX_ATTRS(...) ((const rx_attr_spec[]){__VA_ARGS__, {0}})

static inline bool rx_op_is_primitive(const rx_op *op) {
    return op->primitive != NULL;
}

/* Whether an attribute chooses the layout of its data. */
static inline bool rx_op_names_layout(const rx_op *op) {
    return (op->axes.pattern == RX_AXES_IMAGE || op->axes.pattern == RX_AXES_CONVOLVED) &&
           op->axes.attribute;
}

/* Whether the gradient pass takes a gradient through it. */
bool rx_op_is_differentiable(const rx_op *op);

size_t rx_op_param_count(const rx_op *op);
size_t rx_op_attr_count(const rx_op *op);
/* The place of an attribute in the schema, or -1. */
int rx_op_attr_index(const rx_op *op, const char *name);
/* The parameter that argument `index` is for, or NULL if there are too many. */
const rx_param *rx_op_param(const rx_op *op, size_t index);
/* "tensor", "shape", ... */
const char *rx_param_kind_name(rx_param_kind kind);

/* The role of the operator that `node`, or what it is an alias of, calls. */
rx_op_role rx_role_of(const rx_node *node);
/* Likewise, whether it calls the operator of that name. Passes ask for a flag or a role instead. */
bool rx_is_call_of(const rx_node *node, const char *op_name);

/* Whether an unknown rank or dtype keeps a call from being legalized or run as it is. */
bool rx_call_is_open(const rx_node *call);

/* NULL for an optional argument that is left out or null. */
rx_node *rx_arg(const rx_node *call, size_t index);
const rx_type *rx_arg_type(const rx_node *call, size_t index);

/* NULL where the operator has no such attribute, or it is null. */
const rx_attr *rx_given_attr(const rx_node *call, const char *name);
/* The attribute must be in the schema. For a null one, these give 0, NULL or RX_DTYPE_UNKNOWN. */
const rx_attr *rx_attr_of(const rx_node *call, const char *name);
bool rx_attr_is_null(const rx_node *call, const char *name);
bool rx_attr_bool(const rx_node *call, const char *name);
int64_t rx_attr_int(const rx_node *call, const char *name);
double rx_attr_float(const rx_node *call, const char *name);
const char *rx_attr_string(const rx_node *call, const char *name);
rx_dtype rx_attr_dtype(const rx_node *call, const char *name);
/* Whether a string attribute is `choice`. */
bool rx_attr_is(const rx_node *call, const char *name, const char *choice);
/* All the attributes of a call, to pass on to another. */
rx_attrs rx_attrs_of(rx_arena *arena, const rx_node *call);

#endif
