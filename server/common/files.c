#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

bool write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static bool read_to_end(int fd, char *out, size_t capacity) {
    for (size_t done = 0; done < capacity;) {
        ssize_t got = read(fd, out + done, capacity - done);
        if (got == 0) {
            out[done] = '\0';
            return true;
        }
        if (got < 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    errno = EFBIG;
    return false;
}

bool read_text_file(int directory, const char *path, char *out, size_t capacity) {
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    bool complete = fd >= 0 && read_to_end(fd, out, capacity);
    close_quietly(fd);
    if (!complete)
        out[0] = '\0';
    return complete;
}

int create_sealed_memory(const char *name, size_t size) {
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    close_quietly(fd);
    return -1;
}

void *map_shared_memory(int fd, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void close_quietly(int fd) {
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}
