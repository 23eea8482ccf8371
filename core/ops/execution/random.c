/* The one source of chance. It is the same all through a run, so passes may move, repeat or drop a
 * call; a program derives its draws from it by hashing. */
#include "ops/toolkit/family.h"

static const rx_type *infer_seed(rx_builder *b, const rx_node *call) {
    (void)call;
    return rx_tensor_type(b->arena, RX_UINT64, 0, NULL);
}

const rx_op rx_random_ops[] = {
    {.name = "random_seed",
     .doc = "The request's `seed` as a uint64 scalar, or without one a new number for each run.",
     .flags = RX_OP_NO_FOLD | RX_OP_NO_GRADIENT | RX_OP_MOVES,
     .infer = infer_seed,
     .primitive = &rx_primitive_seed},
    {0},
};
