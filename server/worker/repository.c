#include "worker/repository.h"

void answer_repository_index(answer *out, const store_entry *entries, size_t count) {
    cJSON *index = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        /* A model goes by its names, and by its id only if it has none. */
        if (!*entries[i].name && i + 1 < count && *entries[i + 1].name)
            continue;
        cJSON *model = cJSON_CreateObject();
        cJSON_AddStringToObject(model, "name", *entries[i].name ? entries[i].name : entries[i].id);
        cJSON_AddStringToObject(model, "version", PROTOCOL_VERSION_OF_MODELS);
        cJSON_AddStringToObject(model, "state", "READY");
        cJSON_AddStringToObject(model, "reason", "");
        if (!cJSON_AddItemToArray(index, model))
            cJSON_Delete(model);
    }
    answer_json(out, 200, index);
}

void answer_model_ready(answer *out, const char *name) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "name", name);
    cJSON_AddTrueToObject(document, "ready");
    answer_json(out, 200, document);
}
