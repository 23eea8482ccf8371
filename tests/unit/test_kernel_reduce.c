/* Reductions, softmax, normalization and the gathers. */
#include <math.h>

#include "kernel_testing.h"

static rx_tensor reduced_blank(const rx_tensor *x, rx_axis_set axes) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        shape[axis] = axes >> axis & 1 ? 1 : x->shape[axis];
    return blank(x->dtype, x->rank, shape);
}

static void assert_reduces(rx_reduction reduction, const rx_tensor *x, rx_axis_set axes, int count,
                           const double *values) {
    rx_tensor out = reduced_blank(x, axes);
    rx_kernel_reduce(&plain_cpu, reduction, x, axes, &out);
    assert_values(&out, count, values);
}

static void reductions_give_known_values(void) {
    rx_tensor x = tensor_with(RX_INT8, SHAPE(2, 3), VALUES(100, 100, 3, -4, 5, -6));
    assert_reduces(RX_REDUCE_SUM, &x, 2, VALUES(-53, -5));
    assert_reduces(RX_REDUCE_MEAN, &x, 2, VALUES(-17, -1));
    assert_reduces(RX_REDUCE_PROD, &x, 1, VALUES(112, -12, -18));
    assert_reduces(RX_REDUCE_MIN, &x, 3, VALUES(-6));
    x = tensor_with(RX_FLOAT16, SHAPE(2, 2), VALUES(1, NAN, 60000, 60000));
    assert_reduces(RX_REDUCE_MAX, &x, 2, VALUES(NAN, 60000));
    assert_reduces(RX_REDUCE_MEAN, &x, 2, VALUES(NAN, 60000));
}

static void reductions_of_nothing_give_the_identity(void) {
    rx_tensor floats = blank(RX_FLOAT32, SHAPE(0, 1)), bytes = blank(RX_INT8, SHAPE(0));
    rx_tensor bools = blank(RX_BOOL, SHAPE(0));
    assert_reduces(RX_REDUCE_PROD, &floats, 1, VALUES(1));
    assert_reduces(RX_REDUCE_MEAN, &floats, 1, VALUES(NAN));
    assert_reduces(RX_REDUCE_MAX, &floats, 1, VALUES(-INFINITY));
    assert_reduces(RX_REDUCE_MAX, &bytes, 1, VALUES(-128));
    assert_reduces(RX_REDUCE_MAX, &bools, 1, VALUES(0));
    assert_reduces(RX_REDUCE_MIN, &bools, 1, VALUES(1));
}

static void long_sums_stay_accurate(void) {
    rx_tensor tenth = tensor_with(RX_FLOAT32, SHAPE(1), VALUES(0.1));
    rx_tensor x = rx_tensor_broadcast(&tenth, SHAPE(1 << 24));
    assert_reduces(RX_REDUCE_SUM, &x, 1, VALUES(1677721.6));
    plain_cpu.isa = rx_isa_best();
    assert_reduces(RX_REDUCE_SUM, &x, 1, VALUES(1677721.6));
    rx_tensor dense = blank(RX_FLOAT32, SHAPE(1000003));
    x = rx_tensor_broadcast(&tenth, dense.rank, dense.shape);
    rx_kernel_copy(&plain_cpu, &x, &dense);
    assert_reduces(RX_REDUCE_SUM, &dense, 1, VALUES(100000.3));
}

typedef struct reduction_case {
    rx_reduction reduction;
    rx_tensor x;
    rx_axis_set axes;
} reduction_case;

static void reduce(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const reduction_case *c = arguments;
    rx_kernel_reduce(cpu, c->reduction, &c->x, c->axes, out);
}

static void sums_follow_any_layout(void) {
    for (int trial = 0; trial < 32; trial++) {
        int64_t shape[] = {pick(1, 6), pick(1, trial % 3 ? 30 : 1200), pick(1, 40)};
        reduction_case c = {RX_REDUCE_SUM,
                            shuffled(noise(trial < 8 ? RX_INT32 : RX_FLOAT32, 3, shape)),
                            (rx_axis_set)trial % 8};
        rx_tensor out = reduced_blank(&c.x, c.axes), want = blank(RX_FLOAT64, 3, out.shape);
        compare_everywhere(reduce, &c, &out, 1e-5);

        for (int64_t i = 0; i < rx_tensor_count(&want); i++)
            set_value(&want, i, 0);
        rx_tensor sums = rx_tensor_broadcast(&want, 3, shape);
        for (int64_t i = 0; i < rx_tensor_count(&c.x); i++)
            set_value(&sums, i, value_at(&sums, i) + value_at(&c.x, i));
        assert_close(&out, &want, 1e-5);
    }
}

static void find_largest(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    rx_kernel_arg_reduce(cpu, true, x, 1, out);
}

static void find_least(rx_cpu *cpu, const void *x, const rx_tensor *out) {
    rx_kernel_arg_reduce(cpu, false, x, 1, out);
}

