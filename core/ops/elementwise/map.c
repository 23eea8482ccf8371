/* The primitive behind every elementwise operator. */
#include "ir/schema.h"
#include "ops/toolkit/family.h"

static void check_step(rx_builder *b, const rx_scalar_step *step, const rx_dtype *dtypes) {
    const rx_scalar_info *info = &rx_scalar_infos[step->op];
    rx_dtype shared = RX_DTYPE_UNKNOWN;
    if (step->op == RX_SCALAR_CAST && step->cast_to == RX_DTYPE_STRING)
        rx_fail(b, rx_at_attr(b, "expression"), RX_CODE_INVALID_DTYPE,
                "strings cannot be made from other values");
    for (int k = 0; k < info->operand_count; k++) {
        rx_dtype dtype = dtypes[step->operands[k]];
        bool is_condition = step->op == RX_SCALAR_WHERE && k == 0;
        unsigned allowed = is_condition ? RX_BOOLS : info->dtypes;
        if (dtype == RX_DTYPE_UNKNOWN)
            continue;
        if (!rx_dtype_is(dtype, allowed))
            rx_fail(b, rx_at_attr(b, "expression"), RX_CODE_INVALID_DTYPE,
                    "operand %d of `%s` must have %s dtype, not %s", k, info->name,
                    rx_dtype_class_name(allowed), rx_dtype_name(dtype));
        if (shared && dtype != shared)
            rx_fail(b, rx_at_attr(b, "expression"), RX_CODE_DTYPE_MISMATCH,
                    "the operands of `%s` must have one dtype, not %s and %s", info->name,
                    rx_dtype_name(shared), rx_dtype_name(dtype));
        shared = is_condition ? shared : dtype;
    }
}

static const rx_type *infer_map(rx_builder *b, const rx_node *call) {
    const rx_expression *expression = rx_attr_of(call, "expression")->expression;
    if (call->arg_count != (size_t)expression->input_count)
        rx_fail(b, "/args", RX_CODE_ARGUMENT_COUNT, "the expression has %d inputs, but got %zu",
                expression->input_count, call->arg_count);
    rx_dtype dtypes[RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS] = {0};
    int count = 0;
    for (; count < expression->input_count; count++)
        dtypes[count] = call->args[count]->type->dtype;
    for (int i = 0; i < expression->step_count; i++) {
        check_step(b, &expression->steps[i], dtypes);
        dtypes[count++] = rx_scalar_result(&expression->steps[i], dtypes);
    }
    rx_type *result =
        rx_broadcast_type(b, dtypes[count - 1], (rx_nodes){call->args, call->arg_count}, 0);
    if (expression->step_count == 1) {
        const rx_scalar_step *step = expression->steps;
        rx_node *operands[3];
        size_t operand_count = (size_t)rx_scalar_infos[step->op].operand_count;
        for (size_t k = 0; k < operand_count; k++)
            operands[k] = call->args[step->operands[k]];
        if (operand_count == call->arg_count)
            rx_track_elementwise(b, step->op, (rx_nodes){operands, operand_count}, result);
    }
    return result;
}

static void lower_map(const rx_node *call, void *params) {
    *(rx_expression *)params = *rx_attr_of(call, "expression")->expression;
}

/* ---- The gradient ---- */

/* The chain rule goes over the steps. Each becomes maps of its own, which the optimizer merges
 * again, and drops where no derivative needs them. */

#define MOST_SLOTS (RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS)

/* What each operand gets of the gradient g, given the operands a and b and the result y. Where the
 * result will do, it is used, since the next operator keeps it alive anyway. */
static const char *const derivatives[RX_SCALAR_COUNT][2] = {
    [RX_SCALAR_ADD] = {"g", "g"},
    [RX_SCALAR_SUBTRACT] = {"g", "-g"},
    [RX_SCALAR_MULTIPLY] = {"g * b", "g * a"},
    [RX_SCALAR_DIVIDE] = {"g / b", "-(g * y / b)"},
    [RX_SCALAR_MOD] = {"g", "g * round((y - a) / b)"},
    [RX_SCALAR_FLOOR_MOD] = {"g", "g * round((y - a) / b)"},
    [RX_SCALAR_POWER] = {"g * b * power(where(b == 0 and a == 0, 1, a), b - 1)",
                         "g * y * log(where(a == 0, 1, a))"},
    [RX_SCALAR_MAXIMUM] = {"where(y > b, g, 0)", "where(y > b, 0, g)"},
    [RX_SCALAR_MINIMUM] = {"where(y < b, g, 0)", "where(y < b, 0, g)"},
    [RX_SCALAR_ATAN2] = {"g * b / (a * a + b * b)", "-(g * a / (a * a + b * b))"},
    [RX_SCALAR_LOG_ADD_EXP] = {"g * sigmoid(a - b)", "g * sigmoid(b - a)"},
    [RX_SCALAR_ABS] = {"g * sign(a)"},
    [RX_SCALAR_NEGATIVE] = {"-g"},
    [RX_SCALAR_SQRT] = {"g / (y + y)"},
    [RX_SCALAR_RSQRT] = {"g * -0.5 * (y * (y * y))"},
    [RX_SCALAR_EXP] = {"g * y"},
    [RX_SCALAR_EXPM1] = {"g * exp(a)"},
    [RX_SCALAR_LOG] = {"g / a"},
    [RX_SCALAR_LOG1P] = {"g / (a + 1)"},
    [RX_SCALAR_ERF] = {"g * 1.128379167095513 * exp(-(a * a))"},
    [RX_SCALAR_SIN] = {"g * cos(a)"},
    [RX_SCALAR_COS] = {"-(g * sin(a))"},
    [RX_SCALAR_TAN] = {"g * (y * y + 1)"},
    [RX_SCALAR_ASIN] = {"g * rsqrt(1 - a * a)"},
    [RX_SCALAR_ACOS] = {"-(g * rsqrt(1 - a * a))"},
    [RX_SCALAR_ATAN] = {"g / (a * a + 1)"},
    [RX_SCALAR_SINH] = {"g * cosh(a)"},
    [RX_SCALAR_COSH] = {"g * sinh(a)"},
    [RX_SCALAR_TANH] = {"g * (1 - y * y)"},
    [RX_SCALAR_ASINH] = {"g * rsqrt(a * a + 1)"},
    [RX_SCALAR_ACOSH] = {"g * rsqrt(a * a - 1)"},
    [RX_SCALAR_ATANH] = {"g / (1 - a * a)"},
    [RX_SCALAR_SIGMOID] = {"g * (y * (1 - y))"},
    [RX_SCALAR_SILU] = {"s = sigmoid(a); g * (s + y * (1 - s))"},
    [RX_SCALAR_GELU] = {"density = exp(a * a * -0.5) * 0.398942280401433;"
                        "below = (erf(a * 0.707106781186548) + 1) * 0.5;"
                        "g * (below + a * density)"},
    [RX_SCALAR_GELU_TANH] = {"c = a * a * 0.044715; u = a * 1.595769121605731;"
                             "s = sigmoid(u * (c + 1)); slope = s * (1 - s) * u;"
                             "g * (s + slope * (c * 3 + 1))"},
};

