/* Arithmetic, comparisons, activations and casts. */
#include <float.h>
#include <math.h>

#include "formats/onnx/converters/elementwise.h"
#include "formats/onnx/converters/shared.h"

/* ---- Arithmetic ---- */

static rx_node *convert_unary(rx_builder *b, onnx_call *call) {
    return rx_unary(b, call->converter->variant, rx_onnx_input(call, 0));
}

/* Before opset 7, `axis` says where the second operand lines up with the first. */
static rx_node *second_operand(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *y = rx_onnx_input(call, 1);
    if (call->opset >= 7)
        return y;
    ONNX_IGNORE(call, "axis");
    if (!rx_onnx_flag(call, "broadcast", false) || !rx_onnx_has(call, "axis"))
        return y;
    if (!rx_has_rank(x->type) || !rx_has_rank(y->type))
        rx_onnx_postpone(call);
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    while (axis + y->type->rank < x->type->rank)
        y = rx_insert_axis(b, y, y->type->rank);
    return y;
}

static rx_node *convert_binary(rx_builder *b, onnx_call *call) {
    rx_node *y = second_operand(b, call);
    return rx_binary(b, call->converter->variant, rx_onnx_input(call, 0), y);
}

static rx_node *convert_variadic(rx_builder *b, onnx_call *call) {
    rx_node *result = rx_onnx_input(call, 0);
    for (size_t i = 1; i < call->inputs.count; i++)
        result = rx_binary(b, call->converter->variant, result, rx_onnx_input(call, i));
    return result;
}

static rx_node *convert_mean(rx_builder *b, onnx_call *call) {
    return rx_binary_scalar(b, "divide", convert_variadic(b, call), (double)call->inputs.count);
}

/* The exponent may have a dtype of its own, and the result has that of the base. */
static rx_node *convert_pow(rx_builder *b, onnx_call *call) {
    rx_node *base = rx_onnx_input(call, 0), *exponent = second_operand(b, call);
    rx_dtype dtype = base->type->dtype, working = dtype;
    if (exponent->type->dtype != dtype)
        working = rx_dtype_computed(dtype);
    if (!rx_dtype_is(dtype, RX_FLOATS) && rx_dtype_is(exponent->type->dtype, RX_FLOATS))
        working = RX_FLOAT64;
    base = rx_cast(b, base, working);
    exponent = rx_cast(b, exponent, working);
    return rx_cast(b, rx_binary(b, "power", base, exponent), dtype);
}

static rx_node *convert_mod(rx_builder *b, onnx_call *call) {
    const char *op = rx_onnx_flag(call, "fmod", false) ? "mod" : "floor_mod";
    return rx_binary(b, op, rx_onnx_input(call, 0), rx_onnx_input(call, 1));
}

static rx_node *convert_bit_shift(rx_builder *b, onnx_call *call) {
    rx_onnx_required(call, "direction");
    const char *op = rx_onnx_choice(call, "direction", "LEFT|RIGHT") ? "right_shift" : "left_shift";
    return rx_binary(b, op, rx_onnx_input(call, 0), rx_onnx_input(call, 1));
}

static rx_node *convert_reciprocal(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    return rx_binary(b, "divide", rx_scalar(b, x->type->dtype, 1), x);
}

static rx_node *convert_is_inf(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    bool negative = rx_onnx_flag(call, "detect_negative", true);
    bool positive = rx_onnx_flag(call, "detect_positive", true);
    if (negative && positive)
        return rx_unary(b, "isinf", x);
    return rx_binary_scalar(b, "equal", x, negative ? -INFINITY : positive ? INFINITY : NAN);
}

static rx_node *convert_where(rx_builder *b, onnx_call *call) {
    return rx_where(b, rx_onnx_input(call, 0), rx_onnx_input(call, 1), rx_onnx_input(call, 2));
}

