/* A byte has 256 values, so any elementwise function of one tensor of bytes is a table. It is
 * computed here by the reference loops, step by step as the program has it. */
#include <math.h>

#include "kernels/elements/loops.h"
#include "passes/quantized/operands.h"
#include "passes/toolkit/maps.h"

/* Enough for any activation function that is spelt out, and it bounds the search. */
#define MOST_VISITS 64

typedef union column {
    float floats[RX_BYTE_VALUES];
    bool bools[RX_BYTE_VALUES];
} column;

typedef struct search {
    rx_node *source;
    int visits;
} search;

static bool evaluate_bytes(search *state, const rx_scaled *x, rx_byte_scale from, column *out) {
    double known;
    bool is_constant = rx_known_number(x->data, &known);
    const uint8_t *table = rx_table_of(x->data);
    int shift = rx_sign_shift(x->dtype);
    for (int i = 0; i < RX_BYTE_VALUES; i++) {
        int byte = is_constant ? (int)known + shift : (table ? table[i] : i) ^ shift;
        out->floats[i] = (float)(byte - from.zero) * from.scale;
    }
    if (is_constant)
        return true;
    rx_node *source = rx_resolve(table ? rx_resolve(x->data)->args[0] : x->data);
    state->source = state->source ? state->source : source;
    return source == state->source;
}

static bool evaluate(search *state, const rx_node *node, column *out);

static bool evaluate_step(search *state, const rx_node *node, column *out) {
    rx_node *operands[3];
    rx_scalar_op op = rx_single_step(node, operands);
    if (op == RX_SCALAR_COUNT)
        return false;
    double known;
    if (op == RX_SCALAR_CAST && node->type->dtype == RX_FLOAT32 &&
        !rx_dtype_is(operands[0]->type->dtype, RX_FLOATS) && rx_known_number(operands[0], &known)) {
        for (int i = 0; i < RX_BYTE_VALUES; i++)
            out->floats[i] = (float)known;
        return true;
    }
    column inputs[3];
    for (int k = 0; k < rx_scalar_infos[op].operand_count; k++)
        if (!evaluate(state, operands[k], &inputs[k]))
            return false;
    rx_dtype dtype = operands[op == RX_SCALAR_WHERE]->type->dtype;
    rx_loop *loop = op == RX_SCALAR_CAST ? rx_reference_cast(dtype, node->type->dtype)
                                         : rx_loops_of(dtype)->scalar[op];
    loop(out, (const void *[]){&inputs[0], &inputs[1], &inputs[2]}, RX_BYTE_VALUES);
    return true;
}

static bool evaluate(search *state, const rx_node *node, column *out) {
    rx_dtype dtype = node->type->dtype;
    if (++state->visits > MOST_VISITS || (dtype != RX_FLOAT32 && dtype != RX_BOOL))
        return false;
    rx_scaled bytes;
    rx_byte_scale scale;
    if (rx_read_known_bytes(node, &bytes, &scale))
        return evaluate_bytes(state, &bytes, scale, out);
    double known;
    if (dtype != RX_FLOAT32 || !rx_known_number(node, &known))
        return evaluate_step(state, node, out);
    for (int i = 0; i < RX_BYTE_VALUES; i++)
        out->floats[i] = (float)known;
    return true;
}

bool rx_tabulate(const rx_node *node, rx_tabulated *out) {
    search state = {0};
    column result;
    if (!evaluate(&state, node, &result) || !state.source ||
        !rx_same_shape(state.source->type, node->type))
        return false;
    out->source = state.source;
    for (int i = 0; i < RX_BYTE_VALUES; i++)
        out->values[i] = result.floats[i];
    return true;
}

rx_node *rx_emit_tabulated(rx_builder *b, const rx_tabulated *x, rx_byte_scale to, rx_dtype dtype) {
    uint8_t table[RX_BYTE_VALUES];
    for (int i = 0; i < RX_BYTE_VALUES; i++) {
        int32_t byte = rx_rounding_within(to, x->values[i], x->values[i]).low;
        table[i] = isnan(x->values[i]) ? 0 : (uint8_t)(byte ^ rx_sign_shift(dtype));
    }
    return rx_emit_lookup(b, x->source, table, dtype);
}
