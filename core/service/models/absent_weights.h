/* A model without its weights can be checked but not run, so storing one takes a word of consent.
 */
#ifndef RX_SERVICE_MODELS_ABSENT_WEIGHTS_H
#define RX_SERVICE_MODELS_ABSENT_WEIGHTS_H

#include "service/job.h"

/* Sets `lacks_weights` of the job's model. */
void rx_find_absent_weights(rx_job *job);
/* Also throws if there are any, unless `allow` has their code. */
void rx_reject_absent_weights(rx_job *job);

#endif
