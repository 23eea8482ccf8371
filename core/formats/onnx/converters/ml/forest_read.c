/* ONNX has trees as parallel lists. Up to opset 4 they point at each other by the ids of trees and
 * nodes, and from opset 5 on by position. */
#include <math.h>
#include <stdlib.h>

#include "formats/onnx/converters/ml/forest.h"

#define INVALID(call, ...) rx_fail((call)->b, NULL, RX_CODE_INVALID_ATTRIBUTE, __VA_ARGS__)
/* Twice this must be an int32. */
#define MOST_FEATURES (INT32_MAX / 2)

onnx_floats rx_ml_reals(const onnx_call *call, const char *name, const char *tensor_name) {
    onnx_floats listed = name ? rx_onnx_floats(call, name) : (onnx_floats){0};
    if (!rx_onnx_has(call, tensor_name))
        return listed;
    if (listed.count > 0)
        INVALID(call, "only one of the attributes `%s` and `%s` may be given", name, tensor_name);
    const rx_tensor *tensor = rx_onnx_tensor_attribute(call, tensor_name)->tensor;
    if (tensor->rank != 1 || !rx_dtype_is(tensor->dtype, RX_NUMBERS) || !tensor->data ||
        rx_onnx_attribute(call, tensor_name)->tensor->sparse)
        INVALID(call, "attribute `%s` must be a dense vector of numbers, with its data",
                tensor_name);
    size_t count = (size_t)tensor->shape[0], size = rx_dtype_size(tensor->dtype);
    double *items = RX_NEW_ARRAY(call->b->arena, double, count);
    for (size_t i = 0; i < count; i++)
        items[i] = rx_load_double(tensor->dtype, (const char *)tensor->data + i * size);
    return (onnx_floats){items, count};
}

static const int64_t *column(const onnx_call *call, const char *name, size_t count,
                             const char *reason) {
    onnx_ints list = rx_onnx_ints(call, name);
    rx_ml_check_count(call, name, list.count, count, reason);
    return list.items;
}

static const int64_t *node_column(const onnx_call *call, const char *name, size_t count) {
    return column(call, name, count, "one for each node");
}

static int64_t checked_index(const onnx_call *call, const char *name, int64_t index, int64_t end) {
    if (index < 0 || index >= end)
        INVALID(call, "attribute `%s` has %" PRId64 ", outside [0, %" PRId64 ")", name, index, end);
    return index;
}

/* Fills all that the notations have in common. The nodes have their modes. */
static void read_tests(const onnx_call *call, const ml_forest *forest, const char *thresholds_name,
                       onnx_floats thresholds) {
    static const char missing_name[] = "nodes_missing_value_tracks_true";
    size_t count = forest->node_count;
    ONNX_IGNORE(call, "nodes_hitrates", "nodes_hitrates_as_tensor");
    rx_ml_check_count(call, thresholds_name, thresholds.count, count, "one for each node");
    const int64_t *features = node_column(call, "nodes_featureids", count);
    const int64_t *missing =
        rx_onnx_ints(call, missing_name).count > 0 ? node_column(call, missing_name, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        ml_node *node = &forest->nodes[i];
        if (node->mode == ML_LEAF)
            continue;
        node->feature = checked_index(call, "nodes_featureids", features[i], MOST_FEATURES);
        node->values = (onnx_floats){&thresholds.items[i], 1};
        node->missing_is_true = missing && missing[i];
    }
}

static ml_forest new_forest(const onnx_call *call, size_t node_count, int64_t targets) {
    if (node_count > INT32_MAX / 4 || targets > INT32_MAX)
        INVALID(call, "has too many nodes or targets");
    return (ml_forest){RX_NEW_ARRAY(call->b->arena, ml_node, node_count), node_count,
                       .targets = targets};
}

/* Gives the leaf that starts with the new vote. */
static int32_t add_vote(const onnx_call *call, ml_forest *forest, rx_vote vote, double weight) {
    RX_PUSH(call->b->arena, &forest->votes, vote);
    RX_PUSH(call->b->arena, &forest->weights, weight);
    return -(int32_t)forest->votes.count;
}

/* ---- By id ---- */

typedef struct node_id {
    int64_t tree, node;
    int32_t position;
} node_id;

