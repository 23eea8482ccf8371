#include "states/lending.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "common/fields.h"
#include "pool/pool.h"

/* The deadlines and clients of waiting jobs are looked at this often. */
#define WATCH_MS 25

/* ---- Waiting, and expiry ---- */

static bool is_in_use(const kept_state *kept) {
    return kept->holder || kept->is_mapped_for_writing;
}

static void stop_waiting(job *work) {
    kept_state *awaited = work->state.awaited;
    if (!awaited)
        return;
    awaited->waiting--;
    if (awaited->called == work)
        awaited->called = NULL;
    work->state.awaited = NULL;
    state_release(awaited);
}

static void submit_again(state_table *all, job *work) {
    work->state.awaited->called = work;
    work->started_at = 0;
    if (!pool_submit(all->workers, work))
        work->done(work);
}

static void attend_to(state_table *all, job *work) {
    const kept_state *awaited = work->state.awaited;
    bool is_its_turn = !awaited->is_listed || (!is_in_use(awaited) && !awaited->called);
    if (!is_its_turn && !pool_has_waited_enough(all->workers, work))
        return;
    TAILQ_REMOVE(&all->waiting, work, link);
    if (is_its_turn)
        submit_again(all, work);
    else
        work->done(work);
}

/* The milliseconds until the next one may expire, or -1. */
static int64_t expire(state_table *all) {
    int64_t limit = all->settings->state_idle_seconds * 1000;
    for (kept_state *oldest; (oldest = TAILQ_FIRST(&all->by_use)) != NULL;) {
        int64_t idle = (int64_t)((uv_hrtime() - oldest->used_at) / NANOS_PER_MS);
        if (idle < limit)
            return limit - idle;
        if (is_in_use(oldest) || oldest->waiting) {
            state_touch(oldest);
        } else {
            all->expired++;
            state_unlist(oldest);
        }
    }
    return -1;
}

static void on_timer(uv_timer_t *timer) {
    state_table *all = timer->data;
    for (job *work = TAILQ_FIRST(&all->waiting), *next; work; work = next) {
        next = TAILQ_NEXT(work, link);
        attend_to(all, work);
    }
    int64_t pause = expire(all);
    if (!TAILQ_EMPTY(&all->waiting))
        pause = WATCH_MS;
    if (pause >= 0)
        uv_timer_start(timer, on_timer, (uint64_t)pause, 0);
}

/* From the loop, since the pool may be walking its queues. */
static void look_soon(state_table *all) {
    uv_timer_start(&all->timer, on_timer, 0, 0);
}

void states_open(state_table *out, uv_loop_t *loop, const options *settings, pool *workers) {
    *out = (state_table){.settings = settings, .workers = workers, .ledger = pool_ledger(workers)};
    TAILQ_INIT(&out->by_use);
    TAILQ_INIT(&out->waiting);
    uv_timer_init(loop, &out->timer);
    out->timer.data = out;
}

void states_close(state_table *all) {
    uv_close((uv_handle_t *)&all->timer, NULL);
    for (job *work; (work = TAILQ_FIRST(&all->waiting)) != NULL;) {
        TAILQ_REMOVE(&all->waiting, work, link);
        answer_failure(work->answer, FAILURE_DRAINING, "the daemon is shutting down");
        work->done(work);
    }
    while (!TAILQ_EMPTY(&all->by_use))
        state_unlist(TAILQ_FIRST(&all->by_use));
}

/* ---- Petitions ---- */

__attribute__((format(printf, 3, 4))) static kept_state *refuse(job *work, failure kind,
                                                                const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(work->state.reason, sizeof work->state.reason, format, arguments);
    va_end(arguments);
    work->state.refusal = kind;
    return NULL;
}

static kept_state *queue_for(job *work, kept_state *wanted) {
    int64_t most = wanted->table->settings->max_queue;
    if (work->state.awaited != wanted && wanted->waiting >= most)
        return refuse(work, FAILURE_QUEUE_FULL,
                      "%" PRId64 " requests are already waiting for this state (--max-queue)",
                      most);
    state_retain(wanted);
    stop_waiting(work);
    work->state.awaited = wanted;
    work->state.must_wait = true;
    wanted->waiting++;
    return NULL;
}

