#include "front/statistics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uv.h>

#include "common/files.h"
#include "common/support.h"

/* Other daemons may delete names unseen. Past this many, the one that ran longest ago is dropped.
 */
#define MOST_MODELS 16384

typedef struct model_counts {
    char reference[RX_MAX_NAME_LENGTH + 1]; /* first, so that a string can stand for the whole */
    uint64_t last_ms;                       /* since the epoch */
    uint64_t successes, failures;
    /* Sums of nanoseconds. All but `failed` are of the successes. */
    uint64_t succeeded, failed, queued, preparing, running, replying;
    TAILQ_ENTRY(model_counts) link;
} model_counts;

static int compare_references(const void *a, const void *b) {
    return strcmp(a, b);
}

static model_counts *find(const statistics *all, const char *reference) {
    model_counts *const *found = tfind(reference, &all->by_reference, compare_references);
    return found ? *found : NULL;
}

void statistics_open(statistics *out) {
    *out = (statistics){0};
    TAILQ_INIT(&out->by_age);
}

void statistics_close(statistics *all) {
    tdestroy(all->by_reference, free);
}

void statistics_forget(statistics *all, const char *reference) {
    model_counts *counts = find(all, reference);
    if (!counts)
        return;
    tdelete(counts, &all->by_reference, compare_references);
    TAILQ_REMOVE(&all->by_age, counts, link);
    all->count--;
    free(counts);
}

/* It is the first to be dropped, until a worker has found that there is such a model. */
static model_counts *add(statistics *all, const char *reference) {
    if (all->count == MOST_MODELS)
        statistics_forget(all, TAILQ_FIRST(&all->by_age)->reference);
    model_counts *counts = calloc(1, sizeof *counts);
    if (counts)
        snprintf(counts->reference, sizeof counts->reference, "%s", reference);
    if (!counts || !tsearch(counts, &all->by_reference, compare_references)) {
        free(counts);
        return NULL;
    }
    TAILQ_INSERT_HEAD(&all->by_age, counts, link);
    all->count++;
    return counts;
}

static void add_run(model_counts *counts, const job *run) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    counts->last_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NANOS_PER_MS;
    uint64_t nanos = uv_hrtime() - run->queued_at;
    if (run->answer->head.status != 200) {
        counts->failures++;
        counts->failed += nanos;
        return;
    }
    counts->successes++;
    counts->succeeded += nanos;
    counts->queued += run->started_at - run->queued_at;
    counts->preparing += (uint64_t)run->timing.preparing;
    counts->running += (uint64_t)run->timing.running;
    counts->replying += (uint64_t)run->timing.replying;
}

void statistics_count(statistics *all, const job *run, const char *asked_for) {
    const char *reference = *run->model ? run->model : asked_for;
    if (!reference || strlen(reference) > RX_MAX_NAME_LENGTH)
        return;
    if (run->answer->head.status == 404) {
        statistics_forget(all, reference);
        return;
    }
    model_counts *counts = find(all, reference);
    counts = counts ? counts : add(all, reference);
    if (!counts)
        return;
    add_run(counts, run);
    if (*run->model) {
        TAILQ_REMOVE(&all->by_age, counts, link);
        TAILQ_INSERT_TAIL(&all->by_age, counts, link);
    }
}

/* ---- The reply. cJSON has only doubles, which cannot hold sums of nanoseconds. ---- */

static void put_duration(FILE *out, const char *before, const char *name, uint64_t count,
                         uint64_t nanos) {
    fprintf(out, "%s\"%s\":{\"count\":%" PRIu64 ",\"ns\":%" PRIu64 "}", before, name, count, nanos);
}

static void put_computation(FILE *out, const model_counts *counts) {
    put_duration(out, ",", "compute_input", counts->successes, counts->preparing);
    put_duration(out, ",", "compute_infer", counts->successes, counts->running);
    put_duration(out, ",", "compute_output", counts->successes, counts->replying);
}

/* A batch is an axis like any other, so a request is one inference, in a batch of one. */
static void put_model(FILE *out, const char *reference, const model_counts *counts) {
    fprintf(out,
            "{\"name\":\"%s\",\"version\":\"" PROTOCOL_VERSION_OF_MODELS
            "\",\"last_inference\":%" PRIu64 ",\"inference_count\":%" PRIu64
            ",\"execution_count\":%" PRIu64 ",\"inference_stats\":",
            reference, counts->last_ms, counts->successes, counts->successes);
    put_duration(out, "{", "success", counts->successes, counts->succeeded);
    put_duration(out, ",", "fail", counts->failures, counts->failed);
    put_duration(out, ",", "queue", counts->successes, counts->queued);
    put_computation(out, counts);
    put_duration(out, ",", "cache_hit", 0, 0);
    put_duration(out, ",", "cache_miss", 0, 0);
    fputs("},\"batch_stats\":[", out);
    if (counts->successes) {
        fputs("{\"batch_size\":1", out);
        put_computation(out, counts);
        fputs("}", out);
    }
    fputs("],\"response_stats\":{},\"memory_usage\":[]}", out);
}

static void put_models(FILE *out, const statistics *all, FILE *references) {
    static const model_counts none;
    const char *separator = "";
    fputs("{\"model_stats\":[", out);
    for (char line[RX_MAX_NAME_LENGTH + 3]; fgets(line, sizeof line, references);) {
        bool is_optional = *line == STATISTICS_OPTIONAL_MARK;
        char *reference = line + is_optional;
        reference[strcspn(reference, "\n\"\\")] = '\0';
        const model_counts *counts = find(all, reference);
        if (!counts && is_optional)
            continue;
        fputs(separator, out);
        put_model(out, reference, counts ? counts : &none);
        separator = ",";
    }
    fputs("]}", out);
}

static FILE *open_payload(const payload *bytes) {
    if (!bytes->in_file)
        return fmemopen(bytes->size ? bytes->data : "", bytes->size, "r");
    int fd = fcntl(bytes->fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 ? fdopen(fd, "r") : NULL;
    if (!file)
        close_quietly(fd);
    return file;
}

void statistics_answer(const statistics *all, answer *out) {
    char *text = NULL;
    size_t size = 0;
    FILE *references = open_payload(&out->body);
    FILE *document = references ? open_memstream(&text, &size) : NULL;
    if (document)
        put_models(document, all, references);
    if (references)
        fclose(references);
    bool complete = document && !ferror(document);
    if (document && fclose(document) == 0 && complete)
        answer_bytes(out, 200, CONTENT_JSON, text, size);
    else
        answer_out_of_memory(out);
    free(text);
}
