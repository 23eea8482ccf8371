#include "kernels/loops.h"

rx_loop *rx_scalar_loop(const rx_cpu *cpu, rx_scalar_op op, rx_dtype dtype) {
    (void)cpu;
    return rx_loops_of(dtype)->scalar[op];
}

rx_loop *rx_cast_loop(const rx_cpu *cpu, rx_dtype from, rx_dtype to) {
    (void)cpu;
    return from == to ? NULL : rx_reference_cast(from, to);
}

const void *rx_walk_load(const rx_walk *walk, rx_loop *cast, int64_t position, int64_t count,
                         void *buffer) {
    if (!cast)
        return rx_walk_view(walk, position, count, buffer);
    rx_tile_buffer raw;
    rx_apply(cast, buffer, rx_walk_view(walk, position, count, &raw), NULL, count);
    return buffer;
}
