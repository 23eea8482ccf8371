/* The kernels on bytes, on every instruction set, against plain arithmetic on wider numbers. Scales
 * are powers of two, so that every result must be exact, and halves are common. */
#include <math.h>
#include <string.h>

#include "kernel_testing.h"
#include "kernels/cpu/isa.h"
#include "kernels/quantized/quantized.h"

static rx_tensor any_bytes(rx_tensor tensor) {
    for (int64_t i = 0; i < rx_tensor_count(&tensor); i++)
        *(uint8_t *)rx_tensor_element(&tensor, i) = (uint8_t)pick(0, UINT8_MAX);
    return tensor;
}

static rx_tensor all_of(rx_tensor tensor, double value) {
    for (int64_t i = 0; i < rx_tensor_count(&tensor); i++)
        set_value(&tensor, i, value);
    return tensor;
}

static rx_tensor *vector_of(rx_dtype dtype, int64_t count, int64_t low, int64_t high, double unit) {
    rx_tensor vector = blank(dtype, 1, &count);
    for (int64_t i = 0; i < count; i++)
        set_value(&vector, i, (double)pick(low, high) * unit);
    return RX_COPY_ARRAY(&test_arena, rx_tensor, &vector, 1);
}

static double rounded(double x, rx_rounding how) {
    return fmin(fmax(nearbyint(x) + how.zero, how.low), how.high);
}

static rx_rounding any_rounding(void) {
    return (rx_rounding){(int32_t)pick(0, 255), (int32_t)pick(0, 40), (int32_t)pick(200, 255)};
}

/* ---- Steps ---- */

typedef struct stepped {
    rx_tensor x, operands[RX_MAX_BYTE_STEPS];
    rx_byte_steps steps;
} stepped;

static rx_tensor any_operand(const rx_tensor *out) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < out->rank; axis++)
        shape[axis] = pick(0, 2) ? out->shape[axis] : 1;
    return any_bytes(shuffled(blank(RX_UINT8, out->rank, shape)));
}

static void choose_steps(stepped *s, int count, const rx_tensor *out) {
    s->steps.count = count;
    for (int i = 0; i < count; i++) {
        rx_byte_step *step = &s->steps.items[i];
        step->kind = (rx_byte_step_kind)pick(RX_BYTE_LOOKUP, RX_BYTE_MULTIPLY);
        step->own =
            (rx_byte_scale){step->kind == RX_BYTE_ADD ? 0.5f : 0x1p-6f, (int32_t)pick(0, 255)};
        step->operand = (rx_byte_scale){pick(0, 1) ? 0.25f : -1, (int32_t)pick(0, 255)};
        step->rounding = any_rounding();
        s->operands[i] = step->kind == RX_BYTE_LOOKUP
                             ? any_bytes(blank(RX_UINT8, SHAPE(RX_BYTE_VALUES)))
                             : any_operand(out);
    }
}

static double after_steps(const stepped *s, double byte, const rx_tensor *out, int64_t position) {
    for (int i = 0; i < s->steps.count; i++) {
        const rx_byte_step *step = &s->steps.items[i];
        if (step->kind == RX_BYTE_LOOKUP) {
            byte = value_at(&s->operands[i], (int64_t)byte);
            continue;
        }
        rx_tensor operand = rx_tensor_broadcast(&s->operands[i], out->rank, out->shape);
        double own = (byte - step->own.zero) * step->own.scale;
        double other = (value_at(&operand, position) - step->operand.zero) * step->operand.scale;
        byte = rounded(step->kind == RX_BYTE_ADD ? own + other : own * other, step->rounding);
    }
    return byte;
}

static void byte_map(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const stepped *s = arguments;
    if (cpu->isa)
        rx_kernel_byte_map(cpu, &s->steps, &s->x, s->operands, out);
    for (int64_t i = 0; !cpu->isa && i < rx_tensor_count(out); i++)
        set_value(out, i, after_steps(s, value_at(&s->x, i), out, i));
}

static void steps_are_exact(void) {
    for (int trial = 0; trial < 60; trial++) {
        rx_tensor out = shuffled(blank(RX_UINT8, SHAPE(pick(1, 5), trial ? pick(1, 150) : 5000)));
        stepped s = {any_bytes(shuffled(blank(RX_UINT8, out.rank, out.shape)))};
        choose_steps(&s, 1 + trial % RX_MAX_BYTE_STEPS, &out);
        compare_everywhere(byte_map, &s, &out, 0);
    }
}

/* ---- Products ---- */

typedef struct product {
    rx_tensor x, weight;
    rx_convolution conv; /* of no groups for a matrix product */
    bool packs;
    rx_byte_product how;
    stepped after;
} product;

