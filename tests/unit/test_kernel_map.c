/* Copies, casts and the elementwise map, against values worked out apart from the kernels. */
#include <math.h>
#include <string.h>

#include "kernel_testing.h"

typedef struct example {
    rx_scalar_op op;
    rx_dtype dtype;
    double a, b, want;
} example;

#define OP(name) RX_SCALAR_##name

static const example examples[] = {
    {OP(ADD), RX_INT8, 127, 1, -128},
    {OP(ADD), RX_BOOL, 1, 1, 1},
    {OP(SUBTRACT), RX_UINT8, 0, 1, 255},
    {OP(SUBTRACT), RX_BOOL, 0, 1, 1},
    {OP(MULTIPLY), RX_UINT16, 65535, 65535, 1},
    {OP(MULTIPLY), RX_INT32, 65536, 65536, 0},
    {OP(DIVIDE), RX_INT32, -7, 2, -3},
    {OP(DIVIDE), RX_INT32, INT32_MIN, -1, INT32_MIN},
    {OP(DIVIDE), RX_UINT8, 254, 255, 0},
    {OP(DIVIDE), RX_FLOAT16, 1, 0, INFINITY},
    {OP(MOD), RX_INT64, -0x1p63, -1, 0},
    {OP(MOD), RX_INT16, -7, 2, -1},
    {OP(MOD), RX_FLOAT32, -7.5, 2, -1.5},
    {OP(FLOOR_DIVIDE), RX_INT32, -7, 2, -4},
    {OP(FLOOR_DIVIDE), RX_INT64, -0x1p63, -1, -0x1p63},
    {OP(FLOOR_DIVIDE), RX_FLOAT64, 1, 0.1, 9},
    {OP(FLOOR_DIVIDE), RX_FLOAT32, -1, INFINITY, -1},
    {OP(FLOOR_MOD), RX_INT8, 7, -2, -1},
    {OP(FLOOR_MOD), RX_FLOAT32, -7.5, 2, 0.5},
    {OP(POWER), RX_INT32, -3, 5, -243},
    {OP(POWER), RX_INT8, -1, -3, -1},
    {OP(POWER), RX_INT64, 2, -1, 0},
    {OP(POWER), RX_FLOAT32, -1.5, 3, -3.375},
    {OP(POWER), RX_FLOAT32, -1.5, 2, 2.25},
    {OP(POWER), RX_FLOAT64, 4, -0.5, 0.5},
    {OP(MAXIMUM), RX_FLOAT32, NAN, 1, NAN},
    {OP(MAXIMUM), RX_FLOAT32, 1, NAN, NAN},
    {OP(MINIMUM), RX_FLOAT32, NAN, 1, NAN},
    {OP(MINIMUM), RX_BFLOAT16, 1, NAN, NAN},
    {OP(MINIMUM), RX_UINT64, 0x1p63, 1, 1},
    {OP(ATAN2), RX_FLOAT64, 1, -1, 2.356194490},
    {OP(LOG_ADD_EXP), RX_FLOAT32, 1000, 999, 1000.313262},
    {OP(LOG_ADD_EXP), RX_FLOAT32, -INFINITY, -INFINITY, -INFINITY},
    {OP(EQUAL), RX_FLOAT32, NAN, NAN, 0},
    {OP(NOT_EQUAL), RX_FLOAT32, NAN, NAN, 1},
    {OP(LESS), RX_INT8, -1, 1, 1},
    {OP(LESS_EQUAL), RX_UINT32, 4e9, 1, 0},
    {OP(GREATER), RX_BOOL, 1, 0, 1},
    {OP(GREATER_EQUAL), RX_FLOAT16, 2, 2, 1},
    {OP(BITWISE_AND), RX_INT32, 12, 10, 8},
    {OP(BITWISE_OR), RX_INT32, 12, 10, 14},
    {OP(BITWISE_XOR), RX_INT32, 12, 10, 6},
    {OP(BITWISE_NOT), RX_UINT8, 1, 0, 254},
    {OP(BITWISE_NOT), RX_BOOL, 1, 0, 0},
    {OP(LEFT_SHIFT), RX_INT8, -1, 7, -128},
    {OP(LEFT_SHIFT), RX_INT32, 1, 32, 0},
    {OP(RIGHT_SHIFT), RX_INT16, -8, 2, -2},
    {OP(RIGHT_SHIFT), RX_INT64, -8, -1, -1},
    {OP(RIGHT_SHIFT), RX_UINT8, 255, 8, 0},
    {OP(ABS), RX_INT8, -128, 0, -128},
    {OP(ABS), RX_FLOAT32, -2, 0, 2},
    {OP(NEGATIVE), RX_UINT16, 1, 0, 65535},
    {OP(SIGN), RX_INT32, -9, 0, -1},
    {OP(SIGN), RX_FLOAT32, NAN, 0, NAN},
    {OP(CEIL), RX_FLOAT32, -1.5, 0, -1},
    {OP(FLOOR), RX_FLOAT32, -1.5, 0, -2},
    {OP(ROUND), RX_FLOAT32, 2.5, 0, 2},
    {OP(TRUNC), RX_FLOAT64, -1.9, 0, -1},
    {OP(ISFINITE), RX_INT8, 3, 0, 1},
    {OP(ISINF), RX_FLOAT32, -INFINITY, 0, 1},
    {OP(ISNAN), RX_FLOAT16, NAN, 0, 1},
    {OP(SQRT), RX_FLOAT32, 2, 0, 1.414213562},
    {OP(RSQRT), RX_FLOAT32, 4, 0, 0.5},
    {OP(EXP), RX_FLOAT32, 1, 0, 2.718281828},
    {OP(EXPM1), RX_FLOAT32, 1e-10, 0, 1e-10},
    {OP(LOG), RX_FLOAT32, 10, 0, 2.302585093},
    {OP(LOG1P), RX_FLOAT32, 1e-10, 0, 1e-10},
    {OP(ERF), RX_FLOAT32, 0.5, 0, 0.520499878},
    {OP(SIN), RX_FLOAT32, 1, 0, 0.841470985},
    {OP(COS), RX_FLOAT32, 1, 0, 0.540302306},
    {OP(TAN), RX_FLOAT32, 1, 0, 1.557407725},
    {OP(ASIN), RX_FLOAT32, 0.5, 0, 0.523598776},
    {OP(ACOS), RX_FLOAT32, 0.5, 0, 1.047197551},
    {OP(ATAN), RX_FLOAT32, 1, 0, 0.785398163},
    {OP(SINH), RX_FLOAT32, 1, 0, 1.175201194},
    {OP(COSH), RX_FLOAT32, 1, 0, 1.543080635},
    {OP(TANH), RX_FLOAT32, 1, 0, 0.761594156},
    {OP(ASINH), RX_FLOAT32, 1, 0, 0.881373587},
    {OP(ACOSH), RX_FLOAT32, 2, 0, 1.316957897},
    {OP(ATANH), RX_FLOAT32, 0.5, 0, 0.549306144},
    {OP(SIGMOID), RX_FLOAT32, -2, 0, 0.119202922},
    {OP(SILU), RX_FLOAT32, -2, 0, -0.238405844},
    {OP(GELU), RX_FLOAT32, 1, 0, 0.841344746},
    {OP(GELU_TANH), RX_FLOAT32, 1, 0, 0.841191991},
};

