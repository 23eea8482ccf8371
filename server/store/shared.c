/* The weights of compiled models, in files that all workers map.
 *
 * Nothing in such a file is trusted or parsed. A worker has made the same bytes itself, and maps
 * the file only after comparing them. So damage, another version or another instruction set costs
 * at most a new file, and nothing needs to be synced. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"
#include "store/directory.h"

/* Whole, aligned writes of this size let the page cache use huge pages. */
#define WRITE_BYTES ((size_t)2 << 20)
#define MOST_COMPARED_BYTES ((size_t)64 << 20)
#define SAMPLE_BYTES ((size_t)64)
#define NAME_SIZE (RX_ID_SIZE + 17)

typedef struct block {
    const char *id; /* of the model */
    const rx_bytes *pieces;
    size_t count, size;
    char name[NAME_SIZE];
} block;

/* The name only has to keep the usual variants of a model apart, so samples will do. */
static block block_of(const char *id, const rx_bytes *pieces, size_t count) {
    block made = {id, pieces, count};
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        const unsigned char *bytes = pieces[i].data;
        made.size += pieces[i].size;
        hash += made.size;
        for (size_t at = 0; at < pieces[i].size; at += pieces[i].size / SAMPLE_BYTES | 1)
            hash = (hash ^ bytes[at]) * UINT64_C(0x100000001b3);
    }
    snprintf(made.name, sizeof made.name, "%s-%016" PRIx64, id, hash);
    return made;
}

/* The pages of a large file are given up as they pass, since the pieces are in memory too. */
static bool has_content(const char *data, const block *wanted) {
    size_t compared = 0, kept_from = 0;
    for (size_t i = 0; i < wanted->count; compared += wanted->pieces[i++].size) {
        if (compared - kept_from >= MOST_COMPARED_BYTES) {
            store_page_out((rx_bytes){data, compared});
            kept_from = compared;
        }
        if (memcmp(data + compared, wanted->pieces[i].data, wanted->pieces[i].size) != 0)
            return false;
    }
    return true;
}

/* The mapping keeps the lock, which tells others that the file is in use. */
static void *map_if_equal(store *models, int fd, const block *wanted) {
    struct stat file;
    if (flock(fd, LOCK_SH) != 0 || fstat(fd, &file) != 0 || (size_t)file.st_size != wanted->size)
        return NULL;
    void *data = mmap(NULL, wanted->size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    if (has_content(data, wanted))
        return note_loan(models, (rx_bytes){data, wanted->size}, SHARED_DIRECTORY, wanted->name,
                         &file)
                   ? data
                   : NULL;
    munmap(data, wanted->size);
    return NULL;
}

/* A file with other content makes way, unless others use it: they would only put it back. */
static void *map_published(store *models, const block *wanted) {
    int fd = openat(models->shared, wanted->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *data = map_if_equal(models, fd, wanted);
    if (!data && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(models->shared, wanted->name, 0);
    close(fd);
    return data;
}

/* The model may be deleted meanwhile, or the draft may have to make room. */
static bool is_still_wanted(const store *models, const draft *file, const block *content) {
    return faccessat(models->models, content->id, F_OK, 0) == 0 &&
           faccessat(models->shared, file->name, F_OK, 0) == 0;
}

static bool write_block(const store *models, const draft *file, const block *content) {
    char *buffer = malloc(WRITE_BYTES);
    size_t filled = 0;
    bool written = buffer != NULL;
    for (size_t i = 0; written && i < content->count; i++) {
        rx_bytes piece = content->pieces[i];
        for (size_t done = 0, size; written && done < piece.size; done += size) {
            size_t left = piece.size - done, room = WRITE_BYTES - filled;
            size = left < room ? left : room;
            memcpy(buffer + filled, (const char *)piece.data + done, size);
            filled = (filled + size) % WRITE_BYTES;
            written = filled > 0 || (is_still_wanted(models, file, content) &&
                                     write_all(file->fd, buffer, WRITE_BYTES));
        }
    }
    written = written && write_all(file->fd, buffer, filled);
    free(buffer);
    return written;
}

/* Of several writers the first wins, and the others map its file. Comparing takes long, and so
 * comes after the lock, for which changes to the store wait. */
static void *publish_and_map(store *models, const draft *file, const block *wanted) {
    int lock = -1;
    if (store_lock(models, &lock) != STORE_OK)
        return NULL;
    bool is_first = is_still_wanted(models, file, wanted) &&
                    faccessat(models->shared, wanted->name, F_OK, 0) != 0 &&
                    renameat(models->shared, file->name, models->shared, wanted->name) == 0;
    close(lock);
    return is_first ? map_if_equal(models, file->fd, wanted) : map_published(models, wanted);
}

bool store_share(store *models, const char *id, const rx_bytes *pieces, size_t count,
                 rx_bytes *out_shared) {
    block wanted = block_of(id, pieces, count);
    if (models->shared < 0 || wanted.size == 0)
        return false;
    void *data = map_published(models, &wanted);
    if (!data) {
        draft file = {.fd = -1};
        if (reserve_shared_weights(models, (int64_t)wanted.size, &file) == STORE_OK &&
            write_block(models, &file, &wanted))
            data = publish_and_map(models, &file, &wanted);
        draft_discard(&file);
    }
    *out_shared = (rx_bytes){data, wanted.size};
    return data != NULL;
}

void remove_shared_weights(const store *models, const char *id) {
    DIR *walk = walk_begin(models->shared);
    if (!walk)
        return;
    for (const char *name = walk_next(walk); name; name = walk_next(walk))
        if (strncmp(name, id, strlen(id)) == 0)
            unlinkat(models->shared, name, 0);
    closedir(walk);
}
