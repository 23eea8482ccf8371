/* Whole reads and writes, and files of shared memory. On failure errno says why. */
#ifndef RELAXD_FILES_H
#define RELAXD_FILES_H

#include <stdbool.h>
#include <stddef.h>

bool write_all(int fd, const void *data, size_t size);

/* Reads a file into `out` and terminates it; one that does not fit is EFBIG and leaves "". */
bool read_text_file(int directory, const char *path, char *out, size_t capacity);

/* A memfd whose size no process can change; -1 on failure. */
int create_sealed_memory(const char *name, size_t size);
/* For reading and writing. NULL on failure. */
void *map_shared_memory(int fd, size_t size);

/* Closes `fd`, if it is open, and keeps errno. */
void close_quietly(int fd);

#endif
