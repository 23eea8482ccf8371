#include "kernel_testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GUARD_BYTES ((size_t)128)
#define GUARD 0xff

rx_cpu plain_cpu;
rx_arena test_arena;

static rx_pool pool;
static rx_threads *threads;
static uint64_t seed;
static RX_VECTOR(const uint8_t *) guards;

int start_kernel_test(void **state) {
    (void)state;
    seed = 1;
    plain_cpu = (rx_cpu){.pool = &pool};
    threads = rx_threads_new();
    /* An emulated run would prove nothing if its instruction set were not there. */
    const char *required = getenv("REQUIRED_ISA");
    for (int i = 0; required && rx_isa_available(i); i++)
        if (strcmp(required, rx_isa_name(rx_isa_available(i))) == 0)
            return 0;
    return required && *required ? -1 : 0;
}

int finish_kernel_test(void **state) {
    (void)state;
    bool intact = true;
    for (size_t i = 0; i < guards.count; i++)
        for (size_t j = 0; j < GUARD_BYTES; j++)
            intact &= guards.items[i][j] == GUARD;
    memset(&guards, 0, sizeof guards);
    rx_threads_free(threads);
    rx_arena_free(&test_arena);
    rx_pool_free(&pool);
    if (!intact)
        print_error("a kernel wrote outside a tensor\n");
    return intact ? 0 : -1;
}

int64_t pick(int64_t low, int64_t high) {
    return random_between(&seed, low, high);
}

rx_tensor blank(rx_dtype dtype, int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_of(dtype, rank, shape);
    size_t bytes = rx_tensor_bytes(&tensor);
    uint8_t *block = rx_arena_buffer(&test_arena, bytes + 2 * GUARD_BYTES);
    memset(block, GUARD, bytes + 2 * GUARD_BYTES);
    RX_PUSH(&test_arena, &guards, block);
    RX_PUSH(&test_arena, &guards, block + GUARD_BYTES + bytes);
    tensor.data = block + GUARD_BYTES;
    return tensor;
}

rx_tensor noise(rx_dtype dtype, int rank, const int64_t *shape) {
    rx_tensor tensor = blank(dtype, rank, shape);
    double unit = rx_dtype_is(dtype, RX_FLOATS) ? 1e-6 : 1e-5;
    size_t size = rx_dtype_size(dtype), bytes = rx_tensor_bytes(&tensor);
    for (size_t at = 0; at < bytes; at += size) {
        double value = dtype == RX_BOOL ? (double)pick(0, 1) : (double)pick(-999999, 999999) * unit;
        rx_store_double(dtype, (char *)tensor.data + at, value);
    }
    return tensor;
}

rx_tensor tensor_with(rx_dtype dtype, int rank, const int64_t *shape, int count,
                      const double *values) {
    rx_tensor tensor = blank(dtype, rank, shape);
    assert_int_equal(rx_tensor_count(&tensor), count);
    for (int i = 0; i < count; i++)
        set_value(&tensor, i, values[i]);
    return tensor;
}

rx_tensor blank_like(const rx_tensor *model) {
    rx_tensor tensor = *model;
    tensor.data = blank(model->dtype, model->rank, model->shape).data;
    return tensor;
}

rx_tensor channels_last(rx_tensor dense) {
    rx_tensor_lay_out_channels_last(&dense);
    return dense;
}

rx_tensor shuffled(rx_tensor dense) {
    int axes[RX_MAX_RANK] = {0};
    for (int i = 0; i < dense.rank; i++) {
        int64_t other = pick(0, i);
        axes[i] = axes[other];
        axes[other] = i;
    }
    rx_tensor_lay_out(&dense, axes);
    return dense;
}

double value_at(const rx_tensor *tensor, int64_t position) {
    return rx_load_double(tensor->dtype, rx_tensor_element(tensor, position));
}

void set_value(const rx_tensor *tensor, int64_t position, double value) {
    rx_store_double(tensor->dtype, rx_tensor_element(tensor, position), value);
}

static void assert_within(const rx_tensor *tensor, int64_t position, double want, double margin) {
    double got = value_at(tensor, position);
    if (got == want || (isnan(got) && isnan(want)) ||
        (isfinite(want) && fabs(got - want) <= margin))
        return;
    fail_msg("element %ld of %s is %.9g instead of %.9g", (long)position,
             rx_tensor_string(&test_arena, tensor), got, want);
}

void assert_values(const rx_tensor *tensor, int count, const double *values) {
    assert_int_equal(rx_tensor_count(tensor), count);
    double precision = rx_dtype_size(tensor->dtype) == 2 ? 1e-2 : 1e-6;
    if (!rx_dtype_is(tensor->dtype, RX_FLOATS))
        precision = 0;
    for (int i = 0; i < count; i++)
        assert_within(tensor, i, values[i], precision * fabs(values[i]));
}

void assert_close(const rx_tensor *got, const rx_tensor *want, double tolerance) {
    int64_t count = rx_tensor_count(want);
    assert_int_equal(rx_tensor_count(got), count);
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = fabs(value_at(want, i));
        largest = isfinite(value) && value > largest ? value : largest;
    }
    for (int64_t i = 0; i < count; i++)
        assert_within(got, i, value_at(want, i), tolerance * largest);
}

static void run_on(const rx_isa *isa, int thread_count, kernel_call *call, const void *arguments,
                   const rx_tensor *out) {
    rx_cpu cpu = {.isa = isa, .threads = threads, .thread_count = thread_count, .pool = &pool};
    memset(out->data, GUARD, rx_tensor_bytes(out));
    call(&cpu, arguments, out);
    rx_release_scratch(&cpu);
}

void compare_everywhere(kernel_call *call, const void *arguments, const rx_tensor *out,
                        double tolerance) {
    rx_tensor alone = blank_like(out), shared = blank_like(out);
    run_on(NULL, 2, call, arguments, out);
    for (int i = 0; rx_isa_available(i); i++) {
        run_on(rx_isa_available(i), 1, call, arguments, &alone);
        run_on(rx_isa_available(i), 3, call, arguments, &shared);
        assert_close(&alone, out, tolerance);
        assert_true(memcmp(alone.data, shared.data, rx_tensor_bytes(out)) == 0);
    }
}
