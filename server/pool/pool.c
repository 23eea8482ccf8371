#include "pool/pool.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>

#include "common/log.h"
#include "pool/process.h"

/* Deadlines and disconnects are looked for at this interval, which costs a request nothing. */
#define WATCH_MS 25
/* The library stops between kernels by itself, and then the worker keeps its compiled models. */
#define DEADLINE_GRACE_MS 500
/* For the same reason, a job that may be nearly done outlives its client by a moment. */
#define DISCONNECT_GRACE_MS 250
/* A worker that could not even start is not tried again at once. */
#define RESTART_PAUSE_MS 500
/* How long a dismissed worker may take to exit. */
#define DISMISSAL_MS 5000
#define REMEMBERED_MODELS 16

/* A place for a worker, which is filled again whenever its process ends. */
typedef struct slot {
    pool *pool;
    process *worker;
    bool killed; /* by us, so that its end is no crash */
    uint64_t start_after;
    uint64_t idle_since;
    uint64_t models[REMEMBERED_MODELS]; /* affinities of its latest jobs */
    size_t model_count;
} slot;

struct pool {
    const options *settings;
    uv_timer_t watch;
    TAILQ_HEAD(, job) queues[LANE_COUNT];
    int64_t queued[LANE_COUNT];
    uint64_t losses[LOSS_COUNT];
    void (*started)(void *user, bool ok); /* NULL once called */
    void *user;
    bool stopping;
    size_t slot_count; /* includes the spare, which is the last, once that is wanted */
    slot slots[];
};

static void on_watch(uv_timer_t *timer);

static uint64_t ms_since(uint64_t nanos) {
    return (uv_hrtime() - nanos) / NANOS_PER_MS;
}

static void keep_watch(pool *workers) {
    if (uv_timer_get_repeat(&workers->watch) == 0)
        uv_timer_start(&workers->watch, on_watch, WATCH_MS, WATCH_MS);
}

static void report_start(pool *workers, bool ok) {
    void (*started)(void *, bool) = workers->started;
    workers->started = NULL;
    if (started)
        started(workers->user, ok);
}

pool_figures pool_measure(const pool *workers) {
    pool_figures figures = {0};
    for (size_t i = 0; i < workers->slot_count; i++) {
        const process *worker = workers->slots[i].worker;
        figures.serving += worker && worker->state == PROCESS_SERVING;
        figures.busy += worker && worker->job;
    }
    for (int i = 0; i < LANE_COUNT; i++)
        figures.queued[i] = workers->queued[i];
    for (int i = 0; i < LOSS_COUNT; i++)
        figures.losses[i] = workers->losses[i];
    return figures;
}

/* ---- Giving out jobs ---- */

static void dequeue(pool *workers, job *work) {
    TAILQ_REMOVE(&workers->queues[work->lane], work, link);
    workers->queued[work->lane]--;
}

static bool knows_model(const slot *place, uint64_t affinity) {
    for (size_t i = 0; affinity && i < REMEMBERED_MODELS; i++)
        if (place->models[i] == affinity)
            return true;
    return false;
}

/* One that knows the job's model, or else the one that worked last, whose caches are warmest. */
static slot *choose_idle(pool *workers, const job *work) {
    size_t eligible =
        work->lane == LANE_CHECK ? workers->slot_count : (size_t)workers->settings->workers;
    slot *best = NULL;
    bool best_knows = false;
    for (size_t i = 0; i < eligible; i++) {
        slot *place = &workers->slots[i];
        if (!place->worker || place->worker->state != PROCESS_SERVING || place->worker->job)
            continue;
        if (best && i == (size_t)workers->settings->workers)
            break; /* the spare is the last resort */
        bool knows = knows_model(place, work->affinity);
        if (!best || knows > best_knows ||
            (knows == best_knows && place->idle_since > best->idle_since)) {
            best = place;
            best_knows = knows;
        }
    }
    return best;
}

/* False if the job must wait. True means progress: it has started, or a dead worker was found. */
static bool try_to_start(pool *workers, job *work) {
    slot *place = work ? choose_idle(workers, work) : NULL;
    if (!place)
        return false;
    pool_figures load = pool_measure(workers);
    bool alone = load.busy + load.queued[LANE_CHECK] + load.queued[LANE_RUN] == 1;
    work->started_at = uv_hrtime();
    if (process_give(place->worker, work, alone ? workers->settings->threads : 1)) {
        dequeue(workers, work);
        if (work->affinity && !knows_model(place, work->affinity))
            place->models[place->model_count++ % REMEMBERED_MODELS] = work->affinity;
    }
    return true;
}

