#include "common/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"
#include "common/support.h"

#define BATCH_BYTES ((size_t)1 << 20)
/* The writer rests this long between batches, so that a busy daemon seldom has to wake it. */
#define BATCH_MICROSECONDS 20000
#define VALUE_BYTES 256

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t writer;
    bool open;
    log_level least;
    char batches[2][BATCH_BYTES]; /* one fills while the other is written */
    int filling;
    size_t filled;
    uint64_t dropped;
} sink;

static void *write_batches(void *unused) {
    (void)unused;
    for (bool open = true; open;) {
        pthread_mutex_lock(&sink.mutex);
        while (sink.open && sink.filled == 0)
            pthread_cond_wait(&sink.changed, &sink.mutex);
        const char *batch = sink.batches[sink.filling];
        size_t size = sink.filled;
        sink.filling = !sink.filling;
        sink.filled = 0;
        open = sink.open;
        pthread_mutex_unlock(&sink.mutex);

        write_all(STDERR_FILENO, batch, size);
        if (open)
            usleep(BATCH_MICROSECONDS);
    }
    return NULL;
}

bool log_open(const char *what) {
    if (strcmp(what, "off") == 0)
        return true;
    if (strcmp(what, "requests") != 0 && strcmp(what, "errors") != 0)
        return complain("--log takes requests, errors or off, not '%s'", what);
    sink.least = strcmp(what, "errors") == 0 ? LOG_ERROR : LOG_INFO;
    pthread_mutex_init(&sink.mutex, NULL);
    pthread_cond_init(&sink.changed, NULL);
    sink.open = true;
    if (pthread_create(&sink.writer, NULL, write_batches, NULL) == 0)
        return true;
    sink.open = false;
    return complain("cannot start the thread that writes the log");
}

void log_close(void) {
    if (!sink.open)
        return;
    pthread_mutex_lock(&sink.mutex);
    sink.open = false;
    pthread_cond_signal(&sink.changed);
    pthread_mutex_unlock(&sink.mutex);
    struct timespec patience;
    clock_gettime(CLOCK_REALTIME, &patience);
    patience.tv_sec += 1;
    pthread_timedjoin_np(sink.writer, NULL, &patience);
}

/* A field that does not fit is left out, so the line stays valid JSON. */
static void add_field(log_line *line, const char *key, const char *json) {
    size_t room = sizeof line->text - sizeof "}\n" - line->length;
    size_t size = (size_t)snprintf(line->text + line->length, room, ",\"%s\":%s", key, json);
    line->length += size < room ? size : 0;
}

bool log_begin(log_line *line, log_level level, const char *event) {
    if (!sink.open || level < sink.least)
        return false;
    struct timespec now;
    struct tm calendar;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &calendar));
    line->length = (size_t)snprintf(
        line->text, sizeof line->text, "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\",\"event\":\"%s\"",
        seconds, now.tv_nsec / 1000000, level == LOG_ERROR ? "error" : "info", event);
    return true;
}

void log_text(log_line *line, const char *key, const char *value) {
    char printable[VALUE_BYTES];
    make_printable(printable, sizeof printable, value);
    char json[2 * sizeof printable + sizeof "\"\""];
    char *end = json;
    *end++ = '"';
    for (const char *c = printable; *c; c++) {
        if (*c == '"' || *c == '\\')
            *end++ = '\\';
        *end++ = *c;
    }
    memcpy(end, "\"", sizeof "\"");
    add_field(line, key, json);
}

void log_number(log_line *line, const char *key, int64_t value) {
    char json[24];
    snprintf(json, sizeof json, "%" PRId64, value);
    add_field(line, key, json);
}

void log_end(log_line *line) {
    line->text[line->length++] = '}';
    line->text[line->length++] = '\n';
    pthread_mutex_lock(&sink.mutex);
    if (sink.filled + line->length <= BATCH_BYTES) {
        memcpy(sink.batches[sink.filling] + sink.filled, line->text, line->length);
        sink.filled += line->length;
    } else {
        sink.dropped++;
    }
    pthread_mutex_unlock(&sink.mutex);
    pthread_cond_signal(&sink.changed);
}

void log_message(log_level level, const char *event, const char *message) {
    log_line line;
    if (log_begin(&line, level, event)) {
        log_text(&line, "message", message);
        log_end(&line);
    }
}

uint64_t log_dropped_lines(void) {
    return sink.dropped;
}