static rx_tensor repeated(rx_dtype dtype, double value, int64_t count) {
    rx_tensor one = tensor_with(dtype, SHAPE(1), VALUES(value));
    return rx_tensor_broadcast(&one, SHAPE(count));
}

static void map_one(rx_scalar_op op, const rx_tensor *inputs, const rx_tensor *out) {
    rx_scalar_step step = {op, out->dtype, {0, 1, 2}};
    rx_kernel_map(&plain_cpu, &(rx_expression){rx_scalar_infos[op].operand_count, 1, &step}, inputs,
                  out);
}

static void check_examples(void) {
    for (size_t i = 0; i < RX_COUNT_OF(examples); i++) {
        const example *e = &examples[i];
        rx_tensor out = blank(rx_scalar_infos[e->op].gives_bool ? RX_BOOL : e->dtype, SHAPE(2));
        map_one(e->op, (rx_tensor[]){repeated(e->dtype, e->a, 2), repeated(e->dtype, e->b, 2)},
                &out);
        assert_values(&out, VALUES(e->want, e->want));
    }
}

static void scalar_functions_give_known_values(void) {
    check_examples();
    plain_cpu.isa = rx_isa_best();
    check_examples();
}

static void every_function_runs_in_every_dtype_that_it_allows(void) {
    for (rx_scalar_op op = RX_SCALAR_ADD; op < RX_SCALAR_COUNT; op++) {
        for (rx_dtype dtype = RX_BOOL; dtype <= RX_FLOAT64; dtype++) {
            if (!rx_dtype_is(dtype, rx_scalar_infos[op].dtypes))
                continue;
            rx_tensor out = blank(rx_scalar_infos[op].gives_bool ? RX_BOOL : dtype, SHAPE(3));
            map_one(op, (rx_tensor[]){repeated(dtype, 1, 3), repeated(dtype, 1, 3)}, &out);
            assert_false(isnan(value_at(&out, 2)));
        }
    }
}

