/* One program run by several ranks at once, each on a thread with memory of its own. */
#include <string.h>

#include "base/thread.h"
#include "host/run.h"
#include "host/team.h"

/* As much as a main thread has, which RX_MAX_CALL_DEPTH counts on. */
#define RANK_STACK_BYTES ((size_t)8 << 20)

typedef struct runner {
    const rx_program *program;
    rx_value *const *inputs;
    rx_run run;
    rx_value *result;
    rx_failure failure; /* one that left no room even for a diagnostic */
    bool overwhelmed;

    /* Rank 0 has the caller's instead. */
    pthread_t thread;
    rx_arena arena;
    rx_pool pool;
    rx_cpu cpu;
    rx_diagnostics diagnostics;
    rx_text printed;
} runner;

static void release(void *argument) {
    runner *own = argument;
    if (own->cpu.threads)
        rx_threads_free(own->cpu.threads);
    rx_pool_free(&own->pool);
    rx_arena_free(&own->arena);
}

static void equip(runner *own, const rx_run *first, int count) {
    rx_arena_defer(first->arena, release, own);
    own->pool.limit = first->cpu->pool->limit;
    own->cpu = (rx_cpu){first->cpu->isa, NULL, first->cpu->thread_count, &own->pool};
    if (own->cpu.thread_count > 1)
        own->cpu.threads = rx_threads_new();
    own->diagnostics = (rx_diagnostics){.arena = &own->arena, .leaves_unlocated = true};
    own->run.cpu = &own->cpu;
    own->run.arena = &own->arena;
    own->run.diagnostics = &own->diagnostics;
    own->run.observer = NULL;
    own->run.profile = NULL;
    if (first->printed) {
        own->printed = (rx_text){.arena = &own->arena,
                                 .limit = first->printed->limit / (size_t)count,
                                 .limit_name = first->printed->limit_name};
        own->run.printed = &own->printed;
    }
}

static void execute(void *argument) {
    runner *own = argument;
    own->result = rx_execute(own->program, &own->run, own->inputs);
}

static void *run_rank(void *argument) {
    runner *own = argument;
    own->overwhelmed = !rx_guard(execute, own, &own->failure);
    rx_team_leave(&own->run.ranks, !own->result);
    return NULL;
}

static bool start(runner *own) {
    return rx_start_thread(&own->thread, RANK_STACK_BYTES, run_rank, own);
}

static void run_all(runner *runners, int count) {
    int started = 1;
    while (started < count && start(&runners[started]))
        started++;
    if (started == count)
        run_rank(&runners[0]);
    else
        rx_team_leave(&runners[0].run.ranks, true);
    for (int rank = 1; rank < started; rank++)
        pthread_join(runners[rank].thread, NULL);
    if (started < count)
        rx_throw(RX_CODE_OUT_OF_MEMORY, "the system gave threads for only %d of the %d ranks",
                 started, count);
}

static bool say_the_same(const rx_diagnostic *a, const rx_diagnostic *b) {
    return strcmp(a->message, b->message) == 0 && strcmp(a->location.path, b->location.path) == 0;
}

/* A fault that several ranks share is reported once, for the first of them. */
static void adopt_diagnostics(rx_diagnostics *all, size_t first, const rx_diagnostics *own,
                              int rank) {
    for (size_t i = 0; i < own->list.count; i++) {
        rx_diagnostic *diagnostic = own->list.items[i];
        rx_locate(diagnostic, all->arena);
        bool known = false;
        for (size_t k = first; k < all->list.count; k++)
            known = known || say_the_same(all->list.items[k], diagnostic);
        diagnostic->has_rank = true;
        diagnostic->rank = rank;
        if (!known)
            RX_PUSH(all->arena, &all->list, diagnostic);
    }
}

static void gather_reports(const rx_run *run, runner *runners, int count, size_t first) {
    rx_diagnostics *all = run->diagnostics;
    for (size_t i = first; i < all->list.count; i++)
        all->list.items[i]->has_rank = true;
    for (int rank = 1; rank < count; rank++)
        adopt_diagnostics(all, first, &runners[rank].diagnostics, rank);
    for (int rank = 0; rank < count; rank++) {
        const runner *own = &runners[rank];
        if (own->overwhelmed)
            rx_rethrow(&own->failure);
        if (own->printed.length)
            rx_text_append(run->printed, own->printed.data, own->printed.length);
    }
}

rx_value *rx_execute_ranks(const rx_program *program, const rx_run *run, int count,
                           rx_value *const *const *inputs) {
    rx_cpu *cpu = run->cpu;
    if (cpu->pool->limit)
        cpu->pool->limit = cpu->pool->limit > (size_t)count ? cpu->pool->limit / (size_t)count : 1;
    cpu->thread_count = cpu->thread_count > count ? cpu->thread_count / count : 1;

    rx_team *team = rx_team_new(run->arena, count);
    runner *runners = RX_NEW_ARRAY(run->arena, runner, (size_t)count);
    for (int rank = 0; rank < count; rank++) {
        runners[rank] = (runner){program, inputs[rank], *run};
        runners[rank].run.ranks = rx_team_member(team, rank);
        if (rank > 0)
            equip(&runners[rank], run, count);
    }
    size_t first = run->diagnostics->list.count;
    run_all(runners, count);
    gather_reports(run, runners, count, first);

    rx_value *results = RX_NEW(run->arena, rx_value);
    *results = (rx_value){.kind = RX_VALUE_TUPLE, .field_count = (size_t)count};
    results->fields = RX_NEW_ARRAY(run->arena, rx_value *, results->field_count);
    for (int rank = 0; rank < count; rank++)
        results->fields[rank] = runners[rank].result;
    return rx_team_has_failed(team) ? NULL : results;
}
