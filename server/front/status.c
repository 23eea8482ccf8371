#include "front/status.h"

#include <string.h>

#include "front/exchange.h"

static bool has_worker(const front *daemon) {
    return pool_measure(daemon->workers).serving > 0;
}

/* The protocol's clients differ in which of the two words they read. */
static cJSON *protocol_health(const front *daemon) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddTrueToObject(document, "live");
    cJSON_AddBoolToObject(document, "ready", daemon->phase == PHASE_SERVING && has_worker(daemon));
    return document;
}

void serve_health(exchange *current) {
    static const char healthy[] = "{\"ok\":true,\"diagnostics\":[]}";
    answer *out = &current->answer;
    if (out->in_protocol)
        answer_json(out, 200, protocol_health(current->daemon));
    else if (out->as_text)
        answer_text(out, "ok\n");
    else
        answer_bytes(out, 200, CONTENT_JSON, healthy, strlen(healthy));
}

void serve_readiness(exchange *current) {
    if (current->daemon->phase != PHASE_SERVING)
        answer_failure(&current->answer, FAILURE_DRAINING, "the daemon is shutting down");
    else if (!has_worker(current->daemon))
        answer_failure(&current->answer, FAILURE_NO_WORKER, "no worker is up");
    else
        serve_health(current);
}

void serve_protocol_metadata(exchange *current) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "name", "relaxd");
    cJSON_AddStringToObject(document, "version", rx_version());
    cJSON_AddRawToObject(document, "extensions", "[\"binary_tensor_data\",\"statistics\"]");
    answer_json(&current->answer, 200, document);
}
