#include "kernels/elements/loops.h"

#include "kernels/cpu/isa.h"

rx_loop *rx_scalar_loop(const rx_cpu *cpu, rx_scalar_op op, rx_dtype dtype) {
    rx_loop *tuned = cpu->isa && dtype == RX_FLOAT32 ? cpu->isa->loops->scalar[op] : NULL;
    return tuned ? tuned : rx_loops_of(dtype)->scalar[op];
}

rx_loop *rx_cast_loop(const rx_cpu *cpu, rx_dtype from, rx_dtype to) {
    if (from == to)
        return NULL;
    if (cpu->isa && to == RX_FLOAT32 && cpu->isa->loops->widen[from])
        return cpu->isa->loops->widen[from];
    if (cpu->isa && from == RX_FLOAT32 && cpu->isa->loops->narrow[to])
        return cpu->isa->loops->narrow[to];
    return rx_reference_cast(from, to);
}

const void *rx_walk_load(const rx_walk *walk, rx_loop *cast, int64_t position, int64_t count,
                         void *buffer) {
    if (!cast)
        return rx_walk_view(walk, position, count, buffer);
    rx_tile_buffer raw;
    rx_apply(cast, buffer, rx_walk_view(walk, position, count, &raw), NULL, count);
    return buffer;
}
