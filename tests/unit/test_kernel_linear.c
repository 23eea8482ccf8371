/* Matrix products, convolution, pooling and attention. */
#include <float.h>
#include <math.h>

#include "kernel_testing.h"

#define TOLERANCE 1e-5
#define WINOGRAD_TOLERANCE 5e-5
#define HALF_TOLERANCE 1e-2

/* Operands of a product or a convolution. */
typedef struct product {
    rx_tensor a, b, bias, residual;
    rx_convolution conv;
    rx_epilogue epilogue;
    bool packs;
} product;

static void matmul(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const product *p = arguments;
    const rx_packed *packed = p->packs ? rx_pack_matmul(cpu, &test_arena, &p->b) : NULL;
    rx_tensor b = p->b;
    if (b.rank < out->rank) {
        rx_tensor shape = *out;
        shape.shape[out->rank - 2] = b.shape[b.rank - 2];
        b = rx_tensor_broadcast(&b, shape.rank, shape.shape);
    }
    b.data = packed ? NULL : b.data;
    rx_kernel_matmul(cpu, &p->a, &b, packed, &p->epilogue, out);
}

static void conv(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const product *p = arguments;
    const rx_packed *packed = p->packs ? rx_pack_conv(cpu, &test_arena, &p->conv, &p->b) : NULL;
    rx_tensor weight = p->b;
    weight.data = packed && packed->packing != RX_PACKED_WINOGRAD ? NULL : weight.data;
    rx_kernel_conv(cpu, &p->conv, &p->a, &weight, packed, &p->epilogue, out);
}

static void add_random_epilogue(product *p, const rx_tensor *out, int bias_axis) {
    if (out->dtype != RX_FLOAT32)
        return;
    p->bias = noise(RX_FLOAT32, SHAPE(out->shape[bias_axis]));
    p->residual = shuffled(noise(RX_FLOAT32, out->rank, out->shape));
    /* An activation can leave a few outputs all near 0, with nothing to measure errors against. */
    rx_activation last = rx_tensor_count(out) > 20 ? RX_ACTIVATION_SILU : RX_ACTIVATION_NONE;
    p->epilogue = (rx_epilogue){pick(0, 1) ? &p->bias : NULL, pick(0, 1) ? &p->residual : NULL,
                                (rx_activation)pick(0, last), -0.5f, 6};
}

static void products_give_known_values(void) {
    product p = {tensor_with(RX_FLOAT32, SHAPE(2, 2), VALUES(1, 2, 3, NAN)),
                 tensor_with(RX_FLOAT32, SHAPE(2, 3), VALUES(1, -2, 3, 4, -5, 6)),
                 tensor_with(RX_FLOAT32, SHAPE(3), VALUES(1, 2, 3)),
                 tensor_with(RX_FLOAT32, SHAPE(2, 3), VALUES(1, 1, 1, 0, 0, 0))};
    rx_tensor out = blank(RX_FLOAT32, SHAPE(2, 3));
    p.epilogue = (rx_epilogue){&p.bias, &p.residual, RX_ACTIVATION_CLAMP, 0, 15};
    compare_everywhere(matmul, &p, &out, 0);
    assert_values(&out, VALUES(11, 0, 15, NAN, NAN, NAN));

    p.a = blank(RX_FLOAT32, SHAPE(2, 0));
    p.b = blank(RX_FLOAT32, SHAPE(0, 3));
    compare_everywhere(matmul, &p, &out, 0);
    assert_values(&out, VALUES(2, 3, 4, 1, 2, 3));
}

static void integers_accumulate_in_the_output_dtype(void) {
    product p = {tensor_with(RX_INT8, SHAPE(1, 2), VALUES(100, -100)),
                 tensor_with(RX_INT8, SHAPE(2, 1), VALUES(100, 3))};
    rx_tensor wide = blank(RX_INT32, SHAPE(1, 1)), narrow = blank(RX_INT8, SHAPE(1, 1));
    compare_everywhere(matmul, &p, &wide, 0);
    compare_everywhere(matmul, &p, &narrow, 0);
    assert_values(&wide, VALUES(9700));
    assert_values(&narrow, VALUES(9700 - 38 * 256));
}