static int64_t column_of(const rx_tensor *tensor, int axis, int64_t position) {
    for (int i = tensor->rank - 1; i > axis; i--)
        position /= tensor->shape[i];
    return position % tensor->shape[axis];
}

static double element_or(const rx_tensor *vector, int64_t position, double otherwise) {
    return vector ? value_at(vector, position) : otherwise;
}

static rx_tensor centered(const rx_tensor *x, double zero, const rx_tensor *zeros, int axis) {
    rx_tensor wide = blank(RX_FLOAT64, x->rank, x->shape);
    for (int64_t i = 0; i < rx_tensor_count(x); i++)
        set_value(&wide, i, value_at(x, i) - element_or(zeros, column_of(x, axis, i), zero));
    return wide;
}

static double ended(const product *p, double sum, const rx_tensor *out, int64_t position) {
    const rx_byte_product *how = &p->how;
    int64_t column = column_of(out, p->conv.groups ? 1 : out->rank - 1, position);
    sum += element_or(how->offsets, column, 0);
    if (out->dtype == RX_INT32)
        return sum;
    sum =
        (float)sum * element_or(how->scales, column, 1) + element_or(how->epilogue.bias, column, 0);
    if (out->dtype == RX_UINT8)
        return after_steps(&p->after, rounded(sum, how->rounding), out, position);
    sum = (float)sum + element_or(how->epilogue.residual, position, 0);
    return how->epilogue.activation ? fmax(sum, how->epilogue.low) : sum;
}

static void multiply_plainly(rx_cpu *cpu, const product *p, const rx_tensor *out) {
    rx_tensor x = centered(&p->x, p->how.x_zero, NULL, 0),
              sums = blank(RX_FLOAT64, out->rank, out->shape);
    rx_tensor weight =
        centered(&p->weight, 0, p->how.weight_zeros, p->conv.groups ? 0 : out->rank - 1);
    if (p->conv.groups) {
        sums = channels_last(sums);
        rx_kernel_conv(cpu, &p->conv, &x, &weight, NULL, NULL, &sums);
    } else {
        rx_kernel_matmul(cpu, &x, &weight, NULL, NULL, &sums);
    }
    for (int64_t i = 0; i < rx_tensor_count(out); i++)
        set_value(out, i, ended(p, value_at(&sums, i), out, i));
}

static void multiply(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const product *p = arguments;
    if (!cpu->isa) {
        multiply_plainly(cpu, p, out);
        return;
    }
    rx_packed packed;
    rx_tensor matrix = rx_select_axes(&p->weight, rx_axis_range(1, 3)), weight = p->weight;
    if (p->packs) {
        packed = p->conv.groups ? rx_pack_byte_conv(cpu, &test_arena, &p->conv, &weight)
                                : rx_pack_byte_matmul(cpu, &test_arena, &matrix);
        weight.data = NULL;
    }
    if (p->conv.groups)
        rx_kernel_byte_conv(cpu, &p->how, &p->conv, &p->x, &weight, p->packs ? &packed : NULL, out);
    else
        rx_kernel_byte_matmul(cpu, &p->how, &p->x, &weight, p->packs ? &packed : NULL, out);
}

static rx_dtype any_result(void) {
    return (rx_dtype[]){RX_INT32, RX_FLOAT32, RX_UINT8}[pick(0, 2)];
}

static rx_dtype any_sign(void) {
    return pick(0, 1) ? RX_INT8 : RX_UINT8;
}

static void check_with_any_ending(product *p, const rx_tensor *out, int64_t columns) {
    rx_byte_product *how = &p->how;
    int64_t lowest = p->weight.dtype == RX_INT8 ? INT8_MIN : 0;
    how->x_zero = (int32_t)pick(0, 255);
    how->weight_zeros = pick(0, 1) ? vector_of(RX_INT32, columns, lowest, lowest + 255, 1) : NULL;
    how->offsets = pick(0, 1) ? vector_of(RX_INT32, columns, -999, 999, 1) : NULL;
    if (out->dtype != RX_INT32) {
        how->scales = vector_of(RX_FLOAT32, columns, 1, 2, 0x1p-10);
        how->epilogue.bias = pick(0, 1) ? vector_of(RX_FLOAT32, columns, -99, 99, 0.5) : NULL;
    }
    rx_tensor residual = shuffled(noise(RX_FLOAT32, out->rank, out->shape));
    if (out->dtype == RX_FLOAT32 && pick(0, 1))
        how->epilogue =
            (rx_epilogue){how->epilogue.bias, &residual, RX_ACTIVATION_CLAMP, -3, INFINITY};
    if (out->dtype == RX_UINT8) {
        choose_steps(&p->after, (int)pick(0, 2), out);
        how->rounding = any_rounding();
        how->steps = p->after.steps;
        how->operands = p->after.operands;
    }
    compare_everywhere(multiply, p, out, 0);
    how->epilogue.residual = NULL;
}

