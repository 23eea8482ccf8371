/* Random tensors. Each element is a hash of its position and of a key, and the key is a hash of a
 * seed and of the turn of each loop around the node. So there is no state: what a node draws does
 * not depend on what else runs, and a gradient that computes it again gets the same. */
#include <math.h>

#include "formats/onnx/converters/shared.h"
#include "formats/onnx/import.h"
#include "ir/scope.h"

static const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

static rx_node *word(rx_builder *b, uint64_t value) {
    return rx_scalar_int(b, RX_UINT64, (int64_t)value);
}

/* rx_hash_mix, on uint64 scalars. */
static rx_node *mix(rx_builder *b, rx_node *key, rx_node *other) {
    rx_node *multiplier = word(b, golden_ratio);
    return rx_formula(
        b, "z = bitwise_xor(key, other) * multiplier; bitwise_xor(z, right_shift(z, 32))",
        RX_NAMED(key, other, multiplier));
}

/* Nodes with the same `seed` draw the same, as in ONNX Runtime. The others start from the run's. */
static rx_node *seed_of(rx_builder *b, const onnx_call *call) {
    if (!rx_onnx_has(call, "seed"))
        return rx_emit(b, "random_seed", RX_NO_ARGS, RX_NO_ATTRS);
    double seed = rx_onnx_float(call, "seed", 0);
    uint64_t bits;
    memcpy(&bits, &seed, sizeof bits);
    return word(b, rx_hash_mix(1, bits));
}

/* Whether the node is one of several copies that stand for the turns of a loop. */
static bool is_unrolled(const onnx_call *call) {
    return call->scope && call->scope->inlined_at && !call->scope->function;
}

static rx_node *make_key(rx_builder *b, const onnx_call *call) {
    rx_node *key = seed_of(b, call);
    if (!rx_onnx_has(call, "seed") || is_unrolled(call))
        key = mix(b, key, word(b, rx_hash_mix(golden_ratio, key->id)));
    /* Inside a function, only the body of a loop has parameters, and the first is its turn. */
    for (const rx_scope *scope = b->scope; scope->block != &b->function->body;
         scope = scope->outer) {
        if (scope->block->params.count > 0)
            key = mix(b, key, rx_cast(b, scope->block->params.items[0], RX_UINT64));
    }
    return key;
}

static size_t key_index(const onnx_call *call) {
    return (size_t)call->converter->most_inputs - 1;
}

void rx_onnx_pass_key(onnx_call *call) {
    size_t index = key_index(call);
    rx_node **inputs = RX_NEW_ARRAY(call->b->arena, rx_node *, index + 1);
    for (size_t i = 0; i < index; i++)
        inputs[i] = rx_onnx_optional(call, i);
    inputs[index] = make_key(call->b, call);
    call->inputs = (rx_nodes){inputs, index + 1};
}

static rx_node *key_of(rx_builder *b, const onnx_call *call) {
    if (!rx_onnx_optional(call, key_index(call)))
        return make_key(b, call);
    ONNX_IGNORE(call, "seed"); /* it has gone into the key */
    return rx_onnx_scalar(call, key_index(call));
}

/* float64 in (0, 1). Each `stream` of a key is independent of the others. */
static rx_node *uniform(rx_builder *b, rx_node *key, uint64_t stream, int rank,
                        const rx_dim *const *shape) {
    rx_node *index = rx_iota(b, rx_dim_product(b->dims, shape, (size_t)rank));
    rx_node *start = mix(b, key, word(b, stream));
    /* SplitMix64. */
    rx_node *increment = word(b, golden_ratio);
    rx_node *first = word(b, UINT64_C(0xbf58476d1ce4e5b9));
    rx_node *second = word(b, UINT64_C(0x94d049bb133111eb));
    rx_node *bits = rx_formula(b,
                               "z = start + uint64(index) * increment;"
                               "z = bitwise_xor(z, right_shift(z, 30)) * first;"
                               "z = bitwise_xor(z, right_shift(z, 27)) * second;"
                               "float64(right_shift(z, 12))",
                               RX_NAMED(start, index, increment, first, second));
    double unit = 0x1p-52;
    return rx_reshape(b, rx_formula(b, "(bits + 0.5) * unit", RX_NAMED(bits, unit)), rank, shape);
}

/* What the result is to be like: the input, or what the attributes say. */
static const rx_type *wanted_type(rx_builder *b, const onnx_call *call) {
    if (call->converter->least_inputs > 0) {
        const rx_type *model = rx_onnx_input(call, 0)->type;
        return rx_type_like(b->arena, model, rx_onnx_dtype_attribute(call, "dtype", model->dtype));
    }
    rx_onnx_required(call, "shape");
    size_t rank = rx_onnx_ints(call, "shape").count;
    if (rank > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "attribute `shape` has more than %d items",
                RX_MAX_RANK);
    int64_t extents[RX_MAX_RANK];
    rx_onnx_fill_ints(call, "shape", (int)rank, 0, extents);
    rx_type *type = rx_tensor_type(b->arena, rx_onnx_dtype_attribute(call, "dtype", RX_FLOAT32),
                                   (int)rank, NULL);
    for (size_t axis = 0; axis < rank; axis++)
        type->shape[axis] = rx_int(b, extents[axis]);
    return type;
}

