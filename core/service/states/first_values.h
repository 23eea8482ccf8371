/* The symbols of a run before it starts, which give a state's tensors their first shapes and tell
 * how far they will grow. */
#ifndef RX_SERVICE_STATES_FIRST_VALUES_H
#define RX_SERVICE_STATES_FIRST_VALUES_H

#include "service/models/model.h"

/* Indexed as for rx_dim_evaluate. One that is not known is 0. */
typedef struct rx_known_symbols {
    int64_t *values;
    bool *known;
} rx_known_symbols;

/* From one value for each parameter. Where some are NULL, their symbols are the least that the
 * others and the model's requirements allow. */
rx_known_symbols rx_find_symbols(rx_arena *arena, const rx_model *model, rx_value *const *inputs);
/* False if it has a symbol that is not known, or no value. */
bool rx_foresee(const rx_known_symbols *symbols, const rx_dim *dim, int64_t *out_value);

#endif
