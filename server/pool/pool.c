#include <inttypes.h>
#include <stdlib.h>

#include "common/files.h"
#include "common/log.h"
#include "pool/state.h"

/* A worker that could not even start is not tried again at once. */
#define RESTART_PAUSE_MS 500
/* How long a dismissed worker may take to exit. */
#define DISMISSAL_MS 5000

ledger *pool_ledger(const pool *workers) {
    return workers->ledger;
}

static void report_start(pool *workers, bool ok) {
    void (*started)(void *, bool) = workers->started;
    workers->started = NULL;
    if (started)
        started(workers->user, ok);
}

pool_figures pool_measure(const pool *workers) {
    pool_figures figures = {.batches = workers->batches};
    for (size_t i = 0; i < workers->slot_count; i++) {
        const process *worker = workers->slots[i].worker;
        figures.serving += worker && worker->state == PROCESS_SERVING;
        figures.busy += worker && worker->job;
    }
    for (int i = 0; i < LANE_COUNT; i++)
        figures.queued[i] = workers->queues[i].length;
    for (int i = 0; i < LOSS_COUNT; i++)
        figures.losses[i] = workers->losses[i];
    return figures;
}

/* ---- Giving out jobs ---- */

void finish_job(pool *workers, job *work) {
    if (work->flow)
        queue_leave(&workers->queues[work->lane], work, uv_hrtime());
    work->done(work);
}

static bool is_idle(const slot *place) {
    return place && place->worker && place->worker->state == PROCESS_SERVING && !place->worker->job;
}

static bool knows_model(const slot *place, uint64_t affinity) {
    for (size_t i = 0; affinity && i < REMEMBERED_MODELS; i++)
        if (place->models[i] == affinity)
            return true;
    return false;
}

/* One that knows the job's model, or else the one that worked last, whose caches are warmest. The
 * lane's spare is the last resort. */
static slot *choose_idle(pool *workers, const job *work) {
    slot *best = NULL;
    bool best_knows = false;
    for (int64_t i = 0; i < workers->settings->workers; i++) {
        slot *place = &workers->slots[i];
        /* Sharing a large model takes seconds, and only runs have nowhere else to go. */
        if (!is_idle(place) || (work->lane != LANE_RUN && place->worker->box->tidying))
            continue;
        bool knows = knows_model(place, work->affinity);
        if (!best || knows > best_knows ||
            (knows == best_knows && place->idle_since > best->idle_since)) {
            best = place;
            best_knows = knows;
        }
    }
    slot *spare = spare_of(workers, work->lane);
    return !best && is_idle(spare) ? spare : best;
}

/* If the worker turns out to be dead, the job goes on waiting. */
static void start_job(pool *workers, slot *place, job *work) {
    pool_figures load = pool_measure(workers);
    int64_t jobs = load.busy;
    for (lane which = 0; which < LANE_COUNT; which++)
        jobs += load.queued[which];
    if (work->affinity && !knows_model(place, work->affinity))
        place->models[place->model_count++ % REMEMBERED_MODELS] = work->affinity;
    if (start_batch(workers, place->worker, work, jobs) ||
        !process_give(place->worker, work, work->action,
                      jobs == 1 ? workers->settings->threads : 1))
        return;
    queue_start(&workers->queues[work->lane], work);
    count_batch(workers, work->lane == LANE_RUN);
}

/* Of the jobs that are next in their lanes and have a worker, the oldest. False if there is none.
 */
static bool start_next(pool *workers) {
    job *oldest = NULL;
    slot *chosen = NULL;
    for (lane which = 0; which < LANE_COUNT; which++) {
        job *work = queue_next(&workers->queues[which], uv_hrtime());
        slot *place = work ? choose_idle(workers, work) : NULL;
        if (place && (!oldest || work->queued_at < oldest->queued_at)) {
            oldest = work;
            chosen = place;
        }
    }
    if (oldest)
        start_job(workers, chosen, oldest);
    return oldest != NULL;
}

static void start_preview(pool *workers) {
    slot *spare = spare_of(workers, LANE_CHECK);
    queue *runs = &workers->queues[LANE_RUN];
    job *work = is_idle(spare) ? TAILQ_FIRST(&runs->jobs) : NULL;
    while (work && work->preview != PREVIEW_WANTED)
        work = TAILQ_NEXT(work, link);
    if (work && process_give(spare->worker, work,
                             work->answer->in_protocol ? "v2-preview" : "preview", 1)) {
        queue_remove(runs, work);
        work->preview = PREVIEW_UNDER_WAY;
    }
}

void dispatch(pool *workers) {
    while (start_next(workers))
        continue;
    start_preview(workers);
}

static void refuse_for_full_queue(const pool *workers, job *work) {
    answer_failure(work->answer, FAILURE_QUEUE_FULL,
                   "%" PRId64 " requests are already waiting, which is the limit (--max-queue)",
                   workers->settings->max_queue);
}

/* One model's crowd must not lock the others out. False if it is the newcomer that gets no place.
 */