static rx_node *convert_uniform(rx_builder *b, onnx_call *call) {
    const rx_type *type = wanted_type(b, call);
    double low = rx_onnx_float(call, "low", 0), high = rx_onnx_float(call, "high", 1);
    rx_node *draws = uniform(b, key_of(b, call), 0, type->rank, type->shape);
    double width = high - low;
    return rx_cast(b, rx_formula(b, "low + draws * width", RX_NAMED(draws, low, width)),
                   type->dtype);
}

/* By the Box-Muller transform. */
static rx_node *convert_normal(rx_builder *b, onnx_call *call) {
    const rx_type *type = wanted_type(b, call);
    rx_node *key = key_of(b, call);
    rx_node *for_radius = uniform(b, key, 0, type->rank, type->shape);
    rx_node *radii = rx_formula(b, "sqrt(log(for_radius) * -2)", RX_NAMED(for_radius));
    rx_node *for_angle = uniform(b, key, 1, type->rank, type->shape);
    double turn = 2 * M_PI;
    rx_node *cosines = rx_formula(b, "cos(for_angle * turn)", RX_NAMED(for_angle, turn));
    rx_node *standard = rx_binary(b, "multiply", radii, cosines);
    double mean = rx_onnx_float(call, "mean", 0);
    double scale = rx_onnx_float(call, "scale", 1);
    rx_node *draws = rx_formula(b, "mean + standard * scale", RX_NAMED(standard, mean, scale));
    return rx_cast(b, draws, type->dtype);
}

static rx_node *convert_bernoulli(rx_builder *b, onnx_call *call) {
    rx_node *chances = rx_cast(b, rx_onnx_input(call, 0), RX_FLOAT64);
    const rx_type *type = wanted_type(b, call);
    return rx_cast(
        b, rx_binary(b, "less", uniform(b, key_of(b, call), 0, type->rank, type->shape), chances),
        type->dtype);
}

static rx_node *convert_multinomial(rx_builder *b, onnx_call *call) {
    rx_node *chances =
        rx_unary(b, "nn.softmax", rx_cast(b, rx_onnx_ranked(call, 0, 2, 2), RX_FLOAT64));
    const rx_dim *batch = chances->type->shape[0],
                 *size = rx_int(b, rx_onnx_positive(call, "sample_size", 1));
    const rx_dim *column[] = {rx_dim_mul(batch, size), rx_int(b, 1)};
    rx_node *draws = uniform(b, key_of(b, call), 0, 2, column);
    rx_node *rows =
        rx_onnx_binary_dim(b, "divide", rx_onnx_positions(b, RX_INT64, column[0], 0, 2), size);
    rx_node *classes =
        rx_emit(b, "multinomial_from_uniform", RX_ARGS(chances, draws, rows),
                RX_WITH({"dtype", RX_DTYPE(rx_onnx_dtype_attribute(call, "dtype", RX_INT32))}));
    return ONNX_RESHAPE(b, classes, batch, size);
}

static rx_node *convert_dropout(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    const rx_type *type = x->type;
    rx_node *training = rx_onnx_optional(call, 2) ? rx_onnx_scalar(call, 2) : NULL;
    int64_t known;
    if (!training || (rx_onnx_is_known_integer(b, training, &known) && !known)) {
        ONNX_IGNORE(call, "seed", "ratio", "is_test");
        rx_onnx_ignore_input(call, 1);
        rx_onnx_ignore_input(call, key_index(call));
        if (rx_onnx_wants(call, 1))
            rx_onnx_set_output(
                call, 1,
                rx_full(b, call->opset < 10 ? type->dtype : RX_BOOL, 1, type->rank, type->shape));
        return x;
    }
    rx_node *ratio =
        rx_onnx_optional(call, 1) ? rx_onnx_scalar(call, 1) : rx_scalar(b, RX_FLOAT64, 0.5);
    ratio = rx_formula(b, "float64(ratio) * float64(training)", RX_NAMED(ratio, training));
    rx_node *kept = rx_binary(b, "greater_equal",
                              uniform(b, key_of(b, call), 0, type->rank, type->shape), ratio);
    rx_onnx_set_output(call, 1, kept);
    rx_node *gain = rx_cast(b, rx_formula(b, "1 / (1 - ratio)", RX_NAMED(ratio)), type->dtype);
    rx_node *scaled = rx_binary(b, "multiply", x, gain);
    return rx_where(b, kept, scaled, rx_scalar(b, type->dtype, 0));
}

static const onnx_converter converters[] = {
    {"Bernoulli", 1, 2, convert_bernoulli, NULL, ONNX_DRAWS},
    {"Dropout", 1, 4, convert_dropout, NULL, ONNX_DRAWS},
    {"Multinomial", 1, 2, convert_multinomial, NULL, ONNX_DRAWS},
    {"RandomNormal", 0, 1, convert_normal, NULL, ONNX_DRAWS},
    {"RandomNormalLike", 1, 2, convert_normal, NULL, ONNX_DRAWS},
    {"RandomUniform", 0, 1, convert_uniform, NULL, ONNX_DRAWS},
    {"RandomUniformLike", 1, 2, convert_uniform, NULL, ONNX_DRAWS},
    {0},
};

const onnx_family rx_onnx_random = {converters};
