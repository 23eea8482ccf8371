/* Finds the keys that attention may skip. Exporters hand over causal and padding masks as a bias of
 * minus infinity or the least float, so only a run can tell what they hide. */
#include "kernels/tuned/tuned.h"

/* A key with a bias below the first has no weight beside one with a bias above the second. */
#define MASKING_BIAS (-1e30f)
#define ORDINARY_BIAS (-1e20f)

/* A wholly masked row has its weight on masked keys. */
static int64_t count_unmasked(const float *bias, int64_t keys) {
    int64_t end = keys;
    while (end > 0 && bias[end - 1] < MASKING_BIAS)
        end--;
    return end > 0 && bias[end - 1] > ORDINARY_BIAS ? end : keys;
}

rx_tensor rx_unmasked_keys(rx_cpu *cpu, const rx_tensor *bias) {
    rx_tensor rows = *bias;
    int64_t keys = rows.shape[--rows.rank];
    for (int axis = 0; axis < rows.rank; axis++)
        if (rows.strides[axis] == 0)
            rows.shape[axis] = 1;
    rx_tensor counts = rx_scratch_tensor(cpu, RX_INT64, rows.rank, rows.shape);
    rx_walk walk = rx_walk_of(&rows);
    bool spares_keys = false;
    for (int64_t i = 0, *count = counts.data; i < walk.count; i++, count++) {
        *count = count_unmasked(rx_walk_at(&walk, i), keys);
        spares_keys |= *count < keys;
    }
    return spares_keys ? rx_tensor_broadcast(&counts, rows.rank, bias->shape) : (rx_tensor){0};
}
