#include "passes/optimizing/patterns.h"

#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/passes.h"

rx_node *rx_as_call(const rx_node *node, const char *name) {
    rx_node *call = rx_resolve(node);
    return rx_is_call_of(call, name) && !rx_call_is_open(call) ? call : NULL;
}

const rx_expression *rx_map_expression(const rx_node *node) {
    node = rx_resolve(node);
    bool is_map = rx_role_of(node) == RX_ROLE_MAP && !rx_call_is_open(node);
    return is_map ? rx_attr_of(node, "expression")->expression : NULL;
}

rx_dtype rx_find_step(const rx_node *map, bool (*wanted)(rx_scalar_op op, rx_dtype result)) {
    const rx_expression *expression = rx_map_expression(map);
    rx_dtype dtypes[RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS] = {0};
    size_t count = 0;
    for (; count < map->arg_count; count++)
        dtypes[count] = map->args[count]->type->dtype;
    for (int i = 0; i < expression->step_count; i++, count++) {
        dtypes[count] = rx_scalar_result(&expression->steps[i], dtypes);
        if (wanted(expression->steps[i].op, dtypes[count]))
            return dtypes[count];
    }
    return RX_DTYPE_UNKNOWN;
}

rx_scalar_op rx_single_step(const rx_node *node, rx_node *out_operands[3]) {
    const rx_expression *expression = rx_map_expression(node);
    if (!expression || expression->step_count != 1)
        return RX_SCALAR_COUNT;
    const rx_scalar_step *step = expression->steps;
    unsigned used = 0;
    for (int k = 0; k < rx_scalar_infos[step->op].operand_count; k++) {
        out_operands[k] = rx_resolve(node)->args[step->operands[k]];
        used |= 1U << step->operands[k];
    }
    /* An input that the step does not read still takes part in broadcasting. */
    return used + 1 == 1U << expression->input_count ? step->op : RX_SCALAR_COUNT;
}

bool rx_match_with_constant(const rx_node *node, rx_scalar_op op, rx_node **out_x,
                            double *out_constant) {
    rx_node *operands[3] = {0};
    if (rx_single_step(node, operands) != op || !operands[0] || !operands[1])
        return false;
    bool commutes = op == RX_SCALAR_ADD || op == RX_SCALAR_MULTIPLY || op == RX_SCALAR_MAXIMUM ||
                    op == RX_SCALAR_MINIMUM;
    for (int side = 0; side <= commutes; side++) {
        if (rx_constant_number(operands[1 - side], out_constant) &&
            rx_same_shape(operands[side]->type, node->type)) {
            *out_x = operands[side];
            return true;
        }
    }
    return false;
}

bool rx_is_moderate_factor(double factor) {
    return fabs(factor) >= 0x1p-20 && fabs(factor) <= 0x1p20;
}

static rx_node *expand_power(rx_builder *b, const rx_node *node) {
    rx_node *x;
    double exponent;
    if (!rx_match_with_constant(node, RX_SCALAR_POWER, &x, &exponent) ||
        (exponent != 2 && exponent != 3))
        return NULL;
    rx_node *square = rx_map(b, "multiply(x0, x0)", RX_ARGS(x));
    return exponent == 2 ? square : rx_map(b, "multiply(x0, x1)", RX_ARGS(square, x));
}

static void recognize(rx_builder *b, void *uses, rx_node *node) {
    if (node->kind != RX_NODE_OP || !rx_dtype_is(node->type->dtype, RX_FLOATS))
        return;
    rx_node *replacement = expand_power(b, node);
    replacement = replacement ? replacement : rx_recognize_activation(b, node);
    replacement = replacement ? replacement : rx_recognize_normalization(b, uses, node);
    replacement = replacement ? replacement : rx_recognize_attention(b, uses, node);
    replacement = replacement ? replacement : rx_recognize_padding(b, node);
    if (replacement)
        rx_replace_node(b, node, replacement);
}

void rx_recognize_patterns(rx_module *module, rx_diagnostics *diagnostics) {
    rx_remove_dead_code(module);
    rx_uses uses = rx_count_uses(module);
    rx_rewrite_module(module, diagnostics, recognize, &uses);
}
