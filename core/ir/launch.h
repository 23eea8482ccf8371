/* What the run hook of a primitive sees. The checks that its infer hook stated have passed. */
#ifndef RX_IR_LAUNCH_H
#define RX_IR_LAUNCH_H

#include "base/clock.h"
#include "ir/op.h"
#include "ir/value.h"
#include "kernels/cpu.h"
#include "tensor/team.h"

/* What the executor does for the few operators that are more than a kernel. */
typedef struct rx_host {
    /* Calls a function value. The result is the caller's reference. */
    rx_value *(*call)(struct rx_host *host, const rx_value *callee, rx_value *const *args,
                      size_t count);
    rx_text *printed; /* may be NULL, and so may `show` */
    void (*show)(rx_text *out, const rx_value *value);
    rx_arena *arena; /* lasts as long as the run */
    rx_member member;
    rx_deadline deadline;
    uint64_t seed;
} rx_host;

struct rx_launch {
    rx_cpu *cpu;
    rx_host *host; /* NULL while constants are folded */
    const rx_node *call;
    rx_value *const *args; /* borrowed */
    uint64_t last_uses;    /* bit i: the function does not use argument i again */
    const struct rx_packed *prepared;
    const int64_t *symbols;
    rx_value *result; /* the hook sets it, as a reference that the executor then owns */
};

/* The tensor or prim, or NULL for an optional argument that is left out. */
const rx_tensor *rx_input(const rx_launch *launch, size_t index);
int64_t rx_input_int(const rx_launch *launch, size_t index);
int64_t rx_evaluate(const rx_launch *launch, const rx_dim *dim);

/* A row-major tensor, without data, of a type whose dimensions are known before the call. */
rx_tensor rx_form_of(const rx_launch *launch, const rx_type *type);
/* Each of these sets the result. The first allocates it as the call's type describes it. */
const rx_tensor *rx_output(rx_launch *launch);
const rx_tensor *rx_output_as(rx_launch *launch, const rx_tensor *form);
void rx_output_view(rx_launch *launch, const rx_tensor *view, size_t owner_index);

/* Whether the memory of a tensor argument is the hook's to overwrite. */
bool rx_may_overwrite(const rx_launch *launch, size_t index);

#endif
