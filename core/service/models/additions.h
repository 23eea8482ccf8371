/* What a request adds to a module as it is read: `shapes`, `outputs`, weights and external data. */
#ifndef RX_SERVICE_MODELS_ADDITIONS_H
#define RX_SERVICE_MODELS_ADDITIONS_H

#include "formats/reader.h"
#include "service/job.h"

typedef struct rx_additions rx_additions;

/* For the job's model, whose module is in `bundle`. */
rx_additions *rx_gather_additions(rx_job *job, const rx_bundle *bundle);
rx_read_options rx_options_for_reader(rx_additions *additions, const char *entry);
/* Reports the shapes and weights that are for nothing in the module. */
void rx_report_unused_additions(rx_additions *additions);

#endif
