/* JSON lines on standard error. A thread writes them, so that a slow or stuck reader costs lines,
 * which are counted, and never holds up a request. */
#ifndef RELAXD_LOG_H
#define RELAXD_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum log_level { LOG_INFO, LOG_ERROR } log_level;

typedef struct log_line {
    size_t length;
    char text[2048];
} log_line;

/* `what` is the value of --log. */
bool log_open(const char *what);
/* Waits a moment for the last lines to go out. */
void log_close(void);

/* False if lines of this level are not wanted; otherwise add fields and call log_end. */
bool log_begin(log_line *line, log_level level, const char *event);
/* `value` may hold any bytes, and is cut short if long. */
void log_text(log_line *line, const char *key, const char *value);
void log_number(log_line *line, const char *key, int64_t value);
void log_end(log_line *line);

/* A line with nothing but a message. */
void log_message(log_level level, const char *event, const char *message);

uint64_t log_dropped_lines(void);

#endif
