#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *mapping) {
    const rx_bytes *content = mapping;
    munmap((void *)content->data, content->size);
}

static bool map_file(int file, rx_bytes *out_content) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return false;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return false;
    rx_bytes *mapping = defer(unmap, allocate(sizeof *mapping));
    *out_content = *mapping = (rx_bytes){data, (size_t)status.st_size};
    return true;
}

static bool read_stream(int file, rx_bytes *out_content) {
    buffer *content = buffer_new();
    char block[65536];
    ssize_t count;
    while ((count = read(file, block, sizeof block)) > 0)
        buffer_append(content, block, (size_t)count);
    *out_content = buffer_bytes(content);
    return count == 0;
}

bool try_read_file(const char *path, rx_bytes *out_content) {
    int file = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (file < 0)
        return false;
    bool done = map_file(file, out_content) || read_stream(file, out_content);
    int reason = errno;
    close(file);
    errno = reason;
    return done;
}

rx_bytes read_file(const char *path) {
    rx_bytes content;
    if (!try_read_file(path, &content))
        die("cannot read %s: %s", path, strerror(errno));
    return content;
}

rx_bytes line_of_file(const char *path, long long number) {
    struct stat status;
    rx_bytes content;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !try_read_file(path, &content) ||
        memchr(content.data, '\0', content.size < 16 ? content.size : 16))
        return (rx_bytes){0};
    const char *at = content.data, *end = at + content.size, *next;
    if (content.size >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    for (; (next = memchr(at, '\n', (size_t)(end - at))) != NULL && number > 1; number--)
        at = next + 1;
    return number == 1 ? (rx_bytes){at, (size_t)((next ? next : end) - at)} : (rx_bytes){0};
}

void expect_sparse_reading(rx_bytes content, bool sparse) {
    madvise((void *)content.data, content.size, sparse ? MADV_RANDOM : MADV_NORMAL);
}

static const char *resolved(const char *path) {
    char *real = realpath(path, NULL);
    return real ? defer(free, real) : NULL;
}

static const char *folder_of(const char *path) {
    return path ? dirname(formatted("%s", path)) : NULL;
}

static bool is_inside(const char *path, const char *folder) {
    const char *prefix = !folder ? NULL : same(folder, "/") ? folder : formatted("%s/", folder);
    return prefix && strncmp(path, prefix, strlen(prefix)) == 0;
}

bool read_file_beside(const char *model_path, const char *location, rx_bytes *out_content) {
    const char *folder = folder_of(model_path);
    const char *path = resolved(formatted("%s/%s", folder, location));
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    /* Download caches link both the model and its data into one other folder. */
    return (is_inside(path, resolved(folder)) ||
            is_inside(path, folder_of(resolved(model_path)))) &&
           try_read_file(path, out_content);
}

FILE *open_output(const char *path) {
    FILE *out = !path || same(path, "-") ? stdout : fopen(path, "wb");
    if (!out)
        die("cannot write %s: %s", path, strerror(errno));
    return out;
}

void close_output(FILE *out, const char *path) {
    bool is_standard = out == stdout;
    if (ferror(out) || (is_standard ? fflush(out) : fclose(out)) != 0)
        die("cannot write %s: %s", is_standard ? "the output" : path, strerror(errno));
}

void write_file(const char *path, rx_bytes content) {
    FILE *out = open_output(path);
    if (content.size)
        fwrite(content.data, 1, content.size, out);
    close_output(out, path);
}
