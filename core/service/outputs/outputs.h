/* What the entry returns under the options `outputs` and `carry`.
 *
 * The shown outputs are those of the reply. The carried ones become inputs of the next run; where
 * there are any, the entry returns a tuple of the shown result and then each of those. */
#ifndef RX_SERVICE_OUTPUTS_OUTPUTS_H
#define RX_SERVICE_OUTPUTS_OUTPUTS_H

#include "service/models/model.h"
#include "service/outputs/index.h"

typedef struct rx_named_output {
    const char *name;
    rx_node *node; /* until the model is compiled */
    const rx_index *index;
} rx_named_output;

typedef RX_VECTOR(rx_named_output) rx_named_outputs;

typedef struct rx_carried {
    const char *name; /* of the output */
    rx_node *node;    /* until the model is compiled */
    const rx_type *type;
    size_t param;
    int growing_axis; /* -1 for none */
} rx_carried;

typedef RX_VECTOR(rx_carried) rx_carried_list;

typedef struct rx_outputs {
    rx_named_outputs shown;
    rx_carried_list carried;
    /* The numbers in the indices are arguments of the plan, after those of the entry's parameters.
     */
    bool has_open_indices;
    size_t param_count; /* without those */
} rx_outputs;

/* Whether a reader must give all outputs, for rx_choose_outputs to choose from. */
bool rx_needs_all_outputs(const rx_reading_options *asked, const rx_reading_options *stored);
/* Sets the `outputs` of a sound model that was read so, and its entry's result. */
void rx_choose_outputs(const rx_call_space *space, const rx_model_source *source, rx_model *model);
/* Pairs outputs with parameters, as `carry` says. */
rx_carried_list rx_read_carry(const rx_call_space *space, const rx_model *model,
                              const rx_json *carry, rx_named_outputs all);

static inline size_t rx_carried_count(const rx_model *model) {
    return model->outputs ? model->outputs->carried.count : 0;
}

/* The type of the result that a reply has. */
const rx_type *rx_shown_type(const rx_model *model);

/* ---- Open indices, with which one plan serves `logits[:, 5]` and `logits[:, 6]` ---- */

static inline bool rx_has_open_indices(const rx_model *model) {
    return model->outputs && model->outputs->has_open_indices;
}

/* The compilation key without the numbers in the indices, or NULL if they cannot be left open. */
const char *rx_open_compilation_key(rx_arena *arena, const rx_options *options);
/* Just before a model is compiled, and just after. */
void rx_add_open_indices(const rx_call_space *space, rx_model *model);
void rx_hide_open_indices(rx_model *model);
/* `inputs`, and then the numbers in the indices of `wanted`. */
rx_value *const *rx_with_index_values(rx_arena *arena, const rx_model *model,
                                      const rx_list_option *wanted, rx_value *const *inputs);

#endif
