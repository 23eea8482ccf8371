/* The scratch memory of the kernels that map, gather and reduce. */
#include "kernels/cpu/counts.h"
#include "runtime/needs.h"
#include "runtime/primitives.h"

#define MAP_TILE 512
/* Beside one for each input and step, a map has these tiles for its casts. */
#define SPARE_TILES 4
/* A reduction with fewer results than that is cut into this many pieces. */
#define FEW_RESULTS 16384
#define MOST_PIECES 16

static int innermost_axis(const rx_tensor *dense) {
    for (int axis = 0; axis < dense->rank; axis++)
        if (dense->shape[axis] > 1 && dense->strides[axis] == 1)
            return axis;
    return -1;
}

int64_t rx_map_scratch(const rx_launch *launch) {
    const rx_expression *expression = launch->call->params;
    const rx_tensor *out = &launch->result->tensor;
    int64_t tiles = expression->input_count + expression->step_count + SPARE_TILES;
    int64_t tile = rx_round_up(rx_lesser(rx_tensor_count(out), MAP_TILE) * 8, 64), transposed = 0;
    int innermost = innermost_axis(out);
    for (size_t i = 0; i < launch->arg_count && innermost >= 0; i++) {
        const rx_tensor *input = rx_input(launch, i);
        rx_tensor seen = rx_tensor_broadcast(input, out->rank, out->shape);
        if (seen.strides[innermost] > 1 && rx_tensor_is_dense(input))
            transposed += rx_bytes_as(input, input->dtype);
    }
    return transposed + rx_workspace_need(launch, tiles * tile);
}

/* An offset for each index, and the index as int64. */
int64_t rx_gather_scratch(const rx_launch *launch) {
    rx_tensor indices = *rx_input(launch, 1);
    if (indices.rank > 0)
        indices.shape[indices.rank - 1] = rx_greater(indices.shape[indices.rank - 1], 1);
    return 2 * rx_bytes_as(&indices, RX_INT64);
}

int64_t rx_scatter_scratch(const rx_launch *launch) {
    const rx_tensor *out = &launch->result->tensor;
    rx_dtype dtype = rx_dtype_widened(out->dtype);
    return rx_gather_scratch(launch) + rx_staging_need(out, dtype) +
           rx_bytes_as(rx_input(launch, 2), dtype);
}

int64_t rx_reduce_scratch(const rx_launch *launch) {
    const rx_tensor *out = &launch->result->tensor;
    int64_t results = rx_tensor_count(out);
    return (results + MOST_PIECES * rx_lesser(results, FEW_RESULTS)) *
           (int64_t)rx_dtype_size(rx_dtype_computed(out->dtype));
}

int64_t rx_arg_reduce_scratch(const rx_launch *launch) {
    const rx_arg_reduce_params *params = launch->call->params;
    rx_tensor lines = rx_axis_last(rx_input(launch, 0), params->axis);
    return rx_row_major_need(&lines, rx_dtype_computed(lines.dtype));
}

static rx_dtype dtype_of_rows(const rx_tensor *x) {
    return rx_dtype_computed(x->dtype) == RX_FLOAT32 ? RX_FLOAT32 : RX_FLOAT64;
}

int64_t rx_softmax_scratch(const rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    bool is_last = ((const rx_softmax_params *)launch->call->params)->axis == x->rank - 1;
    return is_last ? rx_row_major_need(x, dtype_of_rows(x)) : rx_bytes_as(x, dtype_of_rows(x));
}

int64_t rx_normalize_scratch(const rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    rx_dtype dtype = dtype_of_rows(x);
    return rx_greater(rx_row_major_need(x, dtype),
                      rx_staging_need(&launch->result->tensor, dtype)) +
           rx_row_major_need(rx_input(launch, 1), dtype) +
           rx_row_major_need(rx_input(launch, 2), dtype);
}

int64_t rx_pool_scratch(const rx_launch *launch) {
    const rx_pool_params *params = launch->call->params;
    if (params->gives_positions)
        return rx_wide_lines_scratch(launch);
    const rx_tensor *x = rx_input(launch, 0);
    rx_dtype dtype = rx_dtype_computed(x->dtype);
    if (dtype != RX_FLOAT32 && params->pooling != RX_POOL_MAX)
        return rx_wide_copies_scratch(launch);
    return rx_channels_last_need(x, dtype) + rx_staging_need(&launch->result->tensor, dtype);
}

/* The sizes of a function's own buffers are known only as it runs. */
int64_t rx_bytecode_scratch(const rx_launch *launch) {
    const rx_bytecode *code = &((const rx_bytecode_params *)launch->call->params)->code;
    if (code->buffers.count > code->input_count)
        return -1;
    size_t own =
        code->registers.count * sizeof(rx_register) + code->buffers.count * 3 * sizeof(rx_tensor);
    int64_t bytes = (int64_t)own;
    for (size_t i = 0; i < code->input_count; i++)
        bytes += rx_row_major_need(rx_input(launch, i), rx_input(launch, i)->dtype);
    return bytes;
}
