/* Says each of ONNX's tests with the one test that the kernel has (kernels/classical/classical.h),
 * and lists children before their parents. */
#include <math.h>
#include <stdlib.h>

#include "formats/onnx/converters/ml/forest.h"

/* The height of a node is the most tests on a path from it. These stand for one not yet known. */
enum { UNSEEN = 0, ON_PATH = -1 };

typedef struct translation {
    rx_builder *b;
    const ml_forest *forest;
    rx_dtype dtype;
    RX_VECTOR(rx_branch) branches;
    RX_VECTOR(double) thresholds;
    int32_t *heights, *translated; /* by node */
    int32_t *path;
} translation;

/* Where a test leads. */
typedef struct junction {
    int64_t feature;
    int32_t if_true, if_false;
} junction;

static junction swapped(junction at) {
    return (junction){at.feature, at.if_false, at.if_true};
}

/* The greatest value of the dtype that is below `bound`, or may equal it; NaN if there is none. */
static double greatest_within(rx_dtype dtype, double bound, bool may_equal) {
    double nearest = dtype == RX_FLOAT32 ? (float)bound : bound;
    if (nearest < bound || (nearest == bound && may_equal))
        return nearest;
    if (nearest == -INFINITY)
        return NAN;
    return dtype == RX_FLOAT32 ? nextafterf((float)nearest, -INFINITY)
                               : nextafter(nearest, -INFINITY);
}

/* One of the four comparisons of order, which a missing value fails. */
static int32_t add_comparison(translation *work, junction at, ml_mode mode, double threshold) {
    bool negates = mode == ML_GTE || mode == ML_GT, may_equal = mode == ML_LEQ || mode == ML_GTE;
    RX_PUSH(work->b->arena, &work->branches,
            (rx_branch){(int32_t)(2 * at.feature + negates), {at.if_true, at.if_false}});
    RX_PUSH(work->b->arena, &work->thresholds,
            greatest_within(work->dtype, negates ? -threshold : threshold, may_equal));
    return (int32_t)work->branches.count - 1;
}

static int32_t add_test_of_presence(translation *work, junction at) {
    return add_comparison(work, at, ML_LEQ, INFINITY);
}

/* A binary search of members, of which there is at least one. */
static int32_t add_search(translation *work, junction at, const double *sorted, size_t count) {
    if (count == 1) {
        at.if_true = add_comparison(work, at, ML_GTE, sorted[0]);
        return add_comparison(work, at, ML_LEQ, sorted[0]);
    }
    size_t half = count / 2;
    int32_t lower = add_search(work, at, sorted, half);
    int32_t upper = add_search(work, at, sorted + half, count - half);
    return add_comparison(work, (junction){at.feature, lower, upper}, ML_LEQ, sorted[half - 1]);
}

