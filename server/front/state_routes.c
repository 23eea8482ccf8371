#include "front/state_routes.h"

#include <inttypes.h>
#include <string.h>

#include "front/exchange.h"

#define HEX_DIGITS "0123456789abcdef"

void hide_state_id(char *path, size_t capacity) {
    char *cut = strstr(path, "/states/");
    cut = cut ? cut + strlen("/states/") : NULL;
    /* A model's id is longer than a secret. */
    for (char *at = path; !cut && *at; at += *at != '\0') {
        size_t digits = strspn(at, HEX_DIGITS);
        cut = digits == (size_t)2 * STATE_SECRET_BYTES && strcasestr(path, "state") ? at : NULL;
        at += digits;
    }
    if (cut && *cut)
        snprintf(cut, capacity - (size_t)(cut - path), "{state}");
}

static kept_state *find_target(exchange *current) {
    kept_state *found = state_find(&current->daemon->states, current->match.target, false);
    if (!found)
        answer_failure(
            &current->answer, FAILURE_UNKNOWN_STATE,
            "no state has this id: it was never made here, or was deleted, or it was idle "
            "for %" PRId64 " s (--state-idle-seconds)",
            current->daemon->settings->state_idle_seconds);
    return found;
}

void serve_state(exchange *current) {
    const kept_state *found = find_target(current);
    if (!found)
        return;
    if (current->answer.as_text) {
        char text[256];
        snprintf(text, sizeof text, "model %s\nstep %" PRId64 "\nbytes %zu\n", found->model_id,
                 found->step, found->tensor_bytes);
        answer_text(&current->answer, text);
        return;
    }
    cJSON *document = success_document();
    cJSON_AddStringToObject(document, "state", current->match.target);
    cJSON_AddStringToObject(document, "id", found->model_id);
    cJSON_AddNumberToObject(document, "step", (double)found->step);
    cJSON_AddNumberToObject(document, "bytes", (double)found->tensor_bytes);
    answer_json(&current->answer, 200, document);
}

void serve_state_deletion(exchange *current) {
    kept_state *found = find_target(current);
    if (!found)
        return;
    state_unlist(found);
    if (current->answer.as_text)
        answer_text(&current->answer, "deleted\n");
    else
        answer_json(&current->answer, 200, success_document());
}
