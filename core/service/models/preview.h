/* Actions that read the options of a run and do nothing, so that the caller of the service learns
 * the time limit of a request that still waits for its turn. */
#ifndef RX_SERVICE_MODELS_PREVIEW_H
#define RX_SERVICE_MODELS_PREVIEW_H

#include "service/job.h"

extern const rx_service_action rx_preview_action, rx_protocol_preview_action;

#endif
