/* The models themselves: saved under their hash, and checked against it when mapped. */
#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"
#include "store/directory.h"

#define DIGEST_BYTES ((size_t)32)
/* The disk starts on each stretch while the next is being copied. */
#define WRITEBACK_BYTES ((size_t)4 << 20)

bool store_is_id(const char *text) {
    return strspn(text, "0123456789abcdef") == RX_ID_SIZE - 1 && text[RX_ID_SIZE - 1] == '\0';
}

static store_status compute_id(store *models, const rx_bytes *pieces, size_t count,
                               char out_id[RX_ID_SIZE]) {
    gnutls_hash_hd_t hash = NULL;
    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) < 0)
        return store_fail(models, STORE_FAILED, "the store could not compute a SHA-256");
    for (size_t i = 0; i < count; i++)
        gnutls_hash(hash, pieces[i].data, pieces[i].size);
    unsigned char digest[DIGEST_BYTES];
    gnutls_hash_deinit(hash, digest);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        snprintf(out_id + 2 * i, RX_ID_SIZE - 2 * i, "%02x", digest[i]);
    return STORE_OK;
}

/* ---- Reading ---- */

static bool is_verified(const store *models, const struct stat *file) {
    for (size_t i = 0; i < models->verified_count && i < STORE_VERIFIED_FILES; i++) {
        const struct stat *known = &models->verified[i];
        if (known->st_ino == file->st_ino && known->st_size == file->st_size &&
            known->st_ctim.tv_sec == file->st_ctim.tv_sec &&
            known->st_ctim.tv_nsec == file->st_ctim.tv_nsec)
            return true;
    }
    return false;
}

static void note_verified(store *models, const struct stat *file) {
    models->verified[models->verified_count++ % STORE_VERIFIED_FILES] = *file;
}

static store_status fail_damaged(store *models, const char *id) {
    return store_fail(models, STORE_DAMAGED,
                      "the stored model %s no longer has that SHA-256; upload it again to mend it",
                      id);
}

static store_status verify(store *models, const char *id, rx_bytes content,
                           const struct stat *file) {
    if (is_verified(models, file))
        return STORE_OK;
    char actual[RX_ID_SIZE];
    store_status status = compute_id(models, &content, 1, actual);
    if (status != STORE_OK)
        return status;
    if (strcmp(actual, id) != 0)
        return fail_damaged(models, id);
    note_verified(models, file);
    return STORE_OK;
}

static store_status map_file(store *models, const char *id, int fd, rx_bytes *out_content) {
    struct stat file;
    if (fstat(fd, &file) != 0)
        return store_fail_system(models, "read a model");
    if (file.st_size == 0)
        return fail_damaged(models, id);
    void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (data == MAP_FAILED)
        return store_fail_system(models, "map a model");
    rx_bytes content = {data, (size_t)file.st_size};
    if (!note_loan(models, content, MODELS_DIRECTORY, id, &file))
        return store_fail_system(models, "map a model");
    store_status status = verify(models, id, content, &file);
    if (status == STORE_OK)
        *out_content = content;
    else
        store_unmap(models, content);
    return status;
}

store_status store_map(store *models, const char *id, rx_bytes *out_content) {
    if (!store_is_id(id))
        return store_fail(models, STORE_NOT_FOUND, "'%s' is not the id of a model", id);
    int fd = openat(models->models, id, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        store_mend(models);
        fd = openat(models->models, id, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (fd < 0 && errno == ENOENT)
        return store_fail(models, STORE_NOT_FOUND, "no model has the id %s", id);
    if (fd < 0)
        return store_fail_system(models, "open a model");
    store_status status = map_file(models, id, fd, out_content);
    close(fd);
    return status;
}

void store_page_out(rx_bytes content) {
    madvise((void *)content.data, content.size, MADV_DONTNEED);
}

/* ---- Writing ---- */

static store_status write_pieces(store *models, int fd, const rx_bytes *pieces, size_t count) {
    size_t unsent = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0; done < pieces[i].size;) {
            size_t left = pieces[i].size - done;
            size_t size = left < WRITEBACK_BYTES ? left : WRITEBACK_BYTES;
            if (!write_all(fd, (const char *)pieces[i].data + done, size))
                return store_fail_system(models, "write a model");
            done += size;
            unsent += size;
            if (unsent >= WRITEBACK_BYTES) {
                sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
                unsent = 0;
            }
        }
    }
    return STORE_OK;
}

static bool is_intact(store *models, const char *id) {
    rx_bytes content = {0};
    if (store_map(models, id, &content) != STORE_OK)
        return false;
    store_unmap(models, content);
    /* Its writer may have died between the rename and the sync that makes it last. */
    return fsync(models->models) == 0;
}

static store_status publish_model(store *models, const draft *file, const char *id) {
    store_status status = draft_publish(models, file, models->models, id);
    struct stat published;
    if (status == STORE_OK && fstat(file->fd, &published) == 0)
        note_verified(models, &published);
    return status;
}

/* The hash comes after the write, because the disk then works while it is computed. A model that
 * is already there succeeds even if the write did not. */
static store_status try_to_save(store *models, const rx_bytes *pieces, size_t count, int64_t size,
                                char out_id[RX_ID_SIZE]) {
    draft file = {.fd = -1};
    store_status written = reserve_model(models, size, &file);
    if (written == STORE_OK)
        written = write_pieces(models, file.fd, pieces, count);
    bool disk_was_full = models->disk_is_full;
    char write_problem[sizeof models->problem];
    memcpy(write_problem, models->problem, sizeof write_problem);

    store_status status = compute_id(models, pieces, count, out_id);
    bool is_new = status == STORE_OK && !is_intact(models, out_id);
    if (is_new && written == STORE_OK) {
        status = publish_model(models, &file, out_id);
    } else if (is_new) {
        status = store_fail(models, written, "%s", write_problem);
        models->disk_is_full = disk_was_full;
    }
    draft_discard(&file);
    return status;
}

store_status store_save(store *models, const rx_bytes *pieces, size_t count,
                        char out_id[RX_ID_SIZE]) {
    int64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += (int64_t)pieces[i].size;
    uint64_t deadline = 0;
    store_status status;
    do
        status = try_to_save(models, pieces, count, size, out_id);
    while (await_room(models, status, size, &deadline));
    return status;
}
