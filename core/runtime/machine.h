/* What the parts of the executor share. A value that these return is the caller's reference. */
#ifndef RX_RUNTIME_MACHINE_H
#define RX_RUNTIME_MACHINE_H

#include "runtime/execute.h"

typedef struct rx_frame {
    rx_value **slots;
    rx_value **args; /* room for the arguments of any one step */
} rx_frame;

/* Calls a function value with borrowed arguments. */
rx_value *rx_call_value(rx_machine *m, const rx_value *callee, rx_value *const *args, size_t count);
rx_value *rx_call_external(const rx_machine *m, const rx_external_call *call);
rx_value *rx_run_primitive(rx_machine *m, const rx_step *step, rx_value *const *args);
/* The parameters' slots have been filled, and are released. */
rx_value *rx_run_segment(rx_machine *m, const rx_frame *frame, const rx_segment *segment);
rx_value *rx_run_loop(rx_machine *m, const rx_frame *frame, const rx_step *step);

/* Each gives the symbols that are defined their values, then holds the values against their types.
 */
void rx_bind_arguments(rx_machine *m, const rx_segment *segment, rx_value *const *values);
void rx_bind_result(rx_machine *m, const rx_target *target, const rx_value *value);
/* Throws unless a tensor has the shape that a shape value holds. */
void rx_check_shape_variable(const rx_machine *m, const rx_value *tensor, const rx_value *shape);
/* Throws unless it is a scalar of one of `dtypes`. */
int64_t rx_scalar_of(const rx_machine *m, const rx_value *value, unsigned dtypes);
/* Fails unless the condition of the step holds. */
void rx_run_check(rx_machine *m, const rx_step *step);

#endif