static rx_node *clip_bound(rx_builder *b, onnx_call *call, size_t index, const char *attribute,
                           double fallback) {
    if (rx_onnx_optional(call, index))
        return rx_onnx_scalar(call, index);
    if (call->opset >= 11 || (call->opset < 6 && !rx_onnx_has(call, attribute)))
        return NULL;
    return rx_scalar(b, rx_onnx_input(call, 0)->type->dtype,
                     rx_onnx_float(call, attribute, fallback));
}

static rx_node *convert_clip(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_node *low = clip_bound(b, call, 1, "min", -FLT_MAX);
    rx_node *high = clip_bound(b, call, 2, "max", FLT_MAX);
    if (low)
        x = rx_binary(b, "maximum", x, low);
    return high ? rx_binary(b, "minimum", x, high) : x;
}

/* ---- Activations ---- */

/* The formulas call the two parameters alpha and beta, whatever ONNX does. A NaN stays one. */
static const onnx_activation activations[] = {
    {"Affine", "alpha * x + beta", {"alpha", "beta"}, {1, 0}},
    {"Celu", "where(x > 0, x, alpha * expm1(x / alpha))", {"alpha"}, {1}},
    {"Clip", "min(max(x, alpha), beta)", {"min", "max"}, {-INFINITY, INFINITY}},
    {"Elu", "where(x < 0, alpha * expm1(x), x)", {"alpha"}, {1}},
    {"Expm1", "expm1(x)"},
    {"HardSigmoid", "min(max(x * alpha + beta, 0), 1)", {"alpha", "beta"}, {0.2, 0.5}},
    {"HardSwish", "x * min(max(x * alpha + beta, 0), 1)", {NULL, NULL}, {1.0 / 6, 0.5}},
    {"LeakyRelu", "where(x < 0, x * alpha, x)", {"alpha"}, {0.01}},
    {"Log1p", "log1p(x)"},
    {"Mish", "x * tanh(log_add_exp(x, 0))"},
    {"ParametricSoftplus", "alpha * log_add_exp(beta * x, 0)", {"alpha", "beta"}, {1, 1}},
    {"QuickGelu", "x * sigmoid(x * alpha)", {"alpha"}, {1.702}},
    {"Relu", "max(x, 0)"},
    {"ScaledTanh", "alpha * tanh(beta * x)", {"alpha", "beta"}, {1, 1}},
    {"Selu",
     "beta * where(x > 0, x, alpha * expm1(x))",
     {"alpha", "gamma"},
     {1.6732632423543772, 1.0507009873554805}},
    {"Sigmoid", "sigmoid(x)"},
    {"Softplus", "log_add_exp(x, 0)"},
    {"Softsign", "x / (1 + abs(x))"},
    {"Swish", "x * sigmoid(x * alpha)", {"alpha"}, {1}},
    {"Tanh", "tanh(x)"},
    {"ThresholdedRelu", "where(x > alpha, x, 0)", {"alpha"}, {1}},
};

const onnx_activation *rx_onnx_find_activation(const char *name) {
    for (size_t i = 0; i < RX_COUNT_OF(activations); i++) {
        if (strcasecmp(activations[i].name, name) == 0)
            return &activations[i];
    }
    return NULL;
}

const onnx_activation *rx_onnx_named_activation(const onnx_call *call) {
    rx_onnx_required(call, "activation");
    const char *name = rx_onnx_string(call, "activation", "");
    const onnx_activation *activation = rx_onnx_find_activation(name);
    if (!activation)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "there is no activation \"%s\"", name);
    return activation;
}

rx_node *rx_onnx_activate(rx_builder *b, const onnx_activation *activation, rx_node *x,
                          const double parameters[2]) {
    double alpha = parameters[0], beta = parameters[1];
    return rx_formula(b, activation->formula, RX_NAMED(x, alpha, beta));
}

