/* The float32 loops of the elementwise map. */
#include "kernels/vector/functions.h"
#include "tensor/half.h"

/* Vectors in flight at once. The long functions need that to hide their latency. */
#define GROUP 4
#define CHAIN_VECTORS 8
#define CHAIN_LOOKAHEAD 2048 /* bytes */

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

#define FOR_CHAIN(j)                                                                               \
    UNROLLED                                                                                       \
    for (int j = 0; j < vectors; j++)

INLINE void combine(vec (*function)(vec, vec), bool reversed, vec *values, int vectors,
                    const float *operand, int64_t lanes) {
    if (reversed) {
        FOR_CHAIN (j)
            values[j] = function(load_up_to(operand + j * LANES, lanes), values[j]);
    } else {
        FOR_CHAIN (j)
            values[j] = function(values[j], load_up_to(operand + j * LANES, lanes));
    }
}

INLINE void follow_link(const rx_link *link, vec *values, int vectors, int64_t at, int64_t lanes) {
    const float *operand = link->operand + at;
    if (link->op == RX_SCALAR_ADD)
        combine(add_loop_of, false, values, vectors, operand, lanes);
    else if (link->op == RX_SCALAR_MULTIPLY)
        combine(multiply_loop_of, false, values, vectors, operand, lanes);
    else if (link->op == RX_SCALAR_MAXIMUM)
        combine(maximum, link->reversed, values, vectors, operand, lanes);
    else if (link->op == RX_SCALAR_MINIMUM)
        combine(minimum, link->reversed, values, vectors, operand, lanes);
    else if (link->op == RX_SCALAR_SUBTRACT)
        combine(subtract_loop_of, link->reversed, values, vectors, operand, lanes);
    else
        combine(divide_loop_of, link->reversed, values, vectors, operand, lanes);
}

INLINE void chain_block(int vectors, int64_t lanes, float *out, const float *first,
                        const rx_link *links, int link_count, int64_t at) {
    vec values[CHAIN_VECTORS];
    FOR_CHAIN (j)
        values[j] = load_up_to(first + at + j * LANES, lanes);
    for (int i = 0; i < link_count; i++)
        follow_link(&links[i], values, vectors, at, lanes);
    FOR_CHAIN (j)
        store_up_to(out + at + j * LANES, values[j], lanes);
}

/* A long chain fills the processor's window, which then cannot look ahead for the next loads. */
static void chain(float *out, const float *first, const rx_link *links, int link_count,
                  int64_t count) {
    int64_t at = 0;
    for (; at + CHAIN_VECTORS * LANES <= count; at += CHAIN_VECTORS * LANES) {
        UNROLLED
        for (int line = 0; line < CHAIN_VECTORS * LANES; line += LINE_FLOATS) {
            prefetch(first + at + line, CHAIN_LOOKAHEAD);
            prefetch(out + at + line, CHAIN_LOOKAHEAD);
        }
        chain_block(CHAIN_VECTORS, LANES, out, first, links, link_count, at);
    }
    for (; at < count; at += LANES)
        chain_block(1, count - at, out, first, links, link_count, at);
}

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

typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
typedef uint16_t lane_halves __attribute__((vector_size(2 * LANES)));

/* In two steps, for each of which compilers find one packing instruction. */
INLINE lane_bytes saturated_bytes(vec x, float low, float high) {
    mask whole = __builtin_convertvector(clamp(zero_where(is_nan(x), x), low, high), mask);
    return __builtin_convertvector(__builtin_convertvector(whole, lane_halves), lane_bytes);
}

INLINE void narrow_to_bytes(uint8_t *out, const float *x, int64_t count, float low, float high) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        lane_bytes bytes = saturated_bytes(load(x + i), low, high);
        memcpy(out + i, &bytes, sizeof bytes);
    }
    if (i < count) {
        lane_bytes bytes = saturated_bytes(load_some(x + i, count - i), low, high);
        memcpy(out + i, &bytes, (size_t)(count - i));
    }
}

static void narrow_int8(void *out, const void *const *operands, int64_t count) {
    narrow_to_bytes(out, operands[0], count, INT8_MIN, INT8_MAX);
}

static void narrow_uint8(void *out, const void *const *operands, int64_t count) {
    narrow_to_bytes(out, operands[0], count, 0, UINT8_MAX);
}

const rx_vector_loops ISA(rx_vector_loops) = {
    .chain = chain,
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
    .narrow[RX_FLOAT16] = narrow_float16,
#endif
    .narrow[RX_INT8] = narrow_int8,
    .narrow[RX_UINT8] = narrow_uint8,
};
