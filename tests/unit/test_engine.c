/* The C interface as a program that embeds the library uses it. */
#include <string.h>

#include "relax/engine.h"
#include "testing.h"

static const DLDataType float32 = {kDLFloat, 32, 1};

static DLTensor vector_of(float *data, int64_t *length) {
    return (DLTensor){data, {kDLCPU, 0}, 1, float32, length};
}

static void expect(const rx_engine *engine, rx_status status, rx_status wanted, const char *words) {
    if (status != wanted || !strstr(rx_engine_diagnostics(engine), words))
        fail_msg("status %d: %s", (int)status, rx_engine_diagnostics(engine));
}

static rx_engine *engine_with(const char *program) {
    rx_engine *engine = rx_engine_new();
    expect(engine, rx_engine_read(engine, (rx_bytes){program, strlen(program)}), RX_OK, "");
    return engine;
}

static rx_engine *compiled(const char *program) {
    rx_engine *engine = engine_with(program);
    expect(engine, rx_engine_compile(engine, NULL), RX_OK, "");
    return engine;
}

static rx_any run_on(rx_engine *engine, const DLTensor *tensor) {
    rx_any result;
    expect(engine, rx_engine_run(engine, &(rx_any){RX_ANY_TENSOR, .tensor = tensor}, 1, &result),
           RX_OK, "");
    return result;
}

static void assert_floats(rx_any value, const float *wanted, int64_t count) {
    assert_int_equal(value.kind, RX_ANY_TENSOR);
    assert_int_equal(value.tensor->shape[0], count);
    assert_memory_equal(value.tensor->data, wanted, (size_t)count * sizeof *wanted);
}

static void inputs_may_be_strided_and_are_not_changed(void) {
    rx_engine *engine = compiled("fn main(x: float32[n]) { return (negative(x), x) }");
    float data[] = {1, 2, 3, 4, 5};
    DLTensor odd_ones = vector_of(data, &(int64_t){2});
    odd_ones.strides = &(int64_t){2};
    odd_ones.byte_offset = sizeof(float);
    rx_any result = run_on(engine, &odd_ones);
    assert_memory_equal(data, ((float[]){1, 2, 3, 4, 5}), sizeof data);
    memset(data, 0, sizeof data);
    assert_floats(result.fields[0], (float[]){-2, -4}, 2);
    assert_floats(result.fields[1], (float[]){2, 4}, 2);
    rx_engine_free(engine);
}

static void a_result_can_be_the_next_input(void) {
    rx_engine *engine = compiled("fn main(x: float32[n]) { return (add(x, x), x) }");
    DLTensor first = vector_of((float[]){1, 3}, &(int64_t){2});
    const DLTensor *next = &first;
    for (int i = 0; i < 6; i++)
        next = run_on(engine, next).fields[i % 2].tensor;
    assert_floats((rx_any){RX_ANY_TENSOR, .tensor = next}, (float[]){8, 24}, 2);
    rx_engine_free(engine);
}

static rx_any run_donating(rx_engine *engine, const DLTensor *tensor) {
    rx_any input = {RX_ANY_TENSOR, .tensor = tensor}, result;
    expect(engine, rx_engine_run_donating(engine, &input, 1, (bool[]){true}, &result), RX_OK, "");
    return result;
}

static void a_donated_argument_holds_the_result(void) {
    rx_engine *engine = compiled("fn main(x: float32[n], y: float32[n]) { return add(x, y) }");
    float state[] = {1, 2}, step[] = {10, 20};
    DLTensor x = vector_of(state, &(int64_t){2}), y = vector_of(step, &(int64_t){2});
    rx_any args[] = {{RX_ANY_TENSOR, .tensor = &x}, {RX_ANY_TENSOR, .tensor = &y}};
    for (int i = 0; i < 3; i++) {
        rx_any result;
        expect(engine, rx_engine_run_donating(engine, args, 2, (bool[]){true, false}, &result),
               RX_OK, "");
        assert_ptr_equal(result.tensor->data, state);
        args[0] = result;
    }
    assert_floats(args[0], (float[]){31, 62}, 2);
    assert_memory_equal(step, ((float[]){10, 20}), sizeof step);
    rx_engine_free(engine);
}

