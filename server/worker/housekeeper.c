#include "worker/housekeeper.h"

#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "worker/memory.h"

#define ROUND_MS 500
/* The bell may ring without end while memory is short. */
#define PAUSE_MS 10
#define STACK_BYTES ((size_t)1 << 20)

static bool has_left_store(void *user, rx_bytes content, rx_bytes shared) {
    workshop *shop = user;
    return store_has_removed(&shop->models, content) ||
           (shared.data && store_has_removed(&shop->models, shared));
}

/* Needs the turn. */
static void rest_if_due(housekeeper *keeper) {
    if (keeper->rest_is_due && atomic_exchange(&keeper->rest_is_due, false))
        workshop_rest(keeper->shop);
}

static void act_if_idle(housekeeper *keeper) {
    if (pthread_mutex_trylock(&keeper->turn) != 0)
        return;
    rest_if_due(keeper);
    /* The sandbox is bound to the old directory. The worker that comes next opens the new one. */
    if (store_is_gone(&keeper->shop->models)) {
        complain("the store %s has been removed or replaced", keeper->shop->models.path);
        _exit(1);
    }
    pthread_mutex_unlock(&keeper->turn);
}

/* Warm buffers go first, since a model takes longer to get back. */
static void give_up_memory(housekeeper *keeper) {
    keeper->rest_is_due = true;
    act_if_idle(keeper);
    memory_trim();
    if (memory_is_needed_elsewhere())
        workshop_forget_all(keeper->shop);
}

static void make_round(housekeeper *keeper) {
    workshop *shop = keeper->shop;
    bool forgot = rx_service_forget(shop->service, has_left_store) > 0;
    if (forgot)
        memory_trim();
    store_copy_evicted(&shop->models, memory_claim_aside);
    /* What read or ran a deleted model has left buffers of its size. */
    if (store_has_changed(&shop->models, &keeper->store_changed_at) || forgot)
        keeper->rest_is_due = true;
    act_if_idle(keeper);
    if (memory_is_needed_elsewhere())
        give_up_memory(keeper);
}

static void *keep_house(void *argument) {
    housekeeper *keeper = argument;
    ledger *shared = keeper->shop->ledger;
    for (uint32_t heard = shared->bell; !keeper->stopping; heard = shared->bell) {
        make_round(keeper);
        ledger_await_bell(shared, heard, ROUND_MS);
        uv_sleep(PAUSE_MS);
    }
    return NULL;
}

bool housekeeper_start(housekeeper *out, workshop *shop) {
    *out = (housekeeper){.shop = shop, .turn = PTHREAD_MUTEX_INITIALIZER};
    store_has_changed(&shop->models, &out->store_changed_at);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&out->thread, &attributes, keep_house, out);
    pthread_attr_destroy(&attributes);
    return !error || complain("a worker cannot start a thread: %s", strerror(error));
}

void housekeeper_stop(housekeeper *keeper) {
    keeper->stopping = true;
    ledger_ring(keeper->shop->ledger);
    pthread_join(keeper->thread, NULL);
}

void housekeeper_step_aside(housekeeper *keeper) {
    pthread_mutex_lock(&keeper->turn);
}

void housekeeper_step_in(housekeeper *keeper) {
    rest_if_due(keeper);
    pthread_mutex_unlock(&keeper->turn);
}
