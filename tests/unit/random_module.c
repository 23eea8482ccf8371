#include "random_module.h"

#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "testing.h"

/* Every step takes and gives a tensor of rank 4 whose channels, on axis 1, are a plain integer. */
typedef struct maker {
    rx_builder *b;
    uint64_t seed;
    rx_node_list made;
} maker;

rx_tensor random_floats(rx_arena *arena, uint64_t *seed, int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_new(arena, RX_FLOAT32, rank, shape);
    for (int64_t i = 0; i < rx_tensor_count(&tensor); i++)
        ((float *)tensor.data)[i] = (float)random_between(seed, -1000, 1000) / 1000;
    return tensor;
}

static int64_t pick(maker *m, int64_t count) {
    return random_between(&m->seed, 0, count - 1);
}

static int64_t channels(const rx_node *x) {
    return x->type->shape[1]->value;
}

static rx_node *weights(maker *m, int rank, const int64_t *shape, int64_t fan_in) {
    rx_tensor tensor = random_floats(m->b->arena, &m->seed, rank, shape);
    return rx_binary_scalar(m->b, "divide", rx_build_const(m->b, &tensor), sqrt((double)fan_in));
}

static rx_node *per_channel(maker *m, rx_node *x) {
    static const char *const ops[] = {"add", "subtract", "multiply"};
    rx_node *vector = weights(m, 3, (const int64_t[]){channels(x), 1, 1}, 1);
    const char *op = ops[pick(m, 3)];
    return pick(m, 3) ? rx_binary(m->b, op, x, vector) : rx_binary(m->b, op, vector, x);
}

static rx_node *unary(maker *m, rx_node *x) {
    static const char *const ops[] = {"nn.relu", "nn.relu6", "nn.gelu",     "nn.silu",
                                      "tanh",    "negative", "nn.leakyrelu"};
    return rx_unary(m->b, ops[pick(m, RX_COUNT_OF(ops))], x);
}

static rx_node *with_earlier(maker *m, rx_node *x) {
    static const char *const ops[] = {"add", "add", "subtract", "maximum"};
    rx_node *other = x;
    for (size_t i = 0; i + 1 < m->made.count; i++) {
        bool same = true;
        for (int axis = 0; axis < 4; axis++)
            same &= m->made.items[i]->type->shape[axis] == x->type->shape[axis];
        other = same && pick(m, 2) ? m->made.items[i] : other;
    }
    return rx_binary(m->b, ops[pick(m, RX_COUNT_OF(ops))], x, other);
}

static rx_node *convolve(maker *m, rx_node *x) {
    int64_t size = 1 + 2 * pick(m, 2), groups = pick(m, 3) ? 1 : channels(x),
            in = channels(x) / groups;
    int64_t out = groups > 1 || pick(m, 2) ? channels(x) : 1 + pick(m, 40),
            stride = pick(m, 5) ? 1 : 2;
    rx_node *weight = weights(m, 4, (const int64_t[]){out, in, size, size}, in * size * size);
    return rx_emit(m->b, "nn.conv2d", RX_ARGS(x, weight),
                   RX_WITH({"padding", RX_INT(size / 2)}, {"groups", RX_INT(groups)},
                           {"strides", RX_INT(stride)}));
}

static rx_node *pool(maker *m, rx_node *x) {
    return rx_emit(m->b, pick(m, 2) ? "nn.max_pool2d" : "nn.avg_pool2d", RX_ARGS(x),
                   RX_WITH({"pool_size", RX_INT(3)}, {"padding", RX_INT(1)}));
}

/* The constants are sometimes wrong on purpose: then it is no GELU. */
static rx_node *spell_activation(maker *m, rx_node *x) {
    rx_builder *b = m->b;
    double half = pick(m, 4) ? 0.5 : 0.51;
    rx_node *inner;
    if (pick(m, 2)) {
        inner = rx_unary(b, "erf", rx_binary_scalar(b, "divide", x, M_SQRT2));
    } else {
        inner = rx_binary_scalar(b, "multiply", rx_binary_scalar(b, "power", x, 3), 0.044715);
        inner = rx_unary(b, "tanh",
                         rx_binary_scalar(b, "multiply", rx_binary(b, "add", x, inner), 0.7978846));
    }
    return rx_binary_scalar(
        b, "multiply", rx_binary(b, "multiply", rx_binary_scalar(b, "add", inner, 1), x), half);
}

