/* What a service keeps between requests. */
#ifndef RX_SERVICE_RESOURCES_H
#define RX_SERVICE_RESOURCES_H

#include <pthread.h>

#include "relax/state.h"
#include "service/requests/options.h"

#define RX_SETTING_COUNT (RX_SETTING_REPLY_BYTES + 1)

struct rx_service {
    rx_store store;         /* all zeros without one */
    rx_state_keeper keeper; /* likewise */
    int64_t settings[RX_SETTING_COUNT];
    rx_timeout_listener *timeout_listener;
    void *timeout_user;
    const rx_isa *isa;
    rx_threads *threads;
    rx_pool pool;
    struct rx_model *cache;        /* the one used last comes first */
    pthread_mutex_t cache_lock;    /* rx_service_forget may come from another thread */
    rx_content_listener *page_out; /* see rx_service_on_content_read */
};

/* Gives `cpu` the threads that the service and the option allow. */
void rx_choose_threads(rx_service *service, const rx_integer_option *asked, rx_cpu *cpu);

#endif