/* What a balancer calls this daemon, if that is fit to be part of an id; otherwise NULL. */
static const char *replica_of(const job *work) {
    static const char safe[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    const char *name =
        fields_header((rx_bytes){work->fields.data, work->fields.size}, REPLICA_HEADER);
    return name && *name && strlen(name) <= MOST_REPLICA_LENGTH && !name[strspn(name, safe)] ? name
                                                                                             : NULL;
}

static bool is_of_another_replica(const job *work, const char *id) {
    const char *own = replica_of(work);
    size_t length = strcspn(id, ".");
    return own && id[length] && (strlen(own) != length || strncmp(own, id, length) != 0);
}

static kept_state *borrow(job *work, const petition *asked) {
    state_table *all = work->state.table;
    kept_state *found = state_find(all, asked->id, asked->is_sequence);
    if (!found && !asked->is_sequence && is_of_another_replica(work, asked->id))
        return refuse(work, FAILURE_UNKNOWN_STATE,
                      "the state is on another replica; so that the balancer "
                      "sees its id, put `state` first in the body, or in the query");
    if (!found)
        return refuse(work, FAILURE_UNKNOWN_STATE,
                      "%s, or it was idle for %" PRId64 " s (--state-idle-seconds)",
                      asked->is_sequence
                          ? "the sequence has had no `sequence_start`, or it has ended"
                          : "no state has this id: it was never made here, or was deleted",
                      all->settings->state_idle_seconds);
    /* A worker that was short of memory starts its order over. */
    if (found->holder == work)
        return found;
    if (is_in_use(found) || (found->waiting && found->called != work))
        return queue_for(work, found);
    if (asked->step >= 0 && asked->step != found->step)
        return refuse(work, FAILURE_WRONG_STEP,
                      "the state is at step %" PRId64 ", and the request expects %" PRId64,
                      found->step, asked->step);
    if (work->state.borrowed)
        return refuse(work, FAILURE_UNKNOWN_STATE, "the state was replaced during the request");
    work->state.borrowed = state_retain(found);
    work->state.use = asked->use;
    found->holder = work;
    stop_waiting(work);
    return found;
}

static bool choose_id(const job *work, char out[STATE_ID_SIZE]) {
    const char *replica = replica_of(work);
    if (replica)
        out += snprintf(out, MOST_REPLICA_LENGTH + 2, "%s.", replica);
    unsigned char secret[STATE_SECRET_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return false;
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(out + 2 * i, 3, "%02x", secret[i]);
    return true;
}

static kept_state *create(job *work, const petition *asked, grant *out) {
    state_table *all = work->state.table;
    state_release(work->state.made);
    work->state.made = NULL;
    bool replaces = asked->is_sequence && state_find(all, asked->id, true);
    if (all->count - replaces >= all->settings->max_states) {
        all->refused++;
        return refuse(work, FAILURE_TOO_MANY_STATES,
                      "the daemon has %" PRId64 " states, which is the limit (--max-states)",
                      all->settings->max_states);
    }
    kept_state *fresh =
        asked->is_sequence || choose_id(work, out->id) ? state_new(all, asked->size) : NULL;
    if (!fresh)
        return refuse(work, FAILURE_OVERLOADED,
                      "the system has no memory or file descriptor for a state");
    state_key(asked->is_sequence ? asked->id : out->id, asked->is_sequence, fresh->key);
    snprintf(fresh->model_id, sizeof fresh->model_id, "%s", asked->model_id);
    fresh->step = asked->step;
    work->state.made = fresh;
    work->state.use = asked->use;
    return fresh;
}

kept_state *states_grant(job *work, const petition *asked, grant *out) {
    kept_state *lent =
        asked->kind == PETITION_CREATE ? create(work, asked, out) : borrow(work, asked);
    if (!lent)
        return NULL;
    out->serial = lent->serial;
    out->size = lent->size;
    out->step = lent->step;
    lent->is_mapped_for_writing = true;
    return state_retain(lent);
}

void states_take_back(kept_state *lent) {
    if (!lent)
        return;
    lent->is_mapped_for_writing = false;
    state_measure(lent);
    if (lent->waiting)
        look_soon(lent->table);
    state_release(lent);
}

/* ---- The end of a job ---- */

bool states_make_wait(job *work) {
    state_table *all = work->state.table;
    bool waits = work->state.must_wait && work->state.has_receipt;
    work->state.must_wait = work->state.has_receipt = false;
    if (!waits)
        return false;
    payload_clear(&work->answer->body);
    work->answer->head = (answer_head){0};
    TAILQ_INSERT_TAIL(&all->waiting, work, link);
    look_soon(all);
    return true;
}

void states_explain(job *work) {
    if (*work->state.reason && work->answer->head.status != 0)
        answer_failure(work->answer, work->state.refusal, "%s", work->state.reason);
}

static void commit(job *work, kept_state *kept) {
    kept->tensor_bytes = work->state.tensor_bytes;
    kept->step += work->state.use != RX_STATE_READ;
    if (kept == work->state.made && !state_list(kept))
        answer_out_of_memory(work->answer);
    if (work->state.use == RX_STATE_FINISH)
        state_unlist(kept);
}

void states_settle(job *work) {
    kept_state *borrowed = work->state.borrowed, *made = work->state.made;
    if (!borrowed && !made && !work->state.awaited)
        return;
    if (work->answer->head.status == 200 && pool_client_has_gone(work))
        work->answer->head.status = 0;
    if (work->answer->head.status == 200 && (made || borrowed))
        commit(work, made ? made : borrowed);
    if (borrowed) {
        borrowed->holder = NULL;
        state_touch(borrowed);
    }
    state_release(borrowed);
    state_release(made);
    stop_waiting(work);
    look_soon(work->state.table);
    work->state = (state_claim){.table = work->state.table};
}
