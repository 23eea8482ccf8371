/* The fields that DLPack would give a tensor. To a module every tensor is compact and row-major,
 * and its data pointer includes any offset. */
#include "ops/toolkit/family.h"

typedef enum field { NDIM, DTYPE_CODE, DTYPE_BITS, DTYPE_LANES, OFFSET, EXTENT, STRIDE } field;

static int64_t dlpack_code(rx_dtype dtype) {
    enum { SIGNED = 0, UNSIGNED = 1, FLOAT = 2, BFLOAT = 4, BOOL = 6 };
    if (rx_dtype_is(dtype, RX_FLOATS))
        return dtype == RX_BFLOAT16 ? BFLOAT : FLOAT;
    return dtype == RX_BOOL ? BOOL : rx_dtype_is(dtype, RX_SIGNED) ? SIGNED : UNSIGNED;
}

static const rx_dim *per_axis(rx_builder *b, const rx_node *call) {
    const rx_type *tensor = call->args[0]->type;
    const rx_dim *axis = rx_prim_arg(b, call, 1, 0), *value = rx_int(b, 0);
    const rx_cond *inside = rx_cond_at_least(axis, 0);
    RX_REQUIRE(b, rx_cond_and(inside, rx_cond_lt(axis, rx_int(b, tensor->rank))),
               RX_CODE_AXIS_OUT_OF_RANGE,
               "axis %s is out of range for %s: the allowed range is [0, %d]", rx_dim_string(axis),
               rx_describe_arg(b, call, 0), tensor->rank - 1);
    for (int i = 0; i < tensor->rank; i++) {
        const rx_dim *own =
            call->op->variant == EXTENT
                ? tensor->shape[i]
                : rx_dim_product(b->dims, tensor->shape + i + 1, (size_t)(tensor->rank - i - 1));
        value = i == 0 ? own : rx_dim_select(rx_cond_eq_int(axis, i), own, value);
    }
    return value;
}

/* NULL where the tensor's type does not tell. */
static const rx_dim *value_of(rx_builder *b, const rx_node *call) {
    const rx_type *tensor = call->args[0]->type;
    bool has_code = rx_dtype_executes(tensor->dtype);
    switch ((field)call->op->variant) {
    case NDIM:
        return rx_has_rank(tensor) ? rx_int(b, tensor->rank) : NULL;
    case DTYPE_CODE:
        return has_code ? rx_int(b, dlpack_code(tensor->dtype)) : NULL;
    case DTYPE_BITS:
        return tensor->dtype ? rx_int(b, rx_dtype_bits(tensor->dtype)) : NULL;
    case DTYPE_LANES:
        return rx_int(b, 1);
    case OFFSET:
        return rx_int(b, 0);
    default:
        return rx_has_rank(tensor) ? per_axis(b, call) : NULL;
    }
}

static const rx_type *infer_field(rx_builder *b, const rx_node *call) {
    static const rx_dtype dtypes[] = {
        [NDIM] = RX_INT32,         [DTYPE_CODE] = RX_UINT8, [DTYPE_BITS] = RX_UINT8,
        [DTYPE_LANES] = RX_UINT16, [OFFSET] = RX_UINT64,    [EXTENT] = RX_INT64,
        [STRIDE] = RX_INT64};
    return rx_prim_type(b->arena, dtypes[call->op->variant], value_of(b, call));
}

static rx_node *legalize_field(rx_builder *b, const rx_node *call) {
    const rx_dim *value = value_of(b, call);
    return value ? rx_build_prim(b, call->type->dtype, value) : NULL;
}

#define INSPECT(op_name, which, sentence, ...)                                                     \
    {                                                                                              \
        .name = "inspect.tensor_" op_name, .doc = (sentence), .params = RX_PARAMS(__VA_ARGS__),    \
        .flags = RX_OP_NO_GRADIENT, .variant = (which), .infer = infer_field,                      \
        .legalize = legalize_field                                                                 \
    }
#define OF_TENSOR(...) INSPECT(__VA_ARGS__, {"tensor", RX_TAKES_TENSOR})
#define OF_AXIS(...)                                                                               \
    INSPECT(__VA_ARGS__, {"tensor", RX_TAKES_TENSOR}, {"axis", RX_TAKES_PRIM, RX_INTEGERS})

const rx_op rx_inspect_ops[] = {
    OF_TENSOR("ndim", NDIM, "The rank."),
    OF_TENSOR("dtype_code", DTYPE_CODE, "DLPack's code for the kind of the dtype."),
    OF_TENSOR("dtype_bits", DTYPE_BITS, "The bits of one element."),
    OF_TENSOR("dtype_lanes", DTYPE_LANES, "The lanes of one element, which is always 1."),
    OF_TENSOR("byte_offset", OFFSET,
              "The bytes from the data pointer to the first element, which is always 0."),
    OF_TENSOR("elem_offset", OFFSET,
              "The elements from the data pointer to the first one, which is always 0."),
    OF_AXIS("shape_i", EXTENT, "The extent of an axis."),
    OF_AXIS("stride_i", STRIDE, "The row-major stride of an axis, in elements."),
    {0},
};
