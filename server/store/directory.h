/* What the parts of the store share: errors, the lock, drafts and directory walks. */
#ifndef RELAXD_STORE_DIRECTORY_H
#define RELAXD_STORE_DIRECTORY_H

#include <dirent.h>

#include "store/store.h"

/* Sets the store's `problem` and returns `status`. */
store_status store_fail(store *models, store_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for errno, which arose in the attempt to do `what`. */
store_status store_fail_system(store *models, const char *what);

/* Waits for the lock, which lasts until `*out_lock` is closed or the process ends. */
store_status store_lock(store *models, int *out_lock);

typedef struct draft {
    int fd;
    char name[24];
} draft;

/* These two need the store's lock: a new draft looks abandoned until its writer has locked it. */
store_status draft_begin(store *models, draft *out);
void remove_abandoned_drafts(store *models);

/* Takes the lock, and begins a draft if there is room for it. Discard it in any case. */
store_status reserve_draft(store *models, int64_t size, draft *out);
/* Removes the files whose names start with `prefix`, and that no process has locked. */
void remove_unlocked(int directory, const char *prefix);
void remove_shared_weights(const store *models, const char *id);

/* Makes the draft durable as `name` in `directory`. Discard it afterwards in any case. */
store_status draft_publish(store *models, const draft *file, int directory, const char *name);
void draft_discard(store *models, const draft *file);

/* Replaces a small file atomically. Needs the store's lock. */
store_status publish_text(store *models, int directory, const char *name, const char *text);

/* Starts a walk that ends with closedir; NULL on failure. */
DIR *walk_begin(int directory);
/* The next name that is not hidden, or NULL. */
const char *walk_next(DIR *walk);

#endif
