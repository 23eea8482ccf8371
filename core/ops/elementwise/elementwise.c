/* Operators that are one scalar function of their operands. `variant` is that function. */
#include "ops/toolkit/family.h"

#define BITS (RX_INTEGERS | RX_BOOLS)

static rx_nodes operands_of(const rx_node *call) {
    return (rx_nodes){call->args, call->arg_count};
}

static bool of_prims(const rx_node *call) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (call->args[i]->type->kind != RX_TYPE_PRIM)
            return false;
    return true;
}

static rx_type *result_type(rx_builder *b, const rx_node *call, rx_dtype dtype) {
    return of_prims(call) ? rx_prim_type(b->arena, dtype, NULL)
                          : rx_broadcast_type(b, dtype, operands_of(call), 0);
}

static const rx_type *infer_function(rx_builder *b, const rx_node *call) {
    rx_scalar_op op = (rx_scalar_op)call->op->variant;
    rx_type *result =
        result_type(b, call, rx_scalar_infos[op].gives_bool ? RX_BOOL : rx_shared_dtype(call));
    rx_track_elementwise(b, op, operands_of(call), result);
    return result;
}

static rx_node *as_result(rx_builder *b, const rx_node *call, rx_node *tensor) {
    return of_prims(call) ? rx_unary(b, "item", tensor) : tensor;
}

static rx_node *legalize_function(rx_builder *b, const rx_node *call) {
    rx_scalar_op op = (rx_scalar_op)call->op->variant;
    return as_result(b, call, rx_map_step(b, op, RX_DTYPE_UNKNOWN, operands_of(call)));
}

/* Operands of two dtypes are compared in one that holds both, as far as there is one. */
static rx_node *legalize_comparison(rx_builder *b, const rx_node *call) {
    rx_dtype first = call->args[0]->type->dtype, second = call->args[1]->type->dtype;
    if (first == second)
        return legalize_function(b, call);
    bool need_floats = rx_dtype_is(first, RX_FLOATS) || rx_dtype_is(second, RX_FLOATS) ||
                       first == RX_UINT64 || second == RX_UINT64;
    rx_node *operands[2];
    for (size_t i = 0; i < 2; i++)
        operands[i] = rx_cast(b, call->args[i], need_floats ? RX_FLOAT64 : RX_INT64);
    return as_result(b, call, rx_emit(b, call->op->name, (rx_nodes){operands, 2}, RX_NO_ATTRS));
}

/* A function of floats that Relax also lets integers into. They are truncated afterwards. */
static rx_node *legalize_real(rx_builder *b, const rx_node *call) {
    if (rx_dtype_is(call->type->dtype, RX_FLOATS))
        return legalize_function(b, call);
    rx_node *first = rx_cast(b, call->args[0], RX_FLOAT64);
    rx_node *real = rx_binary(b, call->op->name, first, rx_cast(b, call->args[1], RX_FLOAT64));
    return as_result(b, call, rx_cast(b, real, call->type->dtype));
}

/* A logical operator reads any number as a truth value, and answers in the dtype that it got. */
static rx_node *legalize_logical(rx_builder *b, const rx_node *call) {
    rx_node *truths[2];
    for (size_t i = 0; i < call->arg_count; i++)
        truths[i] = rx_cast(b, call->args[i], RX_BOOL);
    rx_node *result = rx_map_step(b, (rx_scalar_op)call->op->variant, RX_DTYPE_UNKNOWN,
                                  (rx_nodes){truths, call->arg_count});
    return as_result(b, call, rx_cast(b, result, call->type->dtype));
}

static const rx_type *infer_astype(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_type *result = rx_type_like(b->arena, x, rx_attr_dtype(call, "dtype"));
    rx_track_elementwise(b, RX_SCALAR_CAST, operands_of(call), result);
    if (x->bounds_count > 1 && result->bounds_count == 1) {
        result->bounds = x->bounds;
        result->bounds_count = x->bounds_count;
    }
    return result;
}

static rx_node *legalize_astype(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    rx_dtype dtype = call->type->dtype;
    /* A 16-bit float that was computed may still have digits to lose. */
    if (x->type->dtype == dtype &&
        (!rx_dtype_is_half(dtype) || rx_resolve(x)->kind == RX_NODE_CONST))
        return x;
    rx_scalar_step step = {RX_SCALAR_CAST, dtype, .is_implied = call->op == &rx_implied_astype};
    return rx_map_of_step(b, step, RX_ARGS(x));
}