typedef struct numbered {
    const onnx_call *call;
    ml_forest forest;
    node_id *sorted;
    int32_t *as_child; /* by position */
} numbered;

/* The leaf that has no votes of its own. */
enum { SILENT_LEAF = -1 };

static int compare_ids(const void *a, const void *b) {
    const node_id *x = a, *y = b;
    if (x->tree != y->tree)
        return x->tree < y->tree ? -1 : 1;
    return (x->node > y->node) - (x->node < y->node);
}

static void sort_ids(numbered *work, const int64_t *trees, const int64_t *nodes) {
    size_t count = work->forest.node_count;
    work->sorted = RX_NEW_ARRAY(work->call->b->arena, node_id, count + 1);
    for (size_t i = 0; i < count; i++)
        work->sorted[i] = (node_id){trees[i], nodes[i], (int32_t)i};
    qsort(work->sorted, count, sizeof(node_id), compare_ids);
    for (size_t i = 1; i < count; i++)
        if (compare_ids(&work->sorted[i - 1], &work->sorted[i]) == 0)
            INVALID(work->call, "tree %" PRId64 " has node %" PRId64 " twice", work->sorted[i].tree,
                    work->sorted[i].node);
}

static int32_t find_node(const numbered *work, const char *name, int64_t tree, int64_t node) {
    const node_id *found = bsearch(&(node_id){tree, node}, work->sorted, work->forest.node_count,
                                   sizeof(node_id), compare_ids);
    if (!found)
        INVALID(work->call, "attribute `%s` has node %" PRId64 ", which tree %" PRId64 " lacks",
                name, node, tree);
    return found->position;
}

static ml_mode mode_named(const onnx_call *call, const char *name) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    if (strcmp(name, "LEAF") == 0)
        return ML_LEAF;
    for (size_t i = 0; i < RX_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (ml_mode)i;
    INVALID(call, "attribute `nodes_modes` has the unknown mode \"%s\"", name);
}

static void read_votes(numbered *work, const char *prefix) {
    const onnx_call *call = work->call;
    rx_arena *arena = call->b->arena;
    onnx_floats weights = rx_ml_reals(call, rx_format(arena, "%s_weights", prefix),
                                      rx_format(arena, "%s_weights_as_tensor", prefix));
    const char *reason = "one for each weight",
               *nodes_name = rx_format(arena, "%s_nodeids", prefix);
    const char *targets_name = rx_format(arena, "%s_ids", prefix);
    const int64_t *trees =
        column(call, rx_format(arena, "%s_treeids", prefix), weights.count, reason);
    const int64_t *nodes = column(call, nodes_name, weights.count, reason);
    const int64_t *targets = column(call, targets_name, weights.count, reason);
    add_vote(call, &work->forest, (rx_vote){-1, -1}, 0);
    for (size_t i = 0; i < weights.count; i++) {
        int32_t *leaf = &work->as_child[find_node(work, nodes_name, trees[i], nodes[i])];
        int64_t target = checked_index(call, targets_name, targets[i], work->forest.targets);
        /* Some exporters give weights to branches too, where no row ends. */
        if (*leaf >= 0)
            continue;
        rx_vote vote = {(int32_t)target, *leaf == SILENT_LEAF ? -1 : ~*leaf};
        *leaf = add_vote(call, &work->forest, vote, weights.items[i]);
    }
}

static void link_children(numbered *work, const int64_t *trees) {
    size_t count = work->forest.node_count;
    const int64_t *if_true = node_column(work->call, "nodes_truenodeids", count);
    const int64_t *if_false = node_column(work->call, "nodes_falsenodeids", count);
    for (size_t i = 0; i < count; i++) {
        ml_node *node = &work->forest.nodes[i];
        if (node->mode == ML_LEAF)
            continue;
        node->if_true = work->as_child[find_node(work, "nodes_truenodeids", trees[i], if_true[i])];
        node->if_false =
            work->as_child[find_node(work, "nodes_falsenodeids", trees[i], if_false[i])];
    }
}

/* The root of a tree is the node that is listed first. */
static void find_roots(numbered *work) {
    const node_id *ids = work->sorted;
    for (size_t i = 0, count = work->forest.node_count; i < count;) {
        int32_t first = ids[i].position;
        for (int64_t tree = ids[i].tree; i < count && ids[i].tree == tree; i++)
            first = ids[i].position < first ? ids[i].position : first;
        RX_PUSH(work->call->b->arena, &work->forest.roots, work->as_child[first]);
    }
}

