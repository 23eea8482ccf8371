/* Room for new files, within --max-store-bytes and on the disk. Models come before shared weights,
 * which can be made again. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <uv.h>

#include "common/support.h"
#include "store/directory.h"

/* Long enough for the workers of another daemon, which hear no bell, to look at the store. */
#define PATIENCE_MS 1500
#define POLL_MS 25

static int64_t size_of(int directory, const char *name) {
    struct stat file;
    return fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) == 0 ? file.st_size : 0;
}

static bool add_sizes(int directory, int64_t *total) {
    DIR *walk = walk_begin(directory);
    if (!walk)
        return false;
    for (const char *name = walk_next(walk); name; name = walk_next(walk))
        *total += size_of(directory, name);
    closedir(walk);
    return true;
}

static int64_t shared_bytes(const store *models) {
    int64_t total = 0;
    add_sizes(models->shared, &total);
    return total;
}

void announce_removal(const store *models) {
    if (models->on_removal)
        models->on_removal(models->user);
}

/* Those that nobody maps go first. */
static void evict_shared_weights(const store *models, int64_t bytes) {
    int64_t kept = shared_bytes(models) - bytes;
    remove_unlocked(models->shared, "");
    int64_t left = shared_bytes(models);
    DIR *walk = walk_begin(models->shared);
    if (!walk)
        return;
    for (const char *name = walk_next(walk); name && left > kept; name = walk_next(walk)) {
        left -= size_of(models->shared, name);
        unlinkat(models->shared, name, 0);
    }
    closedir(walk);
    announce_removal(models);
}

/* Drafts are counted first: one that is published meanwhile counts twice rather than never. */
static store_status make_room(store *models, int64_t size, bool may_evict) {
    int64_t used = 0;
    if (!add_sizes(models->drafts, &used) || !add_sizes(models->models, &used))
        return store_fail_system(models, "measure itself");
    if (!may_evict)
        remove_unlocked(models->shared, "");
    int64_t room = models->max_bytes - used;
    int64_t excess = size + shared_bytes(models) - room;
    if (size > room || (excess > 0 && !may_evict))
        return store_fail(models, STORE_FULL,
                          "the store holds %" PRId64 " bytes, and %" PRId64
                          " more would pass its limit of %" PRId64
                          " (--max-store-bytes); delete a model to make room",
                          used, size, models->max_bytes);
    if (excess > 0)
        evict_shared_weights(models, excess);
    return STORE_OK;
}

/* A draft has its full size from the start, which holds its room against other writers. */
static store_status reserve(store *models, const int *directory, int64_t size, draft *out) {
    int lock = -1;
    store_status status = store_lock(models, &lock);
    if (status != STORE_OK)
        return status;
    remove_abandoned_drafts(models);
    status = make_room(models, size, directory != &models->shared);
    if (status == STORE_OK)
        status = draft_begin(models, directory, out);
    if (status == STORE_OK && ftruncate(out->fd, size) != 0)
        status = store_fail_system(models, "make room for a model");
    close(lock);
    return status;
}

store_status reserve_model(store *models, int64_t size, draft *out) {
    return reserve(models, &models->drafts, size, out);
}

/* What the disk lacks for a file of that size, if that is positive. */
static int64_t lack_on_disk(const store *models, int64_t size) {
    struct statfs disk;
    if (fstatfs(models->root, &disk) != 0 || disk.f_blocks == 0)
        return 0;
    return size - (int64_t)disk.f_bavail * disk.f_bsize;
}

store_status reserve_shared_weights(store *models, int64_t size, draft *out) {
    if (lack_on_disk(models, size) > 0)
        return store_fail(models, STORE_FULL, "the disk has no room for shared weights");
    return reserve(models, &models->shared, size, out);
}

bool await_room(store *models, store_status status, int64_t size, uint64_t *deadline) {
    if (status != STORE_FULL || !models->disk_is_full)
        return false;
    bool is_second_failure = *deadline != 0;
    if (!*deadline)
        *deadline = uv_hrtime() + PATIENCE_MS * NANOS_PER_MS;
    /* Quotas, inodes and the file system's own blocks do not show in what is free. */
    if (is_second_failure)
        evict_shared_weights(models, size);
    announce_removal(models);
    while (uv_hrtime() < *deadline) {
        int64_t lack = lack_on_disk(models, size);
        if (lack > 0 && lack <= shared_bytes(models))
            evict_shared_weights(models, lack);
        uv_sleep(POLL_MS);
        if (lack_on_disk(models, size) <= 0)
            return true;
    }
    return false;
}
