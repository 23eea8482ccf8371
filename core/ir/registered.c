#include "ir/registered.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/wording.h"

#define GRADIENT_PREFIX "gradient:"

/* The list only grows, at its head, so readers take no lock. */
static const rx_external *_Atomic newest;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

static const rx_external *find(const char *prefix, const char *name) {
    size_t length = strlen(prefix);
    const rx_external *entry = atomic_load(&newest);
    while (entry &&
           (strncmp(entry->name, prefix, length) != 0 || strcmp(entry->name + length, name) != 0))
        entry = entry->next;
    return entry;
}

const rx_external *rx_find_external(const char *name) {
    return find("", name);
}

const rx_external *rx_find_external_gradient(const char *name) {
    return find(GRADIENT_PREFIX, name);
}

static rx_status add(const char *prefix, const char *name, rx_external_function *function,
                     void *user) {
    if (!name || !*name || !function)
        return RX_INVALID;
    size_t size = strlen(prefix) + strlen(name) + 1;
    rx_external *entry = rx_try_realloc(NULL, sizeof *entry + size);
    if (!entry)
        return RX_NO_MEMORY;
    char *full_name = (char *)(entry + 1);
    (void)snprintf(full_name, size, "%s%s", prefix, name);
    pthread_mutex_lock(&writing);
    *entry = (rx_external){full_name, function, user, atomic_load(&newest)};
    bool taken = find(prefix, name) != NULL;
    if (taken)
        free(entry);
    else
        atomic_store(&newest, entry);
    pthread_mutex_unlock(&writing);
    return taken ? RX_INVALID : RX_OK;
}

rx_status rx_register_function(const char *name, rx_external_function *function, void *user) {
    return add("", name, function, user);
}

rx_status rx_register_gradient(const char *name, rx_external_function *function, void *user) {
    return add(GRADIENT_PREFIX, name, function, user);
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
        rx_hint(b->diagnostics, warning, "%s", rx_current_wording()->how_to_register);
}