#define ASTYPE                                                                                     \
    {                                                                                              \
        .name = "astype",                                                                          \
        .doc = "Converts each element; a float saturates as an integer, and NaN gives 0.",         \
        .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),                                               \
        .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_REQUIRED}), .axes = {RX_AXES_ELEMENTWISE},   \
        .flags = RX_OP_SCALAR_FUNCTION, .variant = RX_SCALAR_CAST, .infer = infer_astype,          \
        .legalize = legalize_astype                                                                \
    }

const rx_op rx_implied_astype = ASTYPE;

static rx_node *legalize_square(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    return rx_formula(b, "x * x", RX_NAMED(x));
}

#define UNARY_WITH(kind, op_flags, op_name, function, dtypes, sentence)                            \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"x", RX_TAKES_TENSOR, dtypes, RX_SAME_DTYPE}),                        \
        .flags = RX_OP_SCALAR_FUNCTION | (op_flags), .axes = {RX_AXES_ELEMENTWISE},                \
        .variant = RX_SCALAR_##function, .infer = infer_function, .legalize = legalize_##kind      \
    }
#define BINARY_WITH(kind, op_flags, flag, op_name, function, dtypes, sentence)                     \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"x1", RX_TAKES_OPERAND, dtypes, flag},                                \
                            {"x2", RX_TAKES_OPERAND, dtypes, flag}),                               \
        .flags = RX_OP_SCALAR_FUNCTION | (op_flags), .axes = {RX_AXES_ELEMENTWISE},                \
        .variant = RX_SCALAR_##function, .infer = infer_function, .legalize = legalize_##kind      \
    }
#define UNARY(...) UNARY_WITH(function, 0, __VA_ARGS__)
#define STEPWISE(...) UNARY_WITH(function, RX_OP_NO_GRADIENT, __VA_ARGS__)
#define BINARY(...) BINARY_WITH(function, 0, RX_SAME_DTYPE, __VA_ARGS__)
#define REAL(...) BINARY_WITH(real, 0, RX_SAME_DTYPE, __VA_ARGS__)
#define LOGICAL(...) BINARY_WITH(logical, RX_OP_NO_GRADIENT, RX_SAME_DTYPE, __VA_ARGS__)
#define COMPARISON(...) BINARY_WITH(comparison, RX_OP_NO_GRADIENT, RX_PEER_DTYPE, __VA_ARGS__)

