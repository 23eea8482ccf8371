#include "pool/queue.h"

#include <stdlib.h>

#include "common/support.h"

/* Beyond this many, flows without jobs are forgotten, and with them their cost. */
#define REMEMBERED_FLOWS 256
/* Low, so that a new flow is soon tried and measured. */
#define FIRST_COST_NANOS ((int64_t)NANOS_PER_MS)

typedef struct flow {
    uint64_t key;
    TAILQ_HEAD(flow_jobs, job) jobs; /* that wait */
    int64_t members, waiting, running;
    int64_t served; /* on the queue's clock, with the jobs that are running */
    int64_t cost;   /* of its last job */
    bool is_measured;
    uint64_t last_started_at;
    TAILQ_ENTRY(flow) link;
} flow;

void queue_open(queue *out) {
    *out = (queue){0};
    TAILQ_INIT(&out->jobs);
    TAILQ_INIT(&out->flows);
}

void queue_close(queue *line) {
    for (flow *each = TAILQ_FIRST(&line->flows), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
}

/* Takes the flow of that key out of the list, or else one that can be forgotten. */
static flow *take_flow(queue *line, uint64_t key) {
    flow *found = NULL, *each;
    TAILQ_FOREACH(each, &line->flows, link) {
        bool can_go = !found && each->members == 0 && line->flow_count >= REMEMBERED_FLOWS;
        if (each->key == key || can_go)
            found = each;
        if (each->key == key)
            break;
    }
    if (found) {
        TAILQ_REMOVE(&line->flows, found, link);
        line->flow_count--;
    }
    return found;
}

bool queue_join(queue *line, job *work) {
    flow *own = take_flow(line, work->share_key);
    if (!own || own->key != work->share_key) {
        free(own);
        own = malloc(sizeof *own);
        if (!own)
            return false;
        *own = (flow){.key = work->share_key, .cost = FIRST_COST_NANOS};
        TAILQ_INIT(&own->jobs);
    }
    TAILQ_INSERT_TAIL(&line->flows, own, link);
    line->flow_count++;
    own->members++;
    work->flow = own;
    return true;
}

/* Moves the clock on by `cost`, which `own` shares with the flows that wait, and at least up to the
 * one of these that has had the least. */
static void advance_clock(queue *line, const flow *own, int64_t cost) {
    int64_t sharers = 1, least = own->waiting ? own->served : INT64_MAX;
    const flow *each;
    TAILQ_FOREACH(each, &line->flows, link) {
        if (each != own && each->waiting) {
            sharers++;
            least = lesser(least, each->served);
        }
    }
    line->clock += greater(cost, 0) / sharers;
    /* With nobody waiting, a flow has taken nothing from others, and owes nothing. */
    line->clock = greater(line->clock, least == INT64_MAX ? own->served : least);
}

static void refund(job *work) {
    work->flow->served -= work->charged;
    work->flow->running--;
    work->charged = 0;
}

void queue_leave(queue *line, job *work, uint64_t now) {
    flow *own = work->flow;
    own->members--;
    if (!work->charged)
        return;
    own->cost = greater(1, (int64_t)(now - work->started_at));
    own->is_measured = true;
    int64_t surprise = own->cost - work->charged;
    refund(work);
    own->served += own->cost;
    advance_clock(line, own, surprise);
}

void queue_insert(queue *line, job *work) {
    flow *own = work->flow;
    if (work->charged)
        refund(work);
    if (own->waiting++ == 0)
        own->served = greater(own->served, line->clock);
    line->length++;
    job *younger = TAILQ_LAST(&line->jobs, queue_jobs);
    younger = younger && younger->queued_at > work->queued_at ? TAILQ_FIRST(&line->jobs) : NULL;
    while (younger && younger->queued_at <= work->queued_at)
        younger = TAILQ_NEXT(younger, link);
    if (younger)
        TAILQ_INSERT_BEFORE(younger, work, link);
    else
        TAILQ_INSERT_TAIL(&line->jobs, work, link);
    while (younger && younger->flow != own)
        younger = TAILQ_NEXT(younger, link);
    if (younger)
        TAILQ_INSERT_BEFORE(younger, work, flow_link);
    else
        TAILQ_INSERT_TAIL(&own->jobs, work, flow_link);
}

void queue_remove(queue *line, job *work) {
    TAILQ_REMOVE(&line->jobs, work, link);
    TAILQ_REMOVE(&work->flow->jobs, work, flow_link);
    work->flow->waiting--;
    line->length--;
}

int64_t queue_waiting_like(const job *work) {
    return work->flow->waiting;
}

int64_t queue_cost_of(const job *work) {
    return work->flow->is_measured ? work->flow->cost : 0;
}

/* A job that is still running shows that the flow costs at least as much as it has so far. */
static int64_t finish_of_next(const queue *line, const flow *own, uint64_t now) {
    int64_t so_far = own->running ? (int64_t)(now - own->last_started_at) : 0;
    return greater(own->served + greater(own->cost, so_far), line->clock);
}

job *queue_next(const queue *line, uint64_t now) {
    job *best = NULL;
    int64_t best_finish = 0;
    for (const flow *each = line->length ? TAILQ_FIRST(&line->flows) : NULL; each;
         each = TAILQ_NEXT(each, link)) {
        job *first = TAILQ_FIRST(&each->jobs);
        int64_t finish = finish_of_next(line, each, now);
        if (first && (!best || finish < best_finish ||
                      (finish == best_finish && first->queued_at < best->queued_at))) {
            best = first;
            best_finish = finish;
        }
    }
    return best;
}

void queue_start(queue *line, job *work) {
    flow *own = work->flow;
    queue_remove(line, work);
    work->charged = own->cost;
    own->served = greater(own->served + own->cost, line->clock);
    own->running++;
    own->last_started_at = work->started_at;
    advance_clock(line, own, own->cost);
}

job *queue_choose_loser(const queue *line, job *newcomer) {
    job *loser = newcomer;
    int64_t longest = newcomer->flow->waiting + 1;
    const flow *each;
    TAILQ_FOREACH(each, &line->flows, link) {
        if (each->waiting > longest) {
            longest = each->waiting;
            loser = TAILQ_LAST(&each->jobs, flow_jobs);
        }
    }
    return loser;
}
