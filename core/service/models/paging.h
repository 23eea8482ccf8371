/* Keeps a large stored model from being in memory twice: as its file, and as packed weights. */
#ifndef RX_SERVICE_MODELS_PAGING_H
#define RX_SERVICE_MODELS_PAGING_H

#include "service/job.h"

/* Makes the job's cpu tell the service's listener, if it has one, as weights are read. */
void rx_page_out_while_compiling(rx_job *job);

#endif
