#include "ir/schema.h"

const char *rx_dtype_class_name(unsigned classes) {
    switch (classes) {
    case RX_BOOLS:
        return "the bool";
    case RX_FLOATS:
        return "a float";
    case RX_INTEGERS:
        return "an integer";
    case RX_SIGNED:
        return "a signed integer";
    case RX_UNSIGNED:
        return "an unsigned integer";
    case RX_INTEGERS | RX_BOOLS:
        return "an integer or bool";
    case RX_NUMBERS:
        return "an integer or float";
    case RX_NUMBERS | RX_STRINGS:
        return "an integer, float or string";
    default:
        return "another";
    }
}

static const char *signature(rx_builder *b, const rx_op *op) {
    rx_text text = {.arena = b->arena};
    for (size_t i = 0; i < rx_op_param_count(op); i++) {
        unsigned flags = op->params[i].flags;
        rx_text_printf(&text, "%s%s%s", i ? ", " : "", op->params[i].name,
                       flags & RX_VARIADIC   ? "..."
                       : flags & RX_OPTIONAL ? "?"
                                             : "");
    }
    return rx_text_string(&text);
}

static bool check_count(rx_builder *b, const rx_node *call) {
    const rx_op *op = call->op;
    size_t most = rx_op_param_count(op), least = most;
    while (least > 0 && (op->params[least - 1].flags & (RX_OPTIONAL | RX_VARIADIC)))
        least--;
    bool variadic = rx_op_param(op, most) != NULL;
    if (call->arg_count >= least && (variadic || call->arg_count <= most))
        return true;
    const char *range = variadic        ? rx_format(b->arena, "at least %zu", least)
                        : least == most ? rx_format(b->arena, "%zu", most)
                                        : rx_format(b->arena, "%zu to %zu", least, most);
    rx_diagnostic *error = rx_complain(
        b, "/args", RX_CODE_ARGUMENT_COUNT, "takes %s argument%s (%s), but got %zu", range,
        (variadic ? least : most) == 1 ? "" : "s", signature(b, op), call->arg_count);
    if (call->arg_count > most && most == 1 && op->params[0].kind == RX_TAKES_TENSORS)
        rx_hint(b->diagnostics, error, "pass the tensors as one tuple: \"args\": [[\"a\", \"b\"]]");
    else if (call->arg_count > most && op->attrs)
        rx_hint(b->diagnostics, error, "`%s` and its other settings go in \"attrs\"",
                op->attrs[0].name);
    return false;
}

static bool is_tensor(const rx_op *op, const rx_type *type) {
    return type->kind == RX_TYPE_TENSOR ||
           (type->kind == RX_TYPE_DTENSOR && (op->flags & RX_OP_TAKES_DTENSOR));
}

static bool has_kind(const rx_op *op, rx_param_kind kind, const rx_node *arg) {
    const rx_type *type = arg->type;
    switch (kind) {
    case RX_TAKES_TENSOR:
        return is_tensor(op, type);
    case RX_TAKES_OPERAND:
        return is_tensor(op, type) || type->kind == RX_TYPE_PRIM;
    case RX_TAKES_SHAPE:
        return type->kind == RX_TYPE_SHAPE;
    case RX_TAKES_PRIM:
        return type->kind == RX_TYPE_PRIM;
    case RX_TAKES_STRING:
        return rx_resolve(arg)->kind == RX_NODE_STRING;
    case RX_TAKES_DTYPE:
        return rx_resolve(arg)->kind == RX_NODE_DTYPE;
    case RX_TAKES_FUNC:
        return type->kind == RX_TYPE_FUNC;
    case RX_TAKES_ANY:
        return true;
    default:
        return type->kind == RX_TYPE_TUPLE;
    }
}

static bool check_kind(rx_builder *b, const rx_node *call, size_t index, const rx_param *param) {
    if (has_kind(call->op, param->kind, call->args[index]))
        return true;
    const char *wanted = rx_param_kind_name(param->kind);
    rx_diagnostic *error = rx_complain(b, rx_at_arg(b, index), RX_CODE_ARGUMENT_KIND,
                                       "%s must be a %s", rx_describe_arg(b, call, index), wanted);
    rx_type_kind given = call->args[index]->type->kind;
    bool wants_tensor = param->kind == RX_TAKES_TENSOR || param->kind == RX_TAKES_OPERAND;
    if (wants_tensor && given == RX_TYPE_TUPLE)
        rx_hint(b->diagnostics, error,
                "pick a field with {\"get\": ..., \"index\": 0}; match_cast states the struct info "
                "of a value that is a tensor at run time");
    else if (wants_tensor && given == RX_TYPE_SHAPE)
        rx_hint(b->diagnostics, error,
                "shape_to_tensor makes a tensor of a shape; match_cast states the struct info of a "
                "value that is a tensor at run time");
    else if (param->kind == RX_TAKES_SHAPE && given == RX_TYPE_TENSOR)
        rx_hint(b->diagnostics, error,
                "use shape_of for its shape, or tensor_to_shape for its values");
    else if (wants_tensor || given == RX_TYPE_OBJECT)
        rx_hint(b->diagnostics, error, "if it is one at run time, say so with match_cast");
    return false;
}

