/* What the primitives state as their `scratch`. Each bound follows its kernel, and a host with
 * `audits_needs` holds every step to it. */
#ifndef RX_RUNTIME_NEEDS_H
#define RX_RUNTIME_NEEDS_H

#include "kernels/linear.h"
#include "runtime/launch.h"

/* The widest panel of any instruction set. */
#define RX_WIDEST_PANEL 64

/* ---- Terms for a bound, in bytes. A tensor that is NULL needs nothing. ---- */

int64_t rx_bytes_as(const rx_tensor *tensor, rx_dtype dtype);
/* What the helpers of the same names in cpu.h take. */
int64_t rx_row_major_need(const rx_tensor *tensor, rx_dtype dtype);
int64_t rx_channels_last_need(const rx_tensor *tensor, rx_dtype dtype);
int64_t rx_dense_rows_need(const rx_tensor *tensor, rx_dtype dtype);
int64_t rx_staging_need(const rx_tensor *out, rx_dtype dtype);
int64_t rx_workspace_need(const rx_launch *launch, int64_t bytes_for_each_thread);

/* ---- Bounds ---- */

/* A copy of each tensor, the result too, in the widest dtype. */
int64_t rx_wide_copies_scratch(const rx_launch *launch);
/* The same, and a few words for each position of each axis, in each thread. */
int64_t rx_wide_lines_scratch(const rx_launch *launch);

int64_t rx_map_scratch(const rx_launch *launch);
int64_t rx_gather_scratch(const rx_launch *launch);
int64_t rx_scatter_scratch(const rx_launch *launch);
int64_t rx_reduce_scratch(const rx_launch *launch);
int64_t rx_arg_reduce_scratch(const rx_launch *launch);
int64_t rx_softmax_scratch(const rx_launch *launch);
int64_t rx_normalize_scratch(const rx_launch *launch);
int64_t rx_pool_scratch(const rx_launch *launch);
int64_t rx_bytecode_scratch(const rx_launch *launch);

int64_t rx_matmul_scratch(const rx_launch *launch);
int64_t rx_conv_scratch(const rx_launch *launch);
/* For one group, whose weights come from an rx_panel_maker. */
int64_t rx_made_panels_conv_scratch(const rx_launch *launch, const rx_window *window);
int64_t rx_expanded_conv_scratch(const rx_launch *launch);
int64_t rx_overlap_add_scratch(const rx_launch *launch);
int64_t rx_attention_scratch(const rx_launch *launch);

int64_t rx_byte_matmul_scratch(const rx_launch *launch);
int64_t rx_byte_conv_scratch(const rx_launch *launch);
int64_t rx_byte_rows_scratch(const rx_launch *launch);

/* ---- Placing results ---- */

void rx_place_channels_last(rx_launch *launch);
/* Calls the primitive's `place`, or else makes a new value of the result's type. */
void rx_place_result(rx_launch *launch);
/* That new value. NULL where the type does not say enough. */
rx_value *rx_new_value_of(const rx_launch *launch, const rx_value_type *type);

/* Runs a primitive, and throws if it did other than it states. */
void rx_run_audited(rx_launch *launch);

#endif