static int compare_reals(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int32_t add_membership(translation *work, junction at, onnx_floats members,
                              bool missing_is_true) {
    int32_t if_present = at.if_false;
    if (members.count > 0) {
        double *sorted = RX_COPY_ARRAY(work->b->arena, double, members.items, members.count);
        qsort(sorted, members.count, sizeof *sorted, compare_reals);
        if_present = add_search(work, at, sorted, members.count);
    }
    return missing_is_true
               ? add_test_of_presence(work, (junction){at.feature, if_present, at.if_true})
               : if_present;
}

static int32_t add_test(translation *work, const ml_node *node, junction at) {
    static const ml_mode opposites[] = {
        [ML_LEQ] = ML_GT, [ML_LT] = ML_GTE, [ML_GTE] = ML_LT, [ML_GT] = ML_LEQ};
    if (node->mode == ML_NEQ)
        return add_membership(work, swapped(at), node->values, !node->missing_is_true);
    if (node->mode == ML_EQ || node->mode == ML_MEMBER)
        return add_membership(work, at, node->values, node->missing_is_true);
    double threshold = node->values.items[0];
    if (!node->missing_is_true)
        return add_comparison(work, at, node->mode, threshold);
    return isnan(threshold) ? add_test_of_presence(work, swapped(at))
                            : add_comparison(work, swapped(at), opposites[node->mode], threshold);
}

static int32_t translated(const translation *work, int32_t child) {
    return child < 0 ? child : work->translated[child];
}

static int32_t height_of(const translation *work, int32_t child) {
    return child < 0 ? 0 : work->heights[child];
}

static void check_depth(const translation *work, int64_t depth) {
    if (depth > RX_MAX_TREE_DEPTH)
        rx_fail(work->b, NULL, RX_CODE_LIMIT_EXCEEDED, "a tree is more than %d tests deep",
                RX_MAX_TREE_DEPTH);
}

static bool is_unseen(const translation *work, int32_t child) {
    if (height_of(work, child) == ON_PATH)
        rx_fail(work->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "a tree has a cycle: the node at position %" PRId32 " leads back to itself", child);
    return child >= 0 && work->heights[child] == UNSEEN;
}

static void finish_node(translation *work, int32_t index) {
    const ml_node *node = &work->forest->nodes[index];
    int32_t first = height_of(work, node->if_true), second = height_of(work, node->if_false);
    work->heights[index] = 1 + (first > second ? first : second);
    check_depth(work, work->heights[index]);
    junction at = {node->feature, translated(work, node->if_true),
                   translated(work, node->if_false)};
    work->translated[index] = add_test(work, node, at);
}

/* Depth first. A node that several others share is translated once. */
static int32_t add_tree(translation *work, int32_t root) {
    int depth = 0;
    if (is_unseen(work, root))
        work->path[depth++] = root;
    while (depth > 0) {
        int32_t index = work->path[depth - 1];
        const ml_node *node = &work->forest->nodes[index];
        work->heights[index] = ON_PATH;
        int32_t next = is_unseen(work, node->if_true) ? node->if_true : node->if_false;
        if (is_unseen(work, next)) {
            check_depth(work, depth + 1);
            work->path[depth++] = next;
        } else {
            finish_node(work, index);
            depth--;
        }
    }
    return translated(work, root);
}

/* `width` is 0 for a vector. */
static rx_node *index_table(rx_builder *b, const void *rows, size_t count, int width) {
    rx_tensor table = rx_tensor_of(RX_INT32, width ? 2 : 1, (int64_t[]){(int64_t)count, width});
    table.data = count > 0 ? (void *)rows : rx_arena_buffer(b->arena, 0);
    return rx_build_const(b, &table);
}

rx_node *rx_ml_score_forest(rx_builder *b, const ml_forest *forest, ml_aggregate aggregate,
                            rx_node *x) {
    translation work = {b, forest, x->type->dtype};
    work.heights = RX_NEW_ARRAY(b->arena, int32_t, forest->node_count);
    work.translated = RX_NEW_ARRAY(b->arena, int32_t, forest->node_count);
    work.path = RX_NEW_ARRAY(b->arena, int32_t, forest->node_count);
    size_t trees = forest->roots.count;
    int32_t *roots = RX_NEW_ARRAY(b->arena, int32_t, trees);
    for (size_t i = 0; i < trees; i++)
        roots[i] = add_tree(&work, forest->roots.items[i]);

    size_t branches = work.branches.count, votes = forest->votes.count;
    rx_node *args[6] = {x, index_table(b, roots, trees, 0)};
    args[2] = index_table(b, work.branches.items, branches, 3);
    args[3] = rx_onnx_float_vector(b, work.dtype, (onnx_floats){work.thresholds.items, branches});
    args[4] = index_table(b, forest->votes.items, votes, 2);
    args[5] = rx_onnx_float_vector(b, work.dtype, (onnx_floats){forest->weights.items, votes});
    const char *tally = aggregate == ML_MIN ? "min" : aggregate == ML_MAX ? "max" : "sum";
    rx_node *scores =
        rx_emit(b, "tree_ensemble", (rx_nodes){args, RX_COUNT_OF(args)},
                RX_WITH({"targets", RX_INT(forest->targets)}, {"tally", RX_STRING(tally)}));
    return aggregate == ML_AVERAGE && trees > 0
               ? rx_binary_scalar(b, "divide", scores, (double)trees)
               : scores;
}
