#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/files.h"
#include "common/support.h"

#define FORMAT_FILE "format"
#define FORMAT_TEXT "relaxd store 1\n"

store_status store_fail(store *models, store_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(models->problem, sizeof models->problem, format, arguments);
    va_end(arguments);
    models->disk_is_full = false;
    return status;
}

store_status store_fail_system(store *models, const char *what) {
    bool disk_is_full = errno == ENOSPC || errno == EDQUOT;
    store_status status = disk_is_full || errno == EFBIG ? STORE_FULL : STORE_FAILED;
    store_fail(models, status, "the store could not %s: %s", what, strerror(errno));
    models->disk_is_full = disk_is_full;
    return status;
}

store_status store_lock(store *models, int *out_lock) {
    store_mend(models);
    *out_lock = openat(models->root, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*out_lock >= 0 && flock(*out_lock, LOCK_EX) == 0)
        return STORE_OK;
    close_quietly(*out_lock);
    *out_lock = -1;
    return store_fail_system(models, "take its lock");
}

DIR *walk_begin(int directory) {
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *walk = fd >= 0 ? fdopendir(fd) : NULL;
    if (!walk)
        close_quietly(fd);
    return walk;
}

const char *walk_next(DIR *walk) {
    for (const struct dirent *entry = readdir(walk); entry; entry = readdir(walk))
        if (entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

/* ---- Drafts ---- */

#define DRAFT_PREFIX "draft-"

store_status draft_begin(store *models, const int *directory, draft *out) {
    uint64_t random = 0;
    *out = (draft){.fd = -1, .directory = directory};
    if (getrandom(&random, sizeof random, 0) < 0)
        return store_fail_system(models, "name a file");
    snprintf(out->name, sizeof out->name, DRAFT_PREFIX "%016" PRIx64, random);
    out->fd = openat(*directory, out->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out->fd < 0 || flock(out->fd, LOCK_EX) != 0)
        return store_fail_system(models, "create a file");
    return STORE_OK;
}

void remove_unlocked(int directory, const char *prefix) {
    DIR *walk = walk_begin(directory);
    if (!walk)
        return;
    for (const char *name = walk_next(walk); name; name = walk_next(walk)) {
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        int fd = openat(directory, name, O_RDWR | O_CLOEXEC);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(directory, name, 0);
        close_quietly(fd);
    }
    closedir(walk);
}

void remove_abandoned_drafts(store *models) {
    remove_unlocked(models->drafts, DRAFT_PREFIX);
}

store_status draft_publish(store *models, const draft *file, int directory, const char *name) {
    if (fsync(file->fd) != 0 || renameat(*file->directory, file->name, directory, name) != 0 ||
        fsync(directory) != 0)
        return store_fail_system(models, "put a file on disk");
    return STORE_OK;
}

void draft_discard(const draft *file) {
    if (file->fd < 0)
        return;
    unlinkat(*file->directory, file->name, 0);
    close(file->fd);
}

store_status publish_text(store *models, int directory, const char *name, const char *text) {
    draft file;
    store_status status = draft_begin(models, &models->drafts, &file);
    if (status == STORE_OK && !write_all(file.fd, text, strlen(text)))
        status = store_fail_system(models, "write a file");
    if (status == STORE_OK)
        status = draft_publish(models, &file, directory, name);
    draft_discard(&file);
    return status;
}

/* ---- Opening ---- */

static int open_directory(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || (mkdirat(parent, name, 0777) != 0 && errno != EEXIST))
        return fd;
    fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int above = fd >= 0 ? openat(fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (above >= 0)
        fsync(above); /* or a power cut could take the new directory, and all that is in it */
    close_quietly(above);
    return fd;
}

static int open_with_parents(const char *path) {
    char parent[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(parent, sizeof parent, "%.*s/", (int)(slash - path), path);
        close_quietly(open_directory(AT_FDCWD, parent));
    }
    return open_directory(AT_FDCWD, path);
}

/* STORE_NOT_FOUND for a directory that is no store yet. */
static store_status check_format(store *models) {
    char text[64];
    if (!read_text_file(models->root, FORMAT_FILE, text, sizeof text) && errno != EFBIG)
        return errno == ENOENT ? STORE_NOT_FOUND : store_fail_system(models, "read its format");
    if (strcmp(text, FORMAT_TEXT) == 0)
        return STORE_OK;
    return store_fail(models, STORE_FAILED, "its format is '%.*s', and this version reads '%.*s'",
                      (int)strcspn(text, "\n"), text, (int)strlen(FORMAT_TEXT) - 1, FORMAT_TEXT);
}

static bool has_moved(int fd, int parent, const char *name) {
    struct stat opened, named;
    if (fstatat(parent, name, &named, 0) != 0)
        return errno == ENOENT;
    return fstat(fd, &opened) == 0 && opened.st_ino != named.st_ino;
}

static bool mend_part(const store *models, int *part, const char *name) {
    if (*part >= 0 && !has_moved(*part, models->root, name))
        return false;
    int fd = open_directory(models->root, name);
    if (fd < 0)
        return false;
    close_quietly(*part);
    *part = fd;
    return true;
}

bool store_mend(store *models) {
    int *parts[] = {&models->shared, &models->states, &models->models, &models->names,
                    &models->drafts};
    const char *names[] = {SHARED_DIRECTORY, "states", MODELS_DIRECTORY, "names", "drafts"};
    bool mended = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        mended |= mend_part(models, parts[i], names[i]);
    return mended;
}

bool store_is_gone(const store *models) {
    return has_moved(models->root, AT_FDCWD, models->path);
}

static store_status open_parts(store *models) {
    store_mend(models);
    if (models->models < 0 || models->names < 0 || models->drafts < 0)
        return store_fail_system(models, "open its directories");
    return STORE_OK;
}

static store_status tidy(store *models, bool is_new) {
    int lock = -1;
    store_status status = store_lock(models, &lock);
    if (status != STORE_OK)
        return is_new ? status : STORE_OK; /* a store that is mounted read-only still serves */
    remove_abandoned_drafts(models);
    remove_unlocked(models->shared, "");
    if (is_new)
        status = publish_text(models, models->root, FORMAT_FILE, FORMAT_TEXT);
    close(lock);
    return status;
}

store_status store_open(store *out, const char *path, int64_t max_bytes) {
    *out = (store){.models = -1,
                   .names = -1,
                   .drafts = -1,
                   .shared = -1,
                   .states = -1,
                   .path = path,
                   .max_bytes = max_bytes,
                   .loans_lock = PTHREAD_MUTEX_INITIALIZER};
    out->root = open_with_parents(path);
    if (out->root < 0)
        return store_fail_system(out, "open its directory");
    store_status format = check_format(out);
    if (format != STORE_OK && format != STORE_NOT_FOUND)
        return format;
    store_status status = open_parts(out);
    return status == STORE_OK ? tidy(out, format == STORE_NOT_FOUND) : status;
}

void store_close(store *models) {
    remove_unlocked(models->shared, "");
    close_quietly(models->shared);
    close_quietly(models->states);
    close_quietly(models->root);
    close_quietly(models->models);
    close_quietly(models->names);
    close_quietly(models->drafts);
}
