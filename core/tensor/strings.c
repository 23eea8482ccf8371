/* The strings that are held anywhere in the process. They are kept in balanced trees, whose time
 * no choice of strings can spoil. */
#include "tensor/strings.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct held_string {
    rx_bytes text; /* follows this struct */
    uint64_t handle;
    size_t holds;
} held_string;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_text, *by_handle;
static uint64_t last_handle;

static int compare_texts(const void *a, const void *b) {
    rx_bytes x = ((const held_string *)a)->text, y = ((const held_string *)b)->text;
    if (x.size != y.size)
        return x.size < y.size ? -1 : 1;
    return memcmp(x.data, y.data, x.size);
}

static int compare_handles(const void *a, const void *b) {
    uint64_t x = ((const held_string *)a)->handle, y = ((const held_string *)b)->handle;
    return (x > y) - (x < y);
}

static void forget(held_string *string) {
    tdelete(string, &by_text, compare_texts);
    tdelete(string, &by_handle, compare_handles);
    free(string);
}

/* NULL when out of memory. */
static held_string *add(rx_bytes text) {
    held_string *string = malloc(sizeof *string + text.size);
    if (!string)
        return NULL;
    *string = (held_string){{memcpy(string + 1, text.data, text.size), text.size}, ++last_handle};
    if (tsearch(string, &by_text, compare_texts) && tsearch(string, &by_handle, compare_handles))
        return string;
    forget(string);
    return NULL;
}

static void let_go(void *resource) {
    held_string *string = resource;
    pthread_mutex_lock(&lock);
    if (--string->holds == 0)
        forget(string);
    pthread_mutex_unlock(&lock);
}

uint64_t rx_hold_string(rx_arena *holder, rx_bytes text) {
    if (text.size == 0)
        return 0;
    pthread_mutex_lock(&lock);
    held_string *const *found = tfind(&(held_string){text}, &by_text, compare_texts);
    held_string *string = found ? *found : add(text);
    if (string)
        string->holds++;
    pthread_mutex_unlock(&lock);
    if (!string)
        rx_throw(RX_CODE_OUT_OF_MEMORY, "out of memory for a string of %zu bytes", text.size);
    uint64_t handle = string->handle;
    rx_arena_defer(holder, let_go, string);
    return handle;
}

rx_bytes rx_string_at(const void *element) {
    held_string wanted = {.text = {"", 0}};
    memcpy(&wanted.handle, element, sizeof wanted.handle);
    if (wanted.handle == 0)
        return wanted.text;
    pthread_mutex_lock(&lock);
    held_string *const *found = tfind(&wanted, &by_handle, compare_handles);
    wanted.text = found ? (*found)->text : wanted.text;
    pthread_mutex_unlock(&lock);
    if (!found)
        rx_throw(RX_CODE_INVALID_VALUE, "a string cannot outlast the request that brought it");
    return wanted.text;
}