/* An input, or the result of a step. */
typedef struct slot {
    rx_node *value, *gradient;
    bool wanted;
    /* NULL, or where a `where` lets the value through. Elsewhere its derivative may be infinite,
     * and must not turn a gradient of 0 into NaN. */
    rx_node *chosen;
} slot;

static rx_node *value_of(rx_builder *b, const rx_scalar_step *step, const slot *slots) {
    size_t count = (size_t)rx_scalar_infos[step->op].operand_count;
    rx_node *operands[3];
    for (size_t k = 0; k < count; k++)
        operands[k] = slots[step->operands[k]].value;
    return rx_map_step(b, step->op, step->cast_to, (rx_nodes){operands, count});
}

static void receive(rx_builder *b, slot *operand, rx_node *share, rx_node *chosen) {
    const rx_type *type = operand->value->type;
    if (chosen)
        share = rx_masked(b, share, chosen);
    rx_node *summed = rx_unbroadcast(b, share, type);
    chosen = summed == share ? chosen : NULL;
    if (!operand->gradient)
        operand->chosen = chosen;
    else if (operand->chosen != chosen)
        operand->chosen = NULL;
    operand->gradient = operand->gradient ? rx_binary(b, "add", operand->gradient, summed) : summed;
}

static void step_back(rx_builder *b, const rx_scalar_step *step, slot *slots, const slot *result) {
    int count = rx_scalar_infos[step->op].operand_count;
    rx_node *first = slots[step->operands[0]].value;
    for (int k = 0; k < count; k++) {
        slot *operand = &slots[step->operands[k]];
        if (!operand->wanted)
            continue;
        if (step->op == RX_SCALAR_WHERE) {
            rx_node *chosen = k == 1 ? first : rx_unary(b, "logical_not", first);
            receive(b, operand, result->gradient,
                    result->chosen ? rx_binary(b, "logical_and", chosen, result->chosen) : chosen);
        } else if (step->op == RX_SCALAR_CAST) {
            receive(b, operand, rx_cast(b, result->gradient, first->type->dtype), result->chosen);
        } else if (derivatives[step->op][k]) {
            struct {
                rx_node *g, *a, *b, *y;
            } at = {result->gradient, first, slots[step->operands[count - 1]].value, result->value};
            rx_node *share =
                rx_formula(b, derivatives[step->op][k], RX_NAMED(at.g, at.a, at.b, at.y));
            receive(b, operand, share, result->chosen);
        }
    }
}

static void map_gradient(rx_builder *b, rx_pullback *back) {
    const rx_expression *expression = rx_attr_of(back->call, "expression")->expression;
    int inputs = expression->input_count, last = expression->step_count - 1;
    slot slots[MOST_SLOTS] = {0};
    for (int i = 0; i < inputs; i++)
        slots[i] = (slot){back->call->args[i], .wanted = back->wanted[i]};
    for (int i = 0; i <= last; i++) {
        const rx_scalar_step *step = &expression->steps[i];
        slot *result = &slots[inputs + i];
        result->value = i == last ? back->call : value_of(b, step, slots);
        for (int k = 0; k < rx_scalar_infos[step->op].operand_count; k++)
            result->wanted |= slots[step->operands[k]].wanted;
        result->wanted &= rx_dtype_is(result->value->type->dtype, RX_FLOATS);
    }
    slots[inputs + last].gradient = back->gradient;
    for (int i = last; i >= 0; i--)
        if (slots[inputs + i].gradient)
            step_back(b, &expression->steps[i], slots, &slots[inputs + i]);
    for (int i = 0; i < inputs; i++)
        back->out[i] = slots[i].gradient;
}

const rx_op rx_map_ops[] = {
    {.name = "map",
     .doc = "Computes a scalar expression, such as `x0 + exp(x1)`, over broadcast operands.",
     .params = RX_PARAMS({"inputs", RX_TAKES_OPERAND, 0, RX_VARIADIC}),
     .attrs = RX_ATTRS({"expression", RX_ATTR_EXPRESSION, RX_REQUIRED}),
     .axes = {RX_AXES_ELEMENTWISE},
     .role = RX_ROLE_MAP,
     .infer = infer_map,
     .gradient = map_gradient,
     .primitive = &rx_primitive_map,
     .lower = lower_map},
    {0},
};