static bool check_fields(rx_builder *b, const rx_node *call, size_t index, const rx_param *param) {
    const rx_type *tuple = call->args[index]->type;
    bool tensors = param->kind == RX_TAKES_TENSORS;
    if (tensors && tuple->field_count == 0) {
        rx_complain(b, rx_at_arg(b, index), RX_CODE_INVALID_ARGUMENT,
                    "%s must hold at least one tensor", rx_describe_arg(b, call, index));
        return false;
    }
    for (size_t i = 0; i < tuple->field_count; i++) {
        const rx_type *field = tuple->fields[i];
        if (tensors ? is_tensor(call->op, field)
                    : field->kind == RX_TYPE_PRIM && rx_dtype_is(field->dtype, RX_INTEGERS))
            continue;
        rx_complain(b, rx_at_arg(b, index), RX_CODE_ARGUMENT_KIND,
                    "%s must be a tuple of %s, but field %zu is %s",
                    rx_describe_arg(b, call, index), tensors ? "tensors" : "integer prims", i,
                    rx_type_string(b->arena, field));
        return false;
    }
    return true;
}

/* The first known dtype among the arguments that must share one. */
typedef struct dtype_witness {
    rx_dtype dtype;
    size_t index;
} dtype_witness;

static void report_mixed_dtypes(rx_builder *b, const rx_node *call, size_t index, rx_dtype dtype,
                                dtype_witness first) {
    const char *own = rx_describe_arg(b, call, index);
    const char *operands =
        first.index == index
            ? rx_format(b->arena, "the fields of %s", own)
            : rx_format(b->arena, "%s and %s", rx_describe_arg(b, call, first.index), own);
    rx_diagnostic *error = rx_complain(b, rx_at_arg(b, index), RX_CODE_DTYPE_MISMATCH,
                                       "%s must have one dtype, not %s and %s", operands,
                                       rx_dtype_name(first.dtype), rx_dtype_name(dtype));
    rx_hint(
        b->diagnostics, error,
        "convert one first: {\"op\": \"astype\", \"args\": [...], \"attrs\": {\"dtype\": \"%s\"}}",
        rx_dtype_name(first.dtype));
}

static bool check_dtype(rx_builder *b, const rx_node *call, size_t index, rx_dtype dtype,
                        dtype_witness *first) {
    const rx_param *param = rx_op_param(call->op, index);
    if (dtype == RX_DTYPE_UNKNOWN)
        return true;
    if (param->dtypes && !rx_dtype_is(dtype, param->dtypes)) {
        rx_diagnostic *error =
            rx_complain(b, rx_at_arg(b, index), RX_CODE_INVALID_DTYPE,
                        "%s must have %s dtype, not %s", rx_describe_arg(b, call, index),
                        rx_dtype_class_name(param->dtypes), rx_dtype_name(dtype));
        if (param->kind != RX_TAKES_PRIM)
            rx_hint(b->diagnostics, error, "convert it with astype");
        return false;
    }
    if (!(param->flags & RX_SAME_DTYPE))
        return true;
    if (first->dtype == RX_DTYPE_UNKNOWN)
        *first = (dtype_witness){dtype, index};
    if (first->dtype != dtype)
        report_mixed_dtypes(b, call, index, dtype, *first);
    return first->dtype == dtype;
}

static bool check_arg(rx_builder *b, const rx_node *call, size_t index, dtype_witness *first) {
    const rx_param *param = rx_op_param(call->op, index);
    const rx_type *type = call->args[index]->type;
    if ((param->flags & RX_OPTIONAL) && !rx_arg(call, index))
        return true;
    if (!check_kind(b, call, index, param))
        return false;
    if (param->kind != RX_TAKES_TENSORS && param->kind != RX_TAKES_PRIMS)
        return check_dtype(b, call, index, type->dtype, first);
    bool valid = check_fields(b, call, index, param);
    for (size_t i = 0; valid && i < type->field_count; i++)
        valid = check_dtype(b, call, index, type->fields[i]->dtype, first);
    return valid;
}

static void require_extents(rx_builder *b, const rx_node *call, size_t index) {
    const rx_param *param = rx_op_param(call->op, index);
    const rx_type *type = call->args[index]->type;
    if (param->kind != RX_TAKES_SHAPE || (param->flags & RX_SIGNED_SHAPE))
        return;
    for (int axis = 0; axis < type->rank; axis++)
        RX_REQUIRE(b, rx_cond_at_least(type->shape[axis], 0), RX_CODE_INVALID_DIMENSION,
                   "%s is negative on axis %d", rx_describe_arg(b, call, index), axis);
}

bool rx_check_args(rx_builder *b, const rx_node *call) {
    if (!check_count(b, call))
        return false;
    bool valid = true;
    dtype_witness first = {0};
    for (size_t i = 0; i < call->arg_count; i++)
        valid &= check_arg(b, call, i, &first);
    for (size_t i = 0; valid && i < call->arg_count; i++)
        require_extents(b, call, i);
    return valid;
}
