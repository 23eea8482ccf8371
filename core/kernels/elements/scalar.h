/* The expression that an elementwise map computes for each element. */
#ifndef RX_KERNELS_ELEMENTS_SCALAR_H
#define RX_KERNELS_ELEMENTS_SCALAR_H

#include "relax/limits.h"
#include "tensor/dtype.h"

typedef enum rx_scalar_op {
#define RX_SCALAR(constant, name, operands, dtypes, gives_bool) RX_SCALAR_##constant,
#include "kernels/elements/scalar.def"
#undef RX_SCALAR
    RX_SCALAR_COUNT
} rx_scalar_op;

typedef struct rx_scalar_info {
    const char *name;
    int operand_count;
    unsigned dtypes;
    bool gives_bool;
} rx_scalar_info;

extern const rx_scalar_info rx_scalar_infos[RX_SCALAR_COUNT];

typedef struct rx_scalar_step {
    rx_scalar_op op;
    rx_dtype cast_to; /* for RX_SCALAR_CAST */
    /* Below `input_count`, an input; from there on, the results of the earlier steps. */
    int operands[3];
    bool is_implied; /* a cast that the user did not write: see rx_cast */
} rx_scalar_step;

/* The last step gives the result. Dtypes follow from those of the inputs. */
typedef struct rx_expression {
    int input_count, step_count;
    const rx_scalar_step *steps;
} rx_expression;

/* The dtype of a step's result, given those of the inputs and the steps before it. */
static inline rx_dtype rx_scalar_result(const rx_scalar_step *step, const rx_dtype *dtypes) {
    if (step->op == RX_SCALAR_CAST)
        return step->cast_to;
    if (rx_scalar_infos[step->op].gives_bool)
        return RX_BOOL;
    return dtypes[step->operands[step->op == RX_SCALAR_WHERE]];
}

#endif
