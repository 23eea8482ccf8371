/* A primitive is what a step can run: it makes room for the result and calls a kernel. The checks
 * that its operator stated have passed. */
#ifndef RX_RUNTIME_LAUNCH_H
#define RX_RUNTIME_LAUNCH_H

#include "runtime/execute.h"

typedef struct rx_launch {
    rx_cpu *cpu;
    rx_machine *machine; /* NULL while constants are folded */
    const rx_kernel_call *call;
    const rx_value_type *type; /* of the result */
    rx_value *const *args;     /* borrowed */
    size_t arg_count;
    const int64_t *symbols;
    rx_value *result; /* the primitive sets it, as a reference that the executor then owns */
} rx_launch;

#define RX_ARG(index) (UINT64_C(1) << (index))
#define RX_ANY_ARG UINT64_MAX

typedef struct rx_primitive {
    const char *name; /* of the constant in C, less `rx_primitive_` */
    void (*run)(rx_launch *launch);
    /* Parameters are plain data, without pointers, since an export saves their bytes. */
    size_t params_size;
    /* May be NULL. Packs weights once, when the plan is made or an exported one is opened, and may
     * give NULL. The launch has no symbols, and only the constants among its arguments. Sets bit i
     * of `out_unread` where `run` will not read the elements of argument i. */
    const struct rx_packed *(*pack)(const rx_launch *launch, rx_arena *arena, unsigned *out_unread);

    /* These two tell what a step needs without running it, so their tensors may have no data.
     *
     * `place` sets the result where `run` would put it. NULL is for a new one, row-major.
     * `scratch` then gives the most scratch memory that `run` takes for arguments of these strides
     * that are no larger than these, on any instruction set. Each further thread may add as much as
     * the second. NULL, or a negative size, says that there is no bound. needs.h has the bounds. */
    void (*place)(rx_launch *launch);
    int64_t (*scratch)(const rx_launch *launch);

    uint64_t aliases;    /* the arguments whose memory the result may share, unchanged */
    uint64_t overwrites; /* those over which it may write the result, if they die at its step */
    bool is_instant;     /* takes too little time for the clock to be worth reading */
} rx_primitive;

/* The tensor or prim, or NULL for an optional argument that is left out. */
static inline const rx_tensor *rx_input(const rx_launch *launch, size_t index) {
    bool given = index < launch->arg_count && launch->args[index]->kind != RX_VALUE_NULL;
    return given ? &launch->args[index]->tensor : NULL;
}

int64_t rx_input_int(const rx_launch *launch, size_t index);

/* Most dimensions are a number or a symbol, and need no call. */
static inline int64_t rx_extent_of(const rx_dim *dim, const int64_t *symbols) {
    if (dim->kind == RX_DIM_INT)
        return dim->value;
    return dim->kind == RX_DIM_SYMBOL ? symbols[dim->value] : rx_dim_evaluate(dim, symbols);
}

/* A row-major tensor, without data, of a type whose dimensions are known before the call. */
rx_tensor rx_form_of(const rx_launch *launch, const rx_value_type *type);
/* Gives `form` the order in memory that `leader`, of the same rank, has. */
void rx_lay_out_like(rx_tensor *form, const rx_tensor *leader);

/* Each of these sets the result. The first two allocate it as its type describes it. */
const rx_tensor *rx_output(rx_launch *launch);
const rx_tensor *rx_output_channels_last(rx_launch *launch);
const rx_tensor *rx_output_as(rx_launch *launch, const rx_tensor *form);
void rx_output_view(rx_launch *launch, const rx_tensor *view, size_t owner_index);

/* The `scratch` of a primitive that takes none. */
int64_t rx_no_scratch(const rx_launch *launch);

/* Whether the memory of a tensor argument is the primitive's to overwrite. */
bool rx_may_overwrite(const rx_launch *launch, size_t index);

#endif
