/* What the executor follows. Every value has a numbered slot, and each step says which slots it
 * reads and which die with it. A dying value goes back to the pool at once, where the next tensor
 * of its size finds it; so memory is reused the same way for any shapes, even those that depend on
 * data. A branch or a loop is a step with segments of its own. */
#ifndef RX_RUNTIME_PLAN_H
#define RX_RUNTIME_PLAN_H

#include "ir/op.h"
#include "kernels/linear.h"
#include "runtime/runtime.h"

typedef RX_VECTOR(size_t) rx_slot_list;

typedef struct rx_step {
    const rx_node *node;
    size_t slot;
    size_t *arg_slots;
    rx_slot_list dying;
    uint64_t last_uses; /* bit i: argument i is among the dying */
    bool open;          /* see rx_call_is_open */
    rx_value *literal;
    bool is_read; /* of a constant: some step needs its elements */
    rx_packed *prepared;
    struct rx_segment *segments[2];
} rx_step;

typedef struct rx_segment {
    const rx_block *block;
    size_t first_param_slot, result_slot;
    rx_step *steps;     /* one for each node of the block */
    rx_slot_list dying; /* at its end */
} rx_segment;

typedef struct rx_function_plan {
    const rx_function *function;
    rx_segment body;
    size_t slot_count, most_args;
    rx_dim_list symbols; /* that it defines, and must restore for its caller */
} rx_function_plan;

struct rx_program {
    const rx_function_plan *entry;
    rx_table plans; /* by the address of the function */
    size_t symbol_count;
    rx_arena *weights; /* holds the elements of what is folded, aligned and packed */
    size_t weight_bytes;
    RX_VECTOR(rx_step *) weighted; /* the constants, and the calls with packed weights */
    const struct rx_lineage *lineage;
};

/* Plans a legalized module without aliases, into a program that has its `weights`. */
void rx_plan(rx_program *program, rx_module *module, const rx_function *entry, rx_cpu *cpu,
             rx_diagnostics *diagnostics);

#endif