static void check_matmul(rx_dtype dtype, int64_t batch, int64_t m, int64_t n, int64_t k) {
    bool shares_b = batch == 1 || pick(0, 1);
    product p = {shuffled(noise(dtype, SHAPE(batch, m, k))),
                 shuffled(shares_b ? noise(dtype, SHAPE(k, n)) : noise(dtype, SHAPE(batch, k, n)))};
    rx_tensor out = blank(dtype, SHAPE(batch, m, n));
    add_random_epilogue(&p, &out, 2);
    double tolerance = dtype == RX_FLOAT32 ? TOLERANCE : HALF_TOLERANCE;
    compare_everywhere(matmul, &p, &out, tolerance);
    p.packs = true;
    if (shares_b)
        compare_everywhere(matmul, &p, &out, tolerance);
}

static void products_agree_at_every_tail(void) {
    for (int64_t m = 1; m <= 7; m++)
        for (int64_t n = 1; n <= 66; n++)
            check_matmul(RX_FLOAT32, 1, m, n, pick(1, 9));
}

static void products_agree_across_blocks(void) {
    static const int64_t sizes[][4] = {{1, 1, 530, 70},   {1, 2, 40, 600},   {1, 49, 290, 130},
                                       {1, 450, 20, 33},  {2, 13, 35, 1100}, {1, 140, 70, 520},
                                       {3, 40, 1, 77},    {5, 16, 24, 32},   {2, 420, 9, 8},
                                       {1, 1, 270, 1100}, {2, 1, 256, 5}};
    for (size_t i = 0; i < RX_COUNT_OF(sizes); i++)
        check_matmul(RX_FLOAT32, sizes[i][0], sizes[i][1], sizes[i][2], sizes[i][3]);
    check_matmul(RX_FLOAT16, 2, 9, 21, 40);
    check_matmul(RX_BFLOAT16, 2, 9, 21, 40);
}

static rx_window square_window(int rank, int64_t size, int64_t stride, int64_t pad) {
    return (rx_window){rank,      {size, size, size}, {stride, stride, stride},
                       {1, 1, 1}, {pad, pad, pad},    {pad, pad, pad}};
}

/* As after a ReLU: whole channels are zero, and so are most other values. */
static void thin_out(const rx_tensor *x, int64_t channels, int64_t channel_step) {
    for (int64_t i = 0; i < rx_tensor_count(x); i++)
        if (i / channel_step % channels % 3 != 0 || pick(0, 2) > 0)
            set_value(x, i, pick(0, 1) ? 0.0 : -0.0);
    set_value(x, pick(0, rx_tensor_count(x) - 1), NAN);
}

static void skipping_zeros_keeps_every_sum(void) {
    for (int trial = 0; trial < 24; trial++) {
        int64_t m = pick(5, 70), n = pick(60, 300), k = trial ? pick(32, 90) : 1100;
        product p = {noise(RX_FLOAT32, SHAPE(m, k)), noise(RX_FLOAT32, SHAPE(k, n)), .packs = true};
        thin_out(&p.a, k, 1);
        if (trial % 4 == 1)
            set_value(&p.b, n + pick(0, n - 1), INFINITY); /* which meets only zeros */
        rx_tensor out = blank(RX_FLOAT32, SHAPE(m, n));
        add_random_epilogue(&p, &out, 1);
        compare_everywhere(matmul, &p, &out, TOLERANCE);
    }
    product p = {noise(RX_FLOAT32, SHAPE(1, 37, 9, 12)), noise(RX_FLOAT32, SHAPE(130, 37, 3, 3)),
                 .conv = {square_window(2, 3, 2, 1), 1}, .packs = true};
    thin_out(&p.a, 37, 108);
    rx_tensor out = channels_last(blank(RX_FLOAT32, SHAPE(1, 130, 5, 6)));
    compare_everywhere(conv, &p, &out, TOLERANCE);
}

