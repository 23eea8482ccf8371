/* The watch over jobs that wait or run: their deadlines, and their clients. */
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/fields.h"
#include "pool/state.h"

/* Deadlines and disconnects are looked for at this interval, which costs a request nothing. */
#define WATCH_MS 25
/* The library stops between kernels by itself, and then the worker keeps its compiled models. */
#define DEADLINE_GRACE_MS 500
/* For the same reason, a job that may be nearly done outlives its client by a moment. */
#define DISCONNECT_GRACE_MS 250
/* Of a body that is too large for the heap, so much of either end is searched. */
#define WINDOW_BYTES ((size_t)64 << 10)

static int64_t ms_since(uint64_t nanos) {
    return (int64_t)((uv_hrtime() - nanos) / NANOS_PER_MS);
}

bool pool_client_has_gone(const job *work) {
    struct pollfd client = {.fd = work->client_socket, .events = POLLRDHUP};
    return poll(&client, 1, 0) > 0;
}

static void abort_job(slot *place, loss reason) {
    place->pool->losses[reason]++;
    place->killed = true;
    job *work = process_kill(place->worker);
    finish_job(place->pool, work);
}

static void answer_timeout(job *work, int64_t limit, const char *which) {
    answer_failure(work->answer, FAILURE_TIMEOUT,
                   "the request passed its time limit of %" PRId64 " ms %s", limit, which);
}

/* The daemon's limit is on the time in a worker. The request's own counts the queue too. */
static void watch_running(slot *place) {
    job *work = place->worker->job;
    int64_t limit = place->pool->settings->timeout_ms;
    int64_t own_limit = place->worker->box->timeout_ms;
    int64_t overdue = ms_since(work->started_at) - DEADLINE_GRACE_MS;
    if (overdue > limit) {
        answer_timeout(work, limit, "(--timeout-ms)");
        abort_job(place, LOSS_DEADLINE);
    } else if (overdue > 0 && own_limit > 0 &&
               ms_since(work->queued_at) - DEADLINE_GRACE_MS > own_limit) {
        answer_timeout(work, own_limit, "(timeout_ms)");
        abort_job(place, LOSS_DEADLINE);
    } else if (ms_since(work->started_at) > DISCONNECT_GRACE_MS && pool_client_has_gone(work)) {
        abort_job(place, LOSS_DISCONNECT);
    }
}

/* The word is in `timeout_ms`, and is the Open Inference Protocol's name for that. */
static bool mentions_timeout(const char *data, size_t size) {
    return size > 0 && memmem(data, size, "timeout", strlen("timeout"));
}

static bool window_mentions_timeout(const payload *body, size_t offset) {
    static char window[WINDOW_BYTES];
    ssize_t size = pread(body->fd, window, sizeof window, (off_t)offset);
    return size > 0 && mentions_timeout(window, (size_t)size);
}

/* A limit that this misses is found when the job's turn comes. */
static bool may_have_timeout(const job *work) {
    const payload *body = &work->body;
    rx_bytes fields = {work->fields.data, work->fields.size};
    if (mentions_timeout(fields.data, fields.size) || fields_header(fields, "Content-Encoding"))
        return true;
    if (!body->in_file)
        return mentions_timeout(body->data, body->size);
    return window_mentions_timeout(body, 0) ||
           (body->size > WINDOW_BYTES && window_mentions_timeout(body, body->size - WINDOW_BYTES));
}

static void call_for_help(pool *workers, job *work) {
    if (work->lane != LANE_RUN)
        spare_of(workers, work->lane)->is_wanted = true;
    else if (work->preview == PREVIEW_UNDECIDED)
        work->preview = may_have_timeout(work) ? PREVIEW_WANTED : PREVIEW_OVER;
    if (work->preview == PREVIEW_WANTED)
        spare_of(workers, LANE_CHECK)->is_wanted = true;
}

bool pool_has_waited_enough(const pool *workers, job *work) {
    int64_t limit = workers->settings->timeout_ms, waited = ms_since(work->queued_at);
    if (work->timeout_ms > 0 && waited >= work->timeout_ms)
        answer_timeout(work, work->timeout_ms, "(timeout_ms) in the queue");
    /* One job ahead, however slow, should not be enough to turn this one away. */
    else if (waited > 2 * (limit + DEADLINE_GRACE_MS))
        answer_failure(work->answer, FAILURE_NO_WORKER,
                       "no worker became free in twice the time limit of %" PRId64
                       " ms (--timeout-ms)",
                       limit);
    else
        return pool_client_has_gone(work);
    return true;
}

static void watch_queue(pool *workers, queue *line) {
    for (job *work = TAILQ_FIRST(&line->jobs), *next; work; work = next) {
        next = TAILQ_NEXT(work, link);
        if (ms_since(work->queued_at) < WATCH_MS)
            return;
        call_for_help(workers, work);
        if (pool_has_waited_enough(workers, work)) {
            queue_remove(line, work);
            finish_job(workers, work);
        }
    }
}

/* A job would have set the timer to watch again, so no worker is using its mailbox. */
static void on_rest(uv_timer_t *timer) {
    const pool *workers = timer->data;
    for (size_t i = 0; i < workers->slot_count; i++)
        if (workers->slots[i].worker)
            mailbox_empty(workers->slots[i].worker->box);
    malloc_trim(0);
}

static void on_watch(uv_timer_t *timer) {
    pool *workers = timer->data;
    dispatch(workers); /* a worker does not say when it has done tidying */
    bool needed = false;
    for (lane which = 0; which < LANE_COUNT; which++) {
        watch_queue(workers, &workers->queues[which]);
        needed |= workers->queues[which].length > 0;
    }
    dispatch(workers);
    for (size_t i = 0; i < workers->slot_count && !workers->stopping; i++) {
        slot *place = &workers->slots[i];
        needed |= place->worker ? place->worker->job != NULL : place->is_wanted;
        if (!place->worker && place->is_wanted && uv_hrtime() >= place->start_after)
            fill_slot(place);
        else if (place->worker && place->worker->job)
            watch_running(place);
    }
    if (!needed && !workers->stopping)
        uv_timer_start(timer, on_rest, REST_SECONDS * UINT64_C(1000), 0);
}

void keep_watch(pool *workers) {
    if (uv_timer_get_repeat(&workers->watch) == 0)
        uv_timer_start(&workers->watch, on_watch, WATCH_MS, WATCH_MS);
}
