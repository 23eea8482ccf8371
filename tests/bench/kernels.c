/* Times the kernels alone: `kernels [THREADS [SECTION]]`. Each figure is the best of several runs.
 *
 * Weights rotate through more copies than a cache holds, because in a model they come from memory.
 */
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "kernels/cpu/isa.h"

#define SHAPE(...) (int)RX_COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define NANOS_PER_FIGURE 100000000
#define LEAST_RUNS 5
#define WEIGHT_BYTES (64 << 20)
#define MOST_COPIES 128

static rx_pool pool;
static rx_cpu cpu = {.pool = &pool};
static rx_arena arena;

/* The operands of whatever is being timed. */
typedef struct operands {
    rx_tensor x, out, weights[MOST_COPIES];
    const rx_packed *packed[MOST_COPIES];
    int copies;
    rx_convolution conv;
} operands;

typedef void timed(const operands *given, int copy);

static double best_nanos(timed *run, const operands *given) {
    int64_t best = INT64_MAX, deadline = rx_now_nanos() + NANOS_PER_FIGURE;
    for (int turn = 0; turn < LEAST_RUNS || rx_now_nanos() < deadline; turn++) {
        int64_t start = rx_now_nanos();
        run(given, given->copies ? turn % given->copies : 0);
        rx_release_scratch(&cpu);
        best = rx_lesser(best, rx_now_nanos() - start);
    }
    return (double)best;
}

static rx_tensor filled(int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_new(&arena, RX_FLOAT32, rank, shape);
    int64_t count = rx_tensor_count(&tensor);
    for (int64_t i = 0; i < count; i++)
        ((float *)tensor.data)[i] = (float)(i * 37 & 255) / 128 - 1;
    return tensor;
}

static void add_weights(operands *given, int rank, const int64_t *shape) {
    for (size_t bytes = 0; bytes < WEIGHT_BYTES && given->copies < MOST_COPIES; given->copies++) {
        given->weights[given->copies] = filled(rank, shape);
        bytes += rx_tensor_bytes(&given->weights[0]);
    }
}

/* ---- The peak: independent multiply-adds on registers ---- */

#define PEAK_TURNS 200000
#define PEAK_CHAINS 12
#define PEAK_LOOP(name, bytes, attributes)                                                         \
    attributes static void name(const operands *given, int copy) {                                 \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        vector factor = (vector){0} + (float)given->copies + 0.5f, sums[PEAK_CHAINS];              \
        for (int i = 0; i < PEAK_CHAINS; i++)                                                      \
            sums[i] = factor + (float)(i + copy);                                                  \
        for (int turn = 0; turn < PEAK_TURNS; turn++)                                              \
            _Pragma("GCC unroll 12") for (int i = 0; i < PEAK_CHAINS; i++) sums[i] =               \
                sums[i] * factor + factor;                                                         \
        for (int i = 0; i < PEAK_CHAINS; i++)                                                      \
            *(volatile vector *)given->out.data = sums[i];                                         \
    }

PEAK_LOOP(peak_of_4, 16, )
#ifdef __x86_64__
PEAK_LOOP(peak_of_8, 32, __attribute__((target("avx2,fma"))))
PEAK_LOOP(peak_of_16, 64, __attribute__((target("avx512f"))))
#endif

static double peak_gflops(void) {
    int64_t lanes = cpu.isa ? cpu.isa->lanes : 4;
    timed *loop = peak_of_4;
#ifdef __x86_64__
    loop = lanes == 16 ? peak_of_16 : lanes == 8 ? peak_of_8 : loop;
#endif
    operands given = {.out = filled(SHAPE(16))};
    return 2.0 * PEAK_TURNS * PEAK_CHAINS * (double)lanes / best_nanos(loop, &given);
}

/* ---- Matrix products ---- */

static void packed_matmul(const operands *given, int copy) {
    rx_kernel_matmul(&cpu, &given->x, &given->weights[copy], given->packed[copy], NULL,
                     &given->out);
}

static void unpacked_matmul(const operands *given, int copy) {
    rx_kernel_matmul(&cpu, &given->x, &given->weights[copy], NULL, NULL, &given->out);
}

static void openblas_matmul(const operands *given, int copy) {
    int m = (int)given->x.shape[0], k = (int)given->x.shape[1], n = (int)given->out.shape[1];
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, given->x.data, k,
                given->weights[copy].data, n, 0, given->out.data, n);
}