static void folds_agree_at_every_length(void) {
    for (int64_t length = 1; length <= 140; length++) {
        reduction_case c = {.x = noise(RX_FLOAT32, SHAPE(3, length)), .axes = 2};
        set_value(&c.x, pick(0, length - 1), NAN);
        rx_tensor out = reduced_blank(&c.x, 2), positions = blank(RX_INT64, SHAPE(3, 1));
        for (c.reduction = RX_REDUCE_SUM; c.reduction <= RX_REDUCE_MIN; c.reduction++)
            if (c.reduction != RX_REDUCE_PROD || length < 40)
                compare_everywhere(reduce, &c, &out, 1e-5);
        reduction_case down = {(rx_reduction)(length % 5), noise(RX_FLOAT32, SHAPE(11, length)), 1};
        set_value(&down.x, pick(0, 11 * length - 1), NAN);
        out = reduced_blank(&down.x, 1);
        compare_everywhere(reduce, &down, &out, 1e-5);
        compare_everywhere(find_largest, &c.x, &positions, 0);
        compare_everywhere(find_least, &c.x, &positions, 0);
    }
}

static void arg_reduce_finds_the_first(void) {
    rx_tensor x = tensor_with(RX_FLOAT32, SHAPE(2, 4), VALUES(1, 3, 3, 1, 9, 0, NAN, NAN));
    rx_tensor out = blank(RX_INT64, SHAPE(2, 1)), down = blank(RX_INT64, SHAPE(1, 4));
    compare_everywhere(find_largest, &x, &out, 0);
    assert_values(&out, VALUES(1, 2));
    rx_kernel_arg_reduce(&plain_cpu, false, &x, 0, &down);
    assert_values(&down, VALUES(0, 1, 1, 1));
}

typedef struct softmax_case {
    rx_softmax_kind kind;
    rx_tensor x;
    int axis;
} softmax_case;

static void softmax(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const softmax_case *c = arguments;
    rx_kernel_softmax(cpu, c->kind, &c->x, c->axis, out);
}

static void softmax_gives_known_values(void) {
    softmax_case c = {RX_SOFTMAX, tensor_with(RX_FLOAT32, SHAPE(2, 5),
                                              VALUES(1000, 0, -INFINITY, NAN, INFINITY, 1001,
                                                     -INFINITY, -INFINITY, 1, 1))};
    rx_tensor out = blank_like(&c.x);
    compare_everywhere(softmax, &c, &out, 1e-6);
    assert_values(&out, VALUES(0.268941421, 1, NAN, NAN, NAN, 0.731058579, 0, NAN, NAN, NAN));
    c.kind = RX_LOG_SOFTMAX;
    compare_everywhere(softmax, &c, &out, 1e-6);
    assert_values(&out,
                  VALUES(-1.313261687, 0, NAN, NAN, NAN, -0.313261687, -INFINITY, NAN, NAN, NAN));
}

typedef struct normalization_case {
    rx_normalization how;
    rx_tensor x;
} normalization_case;

static void normalize(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const normalization_case *c = arguments;
    rx_kernel_normalize(cpu, &c->how, &c->x, out);
}

static void normalization_gives_known_values(void) {
    rx_tensor scale = tensor_with(RX_FLOAT32, SHAPE(2), VALUES(2, 4));
    normalization_case c = {{1, true, 7, &scale, &scale},
                            tensor_with(RX_FLOAT32, SHAPE(2, 2), VALUES(1, 7, 1e6, 1e6 + 6))};
    rx_tensor out = blank_like(&c.x);
    compare_everywhere(normalize, &c, &out, 1e-6);
    assert_values(&out, VALUES(0.5, 7, 0.5, 7));
    c = (normalization_case){{2}, tensor_with(RX_FLOAT32, SHAPE(2, 2), VALUES(1, 7, -1, 7))};
    compare_everywhere(normalize, &c, &out, 1e-6);
    assert_values(&out, VALUES(0.2, 1.4, -0.2, 1.4));
}

static void rows_agree_at_every_length(void) {
    for (int64_t trial = 1; trial <= 140; trial++) {
        int64_t length = trial <= 136 ? trial : 11 * trial * (trial - 136);
        rx_dtype dtype = trial % 7 ? RX_FLOAT32 : RX_FLOAT16;
        double tolerance = dtype == RX_FLOAT32 ? 2e-6 : 1e-3;
        rx_tensor x = shuffled(noise(dtype, SHAPE(5, length))),
                  out = blank(dtype, SHAPE(5, length));
        rx_tensor scale = noise(dtype, SHAPE(length)), bias = noise(dtype, SHAPE(length));
        for (rx_softmax_kind kind = RX_SOFTMAX; kind <= RX_FAST_SOFTMAX; kind++)
            compare_everywhere(softmax, &(softmax_case){kind, x, (int)pick(0, 3) > 0}, &out,
                               tolerance);
        rx_normalization how = {1, pick(0, 1), 1e-3, pick(0, 1) ? &scale : NULL,
                                pick(0, 1) ? &bias : NULL};
        compare_everywhere(normalize, &(normalization_case){how, x}, &out, tolerance);
    }
}