static void check_matmul(int64_t m, int64_t n, int64_t k) {
    product p = {any_bytes(shuffled(blank(RX_UINT8, SHAPE(2, m, k))))};
    int64_t matrices = pick(1, 2);
    p.weight = any_bytes(shuffled(blank(any_sign(), SHAPE(matrices, k, n))));
    p.weight = rx_tensor_broadcast(&p.weight, SHAPE(2, k, n));
    p.packs = matrices == 1 && k > 0 && pick(0, 1);
    rx_tensor out = blank(any_result(), SHAPE(2, m, n));
    check_with_any_ending(&p, &out, n);
}

static void matrix_products_are_exact(void) {
    for (int trial = 0; trial < 90; trial++)
        check_matmul(pick(1, 14), pick(1, 140), pick(0, 70));
    for (int trial = 0; trial < 6; trial++)
        check_matmul(pick(48, 120), pick(60, 70), pick(4, 16));
    for (int trial = 0; trial < 12; trial++)
        check_matmul(1, pick(250, 700), pick(1, 70));
    check_matmul(31, 130, 1100);
}

/* Two such products overflow the 16 bits in which AVX2 would add them, and enough of them an int32.
 */
static void extreme_sums_do_not_saturate(void) {
    const int64_t depths[] = {64, RX_DEEPEST_BYTE_SUM, 3 * (int64_t)RX_DEEPEST_BYTE_SUM};
    for (size_t i = 0; i < 2 * RX_COUNT_OF(depths); i++) {
        int64_t k = depths[i / 2], weight = i % 2 ? INT8_MIN : INT8_MAX;
        product p = {all_of(blank(RX_UINT8, SHAPE(1, 1, k)), 255),
                     all_of(blank(RX_INT8, SHAPE(1, k, 2)), (double)weight)};
        p.how.weight_zeros = vector_of(RX_INT32, 2, -1 - weight, -1 - weight, 1);
        rx_tensor out = blank(RX_FLOAT32, SHAPE(1, 1, 2));
        compare_everywhere(multiply, &p, &out, 0);
        assert_true(fabs(value_at(&out, 0)) == 255.0 * 255 * (double)k);
    }
}

/* Without VNNI, whether a pair could saturate is decided from its distance to the zero point. */
static void every_pair_of_activations_is_exact(void) {
    const int32_t zeros[] = {0, 100, 255};
    product p = {blank(RX_UINT8, SHAPE(1, RX_BYTE_VALUES * RX_BYTE_VALUES / 2, 4)),
                 blank(RX_INT8, SHAPE(1, 4, 2))};
    for (int64_t i = 0; i < rx_tensor_count(&p.x); i++)
        set_value(&p.x, i, (uint8_t)(i % 2 ? i / 2 : i / 2 / RX_BYTE_VALUES));
    for (int64_t i = 0; i < rx_tensor_count(&p.weight); i++)
        set_value(&p.weight, i, i % 2 ? INT8_MIN : INT8_MAX);
    rx_tensor out = blank(RX_INT32, SHAPE(1, p.x.shape[1], 2));
    for (size_t i = 0; i < RX_COUNT_OF(zeros); i++) {
        p.how.x_zero = zeros[i];
        compare_everywhere(multiply, &p, &out, 0);
    }
}

static void check_conv(rx_convolution conv, int64_t inputs, int64_t outputs, int64_t width) {
    const rx_window *window = &conv.window;
    int rank = 2 + window->rank;
    int64_t image[RX_MAX_RANK] = {pick(1, 2), conv.groups * inputs};
    int64_t result[RX_MAX_RANK] = {image[0], conv.groups * outputs};
    int64_t weight[RX_MAX_RANK] = {result[1], inputs};
    for (int i = 0; i < window->rank; i++) {
        int64_t reach = (window->size[i] - 1) * window->dilation[i] + 1;
        int64_t padding = window->pad_before[i] + window->pad_after[i];
        image[2 + i] = rx_greater(reach - padding, 1) + (i + 1 < window->rank ? pick(0, 2) : width);
        result[2 + i] = (image[2 + i] + padding - reach) / window->stride[i] + 1;
        weight[2 + i] = window->size[i];
    }
    product p = {any_bytes(shuffled(blank(RX_UINT8, rank, image))),
                 any_bytes(shuffled(blank(any_sign(), rank, weight))), conv, pick(0, 1)};
    rx_tensor out = channels_last(blank(any_result(), rank, result));
    check_with_any_ending(&p, &out, result[1]);
}

static rx_window any_window(int rank, int64_t largest) {
    rx_window window = {rank};
    for (int i = 0; i < rank; i++) {
        window.size[i] = pick(1, largest);
        window.stride[i] = pick(1, 3);
        window.dilation[i] = pick(1, 2);
        window.pad_before[i] = pick(0, 3);
        window.pad_after[i] = pick(0, 2);
    }
    return window;
}

