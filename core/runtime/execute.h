/* Running a plan. The runtime links without the compiler: whatever needs more than the plan comes
 * from the host, through callbacks that it may leave out. */
#ifndef RX_RUNTIME_EXECUTE_H
#define RX_RUNTIME_EXECUTE_H

#include "base/clock.h"
#include "base/text.h"
#include "kernels/cpu/cpu.h"
#include "runtime/plan.h"

typedef struct rx_machine rx_machine;
struct rx_frame;

/* The ranks `first`, `first + stride`, ..., of which the running one is at `position`. */
typedef struct rx_rank_group {
    int size, first, stride, position;
} rx_rank_group;

/* What a rank reads of the tensors that its group offers. A stretch is the rx_piece_start piece of
 * the elements for one position. */
typedef enum rx_exchange {
    RX_READS_ALL,
    RX_READS_FIRST,          /* all of the first rank's */
    RX_READS_OWN_STRETCH,    /* of each, the reader's stretch */
    RX_READS_THEIR_STRETCHES /* of each, its owner's stretch */
} rx_exchange;

/* What one rank brings to a collective. */
typedef struct rx_offer {
    char purpose[160]; /* the collective and its settings, as messages name it */
    rx_tensor tensor;
    rx_rank_group group;
    rx_exchange exchange;
} rx_offer;

/* The other ranks of a run. All zeros is a run of one. */
typedef struct rx_ranks {
    int rank, count;
    void *team;
    /* Waits until every rank has made an offer, and throws unless they agree in purpose, dtype and
     * shape. Gives the offers by rank. They, and the data that they lend, are valid until this rank
     * meets or parts again. A rank that throws must leave what it has lent allocated. */
    const rx_offer *(*meet)(const struct rx_ranks *ranks, rx_arena *arena, const rx_offer *offer);
    /* Ends a meeting: waits until no rank reads what this one has lent. */
    void (*part)(const struct rx_ranks *ranks);
    bool (*has_failed)(const struct rx_ranks *ranks); /* another rank has */
} rx_ranks;

typedef struct rx_external_call {
    const rx_value *callee; /* a string, or an external function with any captures */
    rx_value *const *args;
    size_t count;
    /* For each argument, or NULL for none. Those that are must be row-major and seen by nothing
     * else. */
    const bool *writable;
} rx_external_call;

/* Every callback may throw. A value that one returns is a reference for the executor. */
typedef struct rx_host {
    rx_cpu *cpu;     /* with the instruction set that the weights were packed for */
    rx_arena *arena; /* lasts as long as the run */
    rx_deadline deadline;
    uint64_t seed; /* what `random_seed` gives */
    rx_ranks ranks;
    rx_text *printed;                                  /* receives the output of `print` */
    void (*show)(rx_text *out, const rx_value *value); /* for `print` and `assert_op` */

    /* Takes a fault at a site, after which the run looks for others there and then gives up.
     * Without it, the first is thrown. */
    void (*report)(const rx_machine *m, size_t site, rx_code code, const char *message);
    /* The type of the value at a site, for a message. */
    const char *(*describe_type)(const rx_machine *m, size_t site);
    /* Without these two, a step that needs one fails. */
    rx_value *(*run_open_call)(const rx_machine *m, rx_value *const *args);
    rx_value *(*call_external)(const rx_machine *m, const rx_external_call *call);
    /* `nanos` is the time since the last one. The value is borrowed. */
    void (*observe)(const rx_machine *m, const char *name, rx_value *value, int64_t nanos);
    /* Takes the time of each kernel and open call, without that of any kernels inside. */
    void (*take_time)(const rx_machine *m, const rx_step *step, const rx_value *result,
                      int64_t nanos);
    /* Sees each step before it runs, with its arguments in the frame. It may stand in for the step,
     * by setting `out_result` and returning true. */
    bool (*intercept)(rx_machine *m, const struct rx_frame *frame, const rx_step *step,
                      rx_value **out_result);
    bool audits_needs; /* for tests: see rx_run_audited */
} rx_host;

/* The state of one run. Start one with its host and its plan. */
struct rx_machine {
    const rx_host *host;
    const rx_plan *plan;
    int depth;   /* calls, branches and loops */
    size_t site; /* of the step that is running, or at which the run failed */

    /* The executor's own. */
    rx_pool *pool;
    int64_t *symbols;
    bool *unset; /* the symbols that the value being matched is about to give */
    int64_t last_observed, timed_nanos;
};

/* Checks `inputs`, one for each parameter of the entry, and runs. Throws.
 *
 * `donated` is NULL, or marks the tensors whose memory the run may overwrite and return. Nothing
 * else may see that memory. Those that the pool owns are given up; the others stay the caller's.
 *
 * The result's tensors have any strides, and may share memory with the inputs or the plan.
 * Everything that the run made stays valid until the caller resets the cpu's pool, which it must do
 * after a failure too, along with releasing the cpu's scratch memory. */
rx_value *rx_run_plan(rx_machine *m, rx_value *const *inputs, const bool *donated);

#endif
