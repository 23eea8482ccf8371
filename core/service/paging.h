/* Keeps a large stored model from being in memory twice: as its file, and as packed weights. */
#ifndef RX_SERVICE_PAGING_H
#define RX_SERVICE_PAGING_H

#include "service/job.h"

typedef void rx_content_listener(void *user, rx_bytes content);
RX_API void rx_service_on_content_read(rx_service *service, rx_content_listener *listener);

/* Makes the job's cpu tell the service's listener, if it has one, as weights are read. */
void rx_page_out_while_compiling(rx_job *job);

#endif
