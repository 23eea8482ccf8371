#include "states/table.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"

void state_key(const char *id, bool is_sequence, unsigned char out[STATE_KEY_BYTES]) {
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, id, strlen(id), out) < 0)
        abort(); /* all keys would be alike, and any id would find another's state */
    out[0] = is_sequence;
}

/* A state starts with its key. */
static int compare_keys(const void *a, const void *b) {
    return memcmp(a, b, STATE_KEY_BYTES);
}

static kept_state *find_by_key(state_table *all, const unsigned char *key) {
    kept_state *const *found = tfind(key, &all->tree, compare_keys);
    return found ? *found : NULL;
}

kept_state *state_find(state_table *all, const char *id, bool is_sequence) {
    unsigned char key[STATE_KEY_BYTES];
    state_key(id, is_sequence, key);
    return find_by_key(all, key);
}

kept_state *state_new(state_table *all, size_t size) {
    kept_state *fresh = malloc(sizeof *fresh);
    int fd = fresh ? create_sealed_memory("relaxd-state", size) : -1;
    if (fd < 0) {
        free(fresh);
        return NULL;
    }
    *fresh =
        (kept_state){.table = all, .fd = fd, .serial = ++all->made, .size = size, .references = 1};
    all->count++;
    return fresh;
}

kept_state *state_retain(kept_state *kept) {
    kept->references++;
    return kept;
}

void state_release(kept_state *kept) {
    if (!kept || --kept->references > 0)
        return;
    /* Workers keep their mappings for a while, which would keep the pages. */
    fallocate(kept->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)kept->size);
    close_quietly(kept->fd);
    kept->table->ledger->states -= kept->memory;
    kept->table->count--;
    free(kept);
}

bool state_list(kept_state *fresh) {
    state_table *all = fresh->table;
    kept_state *old = find_by_key(all, fresh->key);
    if (old)
        state_unlist(old);
    if (!tsearch(fresh, &all->tree, compare_keys))
        return false;
    state_retain(fresh);
    TAILQ_INSERT_TAIL(&all->by_use, fresh, link);
    fresh->is_listed = true;
    fresh->used_at = uv_hrtime();
    return true;
}

void state_unlist(kept_state *kept) {
    if (!kept->is_listed)
        return;
    kept->is_listed = false;
    tdelete(kept, &kept->table->tree, compare_keys);
    TAILQ_REMOVE(&kept->table->by_use, kept, link);
    state_release(kept);
}

void state_touch(kept_state *kept) {
    if (!kept->is_listed)
        return;
    kept->used_at = uv_hrtime();
    TAILQ_REMOVE(&kept->table->by_use, kept, link);
    TAILQ_INSERT_TAIL(&kept->table->by_use, kept, link);
}

void state_measure(kept_state *kept) {
    struct stat file;
    if (fstat(kept->fd, &file) != 0)
        return;
    int64_t memory = file.st_blocks * S_BLKSIZE;
    kept->table->ledger->states += memory - kept->memory;
    kept->memory = memory;
}

bool states_use_model(const state_table *all, const char *model_id) {
    const kept_state *kept = TAILQ_FIRST(&all->by_use);
    while (kept && strcmp(kept->model_id, model_id) != 0)
        kept = TAILQ_NEXT(kept, link);
    return kept != NULL;
}
