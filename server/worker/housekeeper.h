/* A worker's second thread. It lets go of deleted models, and of memory that others need, also
 * while the first thread is in a long run. It looks when the ledger's bell rings, and twice a
 * second for what other daemons have done to the store. */
#ifndef RELAXD_HOUSEKEEPER_H
#define RELAXD_HOUSEKEEPER_H

#include <pthread.h>

#include "worker/workshop.h"

typedef struct housekeeper {
    workshop *shop;
    pthread_t thread;
    pthread_mutex_t turn; /* held by whoever uses the service's warm buffers */
    atomic_bool rest_is_due, stopping;
    struct timespec store_changed_at;
} housekeeper;

/* Start it inside the sandbox, which a thread inherits. Says what is wrong if it fails. */
bool housekeeper_start(housekeeper *out, workshop *shop);
void housekeeper_stop(housekeeper *keeper);

/* The first thread works between these two. */
void housekeeper_step_aside(housekeeper *keeper);
void housekeeper_step_in(housekeeper *keeper);

#endif
