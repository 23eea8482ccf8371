#include "passes/toolkit/maps.h"

const rx_expression *rx_map_expression(const rx_node *node) {
    node = rx_resolve(node);
    bool is_map = node->kind == RX_NODE_OP && node->op->role == RX_ROLE_MAP;
    /* A map has one attribute. */
    return is_map && !rx_call_is_open(node) ? node->attrs[0].expression : NULL;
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

rx_node *rx_as_stored(rx_node *node) {
    rx_node *operands[3] = {node};
    bool widens =
        node->type->dtype == RX_FLOAT32 && rx_single_step(node, operands) == RX_SCALAR_CAST &&
        operands[0]->type->kind == RX_TYPE_TENSOR && rx_dtype_is_half(operands[0]->type->dtype);
    return widens ? operands[0] : node;
}
