/* The thread pool.
 *
 * Each thread starts on its own consecutive share of the tasks, so that it meets the data it left
 * in its cache, and then helps with the other shares. The caller never waits for a worker that has
 * not begun: on a busy machine it simply does all the work itself. */
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "kernels/cpu/counts.h"
#include "kernels/cpu/cpu.h"

/* Longer than the gap between two operators, and far shorter than that between two requests. */
#define SPIN_NANOS 200000
#define SPINS_BETWEEN_YIELDS 256
#define WORKER_STACK_BYTES ((size_t)1 << 20)
/* A task of this many elements takes some microseconds, which hides the cost of handing it out. */
#define ELEMENTS_PER_TASK 16384

typedef struct worker {
    _Alignas(RX_ALIGNMENT) _Atomic int64_t next_task;
    int64_t end_task;

    _Alignas(RX_ALIGNMENT) atomic_bool called;
    atomic_bool asleep;
    sem_t alarm;
    pthread_t thread;
    rx_threads *pool;
} worker;

struct rx_threads {
    worker workers[RX_MAX_THREADS]; /* the first stands for the caller */
    int started;                    /* workers with a thread, which follow the first */

    /* The job. It changes only while it is closed and nobody is inside. */
    rx_task *task;
    void *argument;
    int thread_count;

    atomic_bool open, stopping;
    atomic_int inside;

    atomic_bool failed; /* whoever sets it fills `failure` */
    rx_failure failure;
};

static void spin(unsigned turn) {
    if (turn % SPINS_BETWEEN_YIELDS == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef struct shift {
    rx_threads *pool;
    int thread;
} shift;

static void take_tasks(void *argument) {
    rx_threads *pool = ((const shift *)argument)->pool;
    int thread = ((const shift *)argument)->thread;
    for (int i = 0; i < pool->thread_count; i++) {
        worker *owner = &pool->workers[(thread + i) % pool->thread_count];
        for (int64_t index; (index = atomic_fetch_add(&owner->next_task, 1)) < owner->end_task;)
            pool->task(pool->argument, index, thread);
    }
}

/* No throw leaves a task: on a worker it would have nowhere to land, and on the caller it would
 * take the job away from under the others. The caller throws it once they are all out. */
static void run_tasks(rx_threads *pool, int thread) {
    rx_failure failure;
    if (!rx_guard(take_tasks, &(shift){pool, thread}, &failure) &&
        !atomic_exchange(&pool->failed, true))
        pool->failure = failure;
}

static void sleep_unless_called(worker *self) {
    atomic_store(&self->asleep, true);
    /* Whoever clears `asleep` owes the alarm, unless it is the sleeper. */
    if (atomic_load(&self->called) && atomic_exchange(&self->asleep, false))
        return;
    while (sem_wait(&self->alarm) != 0)
        continue;
}

static void await_call(worker *self) {
    int64_t deadline = rx_now_nanos() + SPIN_NANOS;
    for (unsigned turn = 1; !atomic_load(&self->called); turn++) {
        spin(turn);
        if (turn % SPINS_BETWEEN_YIELDS == 0 && rx_now_nanos() > deadline)
            sleep_unless_called(self);
    }
    atomic_store(&self->called, false);
}

static void call_worker(worker *other) {
    atomic_store(&other->called, true);
    if (atomic_exchange(&other->asleep, false))
        sem_post(&other->alarm);
}

static void *work(void *argument) {
    worker *self = argument;
    rx_threads *pool = self->pool;
    int thread = (int)(self - pool->workers);
    for (await_call(self); !atomic_load(&pool->stopping); await_call(self)) {
        atomic_fetch_add(&pool->inside, 1);
        if (atomic_load(&pool->open) && thread < pool->thread_count)
            run_tasks(pool, thread);
        atomic_fetch_sub(&pool->inside, 1);
    }
    return NULL;
}

static bool start_worker(rx_threads *pool, worker *fresh) {
    fresh->pool = pool;
    sem_init(&fresh->alarm, 0, 0);
    bool started = rx_start_thread(&fresh->thread, WORKER_STACK_BYTES, work, fresh);
    if (!started)
        sem_destroy(&fresh->alarm);
    return started;
}

/* How many threads there are, up to `wanted`. The system may refuse some. */
static int muster(rx_threads *pool, int wanted) {
    while (pool->started + 1 < wanted && start_worker(pool, &pool->workers[pool->started + 1]))
        pool->started++;
    return (int)rx_lesser(wanted, pool->started + 1);
}

rx_threads *rx_threads_new(void) {
    rx_threads *pool = rx_try_aligned(sizeof *pool);
    if (!pool)
        rx_throw_out_of_memory(sizeof *pool);
    memset(pool, 0, sizeof *pool);
    return pool;
}

void rx_threads_free(rx_threads *threads) {
    if (!threads)
        return;
    atomic_store(&threads->stopping, true);
    for (int i = 1; i <= threads->started; i++) {
        call_worker(&threads->workers[i]);
        pthread_join(threads->workers[i].thread, NULL);
        sem_destroy(&threads->workers[i].alarm);
    }
    free(threads);
}

void rx_parallel_for(rx_cpu *cpu, int64_t count, rx_task *task, void *argument) {
    int wanted = (int)rx_lesser(rx_lesser(rx_thread_count(cpu), RX_MAX_THREADS), count);
    if (wanted <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(argument, index, 0);
        return;
    }
    rx_threads *pool = cpu->threads;
    pool->task = task;
    pool->argument = argument;
    pool->thread_count = muster(pool, wanted);
    for (int i = 0; i < pool->thread_count; i++) {
        atomic_store(&pool->workers[i].next_task, rx_piece_start(count, pool->thread_count, i));
        pool->workers[i].end_task = rx_piece_start(count, pool->thread_count, i + 1);
    }
    atomic_store(&pool->open, true);
    for (int i = 1; i < pool->thread_count; i++)
        call_worker(&pool->workers[i]);

    run_tasks(pool, 0);
    atomic_store(&pool->open, false);
    for (unsigned turn = 1; atomic_load(&pool->inside) > 0; turn++)
        spin(turn);
    if (atomic_load(&pool->failed) && atomic_exchange(&pool->failed, false))
        rx_rethrow(&pool->failure);
}

typedef struct ranges {
    int64_t count, grain;
    rx_range_task *task;
    void *argument;
} ranges;

static void run_range(void *argument, int64_t index, int thread) {
    const ranges *job = argument;
    int64_t begin = index * job->grain;
    job->task(job->argument, begin, begin + rx_lesser(job->grain, job->count - begin), thread);
}

void rx_parallel_ranges(rx_cpu *cpu, int64_t count, int64_t grain, rx_range_task *task,
                        void *argument) {
    rx_parallel_for(cpu, rx_pieces(count, grain), run_range,
                    &(ranges){count, grain, task, argument});
}

int64_t rx_grain(int64_t cost) {
    return rx_pieces(ELEMENTS_PER_TASK, rx_greater(cost, 1));
}