static void dispatch(pool *workers) {
    for (bool progress = true; progress;) {
        job *check = TAILQ_FIRST(&workers->queues[LANE_CHECK]);
        job *run = TAILQ_FIRST(&workers->queues[LANE_RUN]);
        bool run_is_older = run && (!check || run->queued_at < check->queued_at);
        progress = (run_is_older && try_to_start(workers, run)) || try_to_start(workers, check);
    }
}

bool pool_submit(pool *workers, job *work) {
    if (workers->stopping) {
        answer_failure(work->answer, FAILURE_DRAINING, "the daemon is shutting down");
        return false;
    }
    if (workers->queued[work->lane] >= workers->settings->max_queue) {
        answer_failure(work->answer, FAILURE_QUEUE_FULL,
                       "%" PRId64 " requests are already waiting, which is the limit (--max-queue)",
                       workers->settings->max_queue);
        return false;
    }
    work->queued_at = uv_hrtime();
    TAILQ_INSERT_TAIL(&workers->queues[work->lane], work, link);
    workers->queued[work->lane]++;
    dispatch(workers);
    keep_watch(workers);
    return true;
}

/* ---- Workers coming and going ---- */

static void on_available(process *worker, job *finished) {
    slot *place = worker->owner;
    pool *workers = place->pool;
    place->idle_since = uv_hrtime();
    dispatch(workers);
    if (finished)
        finished->done(finished);
    else if (pool_measure(workers).serving >= workers->settings->workers)
        report_start(workers, true);
}

static void log_loss(const process *worker, const char *how) {
    log_line line;
    if (log_begin(&line, LOG_ERROR, "worker-ended")) {
        log_number(&line, "worker", worker->handle.pid);
        log_text(&line, "message", how);
        log_end(&line);
    }
}

static void settle_orphan(pool *workers, const process *worker, const char *how) {
    job *work = worker->job;
    if (worker->box->taken) {
        answer_failure(work->answer, FAILURE_WORKER_CRASHED,
                       "the worker ended (%s) while it served this request, and is being replaced",
                       how);
        work->done(work);
    } else {
        work->started_at = 0;
        TAILQ_INSERT_HEAD(&workers->queues[work->lane], work, link);
        workers->queued[work->lane]++;
    }
}

static void close_if_empty(pool *workers) {
    for (size_t i = 0; i < workers->slot_count; i++)
        if (workers->slots[i].worker)
            return;
    uv_close((uv_handle_t *)&workers->watch, NULL);
}

static void note_failed_start(slot *place) {
    place->start_after = uv_hrtime() + RESTART_PAUSE_MS * NANOS_PER_MS;
    report_start(place->pool, false);
}

static void fill_slot(slot *place);

static void on_ended(process *worker, const char *how) {
    slot *place = worker->owner;
    pool *workers = place->pool;
    bool was_killed = place->killed;
    *place = (slot){.pool = workers};
    if (workers->stopping) {
        close_if_empty(workers);
        return;
    }
    workers->losses[LOSS_CRASH] += !was_killed;
    log_loss(worker, how);
    if (worker->job)
        settle_orphan(workers, worker, how);
    keep_watch(workers);
    dispatch(workers);
    if (worker->has_served)
        fill_slot(place);
    else
        note_failed_start(place);
}

static void fill_slot(slot *place) {
    static const process_events events = {.available = on_available, .ended = on_ended};
    pool *workers = place->pool;
    place->worker = process_start(workers->watch.loop, workers->settings, &events, place);
    if (!place->worker)
        note_failed_start(place);
}

/* ---- The watch ---- */

static bool client_has_gone(const job *work) {
    struct pollfd client = {.fd = work->client_socket, .events = POLLRDHUP};
    return poll(&client, 1, 0) > 0;
}

static void abort_job(slot *place, loss reason) {
    place->pool->losses[reason]++;
    place->killed = true;
    job *work = process_kill(place->worker);
    work->done(work);
}

