/* Holds the vector functions of every instruction set to the errors in docs/kernels.md. */
#include <float.h>
#include <math.h>

#include "kernel_testing.h"
#include "kernels/elements/loops.h"
#include "tensor/half.h"

/* A result may be off by `relative` times the true value plus `of_input` times the input. */
typedef struct bound {
    rx_scalar_op op;
    double relative, of_input;
} bound;

static const bound bounds[] = {
    {RX_SCALAR_EXP, 2e-7},
    {RX_SCALAR_ERF, 2e-7},
    {RX_SCALAR_TANH, 3e-7},
    {RX_SCALAR_SIGMOID, 3e-7},
    {RX_SCALAR_SILU, 4e-7, 1e-37},
    {RX_SCALAR_GELU, 0, 4e-7},
    {RX_SCALAR_GELU_TANH, 0, 3e-7},
    {RX_SCALAR_SQRT, 6e-8},
    {RX_SCALAR_RSQRT, 2e-7},
    {RX_SCALAR_ROUND},
    {RX_SCALAR_FLOOR},
    {RX_SCALAR_CEIL},
    {RX_SCALAR_ABS},
    {RX_SCALAR_NEGATIVE},
};

#define SAMPLES 40000
#define CHAIN_STEPS 8

/* Special values, a fine grid where the functions bend, and random bit patterns. */
static rx_tensor samples(void) {
    static const float special[] = {0,       -0.0f,    INFINITY, -INFINITY,     NAN,
                                    FLT_MAX, -FLT_MAX, 88.7f,    88.73f,        -87.4f,
                                    -103,    0.5f,     -0.5f,    0x1p23f - 0.5f};
    rx_tensor tensor = blank(RX_FLOAT32, SHAPE(SAMPLES));
    float *x = tensor.data;
    for (int i = 0; i < SAMPLES; i++) {
        float range = i % 4 == 1 ? 110 : 7;
        x[i] = i % 4 ? (float)pick(-9999999, 9999999) * 1e-7f * range
                     : rx_float_from_bits((uint32_t)pick(0, UINT32_MAX));
    }
    for (size_t i = 0; i < RX_COUNT_OF(special); i++)
        x[i] = special[i];
    return tensor;
}

static void check_bound(const bound *limit, const float *x, const float *got, const double *want) {
    for (int i = 0; i < SAMPLES; i++) {
        double margin = limit->relative * fabs(want[i]) + limit->of_input * fabsf(x[i]);
        /* Only exp goes on into the subnormal numbers. */
        margin += limit->op == RX_SCALAR_EXP ? FLT_TRUE_MIN : 2 * FLT_MIN;
        bool same = got[i] == (float)want[i] || (isnan(got[i]) && isnan(want[i]));
        if (!same && !(isfinite(margin) && fabs(got[i] - want[i]) <= margin))
            fail_msg("%s(%.9g) is %.9g instead of %.9g", rx_scalar_infos[limit->op].name, x[i],
                     got[i], want[i]);
    }
}

static void functions_keep_their_bounds(void) {
    rx_tensor x = samples(), got = blank_like(&x), want = blank(RX_FLOAT64, SHAPE(SAMPLES));
    for (size_t i = 0; i < RX_COUNT_OF(bounds); i++) {
        rx_scalar_op op = bounds[i].op;
        rx_kernel_copy(&plain_cpu, &x, &want);
        rx_apply(rx_scalar_loop(&plain_cpu, op, RX_FLOAT64), want.data, want.data, NULL, SAMPLES);
        for (int j = 0; rx_isa_available(j); j++) {
            rx_cpu cpu = {.isa = rx_isa_available(j)};
            rx_apply(rx_scalar_loop(&cpu, op, RX_FLOAT32), got.data, x.data, NULL, SAMPLES);
            check_bound(&bounds[i], x.data, got.data, want.data);
        }
    }
}

typedef struct map_case {
    rx_scalar_step step;
    rx_tensor inputs[2];
} map_case;

static void map(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const map_case *c = arguments;
    rx_kernel_map(cpu, &(rx_expression){2, 1, &c->step}, c->inputs, out);
}

static void loops_agree_at_every_length(void) {
    for (int64_t length = 1; length <= 81; length++) {
        map_case c = {
            .inputs = {noise(RX_FLOAT32, SHAPE(length)), noise(RX_FLOAT32, SHAPE(length))}};
        set_value(&c.inputs[length % 2], pick(0, length - 1), NAN);
        for (rx_scalar_op op = RX_SCALAR_ADD; op < RX_SCALAR_COUNT; op++) {
            const rx_scalar_info *info = &rx_scalar_infos[op];
            rx_tensor out = blank(info->gives_bool ? RX_BOOL : RX_FLOAT32, SHAPE(length));
            c.step = (rx_scalar_step){op, .operands = {0, 1}};
            if (info->dtypes & RX_FLOATS)
                compare_everywhere(map, &c, &out, 2e-6);
        }
    }
}

static void map_chain(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const map_case *cases = arguments;
    rx_scalar_step steps[CHAIN_STEPS];
    for (int i = 0; i < CHAIN_STEPS; i++)
        steps[i] = cases[i].step;
    rx_kernel_map(cpu, &(rx_expression){2, CHAIN_STEPS, steps}, cases[0].inputs, out);
}

/* Most steps take the one before, on either side, and any earlier value. */
static void chains_give_the_bits_of_single_steps(void) {
    static const rx_scalar_op ops[] = {RX_SCALAR_ADD,    RX_SCALAR_SUBTRACT, RX_SCALAR_MULTIPLY,
                                       RX_SCALAR_DIVIDE, RX_SCALAR_MAXIMUM,  RX_SCALAR_MINIMUM,
                                       RX_SCALAR_ABS};
    for (int64_t trial = 1; trial <= 300; trial++) {
        int64_t length = trial < 280 ? trial : 5 * trial;
        rx_tensor other = noise(RX_FLOAT32, SHAPE(trial % 3 ? length : 1));
        map_case cases[CHAIN_STEPS] = {{.inputs = {noise(RX_FLOAT32, SHAPE(length)),
                                                   rx_tensor_broadcast(&other, SHAPE(length))}}};
        set_value(&cases[0].inputs[0], pick(0, length - 1), NAN);
        for (int i = 0; i < CHAIN_STEPS; i++) {
            cases[i].step = (rx_scalar_step){
                ops[pick(0, 6)], .operands = {(int)pick(0, i + 1), (int)pick(0, i + 1)}};
            if (pick(0, 5))
                cases[i].step.operands[pick(0, 1)] = i + 1;
        }
        rx_tensor out = blank(RX_FLOAT32, SHAPE(length));
        compare_everywhere(map_chain, cases, &out, 0);
    }
}

static void float16_conversions_agree(void) {
    rx_tensor floats = samples(), halves = blank(RX_FLOAT16, SHAPE(SAMPLES));
    compare_everywhere(map, &(map_case){{RX_SCALAR_CAST, RX_FLOAT16}, {floats, floats}}, &halves,
                       0);
    compare_everywhere(map, &(map_case){{RX_SCALAR_CAST, RX_FLOAT32}, {halves, halves}}, &floats,
                       0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(functions_keep_their_bounds),
        KERNEL_TEST(loops_agree_at_every_length),
        KERNEL_TEST(chains_give_the_bits_of_single_steps),
        KERNEL_TEST(float16_conversions_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
