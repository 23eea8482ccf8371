/* The memory of folded constants. A result stays in the pool, under its limit, while only further
 * folding needs it, and is released with its last use. What the program reads moves to its weights.
 */
#ifndef RX_PASSES_OPTIMIZING_FOLDED_H
#define RX_PASSES_OPTIMIZING_FOLDED_H

#include "kernels/cpu/cpu.h"
#include "passes/toolkit/rewrite.h"
#include "runtime/value.h"

typedef struct rx_folded {
    rx_arena *arena; /* for these records */
    rx_cpu *cpu;
    rx_arena *weights;
    rx_uses uses;  /* less those that have been folded */
    rx_table held; /* by the address of the constant's node */
    rx_table
        moved; /* by the address of a buffer that views still use: its copy among the weights */
    /* By node id: it depends on an input; and such a node reads it, or a view of it. */
    bool *varies, *is_read;
    size_t room; /* what the weights may still grow by */
} rx_folded;

/* What one pass may add to the weights. */
size_t rx_room_for_constants(const rx_module *module, const rx_arena *weights, const rx_cpu *cpu);
rx_folded rx_folded_for(const rx_module *module, rx_arena *arena, rx_arena *weights, rx_cpu *cpu);
/* Whether the results so far leave room for one of this size. */
bool rx_folded_has_room(const rx_folded *folded, size_t bytes);

/* The constant for the result of `call`, a tensor in the pool, whose reference this takes over. */
rx_node *rx_folded_add(rx_folded *folded, rx_builder *b, const rx_node *call, rx_value *tensor);
/* The value in the pool that `node` stands for, or NULL. */
rx_value *rx_folded_value(rx_folded *folded, const rx_node *node);
/* Whether one use is all that reaches what `node` stands for. */
bool rx_folded_is_last_use(const rx_folded *folded, const rx_node *node);

/* One use of `node` has been folded away. A constant that has no other loses its elements. */
void rx_folded_end_use(rx_folded *folded, const rx_node *node);
/* The program will read `node`. */
void rx_folded_keep(rx_folded *folded, const rx_node *node);
void rx_folded_keep_the_rest(rx_folded *folded, const rx_module *module);

#endif
