/* Ensembles of decision trees. The kernel trusts its tables, so they must be constants, and
 * inference checks every index in them. */
#include <string.h>

#include "base/integers.h"
#include "ops/toolkit/family.h"
#include "runtime/primitives/classical.h"

/* A table of int32 with `width` columns; 0 stands for a vector. */
static const rx_tensor *index_table(rx_builder *b, const rx_node *call, size_t index, int width) {
    const rx_node *table = rx_resolve(call->args[index]);
    if (table->kind != RX_NODE_CONST || table->type->dtype != RX_INT32 ||
        !rx_tensor_is_row_major(table->tensor))
        rx_fail(b, rx_at_arg(b, index), RX_CODE_INVALID_ARGUMENT, "%s must be a constant of int32",
                rx_describe_arg(b, call, index));
    rx_check_rank(b, call, index, width ? 2 : 1);
    if (width)
        rx_check_extent(b, call->args[index], 1, rx_int(b, width), NULL);
    return table->tensor;
}

static int64_t entry_of(const rx_tensor *table, int64_t position) {
    int32_t entry;
    memcpy(&entry, (const char *)table->data + position * (int64_t)sizeof entry, sizeof entry);
    return entry;
}

/* Requires one column of a table to lie in [least, end). With `points_back`, the row's own number
 * is the end. Gives one more than the greatest entry. */
static int64_t check_column(rx_builder *b, const rx_node *call, size_t index, int column,
                            int64_t least, int64_t end, bool points_back) {
    const rx_tensor *table = rx_resolve(call->args[index])->tensor;
    int64_t width = table->rank == 2 ? table->shape[1] : 1, greatest = -1;
    for (int64_t row = 0; table->data && row < table->shape[0]; row++) {
        int64_t entry = entry_of(table, row * width + column), limit = points_back ? row : end;
        if (entry < least || entry >= limit)
            rx_fail(b, rx_at_arg(b, index), RX_CODE_INDEX_OUT_OF_RANGE,
                    "row %" PRId64 " of %s has %" PRId64 ", outside [%" PRId64 ", %" PRId64 ")",
                    row, rx_describe_arg(b, call, index), entry, least, limit);
        greatest = rx_greater(greatest, entry);
    }
    return greatest + 1;
}

/* Every index points to an earlier row, so no walk can go round. Gives the features in use. */
static int64_t check_tables(rx_builder *b, const rx_node *call) {
    index_table(b, call, RX_TREES_ROOTS, 0);
    int64_t branches = index_table(b, call, RX_TREES_BRANCHES, 3)->shape[0];
    int64_t votes = index_table(b, call, RX_TREES_VOTES, 2)->shape[0];
    check_column(b, call, RX_TREES_ROOTS, 0, -votes, branches, false);
    check_column(b, call, RX_TREES_BRANCHES, 1, -votes, 0, true);
    check_column(b, call, RX_TREES_BRANCHES, 2, -votes, 0, true);
    check_column(b, call, RX_TREES_VOTES, 0, -1, rx_attr_int(call, "targets"), false);
    check_column(b, call, RX_TREES_VOTES, 1, -1, 0, true);
    return (check_column(b, call, RX_TREES_BRANCHES, 0, 0, INT32_MAX, false) + 1) / 2;
}

static void check_reals(rx_builder *b, const rx_node *call, size_t index, size_t table) {
    rx_check_rank(b, call, index, 1);
    if (rx_has_rank(call->args[index]->type))
        rx_same_extent(b, call->args[index], 0, call->args[table], 0);
}

static const rx_type *infer_trees(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[RX_TREES_DATA];
    rx_dtype dtype = rx_shared_dtype(call);
    if (dtype != RX_DTYPE_UNKNOWN && dtype != RX_FLOAT32 && dtype != RX_FLOAT64)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_INVALID_DTYPE, "%s must be float32 or float64",
                rx_describe_arg(b, call, 0));
    rx_check_at_least(b, call, "targets", 1);
    rx_check_rank(b, call, RX_TREES_DATA, 2);
    int64_t features = check_tables(b, call);
    check_reals(b, call, RX_TREES_THRESHOLDS, RX_TREES_BRANCHES);
    check_reals(b, call, RX_TREES_WEIGHTS, RX_TREES_VOTES);
    const rx_dim *shape[2] = {NULL, rx_int(b, rx_attr_int(call, "targets"))};
    if (rx_has_rank(x->type)) {
        shape[0] = x->type->shape[0];
        RX_REQUIRE(b, rx_cond_at_least(x->type->shape[1], features), RX_CODE_SHAPE_MISMATCH,
                   "the trees read %" PRId64 " features, but a row has %s", features,
                   rx_describe_extent(b, x, 1));
    }
    return rx_tensor_type(b->arena, dtype, 2, shape);
}

static void lower_trees(const rx_node *call, void *params) {
    ((rx_tree_params *)params)->tally = rx_attr_is(call, "tally", "min")   ? RX_TALLY_MIN
                                        : rx_attr_is(call, "tally", "max") ? RX_TALLY_MAX
                                                                           : RX_TALLY_SUM;
}

static void relate_rows(rx_axis_labels *labels) {
    rx_follow(labels, RX_TREES_DATA, 0, 0);
}

const rx_op rx_trees_ops[] = {
    {.name = "tree_ensemble",
     .doc =
         "Takes each row down each decision tree, and tallies the votes of the leaves by target.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE},
                         {"roots", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"branches", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"thresholds", RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE},
                         {"votes", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"weights", RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"targets", RX_ATTR_INT, RX_INT(1)},
                       {"tally", RX_ATTR_STRING, RX_STRING("sum"), "sum|min|max"}),
     .axes = {.relate = relate_rows},
     .infer = infer_trees,
     .primitive = &rx_primitive_tree_ensemble,
     .lower = lower_trees},
    {0},
};
