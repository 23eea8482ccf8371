/* Lays 8-bit integers out for the drivers of float32, which move 4-byte elements without looking at
 * them. Only the innermost kernel knows that each is a pair of 16-bit integers. */
#include <string.h>

#include "kernels/tuned/tuned.h"

rx_tensor rx_as_pairs(rx_cpu *cpu, const rx_tensor *x, int axis, int64_t groups) {
    int last = x->rank - 1;
    rx_tensor from = rx_axis_last(x, axis), repeated = from;
    for (int i = 0; i < last; i++)
        from.shape[i] = from.strides[i] == 0 ? rx_lesser(from.shape[i], 1) : from.shape[i];
    int64_t length = from.shape[last] / groups, padded = rx_round_up(length, 2);
    rx_tensor halves = from;
    halves.shape[last] = groups * padded;
    halves = rx_scratch_tensor(cpu, RX_INT16, halves.rank, halves.shape);
    if (length == padded) {
        rx_kernel_copy(cpu, &from, &halves);
    } else {
        memset(halves.data, 0, rx_tensor_bytes(&halves));
        for (int64_t group = 0; group < groups; group++) {
            rx_tensor source = rx_tensor_slice(&from, last, group * length, length, 1);
            rx_tensor target = rx_tensor_slice(&halves, last, group * padded, length, 1);
            rx_kernel_copy(cpu, &source, &target);
        }
    }

    from.shape[last] = repeated.shape[last] = halves.shape[last] / 2;
    rx_tensor pairs = rx_tensor_of(RX_FLOAT32, from.rank, from.shape);
    pairs.data = halves.data;
    pairs = rx_tensor_broadcast(&pairs, repeated.rank, repeated.shape);
    int order[RX_MAX_RANK];
    for (int i = 0; i <= last; i++)
        order[i] = i == axis ? last : i - (i > axis);
    return rx_tensor_permute(&pairs, order);
}
