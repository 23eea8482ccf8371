#include "support.h"

#include <stdarg.h>
#include <stdlib.h>

#include "escape.h"

static struct deferred {
    void (*release)(void *);
    void *resource;
} * deferred;
static size_t deferred_count, deferred_capacity;

static void *checked(void *memory) {
    if (memory)
        return memory;
    fputs("relaxctl: out of memory\n", stderr);
    exit(OUTCOME_TROUBLE);
}

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return defer(free, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "relaxctl: %s\n", visible(message));
    exit(OUTCOME_TROUBLE);
}

size_t scope_open(void) {
    return deferred_count;
}

void scope_close(size_t scope) {
    while (deferred_count > scope) {
        deferred_count--;
        deferred[deferred_count].release(deferred[deferred_count].resource);
    }
}

void *defer(void (*release)(void *), void *resource) {
    if (deferred_count == deferred_capacity) {
        deferred_capacity = 2 * deferred_capacity + 64;
        deferred = checked(realloc(deferred, deferred_capacity * sizeof *deferred));
    }
    deferred[deferred_count++] = (struct deferred){release, checked(resource)};
    return resource;
}

void *allocate(size_t size) {
    return defer(free, calloc(size ? size : 1, 1));
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

static void release_buffer(void *content) {
    free(((buffer *)content)->data);
}

buffer *buffer_new(void) {
    buffer *content = defer(release_buffer, allocate(sizeof *content));
    buffer_append(content, NULL, 0);
    return content;
}

void buffer_append(buffer *out, const void *data, size_t size) {
    if (size >= out->capacity - out->size) {
        out->capacity = 2 * out->size + size + 1;
        out->data = checked(realloc(out->data, out->capacity));
    }
    if (size)
        memcpy(out->data + out->size, data, size);
    out->size += size;
    out->data[out->size] = '\0';
}

void buffer_receive(void *out, rx_bytes bytes) {
    buffer_append(out, bytes.data, bytes.size);
}

void buffer_add(buffer *out, const char *text) {
    buffer_append(out, text, strlen(text));
}

bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && same(text + length - tail, ending);
}

static void release_json(void *value) {
    cJSON_Delete(value);
}

cJSON *json_object(void) {
    return defer(release_json, cJSON_CreateObject());
}

cJSON *json_array(void) {
    return defer(release_json, cJSON_CreateArray());
}

cJSON *json_parse(rx_bytes text) {
    cJSON *value = text.size ? cJSON_ParseWithLength(text.data, text.size) : NULL;
    return value ? defer(release_json, value) : NULL;
}

const char *json_compact(const cJSON *value) {
    return defer(cJSON_free, cJSON_PrintUnformatted(value));
}

void json_print(FILE *out, const cJSON *value) {
    fprintf(out, "%s\n", well_formed(bytes_of(defer(cJSON_free, cJSON_Print(value)))));
}

cJSON *member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *text_member(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(member(object, key));
}

const char *text_or_empty(const cJSON *object, const char *key) {
    const char *text = text_member(object, key);
    return text ? text : "";
}

long long int_member(const cJSON *object, const char *key) {
    double number = cJSON_GetNumberValue(member(object, key));
    return number > -0x1p63 && number < 0x1p63 ? (long long)number : 0;
}

void set_text(cJSON *object, const char *key, const char *text) {
    if (text)
        checked(cJSON_AddStringToObject(object, key, text));
}

void set_copy(cJSON *object, const char *key, const cJSON *value) {
    if (value)
        cJSON_AddItemToObject(object, key, checked(cJSON_Duplicate(value, true)));
}

void append_text(cJSON *array, const char *text) {
    if (text)
        cJSON_AddItemToArray(array, checked(cJSON_CreateString(text)));
}

cJSON *append_object(cJSON *array) {
    cJSON *object = checked(cJSON_CreateObject());
    cJSON_AddItemToArray(array, object);
    return object;
}

bool lists_text(const cJSON *array, const char *text) {
    const cJSON *item;
    cJSON_ArrayForEach (item, array)
        if (same(cJSON_GetStringValue(item), text))
            return true;
    return false;
}

rx_bytes raw_member(rx_bytes object, const char *key) {
    const char *text = object.data, *opening = formatted("\"%s\":", key);
    size_t length = strlen(opening), start = 0, depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < object.size; i++) {
        char c = text[i];
        if (quoted) {
            i += c == '\\';
            quoted = c != '"';
            continue;
        }
        if (depth == 1 && start && (c == ',' || c == '}'))
            return (rx_bytes){text + start, i - start};
        if (depth == 1 && object.size - i > length && memcmp(text + i, opening, length) == 0)
            start = i + length;
        quoted = c == '"';
        depth += c == '{' || c == '[';
        depth -= c == '}' || c == ']';
    }
    return (rx_bytes){0};
}
