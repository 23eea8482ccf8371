/* The terms that bounds on scratch memory are made of, and the test of a bound. */
#include <inttypes.h>

#include "kernels/cpu/counts.h"
#include "runtime/needs.h"

/* The most that a kernel keeps for each position along an axis. Fourier transforms take that. */
#define BYTES_FOR_A_POSITION 192
#define LEAST_POSITIONS 16

int64_t rx_bytes_as(const rx_tensor *tensor, rx_dtype dtype) {
    return tensor ? rx_tensor_count(tensor) * (int64_t)rx_dtype_size(dtype) : 0;
}

static bool needs_converting(const rx_tensor *tensor, rx_dtype dtype) {
    return tensor->dtype != dtype || !rx_tensor_is_aligned(tensor);
}

int64_t rx_row_major_need(const rx_tensor *tensor, rx_dtype dtype) {
    bool is_copied = tensor && (needs_converting(tensor, dtype) || !rx_tensor_is_row_major(tensor));
    return is_copied ? rx_bytes_as(tensor, dtype) : 0;
}

int64_t rx_channels_last_need(const rx_tensor *tensor, rx_dtype dtype) {
    if (!tensor)
        return 0;
    int axes[RX_MAX_RANK] = {0};
    for (int i = 1; i < tensor->rank; i++)
        axes[i] = i + 1 < tensor->rank ? i + 1 : 1;
    rx_tensor pixels = rx_tensor_permute(tensor, axes);
    return rx_row_major_need(&pixels, dtype);
}

int64_t rx_dense_rows_need(const rx_tensor *tensor, rx_dtype dtype) {
    if (!tensor)
        return 0;
    int last = tensor->rank - 1;
    if (!needs_converting(tensor, dtype) &&
        (tensor->strides[last] == 1 || tensor->shape[last] == 1))
        return 0;
    int64_t count = tensor->shape[last];
    for (int axis = 0; axis < last; axis++)
        count *= tensor->strides[axis] == 0 ? 1 : tensor->shape[axis];
    return count * (int64_t)rx_dtype_size(dtype);
}

int64_t rx_staging_need(const rx_tensor *out, rx_dtype dtype) {
    return out->dtype == dtype ? 0 : rx_bytes_as(out, dtype);
}

int64_t rx_workspace_need(const rx_launch *launch, int64_t bytes_for_each_thread) {
    return rx_checked_mul(rx_thread_count(launch->cpu), rx_round_up(bytes_for_each_thread, 64));
}

int64_t rx_wide_copies_scratch(const rx_launch *launch) {
    int64_t bytes = rx_bytes_as(&launch->result->tensor, RX_FLOAT64);
    for (size_t i = 0; i < launch->arg_count; i++)
        bytes = rx_checked_add(bytes, rx_bytes_as(rx_input(launch, i), RX_FLOAT64));
    return bytes;
}

static int64_t positions_of(const rx_tensor *tensor) {
    int64_t positions = 0;
    for (int axis = 0; tensor && axis < tensor->rank; axis++)
        positions += tensor->shape[axis];
    return positions;
}

int64_t rx_wide_lines_scratch(const rx_launch *launch) {
    int64_t positions = LEAST_POSITIONS + positions_of(&launch->result->tensor);
    for (size_t i = 0; i < launch->arg_count; i++)
        positions = rx_greater(positions, positions_of(rx_input(launch, i)));
    return rx_wide_copies_scratch(launch) +
           rx_workspace_need(launch, rx_checked_mul(positions, BYTES_FOR_A_POSITION));
}

void rx_place_channels_last(rx_launch *launch) {
    rx_output_channels_last(launch);
}

rx_value *rx_new_value_of(const rx_launch *launch, const rx_value_type *type) {
    rx_pool *pool = launch->cpu->pool;
    if (!type->is_any && type->kind == RX_VALUE_TUPLE) {
        rx_value *tuple = rx_value_new(pool, RX_VALUE_TUPLE, type->field_count);
        bool is_whole = true;
        for (size_t i = 0; i < type->field_count; i++)
            is_whole &= (tuple->fields[i] = rx_new_value_of(launch, type->fields[i])) != NULL;
        return is_whole ? tuple : NULL;
    }
    if (type->is_any || type->rank < 0 || !type->dtype)
        return NULL;
    if (type->kind == RX_VALUE_PRIM)
        return rx_value_new_prim(pool, type->dtype);
    rx_tensor form = rx_form_of(launch, type);
    return rx_value_new_tensor(pool, &form);
}

void rx_place_result(rx_launch *launch) {
    if (launch->call->primitive->place)
        launch->call->primitive->place(launch);
    else
        launch->result = rx_new_value_of(launch, launch->type);
}

static bool is_laid_out_alike(const rx_tensor *a, const rx_tensor *b) {
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] ||
            (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]))
            return rx_tensor_count(a) == 0;
    return a->rank == b->rank;
}

/* The bounds are for a processor with tuned kernels. */
static bool can_audit(const rx_launch *launch) {
    return launch->call->primitive->scratch && launch->cpu->isa;
}

void rx_run_audited(rx_launch *launch) {
    const rx_primitive *primitive = launch->call->primitive;
    if (!can_audit(launch)) {
        primitive->run(launch);
        return;
    }
    rx_pool *pool = launch->cpu->pool;
    size_t peak = pool->peak_bytes, before = pool->live_bytes;
    rx_place_result(launch);
    RX_ASSERT(launch->result);
    size_t placed_bytes = pool->live_bytes - before;
    rx_tensor placed = launch->result->tensor;
    int64_t stated = primitive->scratch(launch), taken = 0;
    rx_value_release(launch->result);
    pool->peak_bytes = peak;

    primitive->run(launch);
    for (const rx_buffer *buffer = launch->cpu->scratch; buffer; buffer = buffer->next)
        taken += (int64_t)buffer->size;
    if (stated >= 0 && taken > stated)
        rx_throw(RX_CODE_INTERNAL_ERROR,
                 "`%s` took %" PRId64 " bytes of scratch, but states %" PRId64, primitive->name,
                 taken, stated);
    if (pool->live_bytes - (size_t)taken > before + placed_bytes ||
        !is_laid_out_alike(&placed, &launch->result->tensor))
        rx_throw(RX_CODE_INTERNAL_ERROR, "`%s` did not put its result where it states",
                 primitive->name);
}
