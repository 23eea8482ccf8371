/* Decision trees as either of ONNX's notations describes them, and their translation. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_ML_FOREST_H
#define RX_FORMATS_ONNX_CONVERTERS_ML_FOREST_H

#include "formats/onnx/converters/ml/ml.h"
#include "kernels/classical/classical.h"

/* In the order of TreeEnsemble's numbers for them. */
typedef enum ml_mode { ML_LEQ, ML_LT, ML_GTE, ML_GT, ML_EQ, ML_NEQ, ML_MEMBER, ML_LEAF } ml_mode;
typedef enum ml_aggregate { ML_AVERAGE, ML_SUM, ML_MIN, ML_MAX } ml_aggregate;

/* A child or a root is a position among the nodes, or ~v for the leaf whose first vote is v. */
typedef struct ml_node {
    int64_t feature;
    onnx_floats values; /* the threshold, or the members */
    int32_t if_true, if_false;
    ml_mode mode;
    bool missing_is_true;
} ml_node;

typedef struct ml_forest {
    ml_node *nodes;
    size_t node_count;
    RX_VECTOR(int32_t) roots;
    RX_VECTOR(rx_vote) votes;
    RX_VECTOR(double) weights;
    int64_t targets;
} ml_forest;

/* A list of floats, or the same as a tensor; `tensor_name` is read if it is there. Either name may
 * be NULL. */
onnx_floats rx_ml_reals(const onnx_call *call, const char *name, const char *tensor_name);

/* These check every list and index but for cycles. The first reads the nodes that have ids, whose
 * votes are in the attributes that start with `prefix`; the second reads TreeEnsemble's. */
ml_forest rx_ml_read_numbered_forest(const onnx_call *call, const char *prefix, int64_t targets);
ml_forest rx_ml_read_indexed_forest(const onnx_call *call, int64_t targets);

/* The scores [rows, targets] of `x`. Refuses a cycle, and a tree that is too deep. */
rx_node *rx_ml_score_forest(rx_builder *b, const ml_forest *forest, ml_aggregate aggregate,
                            rx_node *x);

#endif
