/* The state of one run, shared by the parts of the executor. */
#ifndef RX_RUNTIME_MACHINE_H
#define RX_RUNTIME_MACHINE_H

#include "ir/launch.h"
#include "runtime/plan.h"

typedef struct rx_machine {
    rx_host host; /* first, so that a hook's host leads back here */
    const rx_program *program;
    const rx_run *run;
    rx_pool *pool;
    int64_t *symbols;
    bool *unset;             /* the symbols that the value being matched is about to give */
    const rx_origin *origin; /* of the step that is running */
    int depth;               /* calls, branches and loops */
    int open_depth;          /* open calls that are being compiled and run */
    int64_t last_observed;
} rx_machine;

typedef struct rx_frame {
    rx_value **slots;
    rx_value **args; /* room for the arguments of any one step */
} rx_frame;

/* Every rx_value that these return is the caller's reference, and their arguments are borrowed. */

/* A machine for `program`, whose memory is in `arena`. */
rx_machine rx_machine_for(const rx_program *program, const rx_run *run, rx_arena *arena);
rx_value *rx_call_function(rx_machine *m, const rx_function_plan *plan, rx_value *const *args);
/* The parameters' slots have been filled, and are released. */
rx_value *rx_run_segment(rx_machine *m, const rx_frame *frame, const rx_segment *segment);
rx_value *rx_run_loop(rx_machine *m, const rx_frame *frame, const rx_step *step);
/* Infers, legalizes and runs one call with its arguments as constants. */
rx_value *rx_run_open_call(rx_machine *m, const rx_node *call, rx_value *const *args);

/* Gives the symbols that `nodes` define their values, then checks each value against its type. */
void rx_bind_values(rx_machine *m, rx_node *const *nodes, rx_value *const *values, size_t count);
/* Throws unless a tensor has the shape that a shape value holds. */
void rx_check_shape_variable(const rx_machine *m, const rx_value *tensor, const rx_value *shape);
/* Throws unless it is a scalar of one of `dtypes`. */
int64_t rx_scalar_of(const rx_machine *m, const rx_value *value, unsigned dtypes);
/* Reports the failure, and gives up, unless the check holds. */
void rx_run_check(const rx_machine *m, const rx_node *check);

#endif
