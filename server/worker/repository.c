#include "worker/repository.h"

#include <stdio.h>
#include <string.h>

/* The request for the index has one flag. */
#define MOST_INDEX_REQUEST_BYTES 4096

/* A model goes by its names, and by its id only if it has none. */
static bool goes_by_names(const store_entry *entries, size_t count, size_t index) {
    return !*entries[index].name && index + 1 < count && *entries[index + 1].name;
}

static const char *reference_of(const store_entry *entry) {
    return *entry->name ? entry->name : entry->id;
}

static bool wants_only_ready(rx_bytes body) {
    cJSON *request =
        body.size <= MOST_INDEX_REQUEST_BYTES ? cJSON_ParseWithLength(body.data, body.size) : NULL;
    bool wanted = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(request, "ready"));
    cJSON_Delete(request);
    return wanted;
}

void answer_repository_index(answer *out, index_request asked, const store_entry *entries,
                             size_t count) {
    bool only_ready = wants_only_ready(asked.body);
    cJSON *index = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        if (goes_by_names(entries, count, i))
            continue;
        const char *obstacle = asked.obstacle_of(asked.user, entries[i].id);
        if (obstacle && only_ready)
            continue;
        cJSON *model = cJSON_CreateObject();
        cJSON_AddStringToObject(model, "name", reference_of(&entries[i]));
        cJSON_AddStringToObject(model, "version", PROTOCOL_VERSION_OF_MODELS);
        cJSON_AddStringToObject(model, "state", obstacle ? "UNAVAILABLE" : "READY");
        cJSON_AddStringToObject(model, "reason", obstacle ? obstacle : "");
        if (!cJSON_AddItemToArray(index, model))
            cJSON_Delete(model);
    }
    answer_json(out, 200, index);
}

void answer_model_ready(answer *out, const char *name, const char *obstacle) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "name", name);
    cJSON_AddBoolToObject(document, "ready", !obstacle);
    if (obstacle)
        cJSON_AddStringToObject(document, "error", obstacle);
    answer_json(out, obstacle ? 503 : 200, document);
}

void answer_references(answer *out, const store_entry *entries, size_t count) {
    answer_text(out, "");
    for (size_t i = 0; i < count; i++) {
        char line[RX_MAX_NAME_LENGTH + 3];
        snprintf(line, sizeof line, "%c%s\n", STATISTICS_OPTIONAL_MARK, reference_of(&entries[i]));
        const char *start = goes_by_names(entries, count, i) ? line : line + 1;
        if (!payload_append(&out->body, start, strlen(start))) {
            answer_out_of_memory(out);
            return;
        }
    }
}