/* On the rows as one matrix, as exporters do. */
static rx_node *linear(maker *m, rx_node *x) {
    rx_builder *b = m->b;
    int64_t in = channels(x), out = pick(m, 2) ? in : 1 + pick(m, 40);
    rx_node *last = rx_move_axis(b, x, 1, 3);
    rx_type *whole = rx_type_copy(b->arena, last->type);
    const rx_dim *rows[] = {rx_dim_product(b->dims, whole->shape, 3), rx_int(b, in)};
    rx_node *flat = pick(m, 2) ? rx_reshape(b, last, 2, rows) : last;
    rx_node *y = rx_binary(b, "matmul", flat, weights(m, 2, (const int64_t[]){in, out}, in));
    whole->shape[3] = rx_int(b, out);
    y = rx_reshape(b, y, 4, whole->shape);
    y = rx_binary(b, "add", y, weights(m, 1, &out, 1));
    y = in == out && pick(m, 2) ? rx_binary(b, "add", last, y) : y;
    return rx_move_axis(b, pick(m, 2) ? spell_activation(m, y) : y, 3, 1);
}

static rx_node *spell_normalization(maker *m, rx_node *x) {
    rx_builder *b = m->b;
    int64_t count = channels(x);
    bool last = pick(m, 2);
    rx_axis_set axes = last ? rx_axis_range(3, 4) : (rx_axis_set)(1 + pick(m, 7)) << 1;
    x = last ? rx_move_axis(b, x, 1, 3) : x;
    rx_node *centered =
        pick(m, 2) ? rx_binary(b, "subtract", x, rx_reduce(b, "mean", x, axes, true)) : x;
    rx_node *spread = rx_reduce(b, "mean", rx_binary_scalar(b, "power", centered, 2), axes, true);
    rx_node *y = rx_binary(b, "divide", centered,
                           rx_unary(b, "sqrt", rx_binary_scalar(b, "add", spread, 0.1)));
    for (int i = 0; last && i < 2; i++) {
        rx_node *parameter = weights(m, 1, &count, 1);
        y = rx_binary(b, pick(m, 2) ? "multiply" : "add", y, parameter);
    }
    return last ? rx_move_axis(b, y, 3, 1) : y;
}

static rx_node *spell_attention(maker *m, rx_node *x) {
    rx_builder *b = m->b;
    rx_node *key = rx_move_axis(b, rx_unary(b, "cos", x), 2, 3);
    rx_node *scores = rx_binary_scalar(b, "multiply", rx_binary(b, "matmul", x, key), 0.25);
    if (pick(m, 2))
        scores = rx_binary(b, "add", scores, rx_cast(b, rx_iota(b, x->type->shape[2]), RX_FLOAT32));
    int64_t axis = pick(m, 4) ? -1 : -2;
    return rx_binary(b, "matmul",
                     rx_emit(b, "nn.softmax", RX_ARGS(scores), RX_WITH({"axis", RX_INT(axis)})), x);
}

static rx_node *rearrange(maker *m, rx_node *x) {
    rx_builder *b = m->b;
    const rx_dim *columns = x->type->shape[3];
    switch (pick(m, 4)) {
    case 0:
        return rx_move_axis(b, x, 2, 3);
    case 1:
        return rx_slice(b, x, 3, rx_dim_add_int(columns, -1), columns, -1);
    case 2:
        return rx_concat(b, RX_ARGS(x, rx_reduce(b, "max", x, rx_axis_range(2, 3), true)), 2);
    default:
        return rx_broadcast(b, rx_reduce(b, "mean", x, rx_axis_range(2, 4), true), 4,
                            x->type->shape);
    }
}

rx_module *random_module(rx_arena *arena, uint64_t seed, rx_diagnostics *diagnostics) {
    static rx_node *(*const steps[])(maker *, rx_node *) = {per_channel,
                                                            per_channel,
                                                            unary,
                                                            unary,
                                                            with_earlier,
                                                            with_earlier,
                                                            convolve,
                                                            convolve,
                                                            convolve,
                                                            pool,
                                                            spell_activation,
                                                            linear,
                                                            spell_normalization,
                                                            spell_attention,
                                                            rearrange};
    rx_module *module = rx_module_new(arena);
    rx_builder b = rx_builder_for(module, rx_add_function(module, "main", true, NULL), diagnostics);
    maker m = {&b, seed};
    const rx_dim *shape[] = {NULL, rx_int(&b, RANDOM_MODULE_CHANNELS), NULL, NULL};
    rx_node *x = rx_add_param(&b, "x", rx_tensor_type(arena, RX_FLOAT32, 4, shape));
    rx_end_params(&b, NULL);
    for (int64_t left = 3 + pick(&m, 10); left > 0; left--) {
        RX_PUSH(arena, &m.made, x);
        x = steps[pick(&m, RX_COUNT_OF(steps))](&m, x);
    }
    rx_end_function(&b,
                    rx_build_tuple(&b, RX_ARGS(x, m.made.items[pick(&m, (int64_t)m.made.count)])));
    return module;
}
