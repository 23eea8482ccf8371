/* Times each format of weights on each instruction set: one row over more weights than the caches
 * hold, beside a plain read of memory, and many rows. An argument names the only set to time. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "kernels/compact/products.h"

#define DEPTH 576
#define COLUMNS 1536
#define MANY_ROWS 128
#define STREAMED_BYTES ((int64_t)256 << 20)
#define SAMPLES 300
#define SAMPLES_OF_MANY 15
#define FLOAT32 RX_WEIGHT_FORMAT_COUNT

typedef struct subject {
    rx_cpu *cpu;
    rx_tensor a, b, out;
    int format;
    bool may_round;
    rx_compact compact;
    rx_packed packed;
    char *memory; /* filled with copies of the weights */
    int64_t size;
} subject;

static void multiply(const subject *s, int64_t rows, char *weights) {
    rx_tensor a = rx_tensor_slice(&s->a, 0, 0, rows, 1);
    rx_tensor out = rx_tensor_slice(&s->out, 0, 0, rows, 1);
    rx_packed packed = s->packed;
    packed.data = weights;
    if (s->format == FLOAT32)
        rx_kernel_matmul(s->cpu, &a, &s->b, &packed, NULL, &out);
    else
        rx_kernel_compact_matmul(s->cpu, &a, &s->compact.layout, weights, s->may_round, NULL, &out);
    rx_release_scratch(s->cpu);
}

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static double median(int64_t *times, size_t count) {
    qsort(times, count, sizeof *times, ascending);
    size_t middle = count / 2;
    return (double)times[middle];
}

static int64_t time_product(const subject *s, int64_t rows, char *weights) {
    int64_t start = rx_now_nanos();
    multiply(s, rows, weights);
    return rx_now_nanos() - start;
}

/* A dot product of the two halves, on the best instruction set. */
static int64_t time_reading(const subject *s, const char *weights) {
    const rx_vector_rows *rows = rx_isa_available(0)->rows;
    int64_t start = rx_now_nanos(), count = s->size / 2 / (int64_t)sizeof(float);
    rows->dot((const float *)weights, (const float *)weights + count, count);
    return rx_now_nanos() - start;
}

static void load_weights(subject *s, rx_arena *arena) {
    const void *bytes;
    if (s->format == FLOAT32) {
        s->packed = *rx_pack_matmul(s->cpu, arena, &s->b);
        bytes = s->packed.data;
        s->size = (int64_t)s->packed.size;
    } else {
        rx_tensor columns = rx_tensor_permute(&s->b, (const int[]){1, 0});
        if (s->format == RX_WEIGHTS_FLOAT16)
            columns = rx_row_major(s->cpu, &columns, RX_FLOAT16);
        rx_pack_floats(s->cpu, arena, &columns, s->format, &s->compact);
        bytes = s->compact.bytes.data;
        s->size = s->compact.bytes.shape[0];
    }
    for (int64_t start = 0; start + s->size <= STREAMED_BYTES; start += s->size)
        memcpy(s->memory + start, bytes, (size_t)s->size);
}

/* The product and the plain read take turns, since the bandwidth varies on a shared machine. */
static void report(const subject *s) {
    int64_t one[SAMPLES], reading[SAMPLES], many[SAMPLES_OF_MANY],
        copies = STREAMED_BYTES / s->size;
    for (int64_t i = 0; i < SAMPLES; i++) {
        one[i] = time_product(s, 1, s->memory + i % copies * s->size);
        reading[i] = time_reading(s, s->memory + (i + copies / 2) % copies * s->size);
    }
    for (int i = 0; i < SAMPLES_OF_MANY; i++)
        many[i] = time_product(s, MANY_ROWS, s->memory);
    double nanos = median(one, SAMPLES);
    printf("%-12s %-9s %-8s %9.1f %9.1f %8.0f%% %9.0f\n", rx_isa_name(s->cpu->isa),
           s->format == FLOAT32 ? "float32" : rx_weight_formats[s->format].name,
           s->may_round ? "rounded" : "float32", nanos / 1e3, (double)s->size / nanos,
           100 * median(reading, SAMPLES) / nanos,
           2.0 * MANY_ROWS * DEPTH * COLUMNS / median(many, SAMPLES_OF_MANY));
}

static rx_tensor waves(rx_arena *arena, int64_t rows, int64_t columns) {
    rx_tensor x = rx_tensor_new(arena, RX_FLOAT32, 2, (const int64_t[]){rows, columns});
    for (int64_t i = 0; i < rows * columns; i++)
        ((float *)x.data)[i] = sinf((float)i);
    return x;
}

int main(int argc, char **argv) {
    rx_arena arena = {.uses_slabs = true};
    rx_pool pool = {0};
    rx_cpu cpu = {.pool = &pool};
    subject s = {&cpu, waves(&arena, MANY_ROWS, DEPTH), waves(&arena, DEPTH, COLUMNS),
                 waves(&arena, MANY_ROWS, COLUMNS)};
    s.memory = memset(rx_arena_buffer(&arena, STREAMED_BYTES), 0, STREAMED_BYTES);
    printf("Weights of %d x %d on one thread\n", DEPTH, COLUMNS);
    printf("%-12s %-9s %-8s %9s %9s %9s %9s\n", "", "weights", "input", "1 row, us", "GB/s",
           "of a read", "GFLOP/s");
    for (int set = 0; (cpu.isa = rx_isa_available(set)); set++) {
        if (argc > 1 && strcmp(argv[1], cpu.isa->name) != 0)
            continue;
        for (s.format = 0; s.format <= FLOAT32; s.format++) {
            load_weights(&s, &arena);
            s.may_round = false;
            report(&s);
            s.may_round = s.format != FLOAT32 && cpu.isa->rounding[s.format].multiply;
            if (s.may_round)
                report(&s);
        }
    }
    rx_pool_free(&pool);
    rx_arena_free(&arena);
    return 0;
}