/* Whether the zeros after it are skipped depends on the other rows. */
static void a_sum_that_underflows_is_plus_zero(void) {
    product p = {blank(RX_FLOAT32, SHAPE(6, 64)), blank(RX_FLOAT32, SHAPE(64, 256)), .packs = true};
    for (int64_t i = 0; i < rx_tensor_count(&p.a); i++)
        set_value(&p.a, i, i % 64 ? 0 : -1e-30);
    for (int64_t i = 0; i < rx_tensor_count(&p.b); i++)
        set_value(&p.b, i, 1e-30);
    rx_tensor out = blank(RX_FLOAT32, SHAPE(6, 256));
    rx_cpu cpu = plain_cpu;
    for (int i = 0; (cpu.isa = rx_isa_available(i)) != NULL; i++) {
        matmul(&cpu, &p, &out);
        rx_release_scratch(&cpu);
        assert_true(value_at(&out, 0) == 0 && !signbit(value_at(&out, 0)));
    }
}

static rx_window random_window(int rank) {
    rx_window window = {.rank = rank};
    for (int i = 0; i < rank; i++) {
        window.size[i] = pick(1, rank == 3 ? 2 : 4);
        window.stride[i] = pick(1, 2);
        window.dilation[i] = pick(1, 4) / 4 + 1;
        window.pad_before[i] = pick(0, 2);
        window.pad_after[i] = pick(0, 2);
    }
    return window;
}

/* An input of about `side` positions a side, and the blank output that goes with it. */
static rx_tensor make_images(rx_dtype dtype, const rx_window *window, int64_t side, int64_t inputs,
                             int64_t outputs, rx_tensor *out_x) {
    int64_t batch = pick(1, 2), in[5] = {batch, inputs}, out[5] = {batch, outputs};
    for (int i = 0; i < window->rank; i++) {
        int64_t span = (window->size[i] - 1) * window->dilation[i] + 1;
        in[2 + i] = span + pick(side / 2, side) - 1;
        out[2 + i] =
            (in[2 + i] + window->pad_before[i] + window->pad_after[i] - span) / window->stride[i] +
            1;
    }
    *out_x = noise(dtype, 2 + window->rank, in);
    *out_x = pick(0, 2) ? channels_last(*out_x) : shuffled(*out_x);
    return channels_last(blank(dtype, 2 + window->rank, out));
}

static void check_conv(rx_dtype dtype, rx_convolution how, int64_t side, int64_t inputs,
                       int64_t outputs, double tolerance) {
    product p = {.conv = how, .packs = how.output_area > 0 || pick(0, 1)};
    rx_tensor out =
        make_images(dtype, &how.window, side, how.groups * inputs, how.groups * outputs, &p.a);
    const int64_t *size = how.window.size;
    p.b = noise(dtype, out.rank, (int64_t[]){out.shape[1], inputs, size[0], size[1], size[2]});
    add_random_epilogue(&p, &out, 1);
    compare_everywhere(conv, &p, &out, tolerance);
}

static void convolution_gives_known_values(void) {
    product p = {tensor_with(RX_FLOAT32, SHAPE(1, 2, 4), VALUES(1, 2, 3, 4, 5, 6, 7, 8)),
                 tensor_with(RX_FLOAT32, SHAPE(2, 1, 2), VALUES(1, 10, 100, -1)),
                 .conv = {{1, {2}, {2}, {2}, {1}, {1}}, .groups = 2}};
    rx_tensor out = channels_last(blank(RX_FLOAT32, SHAPE(1, 2, 2)));
    compare_everywhere(conv, &p, &out, 0);
    assert_values(&out, VALUES(20, 42, -6, 592));

    p = (product){tensor_with(RX_FLOAT32, SHAPE(1, 2, 2, 2), VALUES(1, 2, 3, 4, 5, 6, 7, 8)),
                  tensor_with(RX_FLOAT32, SHAPE(1, 2, 2, 1), VALUES(1, 10, 100, 1000)),
                  .conv = {{2, {2, 1}, {1, 1}, {1, 1}, {1, 0}}, .groups = 1}};
    out = channels_last(blank(RX_FLOAT32, SHAPE(1, 1, 2, 2)));
    compare_everywhere(conv, &p, &out, 0);
    assert_values(&out, VALUES(5010, 6020, 7531, 8642));
}

