/* A 256x256 matrix product as a loop-level function, against the same loops compiled as C. Each has
 * the form that TVM's LegalizeOps gives, and its best time counts. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "formats/module/module.h"
#include "host/run.h"
#include "kernels/cpu/counts.h"

#define SIDE 256
#define ROUNDS 7

typedef float matrix[SIDE][SIDE];

static const char module_text[] =
    "{\"functions\": {\"product\": {\"kind\": \"loops\","
    " \"params\": [{\"name\": \"a\", \"struct_info\": \"float32[n, n]\"},"
    "              {\"name\": \"b\", \"struct_info\": \"float32[n, n]\"},"
    "              {\"name\": \"c\", \"struct_info\": \"float32[n, n]\"}],"
    " \"body\": [{\"for\": \"i\", \"to\": \"n\", \"body\": ["
    "  {\"for\": \"j\", \"to\": \"n\", \"body\": [{\"for\": \"k\", \"to\": \"n\", \"body\": ["
    "   {\"if\": \"k == 0\", \"then\": [{\"set\": \"c[i, j]\", \"value\": 0}]},"
    "   {\"set\": \"c[i, j]\", \"value\": \"c[i, j] + a[i, k] * b[k, j]\"}]}]}]}]}}}";

static matrix a, b, c;

/* The side is a run-time value, as it is for the bytecode. */
static volatile int64_t side = SIDE;

/* Unlike the time of day, it leaves out what other programs take. */
static int64_t processor_nanos(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

static void compiled_product(int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            for (int64_t k = 0; k < n; k++) {
                if (k == 0)
                    c[i][j] = 0;
                c[i][j] = c[i][j] + a[i][k] * b[k][j];
            }
        }
    }
}

static rx_value *value_of(rx_arena *arena, matrix elements) {
    rx_value *value = RX_NEW(arena, rx_value);
    value->kind = RX_VALUE_TENSOR;
    value->tensor = rx_tensor_of(RX_FLOAT32, 2, (const int64_t[]){SIDE, SIDE});
    value->tensor.data = elements;
    return value;
}

static void measure(void *argument) {
    const rx_run *run = argument;
    rx_arena *arena = run->arena;
    const rx_json *json =
        rx_json_parse(arena, (rx_bytes){module_text, strlen(module_text)}, run->diagnostics);
    rx_module *module = rx_build_module(arena, json, &(rx_read_options){0}, run->diagnostics);
    RX_ASSERT(rx_diagnostics_status(run->diagnostics) == RX_OK);
    const rx_program *program =
        rx_compile(module, module->functions.items[0], RX_OPTIMIZE, run->cpu, run->diagnostics);
    rx_value *inputs[] = {value_of(arena, a), value_of(arena, b), value_of(arena, c)};

    int64_t compiled = INT64_MAX, interpreted = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = processor_nanos();
        compiled_product(side);
        int64_t middle = processor_nanos();
        const rx_value *result = rx_execute(program, run, inputs);
        interpreted = rx_lesser(interpreted, processor_nanos() - middle);
        compiled = rx_lesser(compiled, middle - start);
        RX_ASSERT(result && memcmp(result->fields[2]->tensor.data, (char *)c, sizeof c) == 0);
        rx_pool_reset(run->cpu->pool);
    }
    printf("compiled %.1f ms, bytecode %.1f ms: %.1f times as long\n", (double)compiled / 1e6,
           (double)interpreted / 1e6, (double)interpreted / (double)compiled);
}

int main(void) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        a[i / SIDE][i % SIDE] = (float)(i % 7 - 3);
        b[i / SIDE][i % SIDE] = (float)(i % 5 - 2);
    }
    rx_arena arena = {0};
    rx_pool pool = {0};
    rx_run run = {&(rx_cpu){.pool = &pool}, &arena, &(rx_diagnostics){.arena = &arena}};
    rx_failure failure;
    bool succeeded = rx_guard(measure, &run, &failure);
    if (!succeeded)
        printf("failed: %s\n", failure.message);
    rx_pool_free(&pool);
    rx_arena_free(&arena);
    return !succeeded;
}
