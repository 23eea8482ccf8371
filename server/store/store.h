/* Stored models, in a plain directory that several daemons can share:
 *
 *   format      the layout's version
 *   models/ID   content, under its SHA-256
 *   names/NAME  the id that a name points to
 *   shared/     the weights of compiled models, each locked by those who map it
 *   states/     an empty ID.ready or ID.absent for each model whose weights have been looked for
 *   drafts/     files being written, each locked by its writer
 *   lock        held for a change that must first look at the state
 *
 * A file is written as a draft, synced, and renamed into place, so readers take no lock and never
 * see a part of one. */
#ifndef RELAXD_STORE_H
#define RELAXD_STORE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>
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
    int shared, states;              /* the same, or -1 */
    const char *path;
    int64_t max_bytes;
    /* Called, unless NULL, when files have been removed that other processes may have mapped. */
    void (*on_removal)(void *user);
    void *user;
    /* Explains the last status other than STORE_OK. */
    char problem[512];
    bool disk_is_full;
    /* Files whose hash this process has seen to be right, and need not compute again. */
    struct stat verified[STORE_VERIFIED_FILES];
    size_t verified_count;
    /* What this process has mapped. */
    LIST_HEAD(, loan) loans;
    pthread_mutex_t loans_lock;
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
/* Takes a mapping's pages from this process. Those that are read again come back. */
void store_page_out(rx_bytes content);
/* Maps a file that holds the concatenation of `pieces`, and is the same file for every process that
 * has the same ones for the model `id`. False if the store has no room, or cannot be written. */
bool store_share(store *models, const char *id, const rx_bytes *pieces, size_t count,
                 rx_bytes *out_shared);

/* A removed file keeps its room on the disk until the last mapping of it ends. These, unlike the
 * rest, may be called by a second thread. */

void store_unmap(store *models, rx_bytes content);
/* Whether the file that `content` maps has left the store. */
bool store_has_removed(store *models, rx_bytes content);
/* Lets go of the shared weights that had to make room, by putting a copy at the same address, which
 * a run does not notice. `may_take` is asked for the memory. */
void store_copy_evicted(store *models, bool (*may_take)(size_t size));
/* Whether a model has come or gone since `*seen`, which is brought up to date. */
bool store_has_changed(const store *models, struct timespec *seen);
/* Whether the store's own directory has been removed or replaced, so that it must be opened anew.
 */
bool store_is_gone(const store *models);

/* Finding out whether a model lacks weights takes reading it, so the answer is kept. */
typedef enum model_state { MODEL_UNREAD, MODEL_READY, MODEL_LACKS_WEIGHTS } model_state;

model_state store_state(const store *models, const char *id);
void store_note_state(store *models, const char *id, model_state state);

/* `reference` is a name or an id. */
store_status store_resolve(store *models, const char *reference, char out_id[RX_ID_SIZE]);

/* `fields` are a request's, for its If-Match and If-None-Match. A model's entity tag is its id. */
store_status store_check_conditions(store *models, const char *reference, rx_bytes fields);
store_status store_set_name(store *models, const char *name, const char *id, rx_bytes fields);
/* Removes a name, or a model that no name points to. */
store_status store_remove(store *models, const char *reference, rx_bytes fields);

typedef struct store_entry {
    char name[RX_MAX_NAME_LENGTH + 1]; /* empty in the entry for the model itself */
    char id[RX_ID_SIZE];
    int64_t size;
} store_entry;

/* Every model, each followed by its names, in order. Free `*out_entries`. */
store_status store_list(store *models, store_entry **out_entries, size_t *out_count);

#endif
