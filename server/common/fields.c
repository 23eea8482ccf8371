#include "common/fields.h"

#include <string.h>
#include <strings.h>

bool fields_add(payload *packed, field item) {
    char kind = (char)item.kind;
    return payload_append(packed, &kind, 1) &&
           payload_append(packed, item.name, strlen(item.name) + 1) &&
           payload_append(packed, item.value, strlen(item.value) + 1);
}

bool fields_next(rx_bytes *rest, field *out) {
    if (rest->size == 0)
        return false;
    const char *start = rest->data;
    out->kind = (field_kind)*start;
    out->name = start + 1;
    out->value = out->name + strlen(out->name) + 1;
    const char *end = out->value + strlen(out->value) + 1;
    *rest = (rx_bytes){end, rest->size - (size_t)(end - start)};
    return true;
}

const char *fields_header(rx_bytes packed, const char *name) {
    for (field item; fields_next(&packed, &item);)
        if (item.kind == FIELD_HEADER && strcasecmp(item.name, name) == 0)
            return item.value;
    return NULL;
}
