/* Runs of one stored model that are waiting anyway go to a worker as one job, the carrier. The
 * worker decides whether they can be joined. Whatever befalls the carrier, its runs just wait
 * again, and are then served one by one. */
#include <stdlib.h>
#include <string.h>

#include "common/batch.h"
#include "common/support.h"
#include "pool/state.h"
#include "relax/joining.h"

/* A batch keeps its worker from other models, so it may be expected to take only this long. */
#define LONGEST_BATCH_NANOS (25 * (int64_t)NANOS_PER_MS)

typedef struct carrier {
    job work;
    answer answer;
    pool *workers;
    job *runs[LARGEST_BATCH];
    size_t count;
} carrier;

static bool may_join(const job *work) {
    return work->affinity && work->kinship != RX_KINSHIP_NONE && !work->body.in_file &&
           (strcmp(work->action, "run") == 0 || strcmp(work->action, "v2-infer") == 0);
}

/* Workers that are idle too get their share. */
static size_t room_in_batch(const pool *workers, const job *first) {
    pool_figures load = pool_measure(workers);
    int64_t idle = greater(1, lesser(load.serving, workers->settings->workers) - load.busy);
    int64_t cost = queue_cost_of(first);
    int64_t share = (queue_waiting_like(first) + idle - 1) / idle;
    return (size_t)lesser(lesser(share, LARGEST_BATCH), cost ? LONGEST_BATCH_NANOS / cost : 1);
}

static size_t choose_runs(const pool *workers, job *first, job **out_runs) {
    size_t room = may_join(first) ? room_in_batch(workers, first) : 0, count = 0, bytes = 0;
    for (job *run = first; run && count < room; run = TAILQ_NEXT(run, flow_link)) {
        size_t size = sizeof(order) + run->fields.size + run->body.size;
        if (run->kinship != first->kinship || !may_join(run) || bytes + size > PAYLOAD_HEAP_BYTES)
            continue;
        bytes += size;
        out_runs[count++] = run;
    }
    return count;
}

static bool pack(carrier *batch) {
    payload *body = &batch->work.body;
    for (size_t i = 0; i < batch->count; i++) {
        const job *run = batch->runs[i];
        order own = process_order_for(run, run->action, 1);
        if (!payload_append(body, &own, sizeof own) ||
            !payload_append(body, run->fields.data, run->fields.size) ||
            !payload_append(body, run->body.data, run->body.size))
            return false;
    }
    return true;
}

/* False if the run has to wait again. */
static bool take_answer(job *run, rx_bytes *rest) {
    batch_answer own;
    const void *record = batch_take(rest, sizeof own);
    run->kinship = RX_KINSHIP_NONE;
    if (!record)
        return false;
    memcpy(&own, record, sizeof own);
    const void *body = batch_take(rest, own.body_size);
    if (!body || !process_accepts(&own.head, own.model)) {
        run->kinship = own.kinship ? own.kinship : RX_KINSHIP_NONE;
        return false;
    }
    run->answer->head = own.head;
    run->timing = own.timing;
    memcpy(run->model, own.model, sizeof run->model);
    if (!payload_append(&run->answer->body, body, own.body_size))
        answer_out_of_memory(run->answer);
    return true;
}

static void free_carrier(carrier *batch) {
    payload_clear(&batch->work.body);
    payload_clear(&batch->answer.body);
    free(batch);
}

static void on_carrier_done(job *finished) {
    carrier *batch = finished->owner;
    pool *workers = batch->workers;
    const payload *body = &batch->answer.body;
    bool is_whole = batch->answer.head.status == 200 && !body->in_file;
    rx_bytes rest = {body->data, is_whole ? body->size : 0};
    uint64_t each = (uv_hrtime() - finished->started_at) / batch->count;
    size_t answered = 0;
    for (size_t i = 0; i < batch->count; i++) {
        job *run = batch->runs[i];
        bool was_kin = run->kinship != 0;
        if (take_answer(run, &rest)) {
            answered++;
            queue_leave(&workers->queues[LANE_RUN], run, run->started_at + each);
            run->done(run);
        } else {
            /* No run is sent back twice. */
            run->kinship = was_kin ? RX_KINSHIP_NONE : run->kinship;
            wait_again(workers, run);
        }
    }
    count_batch(workers, answered);
    free_carrier(batch);
}

bool start_batch(pool *workers, process *worker, job *first, int64_t job_count) {
    job *runs[LARGEST_BATCH];
    size_t count = choose_runs(workers, first, runs);
    carrier *batch = count > 1 ? calloc(1, sizeof *batch) : NULL;
    if (!batch)
        return false;
    *batch = (carrier){.workers = workers, .count = count};
    memcpy(batch->runs, runs, count * sizeof(job *));
    batch->work = (job){BATCH_ACTION,
                        "",
                        LANE_RUN,
                        .client_socket = -1,
                        .answer = &batch->answer,
                        .done = on_carrier_done,
                        .owner = batch,
                        .queued_at = uv_hrtime()};
    int64_t threads = job_count == (int64_t)count ? workers->settings->threads : 1;
    if (!pack(batch) || !process_give(worker, &batch->work, BATCH_ACTION, threads)) {
        free_carrier(batch);
        return worker->state != PROCESS_SERVING;
    }
    for (size_t i = 0; i < count; i++) {
        runs[i]->started_at = batch->work.started_at;
        runs[i]->worker_pid = batch->work.worker_pid;
        queue_start(&workers->queues[LANE_RUN], runs[i]);
    }
    return true;
}

void count_batch(pool *workers, size_t size) {
    batch_sizes *sizes = &workers->batches;
    for (size_t i = 0; size > 0 && i < COUNT_OF(sizes->at_most); i++)
        sizes->at_most[i] += size <= (size_t)1 << i;
    sizes->runs += size;
}