/* The engine reuses the memory of a result two runs later, whether it is small or large. */
static void a_result_outlasts_the_donated_result_that_it_came_from(void) {
    static float ones[1 << 14];
    for (size_t i = 0; i < sizeof ones / sizeof *ones; i++)
        ones[i] = 1;
    rx_engine *engine = compiled("fn main(x: float32[n]) { return add(x, x) }");
    for (int64_t length = 2; length <= 1 << 14; length <<= 13) {
        DLTensor first = vector_of(ones, &length);
        const DLTensor *own = run_on(engine, &first).tensor;
        const void *reused = own->data;
        const DLTensor *second = run_donating(engine, own).tensor;
        assert_ptr_not_equal(second->data, reused);
        const float *third = run_donating(engine, second).tensor->data;
        assert_true(third[0] == 8 && third[length - 1] == 8);
    }
    rx_engine_free(engine);
}

static void elements_that_share_memory_are_not_overwritten(void) {
    rx_engine *engine = compiled("fn main(x: float32[n]) { return add(x, x) }");
    DLTensor repeated = vector_of((float[]){3}, &(int64_t){3});
    repeated.strides = &(int64_t){0};
    assert_floats(run_donating(engine, &repeated), (float[]){6, 6, 6}, 3);
    rx_engine_free(engine);
}

static void a_limit_is_named_by_its_setting(void) {
    rx_engine *engine = compiled("fn main(x: float32[n]) { return add(x, x) }");
    static float data[4096];
    DLTensor x = vector_of(data, &(int64_t){4096});
    rx_any result;
    rx_engine_set(engine, RX_SETTING_TENSOR_BYTES, 4096);
    expect(engine, rx_engine_run(engine, &(rx_any){RX_ANY_TENSOR, .tensor = &x}, 1, &result),
           RX_NO_MEMORY, "(RX_SETTING_TENSOR_BYTES)");
    rx_engine_set(engine, RX_SETTING_BODY_BYTES, 1);
    expect(engine, rx_engine_read(engine, (rx_bytes){"{}", 2}), RX_TOO_LARGE,
           "(RX_SETTING_BODY_BYTES)");
    rx_engine_free(engine);
}

/* Concat of two float32 vectors that are both declared as [n], at opset 13. */
static void a_wrong_dimension_name_is_a_warning(void) {
    static const char file[] =
        "\x08\x08\x3a\x49\x0a\x1e\x0a\x01\x78\x0a\x01\x7a\x12\x01\x79\x22\x06\x43\x6f\x6e"
        "\x63\x61\x74\x2a\x0b\x0a\x04\x61\x78\x69\x73\x18\x00\xa0\x01\x02\x5a\x10\x0a\x01"
        "\x78\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01\x6e\x5a\x10\x0a\x01\x7a\x12"
        "\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01\x6e\x62\x03\x0a\x01\x79\x42\x02\x10"
        "\x0d";
    rx_engine *engine = rx_engine_new();
    expect(engine, rx_engine_read(engine, (rx_bytes){file, sizeof file - 1}), RX_OK, "");
    expect(engine, rx_engine_compile(engine, NULL), RX_OK, "");
    DLTensor one = vector_of((float[]){1}, &(int64_t){1});
    DLTensor two = vector_of((float[]){2, 3}, &(int64_t){2});
    rx_any args[] = {{RX_ANY_TENSOR, .tensor = &one}, {RX_ANY_TENSOR, .tensor = &two}}, result;
    expect(engine, rx_engine_run(engine, args, 2, &result), RX_OK, "misnamed-dimension");
    assert_floats(result, (float[]){1, 2, 3}, 3);
    rx_engine_free(engine);
}