static rx_node *convert_activation(rx_builder *b, onnx_call *call) {
    const onnx_activation *activation = rx_onnx_find_activation(call->converter->op_type);
    static const double first_selu[] = {1.6732, 1.0507};
    bool is_first_selu = call->opset < 6 && strcmp(activation->name, "Selu") == 0;
    const double *defaults = is_first_selu ? first_selu : activation->defaults;
    double parameters[2] = {defaults[0], defaults[1]};
    for (size_t i = 0; i < 2 && activation->parameters[i]; i++)
        parameters[i] = rx_onnx_float(call, activation->parameters[i], defaults[i]);
    return rx_onnx_activate(b, activation, rx_onnx_input(call, 0), parameters);
}

static rx_node *convert_gelu(rx_builder *b, onnx_call *call) {
    const char *op = rx_onnx_choice(call, "approximate", "none|tanh") ? "nn.gelu_tanh" : "nn.gelu";
    return rx_unary(b, op, rx_onnx_input(call, 0));
}

static rx_node *convert_geglu(rx_builder *b, onnx_call *call) {
    return rx_binary(b, "multiply", convert_gelu(b, call), rx_onnx_input(call, 1));
}

static rx_node *convert_swiglu(rx_builder *b, onnx_call *call) {
    const double parameters[2] = {rx_onnx_float(call, "alpha", 1)};
    rx_node *gate =
        rx_onnx_activate(b, rx_onnx_find_activation("Swish"), rx_onnx_input(call, 0), parameters);
    return rx_binary(b, "multiply", gate, rx_onnx_input(call, 1));
}

static rx_node *convert_biased_gelu(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *bias = rx_onnx_optional(call, 1);
    return rx_unary(b, call->converter->variant, bias ? rx_binary(b, "add", x, bias) : x);
}

static rx_node *convert_prelu(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *slope = rx_onnx_input(call, 1);
    if (call->opset < 7 && slope->type->rank == 1 && x->type->rank > 2)
        slope = rx_along_axis(b, slope, 1, x->type->rank);
    rx_node *negative = rx_binary_scalar(b, "less", x, 0);
    return rx_where(b, negative, rx_binary(b, "multiply", x, slope), x);
}

static rx_node *convert_shrink(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_dtype dtype = x->type->dtype;
    rx_node *real = rx_dtype_is(dtype, RX_FLOATS) ? x : rx_cast(b, x, RX_FLOAT64);
    double bound = rx_onnx_float(call, "lambd", 0.5);
    double bias = rx_onnx_float(call, "bias", 0);
    rx_node *shrunk =
        rx_formula(b, "where(real < -bound, real + bias, where(real > bound, real - bias, 0))",
                   RX_NAMED(real, bound, bias));
    return rx_cast(b, shrunk, dtype);
}

static rx_node *convert_identity(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_optional(call, 0);
    return x ? x : rx_build_null(b);
}

#define UNARY(op_type, op)                                                                         \
    { op_type, 1, 1, convert_unary, op, ONNX_ANY_RANK }
#define BINARY(op_type, op)                                                                        \
    { op_type, 2, 2, convert_binary, op, ONNX_ANY_RANK }
#define ACTIVATION(op_type)                                                                        \
    { op_type, 1, 1, convert_activation, NULL, ONNX_ANY_RANK }

