/* The passes that a request can name. */
#ifndef RX_SERVICE_TRANSFORMS_PASSES_H
#define RX_SERVICE_TRANSFORMS_PASSES_H

#include "service/models/model.h"

/* For the value of the option `passes`. The first throws unless it is well-formed. */
void rx_check_passes(const rx_call_space *space, const rx_json *requests);
void rx_apply_passes(const rx_call_space *space, rx_model *model, const rx_json *requests);

/* The list of them, as the member `passes` and as text. */
void rx_put_passes(rx_text *out);
void rx_print_passes(rx_text *out);

#endif
