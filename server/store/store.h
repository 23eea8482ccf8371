/* Stored models, in a plain directory that several daemons can share:
 *
 *   format      the layout's version
 *   models/ID   content, under its SHA-256
 *   names/NAME  the id that a name points to
 *   shared/     the weights of compiled models, each locked by those who map it
 *   drafts/     files being written, each locked by its writer
 *   lock        held for a change that must first look at the state
 *
 * A file is written as a draft, synced, and renamed into place, so readers take no lock and never
 * see a part of one. */
#ifndef RELAXD_STORE_H
#define RELAXD_STORE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "relax/limits.h"
#include "relax/service.h"

typedef enum store_status {
    STORE_OK,
    STORE_NOT_FOUND,
    STORE_BAD_NAME,
    STORE_IN_USE,
    STORE_CHANGED, /* a condition does not hold */
    STORE_FULL,
    STORE_DAMAGED,
    STORE_FAILED,
} store_status;

#define STORE_VERIFIED_FILES 64

typedef struct store {
    int root, models, names, drafts; /* directories */
    int shared;                      /* one too, or -1 */
    int64_t max_bytes;
    /* Explains the last status other than STORE_OK. */
    char problem[512];
    /* Files whose hash this process has seen to be right, and need not compute again. */
    struct stat verified[STORE_VERIFIED_FILES];
    size_t verified_count;
} store;

/* Creates what is missing and removes abandoned drafts. Close the store even if this fails. */
store_status store_open(store *out, const char *path, int64_t max_bytes);
void store_close(store *models);

bool store_is_id(const char *text);
/* STORE_BAD_NAME unless a model may be called `name`. */
store_status store_check_name(store *models, const char *name);

/* Keeps the concatenation of `pieces`, which is on disk by the time this returns. */
store_status store_save(store *models, const rx_bytes *pieces, size_t count,
                        char out_id[RX_ID_SIZE]);
/* Maps a model read-only, after checking its content against its id. */
store_status store_map(store *models, const char *id, rx_bytes *out_content);
void store_unmap(rx_bytes content);
/* Takes a mapping's pages from this process. Those that are read again come back. */
void store_page_out(rx_bytes content);
/* Maps a file that holds the concatenation of `pieces`, and is the same file for every process that
 * has the same ones for the model `id`. False if the store has no room, or cannot be written. */
bool store_share(store *models, const char *id, const rx_bytes *pieces, size_t count,
                 rx_bytes *out_shared);

/* `reference` is a name or an id. */
store_status store_resolve(store *models, const char *reference, char out_id[RX_ID_SIZE]);

/* The headers If-Match and If-None-Match, or NULL. A model's entity tag is its id. */
typedef struct store_condition {
    const char *if_match;
    const char *if_none_match;
} store_condition;

store_status store_check_condition(store *models, const char *reference, store_condition condition);
store_status store_set_name(store *models, const char *name, const char *id,
                            store_condition condition);
/* Removes a name, or a model that no name points to. */
store_status store_remove(store *models, const char *reference, store_condition condition);

typedef struct store_entry {
    char name[RX_MAX_NAME_LENGTH + 1]; /* empty in the entry for the model itself */
    char id[RX_ID_SIZE];
    int64_t size;
} store_entry;

/* Every model, each followed by its names, in order. Free `*out_entries`. */
store_status store_list(store *models, store_entry **out_entries, size_t *out_count);

#endif
