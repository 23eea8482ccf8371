/* Moving the weights of a program into one block of memory, which processes can then share.
 *
 * The block holds only what runs read: neither the originals of packed weights, nor what folding
 * made on the way. Its bytes depend on the model, the options and the instruction set alone. */
#ifndef RX_COMPILE_WEIGHTS_H
#define RX_COMPILE_WEIGHTS_H

#include "compile/program.h"

typedef struct rx_weight_layout {
    RX_VECTOR(rx_bytes) pieces; /* the block is their concatenation */
    size_t size;
    RX_VECTOR(struct rx_weight_use) uses;
} rx_weight_layout;

/* Large tensors that lie in `file`, which must last as long as the program, stay out of it. */
rx_weight_layout rx_lay_out_weights(rx_program *program, rx_arena *arena, rx_bytes file);
/* Makes the program read `block`, which is aligned to RX_ALIGNMENT, and frees its own weights.
 * No run may be under way. Never throws. */
void rx_move_weights(rx_program *program, const rx_weight_layout *layout, const void *block);

typedef struct rx_weight_sizes {
    size_t total;    /* of what runs read */
    size_t winograd; /* the part of it that Winograd's transform has added */
} rx_weight_sizes;

rx_weight_sizes rx_measure_weights(const rx_program *program);
/* What compiling took beside the module's arena. */
size_t rx_program_bytes(const rx_program *program);

#endif
