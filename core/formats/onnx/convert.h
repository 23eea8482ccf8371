/* What a converter sees: one ONNX node with its inputs, to be said in our operators.
 *
 * A converter may ask for more than is known before the run: a rank, or the contents of an operand
 * such as `axes`. Asking then postpones the node, and does not return. The run converts it again,
 * with its inputs as constants (see node_op.c), so each converter is written for one case. */
#ifndef RX_FORMATS_ONNX_CONVERT_H
#define RX_FORMATS_ONNX_CONVERT_H

#include <inttypes.h>
#include <string.h>

#include "formats/onnx/model.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"

typedef struct onnx_call {
    rx_builder *b;
    const struct onnx_converter *converter;
    struct onnx_scope *scope; /* NULL during a run */
    int64_t opset;            /* of ai.onnx.ml for its operators, else of the default domain */
    onnx_attributes attributes;
    rx_nodes inputs; /* NULL stands for one that is left out */
    /* The converter returns the first output, and gives the others to rx_onnx_set_output. */
    rx_node **outputs;
    const bool *wanted;
    size_t output_count;
    /* What is known of the first output even if the node is postponed: see rx_onnx_expect. */
    const rx_type *expected;
    bool postponed;
    struct onnx_reads *reads; /* NULL unless rx_onnx_track_reads was called */
} onnx_call;

typedef enum onnx_converter_flags {
    ONNX_ANY_RANK = 1,     /* is not postponed for the sake of an unknown rank */
    ONNX_ANY_VALUE = 2,    /* is not postponed unless it asks; takes sequences and optionals */
    ONNX_GIVES_OBJECT = 4, /* its output may be a sequence or an optional */
    ONNX_DRAWS = 8         /* is random; its last input is not ONNX's: see rx_onnx_pass_key */
} onnx_converter_flags;

#define ONNX_MANY INT32_MAX
#define ONNX_MICROSOFT_DOMAIN "com.microsoft"
#define ONNX_ML_DOMAIN "ai.onnx.ml"

typedef struct onnx_converter {
    const char *op_type;
    int least_inputs, most_inputs;
    rx_node *(*convert)(rx_builder *b, onnx_call *call); /* NULL if it is not supported */
    const char *variant; /* tells apart the operators that share a function */
    unsigned flags;
    const char *note; /* its limits, for the coverage page */
} onnx_converter;

/* Each list ends with a NULL op_type, and may be NULL itself. */
typedef struct onnx_family {
    const onnx_converter *standard;  /* of the default domain */
    const onnx_converter *microsoft; /* of com.microsoft */
    const onnx_converter *ml;
} onnx_family;

#define ONNX_FAMILY(name) extern const onnx_family rx_onnx_##name;
#include "formats/onnx/families.def"
#undef ONNX_FAMILY

/* ---- The table (table.c) ---- */

/* Visits the converters of a domain until `visit` returns true, and returns that one or NULL. */
typedef bool onnx_visit_converter(void *argument, const onnx_converter *converter);
const onnx_converter *rx_onnx_search_converters(const char *domain, onnx_visit_converter *visit,
                                                void *argument);
/* NULL if there is none. */
const onnx_converter *rx_onnx_find_converter(const char *domain, const char *op_type);
const char *rx_onnx_domain_of(const onnx_converter *converter);

/* ---- Calls (postponed.c) ---- */

/* Fills the call's wanted outputs, by conversion now or during the run. */
void rx_onnx_convert(onnx_call *call);
/* By conversion now. False if the converter postponed the node. */
bool rx_onnx_try_converter(onnx_call *call);
_Noreturn void rx_onnx_postpone(onnx_call *call);
/* Tells inference what the first output will be, should the node be postponed after this. */
void rx_onnx_expect(onnx_call *call, rx_dtype dtype, int rank);
/* Another operator of the default domain, without attributes, on behalf of `call`. */
rx_node *rx_onnx_apply(const onnx_call *call, const char *op_type, rx_nodes inputs);

static inline bool rx_onnx_wants(const onnx_call *call, size_t output) {
    return output < call->output_count && call->wanted[output];
}

static inline void rx_onnx_set_output(onnx_call *call, size_t output, rx_node *node) {
    if (output < call->output_count)
        call->outputs[output] = node;
}

static inline bool rx_onnx_is_variant(const onnx_call *call, const char *variant) {
    return call->converter->variant && strcmp(call->converter->variant, variant) == 0;
}

/* ---- What was read (reads.c) ----
 *
 * An attribute or an input that the converter did not read is an error. Every function here that
 * takes an attribute's name or an input's index reads it, except rx_onnx_has. */