/* A graph of one Relu over float32[2], at opset 13. */
static void an_onnx_file_runs(void) {
    static const char file[] = "\x08\x08\x42\x02\x10\x0d\x3a\x30"
                               "\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu"
                               "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02"
                               "\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02";
    rx_engine *engine = rx_engine_new();
    expect(engine, rx_engine_read(engine, (rx_bytes){file, sizeof file - 1}), RX_OK, "");
    expect(engine, rx_engine_compile(engine, NULL), RX_OK, "");
    DLTensor x = vector_of((float[]){-1, 3}, &(int64_t){2});
    assert_floats(run_on(engine, &x), (float[]){0, 3}, 2);
    assert_floats(run_donating(engine, &x), (float[]){0, 3}, 2);
    rx_engine_free(engine);
}

static void each_mistake_is_named(void) {
    rx_engine *engine = engine_with("fn main(x: float32[2]) { return x }");
    rx_any result, number = {RX_ANY_INT, .integer = 1};
    expect(engine, rx_engine_run(engine, &number, 1, &result), RX_MALFORMED, "not compiled");
    expect(engine, rx_engine_transform(engine, "[\"fuze\"]"), RX_MALFORMED, "did you mean `fuse`");
    expect(engine, rx_engine_compile(engine, "other"), RX_INVALID, "no function `other`");
    expect(engine, rx_engine_compile(engine, "main"), RX_OK, "");
    expect(engine, rx_engine_transform(engine, "[]"), RX_MALFORMED, "compiled its module already");
    expect(engine, rx_engine_run(engine, NULL, 0, &result), RX_INVALID, "takes 1 argument");
    expect(engine, rx_engine_run(engine, &number, 1, &result), RX_INVALID, "must be float32[2]");
    expect(engine, rx_engine_read(engine, (rx_bytes){"{", 1}), RX_MALFORMED, "invalid-json");
    expect(engine, rx_engine_compile(engine, NULL), RX_MALFORMED, "has no module");
    rx_engine_free(engine);
}

/* ---- External functions ---- */

static rx_any prepared_result;

static rx_status give_prepared(void *user, rx_context *context, const rx_any *args, size_t count,
                               rx_any *out_result) {
    (void)user, (void)context, (void)args, (void)count;
    *out_result = prepared_result;
    return RX_OK;
}

static void malformed_results_are_refused(void) {
    assert_int_equal(rx_register_function("prepared", give_prepared, NULL), RX_OK);
    assert_int_equal(rx_register_function("prepared", give_prepared, NULL), RX_INVALID);
    rx_engine *engine = compiled("fn main() { return call_pure_packed(extern(\"prepared\")) }");
    DLTensor good = vector_of((float[]){1}, &(int64_t){1});
    DLTensor tensors[] = {good, good, good, good, good};
    tensors[0].data = NULL;
    tensors[1].device.device_type = kDLCUDA;
    tensors[2].dtype.lanes = 4;
    tensors[3].ndim = 99;
    tensors[4].shape = &(int64_t){-1};
    rx_any result, endless = {RX_ANY_TUPLE, 1, .fields = &endless};
    rx_any others[] = {
        {RX_ANY_TENSOR}, {RX_ANY_STRING}, {RX_ANY_SHAPE, 2}, {(rx_any_kind)77}, endless};
    for (size_t i = 0; i < RX_COUNT_OF(tensors) + RX_COUNT_OF(others); i++) {
        prepared_result = i < RX_COUNT_OF(tensors) ? (rx_any){RX_ANY_TENSOR, .tensor = &tensors[i]}
                                                   : others[i - RX_COUNT_OF(tensors)];
        expect(engine, rx_engine_run(engine, NULL, 0, &result), RX_INVALID, "in the result of");
    }
    DLTensor flags = {(uint8_t[]){0, 7}, {kDLCPU, 0}, 1, {RX_DL_BOOL, 8, 1}, &(int64_t){2}};
    prepared_result = (rx_any){RX_ANY_TENSOR, .tensor = &flags};
    expect(engine, rx_engine_run(engine, NULL, 0, &result), RX_OK, "");
    assert_memory_equal(result.tensor->data, ((uint8_t[]){0, 1}), 2);
    rx_engine_free(engine);
}

