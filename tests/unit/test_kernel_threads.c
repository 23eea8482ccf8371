/* The thread pool, scratch memory and the choice of an instruction set. */
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "kernel_testing.h"

#define MOST_TASKS 40

typedef struct tally {
    int runs[MOST_TASKS];
    int thread_count;
    atomic_bool has_stranger;
} tally;

static void count_run(void *argument, int64_t index, int thread) {
    tally *seen = argument;
    seen->runs[index]++;
    if (thread < 0 || thread >= seen->thread_count)
        atomic_store(&seen->has_stranger, true);
}

/* The pauses let the workers fall asleep, so jobs meet them in every state. */
static void each_task_runs_once_on_an_allowed_thread(void) {
    rx_cpu cpu = {.threads = rx_threads_new()};
    for (int job = 0; job < 2000; job++) {
        int64_t count = pick(0, MOST_TASKS);
        tally seen = {.thread_count = cpu.thread_count = (int)pick(1, 4)};
        rx_parallel_for(&cpu, count, count_run, &seen);
        for (int i = 0; i < MOST_TASKS; i++)
            assert_int_equal(seen.runs[i], i < count);
        assert_false(atomic_load(&seen.has_stranger));
        if (job % 50 == 0)
            nanosleep(&(struct timespec){.tv_nsec = pick(100000, 400000)}, NULL);
    }
    rx_threads_free(cpu.threads);
}

/* Ends only when another thread runs the other task. */
static void meet(void *arrivals, int64_t index, int thread) {
    (void)index, (void)thread;
    atomic_fetch_add((atomic_int *)arrivals, 1);
    while (atomic_load((atomic_int *)arrivals) < 2)
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}

static void a_sleeping_worker_wakes(void) {
    rx_cpu cpu = {.threads = rx_threads_new(), .thread_count = 2};
    for (int job = 0; job < 5; job++) {
        atomic_int arrivals = 0;
        rx_parallel_for(&cpu, 2, meet, &arrivals);
        assert_int_equal(atomic_load(&arrivals), 2);
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    }
    rx_threads_free(cpu.threads);
}

static void scratch_goes_back_to_the_pool(void) {
    rx_tensor x = noise(RX_FLOAT32, SHAPE(4, 5));
    assert_true(rx_row_major(&plain_cpu, &x, RX_FLOAT32).data == x.data);
    rx_tensor wide = rx_row_major(&plain_cpu, &x, RX_FLOAT64);
    assert_close(&wide, &x, 0);
    assert_int_equal(plain_cpu.pool->live_bytes, 4 * 5 * sizeof(double));
    rx_release_scratch(&plain_cpu);
    assert_int_equal(plain_cpu.pool->live_bytes, 0);
}

static void the_environment_forces_an_instruction_set(void) {
    setenv("RELAX_ISA", "portable", 1);
    assert_string_equal(rx_isa_name(rx_isa_best()), "portable");
    setenv("RELAX_ISA", "reference", 1);
    assert_true(rx_isa_best() == NULL);
    setenv("RELAX_ISA", "no such set", 1);
    assert_true(rx_isa_best() == rx_isa_available(0));
    unsetenv("RELAX_ISA");
}

static void fail_in_some(void *argument, int64_t index, int thread) {
    (void)argument, (void)thread;
    if (index % 7 == 3)
        rx_checked_mul(INT64_MAX, index);
}

static void run_failing_tasks(void *cpu) {
    rx_parallel_for(cpu, MOST_TASKS, fail_in_some, NULL);
}

static void a_throw_in_a_task_reaches_the_caller(void) {
    rx_cpu cpu = {.threads = rx_threads_new(), .thread_count = 4};
    for (int job = 0; job < 200; job++) {
        rx_failure failure;
        assert_false(rx_guard(run_failing_tasks, &cpu, &failure));
        assert_int_equal(failure.code, RX_CODE_OVERFLOW);
        tally seen = {.thread_count = cpu.thread_count};
        rx_parallel_for(&cpu, MOST_TASKS, count_run, &seen);
        assert_int_equal(seen.runs[MOST_TASKS - 1], 1);
    }
    rx_threads_free(cpu.threads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(each_task_runs_once_on_an_allowed_thread),
        KERNEL_TEST(a_sleeping_worker_wakes),
        KERNEL_TEST(a_throw_in_a_task_reaches_the_caller),
        KERNEL_TEST(scratch_goes_back_to_the_pool),
        KERNEL_TEST(the_environment_forces_an_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