static rx_tensor table(void) {
    return tensor_with(RX_INT16, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
}

static void take_follows_its_mode(void) {
    rx_tensor x = table(), out = blank(RX_INT16, SHAPE(2, 2));
    rx_tensor indices = tensor_with(RX_INT8, SHAPE(2), VALUES(-1, 0));
    rx_kernel_take(&plain_cpu, &x, &indices, 1, RX_INDEX_CHECK, &out);
    assert_values(&out, VALUES(3, 1, 6, 4));
    x = rx_tensor_permute(&x, (int[]){1, 0});
    indices = tensor_with(RX_INT64, SHAPE(2), VALUES(-5, 3));
    rx_kernel_take(&plain_cpu, &x, &indices, 0, RX_INDEX_WRAP, &out);
    assert_values(&out, VALUES(2, 5, 1, 4));
    rx_kernel_take(&plain_cpu, &x, &indices, 0, RX_INDEX_CLIP, &out);
    assert_values(&out, VALUES(1, 4, 3, 6));
}

static void take_writes_any_layout(void) {
    rx_tensor indices = tensor_with(RX_INT32, SHAPE(4), VALUES(2, 0, 1, 2));
    for (int trial = 0; trial < 24; trial++) {
        int axis = trial % 3;
        int64_t shape[] = {pick(3, 5), pick(3, 5), pick(3, 5)};
        rx_tensor x = shuffled(noise(RX_FLOAT32, 3, shape));
        shape[axis] = indices.shape[0];
        rx_tensor out = shuffled(blank(RX_FLOAT32, 3, shape));
        rx_kernel_take(&plain_cpu, &x, &indices, axis, RX_INDEX_CHECK, &out);
        for (int64_t i = 0; i < indices.shape[0]; i++) {
            rx_tensor got = rx_tensor_slice(&out, axis, i, 1, 1);
            rx_tensor wanted = rx_tensor_slice(&x, axis, (int64_t)value_at(&indices, i), 1, 1);
            for (int64_t k = 0; k < rx_tensor_count(&got); k++)
                assert_true(value_at(&got, k) == value_at(&wanted, k));
        }
    }
}

static void gathers_give_known_values(void) {
    rx_tensor x = table(), out = blank(RX_INT16, SHAPE(2, 2));
    rx_tensor indices = tensor_with(RX_INT32, SHAPE(2, 2), VALUES(1, 0, -1, 1));
    rx_kernel_gather_elements(&plain_cpu, &x, &indices, 0, &out);
    assert_values(&out, VALUES(4, 2, 4, 5));
    out = blank(RX_INT16, SHAPE(2));
    rx_kernel_gather_nd(&plain_cpu, &x, &indices, 0, &out);
    assert_values(&out, VALUES(4, 5));
    indices = tensor_with(RX_INT32, SHAPE(2, 1), VALUES(2, 0));
    rx_kernel_gather_nd(&plain_cpu, &x, &indices, 1, &out);
    assert_values(&out, VALUES(3, 4));
}

static void take_one(void *index) {
    rx_tensor x = table(), out = blank(RX_INT16, SHAPE(1, 3));
    rx_kernel_take(&plain_cpu, &x, index, 0, RX_INDEX_CHECK, &out);
}

static void an_index_out_of_range_throws(void) {
    rx_tensor indices[] = {tensor_with(RX_INT32, SHAPE(1), VALUES(2)),
                           tensor_with(RX_INT64, SHAPE(1), VALUES(-3)),
                           tensor_with(RX_UINT64, SHAPE(1), VALUES(0x1p64))};
    for (size_t i = 0; i < RX_COUNT_OF(indices); i++)
        assert_throws(RX_CODE_INDEX_OUT_OF_RANGE, take_one, &indices[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(reductions_give_known_values),
        KERNEL_TEST(reductions_of_nothing_give_the_identity),
        KERNEL_TEST(long_sums_stay_accurate),
        KERNEL_TEST(sums_follow_any_layout),
        KERNEL_TEST(folds_agree_at_every_length),
        KERNEL_TEST(arg_reduce_finds_the_first),
        KERNEL_TEST(softmax_gives_known_values),
        KERNEL_TEST(normalization_gives_known_values),
        KERNEL_TEST(rows_agree_at_every_length),
        KERNEL_TEST(take_follows_its_mode),
        KERNEL_TEST(take_writes_any_layout),
        KERNEL_TEST(gathers_give_known_values),
        KERNEL_TEST(an_index_out_of_range_throws),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
