/* Times the same kernels on every instruction set of this processor, and fails if one is slower
 * than a set that it extends. The sets take turns, so that other work on the machine slows all
 * alike. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "kernels/cpu/isa.h"
#include "kernels/quantized/quantized.h"

#define SHAPE(...) (int)RX_COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define MOST_SETS 8
#define LEAST_TURNS 10
#define NANOS_PER_CASE 400000000
/* Sets that share a kernel differ by chance alone, and by less than this. */
#define ALLOWED_RATIO 1.15

static rx_pool pool;
static rx_arena arena;

/* A convolution over a square. One of size 1 is a matrix product. */
typedef struct layer {
    const char *name;
    rx_dtype dtype;
    int64_t side, inputs, outputs, size, groups;
} layer;

static const layer layers[] = {
    {"int8 144 x 1536 x 384", RX_UINT8, 12, 384, 1536, 1, 1},
    {"int8 1 x 1024 x 512", RX_UINT8, 1, 512, 1024, 1, 1},
    {"int8 3136 x 144 x 24", RX_UINT8, 56, 24, 144, 1, 1},
    {"int8 3x3, 128 channels", RX_UINT8, 28, 128, 128, 3, 1},
    {"int8 depthwise 3x3", RX_UINT8, 28, 192, 192, 3, 192},
    {"float32 144 x 1536 x 384", RX_FLOAT32, 12, 384, 1536, 1, 1},
    {"float32 3x3, 128 channels", RX_FLOAT32, 28, 128, 128, 3, 1},
    {"float32 depthwise 3x3", RX_FLOAT32, 28, 192, 192, 3, 192},
};

typedef struct operands {
    rx_convolution conv;
    rx_tensor x, weight, scales, out;
} operands;

typedef struct contender {
    rx_cpu cpu;
    rx_packed packed;
    int64_t best_nanos;
} contender;

static rx_tensor filled(rx_dtype dtype, int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_new(&arena, dtype, rank, shape);
    for (int64_t i = 0, count = rx_tensor_count(&tensor); i < count; i++)
        rx_store_int(dtype, (char *)tensor.data + (size_t)i * rx_dtype_size(dtype),
                     1 + i * 37 % 101);
    return tensor;
}

static operands operands_of(const layer *l) {
    int64_t pad = l->size / 2;
    operands given = {
        {{2, {l->size, l->size}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}},
         l->groups,
         l->side * l->side},
        filled(l->dtype, SHAPE(1, l->inputs, l->side, l->side)),
        filled(l->dtype == RX_UINT8 ? RX_INT8 : l->dtype,
               SHAPE(l->outputs, l->inputs / l->groups, l->size, l->size)),
        filled(RX_FLOAT32, SHAPE(l->outputs)),
        filled(l->dtype, SHAPE(1, l->outputs, l->side, l->side)),
    };
    rx_tensor_lay_out_channels_last(&given.x);
    rx_tensor_lay_out_channels_last(&given.out);
    return given;
}

static contender contender_of(const rx_isa *isa, const operands *given) {
    contender c = {{.isa = isa, .pool = &pool}, .best_nanos = INT64_MAX};
    c.packed = given->x.dtype == RX_UINT8
                   ? rx_pack_byte_conv(&c.cpu, &arena, &given->conv, &given->weight)
                   : *rx_pack_conv(&c.cpu, &arena, &given->conv, &given->weight);
    rx_release_scratch(&c.cpu);
    return c;
}

static void time_once(contender *c, const operands *given) {
    rx_byte_product how = {.x_zero = 3, .scales = &given->scales, .rounding = {3, 0, UINT8_MAX}};
    int64_t start = rx_now_nanos();
    if (given->x.dtype == RX_UINT8)
        rx_kernel_byte_conv(&c->cpu, &how, &given->conv, &given->x, &given->weight, &c->packed,
                            &given->out);
    else
        rx_kernel_conv(&c->cpu, &given->conv, &given->x, &given->weight, &c->packed, NULL,
                       &given->out);
    rx_release_scratch(&c->cpu);
    c->best_nanos = rx_lesser(c->best_nanos, rx_now_nanos() - start);
}

/* Neither of AVX-512 without VNNI and AVX2 with it extends the other. */
static bool is_slower_than_its_base(const contender *wide, const contender *narrow) {
    return !(narrow->cpu.isa->features & ~wide->cpu.isa->features) &&
           (double)wide->best_nanos > ALLOWED_RATIO * (double)narrow->best_nanos;
}

static bool compare_sets(const layer *l) {
    operands given = operands_of(l);
    contender sets[MOST_SETS];
    int count = 0;
    for (; count < MOST_SETS && rx_isa_available(count); count++)
        sets[count] = contender_of(rx_isa_available(count), &given);
    int64_t deadline = rx_now_nanos() + NANOS_PER_CASE;
    /* Twice each, so that the second finds its weights in the cache. */
    for (int turn = 0; turn < LEAST_TURNS || rx_now_nanos() < deadline; turn++)
        for (int i = 0; i < 2 * count; i++)
            time_once(&sets[i / 2], &given);

    double work = 2.0 * (double)(l->side * l->side * rx_tensor_count(&given.weight));
    printf("%-26s", l->name);
    for (int i = 0; i < count; i++)
        printf(" %11.1f", work / (double)sets[i].best_nanos);
    printf("\n");
    bool in_order = true;
    for (int wide = 0; wide < count; wide++) {
        for (int narrow = wide + 1; narrow < count; narrow++) {
            if (!is_slower_than_its_base(&sets[wide], &sets[narrow]))
                continue;
            printf("  %s is slower than %s\n", sets[wide].cpu.isa->name,
                   sets[narrow].cpu.isa->name);
            in_order = false;
        }
    }
    return in_order;
}

static void compare_all(void *out_in_order) {
    printf("%-26s", "10^9 operations a second");
    for (int i = 0; rx_isa_available(i); i++)
        printf(" %11s", rx_isa_available(i)->name);
    printf("\n");
    for (size_t i = 0; i < RX_COUNT_OF(layers); i++) {
        *(bool *)out_in_order &= compare_sets(&layers[i]);
        rx_arena_free(&arena);
    }
}

int main(void) {
    rx_failure failure;
    bool in_order = true, finished = rx_guard(compare_all, &in_order, &failure);
    if (!finished)
        fprintf(stderr, "%s\n", failure.message);
    rx_pool_free(&pool);
    return finished && in_order ? EXIT_SUCCESS : EXIT_FAILURE;
}
