/* The files that this process has mapped, and whether the store still has them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "store/directory.h"

#define PATH_BYTES 128

typedef struct loan {
    rx_bytes content;
    char path[PATH_BYTES]; /* from the root, since another thread may open the directories anew */
    ino_t inode;
    bool is_copy; /* and no longer the file */
    LIST_ENTRY(loan) link;
} loan;

bool note_loan(store *models, rx_bytes content, const char *directory, const char *name,
               const struct stat *file) {
    loan *lent = malloc(sizeof *lent);
    if (!lent) {
        munmap((void *)content.data, content.size);
        return false;
    }
    *lent = (loan){.content = content, .inode = file->st_ino};
    snprintf(lent->path, sizeof lent->path, "%s/%s", directory, name);
    pthread_mutex_lock(&models->loans_lock);
    LIST_INSERT_HEAD(&models->loans, lent, link);
    pthread_mutex_unlock(&models->loans_lock);
    return true;
}

/* Needs the lock. */
static loan *find_loan(const store *models, rx_bytes content) {
    loan *lent = LIST_FIRST(&models->loans);
    while (lent && lent->content.data != content.data)
        lent = LIST_NEXT(lent, link);
    return lent;
}

void store_unmap(store *models, rx_bytes content) {
    pthread_mutex_lock(&models->loans_lock);
    loan *lent = find_loan(models, content);
    if (lent)
        LIST_REMOVE(lent, link);
    pthread_mutex_unlock(&models->loans_lock);
    free(lent);
    munmap((void *)content.data, content.size);
}

static bool is_removed(const store *models, const loan *lent) {
    struct stat file;
    if (lent->is_copy)
        return false;
    if (fstatat(models->root, lent->path, &file, 0) != 0)
        return errno == ENOENT;
    return file.st_ino != lent->inode;
}

bool store_has_removed(store *models, rx_bytes content) {
    pthread_mutex_lock(&models->loans_lock);
    const loan *lent = find_loan(models, content);
    bool removed = lent && is_removed(models, lent);
    pthread_mutex_unlock(&models->loans_lock);
    return removed;
}

/* The weights of a model that was deleted are about to be freed, and not worth a copy. */
static bool is_evicted(const store *models, const loan *lent) {
    static const char prefix[] = SHARED_DIRECTORY "/";
    if (strncmp(lent->path, prefix, strlen(prefix)) != 0 || !is_removed(models, lent))
        return false;
    char model[PATH_BYTES];
    snprintf(model, sizeof model, MODELS_DIRECTORY "/%.*s", RX_ID_SIZE - 1,
             lent->path + strlen(prefix));
    return faccessat(models->root, model, F_OK, 0) == 0;
}

/* mremap swaps the pages in one step, so other threads read the same bytes throughout. */
static bool replace_by_copy(rx_bytes content) {
    void *copy =
        mmap(NULL, content.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    memcpy(copy, content.data, content.size);
    if (mremap(copy, content.size, content.size, MREMAP_MAYMOVE | MREMAP_FIXED, content.data) !=
        MAP_FAILED)
        return true;
    munmap(copy, content.size);
    return false;
}

void store_copy_evicted(store *models, bool (*may_take)(size_t size)) {
    pthread_mutex_lock(&models->loans_lock);
    for (loan *lent = LIST_FIRST(&models->loans); lent; lent = LIST_NEXT(lent, link))
        if (is_evicted(models, lent) && may_take(lent->content.size))
            lent->is_copy = replace_by_copy(lent->content);
    pthread_mutex_unlock(&models->loans_lock);
}

bool store_has_changed(const store *models, struct timespec *seen) {
    struct stat directory;
    if (fstatat(models->root, MODELS_DIRECTORY, &directory, 0) != 0)
        return false;
    bool changed =
        directory.st_mtim.tv_sec != seen->tv_sec || directory.st_mtim.tv_nsec != seen->tv_nsec;
    *seen = directory.st_mtim;
    return changed;
}
