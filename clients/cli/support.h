/* Exit codes, memory and JSON. Whatever these functions return lives until its scope is closed, so
 * that commands need no code to free it. */
#ifndef RELAXCTL_SUPPORT_H
#define RELAXCTL_SUPPORT_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "relax/relax.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Exit codes, from best to worst. */
typedef enum outcome { OUTCOME_FINE, OUTCOME_ERRORS, OUTCOME_TROUBLE } outcome;

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);

/* Scopes nest. Closing 0 releases everything. */
size_t scope_open(void);
void scope_close(size_t scope);
void *defer(void (*release)(void *), void *resource);

/* Zeroed. */
void *allocate(size_t size);
char *formatted(const char *format, ...) PRINTF_LIKE(1);

/* Bytes that grow, and always have a terminator after them. */
typedef struct buffer {
    char *data;
    size_t size, capacity;
} buffer;

buffer *buffer_new(void);
void buffer_append(buffer *out, const void *data, size_t size);
void buffer_add(buffer *out, const char *text);
/* buffer_append as an rx_receiver. */
void buffer_receive(void *out, rx_bytes bytes);

static inline rx_bytes buffer_bytes(const buffer *content) {
    return (rx_bytes){content->data, content->size};
}

static inline rx_bytes bytes_of(const char *text) {
    return (rx_bytes){text, strlen(text)};
}

static inline bool same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool ends_with(const char *text, const char *ending);

cJSON *json_object(void);
cJSON *json_array(void);
/* NULL if it is not JSON. */
cJSON *json_parse(rx_bytes text);
const char *json_compact(const cJSON *value);
void json_print(FILE *out, const cJSON *value);

/* These take NULL, and give it for a member that is absent or of another kind. */
cJSON *member(const cJSON *object, const char *key);
const char *text_member(const cJSON *object, const char *key);
/* The same, but "" in place of NULL. */
const char *text_or_empty(const cJSON *object, const char *key);
/* 0 in place of NULL. */
long long int_member(const cJSON *object, const char *key);

/* These do nothing with NULL for a value. */
void set_text(cJSON *object, const char *key, const char *text);
void set_copy(cJSON *object, const char *key, const cJSON *value);
void append_text(cJSON *array, const char *text);
cJSON *append_object(cJSON *array);
bool lists_text(const cJSON *array, const char *text);

/* A member of an object just as it is written, since cJSON would round its numbers. */
rx_bytes raw_member(rx_bytes object, const char *key);

#endif