ml_forest rx_ml_read_numbered_forest(const onnx_call *call, const char *prefix, int64_t targets) {
    onnx_names modes = rx_onnx_strings(call, "nodes_modes");
    numbered work = {call, new_forest(call, modes.count, targets),
                     .as_child = RX_NEW_ARRAY(call->b->arena, int32_t, modes.count)};
    for (size_t i = 0; i < modes.count; i++) {
        work.forest.nodes[i].mode = mode_named(call, modes.items[i]);
        work.as_child[i] = work.forest.nodes[i].mode == ML_LEAF ? SILENT_LEAF : (int32_t)i;
    }
    read_tests(call, &work.forest, "nodes_values",
               rx_ml_reals(call, "nodes_values", "nodes_values_as_tensor"));
    const int64_t *trees = node_column(call, "nodes_treeids", modes.count);
    sort_ids(&work, trees, node_column(call, "nodes_nodeids", modes.count));
    read_votes(&work, prefix);
    link_children(&work, trees);
    find_roots(&work);
    return work.forest;
}

/* ---- By position ---- */

/* Each set ends with a NaN. */
static void read_members(const onnx_call *call, const ml_forest *forest) {
    onnx_floats members = rx_ml_reals(call, NULL, "membership_values");
    size_t start = 0;
    for (size_t i = 0; i < forest->node_count; i++) {
        if (forest->nodes[i].mode != ML_MEMBER)
            continue;
        if (start >= members.count)
            INVALID(call, "attribute `membership_values` has no set for node %zu", i);
        size_t end = start;
        while (end < members.count && !isnan(members.items[end]))
            end++;
        forest->nodes[i].values = (onnx_floats){members.items + start, end - start};
        start = end + 1;
    }
}

static void read_side(const onnx_call *call, const ml_forest *forest, bool side) {
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    size_t count = forest->node_count;
    const int64_t *children = node_column(call, name, count);
    const int64_t *is_leaf =
        node_column(call, side ? "nodes_trueleafs" : "nodes_falseleafs", count);
    for (size_t i = 0; i < count; i++) {
        int64_t end = (int64_t)(is_leaf[i] ? forest->votes.count : count);
        int32_t child = (int32_t)checked_index(call, name, children[i], end);
        *(side ? &forest->nodes[i].if_true : &forest->nodes[i].if_false) =
            is_leaf[i] ? ~child : child;
    }
}

ml_forest rx_ml_read_indexed_forest(const onnx_call *call, int64_t targets) {
    rx_onnx_required(call, "nodes_modes");
    onnx_floats modes = rx_ml_reals(call, NULL, "nodes_modes");
    ml_forest forest = new_forest(call, modes.count, targets);
    for (size_t i = 0; i < modes.count; i++) {
        if (!(modes.items[i] >= ML_LEQ && modes.items[i] <= ML_MEMBER))
            INVALID(call, "attribute `nodes_modes` has the unknown mode %g", modes.items[i]);
        forest.nodes[i].mode = (ml_mode)modes.items[i];
    }
    read_tests(call, &forest, "nodes_splits", rx_ml_reals(call, NULL, "nodes_splits"));
    read_members(call, &forest);
    onnx_floats weights = rx_ml_reals(call, NULL, "leaf_weights");
    const int64_t *ids = column(call, "leaf_targetids", weights.count, "one for each weight");
    for (size_t i = 0; i < weights.count; i++) {
        int64_t target = checked_index(call, "leaf_targetids", ids[i], targets);
        add_vote(call, &forest, (rx_vote){(int32_t)target, -1}, weights.items[i]);
    }
    read_side(call, &forest, true);
    read_side(call, &forest, false);
    onnx_ints roots = rx_onnx_ints(call, "tree_roots");
    for (size_t i = 0; i < roots.count; i++) {
        int64_t root = checked_index(call, "tree_roots", roots.items[i], (int64_t)modes.count);
        RX_PUSH(call->b->arena, &forest.roots, (int32_t)root);
    }
    return forest;
}