static void convolutions_agree(void) {
    for (int trial = 0; trial < 60; trial++) {
        int rank = 1 + trial % 3;
        rx_convolution how = {random_window(rank), pick(0, 2) ? 1 : pick(2, 3)};
        check_conv(trial % 10 ? RX_FLOAT32 : RX_FLOAT16, how, rank == 3 ? 2 : 6, pick(1, 9),
                   pick(1, 20), trial % 10 ? TOLERANCE : HALF_TOLERANCE);
    }
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 3, 1, 1), 4}, 9, 8, 8, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 3, 2, 1), 2}, 9, 32, 20, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 7, 2, 3), 1}, 20, 3, 32, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 16, 16, 0), 1}, 40, 3, 24, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 3, 2, 1), 1}, 6, 190, 20, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 1, 2, 0), 1}, 20, 40, 70, TOLERANCE);
}

/* Wide enough to be read without a padded copy. Some windows lie wholly in the padding, and the
 * last cases have one output position, the most taps that a mask holds, and several blocks of
 * depth. */
static void masked_convolutions_agree(void) {
    for (int trial = 0; trial < 24; trial++) {
        int rank = 1 + trial % 3;
        rx_convolution how = {random_window(rank), pick(1, 2)};
        how.window.dilation[0] = pick(1, 4);
        how.window.pad_before[rank - 1] = pick(1, 7);
        check_conv(RX_FLOAT32, how, rank == 3 ? 2 : 6, pick(16, 19), pick(1, 20), TOLERANCE);
    }
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 3, 9, 1), 1}, 2, 16, 260, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(2, 8, 1, 1), 1}, 2, 16, 5, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(1, 64, 1, 2), 1}, 2, 16, 5, TOLERANCE);
    check_conv(RX_FLOAT32, (rx_convolution){square_window(1, 3, 1, 4), 1}, 4, 1100, 5, TOLERANCE);
}

/* Any byte, so that a kernel that saturates its partial sums would show. */
static void depthwise_convolutions_agree_at_every_tail(void) {
    for (int64_t channels = 1; channels <= 81; channels++) {
        rx_window window = channels % 2
                               ? random_window((int)pick(1, 2))
                               : square_window(2, 3 + channels % 3 * 2, pick(1, 2), pick(0, 3));
        check_conv(RX_FLOAT32, (rx_convolution){window, channels}, channels % 5 ? 8 : 36, 1, 1,
                   TOLERANCE);
    }
}

static void narrow_groups_agree(void) {
    for (int trial = 0; trial < 64; trial++) {
        rx_window window = trial % 3 ? square_window(2, 3, pick(1, 2), pick(0, 4))
                                     : random_window((int)pick(1, 2));
        check_conv(RX_FLOAT32, (rx_convolution){window, pick(2, 9)}, 12, 1 + trial / 8,
                   1 + trial % 8, TOLERANCE);
    }
}

/* Half a vector and whole vectors of every instruction set, at every width of a row. */
static void groups_in_registers_agree(void) {
    for (int trial = 0; trial < 60; trial++) {
        rx_window window = square_window(trial % 7 ? 2 : 1, 3, pick(1, 2), pick(0, 3));
        if (window.rank == 2 && trial % 4 == 0) {
            window.size[0] = pick(1, 4);
            window.dilation[0] = pick(1, 2);
        }
        int64_t outputs = 2 << trial % 5;
        check_conv(RX_FLOAT32, (rx_convolution){window, pick(2, 4)}, 1 + trial / 3,
                   trial % 3 ? outputs : pick(1, 9), outputs, TOLERANCE);
    }
}

/* The references take the two convolutions one after the other. */
static void expanded_conv(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const product *first = arguments, *second = first + 1;
    if (!cpu->isa) {
        conv(cpu, first, &second->a);
        conv(cpu, second, out);
        return;
    }
    rx_kernel_expanded_conv(cpu, &second->conv.window, &first->a,
                            rx_pack_expansion(cpu, &test_arena, &first->b, &second->b),
                            &first->epilogue, &second->epilogue, out);
}

