/* The fair queue, on a clock of the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/support.h"
#include "pool/queue.h"

#define MS NANOS_PER_MS
#define MOST_CLIENTS 64

/* Sends its next job as soon as the last is done, or after a pause. */
typedef struct client {
    job work; /* first, so that a job leads to its client */
    uint64_t key, cost, pause;
    bool changes_key;
    enum { PAUSING, WAITING, RUNNING } state;
    uint64_t until, served, longest_wait;
} client;

typedef struct crowd {
    client clients[MOST_CLIENTS];
    size_t count;
    int idle_workers;
} crowd;

static client *add(crowd *all, size_t count, client kind) {
    for (size_t i = 0; i < count; i++)
        all->clients[all->count++] = kind;
    return &all->clients[all->count - count];
}

static void advance(crowd *all, queue *line, client *who, uint64_t now) {
    if (who->state == RUNNING && who->until <= now) {
        queue_leave(line, &who->work, now);
        all->idle_workers++;
        who->served += who->cost;
        who->state = PAUSING;
        who->until = now + who->pause;
    }
    if (who->state == PAUSING && who->until <= now) {
        who->key += who->changes_key ? MOST_CLIENTS : 0;
        who->work = (job){.share_key = who->key, .queued_at = now};
        assert_true(queue_join(line, &who->work));
        queue_insert(line, &who->work);
        who->state = WAITING;
    }
    if (who->state == WAITING && now - who->work.queued_at > who->longest_wait)
        who->longest_wait = now - who->work.queued_at;
}

static void simulate(crowd *all, uint64_t duration) {
    queue line;
    queue_open(&line);
    for (uint64_t now = MS; now < duration; now += MS) {
        for (size_t i = 0; i < all->count; i++)
            advance(all, &line, &all->clients[i], now);
        for (job *next; all->idle_workers && (next = queue_next(&line, now)) != NULL;) {
            client *who = (client *)next;
            next->started_at = now;
            queue_start(&line, next);
            all->idle_workers--;
            who->state = RUNNING;
            who->until = now + who->cost;
        }
    }
    queue_close(&line);
}

static uint64_t served(const client *first, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += first[i].served;
    return total;
}

static void a_short_run_waits_for_at_most_one_long_one(void **state) {
    (void)state;
    for (int workers = 1; workers <= 4; workers++) {
        for (uint64_t pause = 1; pause < 200; pause += 13) {
            crowd all = {.idle_workers = workers};
            add(&all, 8, (client){.key = 1, .cost = 50 * MS});
            const client *quick =
                add(&all, 1, (client){.key = 2, .cost = MS, .pause = pause * MS, .until = 7 * MS});
            simulate(&all, 5000 * MS);
            assert_in_range(quick->longest_wait, 1, 50 * MS);
        }
    }
}

static void models_get_equal_time_whatever_their_cost_and_crowd(void **state) {
    (void)state;
    crowd all = {.idle_workers = 2};
    const client *slow = add(&all, 3, (client){.key = 1, .cost = 200 * MS});
    const client *middling = add(&all, 20, (client){.key = 2, .cost = 30 * MS});
    const client *quick = add(&all, 4, (client){.key = 3, .cost = MS});
    simulate(&all, 30000 * MS);
    assert_in_range(served(slow, 3), 19000 * MS, 21000 * MS);
    assert_in_range(served(middling, 20), 19000 * MS, 21000 * MS);
    assert_in_range(served(quick, 4), 19000 * MS, 21000 * MS);
}

static void ever_new_models_starve_nobody(void **state) {
    (void)state;
    crowd all = {.idle_workers = 1};
    const client *slow = add(&all, 1, (client){.key = 0, .cost = 100 * MS});
    for (uint64_t key = 1; key <= 8; key++)
        add(&all, 1, (client){.key = key, .cost = 2 * MS, .changes_key = true});
    simulate(&all, 20000 * MS);
    /* A ninth of the time is its own, and it must earn its last run and its next. */
    assert_in_range(slow->longest_wait, 1, 2 * 9 * 100 * MS);
    assert_in_range(slow->served, 20000 * MS / 10, 20000 * MS / 8);
}

static void time_alone_is_neither_a_debt_nor_a_claim(void **state) {
    (void)state;
    crowd all = {.idle_workers = 1};
    const client *early = add(&all, 1, (client){.key = 1, .cost = 10 * MS});
    const client *late = add(&all, 1, (client){.key = 2, .cost = 10 * MS, .until = 5000 * MS});
    simulate(&all, 10000 * MS);
    assert_in_range(early->longest_wait, 1, 20 * MS);
    assert_in_range(late->longest_wait, 1, 20 * MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_run_waits_for_at_most_one_long_one),
        cmocka_unit_test(models_get_equal_time_whatever_their_cost_and_crowd),
        cmocka_unit_test(ever_new_models_starve_nobody),
        cmocka_unit_test(time_alone_is_neither_a_debt_nor_a_claim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
