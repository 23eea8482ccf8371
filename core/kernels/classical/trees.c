/* Which way a row goes at a branch cannot be predicted, so the walk has no jumps that depend on
 * it. A group of trees is walked in step, which hides the wait for each one's next branch. */
#include <math.h>

#include "base/memory.h"
#include "kernels/classical/classical.h"
#include "kernels/cpu/counts.h"

#define GROUP 128
/* The rows that go through a group of trees while that is in the cache. */
#define MOST_BLOCK_ROWS 64
#define BLOCK_VALUES 8192

typedef struct ensemble {
    const int32_t *roots;
    const rx_branch *branches;
    const rx_vote *votes;
    const void *thresholds, *weights, *x;
    void *out;
    int64_t trees, features, targets;
    rx_tally tally;
    rx_workspace columns, totals;
} ensemble;

static int64_t block_rows(int64_t features, int64_t targets) {
    return rx_greater(1, rx_lesser(MOST_BLOCK_ROWS, BLOCK_VALUES / (features + targets + 1)));
}

/* Copies each place to one of two lists, and gives how many are branches. */
static inline int64_t set_leaves_aside(const int32_t *places, int64_t count, int32_t *out_branches,
                                       int32_t *out_leaves) {
    int64_t branches = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t place = places[i];
        out_branches[branches] = out_leaves[i - branches] = place;
        branches += place >= 0;
    }
    return branches;
}

#define REAL float
#define NAMED(name) name##_float32
#include "kernels/classical/tree_walk.inc"

#define REAL double
#define NAMED(name) name##_float64
#include "kernels/classical/tree_walk.inc"

int64_t rx_tree_workspace_bytes(const rx_tensor *x, int64_t targets) {
    int64_t row_values = rx_checked_add(x->shape[1], targets + 1);
    int64_t values =
        rx_lesser(rx_checked_mul(x->shape[0], row_values), rx_greater(BLOCK_VALUES, row_values));
    return rx_checked_mul(values, 2 * sizeof(double)) + 2 * (int64_t)RX_ALIGNMENT;
}

void rx_kernel_tree_ensemble(rx_cpu *cpu, const rx_forest *forest, const rx_tensor *x,
                             const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    ensemble job = {.roots = rx_row_major(cpu, forest->roots, RX_INT32).data,
                    .branches = rx_row_major(cpu, forest->branches, RX_INT32).data,
                    .votes = rx_row_major(cpu, forest->votes, RX_INT32).data,
                    .thresholds = rx_row_major(cpu, forest->thresholds, x->dtype).data,
                    .weights = rx_row_major(cpu, forest->weights, x->dtype).data,
                    .x = rx_row_major(cpu, x, x->dtype).data,
                    .out = out->data,
                    .trees = forest->roots->shape[0],
                    .features = x->shape[1],
                    .targets = out->shape[1],
                    .tally = forest->tally};
    int64_t block = rx_lesser(x->shape[0], block_rows(job.features, job.targets));
    job.columns = rx_workspace_new(cpu, block * 2 * job.features, rx_dtype_size(x->dtype));
    job.totals = rx_workspace_new(cpu, block * (job.targets + 1), sizeof(double));
    rx_parallel_ranges(cpu, x->shape[0], block,
                       x->dtype == RX_FLOAT32 ? score_block_float32 : score_block_float64, &job);
}
