/* Plans that are written by hand, in a program that links the runtime and nothing of the compiler.
 */
#include <string.h>

#include "../unit/testing.h"
#include "runtime/primitives.h"

/* main(x: float32[n]) { require(n >= 2); return softmax(negative(x)) } */
static const rx_dim n = {RX_DIM_SYMBOL, .name = "n", .range = {0, INT64_MAX}};
static const rx_dim *const just_n[] = {&n};
static const rx_dim n_less_2 = {RX_DIM_SUM, .value = -2, .count = 1, .operands = just_n,
                                .coefficients = (const int64_t[]){1}};
static const rx_dim long_enough = {RX_COND_GE, .count = 1,
                                   .operands = (const rx_dim *const[]){&n_less_2}};
static const rx_value_type vector = {
    .kind = RX_VALUE_TENSOR, .dtype = RX_FLOAT32, .rank = 1, .shape = just_n};

enum { INPUT, CHECKED, NEGATED, WEIGHTS, SLOT_COUNT };

static const rx_parameter input = {{INPUT, .type = &vector, .defines = just_n, .define_count = 1},
                                   "x"};
static const rx_expression negation = {1, 1, &(const rx_scalar_step){RX_SCALAR_NEGATIVE}};
static const rx_softmax_params along_the_vector = {0, RX_SOFTMAX};
static size_t input_slot[] = {INPUT}, negated_slot[] = {NEGATED};

static const rx_step steps[] = {
    {RX_STEP_CHECK, .result = {CHECKED}, .check = {&long_enough, RX_CODE_SHAPE_MISMATCH, "short"}},
    {RX_STEP_PRIMITIVE, .result = {NEGATED, .type = &vector}, .args = {input_slot, 1},
     .dying = {input_slot, 1}, .call = {&rx_primitive_map, &negation, .overwrites = RX_ARG(0)}},
    {RX_STEP_PRIMITIVE, .result = {WEIGHTS, .type = &vector}, .args = {negated_slot, 1},
     .dying = {negated_slot, 1}, .call = {&rx_primitive_softmax, &along_the_vector}},
};

static rx_arena arena;
static rx_pool pool;

typedef struct trial {
    const rx_step *steps;
    size_t step_count;
    rx_tensor input;
    bool donated;
    rx_value *result;
} trial;

static void run(void *argument) {
    trial *work = argument;
    size_t result_slot = work->steps[work->step_count - 1].result.slot;
    rx_function_plan entry = {
        "main", .body = {&input, 1, work->steps, work->step_count, result_slot, {&result_slot, 1}},
        .slot_count = SLOT_COUNT, .most_args = 1};
    rx_host host = {&(rx_cpu){rx_isa_best(), .pool = &pool}, &arena};
    rx_value given = {RX_VALUE_TENSOR, .tensor = work->input}, *inputs[] = {&given};
    work->result = rx_run_plan(&(rx_machine){&host, &(rx_plan){&entry, 1}}, inputs, &work->donated);
}

static rx_tensor vector_of(float *data, int64_t count) {
    rx_tensor tensor = rx_tensor_of(RX_FLOAT32, 1, &count);
    tensor.data = data;
    return tensor;
}

static void end_runs(void) {
    rx_pool_free(&pool);
    rx_arena_free(&arena);
}

static void one_plan_serves_every_length(void) {
    for (int64_t count = 2; count <= 4; count += 2) {
        trial work = {steps, RX_COUNT_OF(steps), vector_of((float[]){3, 3, 3, 3}, count)};
        run(&work);
        assert_int_equal(work.result->tensor.shape[0], count);
        assert_true(((const float *)work.result->tensor.data)[count - 1] == 1.0F / (float)count);
        rx_value_release(work.result);
        assert_int_equal(pool.live_bytes, 0);
    }
    end_runs();
}

static void only_a_donated_argument_is_overwritten(void) {
    for (int donated = 0; donated <= 1; donated++) {
        float data[] = {1, 2};
        trial work = {steps, 2, vector_of(data, 2), donated};
        run(&work);
        assert_memory_equal(work.result->tensor.data, ((float[]){-1, -2}), sizeof data);
        assert_int_equal(work.result->tensor.data == data, donated);
        assert_true(data[1] == (donated ? -2 : 2));
    }
    end_runs();
}

static void assert_fails(trial work, rx_code code, const char *words) {
    rx_failure failure;
    assert_false(rx_guard(run, &work, &failure));
    assert_int_equal(failure.code, code);
    assert_non_null(strstr(failure.message, words));
    end_runs();
}

static void faults_are_thrown_where_no_host_takes_them(void) {
    float data[] = {1, 2};
    assert_fails((trial){steps, 1, vector_of(data, 1)}, RX_CODE_SHAPE_MISMATCH,
                 "short; here n = 1");
    assert_fails((trial){steps, 1, rx_tensor_of(RX_INT8, 0, NULL)}, RX_CODE_INPUT_MISMATCH,
                 "input `x` is int8[]");
    rx_step open = {RX_STEP_OPEN_CALL, .result = {NEGATED}};
    assert_fails((trial){&open, 1, vector_of(data, 2)}, RX_CODE_UNSUPPORTED, "needs the compiler");
}

int main(void) {
    const struct CMUnitTest tests[] = {RX_TEST(one_plan_serves_every_length),
                                       RX_TEST(only_a_donated_argument_is_overwritten),
                                       RX_TEST(faults_are_thrown_where_no_host_takes_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
