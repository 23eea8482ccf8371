/* Arithmetic on tensors, written as its formula. */
#ifndef RX_OPS_TOOLKIT_FORMULA_H
#define RX_OPS_TOOLKIT_FORMULA_H

#include "ir/builder.h"

/* A node or a number, with the C expression that gave it. */
typedef struct rx_named_value {
    const char *source;
    rx_node *node;
    double number;
    bool is_number;
} rx_named_value;

typedef struct rx_named_values {
    const rx_named_value *items;
    size_t count;
} rx_named_values;

/* One map that computes `text` (see ir/expression.h) over broadcast values:
 *
 *     rx_formula(b, "(at + 0.5) / scale - 0.5", RX_NAMED(at, axis->scale))
 *
 * A value goes by the name of its variable or field, and those that the text does not name are left
 * out. Numbers, written or named, take the dtype of the first value, which must be a node. */
rx_node *rx_formula(rx_builder *b, const char *text, rx_named_values values);

/* Up to 8 variables or fields, each a node or a number. */
#define RX_NAMED(...)                                                                              \
    ((rx_named_values){(const rx_named_value[]){RX_NAME_EACH(__VA_ARGS__)},                        \
                       RX_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)})

#define RX_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define RX_NAME_EACH(...)                                                                          \
    RX_NINTH(__VA_ARGS__, RX_NAME_8, RX_NAME_7, RX_NAME_6, RX_NAME_5, RX_NAME_4, RX_NAME_3,        \
             RX_NAME_2, RX_NAME_1, 0)                                                              \
    (__VA_ARGS__)
#define RX_NAME_1(x) _Generic((x), rx_node * : rx_name_node, default : rx_name_number)(#x, x)
#define RX_NAME_2(x, ...) RX_NAME_1(x), RX_NAME_1(__VA_ARGS__)
#define RX_NAME_3(x, ...) RX_NAME_1(x), RX_NAME_2(__VA_ARGS__)
#define RX_NAME_4(x, ...) RX_NAME_1(x), RX_NAME_3(__VA_ARGS__)
#define RX_NAME_5(x, ...) RX_NAME_1(x), RX_NAME_4(__VA_ARGS__)
#define RX_NAME_6(x, ...) RX_NAME_1(x), RX_NAME_5(__VA_ARGS__)
#define RX_NAME_7(x, ...) RX_NAME_1(x), RX_NAME_6(__VA_ARGS__)
#define RX_NAME_8(x, ...) RX_NAME_1(x), RX_NAME_7(__VA_ARGS__)

static inline rx_named_value rx_name_node(const char *source, rx_node *node) {
    return (rx_named_value){source, node};
}

static inline rx_named_value rx_name_number(const char *source, double number) {
    return (rx_named_value){source, .number = number, .is_number = true};
}

/* `x` where `kept` holds, and 0 elsewhere, even where `x` is not finite. */
rx_node *rx_masked(rx_builder *b, rx_node *x, rx_node *kept);
/* `x` in the dtype that its arithmetic happens in, so that several steps round only once. */
rx_node *rx_widen(rx_builder *b, rx_node *x);
/* The float dtype in which to interpolate or average elements of `dtype`. */
rx_dtype rx_real_dtype(rx_dtype dtype);
/* 0, 1, 2, ... in any dtype. */
rx_node *rx_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count);
/* Position `index` of an axis, which stays with extent 1. */
rx_node *rx_pick(rx_builder *b, rx_node *x, int axis, int64_t index);
/* `take`, with the indices clamped to the axis. */
rx_node *rx_take_clamped(rx_builder *b, rx_node *x, rx_node *indices, int axis);

#endif