static void expanded_convolutions_agree_at_every_tail(void) {
    for (int64_t channels = 1; channels <= 70; channels++) {
        rx_window window = channels % 3
                               ? square_window(2, 3 + 2 * pick(0, 1), pick(1, 2), pick(0, 4))
                               : random_window(2);
        window.dilation[0] = 1;
        product pair[] = {{.conv = {square_window(2, 1, 1, 0), 1}}, {.conv = {window, channels}}};
        int64_t inputs = pick(1, 9);
        rx_tensor out = make_images(RX_FLOAT32, &window, 14, inputs, channels, &pair[0].a);
        const int64_t *shape = pair[0].a.shape;
        pair[0].b = shuffled(noise(RX_FLOAT32, SHAPE(channels, inputs, 1, 1)));
        pair[1].a = channels_last(blank(RX_FLOAT32, SHAPE(shape[0], channels, shape[2], shape[3])));
        pair[1].b = noise(RX_FLOAT32, SHAPE(channels, 1, window.size[0], window.size[1]));
        add_random_epilogue(&pair[0], &pair[1].a, 1);
        pair[0].epilogue.residual = NULL;
        add_random_epilogue(&pair[1], &out, 1);
        compare_everywhere(expanded_conv, pair, &out, TOLERANCE);
    }
}

/* The area is only a hint, so it can ask for either tile on any image. */
static void winograd_agrees_at_every_edge(void) {
    for (int trial = 0; trial < 16; trial++) {
        rx_convolution how = {square_window(2, 3, 1, pick(0, 2)), 1, trial % 2 ? 49 : 3136};
        check_conv(RX_FLOAT32, how, trial < 14 ? 2 + trial / 2 : 44, trial < 14 ? 32 : 16,
                   trial % 3 == 1 ? 80 : 16, WINOGRAD_TOLERANCE);
    }
}

static void winograd_takes_any_channels_and_dilation(void) {
    for (int64_t outputs = 1; outputs <= 18; outputs++) {
        rx_convolution how = {square_window(2, 3, 1, pick(0, 3)), 1, outputs % 2 ? 143 : 3136};
        how.window.dilation[0] = pick(1, 2);
        how.window.dilation[1] = pick(1, outputs % 2 ? 2 : 4);
        check_conv(RX_FLOAT32, how, 12, 16 + outputs, outputs + (outputs % 6 ? 0 : 61),
                   WINOGRAD_TOLERANCE);
    }
}

typedef struct pool_case {
    rx_pooling pooling;
    rx_window window;
    rx_tensor x;
} pool_case;

static void pool(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const pool_case *c = arguments;
    rx_kernel_pool(cpu, c->pooling, &c->window, &c->x, out);
}

/* The last window covers one element, one place of padding and one of overhang. */
static void pooling_gives_known_values(void) {
    pool_case c = {RX_POOL_MAX, square_window(1, 3, 2, 1),
                   tensor_with(RX_FLOAT32, SHAPE(1, 1, 4), VALUES(-1, -2, -4, -6))};
    rx_tensor out = blank(RX_FLOAT32, SHAPE(1, 1, 3));
    compare_everywhere(pool, &c, &out, 0);
    assert_values(&out, VALUES(-1, -2, -6));
    c.pooling = RX_POOL_AVERAGE;
    compare_everywhere(pool, &c, &out, 0);
    assert_values(&out, VALUES(-1.5, -4, -6));
    c.pooling = RX_POOL_AVERAGE_PADDED;
    compare_everywhere(pool, &c, &out, 0);
    assert_values(&out, VALUES(-1, -4, -3));
}

static void pooling_agrees_at_every_tail(void) {
    for (int64_t channels = 1; channels <= 81; channels++) {
        pool_case c = {(rx_pooling)(channels % 3), random_window((int)pick(1, 3))};
        rx_tensor out = make_images(RX_FLOAT32, &c.window, 3, channels, channels, &c.x);
        set_value(&c.x, pick(0, rx_tensor_count(&c.x) - 1), NAN);
        compare_everywhere(pool, &c, &out, TOLERANCE);
    }
}

