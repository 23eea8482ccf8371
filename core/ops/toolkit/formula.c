#include "ops/toolkit/formula.h"

#include <string.h>

#include "ir/expression.h"
#include "ops/toolkit/compose.h"

/* The inputs of the map, in the order in which the text first names them. */
typedef struct formula {
    rx_builder *b;
    rx_named_values values;
    rx_node *inputs[RX_MAX_MAP_INPUTS];
    const rx_named_value *sources[RX_MAX_MAP_INPUTS]; /* NULL for a number in the text */
    int count;
} formula;

static bool goes_by(const rx_named_value *value, const char *name) {
    const char *last_word = value->source;
    for (const char *at = value->source; *at; at++)
        last_word = *at == '.' || *at == '>' ? at + 1 : last_word;
    return strcmp(last_word, name) == 0;
}

static const rx_named_value *value_named(const formula *f, const char *name) {
    for (size_t i = 0; i < f->values.count; i++)
        if (goes_by(&f->values.items[i], name))
            return &f->values.items[i];
    rx_throw(RX_CODE_INTERNAL_ERROR, "a formula has no value `%s`", name);
}

static int add_input(formula *f, rx_node *node, const rx_named_value *source) {
    RX_ASSERT(node && f->count < RX_MAX_MAP_INPUTS);
    for (int i = 0; i < f->count; i++)
        if (f->inputs[i] == node)
            return i;
    f->inputs[f->count] = node;
    f->sources[f->count] = source;
    return f->count++;
}

static rx_node *constant(const formula *f, double number) {
    return rx_scalar(f->b, f->values.items[0].node->type->dtype, number);
}

static int find_input(void *argument, const rx_syntax *leaf) {
    formula *f = argument;
    if (leaf->kind == RX_SYNTAX_INTEGER)
        return add_input(f, constant(f, (double)leaf->integer), NULL);
    if (leaf->kind == RX_SYNTAX_REAL)
        return add_input(f, constant(f, leaf->real), NULL);
    const rx_named_value *value = value_named(f, leaf->name);
    for (int i = 0; i < f->count; i++)
        if (f->sources[i] == value)
            return i;
    return add_input(f, value->is_number ? constant(f, value->number) : value->node, value);
}

rx_node *rx_formula(rx_builder *b, const char *text, rx_named_values values) {
    formula f = {b, values};
    const rx_expression *expression = rx_expression_parse_with(b->arena, text, find_input, &f);
    if (expression->step_count == 0)
        return f.inputs[0];
    return rx_emit(b, "map", (rx_nodes){f.inputs, (size_t)f.count},
                   RX_WITH({"expression", RX_EXPRESSION(expression)}));
}

rx_node *rx_masked(rx_builder *b, rx_node *x, rx_node *kept) {
    return rx_formula(b, "where(kept, x, 0)", RX_NAMED(x, kept));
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