static void time_matmuls(void) {
    static const int sizes[][3] = {
        {1, 1000, 2048},  {16, 1536, 384}, {16, 768, 3072}, {49, 2048, 512}, {128, 1536, 384},
        {128, 768, 3072}, {197, 576, 192}, {3136, 256, 64}, {12544, 96, 16}, {1024, 1024, 1024}};
    printf("%-26s %9s %9s %9s\n", "GFLOP/s of m x n x k", "packed", "unpacked", "OpenBLAS");
    for (size_t i = 0; i < RX_COUNT_OF(sizes); i++) {
        int m = sizes[i][0], n = sizes[i][1], k = sizes[i][2];
        operands given = {filled(SHAPE(m, k)), filled(SHAPE(m, n))};
        add_weights(&given, SHAPE(k, n));
        for (int copy = 0; copy < given.copies; copy++)
            given.packed[copy] = rx_pack_matmul(&cpu, &arena, &given.weights[copy]);
        double work = 2.0 * m * n * k, packed = work / best_nanos(packed_matmul, &given);
        double unpacked = work / best_nanos(unpacked_matmul, &given);
        printf("%10d x %5d x %5d %9.1f %9.1f %9.1f\n", m, n, k, packed, unpacked,
               work / best_nanos(openblas_matmul, &given));
        rx_arena_free(&arena);
    }
}

/* ---- Convolution ---- */

static void convolve(const operands *given, int copy) {
    rx_kernel_conv(&cpu, &given->conv, &given->x, &given->weights[copy], given->packed[copy], NULL,
                   &given->out);
}

static void time_convolutions(void) {
    static const struct {
        int side, inputs, outputs, size, stride, groups;
    } layers[] = {{224, 3, 64, 7, 2, 1},     {224, 3, 32, 3, 2, 1},     {56, 64, 64, 3, 1, 1},
                  {28, 128, 128, 3, 1, 1},   {14, 256, 256, 3, 1, 1},   {7, 512, 512, 3, 1, 1},
                  {56, 64, 128, 3, 2, 1},    {14, 256, 512, 3, 2, 1},   {56, 128, 128, 3, 1, 32},
                  {28, 256, 256, 3, 1, 32},  {14, 512, 512, 3, 1, 32},  {112, 96, 96, 3, 2, 96},
                  {56, 144, 144, 3, 1, 144}, {14, 384, 384, 3, 1, 384}, {7, 960, 960, 3, 1, 960},
                  {56, 96, 96, 7, 1, 96},    {14, 384, 384, 7, 1, 384}};
    printf("side  inputs outputs window stride groups        ms   GFLOP/s, counted as direct\n");
    for (size_t i = 0; i < RX_COUNT_OF(layers); i++) {
        int side = layers[i].side, size = layers[i].size, stride = layers[i].stride, pad = size / 2;
        int out_side = side / stride;
        operands given = {filled(SHAPE(1, layers[i].inputs, side, side)),
                          filled(SHAPE(1, layers[i].outputs, out_side, out_side))};
        if (layers[i].inputs > 3)
            rx_tensor_lay_out_channels_last(&given.x);
        rx_tensor_lay_out_channels_last(&given.out);
        given.conv =
            (rx_convolution){{2, {size, size}, {stride, stride}, {1, 1}, {pad, pad}, {pad, pad}},
                             layers[i].groups,
                             out_side * out_side};
        add_weights(&given,
                    SHAPE(layers[i].outputs, layers[i].inputs / layers[i].groups, size, size));
        for (int copy = 0; copy < given.copies; copy++)
            given.packed[copy] = rx_pack_conv(&cpu, &arena, &given.conv, &given.weights[copy]);
        double nanos = best_nanos(convolve, &given);
        printf("%4d %7d %7d %6d %6d %6d %9.3f %9.1f\n", side, layers[i].inputs, layers[i].outputs,
               size, stride, layers[i].groups, nanos / 1e6,
               2.0 * out_side * out_side * (double)rx_tensor_count(&given.weights[0]) / nanos);
        rx_arena_free(&arena);
    }
}

/* ---- Attention ---- */

static void attend(const operands *given, int copy) {
    rx_attention how = {.scale = 0.125, .bias = &given->weights[copy]};
    rx_kernel_attention(&cpu, &how, &given->x, &given->x, &given->x, &given->out);
}

static void time_attention(void) {
    static const int sizes[][3] = {{128, 12, 32}, {128, 12, 64}, {197, 3, 64}, {384, 12, 32}};
    printf("attention: length heads width        ms   GFLOP/s\n");
    for (size_t i = 0; i < RX_COUNT_OF(sizes); i++) {
        int length = sizes[i][0], heads = sizes[i][1], width = sizes[i][2];
        operands given = {filled(SHAPE(1, length, heads, width)),
                          filled(SHAPE(1, length, heads, width))};
        rx_tensor mask = filled(SHAPE(length));
        given.weights[0] = rx_tensor_broadcast(&mask, SHAPE(1, heads, length, length));
        double nanos = best_nanos(attend, &given);
        printf("%17d %5d %5d %9.3f %9.1f\n", length, heads, width, nanos / 1e6,
               4.0 * length * length * heads * width / nanos);
    }
}