typedef struct attention_case {
    rx_attention how;
    rx_tensor query, key, value;
} attention_case;

static void attend(rx_cpu *cpu, const void *arguments, const rx_tensor *out) {
    const attention_case *c = arguments;
    rx_kernel_attention(cpu, &c->how, &c->query, &c->key, &c->value, out);
}

static void attention_gives_known_values(void) {
    attention_case c = {{.scale = 0.5},
                        tensor_with(RX_FLOAT32, SHAPE(1, 3, 1, 1), VALUES(0, 2, 2)),
                        tensor_with(RX_FLOAT32, SHAPE(1, 2, 1, 1), VALUES(0, 1)),
                        tensor_with(RX_FLOAT32, SHAPE(1, 2, 1, 1), VALUES(10, 20))};
    rx_tensor out = blank(RX_FLOAT32, SHAPE(1, 3, 1, 1));
    rx_tensor bias =
        tensor_with(RX_FLOAT32, SHAPE(1, 1, 3, 2), VALUES(0, 0, 0, 0, -INFINITY, -INFINITY));
    c.how.bias = &bias;
    compare_everywhere(attend, &c, &out, 1e-6);
    assert_values(&out, VALUES(15, 17.31058579, 0));
    c.how = (rx_attention){0.5, NULL, true, -1, 1, RX_VOID_ROW_IS_NAN};
    compare_everywhere(attend, &c, &out, 1e-6);
    assert_values(&out, VALUES(NAN, 10, 20));

    c.how = (rx_attention){0.5, &bias, .void_row = RX_VOID_ROW_WEIGHS_NOTHING};
    set_value(&c.query, 1, NAN);
    compare_everywhere(attend, &c, &out, 1e-6);
    assert_values(&out, VALUES(15, 0, 0));
    set_value(&c.value, 1, INFINITY);
    compare_everywhere(attend, &c, &out, 1e-6);
    assert_values(&out, VALUES(INFINITY, NAN, NAN));
}

static void attention_agrees_at_every_tail(void) {
    for (int64_t trial = 1; trial <= 72; trial++) {
        bool is_long = trial > 66;
        int64_t keys = is_long ? pick(520, 1100) : trial, queries = pick(1, 30), batch = pick(1, 2);
        int64_t width = trial % 11 ? pick(1, 9) : 64, value_width = is_long ? 5 : 67 - trial;
        int64_t key_heads = pick(1, 2);
        rx_dtype dtype = trial % 13 ? RX_FLOAT32 : RX_BFLOAT16;
        attention_case c = {{.scale = 2,
                             .causal = pick(0, 1),
                             .causal_offset = keys - pick(0, 40),
                             .window = pick(0, 1) * pick(1, keys)},
                            shuffled(noise(dtype, SHAPE(batch, queries, 2, width))),
                            shuffled(noise(dtype, SHAPE(batch, keys, key_heads, width))),
                            shuffled(noise(dtype, SHAPE(batch, keys, key_heads, value_width)))};
        rx_tensor bias = noise(dtype, SHAPE(batch, 1, queries, keys));
        for (int64_t i = 0; i < keys * 3 / 4; i++)
            set_value(&bias, i, -INFINITY);
        bias = rx_tensor_broadcast(&bias, SHAPE(batch, 2, queries, keys));
        c.how.bias = trial % 3 ? &bias : NULL;
        rx_tensor out = blank(dtype, SHAPE(batch, queries, 2, value_width));
        compare_everywhere(attend, &c, &out, dtype == RX_FLOAT32 ? TOLERANCE : HALF_TOLERANCE);
    }
}

