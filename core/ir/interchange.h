/* Between the values of a run and those of the public interface, whose tensors are DLPack's. */
#ifndef RX_IR_INTERCHANGE_H
#define RX_IR_INTERCHANGE_H

#include "ir/type.h"
#include "kernels/cpu/cpu.h"
#include "relax/external.h"
#include "runtime/value.h"

/* Start one with `rx_loans loans = {cpu}`. Its descriptions are in the cpu's scratch memory. */
typedef struct rx_loans {
    rx_cpu *cpu;
    /* Tensors from outside are not copied as they come in, but only if they are lent out again. */
    bool borrows;
    struct rx_loan *newest;
} rx_loans;

/* Lends `value`, or a row-major copy of its tensors, until rx_end_loans. Throws for a function. */
rx_any rx_lend(rx_loans *loans, rx_value *value);
/* A reference to a value like `any`, which has been checked to be well-formed. A number takes the
 * dtype of `expected`, which may be NULL; whether the value fits it is not checked. */
rx_value *rx_take_any(rx_loans *loans, const rx_any *any, const rx_type *expected);
void rx_end_loans(rx_loans *loans);

/* A row-major tensor without data. Throws for what is not one that executes. */
rx_tensor rx_form_from_dlpack(DLDataType dtype, int ndim, const int64_t *shape);
/* Makes each element of a row-major bool tensor that outside code has written 0 or 1. */
void rx_normalize_bools(const rx_tensor *tensor);

#endif
