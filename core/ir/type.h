/* Struct info: what is known of a value before the run. Types are immutable once shared.
 *
 * The type of a node is complete: where its rank is known, so is every dimension, if only as a
 * fresh symbol. A pattern (what a user declares, or a hook returns) may hold NULL for a dimension
 * that it leaves open, and the builder completes it. */
#ifndef RX_IR_TYPE_H
#define RX_IR_TYPE_H

#include "dim/dim.h"
#include "tensor/tensor.h"

#define RX_UNKNOWN_RANK (-1)

typedef enum rx_type_kind {
    RX_TYPE_OBJECT, /* anything, strings, dtypes and the null value included */
    RX_TYPE_TENSOR,
    RX_TYPE_SHAPE,
    RX_TYPE_PRIM,
    RX_TYPE_TUPLE,
    RX_TYPE_FUNC,
    RX_TYPE_DTENSOR, /* the fields of a tensor, and a distribution */
} rx_type_kind;

/* The least and the greatest element. Both are attained, unless the tensor is empty. */
typedef struct rx_bounds {
    const rx_dim *low, *high;
} rx_bounds;

typedef struct rx_distribution {
    int mesh_rank;
    int64_t mesh[RX_MAX_RANK];
    int shard_axes[RX_MAX_RANK]; /* for each axis of the mesh; -1 where it replicates */
} rx_distribution;

typedef struct rx_type {
    rx_type_kind kind;
    rx_dtype dtype;
    int rank;             /* of a tensor or a shape, or RX_UNKNOWN_RANK; 0 for a prim */
    const rx_dim **shape; /* a tensor's extents, or the values of a shape */
    /* The shape variable that gives a tensor of unknown rank its shape, or NULL. */
    const struct rx_node *shape_variable;
    const char *vdevice; /* or NULL */

    /* The elements, in row-major order, of an integer or bool prim, or of such a tensor with at
     * most RX_MAX_TRACKED_VALUES of them. NULL where they are not all known. */
    const rx_dim **values;
    /* For an integer tensor: none, one for the whole, or one for each index of the last axis. */
    const rx_bounds *bounds;
    size_t bounds_count;

    /* The fields of a tuple, or the parameters of a function. */
    const struct rx_type *const *fields;
    size_t field_count;
    const struct rx_type *result; /* of a function */
    bool pure;
    bool any_params; /* a function whose parameters are unknown */

    const rx_distribution *distribution;
    size_t size; /* types inside, itself included */
    int depth;
} rx_type;

/* `shape` is copied; NULL leaves every dimension open, for the caller or the builder to fill. */
rx_type *rx_tensor_type(rx_arena *arena, rx_dtype dtype, int rank, const rx_dim *const *shape);
rx_type *rx_shape_type(rx_arena *arena, int rank, const rx_dim *const *values);
/* `value` may be NULL. */
rx_type *rx_prim_type(rx_arena *arena, rx_dtype dtype, const rx_dim *value);
rx_type *rx_tuple_type(rx_arena *arena, const rx_type *const *fields, size_t count);
rx_type *rx_func_type(rx_arena *arena, const rx_type *const *params, size_t count,
                      const rx_type *result, bool pure);
const rx_type *rx_object_type(void);
/* A tensor of the same shape, with nothing known of its elements. */
rx_type *rx_type_like(rx_arena *arena, const rx_type *tensor, rx_dtype dtype);
/* A copy that can be changed, its `shape` included. */
rx_type *rx_type_copy(rx_arena *arena, const rx_type *type);

/* `tuple` itself if it has those very fields. */
const rx_type *rx_type_with_fields(rx_arena *arena, const rx_type *tuple,
                                   const rx_type *const *fields);

/* Either may be NULL. */
bool rx_same_device(const char *a, const char *b);
bool rx_same_distribution(const rx_distribution *a, const rx_distribution *b);

static inline bool rx_has_rank(const rx_type *type) {
    return type->rank != RX_UNKNOWN_RANK;
}

/* Whether the two are of one kind and rank, with the very same extents. */
bool rx_same_shape(const rx_type *a, const rx_type *b);
/* Whether it is a tensor with those very extents. */
bool rx_has_shape(const rx_type *type, int rank, const rx_dim *const *shape);

/* The number of elements of a tensor of known rank. */
const rx_dim *rx_type_count(rx_dims *dims, const rx_type *tensor);
/* The same where it is a plain integer; otherwise -1. */
int64_t rx_static_count(const rx_type *tensor);
/* How many `values` it has. */
size_t rx_value_count(const rx_type *type);
/* Whether every rank and dtype in it is known, so that a kernel can be chosen. */
bool rx_type_is_closed(const rx_type *type);

/* Whether `type` knows every kind, rank, dtype and value that `pattern` states, so that holding one
 * against the other leaves nothing but dimensions to compare. */
bool rx_type_tells(const rx_type *type, const rx_type *pattern);

/* The condition that a tensor has the rank of `pattern`, and each extent that it gives. */
const rx_cond *rx_extents_agree(rx_dims *dims, const rx_type *pattern, const rx_type *tensor);

/* A copy in which each dimension is `change(argument, dimension)`, which may be NULL. It has no
 * bounds, and leaves function types alone: their symbols are their own. */
typedef const rx_dim *rx_change_dim(void *argument, const rx_dim *dim);
const rx_type *rx_type_map_dims(rx_arena *arena, const rx_type *type, rx_change_dim *change,
                                void *argument);
/* A pattern that says only what holds of both. It is `a` itself if `a` says no more than that. */
const rx_type *rx_type_join(rx_arena *arena, const rx_type *a, const rx_type *b);

/* For messages: "float32[n, 4]", "shape[n, 4]", "prim[int64]", "(a, b)", "float32[...]" for an
 * unknown rank. A very long tuple is cut short. */
void rx_type_print(rx_text *text, const rx_type *type);
const char *rx_type_string(rx_arena *arena, const rx_type *type);
/* "[n, 4]" */
const char *rx_shape_string(rx_arena *arena, int rank, const rx_dim *const *shape);
/* "S[0], R" */
const char *rx_placement_string(rx_arena *arena, const rx_distribution *distribution);
/* The reverse, for a tensor of `rank` and the mesh that `distribution` has. False if it is wrong.
 */
bool rx_parse_placement(const char *text, int rank, rx_distribution *distribution);
/* "tensor", "shape", ...: the `kind` of the wire format. */
const char *rx_type_kind_name(rx_type_kind kind);

#endif