static void casts_agree_with_single_element_stores(void) {
    for (rx_dtype from = RX_BOOL; from <= RX_FLOAT64; from++) {
        rx_tensor x = tensor_with(from, SHAPE(13),
                                  VALUES(0, -0.9, 1, -1.5, 200.7, -40000, 3e9, 0x1p63, -1e30,
                                         0x1p64, 1 + 0x1p-11 + 0x1p-40, INFINITY, NAN));
        for (rx_dtype to = RX_BOOL; to <= RX_FLOAT64; to++) {
            rx_tensor copied = blank(to, SHAPE(13)), mapped = blank(to, SHAPE(13));
            rx_tensor want = blank(to, SHAPE(13));
            for (int i = 0; i < 13; i++) {
                if (rx_dtype_is(from, RX_FLOATS) || rx_dtype_is(to, RX_FLOATS))
                    set_value(&want, i, value_at(&x, i));
                else
                    rx_store_int(to, rx_tensor_element(&want, i),
                                 rx_load_int(from, rx_tensor_element(&x, i)));
            }
            rx_kernel_copy(&plain_cpu, &x, &copied);
            map_one(RX_SCALAR_CAST, &x, &mapped);
            assert_close(&copied, &want, 0);
            assert_close(&mapped, &want, 0);
        }
    }
}

static void copy(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    rx_kernel_copy(cpu, x, out);
}

static void casts_to_bytes_saturate_everywhere(void) {
    rx_tensor x = tensor_with(RX_FLOAT32, SHAPE(9),
                              VALUES(-0.9, -1.5, 127.9, 200.7, -129, 3e9, -INFINITY, NAN, 256));
    rx_tensor signed_bytes = blank(RX_INT8, SHAPE(9)), unsigned_bytes = blank(RX_UINT8, SHAPE(9));
    compare_everywhere(copy, &x, &signed_bytes, 0);
    compare_everywhere(copy, &x, &unsigned_bytes, 0);
    assert_values(&signed_bytes, VALUES(0, -1, 127, 127, -128, 127, -128, 0, 127));
    assert_values(&unsigned_bytes, VALUES(0, 0, 127, 200, 0, 255, 0, 0, 255));
}

static void half_floats_round_only_at_casts(void) {
    rx_tensor inputs[] = {repeated(RX_FLOAT16, 2048, 1), repeated(RX_FLOAT16, 1, 1)};
    rx_tensor out = blank(RX_FLOAT16, SHAPE(1));
    rx_scalar_step unrounded[] = {{OP(ADD), 0, {0, 1}}, {OP(SUBTRACT), 0, {2, 0}}};
    rx_kernel_map(&plain_cpu, &(rx_expression){2, 2, unrounded}, inputs, &out);
    assert_values(&out, VALUES(1));
    rx_scalar_step rounded[] = {
        {OP(ADD), 0, {0, 1}}, {OP(CAST), RX_FLOAT16, {2}}, {OP(SUBTRACT), 0, {3, 0}}};
    rx_kernel_map(&plain_cpu, &(rx_expression){2, 3, rounded}, inputs, &out);
    assert_values(&out, VALUES(0));
}

static void divide_by_zero(void *op) {
    rx_tensor out = blank(RX_INT32, SHAPE(2));
    rx_tensor divisors = tensor_with(RX_INT32, SHAPE(2), VALUES(1, 0));
    map_one(*(rx_scalar_op *)op, (rx_tensor[]){repeated(RX_INT32, 1, 2), divisors}, &out);
}

static void integer_division_by_zero_throws(void) {
    rx_scalar_op ops[] = {OP(DIVIDE), OP(MOD), OP(FLOOR_DIVIDE), OP(FLOOR_MOD)};
    for (size_t i = 0; i < RX_COUNT_OF(ops); i++)
        assert_throws(RX_CODE_DIVISION_BY_ZERO, divide_by_zero, &ops[i]);
}

/* where(x > row, x * (c + c), row) + x, in place */
static void map_mixed(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    static const rx_scalar_step steps[] = {{OP(ADD), 0, {2, 2}},
                                           {OP(GREATER), 0, {0, 1}},
                                           {OP(MULTIPLY), 0, {0, 4}},
                                           {OP(WHERE), 0, {5, 6, 1}},
                                           {OP(ADD), 0, {7, 3}}};
    const rx_tensor *given = arguments;
    rx_kernel_copy(cpu, &given[0], out);
    rx_kernel_map(cpu, &(rx_expression){4, 5, steps},
                  (rx_tensor[]){given[0], given[1], given[2], *out}, out);
}