/* ---- Kernels that are bound by memory ---- */

static void plain_copy(const operands *given, int copy) {
    (void)copy;
    memcpy(given->out.data, given->x.data, rx_tensor_bytes(&given->x));
}

/* Ten steps, each of the one before and a constant or the input. */
static void chain(const operands *given, int copy) {
    static const rx_scalar_op ops[] = {RX_SCALAR_ADD, RX_SCALAR_MULTIPLY, RX_SCALAR_MAXIMUM};
    rx_scalar_step steps[10];
    for (int i = 0; i < 10; i++)
        steps[i] = (rx_scalar_step){ops[i % 3], .operands = {i ? i + 1 : 0, (i + 1) % 2}};
    rx_kernel_map(&cpu, &(rx_expression){2, 10, steps},
                  (rx_tensor[]){given->x, given->weights[copy]}, &given->out);
}

static void sum_along(const operands *given, int axis) {
    rx_tensor out = rx_tensor_of(RX_FLOAT32, 2, (int64_t[]){axis ? 4096 : 1, axis ? 1 : 4096});
    out.data = given->out.data;
    rx_kernel_reduce(&cpu, RX_REDUCE_SUM, &given->x, 1u << axis, &out);
}

static void sum_rows(const operands *given, int copy) {
    (void)copy;
    sum_along(given, 1);
}

static void sum_columns(const operands *given, int copy) {
    (void)copy;
    sum_along(given, 0);
}

static void softmax(const operands *given, int copy) {
    (void)copy;
    rx_kernel_softmax(&cpu, RX_SOFTMAX, &given->x, 1, &given->out);
}

static void layer_norm(const operands *given, int copy) {
    (void)copy;
    rx_kernel_normalize(&cpu, &(rx_normalization){1, true, 1e-5}, &given->x, &given->out);
}

static void transpose(const operands *given, int copy) {
    (void)copy;
    rx_tensor view = rx_axis_last(&given->x, 0);
    rx_kernel_copy(&cpu, &view, &given->out);
}

static void time_memory(void) {
    static const struct {
        const char *name;
        timed *run;
    } kernels[] = {{"chain of ten", chain},         {"sum of rows", sum_rows},
                   {"sum of columns", sum_columns}, {"softmax", softmax},
                   {"layer norm", layer_norm},      {"transpose", transpose}};
    operands given = {filled(SHAPE(4096, 4096)), filled(SHAPE(4096, 4096))};
    rx_tensor constant = filled(SHAPE(1));
    given.weights[0] = rx_tensor_broadcast(&constant, 2, given.x.shape);
    double copying = best_nanos(plain_copy, &given);
    printf("%-20s %9s %9s\n%-20s %9.2f\n", "4096 x 4096 floats", "ms", "/ memcpy", "memcpy",
           copying / 1e6);
    for (size_t i = 0; i < RX_COUNT_OF(kernels); i++) {
        double nanos = best_nanos(kernels[i].run, &given);
        printf("%-20s %9.2f %9.2f\n", kernels[i].name, nanos / 1e6, nanos / copying);
    }
}

static void run_sections(void *wanted) {
    static const struct {
        const char *name;
        void (*run)(void);
    } sections[] = {{"matmul", time_matmuls},
                    {"conv", time_convolutions},
                    {"attention", time_attention},
                    {"memory", time_memory}};
    cpu.isa = rx_isa_best();
    cpu.threads = rx_threads_new();
    openblas_set_num_threads(rx_thread_count(&cpu));
    printf("%s on %d thread(s); multiply-add peak of one core: %.1f GFLOP/s\n",
           rx_isa_name(cpu.isa), rx_thread_count(&cpu), peak_gflops());
    for (size_t i = 0; i < RX_COUNT_OF(sections); i++) {
        if (wanted && strcmp(wanted, sections[i].name) != 0)
            continue;
        printf("\n");
        sections[i].run();
        rx_arena_free(&arena);
    }
}

int main(int argc, char **argv) {
    cpu.thread_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    rx_failure failure;
    bool finished = rx_guard(run_sections, argc > 2 ? argv[2] : NULL, &failure);
    if (!finished)
        fprintf(stderr, "%s\n", failure.message);
    rx_threads_free(cpu.threads);
    rx_pool_free(&pool);
    return finished ? EXIT_SUCCESS : EXIT_FAILURE;
}
