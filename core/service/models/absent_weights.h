/* A model without its weights can be checked but not run, so storing one takes a word of consent.
 */
#ifndef RX_SERVICE_MODELS_ABSENT_WEIGHTS_H
#define RX_SERVICE_MODELS_ABSENT_WEIGHTS_H

#include "service/models/model.h"

/* Sets `lacks_weights` of the model. */
void rx_find_absent_weights(rx_model *model);
/* Also throws if there are any, unless `allow` has their code. */
void rx_reject_absent_weights(const rx_call_space *space, rx_model *model,
                              const rx_list_option *allow);

#endif
