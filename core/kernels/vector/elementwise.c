/* The float32 loops of the elementwise map. */
#include "kernels/vector/functions.h"
#include "tensor/half.h"

/* Vectors in flight at once. The long functions need that to hide their latency. */
#define GROUP 4

/* A loop that stores `formula`, of the vectors `a` and `b`. With one operand, they are the same. */
#define VECTOR_LOOP(name, operand_count, formula)                                                  \
    INLINE vec name##_of(vec a, vec b) {                                                           \
        (void)b;                                                                                   \
        return formula;                                                                            \
    }                                                                                              \
    static void name(void *out, const void *const *operands, int64_t count) {                      \
        apply(name##_of, out, operands[0], operands[(operand_count)-1], count);                    \
    }

INLINE void apply(vec (*function)(vec, vec), float *out, const float *a, const float *b,
                  int64_t count) {
    int64_t i = 0;
    for (; i + GROUP * LANES <= count; i += GROUP * LANES) {
        vec results[GROUP];
        UNROLLED
        for (int j = 0; j < GROUP; j++)
            results[j] = function(load(a + i + j * LANES), load(b + i + j * LANES));
        UNROLLED
        for (int j = 0; j < GROUP; j++)
            store(out + i + j * LANES, results[j]);
    }
    for (; i < count; i += LANES)
        store_up_to(out + i, function(load_up_to(a + i, count - i), load_up_to(b + i, count - i)),
                    count - i);
}

/* From 2^23 up, every float is whole. Below, adding that rounds to the nearest even. */
INLINE vec nearest(vec x) {
    vec size = magnitude(x);
    return with_sign_of(choose(size < splat(0x1p23f), size + 0x1p23f - 0x1p23f, size), x);
}

INLINE vec rounded_down(vec x) {
    return nearest(x) - zero_where(nearest(x) <= x, splat(1));
}

VECTOR_LOOP(add_loop, 2, a + b)
VECTOR_LOOP(subtract_loop, 2, a - b)
VECTOR_LOOP(multiply_loop, 2, (a) * (b))
VECTOR_LOOP(divide_loop, 2, a / b)
VECTOR_LOOP(maximum_loop, 2, maximum(a, b))
VECTOR_LOOP(minimum_loop, 2, minimum(a, b))
VECTOR_LOOP(abs_loop, 1, magnitude(a))
VECTOR_LOOP(negative_loop, 1, -a)
VECTOR_LOOP(round_loop, 1, nearest(a))
VECTOR_LOOP(floor_loop, 1, rounded_down(a))
VECTOR_LOOP(ceil_loop, 1, -rounded_down(-a))
VECTOR_LOOP(sqrt_loop, 1, root(a))
VECTOR_LOOP(rsqrt_loop, 1, 1 / root(a))
VECTOR_LOOP(exp_loop, 1, exponential(a))
VECTOR_LOOP(erf_loop, 1, error_function(a))
VECTOR_LOOP(tanh_loop, 1, hyperbolic_tangent(a))
VECTOR_LOOP(sigmoid_loop, 1, sigmoid(a))
VECTOR_LOOP(silu_loop, 1, silu(a))
VECTOR_LOOP(gelu_loop, 1, gelu(a))
VECTOR_LOOP(gelu_tanh_loop, 1, gelu_tanh(a))

#ifdef HAS_FLOAT16
static void widen_float16(void *out, const void *const *operands, int64_t count) {
    const uint16_t *halves = operands[0];
    float *floats = out;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(floats + i, load_float16(halves + i));
    for (; i < count; i++)
        floats[i] = rx_float16_to_float(halves[i]);
}

static void narrow_float16(void *out, const void *const *operands, int64_t count) {
    const float *floats = operands[0];
    uint16_t *halves = out;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_float16(halves + i, load(floats + i));
    for (; i < count; i++)
        halves[i] = rx_float_to_float16(floats[i]);
}
#endif

const rx_vector_loops ISA(rx_vector_loops) = {
    .scalar =
        {
            [RX_SCALAR_ADD] = add_loop,           [RX_SCALAR_SUBTRACT] = subtract_loop,
            [RX_SCALAR_MULTIPLY] = multiply_loop, [RX_SCALAR_DIVIDE] = divide_loop,
            [RX_SCALAR_MAXIMUM] = maximum_loop,   [RX_SCALAR_MINIMUM] = minimum_loop,
            [RX_SCALAR_ABS] = abs_loop,           [RX_SCALAR_NEGATIVE] = negative_loop,
            [RX_SCALAR_ROUND] = round_loop,       [RX_SCALAR_FLOOR] = floor_loop,
            [RX_SCALAR_CEIL] = ceil_loop,         [RX_SCALAR_SQRT] = sqrt_loop,
            [RX_SCALAR_RSQRT] = rsqrt_loop,       [RX_SCALAR_EXP] = exp_loop,
            [RX_SCALAR_ERF] = erf_loop,           [RX_SCALAR_TANH] = tanh_loop,
            [RX_SCALAR_SIGMOID] = sigmoid_loop,   [RX_SCALAR_SILU] = silu_loop,
            [RX_SCALAR_GELU] = gelu_loop,         [RX_SCALAR_GELU_TANH] = gelu_tanh_loop,
        },
#ifdef HAS_FLOAT16
    .widen = {[RX_FLOAT16] = widen_float16},
    .narrow = {[RX_FLOAT16] = narrow_float16},
#endif
};
