#include "ir/registered.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"

/* The list only grows, at its head, so readers take no lock. */
static const rx_external *_Atomic newest;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

const rx_external *rx_find_external(const char *name) {
    const rx_external *entry = atomic_load(&newest);
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    return entry;
}

static rx_status add(const char *name, rx_external_function *function, void *user) {
    if (rx_find_external(name))
        return RX_INVALID;
    size_t size = strlen(name) + 1;
    rx_external *entry = rx_try_realloc(NULL, sizeof *entry + size);
    if (!entry)
        return RX_NO_MEMORY;
    *entry = (rx_external){memcpy(entry + 1, name, size), function, user, atomic_load(&newest)};
    atomic_store(&newest, entry);
    return RX_OK;
}

rx_status rx_register_function(const char *name, rx_external_function *function, void *user) {
    if (!name || !*name || !function)
        return RX_INVALID;
    pthread_mutex_lock(&writing);
    rx_status status = add(name, function, user);
    pthread_mutex_unlock(&writing);
    return status;
}

void rx_check_registered(rx_builder *b, const char *inside, const char *name) {
    if (b->lowering || rx_find_external(name))
        return;
    rx_diagnostic *warning =
        rx_complain(b, inside, RX_CODE_UNKNOWN_FUNCTION,
                    "no external function `%s` is registered, so a call of it will fail", name);
    warning->severity = RX_WARNING;
    rx_suggestion nearest = {.wanted = name};
    for (const rx_external *entry = atomic_load(&newest); entry; entry = entry->next)
        rx_suggest(&nearest, entry->name);
    if (!rx_hint_nearest(b->diagnostics, warning, &nearest))
        rx_hint(b->diagnostics, warning, "the daemon loads external functions with --plugin");
}
