/* Names for models, the conditions on changing them, and the list of everything. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/conditions.h"
#include "common/files.h"
#include "store/directory.h"

/* With no slash and no leading dot, a name is a file in names/ and nothing else. */
static bool is_name(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("._-", text[length])))
        length++;
    return !text[length] && length <= RX_MAX_NAME_LENGTH && isalnum((unsigned char)*text) &&
           !store_is_id(text);
}

store_status store_check_name(store *models, const char *name) {
    if (is_name(name))
        return STORE_OK;
    return store_fail(
        models, STORE_BAD_NAME,
        "a model's name has up to %d letters, digits, '.', '_' and '-', starts with a "
        "letter or digit, and does not look like an id; this one is '%s'",
        RX_MAX_NAME_LENGTH, name);
}

static store_status fail_unknown(store *models, const char *reference) {
    return store_fail(models, STORE_NOT_FOUND,
                      "no stored model has the name or id '%s'; GET /v1/models lists them",
                      reference);
}

static store_status read_name(store *models, const char *name, char out_id[RX_ID_SIZE]) {
    char text[RX_ID_SIZE + 1];
    if (!read_text_file(models->names, name, text, sizeof text) && errno != EFBIG)
        return errno == ENOENT ? fail_unknown(models, name)
                               : store_fail_system(models, "read a name");
    text[strcspn(text, "\n")] = '\0';
    if (!store_is_id(text))
        return store_fail(models, STORE_DAMAGED,
                          "the stored name '%s' holds no id; PUT or DELETE it to mend it", name);
    memcpy(out_id, text, RX_ID_SIZE);
    return STORE_OK;
}

static store_status look_up(store *models, const char *reference, char out_id[RX_ID_SIZE]) {
    if (is_name(reference))
        return read_name(models, reference, out_id);
    if (!store_is_id(reference))
        return fail_unknown(models, reference);
    if (faccessat(models->models, reference, F_OK, 0) != 0)
        return errno == ENOENT ? fail_unknown(models, reference)
                               : store_fail_system(models, "look for a model");
    memcpy(out_id, reference, RX_ID_SIZE);
    return STORE_OK;
}

store_status store_resolve(store *models, const char *reference, char out_id[RX_ID_SIZE]) {
    store_status status = look_up(models, reference, out_id);
    return status == STORE_NOT_FOUND && store_mend(models) ? look_up(models, reference, out_id)
                                                           : status;
}

/* ---- Changes ---- */

store_status store_check_conditions(store *models, const char *reference, rx_bytes fields) {
    if (!has_conditions(fields))
        return STORE_OK;
    char id[RX_ID_SIZE] = "";
    store_status status = store_resolve(models, reference, id);
    if (status != STORE_OK && status != STORE_NOT_FOUND)
        return status;
    condition_outcome outcome = judge_conditions(fields, status == STORE_OK ? id : NULL);
    if (outcome == CONDITIONS_HOLD)
        return STORE_OK;
    if (status == STORE_NOT_FOUND)
        return store_fail(models, STORE_CHANGED, "If-Match does not hold: there is no '%s'",
                          reference);
    return store_fail(models, STORE_CHANGED, "%s does not hold: '%s' is now %s",
                      condition_header(outcome), reference, id);
}

static store_status try_to_set_name(store *models, const char *name, const char *id,
                                    rx_bytes fields) {
    int lock = -1;
    char text[RX_ID_SIZE + 1] = "";
    store_status status = store_lock(models, &lock);
    if (status == STORE_OK)
        status = store_check_conditions(models, name, fields);
    if (status == STORE_OK)
        status = store_resolve(models, id, text);
    if (status == STORE_OK) {
        text[RX_ID_SIZE - 1] = '\n';
        status = publish_text(models, models->names, name, text);
    }
    close_quietly(lock);
    return status;
}

store_status store_set_name(store *models, const char *name, const char *id, rx_bytes fields) {
    store_status status = store_check_name(models, name);
    if (status != STORE_OK)
        return status;
    uint64_t deadline = 0;
    do
        status = try_to_set_name(models, name, id, fields);
    while (await_room(models, status, RX_ID_SIZE, &deadline));
    return status;
}

