#ifndef RX_SERVICE_RUNS_REPLY_SIZE_H
#define RX_SERVICE_RUNS_REPLY_SIZE_H

#include "service/job.h"

/* Reports and throws if the entry's result is certain to pass the limit on replies. `inputs` are
 * those of each rank, or NULL while they have not been read. */
void rx_refuse_large_reply(rx_job *job, rx_rank_inputs inputs, int ranks);

#endif
