/* The buffer pool: buffers never overlap, and memory is reused, kept and given back. */
#include <string.h>

#include "base/memory.h"
#include "relax/limits.h"
#include "tensor/pool.h"
#include "testing.h"

#define MIB ((size_t)RX_MIB)
/* What rounding and guards may add to a few buffers. */
#define SLACK (MIB / 8)
#define HELD 40

static rx_pool pool;

static void assert_holds(size_t bytes) {
    assert_in_range(rx_tracts_bytes(&pool.tracts), bytes, bytes ? bytes + SLACK : 0);
}

static void release_marked(rx_buffer *buffer, int mark) {
    const unsigned char *bytes = buffer->data;
    for (size_t i = 0; i < buffer->size; i += RX_ALIGNMENT)
        assert_int_equal(bytes[i], mark);
    rx_buffer_release(buffer);
}

static void buffers_keep_their_content(void) {
    uint64_t seed = 1;
    for (int run = 0; run < 20; run++) {
        rx_buffer *held[HELD] = {0};
        for (int step = 0; step < 300; step++) {
            int i = (int)random_between(&seed, 0, HELD - 1);
            if (held[i])
                release_marked(held[i], i);
            int64_t most = INT64_C(1) << random_between(&seed, 4, 18);
            held[i] = rx_pool_take(&pool, (size_t)random_between(&seed, 0, most));
            assert_int_equal((uintptr_t)held[i]->data % RX_ALIGNMENT, 0);
            memset(held[i]->data, i, held[i]->size);
            if (step % 97 == 0)
                rx_pool_trim(&pool);
        }
        rx_pool_reset(&pool);
    }
    rx_pool_free(&pool);
    assert_holds(0);
}

static void neighbours_merge_into_a_larger_buffer(void) {
    rx_buffer *low = rx_pool_take(&pool, MIB), *middle = rx_pool_take(&pool, MIB),
              *high = rx_pool_take(&pool, MIB);
    rx_pool_take(&pool, MIB);
    rx_buffer_release(low);
    rx_buffer_release(high);
    rx_buffer_release(middle);
    rx_pool_take(&pool, 3 * MIB);
    assert_holds(4 * MIB);
    rx_pool_reset(&pool);
    rx_pool_take(&pool, 5 * MIB);
    assert_holds(5 * MIB);
    rx_pool_free(&pool);
}

static void memory_stays_while_runs_need_it(void) {
    rx_pool_take(&pool, 3 * MIB);
    rx_pool_reset(&pool);
    rx_buffer_release(rx_pool_take(&pool, 9 * MIB));
    rx_pool_trim(&pool);
    assert_holds(3 * MIB);
    for (int run = 0; run < 40; run++) {
        rx_pool_take(&pool, MIB);
        rx_pool_reset(&pool);
    }
    assert_holds(MIB);
    rx_pool_free(&pool);
}

/* The memory is never touched. */
static void an_outgrown_tract_is_given_back(void) {
    rx_buffer_release(rx_pool_take(&pool, 8 * MIB));
    rx_pool_take(&pool, 1025 * MIB);
    assert_holds(1025 * MIB);
    rx_pool_free(&pool);
}

static void take_two(void *argument) {
    (void)argument;
    rx_pool_take(&pool, MIB);
    rx_pool_take(&pool, 2 * MIB);
}

static void a_failure_leaves_the_pool_usable(void) {
    int failures = 0;
    for (long countdown = 1, left = 0; left == 0; countdown++) {
        rx_failure failure;
        rx_fail_allocation(countdown);
        failures += !rx_guard(take_two, NULL, &failure);
        left = rx_fail_allocation(0);
        rx_pool_reset(&pool);
        take_two(NULL);
        assert_holds(3 * MIB);
        rx_pool_free(&pool);
    }
    assert_true(failures >= 4);
}

static void the_limit_is_on_bytes_in_use(void) {
    pool.limit = 3 * MIB;
    take_two(NULL);
    rx_pool_reset(&pool);
    pool.limit--;
    assert_throws(RX_CODE_OUT_OF_MEMORY, take_two, NULL);
    rx_pool_free(&pool);
    pool.limit = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(buffers_keep_their_content),       RX_TEST(neighbours_merge_into_a_larger_buffer),
        RX_TEST(memory_stays_while_runs_need_it),  RX_TEST(an_outgrown_tract_is_given_back),
        RX_TEST(a_failure_leaves_the_pool_usable), RX_TEST(the_limit_is_on_bytes_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
