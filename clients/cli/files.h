#ifndef RELAXCTL_FILES_H
#define RELAXCTL_FILES_H

#include "support.h"

/* Maps a file where it can, so that only what is looked at is read. "-" is standard input.
 * False, with errno set, if it cannot be read. */
bool try_read_file(const char *path, rx_bytes *out_content);
rx_bytes read_file(const char *path);
/* Empty for what cannot be read a second time, is compressed, or is not UTF-8. */
rx_bytes line_of_file(const char *path, long long number);
/* Tells the system that most of what `try_read_file` gave will be skipped. */
void expect_sparse_reading(rx_bytes content, bool sparse);

/* Finds the file that a model names as its external data. False if there is none. A model must not
 * make us upload any file it likes, so one outside its folder counts as absent. */
bool read_file_beside(const char *model_path, const char *location, rx_bytes *out_content);

/* NULL and "-" are standard output. */
FILE *open_output(const char *path);
void close_output(FILE *out, const char *path);
void write_file(const char *path, rx_bytes content);

#endif