static bool make_place(pool *workers, queue *line, job *newcomer) {
    if (line->length < workers->settings->max_queue)
        return true;
    job *loser = queue_choose_loser(line, newcomer);
    refuse_for_full_queue(workers, loser);
    if (loser == newcomer) {
        queue_leave(line, newcomer, uv_hrtime());
        return false;
    }
    queue_remove(line, loser);
    finish_job(workers, loser);
    return true;
}

bool pool_submit(pool *workers, job *work) {
    queue *line = &workers->queues[work->lane];
    if (!work->queued_at) /* else it has been waiting for its state */
        work->queued_at = uv_hrtime();
    if (workers->stopping) {
        answer_failure(work->answer, FAILURE_DRAINING, "the daemon is shutting down");
        return false;
    }
    if (!queue_join(line, work)) {
        answer_out_of_memory(work->answer);
        return false;
    }
    if (!make_place(workers, line, work))
        return false;
    queue_insert(line, work);
    dispatch(workers);
    keep_watch(workers);
    return true;
}

/* ---- Workers coming and going ---- */

static account *account_of(const slot *place) {
    return &place->pool->ledger->workers[place - place->pool->slots];
}

static void cancel(pool *workers, job *work) {
    answer_failure(work->answer, FAILURE_DRAINING,
                   "the daemon shut down before this request was done (--drain-timeout-ms)");
    finish_job(workers, work);
}

void wait_again(pool *workers, job *work) {
    if (workers->stopping) {
        cancel(workers, work);
        return;
    }
    payload_clear(&work->answer->body);
    work->answer->head = (answer_head){0};
    work->started_at = 0;
    queue_insert(&workers->queues[work->lane], work);
}

static void on_available(process *worker, job *finished) {
    slot *place = worker->owner;
    pool *workers = place->pool;
    place->idle_since = uv_hrtime();
    account_of(place)->reply = account_of(place)->state = 0;
    if (finished && finished->preview == PREVIEW_UNDER_WAY) {
        finished->preview = PREVIEW_OVER;
        finished->timeout_ms = worker->box->timeout_ms;
        wait_again(workers, finished);
    } else if (finished) {
        finish_job(workers, finished);
    }
    dispatch(workers);
    if (workers->started && pool_measure(workers).serving >= workers->settings->workers)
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
    if (worker->box->taken || !work->flow) {
        answer_failure(work->answer, FAILURE_WORKER_CRASHED,
                       "the worker ended (%s) while it served this request, and is being replaced",
                       how);
        finish_job(workers, work);
    } else {
        work->preview = PREVIEW_UNDECIDED;
        wait_again(workers, work);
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

static void on_ended(process *worker, const char *how) {
    slot *place = worker->owner;
    pool *workers = place->pool;
    bool was_killed = place->killed;
    *place = (slot){.pool = workers, .is_wanted = true};
    ledger_clear(workers->ledger, account_of(place));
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

void fill_slot(slot *place) {
    static const process_events events = {.available = on_available, .ended = on_ended};
    pool *workers = place->pool;
    process_account own = {workers->ledger_fd, (size_t)(place - workers->slots)};
    place->worker = process_start(workers->watch.loop, workers->settings, own, &events, place);
    if (!place->worker)
        note_failed_start(place);
}

/* ---- Start and stop ---- */

pool *pool_new(uv_loop_t *loop, const options *settings, void (*started)(void *user, bool ok),
               void *user) {
    size_t count = (size_t)settings->workers + SPARE_WORKERS;
    pool *workers = calloc(1, sizeof *workers + count * sizeof(slot));
    if (!workers)
        return NULL;
    *workers = (pool){.settings = settings, .started = started, .user = user, .slot_count = count};
    for (lane which = 0; which < LANE_COUNT; which++)
        queue_open(&workers->queues[which]);
    for (size_t i = 0; i < count; i++)
        workers->slots[i] = (slot){.pool = workers, .is_wanted = i < (size_t)settings->workers};
    workers->ledger =
        ledger_create(settings->max_memory_bytes, settings->workers, &workers->ledger_fd);
    if (!workers->ledger) {
        pool_free(workers);
        return NULL;
    }
    uv_timer_init(loop, &workers->watch);
    workers->watch.data = workers;
    return workers;
}

void pool_start(pool *workers) {
    for (size_t i = 0; i < workers->slot_count && !workers->stopping; i++)
        if (workers->slots[i].is_wanted)
            fill_slot(&workers->slots[i]);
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
        queue *line = &workers->queues[which];
        for (job *work; (work = TAILQ_FIRST(&line->jobs)) != NULL;) {
            queue_remove(line, work);
            cancel(workers, work);
        }
    }
    for (size_t i = 0; i < workers->slot_count; i++) {
        process *worker = workers->slots[i].worker;
        if (worker && worker->job)
            cancel(workers, process_kill(worker));
        else if (worker)
            process_dismiss(worker);
    }
    uv_timer_start(&workers->watch, kill_stragglers, DISMISSAL_MS, 0);
    close_if_empty(workers);
}

void pool_free(pool *workers) {
    for (lane which = 0; which < LANE_COUNT; which++)
        queue_close(&workers->queues[which]);
    ledger_unmap(workers->ledger);
    close_quietly(workers->ledger_fd);
    free(workers);
}
