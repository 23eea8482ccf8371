#include "source.h"

#include <ctype.h>

#include "files.h"

static rx_bytes trimmed(rx_bytes text) {
    const char *start = text.data, *end = start + text.size;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (rx_bytes){start, (size_t)(end - start)};
}

/* A name alone would take the `utils.py` of some library for ours. */
static bool is_same_file(const char *candidate, const cJSON *source) {
    const char *text = text_member(source, "text");
    rx_bytes line = line_of_file(candidate, int_member(source, "line"));
    if (!line.data)
        return false;
    line = trimmed(line);
    return text ? line.size == strlen(text) && memcmp(line.data, text, line.size) == 0
                : strchr(candidate, '/') && !strstr(text_member(source, "file"), "-packages/");
}

/* The model may have been exported from another checkout, so each tail of the path is tried. */
void find_source_here(cJSON *diagnostic) {
    cJSON *source = member(diagnostic, "source");
    const char *tail = text_member(source, "file");
    if (!tail || strstr(tail, "../"))
        return;
    for (; tail; tail = strchr(tail, '/')) {
        tail += strspn(tail, "/");
        if (is_same_file(tail, source)) {
            cJSON_ReplaceItemInObjectCaseSensitive(source, "file", cJSON_CreateString(tail));
            return;
        }
    }
}

file_place place_of(const cJSON *diagnostic) {
    const cJSON *source = member(diagnostic, "source");
    if (text_member(source, "file"))
        return (file_place){text_member(source, "file"), int_member(source, "line")};
    const char *file = text_or_empty(diagnostic, "file");
    return *file ? (file_place){file, int_member(diagnostic, "line"),
                                int_member(diagnostic, "column")}
                 : (file_place){file};
}

const char *place_text(file_place place) {
    return formatted("%s%s%s", place.file, place.line ? formatted(":%lld", place.line) : "",
                     place.line && place.column ? formatted(":%lld", place.column) : "");
}
