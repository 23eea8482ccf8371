/* The kernels of classical models: decision trees, categories and one-against-one classifiers. */
#ifndef RX_KERNELS_CLASSICAL_CLASSICAL_H
#define RX_KERNELS_CLASSICAL_CLASSICAL_H

#include "kernels/cpu/cpu.h"

/* Trees have one kind of test: `value <= threshold` leads to the first child, and anything else,
 * NaN included, to the second. Column 2f is feature f and column 2f + 1 is its negative, so that a
 * test can point either way and send NaN either way.
 *
 * A child or a root is the number of an earlier branch, or ~v for a leaf whose first vote is v. */
typedef struct rx_branch {
    int32_t column, children[2];
} rx_branch;

/* Either field may be -1, for none. `next` is the leaf's next vote, and an earlier one. */
typedef struct rx_vote {
    int32_t target, next;
} rx_vote;

typedef enum rx_tally { RX_TALLY_SUM, RX_TALLY_MIN, RX_TALLY_MAX } rx_tally;

/* Tables whose indices have been checked. The floats have the dtype of the features. */
typedef struct rx_forest {
    const rx_tensor *roots, *branches, *thresholds, *votes, *weights;
    rx_tally tally;
} rx_forest;

/* x[rows, features] in float32 or float64, to out[rows, targets]. A target without votes is 0. */
void rx_kernel_tree_ensemble(rx_cpu *cpu, const rx_forest *forest, const rx_tensor *x,
                             const rx_tensor *out);
/* The most that each of its threads needs, beside row-major copies of the arguments. */
int64_t rx_tree_workspace_bytes(const rx_tensor *x, int64_t targets);

/* The position of each element among the keys: the last if there are several, and the number of
 * keys if there is none. Both are int64, float64 or string, and NaN equals NaN. */
void rx_kernel_lookup(rx_cpu *cpu, const rx_tensor *keys, const rx_tensor *x, const rx_tensor *out);

/* From the probability that class i beats class j, for each i < j in row-major order, to that of
 * each class: odds[rows, pairs] to out[rows, classes]. */
void rx_kernel_pairwise_coupling(rx_cpu *cpu, const rx_tensor *odds, const rx_tensor *out);

#endif
