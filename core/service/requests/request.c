#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "service/job.h"

rx_request *rx_request_new(const char *action, rx_bytes body) {
    size_t size = strlen(action) + 1;
    rx_request *request = rx_try_realloc(NULL, sizeof *request + size);
    if (request)
        *request = (rx_request){.action = memcpy(request + 1, action, size), .body = body};
    return request;
}

void rx_request_free(rx_request *request) {
    if (request)
        rx_arena_free(&request->arena);
    free(request);
}

typedef struct addition {
    rx_request *request;
    rx_pair pair;
    bool is_header;
} addition;

static void add_pair(void *argument) {
    const addition *added = argument;
    rx_arena *arena = &added->request->arena;
    rx_pair copy = {rx_string_copy(arena, added->pair.name, strlen(added->pair.name)),
                    rx_string_copy(arena, added->pair.value, strlen(added->pair.value))};
    RX_PUSH(arena, added->is_header ? &added->request->headers : &added->request->options, copy);
}

static rx_status add(rx_request *request, const char *name, const char *value, bool is_header) {
    rx_failure failure;
    addition added = {request, {name, value ? value : ""}, is_header};
    return rx_guard(add_pair, &added, &failure) ? RX_OK : rx_code_status(failure.code);
}

rx_status rx_request_add_option(rx_request *request, const char *name, const char *value) {
    return add(request, name, value, false);
}

rx_status rx_request_add_header(rx_request *request, const char *name, const char *value) {
    return add(request, name, value, true);
}

void rx_request_set_waited(rx_request *request, int64_t nanos) {
    request->waited_nanos = nanos > 0 ? nanos : 0;
}

const char *rx_request_header(const rx_request *request, const char *name) {
    for (size_t i = 0; i < request->headers.count; i++)
        if (strcasecmp(request->headers.items[i].name, name) == 0)
            return request->headers.items[i].value;
    return NULL;
}
