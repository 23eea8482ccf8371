#include "ops/toolkit/formula.h"

#include <string.h>

#include "ops/toolkit/compose.h"

#define DIGITS "0123456789"

/* strtod would follow the locale. */
static double read_decimal(const char **at) {
    double sign = **at == '-' ? -1 : 1, digits = 0, scale = 1;
    bool in_fraction = false;
    for (*at += sign < 0; **at && strchr(DIGITS ".", **at); ++*at) {
        scale *= in_fraction ? 10 : 1;
        if (**at == '.')
            in_fraction = true;
        else
            digits = 10 * digits + (**at - '0');
    }
    return sign * digits / scale;
}

typedef struct operands {
    rx_node *nodes[RX_MAX_MAP_INPUTS];
    size_t count;
} operands;

static size_t index_among(operands *used, rx_node *node) {
    for (size_t i = 0; i < used->count; i++)
        if (used->nodes[i] == node)
            return i;
    RX_ASSERT(used->count < RX_MAX_MAP_INPUTS);
    used->nodes[used->count] = node;
    return used->count++;
}

rx_node *rx_formula(rx_builder *b, const char *text, rx_nodes inputs) {
    if (strcmp(text, "x0") == 0)
        return inputs.items[0];
    operands used = {0};
    rx_text expression = {.arena = b->arena};
    for (const char *at = text; *at;) {
        bool starts_operand = at > text && strchr("(, ", at[-1]);
        bool is_input = starts_operand && *at == 'x';
        if (!is_input && !(starts_operand && strchr(DIGITS "-", *at))) {
            rx_text_append(&expression, at++, 1);
            continue;
        }
        at += is_input;
        double number = read_decimal(&at);
        RX_ASSERT(!is_input || number < (double)inputs.count);
        rx_node *operand = is_input ? inputs.items[(size_t)number]
                                    : rx_scalar(b, inputs.items[0]->type->dtype, number);
        rx_text_printf(&expression, "x%zu", index_among(&used, operand));
    }
    return rx_map(b, rx_text_string(&expression), (rx_nodes){used.nodes, used.count});
}

rx_node *rx_widen(rx_builder *b, rx_node *x) {
    return rx_cast(b, x, rx_dtype_computed(x->type->dtype));
}

rx_dtype rx_real_dtype(rx_dtype dtype) {
    int most_bits_in_float32 = rx_dtype_is(dtype, RX_FLOATS) ? 32 : 16;
    return rx_dtype_bits(dtype) > most_bits_in_float32 ? RX_FLOAT64 : RX_FLOAT32;
}

rx_node *rx_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count) {
    return rx_cast(b, rx_iota(b, count), dtype);
}

rx_node *rx_pick(rx_builder *b, rx_node *x, int axis, int64_t index) {
    return rx_slice(b, x, axis, rx_int(b, index), rx_int(b, 1), 1);
}

rx_node *rx_take_clamped(rx_builder *b, rx_node *x, rx_node *indices, int axis) {
    return rx_emit(b, "take", RX_ARGS(x, indices),
                   RX_WITH({"axis", RX_INT(axis)}, {"mode", RX_STRING("clip")}));
}
