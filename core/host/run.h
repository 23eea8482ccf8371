/* Running a program with all that the compiler can add: diagnostics, open calls, external
 * functions, observers, profiles and ranks. Several threads may run one program, each with its own
 * rx_run. */
#ifndef RX_HOST_RUN_H
#define RX_HOST_RUN_H

#include "compile/program.h"
#include "runtime/execute.h"

/* Sees a value that rx_observe_bindings asked for, and may throw. `nanos` is the time that the run
 * has spent since the last one. The value is borrowed: retain it to keep it. */
typedef void rx_observer(void *argument, const char *name, rx_value *value, int64_t nanos);

typedef struct rx_run {
    rx_cpu *cpu; /* with the instruction set that the program was compiled for */
    rx_arena *arena;
    rx_diagnostics *diagnostics;
    rx_deadline deadline;
    rx_text *printed;                                  /* receives the output of `print` */
    void (*show)(rx_text *out, const rx_value *value); /* for `print` and `assert_op` */
    rx_observer *observer;
    void *observer_argument;
    rx_ranks ranks;             /* rx_execute_ranks sets it */
    struct rx_profile *profile; /* NULL, or takes the time of each kernel */
    uint64_t seed;              /* what `random_seed` gives */
    const bool *donated;        /* as for rx_run_plan */
} rx_run;

/* As rx_run_plan, but it returns NULL after reporting a failure. */
rx_value *rx_execute(const rx_program *program, const rx_run *run, rx_value *const *inputs);

/* The same on `count` ranks at once, each with its row of `inputs`, which no pool may own. Gives a
 * tuple of their results, valid until `run`'s arena is freed or its pool reset. Rank 0 is the
 * calling thread, and alone is observed. The cpu's threads and its pool's limit are divided among
 * the ranks, and stay so. Throws when the system is short of memory or threads. */
rx_value *rx_execute_ranks(const rx_program *program, const rx_run *run, int count,
                           rx_value *const *const *inputs);

/* The value of a node of a module under construction, if it depends on constants alone; else NULL.
 * For importers, where an operand that must be static is computed. */
const rx_tensor *rx_evaluate_constant(rx_arena *arena, const rx_node *node);

#endif