static const onnx_converter converters[] = {
    UNARY("Abs", "abs"),
    UNARY("Acos", "acos"),
    UNARY("Acosh", "acosh"),
    UNARY("Asin", "asin"),
    UNARY("Asinh", "asinh"),
    UNARY("Atan", "atan"),
    UNARY("Atanh", "atanh"),
    UNARY("BitwiseNot", "bitwise_not"),
    UNARY("Ceil", "ceil"),
    UNARY("Cos", "cos"),
    UNARY("Cosh", "cosh"),
    UNARY("Erf", "erf"),
    UNARY("Exp", "exp"),
    UNARY("Floor", "floor"),
    UNARY("IsNaN", "isnan"),
    UNARY("Log", "log"),
    UNARY("Neg", "negative"),
    UNARY("Not", "logical_not"),
    UNARY("Relu", "nn.relu"),
    UNARY("Round", "round"),
    UNARY("Sigmoid", "sigmoid"),
    UNARY("Sign", "sign"),
    UNARY("Sin", "sin"),
    UNARY("Sinh", "sinh"),
    UNARY("Sqrt", "sqrt"),
    UNARY("Tan", "tan"),
    UNARY("Tanh", "tanh"),
    BINARY("Add", "add"),
    BINARY("And", "logical_and"),
    BINARY("BitwiseAnd", "bitwise_and"),
    BINARY("BitwiseOr", "bitwise_or"),
    BINARY("BitwiseXor", "bitwise_xor"),
    BINARY("Div", "divide"),
    BINARY("Equal", "equal"),
    BINARY("Greater", "greater"),
    BINARY("GreaterOrEqual", "greater_equal"),
    BINARY("Less", "less"),
    BINARY("LessOrEqual", "less_equal"),
    BINARY("Mul", "multiply"),
    BINARY("Or", "logical_or"),
    BINARY("Sub", "subtract"),
    BINARY("Xor", "logical_xor"),
    ACTIVATION("Affine"),
    ACTIVATION("Celu"),
    ACTIVATION("Elu"),
    ACTIVATION("Expm1"),
    ACTIVATION("HardSigmoid"),
    ACTIVATION("HardSwish"),
    ACTIVATION("LeakyRelu"),
    ACTIVATION("Log1p"),
    ACTIVATION("Mish"),
    ACTIVATION("ParametricSoftplus"),
    ACTIVATION("ScaledTanh"),
    ACTIVATION("Selu"),
    ACTIVATION("Softplus"),
    ACTIVATION("Softsign"),
    ACTIVATION("Swish"),
    ACTIVATION("ThresholdedRelu"),
    {"BitShift", 2, 2, convert_bit_shift, NULL, ONNX_ANY_RANK},
    {"Clip", 1, 3, convert_clip, NULL, ONNX_ANY_RANK},
    {"GeGLU", 2, 2, convert_geglu, NULL, ONNX_ANY_RANK},
    {"Gelu", 1, 1, convert_gelu, NULL, ONNX_ANY_RANK},
    {"Identity", 0, 1, convert_identity, NULL, ONNX_ANY_VALUE},
    {"IsInf", 1, 1, convert_is_inf, NULL, ONNX_ANY_RANK},
    {"Max", 1, ONNX_MANY, convert_variadic, "maximum", ONNX_ANY_RANK},
    {"Mean", 1, ONNX_MANY, convert_mean, "add", ONNX_ANY_RANK},
    {"Min", 1, ONNX_MANY, convert_variadic, "minimum", ONNX_ANY_RANK},
    {"Mod", 2, 2, convert_mod, NULL, ONNX_ANY_RANK},
    {"Pow", 2, 2, convert_pow, NULL, ONNX_ANY_RANK},
    {"PRelu", 2, 2, convert_prelu},
    {"Reciprocal", 1, 1, convert_reciprocal, NULL, ONNX_ANY_RANK},
    {"Shrink", 1, 1, convert_shrink, NULL, ONNX_ANY_RANK},
    {"Sum", 1, ONNX_MANY, convert_variadic, "add", ONNX_ANY_RANK},
    {"SwiGLU", 2, 2, convert_swiglu, NULL, ONNX_ANY_RANK},
    {"Where", 3, 3, convert_where, NULL, ONNX_ANY_RANK},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    UNARY("Gelu", "nn.gelu"),
    ACTIVATION("QuickGelu"),
    {"BiasGelu", 2, 2, convert_biased_gelu, "nn.gelu", ONNX_ANY_RANK},
    {"FastGelu", 1, 2, convert_biased_gelu, "nn.gelu_tanh", ONNX_ANY_RANK},
    {0},
};

const onnx_family rx_onnx_elementwise = {converters, microsoft_converters};