static store_status check_unnamed(store *models, const char *id) {
    store_entry *entries = NULL;
    size_t count = 0;
    store_status status = store_list(models, &entries, &count);
    for (size_t i = 0; i < count && status == STORE_OK; i++)
        if (*entries[i].name && strcmp(entries[i].id, id) == 0)
            status = store_fail(models, STORE_IN_USE,
                                "the name '%s' points to this model; move or delete the name first",
                                entries[i].name);
    free(entries);
    return status;
}

static store_status remove_file(store *models, int directory, const char *name) {
    if (unlinkat(directory, name, 0) == 0 && fsync(directory) == 0)
        return STORE_OK;
    return errno == ENOENT ? fail_unknown(models, name)
                           : store_fail_system(models, "delete a file");
}

/* Conditions count only for a request that would otherwise succeed. */
static store_status check_removal(store *models, const char *reference, rx_bytes fields) {
    char id[RX_ID_SIZE];
    if (store_resolve(models, reference, id) == STORE_NOT_FOUND)
        return STORE_NOT_FOUND;
    store_status status = store_is_id(reference) ? check_unnamed(models, reference) : STORE_OK;
    return status == STORE_OK ? store_check_conditions(models, reference, fields) : status;
}

store_status store_remove(store *models, const char *reference, rx_bytes fields) {
    bool by_id = store_is_id(reference);
    int lock = -1;
    store_status status = store_lock(models, &lock);
    if (status == STORE_OK)
        status = check_removal(models, reference, fields);
    if (status == STORE_OK)
        status = remove_file(models, by_id ? models->models : models->names, reference);
    if (status == STORE_OK && by_id) {
        remove_shared_weights(models, reference);
        remove_state(models, reference);
        announce_removal(models);
    }
    close_quietly(lock);
    return status;
}

/* ---- The list ---- */

typedef struct entry_list {
    store_entry *entries;
    size_t count, capacity;
} entry_list;

static bool append_entry(entry_list *list, const store_entry *entry) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 16;
        store_entry *entries = reallocarray(list->entries, capacity, sizeof *entries);
        if (!entries)
            return false;
        list->entries = entries;
        list->capacity = capacity;
    }
    list->entries[list->count++] = *entry;
    return true;
}

/* False for a stray file, a damaged name, or what has just been deleted. */
static bool describe_entry(store *models, const char *reference, store_entry *out) {
    *out = (store_entry){0};
    struct stat file;
    if (look_up(models, reference, out->id) != STORE_OK ||
        fstatat(models->models, out->id, &file, 0) != 0)
        return false;
    out->size = file.st_size;
    if (!store_is_id(reference))
        snprintf(out->name, sizeof out->name, "%s", reference);
    return true;
}

static bool list_directory(store *models, int directory, bool (*belongs)(const char *),
                           entry_list *list) {
    DIR *walk = walk_begin(directory);
    if (!walk)
        return false;
    bool complete = true;
    store_entry entry;
    for (const char *name = walk_next(walk); name && complete; name = walk_next(walk))
        if (belongs(name) && describe_entry(models, name, &entry))
            complete = append_entry(list, &entry);
    closedir(walk);
    return complete;
}

static int compare_entries(const void *left, const void *right) {
    const store_entry *a = left;
    const store_entry *b = right;
    int by_id = strcmp(a->id, b->id);
    return by_id ? by_id : strcmp(a->name, b->name);
}

store_status store_list(store *models, store_entry **out_entries, size_t *out_count) {
    entry_list list = {0};
    store_mend(models);
    if (!list_directory(models, models->names, is_name, &list) ||
        !list_directory(models, models->models, store_is_id, &list)) {
        store_status status = store_fail_system(models, "list its models");
        free(list.entries);
        return status;
    }
    if (list.entries)
        qsort(list.entries, list.count, sizeof *list.entries, compare_entries);
    *out_entries = list.entries;
    *out_count = list.count;
    return STORE_OK;
}