/* Adds its second argument to its first in reverse, which goes wrong if the two share memory. */
static rx_status add_reversed(void *user, rx_context *context, const rx_any *args, size_t count,
                              rx_any *out_result) {
    (void)user, (void)count, (void)out_result;
    const DLTensor *out = rx_writable(context, 0);
    for (int64_t i = 0; i < out->shape[0]; i++)
        ((float *)out->data)[i] += ((const float *)args[1].tensor->data)[out->shape[0] - 1 - i];
    return RX_OK;
}

static void an_argument_that_is_passed_twice_is_changed_once(void) {
    rx_register_function("add_reversed", add_reversed, NULL);
    rx_engine *engine = compiled(
        "{\"functions\": {\"main\": {\"params\": [{\"name\": \"x\", \"struct_info\": "
        "\"float32[2]\"}],"
        "\"body\": [{\"let\": \"y\", \"op\": \"negative\", \"args\": [\"x\"]}], \"return\": {"
        "\"op\": \"call_inplace_packed\", \"args\": [{\"extern\": \"add_reversed\"}, \"y\", \"y\"],"
        "\"attrs\": {\"inplace_indices\": [0]}, \"sinfo_args\": [\"float32[2]\"]}}}}");
    DLTensor x = vector_of((float[]){1, 2}, &(int64_t){2});
    assert_floats(run_on(engine, &x), (float[]){-3, -3}, 2);
    rx_engine_free(engine);
}

/* ---- Gradients ---- */

/* For one argument: the result's gradient, times the first attribute if there is one. */
static rx_status scaled_gradient(void *user, rx_context *context, const rx_any *args, size_t count,
                                 rx_any *out_result) {
    (void)user, (void)count;
    const DLTensor *gradient = args[1].tensor;
    const DLTensor *out = rx_new_tensor(context, float32, 1, gradient->shape);
    rx_any *field = rx_allocate(context, sizeof *field);
    float factor = args[2].count ? (float)args[2].fields[0].real : 1;
    for (int64_t i = 0; i < out->shape[0]; i++)
        ((float *)out->data)[i] = factor * ((const float *)gradient->data)[i];
    *field = (rx_any){RX_ANY_TENSOR, .tensor = out};
    *out_result = (rx_any){RX_ANY_TUPLE, 1, .fields = field};
    return RX_OK;
}

static rx_status identity(void *user, rx_context *context, const rx_any *args, size_t count,
                          rx_any *out_result) {
    (void)user, (void)context, (void)count;
    *out_result = args[0];
    return RX_OK;
}

/* By way of JSON, which must be enough to name the rule. */
static void assert_gradient(const char *program, const float *wanted) {
    rx_engine *engine = engine_with(program);
    rx_bytes json;
    expect(engine, rx_engine_transform(engine, "[\"gradient\"]"), RX_OK, "");
    expect(engine, rx_engine_write(engine, &json), RX_OK, "");
    expect(engine, rx_engine_read(engine, json), RX_OK, "");
    expect(engine, rx_engine_compile(engine, "main_adjoint"), RX_OK, "");
    DLTensor x = vector_of((float[]){-1.25F, 3}, &(int64_t){2});
    assert_floats(run_on(engine, &x).fields[1].fields[0], wanted, 2);
    rx_engine_free(engine);
}

static void a_registered_gradient_replaces_that_of_an_operator(void) {
    const char *rounding = "fn main(x: float32[n]) { return sum(square(round(x))) }";
    assert_gradient(rounding, (float[]){0, 0});
    assert_int_equal(rx_register_gradient("round", scaled_gradient, NULL), RX_OK);
    assert_gradient(rounding, (float[]){-2, 6});
    rx_register_gradient("nn.leakyrelu", scaled_gradient, NULL);
    assert_gradient("fn main(x: float32[n]) { return sum(nn.leakyrelu(x, alpha=0.5)) }",
                    (float[]){0.5F, 0.5F});
}

