/* The primitives, and the types of their parameters. Every axis here is already in range. */
#ifndef RX_RUNTIME_PRIMITIVES_H
#define RX_RUNTIME_PRIMITIVES_H

#include "kernels/images/detection.h"
#include "kernels/indexing/indexing.h"
#include "kernels/interpreter/bytecode.h"
#include "kernels/kernels.h"
#include "kernels/linear.h"
#include "runtime/needs.h"

/* Defines rx_primitive_NAME, which run_NAME runs. */
#define RX_PRIMITIVE(id, ...)                                                                      \
    const rx_primitive rx_primitive_##id = {.name = #id, .run = run_##id, __VA_ARGS__}

typedef struct rx_axis_params {
    int axis;
} rx_axis_params;

/* ---- views.c: what changes or reads only the description of a tensor ---- */

typedef struct rx_permute_params {
    int axes[RX_MAX_RANK];
} rx_permute_params;

extern const rx_primitive rx_primitive_unchanged, rx_primitive_reshape, rx_primitive_permute,
    rx_primitive_broadcast, rx_primitive_slice, rx_primitive_shape_of, rx_primitive_shape_to_tensor,
    rx_primitive_tensor_to_shape, rx_primitive_item;

/* ---- elementwise.c. The parameters of a map are its rx_expression. ---- */

extern const rx_primitive rx_primitive_map, rx_primitive_iota, rx_primitive_seed;

/* ---- products.c ---- */

/* After the two operands come a bias and a residual, which may be left out. An expanded convolution
 * then has the weight and the bias of the pointwise one that gives it its data. */
enum { RX_EPILOGUE_BIAS = 2, RX_EPILOGUE_RESIDUAL, RX_EXPANSION_WEIGHT, RX_EXPANSION_BIAS };

/* The tensors of an epilogue are arguments, and NULL here. */
typedef struct rx_conv_params {
    rx_convolution convolution; /* the window's size is the weight's, and 0 here */
    rx_epilogue epilogue, expansion;
} rx_conv_params;

/* The parameters of a matmul are its rx_epilogue. */
extern const rx_primitive rx_primitive_matmul, rx_primitive_conv, rx_primitive_expanded_conv;

/* ---- attention.c ---- */

enum {
    RX_ATTENTION_QUERY,
    RX_ATTENTION_KEY,
    RX_ATTENTION_VALUE,
    RX_ATTENTION_BIAS,
    RX_ATTENTION_QUERY_STARTS = RX_ATTENTION_BIAS, /* of sequences of several lengths */
    RX_ATTENTION_KEY_STARTS
};

typedef struct rx_attention_params {
    rx_attention how;     /* without its bias and its offset */
    bool scales_by_width; /* in place of `how.scale` */
    bool aligns_ends;     /* a causal mask lets the last query see the last key */
} rx_attention_params;

extern const rx_primitive rx_primitive_attention, rx_primitive_var_len_attention;

/* ---- images.c ---- */

typedef struct rx_pool_params {
    rx_window window;
    rx_pooling pooling;
    bool gives_positions; /* of the maxima */
} rx_pool_params;

enum { RX_REGIONS_DATA, RX_REGIONS_BOXES, RX_REGIONS_GUIDE };
enum {
    RX_SUPPRESS_BOXES,
    RX_SUPPRESS_SCORES,
    RX_SUPPRESS_LIMIT,
    RX_SUPPRESS_OVERLAP,
    RX_SUPPRESS_THRESHOLD,
    RX_SUPPRESS_IDS
};

typedef struct rx_suppress_params {
    double sigma;
} rx_suppress_params;

/* Patches take an rx_window without its size, and regions an rx_regions without its tensors. */
extern const rx_primitive rx_primitive_pool, rx_primitive_unfold, rx_primitive_overlap_add,
    rx_primitive_pool_regions, rx_primitive_spread_regions, rx_primitive_suppress;

/* ---- reductions.c ---- */

typedef struct rx_reduce_params {
    rx_reduction reduction;
    rx_axis_set axes;
} rx_reduce_params;

typedef struct rx_arg_reduce_params {
    int axis;
    bool largest;
} rx_arg_reduce_params;

typedef struct rx_scan_params {
    int axis;
    bool multiplies, exclusive;
} rx_scan_params;

typedef struct rx_softmax_params {
    int axis;
    rx_softmax_kind kind;
} rx_softmax_params;

typedef struct rx_fourier_params {
    bool inverse;
} rx_fourier_params;

/* A normalization takes an rx_normalization without its tensors. */
extern const rx_primitive rx_primitive_reduce, rx_primitive_arg_reduce, rx_primitive_scan,
    rx_primitive_softmax, rx_primitive_normalize, rx_primitive_fourier;

/* ---- indexing.c ---- */

typedef struct rx_take_params {
    int axis;
    rx_index_mode mode;
} rx_take_params;

typedef struct rx_gather_nd_params {
    int batch_rank;
} rx_gather_nd_params;

typedef struct rx_scatter_params {
    int axis;
    rx_scatter_reduction reduction;
} rx_scatter_params;

typedef struct rx_search_params {
    bool right;
} rx_search_params;

typedef struct rx_sort_params {
    int axis;
    bool descending;
} rx_sort_params;

extern const rx_primitive rx_primitive_concat, rx_primitive_take, rx_primitive_gather_elements,
    rx_primitive_gather_nd, rx_primitive_scatter_elements, rx_primitive_search_sorted,
    rx_primitive_nonzero, rx_primitive_argsort, rx_primitive_argsort_rows;

/* ---- storage.c and effects.c ---- */

extern const rx_primitive rx_primitive_storage, rx_primitive_tensor_in_storage, rx_primitive_view;
extern const rx_primitive rx_primitive_print, rx_primitive_assert;

/* ---- calls.c ---- */

/* For each output, the argument that it overwrites, or -1 for one that the function returns. */
typedef struct rx_in_place_params {
    const int64_t *indices;
    size_t count;
} rx_in_place_params;

typedef struct rx_bytecode_params {
    rx_bytecode code;
    size_t param_count; /* of its inputs; the rest are the values of symbols */
} rx_bytecode_params;

extern const rx_primitive rx_primitive_make_closure, rx_primitive_invoke, rx_primitive_bytecode,
    rx_primitive_call_packed, rx_primitive_call_with_tuple, rx_primitive_call_with_outputs,
    rx_primitive_call_in_place;

/* ---- collectives.c ---- */

typedef struct rx_collective_params {
    char name[48], reduction_name[8]; /* for messages, and to tell that ranks mean the same */
    /* The ranks of the run, those of one group, and how far apart these are. A `group_size` of 0
     * stands for all the ranks, however many. */
    int64_t rank_count, group_size, stride;
    rx_reduction reduction;
    bool keeps_whole; /* a rank holds all of a dtensor, so its share is that */
    bool has_axis;
    int64_t axis; /* as the user gave it, since the tensor's rank may be unknown */
} rx_collective_params;

extern const rx_primitive rx_primitive_allreduce, rx_primitive_allgather,
    rx_primitive_broadcast_from, rx_primitive_scatter_from, rx_primitive_own_share,
    rx_primitive_worker_id;

#endif
