/* Holds inference and the optimizer against the plain reference kernels, on random modules. */
#include <inttypes.h>
#include <math.h>

#include "host/run.h"
#include "ir/op.h"
#include "kernels/kernels.h"
#include "random_module.h"
#include "testing.h"

#define ROUNDS 200
#define RESULTS 2

static rx_arena arena;
static rx_pool pool;

typedef struct outcome {
    rx_tensor results[RESULTS];
    size_t internal_calls;
} outcome;

static void assert_describes(const rx_module *module, const rx_type *type, const rx_tensor *input,
                             const rx_tensor *result) {
    const rx_type *param = module->functions.items[0]->body.params.items[0]->type;
    int64_t *symbols = RX_NEW_ARRAY(&arena, int64_t, module->dims.symbol_count);
    for (int axis = 0; axis < 4; axis++)
        if (!rx_dim_is_int(param->shape[axis]))
            symbols[param->shape[axis]->value] = input->shape[axis];
    assert_int_equal(type->dtype, result->dtype);
    assert_int_equal(type->rank, result->rank);
    for (int axis = 0; axis < type->rank; axis++)
        assert_int_equal(rx_dim_evaluate(type->shape[axis], symbols), result->shape[axis]);
}

static void count_internal(void *count, rx_node *node) {
    *(size_t *)count += node->kind == RX_NODE_OP && (node->op->flags & RX_OP_INTERNAL);
}

static outcome run_module(uint64_t seed, rx_optimization optimization, rx_cpu cpu,
                          const rx_tensor *input) {
    rx_diagnostics diagnostics = {.arena = &arena};
    rx_module *module = random_module(&arena, seed, &diagnostics);
    const rx_type *inferred = module->functions.items[0]->body.result->type;
    const rx_program *program =
        rx_compile(module, module->functions.items[0], optimization, &cpu, &diagnostics);
    rx_value argument = {.kind = RX_VALUE_TENSOR, .tensor = *input}, *inputs[] = {&argument};
    rx_value *result = rx_execute(program, &(rx_run){&cpu, &arena, &diagnostics}, inputs);
    assert_non_null(result);

    outcome found = {0};
    rx_walk_module(module, count_internal, &found.internal_calls);
    for (size_t i = 0; i < RESULTS; i++) {
        const rx_tensor *tensor = &result->fields[i]->tensor;
        assert_describes(module, inferred->fields[i], input, tensor);
        found.results[i] = rx_tensor_new(&arena, tensor->dtype, tensor->rank, tensor->shape);
        rx_kernel_copy(&cpu, tensor, &found.results[i]);
    }
    rx_value_release(result);
    assert_int_equal(pool.live_bytes, 0);
    rx_pool_reset(&pool);
    return found;
}

static void assert_near(uint64_t seed, const rx_tensor *got, const rx_tensor *wanted) {
    const float *ours = got->data, *exact = wanted->data;
    float largest = 1;
    for (int64_t i = 0; i < rx_tensor_count(wanted); i++)
        largest = fmaxf(largest, fabsf(exact[i]));
    for (int64_t i = 0; i < rx_tensor_count(wanted); i++)
        if (!(fabsf(ours[i] - exact[i]) <= 2e-4F * largest))
            fail_msg("seed %" PRIu64 ": element %" PRId64 " is %g, not %g", seed, i, ours[i],
                     exact[i]);
}

static void optimized_plans_agree_with_the_reference(void) {
    rx_threads *threads = rx_threads_new();
    size_t fused = 0;
    for (uint64_t seed = 1; seed <= ROUNDS; seed++) {
        uint64_t state = ~seed;
        int64_t shape[] = {random_between(&state, 0, 9) ? 1 + (int64_t)seed % 2 : 0,
                           RANDOM_MODULE_CHANNELS, 0, 0};
        shape[2] = random_between(&state, 1, 18);
        shape[3] = random_between(&state, 1, 18);
        rx_tensor input = random_floats(&arena, &state, 4, shape);
        outcome plain = run_module(seed, RX_UNOPTIMIZED, (rx_cpu){.pool = &pool}, &input);
        outcome alone =
            run_module(seed, RX_OPTIMIZE, (rx_cpu){rx_isa_best(), .pool = &pool}, &input);
        outcome shared =
            run_module(seed, RX_OPTIMIZE, (rx_cpu){rx_isa_best(), threads, 3, &pool}, &input);
        for (size_t i = 0; i < RESULTS; i++) {
            assert_near(seed, &alone.results[i], &plain.results[i]);
            assert_memory_equal(shared.results[i].data, alone.results[i].data,
                                rx_tensor_bytes(&alone.results[i]));
        }
        assert_int_equal(plain.internal_calls, 0);
        fused += alone.internal_calls;
        rx_arena_free(&arena);
    }
    assert_true(fused > ROUNDS);
    rx_threads_free(threads);
    rx_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {RX_TEST(optimized_plans_agree_with_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
