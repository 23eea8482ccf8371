/* What a request adds to a module as it is read: `shapes`, `outputs`, weights and external data. */
#ifndef RX_SERVICE_MODELS_ADDITIONS_H
#define RX_SERVICE_MODELS_ADDITIONS_H

#include "formats/reader.h"
#include "service/models/model.h"

typedef struct rx_additions rx_additions;

/* For a model whose module is in `bundle`. `request_files` are those sent for a stored one. */
rx_additions *rx_gather_additions(const rx_call_space *space, rx_model *model,
                                  const rx_bundle *bundle, const rx_reading_options *asked,
                                  rx_parts request_files);
rx_read_options rx_options_for_reader(rx_additions *additions, const char *entry);
/* Reports the shapes and weights that are for nothing in the module. */
void rx_report_unused_additions(rx_additions *additions);

#endif
