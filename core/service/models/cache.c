#include <string.h>

#include "compile/weights.h"
#include "service/models/model.h"
#include "service/resources.h"

/* Needs the lock. */
static void put_first(rx_service *service, rx_model *model) {
    model->cached = model->in_use = true;
    model->next = service->cache;
    service->cache = model;
}

rx_model *rx_cache_fetch(rx_service *service, const char *key) {
    pthread_mutex_lock(&service->cache_lock);
    rx_model **link = &service->cache;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    rx_model *model = *link;
    if (model) {
        *link = model->next;
        put_first(service, model);
    }
    pthread_mutex_unlock(&service->cache_lock);
    return model;
}

void rx_repeat_warnings(const rx_model *model, rx_diagnostics *diagnostics) {
    for (size_t i = 0; i < model->warnings.count; i++)
        RX_PUSH(diagnostics->arena, &diagnostics->list, model->warnings.items[i]);
}

static rx_diagnostic *copy_diagnostic(rx_arena *arena, const rx_diagnostic *original) {
    rx_diagnostic *copy = RX_COPY_ARRAY(arena, rx_diagnostic, original, 1);
    const char **strings[] = {
        &copy->message, &copy->hint, &copy->function,      &copy->binding,
        &copy->op,      &copy->node, &copy->location.path, &copy->location.excerpt};
    for (size_t i = 0; i < RX_COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = rx_string_copy(arena, *strings[i], strlen(*strings[i]));
    return copy;
}

static size_t bytes_of(const rx_model *model) {
    return model->own_arena.bytes + rx_program_bytes(model->program);
}

/* Needs the lock. */
static void drop(rx_model **link) {
    rx_model *model = *link;
    *link = model->next;
    model->cached = false;
    rx_release_model(model);
}

void rx_cache_trim(rx_service *service, size_t bytes) {
    size_t count = 0;
    pthread_mutex_lock(&service->cache_lock);
    for (rx_model **link = &service->cache, *model; (model = *link) != NULL;) {
        if (bytes_of(model) <= bytes && count++ < RX_MAX_CACHED_MODELS) {
            bytes -= bytes_of(model);
            link = &model->next;
        } else {
            drop(link);
        }
    }
    pthread_mutex_unlock(&service->cache_lock);
}

size_t rx_service_forget(rx_service *service, rx_model_filter *unwanted) {
    size_t count = 0;
    pthread_mutex_lock(&service->cache_lock);
    for (rx_model **link = &service->cache, *model; (model = *link) != NULL;) {
        if (!model->in_use &&
            unwanted(service->store.user, model->content, model->shared_weights)) {
            drop(link);
            count++;
        } else {
            link = &model->next;
        }
    }
    pthread_mutex_unlock(&service->cache_lock);
    return count;
}

void rx_cache_give_back(rx_service *service, rx_model *model) {
    if (!model || !model->cached) {
        rx_release_model(model);
        return;
    }
    pthread_mutex_lock(&service->cache_lock);
    model->in_use = false;
    pthread_mutex_unlock(&service->cache_lock);
}

void rx_cache_keep(rx_service *service, rx_model *model, const char *key,
                   const rx_diagnostics *warnings) {
    model->key = rx_string_copy(model->arena, key, strlen(key));
    for (size_t i = 0; i < warnings->list.count; i++)
        RX_PUSH(model->arena, &model->warnings,
                copy_diagnostic(model->arena, warnings->list.items[i]));
    size_t budget = (size_t)service->settings[RX_SETTING_CACHE_BYTES];
    if (bytes_of(model) > budget || model->borrows_request)
        return;
    pthread_mutex_lock(&service->cache_lock);
    put_first(service, model);
    pthread_mutex_unlock(&service->cache_lock);
    rx_cache_trim(service, budget);
}
