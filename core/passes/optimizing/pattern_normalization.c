/* Layer norm and RMS norm, as exporters spell them: c / sqrt(mean(c * c) + epsilon), where c is x
 * or x - mean(x); then a scale and a bias. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/optimizing/patterns.h"

/* The axes of a mean that keeps them; none for anything else. */
static rx_axis_set mean_axes(const rx_node *node) {
    const rx_node *mean = rx_as_call(node, "mean");
    return mean && rx_attr_bool(mean, "keepdims") ? rx_checked_axes(mean, "axis", mean->type->rank)
                                                  : 0;
}

static rx_node *operand_of(const rx_node *node, rx_scalar_op op) {
    rx_node *operands[3];
    return rx_single_step(node, operands) == op ? operands[0] : NULL;
}

/* The v of 1 / sqrt(v), or NULL. */
static rx_node *under_inverse_root(const rx_node *node) {
    rx_node *operands[3];
    double numerator;
    if (rx_single_step(node, operands) == RX_SCALAR_DIVIDE &&
        rx_constant_number(operands[0], &numerator) && numerator == 1)
        return operand_of(operands[1], RX_SCALAR_SQRT);
    return operand_of(node, RX_SCALAR_RSQRT);
}

/* The x of x - mean(x) over `axes`, or NULL. */
static rx_node *before_centering(const rx_node *node, rx_axis_set axes) {
    rx_node *operands[3];
    bool centers = rx_single_step(node, operands) == RX_SCALAR_SUBTRACT &&
                   mean_axes(operands[1]) == axes &&
                   rx_resolve(rx_resolve(operands[1])->args[0]) == rx_resolve(operands[0]);
    return centers ? rx_resolve(operands[0]) : NULL;
}

static rx_node *emit_normalize(rx_builder *b, rx_node *x, rx_axis_set axes, bool center,
                               double epsilon) {
    int last = x->type->rank - 1, first = __builtin_ctz(axes), count = __builtin_popcount(axes);
    bool trailing = axes == rx_axis_range(first, last + 1);
    if (!trailing && count > 1)
        return NULL;
    rx_attrs attrs = RX_WITH({"axis_count", RX_INT(count)}, {"center", RX_FLAG(center)},
                             {"epsilon", RX_FLOAT(epsilon)});
    if (trailing)
        return rx_emit(b, "normalize", RX_ARGS(x), attrs);
    return rx_move_axis(b, rx_emit(b, "normalize", RX_ARGS(rx_move_axis(b, x, first, last)), attrs),
                        last, first);
}

/* `centered` over the root of `spread`. */
static rx_node *match_quotient(rx_builder *b, const rx_node *root, rx_node *centered,
                               const rx_node *spread) {
    rx_node *mean, *factors[3];
    double epsilon;
    if (!spread || !rx_match_with_constant(spread, RX_SCALAR_ADD, &mean, &epsilon))
        return NULL;
    rx_axis_set axes = mean_axes(mean);
    if (!axes || rx_single_step(rx_resolve(mean)->args[0], factors) != RX_SCALAR_MULTIPLY ||
        rx_resolve(factors[0]) != rx_resolve(factors[1]) ||
        !rx_same_shape(centered->type, root->type))
        return NULL;
    rx_node *x = before_centering(centered, axes);
    if (rx_resolve(factors[0]) != rx_resolve(centered) &&
        (!x || x != before_centering(factors[0], axes)))
        return NULL;
    return emit_normalize(b, x ? x : centered, axes, x != NULL, epsilon);
}

/* Takes `parameter` as the argument `index` of a normalization that has none from there on. */
static rx_node *absorb(rx_builder *b, const rx_uses *uses, const rx_node *node, rx_node *parameter,
                       size_t index) {
    const rx_node *call = rx_as_call(node, "normalize");
    if (!call || !rx_is_only_use(uses, b, node) || rx_arg(call, index) || rx_arg(call, 2))
        return NULL;
    int count = (int)rx_attr_int(call, "axis_count");
    if (!rx_has_shape(parameter->type, count, call->type->shape + call->type->rank - count))
        return NULL;
    rx_node *args[] = {call->args[0], rx_arg(call, 1), NULL};
    args[index] = parameter;
    return rx_emit(b, "normalize", (rx_nodes){args, 3}, rx_attrs_of(b->arena, call));
}

rx_node *rx_recognize_normalization(rx_builder *b, const rx_uses *uses, const rx_node *node) {
    rx_node *operands[3], *found = NULL;
    rx_scalar_op op = rx_single_step(node, operands);
    if (op == RX_SCALAR_DIVIDE)
        return match_quotient(b, node, operands[0], operand_of(operands[1], RX_SCALAR_SQRT));
    for (int side = 0; side < 2 && !found && (op == RX_SCALAR_MULTIPLY || op == RX_SCALAR_ADD);
         side++) {
        found =
            absorb(b, uses, operands[side], operands[1 - side], op == RX_SCALAR_MULTIPLY ? 1 : 2);
        if (!found && op == RX_SCALAR_MULTIPLY)
            found = match_quotient(b, node, operands[side], under_inverse_root(operands[1 - side]));
    }
    return found;
}
