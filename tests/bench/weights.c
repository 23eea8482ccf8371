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
#define STREAMED_BYTES ((int64_t)128 << 20)
#define ROUNDS 6
#define MOST_SAMPLES 500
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

/* The median nanoseconds of `count` products, for which `copies` of the weights take turns. */
static double time_products(const subject *s, int64_t rows, int64_t copies, int count) {
    int64_t times[MOST_SAMPLES];
    for (int i = 0; i < count; i++) {
        int64_t start = rx_now_nanos();
        multiply(s, rows, s->memory + i % copies * s->size);
        times[i] = rx_now_nanos() - start;
    }
    qsort(times, (size_t)count, sizeof *times, ascending);
    return (double)times[count / 2];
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

static void report(const subject *s) {
    double one = time_products(s, 1, STREAMED_BYTES / s->size, MOST_SAMPLES);
    printf("%-12s %-9s %-8s %9.1f %9.1f %9.0f\n", rx_isa_name(s->cpu->isa),
           s->format == FLOAT32 ? "float32" : rx_weight_formats[s->format].name,
           s->may_round ? "rounded" : "float32", one / 1e3, (double)s->size / one,
           2.0 * MANY_ROWS * DEPTH * COLUMNS / time_products(s, MANY_ROWS, 1, 4 * ROUNDS));
}

static double bytes_per_nano(const rx_isa *isa, const char *memory) {
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = rx_now_nanos();
        isa->rows->dot((const float *)memory, (const float *)(memory + STREAMED_BYTES / 2),
                       STREAMED_BYTES / 2 / (int64_t)sizeof(float));
        best = fmax(best, (double)STREAMED_BYTES / (double)(rx_now_nanos() - start));
    }
    return best;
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
    printf("Weights of %d x %d on one thread, where a dot product reads %.1f GB/s\n", DEPTH,
           COLUMNS, bytes_per_nano(rx_isa_available(0), s.memory));
    printf("%-12s %-9s %-8s %9s %9s %9s\n", "", "weights", "input", "1 row, us", "GB/s", "GFLOP/s");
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