static void attention_of_few_queries_agrees_for_every_group(void) {
    for (int64_t trial = 1; trial <= 60; trial++) {
        int64_t keys = trial == 60 ? 4200 : pick(1, 200), queries = pick(1, 4), batch = pick(1, 2);
        int64_t key_heads = pick(1, 2), heads = key_heads * (1 + trial % 6), width = pick(1, 80);
        attention_case c = {{.scale = 0.3,
                             .causal = pick(0, 1),
                             .causal_offset = keys - pick(0, 6),
                             .window = pick(0, 1) * pick(1, keys)},
                            noise(RX_FLOAT32, SHAPE(batch, queries, heads, width)),
                            noise(RX_FLOAT32, SHAPE(batch, keys, key_heads, width)),
                            noise(RX_FLOAT32, SHAPE(batch, keys, key_heads, 82 - trial))};
        rx_tensor bias = noise(RX_FLOAT32, SHAPE(batch, heads, queries, keys));
        for (int64_t i = 0; i < keys * 3 / 2 && i < rx_tensor_count(&bias); i++)
            set_value(&bias, i, -INFINITY);
        c.how.bias = trial % 5 ? &bias : NULL;
        rx_tensor out = blank(RX_FLOAT32, SHAPE(batch, queries, heads, 82 - trial));
        compare_everywhere(attend, &c, &out, TOLERANCE);
    }
}

/* Each row ends in a mask of its own length. What is under it counts only if it is not moderate. */
static void attention_skips_only_keys_without_weight(void) {
    static const double masks[] = {-INFINITY, -FLT_MAX, -1e4}, strays[] = {0.5, NAN, INFINITY};
    for (int trial = 0; trial < 54; trial++) {
        int64_t keys = pick(2, 70), queries = pick(1, 60), longest = pick(1, keys - 1);
        attention_case c = {
            {.scale = 1,
             .causal = trial % 5 == 0,
             .void_row = (rx_void_row)pick(RX_VOID_ROW_IS_NAN, RX_VOID_ROW_WEIGHS_NOTHING)},
            noise(RX_FLOAT32, SHAPE(2, queries, 2, 5)),
            noise(RX_FLOAT32, SHAPE(2, keys, 1, 5)),
            noise(RX_FLOAT32, SHAPE(2, keys, 1, 3))};
        const rx_tensor *under_mask = trial % 2 ? &c.key : &c.value;
        if (!c.how.causal)
            set_value(under_mask, rx_tensor_count(under_mask) - 1, strays[trial / 3 % 3]);
        rx_tensor bias = noise(RX_FLOAT32, SHAPE(2, pick(1, 2), trial % 4 ? queries : 1, keys));
        for (int64_t row = 0; row < rx_tensor_count(&bias); row += keys)
            for (int64_t key = pick(trial < 45 || trial % 3 == 2, longest); key < keys; key++)
                set_value(&bias, row + key, masks[trial % 3]);
        bias = rx_tensor_broadcast(&bias, SHAPE(2, 2, queries, keys));
        c.how.bias = &bias;
        rx_tensor out = blank(RX_FLOAT32, SHAPE(2, queries, 2, 3));
        compare_everywhere(attend, &c, &out, TOLERANCE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(products_give_known_values),
        KERNEL_TEST(integers_accumulate_in_the_output_dtype),
        KERNEL_TEST(products_agree_at_every_tail),
        KERNEL_TEST(products_agree_across_blocks),
        KERNEL_TEST(convolution_gives_known_values),
        KERNEL_TEST(convolutions_agree),
        KERNEL_TEST(masked_convolutions_agree),
        KERNEL_TEST(depthwise_convolutions_agree_at_every_tail),
        KERNEL_TEST(narrow_groups_agree),
        KERNEL_TEST(groups_in_registers_agree),
        KERNEL_TEST(expanded_convolutions_agree_at_every_tail),
        KERNEL_TEST(skipping_zeros_keeps_every_sum),
        KERNEL_TEST(a_sum_that_underflows_is_plus_zero),
        KERNEL_TEST(winograd_agrees_at_every_edge),
        KERNEL_TEST(winograd_takes_any_channels_and_dilation),
        KERNEL_TEST(pooling_gives_known_values),
        KERNEL_TEST(pooling_agrees_at_every_tail),
        KERNEL_TEST(attention_gives_known_values),
        KERNEL_TEST(attention_agrees_at_every_tail),
        KERNEL_TEST(attention_of_few_queries_agrees_for_every_group),
        KERNEL_TEST(attention_skips_only_keys_without_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
