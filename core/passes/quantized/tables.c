/* A byte has 256 values, so any elementwise function of one tensor of bytes is a table. It is
 * computed here by the reference loops, step by step as the program has it. */
#include <math.h>

#include "kernels/elements/loops.h"
#include "passes/quantized/operands.h"
#include "passes/toolkit/maps.h"

/* Enough for any activation function that is spelt out, and they bound the search. */
#define MOST_VISITS 64
#define MOST_SLOTS 64

typedef union column {
    float floats[RX_BYTE_VALUES];
    bool bools[RX_BYTE_VALUES];
} column;

typedef struct search {
    rx_node *source;
    int visits, slot_count;
    column *slots; /* a stack, for the maps under way */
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

static bool is_evaluated(rx_dtype dtype) {
    return dtype == RX_FLOAT32 || dtype == RX_BOOL;
}

static void fill(column *out, double value) {
    for (int i = 0; i < RX_BYTE_VALUES; i++)
        out->floats[i] = (float)value;
}

/* `slots` has the inputs, and room for the result of each step. */
static bool run_steps(const rx_expression *expression, rx_dtype *dtypes, column *slots) {
    for (int i = 0; i < expression->step_count; i++) {
        const rx_scalar_step *step = &expression->steps[i];
        int slot = expression->input_count + i;
        dtypes[slot] = rx_scalar_result(step, dtypes);
        if (!is_evaluated(dtypes[slot]))
            return false;
        const void *operands[3] = {0};
        for (int k = 0; k < rx_scalar_infos[step->op].operand_count; k++)
            operands[k] = &slots[step->operands[k]];
        rx_dtype dtype = dtypes[step->operands[step->op == RX_SCALAR_WHERE]];
        rx_loop *loop = step->op == RX_SCALAR_CAST ? rx_reference_cast(dtype, dtypes[slot])
                                                   : rx_loops_of(dtype)->scalar[step->op];
        loop(&slots[slot], operands, RX_BYTE_VALUES);
    }
    return true;
}

static bool evaluate_map(search *state, const rx_node *map, column *out) {
    const rx_expression *expression = rx_map_expression(map);
    int count = expression ? expression->input_count + expression->step_count : 0;
    if (count == 0 || count > MOST_SLOTS - state->slot_count)
        return false;
    column *slots = state->slots + state->slot_count;
    rx_dtype dtypes[RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS] = {0};
    state->slot_count += count;
    for (int i = 0; i < expression->input_count; i++) {
        dtypes[i] = map->args[i]->type->dtype;
        if (!evaluate(state, map->args[i], &slots[i]))
            return false;
    }
    if (!run_steps(expression, dtypes, slots))
        return false;
    *out = slots[count - 1];
    state->slot_count -= count;
    return true;
}

/* An exponent may be an integer that is cast. */
static bool is_known_float(const rx_node *node, double *out_value) {
    rx_node *operands[3];
    if (node->type->dtype != RX_FLOAT32)
        return false;
    bool is_cast = rx_single_step(node, operands) == RX_SCALAR_CAST &&
                   rx_dtype_is(operands[0]->type->dtype, RX_INTEGERS);
    return rx_known_number(is_cast ? operands[0] : node, out_value);
}

static bool evaluate(search *state, const rx_node *node, column *out) {
    if (++state->visits > MOST_VISITS || !is_evaluated(node->type->dtype))
        return false;
    rx_scaled bytes;
    rx_byte_scale scale;
    if (rx_read_known_bytes(node, &bytes, &scale))
        return evaluate_bytes(state, &bytes, scale, out);
    double known;
    if (!is_known_float(node, &known))
        return evaluate_map(state, rx_resolve(node), out);
    fill(out, known);
    return true;
}

bool rx_tabulate(const rx_node *node, rx_tabulated *out) {
    column slots[MOST_SLOTS], result;
    search state = {.slots = slots};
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
        int32_t byte = rx_byte_of(x->values[i], to);
        table[i] = isnan(x->values[i]) ? 0 : (uint8_t)(byte ^ rx_sign_shift(dtype));
    }
    return rx_emit_lookup(b, x->source, table, dtype);
}
