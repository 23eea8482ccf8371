/* What the parts of the store share: errors, the lock, drafts and directory walks. */
#ifndef RELAXD_STORE_DIRECTORY_H
#define RELAXD_STORE_DIRECTORY_H

#include <dirent.h>

#include "store/store.h"

#define MODELS_DIRECTORY "models"
#define SHARED_DIRECTORY "shared"

/* Sets the store's `problem` and returns `status`. */
store_status store_fail(store *models, store_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for errno, which arose in the attempt to do `what`. */
store_status store_fail_system(store *models, const char *what);

/* Opens, or makes, the directories that have been removed or replaced. True if there were any. */
bool store_mend(store *models);

/* Waits for the lock, which lasts until `*out_lock` is closed or the process ends. */
store_status store_lock(store *models, int *out_lock);

typedef struct draft {
    int fd;
    const int *directory; /* one of the store's */
    char name[24];
} draft;

/* These two need the store's lock: a new draft looks abandoned until its writer has locked it. */
store_status draft_begin(store *models, const int *directory, draft *out);
void remove_abandoned_drafts(store *models);

/* Each takes the lock, and begins a draft if there is room for it. Discard it in any case. Shared
 * weights make room for a model, and get only what is left. */
store_status reserve_model(store *models, int64_t size, draft *out);
store_status reserve_shared_weights(store *models, int64_t size, draft *out);
/* For a write of `size` bytes that ended with `status`. If the disk was full, this removes shared
 * weights and waits for the workers to let go of them, and of deleted models. True if the write
 * should be tried again. `*deadline` is 0 before the first call. */
bool await_room(store *models, store_status status, int64_t size, uint64_t *deadline);
void announce_removal(const store *models);

/* Records a mapping of `file`, which is `name` in `directory`. If that fails, it is unmapped. */
bool note_loan(store *models, rx_bytes content, const char *directory, const char *name,
               const struct stat *file);

/* Removes the files whose names start with `prefix`, and that no process has locked. */
void remove_unlocked(int directory, const char *prefix);
void remove_shared_weights(const store *models, const char *id);
void remove_state(const store *models, const char *id);

/* Makes the draft durable as `name` in `directory`. Discard it afterwards in any case. */
store_status draft_publish(store *models, const draft *file, int directory, const char *name);
void draft_discard(const draft *file);

/* Replaces a small file atomically. Needs the store's lock. */
store_status publish_text(store *models, int directory, const char *name, const char *text);

/* Starts a walk that ends with closedir; NULL on failure. */
DIR *walk_begin(int directory);
/* The next name that is not hidden, or NULL. */
const char *walk_next(DIR *walk);

#endif