static void watch_running(slot *place) {
    job *work = place->worker->job;
    int64_t limit = place->pool->settings->timeout_ms;
    int64_t own_limit = place->worker->box->timeout_ms;
    bool has_own = own_limit > 0 && own_limit < limit;
    limit = has_own ? own_limit : limit;
    uint64_t elapsed = ms_since(work->started_at);
    if (elapsed > (uint64_t)limit + DEADLINE_GRACE_MS) {
        answer_failure(work->answer, FAILURE_TIMEOUT,
                       "the request passed its time limit of %" PRId64 " ms (%s)", limit,
                       has_own ? "timeout_ms" : "--timeout-ms");
        abort_job(place, LOSS_DEADLINE);
    } else if (elapsed > DISCONNECT_GRACE_MS && client_has_gone(work)) {
        abort_job(place, LOSS_DISCONNECT);
    }
}

static void watch_queue(pool *workers, lane which) {
    int64_t limit = workers->settings->timeout_ms;
    job *next = NULL;
    for (job *work = TAILQ_FIRST(&workers->queues[which]); work; work = next) {
        next = TAILQ_NEXT(work, link);
        uint64_t waited = ms_since(work->queued_at);
        if (waited < WATCH_MS)
            return;
        if (which == LANE_CHECK)
            workers->slot_count = (size_t)workers->settings->workers + 1;
        /* One job ahead, however slow, should not be enough to turn this one away. */
        if (waited > 2 * ((uint64_t)limit + DEADLINE_GRACE_MS))
            answer_failure(work->answer, FAILURE_NO_WORKER,
                           "no worker became free in twice the time limit of %" PRId64
                           " ms (--timeout-ms)",
                           limit);
        else if (!client_has_gone(work))
            continue;
        dequeue(workers, work);
        work->done(work);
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
    for (lane which = 0; which < LANE_COUNT; which++)
        watch_queue(workers, which);
    bool needed = workers->queued[LANE_CHECK] || workers->queued[LANE_RUN];
    for (size_t i = 0; i < workers->slot_count && !workers->stopping; i++) {
        slot *place = &workers->slots[i];
        needed |= !place->worker || place->worker->job;
        if (!place->worker && uv_hrtime() >= place->start_after)
            fill_slot(place);
        else if (place->worker && place->worker->job)
            watch_running(place);
    }
    if (!needed && !workers->stopping)
        uv_timer_start(timer, on_rest, REST_SECONDS * UINT64_C(1000), 0);
}

/* ---- Start and stop ---- */

pool *pool_new(uv_loop_t *loop, const options *settings, void (*started)(void *user, bool ok),
               void *user) {
    size_t regular = (size_t)settings->workers;
    pool *workers = calloc(1, sizeof *workers + (regular + 1) * sizeof(slot));
    if (!workers)
        return NULL;
    *workers =
        (pool){.settings = settings, .started = started, .user = user, .slot_count = regular};
    for (lane which = 0; which < LANE_COUNT; which++)
        TAILQ_INIT(&workers->queues[which]);
    for (size_t i = 0; i <= regular; i++)
        workers->slots[i].pool = workers;
    uv_timer_init(loop, &workers->watch);
    workers->watch.data = workers;
    return workers;
}

void pool_start(pool *workers) {
    for (size_t i = 0; i < workers->slot_count && !workers->stopping; i++)
        fill_slot(&workers->slots[i]);
}

static void cancel(job *work) {
    answer_failure(work->answer, FAILURE_DRAINING,
                   "the daemon shut down before this request was done (--drain-timeout-ms)");
    work->done(work);
}

static void kill_stragglers(uv_timer_t *timer) {
    pool *workers = timer->data;
    for (size_t i = 0; i < workers->slot_count; i++)
        if (workers->slots[i].worker)
            process_kill(workers->slots[i].worker);
}

void pool_stop(pool *workers) {
    workers->stopping = true;
    workers->started = NULL;
    for (lane which = 0; which < LANE_COUNT; which++) {
        while (!TAILQ_EMPTY(&workers->queues[which])) {
            job *work = TAILQ_FIRST(&workers->queues[which]);
            dequeue(workers, work);
            cancel(work);
        }
    }
    for (size_t i = 0; i < workers->slot_count; i++) {
        process *worker = workers->slots[i].worker;
        if (worker && worker->job)
            cancel(process_kill(worker));
        else if (worker)
            process_dismiss(worker);
    }
    uv_timer_start(&workers->watch, kill_stragglers, DISMISSAL_MS, 0);
    close_if_empty(workers);
}

void pool_free(pool *workers) {
    free(workers);
}