/* One goes before the conversion, and the other after it. */
void rx_onnx_track_reads(onnx_call *call);
void rx_onnx_check_reads(const onnx_call *call);
/* Both give NULL for one that is left out. */
const onnx_attribute *rx_onnx_attribute(const onnx_call *call, const char *name);
rx_node *rx_onnx_optional(const onnx_call *call, size_t index);
/* Accepts attributes that have no effect, at least in the case at hand. */
#define ONNX_IGNORE(call, ...)                                                                     \
    rx_onnx_ignore_names(call, (const char *const[]){__VA_ARGS__},                                 \
                         RX_LENGTH(const char *, __VA_ARGS__))
void rx_onnx_ignore_names(const onnx_call *call, const char *const *names, size_t count);
static inline void rx_onnx_ignore_input(const onnx_call *call, size_t index) {
    rx_onnx_optional(call, index);
}
/* Whether an attribute never has an effect: a tool's own, or the first opsets' hint on memory. */
bool rx_onnx_is_remark(const char *attribute);

/* ---- Attributes (attributes.c) ---- */

typedef struct onnx_ints {
    const int64_t *items;
    size_t count;
} onnx_ints;

typedef struct onnx_floats {
    const double *items;
    size_t count;
} onnx_floats;

bool rx_onnx_has(const onnx_call *call, const char *name);
/* Fails if it is missing. */
const onnx_attribute *rx_onnx_required(const onnx_call *call, const char *name);
int64_t rx_onnx_int(const onnx_call *call, const char *name, int64_t fallback);
/* One that must be at least 1; a `fallback` of 0 makes it required. */
int64_t rx_onnx_positive(const onnx_call *call, const char *name, int64_t fallback);
bool rx_onnx_flag(const onnx_call *call, const char *name, bool fallback);
double rx_onnx_float(const onnx_call *call, const char *name, double fallback);
const char *rx_onnx_string(const onnx_call *call, const char *name, const char *fallback);
/* The position of a string attribute among `choices` ("a|b|c"); 0 if it is missing. */
int rx_onnx_choice(const onnx_call *call, const char *name, const char *choices);
/* Empty if it is missing. */
onnx_ints rx_onnx_ints(const onnx_call *call, const char *name);
onnx_floats rx_onnx_floats(const onnx_call *call, const char *name);
onnx_names rx_onnx_strings(const onnx_call *call, const char *name);
/* Exactly `count` integers of at least `least`; if it is missing, that many of `least`. */
void rx_onnx_fill_ints(const onnx_call *call, const char *name, int count, int64_t least,
                       int64_t *out);
int rx_onnx_axis(const onnx_call *call, const char *name, int64_t fallback, int rank);
rx_dtype rx_onnx_dtype_attribute(const onnx_call *call, const char *name, rx_dtype fallback);
/* These two are required, and work only before the run. */
rx_node *rx_onnx_tensor_attribute(const onnx_call *call, const char *name);
onnx_graph *rx_onnx_graph_attribute(const onnx_call *call, const char *name);

/* ---- Operands (operands.c) ---- */

typedef struct onnx_dims {
    const rx_dim **items;
    int count;
} onnx_dims;

/* Fails if it is left out. */
rx_node *rx_onnx_input(const onnx_call *call, size_t index);
/* All of them, none of which may be left out. */
rx_nodes rx_onnx_inputs(const onnx_call *call);
/* The same, with a rank from `least` to `most`. */
rx_node *rx_onnx_ranked(const onnx_call *call, size_t index, int least, int most);
/* An input with one element, as a tensor of rank 0. */
rx_node *rx_onnx_scalar(const onnx_call *call, size_t index);
/* An integer input as dimensions, which may be symbolic or read at run time. */
onnx_dims rx_onnx_dims(onnx_call *call, size_t index);
/* The same for an input with one element. */
const rx_dim *rx_onnx_dim(onnx_call *call, size_t index);
/* The same for what was the attribute `name` before opset `since`. Empty if it is left out. */
onnx_dims rx_onnx_dims_since(onnx_call *call, size_t index, int64_t since, const char *name);
/* The same, as the extents of a tensor: few enough, and not negative. */
onnx_dims rx_onnx_extents(onnx_call *call, size_t index);

/* Each of these postpones the node unless the answer is known now. */
onnx_ints rx_onnx_known_ints_since(onnx_call *call, size_t index, int64_t since, const char *name);
int64_t rx_onnx_known_int(onnx_call *call, size_t index);
onnx_floats rx_onnx_known_floats(onnx_call *call, size_t index);
int64_t rx_onnx_known_dim(onnx_call *call, const rx_dim *dim);

/* ---- Chance (converters/random.c) ---- */

/* Adds the node's key as its last input. A node that is postponed needs that, since the run cannot
 * tell where it stands. */
void rx_onnx_pass_key(onnx_call *call);

/* ---- Graphs (graph.c) ---- */

/* Reads a subgraph with these inputs, and returns its outputs. A `repeated` one is read several
 * times over into the same block, so its values get no names. */
rx_nodes rx_onnx_subgraph(const onnx_call *call, onnx_graph *graph, rx_nodes inputs, bool repeated);

#endif
