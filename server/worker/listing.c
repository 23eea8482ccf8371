#include "worker/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool starts_model(const store_entry *entries, size_t index) {
    return index == 0 || strcmp(entries[index].id, entries[index - 1].id) != 0;
}

static cJSON *listing_document(const store_entry *entries, size_t count) {
    cJSON *document = success_document();
    cJSON *models = cJSON_AddArrayToObject(document, "models");
    cJSON *names = NULL;
    for (size_t i = 0; i < count; i++) {
        if (starts_model(entries, i)) {
            cJSON *model = cJSON_CreateObject();
            cJSON_AddItemToArray(models, model);
            cJSON_AddStringToObject(model, "id", entries[i].id);
            cJSON_AddNumberToObject(model, "size", (double)entries[i].size);
            names = cJSON_AddArrayToObject(model, "names");
        }
        if (*entries[i].name)
            cJSON_AddItemToArray(names, cJSON_CreateString(entries[i].name));
    }
    return document;
}

static bool append_text(payload *out, const char *text) {
    return payload_append(out, text, strlen(text));
}

static bool append_rows(payload *out, const store_entry *entries, size_t count) {
    bool complete = true;
    for (size_t i = 0; i < count && complete; i++) {
        char start[RX_ID_SIZE + 32] = "";
        if (starts_model(entries, i))
            snprintf(start, sizeof start, "%s %12" PRId64 " bytes", entries[i].id, entries[i].size);
        bool ends_model = i + 1 == count || starts_model(entries, i + 1);
        complete = append_text(out, start) && append_text(out, *entries[i].name ? "  " : "") &&
                   append_text(out, entries[i].name) && append_text(out, ends_model ? "\n" : "");
    }
    return complete;
}

void answer_listing(answer *out, const store_entry *entries, size_t count) {
    if (!out->as_text) {
        answer_json(out, 200, listing_document(entries, count));
        return;
    }
    answer_text(out, count ? "" : "no models are stored\n");
    if (!append_rows(&out->body, entries, count))
        answer_out_of_memory(out);
}