const rx_op rx_elementwise_ops[] = {
    UNARY("abs", ABS, 0, "The magnitude of each element."),
    UNARY("acos", ACOS, RX_FLOATS, "The inverse cosine of each element."),
    UNARY("acosh", ACOSH, RX_FLOATS, "The inverse hyperbolic cosine of each element."),
    UNARY("asin", ASIN, RX_FLOATS, "The inverse sine of each element."),
    UNARY("asinh", ASINH, RX_FLOATS, "The inverse hyperbolic sine of each element."),
    UNARY("atan", ATAN, RX_FLOATS, "The inverse tangent of each element."),
    UNARY("atanh", ATANH, RX_FLOATS, "The inverse hyperbolic tangent of each element."),
    UNARY("bitwise_not", BITWISE_NOT, BITS, "The complement of each element."),
    STEPWISE("ceil", CEIL, 0, "The ceiling of each element."),
    UNARY("cos", COS, RX_FLOATS, "The cosine of each element."),
    UNARY("cosh", COSH, RX_FLOATS, "The hyperbolic cosine of each element."),
    UNARY("erf", ERF, RX_FLOATS, "The error function of each element."),
    UNARY("exp", EXP, RX_FLOATS, "The exponential of each element."),
    STEPWISE("floor", FLOOR, 0, "The floor of each element."),
    UNARY("log", LOG, RX_FLOATS, "The natural logarithm of each element."),
    UNARY("negative", NEGATIVE, RX_NUMBERS, "The negative of each element."),
    UNARY("rsqrt", RSQRT, RX_FLOATS, "One over the square root of each element."),
    UNARY("sigmoid", SIGMOID, RX_FLOATS, "The logistic function of each element."),
    STEPWISE("sign", SIGN, RX_NUMBERS, "The sign (-1, 0 or 1) of each element."),
    UNARY("sin", SIN, RX_FLOATS, "The sine of each element."),
    UNARY("sinh", SINH, RX_FLOATS, "The hyperbolic sine of each element."),
    UNARY("sqrt", SQRT, RX_FLOATS, "The square root of each element."),
    UNARY("tan", TAN, RX_FLOATS, "The tangent of each element."),
    UNARY("tanh", TANH, RX_FLOATS, "The hyperbolic tangent of each element."),
    STEPWISE("trunc", TRUNC, 0, "The integer part of each element."),
    STEPWISE("round", ROUND, 0, "Rounds each element, halves to the even neighbour."),
    STEPWISE("isfinite", ISFINITE, 0, "Whether each element is neither infinite nor NaN."),
    STEPWISE("isinf", ISINF, 0, "Whether each element is infinite."),
    STEPWISE("isnan", ISNAN, 0, "Whether each element is NaN."),
    UNARY("nn.gelu", GELU, RX_FLOATS, "The Gaussian error linear unit."),
    UNARY("nn.gelu_tanh", GELU_TANH, RX_FLOATS,
          "The Gaussian error linear unit, approximated with tanh."),
    UNARY("nn.silu", SILU, RX_FLOATS, "Each element times its sigmoid."),
    BINARY("add", ADD, 0, "The sum."),
    BINARY("subtract", SUBTRACT, 0, "The difference."),
    BINARY("multiply", MULTIPLY, 0, "The product."),
    BINARY("divide", DIVIDE, RX_NUMBERS, "The quotient; integers truncate toward zero."),
    BINARY_WITH(function, RX_OP_NO_GRADIENT, RX_SAME_DTYPE, "floor_divide", FLOOR_DIVIDE,
                RX_NUMBERS, "The quotient, rounded down."),
    BINARY("mod", MOD, RX_NUMBERS, "The remainder with the sign of the dividend."),
    BINARY("floor_mod", FLOOR_MOD, RX_NUMBERS, "The remainder with the sign of the divisor."),
    BINARY("power", POWER, RX_NUMBERS, "The first operand to the power of the second."),
    BINARY("maximum", MAXIMUM, 0, "The larger operand, or NaN if either is."),
    BINARY("minimum", MINIMUM, 0, "The smaller operand, or NaN if either is."),
    REAL("atan2", ATAN2, RX_NUMBERS, "The angle of the point (x2, x1)."),
    REAL("log_add_exp", LOG_ADD_EXP, RX_NUMBERS, "log(exp(x1) + exp(x2)), without overflow."),
    COMPARISON("equal", EQUAL, 0, "Whether x1 == x2."),
    COMPARISON("not_equal", NOT_EQUAL, 0, "Whether x1 != x2."),
    COMPARISON("less", LESS, 0, "Whether x1 < x2."),
    COMPARISON("less_equal", LESS_EQUAL, 0, "Whether x1 <= x2."),
    COMPARISON("greater", GREATER, 0, "Whether x1 > x2."),
    COMPARISON("greater_equal", GREATER_EQUAL, 0, "Whether x1 >= x2."),
    BINARY("bitwise_and", BITWISE_AND, BITS, "The bits that both operands have."),
    BINARY("bitwise_or", BITWISE_OR, BITS, "The bits that either operand has."),
    BINARY("bitwise_xor", BITWISE_XOR, BITS, "The bits that just one operand has."),
    BINARY("left_shift", LEFT_SHIFT, RX_INTEGERS, "Shifts x1 left by x2 bits."),
    BINARY("right_shift", RIGHT_SHIFT, RX_INTEGERS,
           "Shifts x1 right by x2 bits, keeping its sign."),
    UNARY_WITH(logical, RX_OP_NO_GRADIENT, "logical_not", BITWISE_NOT, 0,
               "Whether each element is zero."),
    LOGICAL("logical_and", BITWISE_AND, 0, "Whether both operands are not zero."),
    LOGICAL("logical_or", BITWISE_OR, 0, "Whether either operand is not zero."),
    LOGICAL("logical_xor", BITWISE_XOR, 0, "Whether just one operand is not zero."),
    {.name = "square",
     .doc = "The square of each element.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_square},
    {.name = "where",
     .doc = "Takes x1 where the condition holds and x2 elsewhere.",
     .params = RX_PARAMS({"condition", RX_TAKES_TENSOR, RX_BOOLS},
                         {"x1", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"x2", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE}),
     .flags = RX_OP_SCALAR_FUNCTION,
     .variant = RX_SCALAR_WHERE,
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_function,
     .legalize = legalize_function},
    ASTYPE,
    {.name = "wrap_param",
     .doc = "Converts a weight to the dtype that it is computed in.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_FLOAT32)}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_astype,
     .legalize = legalize_astype},
    {0},
};
