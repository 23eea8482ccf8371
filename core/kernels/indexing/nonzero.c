/* The coordinates of the true elements of a mask. */
#include "kernels/elements/loops.h"
#include "kernels/indexing/indexing.h"

int64_t rx_kernel_count_true(const rx_tensor *mask) {
    rx_walk walk = rx_walk_of(mask);
    rx_tile_buffer buffer;
    int64_t total = 0;
    for (int64_t at = 0; at < walk.count; at += RX_TILE) {
        int64_t count = rx_lesser(RX_TILE, walk.count - at);
        const uint8_t *tile = rx_walk_view(&walk, at, count, &buffer);
        for (int64_t i = 0; i < count; i++)
            total += tile[i] != 0;
    }
    return total;
}

void rx_kernel_nonzero(const rx_tensor *mask, const rx_tensor *out) {
    rx_walk walk = rx_walk_of(mask);
    rx_tile_buffer buffer;
    int64_t *coordinates = out->data, total = out->shape[1], found = 0;
    for (int64_t at = 0; at < walk.count; at += RX_TILE) {
        int64_t count = rx_lesser(RX_TILE, walk.count - at);
        const uint8_t *tile = rx_walk_view(&walk, at, count, &buffer);
        for (int64_t i = 0; i < count; i++)
            if (tile[i])
                coordinates[found++] = at + i;
    }
    /* The first row holds row-major positions, from which each later axis takes its part. */
    for (int axis = mask->rank - 1; axis > 0; axis--) {
        for (int64_t i = 0; i < total; i++) {
            coordinates[axis * total + i] = coordinates[i] % mask->shape[axis];
            coordinates[i] /= mask->shape[axis];
        }
    }
}
