/* A worker process: it takes one order at a time from the front until that closes the channel. */
#ifndef RELAXD_WORKER_H
#define RELAXD_WORKER_H

#include "common/options.h"

/* Returns the exit status. */
int worker_main(const options *settings);

#endif