#define LOSS_OF(call)                                                                              \
    "{\"functions\": {\"main\": {\"params\": [{\"name\": \"x\", \"struct_info\": "                 \
    "\"float32[n]\"}],"                                                                            \
    "\"body\": [{\"let\": \"y\", \"sinfo_args\": [\"float32[n]\"], " call "}],"                    \
    "\"return\": {\"op\": \"matmul\", \"args\": [\"y\", \"y\"]}}}}"

static void an_external_function_can_have_a_gradient(void) {
    rx_register_function("identity", identity, NULL);
    rx_register_gradient("identity", scaled_gradient, NULL);
    assert_gradient(
        LOSS_OF("\"op\": \"call_pure_packed\", \"args\": [{\"extern\": \"identity\"}, \"x\"]"),
        (float[]){-2.5F, 6});
    assert_gradient(
        LOSS_OF("\"op\": \"call_py_func\", \"args\": [{\"string\": \"identity\"}, [\"x\"]]"),
        (float[]){-2.5F, 6});
}

static void a_run_is_held_to_the_assumptions(void) {
    rx_engine *engine =
        compiled("{\"module\": \"fn main(x: float32[n]) { return x }\", \"assume\": \"n <= 2\"}");
    float data[] = {1, 2, 3};
    DLTensor two = vector_of(data, &(int64_t){2}), three = vector_of(data, &(int64_t){3});
    assert_floats(run_on(engine, &two), data, 2);
    rx_any result;
    expect(engine, rx_engine_run(engine, &(rx_any){RX_ANY_TENSOR, .tensor = &three}, 1, &result),
           RX_INVALID, "`n <= 2`");
    rx_engine_free(engine);
}

static void a_precision_rounds_the_weights(void) {
    const char *program = "fn main(x: float32[32]) {"
                          " return matmul(x, full(shape[32, 16], const(float32[], 1.001))) }";
    float ones[32];
    for (size_t i = 0; i < RX_COUNT_OF(ones); i++)
        ones[i] = 1;
    DLTensor x = vector_of(ones, &(int64_t){32});
    for (int rounds = 0; rounds < 2; rounds++) {
        rx_engine *engine = engine_with(program);
        assert_int_not_equal(rx_engine_set_precision(engine, "fp8"), RX_OK);
        assert_non_null(strstr(rx_engine_diagnostics(engine), "bfloat16, int8 or int4"));
        expect(engine, rx_engine_set_precision(engine, "bfloat16"), RX_OK, "");
        if (!rounds)
            expect(engine, rx_engine_set_precision(engine, NULL), RX_OK, "");
        expect(engine, rx_engine_compile(engine, NULL), RX_OK, "");
        float sum = *(const float *)run_on(engine, &x).tensor->data;
        assert_float_equal(sum, rounds ? 32 : 32.032, 1e-4);
        rx_engine_free(engine);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(inputs_may_be_strided_and_are_not_changed),
        RX_TEST(a_result_can_be_the_next_input),
        RX_TEST(a_donated_argument_holds_the_result),
        RX_TEST(a_result_outlasts_the_donated_result_that_it_came_from),
        RX_TEST(elements_that_share_memory_are_not_overwritten),
        RX_TEST(a_limit_is_named_by_its_setting),
        RX_TEST(an_onnx_file_runs),
        RX_TEST(a_precision_rounds_the_weights),
        RX_TEST(a_wrong_dimension_name_is_a_warning),
        RX_TEST(a_run_is_held_to_the_assumptions),
        RX_TEST(each_mistake_is_named),
        RX_TEST(malformed_results_are_refused),
        RX_TEST(an_argument_that_is_passed_twice_is_changed_once),
        RX_TEST(a_registered_gradient_replaces_that_of_an_operator),
        RX_TEST(an_external_function_can_have_a_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
