/* Compact weights on every instruction set, against the same values in float32. */
#include <math.h>
#include <string.h>

#include "kernel_testing.h"
#include "kernels/compact/compact.h"
#include "kernels/cpu/counts.h"

/* Weights, and what they stand for as [columns, depth]. */
typedef struct sample {
    rx_compact compact;
    rx_tensor values;
} sample;

static rx_tensor columns_of(const rx_compact *compact) {
    const rx_compact_layout *layout = &compact->layout;
    rx_tensor all = blank(RX_INT64, SHAPE(layout->columns));
    rx_tensor values = blank(RX_FLOAT32, SHAPE(layout->columns, layout->depth));
    rx_kernel_iota(&all);
    rx_cpu cpu = plain_cpu;
    cpu.isa = rx_isa_best() ? rx_isa_best() : rx_isa_available(0);
    rx_kernel_compact_columns(&cpu, layout, compact->bytes.data, all.data, layout->columns,
                              values.data);
    return values;
}

static rx_tensor integers(int64_t rows, int64_t columns, int64_t low, int64_t high) {
    rx_tensor result = blank(RX_INT16, SHAPE(rows, columns));
    for (int64_t i = 0; i < rows * columns; i++)
        set_value(&result, i, (double)(i == 0 ? low : i == 1 ? high : pick(low, high)));
    return result;
}

static double parameter_at(const rx_tensor *parameters, int64_t position) {
    return parameters->data ? value_at(parameters, position) : 0;
}

/* Float16 for each column, or that times an int8 for each block. */
static rx_tensor block_parameters(int64_t columns, int64_t blocks) {
    if (pick(0, 1))
        return noise(RX_FLOAT16, SHAPE(columns, blocks));
    rx_tensor factors = noise(RX_FLOAT16, SHAPE(columns));
    rx_tensor values = blank(RX_FLOAT32, SHAPE(columns, blocks));
    for (int64_t i = 0; i < columns * blocks; i++)
        set_value(&values, i, value_at(&factors, i / blocks) * (double)pick(-128, 127) / 128);
    return values;
}

static sample coded_sample(rx_weight_format format, int64_t columns, int64_t depth) {
    int64_t span = rx_weight_formats[format].largest_code >> (pick(0, 1) * pick(0, 3));
    int64_t low = -pick(0, 1) * (span + 1) / 2;
    rx_coded_matrix coded = {integers(columns, depth, low, low + span),
                             .block = pick(0, 3) ? 16 * pick(1, 4) : depth, .limit = INFINITY};
    int64_t gap = pick(0, 2) ? 1 : 1 + span / pick(2, 14); /* which leaves few different codes */
    for (int64_t i = 2; i < columns * depth; i++) {
        int64_t code = (int64_t)value_at(&coded.codes, i);
        set_value(&coded.codes, i, (double)(code - (code - low) % gap));
    }
    int64_t blocks = rx_pieces(depth, coded.block), zero = low + pick(0, span);
    coded.scales = block_parameters(columns, blocks);
    if (pick(0, 2))
        coded.zeros = integers(columns, blocks, pick(0, 1) ? low : zero, zero);
    if (pick(0, 2) == 0)
        coded.offsets = block_parameters(columns, blocks);
    sample made = {.values = blank(RX_FLOAT32, SHAPE(columns, depth))};
    for (int64_t i = 0; i < columns * depth; i++) {
        int64_t own = i / depth * blocks + i % depth / coded.block;
        double steps = value_at(&coded.codes, i) - parameter_at(&coded.zeros, own);
        float scaled = (float)(steps * value_at(&coded.scales, own));
        set_value(&made.values, i, scaled + parameter_at(&coded.offsets, own));
    }
    assert_true(rx_pack_coded(&plain_cpu, &test_arena, &coded, &made.compact));
    assert_int_equal(made.compact.layout.format, format);
    return made;
}

static sample random_sample(rx_weight_format format) {
    int64_t columns = pick(1, 140), depth = pick(0, 5) ? pick(2, 100) : pick(250, 600);
    if (rx_weight_formats[format].largest_code)
        return coded_sample(format, columns, depth);
    rx_dtype dtype = format == RX_WEIGHTS_FLOAT16 ? RX_FLOAT16 : RX_BFLOAT16;
    rx_tensor halves = shuffled(noise(dtype, SHAPE(columns, depth)));
    sample made = {.values = blank(RX_FLOAT32, SHAPE(columns, depth))};
    rx_kernel_copy(&plain_cpu, &halves, &made.values);
    assert_true(rx_pack_floats(&plain_cpu, &test_arena, &halves, format, &made.compact));
    return made;
}

static void columns_come_back_exactly(void) {
    for (int i = 0; i < 60; i++) {
        sample weights = random_sample(i % RX_WEIGHT_FORMAT_COUNT);
        rx_tensor values = columns_of(&weights.compact);
        assert_close(&values, &weights.values, 0);
    }
}

typedef struct product {
    sample weights;
    rx_tensor a;
    rx_epilogue epilogue;
    bool may_round;
} product;

static void multiply(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const product *p = arguments;
    const rx_compact *compact = &p->weights.compact;
    rx_tensor b = rx_tensor_permute(&p->weights.values, (const int[]){1, 0});
    if (cpu->isa)
        rx_kernel_compact_matmul(cpu, &p->a, &compact->layout, compact->bytes.data, p->may_round,
                                 &p->epilogue, out);
    else
        rx_kernel_matmul(cpu, &p->a, &b, NULL, &p->epilogue, out);
}