static void convolutions_are_exact(void) {
    for (int trial = 0; trial < 60; trial++) {
        rx_convolution conv = {any_window(1 + trial % 3, 3), trial % 2 ? 1 : pick(2, 3)};
        check_conv(conv, pick(1, 9), pick(1, trial % 3 == 2 ? 5 : 70), pick(0, 5));
    }
}

static void pictures_of_few_channels_are_exact(void) {
    for (int trial = 0; trial < 40; trial++)
        check_conv((rx_convolution){any_window(1 + trial % 2, 3), 1}, pick(1, 4), 3,
                   trial < 8 ? 600 : 9);
}

static void depthwise_convolutions_are_exact(void) {
    for (int trial = 0; trial < 60; trial++) {
        rx_convolution conv = {any_window(trial % 5 ? 2 : 1, trial % 2 ? 3 : 7), pick(2, 90)};
        check_conv(conv, 1, 1, trial % 10 == 1 ? 120 : pick(0, 6));
    }
}

/* ---- Floats to bytes, rows and pooling ---- */

static void quantize(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    enum { ZERO = 3, OF_NAN = 128 };
    const float scale = 0.1f;
    if (cpu->isa)
        rx_kernel_quantize(cpu, (rx_byte_scale){scale, ZERO}, OF_NAN, x, out);
    for (int64_t i = 0; !cpu->isa && i < rx_tensor_count(out); i++) {
        float units = (float)value_at(x, i) / scale;
        set_value(out, i, isnan(units) ? OF_NAN : rounded(units, (rx_rounding){ZERO, 0, 255}));
    }
}

static void quantizing_divides_and_saturates(void) {
    const double special[] = {NAN, INFINITY, -INFINITY, 3e9, -3e9, 1e30};
    for (int64_t count = 1; count < 1500; count += 1 + count / 3) {
        rx_tensor x = *vector_of(RX_FLOAT32, count, -20, 530, 0.05),
                  out = blank(RX_UINT8, 1, &count);
        for (size_t i = 0; i < RX_COUNT_OF(special); i++)
            set_value(&x, pick(0, count - 1), special[i]);
        compare_everywhere(quantize, &x, &out, 0);
    }
}

static void reverse_row(const rx_row_options *options, void *out, const void *x, int64_t count) {
    (void)options;
    float *row = memmove(out, x, (size_t)count * sizeof *row);
    for (int64_t i = 0; i < count / 2; i++) {
        float first = row[i];
        row[i] = row[count - 1 - i];
        row[count - 1 - i] = first;
    }
}

static void reversed_rows(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    int64_t length = out->shape[1];
    if (cpu->isa)
        rx_kernel_byte_rows(cpu, &(rx_byte_rows){reverse_row, {0}, length, {1, 100}, {2, 7}}, x,
                            out);
    for (int64_t i = 0; !cpu->isa && i < rx_tensor_count(out); i++) {
        double byte = value_at(x, i - i % length + length - 1 - i % length);
        set_value(out, i, rounded((byte - 100) / 2, (rx_rounding){7, 0, 255}));
    }
}

static void row_kernels_see_each_row(void) {
    for (int64_t length = 1; length < 6000; length = 3 * length + 1) {
        rx_tensor x = any_bytes(shuffled(blank(RX_UINT8, SHAPE(1 + 9000 / length, length))));
        rx_tensor out = blank(RX_UINT8, x.rank, x.shape);
        compare_everywhere(reversed_rows, &x, &out, 0);
    }
}

static void max_pool(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    rx_kernel_pool(cpu, RX_POOL_MAX, &(rx_window){2, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, x,
                   out);
}

static void pooling_finds_the_largest_byte(void) {
    for (int64_t channels = 1; channels < 140; channels += 9) {
        rx_tensor x = any_bytes(channels_last(blank(RX_UINT8, SHAPE(2, channels, 5, 6))));
        rx_tensor out = channels_last(blank(RX_UINT8, SHAPE(2, channels, 3, 3)));
        compare_everywhere(max_pool, &x, &out, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(steps_are_exact),
        KERNEL_TEST(matrix_products_are_exact),
        KERNEL_TEST(extreme_sums_do_not_saturate),
        KERNEL_TEST(every_pair_of_activations_is_exact),
        KERNEL_TEST(convolutions_are_exact),
        KERNEL_TEST(pictures_of_few_channels_are_exact),
        KERNEL_TEST(depthwise_convolutions_are_exact),
        KERNEL_TEST(quantizing_divides_and_saturates),
        KERNEL_TEST(row_kernels_see_each_row),
        KERNEL_TEST(pooling_finds_the_largest_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