static void maps_follow_any_layout(void) {
    for (int trial = 0; trial < 12; trial++) {
        int64_t shape[] = {pick(1, 40), pick(1, 40), pick(1, 70)};
        rx_tensor row = noise(RX_FLOAT32, SHAPE(shape[1], 1)), c = repeated(RX_FLOAT32, 2, 1);
        rx_tensor given[] = {shuffled(noise(RX_FLOAT32, 3, shape)),
                             rx_tensor_broadcast(&row, 3, shape),
                             rx_tensor_broadcast(&c, 3, shape)};
        rx_tensor out = shuffled(blank(RX_FLOAT32, 3, shape));
        compare_everywhere(map_mixed, given, &out, 0);
        for (int64_t i = 0; i < rx_tensor_count(&out); i++) {
            double x = value_at(&given[0], i), other = value_at(&given[1], i);
            assert_true(value_at(&out, i) == (float)((x > other ? 4 * x : other) + x));
        }
    }
}

/* x ^ columns + plane */
static void map_periodic(rx_cpu *cpu, const void *inputs, const rx_tensor *out) {
    static const rx_scalar_step steps[] = {{OP(POWER), 0, {0, 1}}, {OP(ADD), 0, {3, 2}}};
    rx_kernel_map(cpu, &(rx_expression){3, 2, steps}, inputs, out);
}

/* The first exponent is 2, and must not be taken for all of them. */
static void inputs_may_repeat_with_any_period(void) {
    static const int64_t shapes[][3] = {{900, 5, 7}, {40, 3, 200}, {70, 1, 512}, {9, 2, 513}};
    for (size_t trial = 0; trial < RX_COUNT_OF(shapes); trial++) {
        const int64_t *shape = shapes[trial];
        rx_tensor exponents = blank(RX_FLOAT32, 1, shape + 2),
                  plane = noise(RX_FLOAT32, 2, shape + 1);
        for (int64_t i = 0; i < shape[2]; i++)
            set_value(&exponents, i, (double)(2 - i % 3));
        rx_tensor given[] = {noise(RX_FLOAT32, 3, shape), rx_tensor_broadcast(&exponents, 3, shape),
                             rx_tensor_broadcast(&plane, 3, shape)};
        rx_tensor out = blank(RX_FLOAT32, 3, shape);
        compare_everywhere(map_periodic, given, &out, 1e-6);
        for (int64_t i = 0; i < rx_tensor_count(&out); i++) {
            double power = pow(value_at(&given[0], i), value_at(&given[1], i));
            assert_true(fabs(value_at(&out, i) - power - value_at(&given[2], i)) < 1e-6);
        }
    }
}

static void copies_follow_any_layout(void) {
    static const rx_dtype dtypes[] = {RX_FLOAT32, RX_INT8, RX_FLOAT32, RX_FLOAT16, RX_INT64};
    for (int trial = 0; trial < 60; trial++) {
        int64_t shape[] = {pick(1, 3), pick(0, 80), pick(1, 80)};
        rx_dtype dtype = dtypes[trial % 5];
        rx_tensor x = shuffled(noise(dtype, 3, shape));
        if (trial % 4 == 0)
            x = rx_tensor_slice(&x, 2, shape[2] - 1, shape[2], -1);
        rx_tensor out = shuffled(blank(trial % 3 ? dtype : RX_FLOAT32, 3, shape));
        compare_everywhere(copy, &x, &out, 0);
        assert_close(&out, &x, 0);
    }
}

static void copies_read_unaligned_data_and_write_slices(void) {
    rx_tensor x = rx_tensor_of(RX_FLOAT32, SHAPE(2));
    x.data = (char *)blank(RX_UINT8, SHAPE(9)).data + 1;
    memcpy(x.data, (float[]){1.5f, -2}, 2 * sizeof(float));
    rx_tensor out = tensor_with(RX_FLOAT32, SHAPE(4), VALUES(0, 0, 0, 0));
    rx_tensor odd = rx_tensor_slice(&out, 0, 3, 2, -2);
    rx_kernel_copy(&plain_cpu, &x, &odd);
    assert_values(&out, VALUES(0, -2, 0, 1.5));
}

static void iota_counts(void) {
    rx_tensor out = blank(RX_INT64, SHAPE(3));
    rx_kernel_iota(&out);
    assert_values(&out, VALUES(0, 1, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(scalar_functions_give_known_values),
        KERNEL_TEST(every_function_runs_in_every_dtype_that_it_allows),
        KERNEL_TEST(casts_agree_with_single_element_stores),
        KERNEL_TEST(casts_to_bytes_saturate_everywhere),
        KERNEL_TEST(half_floats_round_only_at_casts),
        KERNEL_TEST(integer_division_by_zero_throws),
        KERNEL_TEST(maps_follow_any_layout),
        KERNEL_TEST(inputs_may_repeat_with_any_period),
        KERNEL_TEST(copies_follow_any_layout),
        KERNEL_TEST(copies_read_unaligned_data_and_write_slices),
        KERNEL_TEST(iota_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