/* Values that rounding keeps, with a scale that differs from run to run. Some rows are all of the
 * largest code, which would saturate a short sum. */
static rx_tensor roundable(int64_t rows, int64_t depth) {
    rx_tensor a = blank(RX_FLOAT32, SHAPE(rows, depth));
    for (int64_t i = 0; i < rows * depth; i++) {
        int64_t row = i / depth, k = i % depth;
        int64_t code = k % 32 == 0 || row == 2 ? 127 : pick(-127, 127);
        set_value(&a, i, ldexp((double)code, -7 - (int)((row + k / 32) % 3)));
    }
    return a;
}

static void products_agree_at_every_tail(void) {
    for (int i = 0; i < 64; i++) {
        product p = {random_sample(i % RX_WEIGHT_FORMAT_COUNT), .may_round = pick(0, 1)};
        int64_t rows = pick(0, 2) ? pick(2, 14) : 1, columns = p.weights.values.shape[0];
        rows = i == 3 ? 400 : rows;
        p.a = roundable(rows, p.weights.values.shape[1]);
        rx_tensor bias = noise(RX_FLOAT32, SHAPE(columns));
        rx_tensor residual = shuffled(noise(RX_FLOAT32, SHAPE(rows, columns)));
        if (pick(0, 1))
            p.epilogue = (rx_epilogue){&bias, &residual, pick(0, RX_ACTIVATION_SILU), -1, INFINITY};
        rx_tensor out = blank(RX_FLOAT32, SHAPE(rows, columns));
        compare_everywhere(multiply, &p, &out, 2e-5);
    }
}

static void a_row_has_the_same_bits_alone(void) {
    rx_cpu cpu = plain_cpu;
    for (int set = 0; (cpu.isa = rx_isa_available(set)); set++) {
        for (int i = 0; i < 24; i++) {
            product p = {random_sample(i % RX_WEIGHT_FORMAT_COUNT), .may_round = i / 4 % 2};
            int64_t rows = pick(2, 13), row = pick(0, rows - 1),
                    columns = p.weights.values.shape[0];
            rx_tensor all = blank(RX_FLOAT32, SHAPE(rows, columns));
            rx_tensor one = blank(RX_FLOAT32, SHAPE(1, columns));
            p.a = noise(RX_FLOAT32, SHAPE(rows, p.weights.values.shape[1]));
            multiply(&cpu, &p, &all);
            p.a = rx_tensor_slice(&p.a, 0, row, 1, 1);
            multiply(&cpu, &p, &one);
            const float *among_all = (float *)all.data + row * columns;
            assert_int_equal(memcmp(one.data, among_all, rx_tensor_bytes(&one)), 0);
        }
    }
}

static void rounding_keeps_what_is_not_finite_in_its_row(void) {
    rx_cpu cpu = plain_cpu;
    rx_tensor floats = noise(RX_FLOAT32, SHAPE(16, 64)), out = blank(RX_FLOAT32, SHAPE(4, 16));
    product p = {.a = noise(RX_FLOAT32, SHAPE(4, 64)), .may_round = true};
    set_value(&p.a, 5, NAN);
    set_value(&p.a, 64 + 40, -INFINITY);
    for (int k = 0; k < 64; k++)
        set_value(&p.a, 2 * 64 + k, k < 32 ? 0 : 1e-42);
    for (int format = RX_WEIGHTS_BFLOAT16; format < RX_WEIGHT_FORMAT_COUNT; format++) {
        assert_true(rx_pack_floats(&plain_cpu, &test_arena, &floats, format, &p.weights.compact));
        for (int set = 0; (cpu.isa = rx_isa_available(set)); set++) {
            multiply(&cpu, &p, &out);
            for (int i = 0; i < 4 * 16; i++)
                assert_int_equal(isfinite(value_at(&out, i)) != 0, i >= 2 * 16);
        }
    }
}

static void floats_are_rounded_within_a_step(void) {
    static const double steps[] = {
        [RX_WEIGHTS_BFLOAT16] = 0x1p-8, [RX_WEIGHTS_INT8] = 0x1p-7, [RX_WEIGHTS_INT4] = 0x1p-3};
    for (int format = RX_WEIGHTS_BFLOAT16; format < RX_WEIGHT_FORMAT_COUNT; format++) {
        rx_tensor floats = noise(RX_FLOAT32, SHAPE(21, 150));
        rx_compact compact;
        assert_true(rx_pack_floats(&plain_cpu, &test_arena, &floats, format, &compact));
        rx_tensor values = columns_of(&compact);
        assert_close(&values, &floats, steps[format]);
        set_value(&floats, 7, format == RX_WEIGHTS_INT8 ? NAN : INFINITY);
        assert_false(rx_pack_floats(&plain_cpu, &test_arena, &floats, format, &compact));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(columns_come_back_exactly),
        KERNEL_TEST(products_agree_at_every_tail),
        KERNEL_TEST(a_row_has_the_same_bits_alone),
        KERNEL_TEST(rounding_keeps_what_is_not_finite_in_its_row),
        KERNEL_TEST(floats_are_rounded_within_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
