/* What an exported library does. Its generated source only gives these functions the model's own
 * names and types. None throws: each returns false, and fills a failure. */
#ifndef RX_LIBRARY_INSTANCE_H
#define RX_LIBRARY_INSTANCE_H

#include "library/saved.h"
#include "tensor/region.h"

typedef struct rx_instance rx_instance;

/* The generated header says what each is for. */
typedef struct rx_instance_options {
    const char *path;
    rx_bytes content;
    const rx_instance *sibling;
    int threads;
    bool runs_once;
    void *workspace;
    size_t workspace_size;
    const void *communicator;
    void (*print)(const char *text, void *user);
    void *user;
} rx_instance_options;

/* Where one output goes. */
typedef struct rx_outlet {
    void *buffer; /* NULL to leave it in the instance until the next run */
    size_t capacity;
    int64_t *shape;
    size_t *count;
    const void *data;
} rx_outlet;

/* A run as the generated header describes it. */
typedef struct rx_order {
    const int64_t *symbols;
    const void *const *inputs; /* for each port; NULL where symbols or a state give it */
    rx_outlet *outlets;
    uint64_t seed;
} rx_order;

bool rx_open_instance(const rx_exported *exported, const rx_instance_options *options,
                      rx_instance **out, rx_failure *failure);
bool rx_size_outputs(rx_instance *self, const rx_order *order, rx_failure *failure);
bool rx_run_order(rx_instance *self, const rx_order *order, rx_failure *failure);
/* The same for inputs that have their own shapes and any strides. One without a dtype is a state's.
 */
bool rx_run_tensors(rx_instance *self, const rx_tensor *inputs, const rx_order *order,
                    rx_failure *failure);
void rx_forget_states(rx_instance *self);
void rx_close_instance(rx_instance *self);
/* Returns 0 for a success. Otherwise fills the two, unless they are NULL, and returns -1. */
int rx_tell_outcome(bool succeeded, const rx_failure *failure, const char **code, char *message);

/* ---- Between the parts of an instance ---- */

typedef struct rx_state {
    rx_tensor tensor; /* without a dtype until a run has succeeded */
    char *memory;
    size_t capacity;
} rx_state;

struct rx_instance {
    rx_host host; /* first, so that a machine leads back here */
    const rx_exported *exported;
    const rx_saved_model *model;
    rx_loaded *loaded;
    rx_instance_options options;
    rx_cpu cpu;
    rx_pool pool;
    rx_region region;
    rx_arena lasting, passing; /* the second is emptied for each run */
    char *passing_memory;
    size_t passing_size;
    rx_arena packed; /* of one step, where the weights are packed late */
    char *reused_memory;
    rx_state *states;
    const rx_saved_state **state_of_input;
    rx_tensor *tensors; /* for each input */
    rx_value **results; /* for each output, and then each state */
    int64_t *symbols;
};

/* inputs.c. The first two fill `symbols`, and the last gives a value for each parameter. */
void rx_take_symbols(rx_instance *self, const rx_order *order);
void rx_find_symbols_in(rx_instance *self, const rx_tensor *inputs);
const rx_tensor *rx_inputs_of_order(rx_instance *self, const rx_order *order);
rx_value **rx_arguments_for(rx_instance *self, const rx_tensor *inputs);
/* Without data. */
rx_tensor rx_form_of_port(const rx_instance *self, const rx_port *port);

/* states.c. After a run, each result is made independent of the states' memory, which may then
 * move as it grows. A state changes only in the last of these, which cannot fail. */
void rx_lend_state(rx_instance *self, size_t index, rx_value *out);
void rx_secure_state(rx_instance *self, size_t index, rx_value **result);
void rx_reserve_state(rx_instance *self, size_t index, const rx_tensor *tensor);
void rx_commit_state(rx_instance *self, size_t index, const rx_tensor *tensor);

/* packing.c. It intercepts the steps whose weights are packed late. */
bool rx_pack_and_run(rx_machine *m, const struct rx_frame *frame, const rx_step *step,
                     rx_value **out_result);

/* callbacks.c */
rx_host rx_host_of_instance(rx_instance *self);

#endif
