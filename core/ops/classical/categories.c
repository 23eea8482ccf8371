/* Operators on categories and classes. */
#include "ops/toolkit/family.h"
#include "runtime/primitives/classical.h"

#define KEYS (RX_NUMBERS | RX_STRINGS)

static const rx_type *infer_lookup(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 0, 1);
    return rx_type_like(b->arena, call->args[1]->type, RX_INT64);
}

/* The kernel compares 64 bits. */
static rx_node *legalize_lookup(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->args[0]->type->dtype;
    if (dtype == RX_DTYPE_STRING || dtype == RX_INT64 || dtype == RX_FLOAT64)
        return NULL;
    dtype = rx_dtype_is(dtype, RX_FLOATS) ? RX_FLOAT64 : RX_INT64;
    rx_node *keys = rx_cast(b, call->args[0], dtype);
    return rx_emit(b, "lookup", RX_ARGS(keys, rx_cast(b, call->args[1], dtype)),
                   rx_attrs_of(b->arena, call));
}

static void lower_lookup(const rx_node *call, void *params) {
    ((rx_lookup_params *)params)->must_find = rx_attr_bool(call, "must_find");
}

static void relate_lookup(rx_axis_labels *labels) {
    int rank = rx_operand_rank(labels, 1);
    rx_follow_leading(labels, 1, rank, rank);
}

static const rx_type *infer_coupling(rx_builder *b, const rx_node *call) {
    const rx_node *odds = call->args[0];
    rx_check_at_least(b, call, "classes", 2);
    rx_check_rank(b, call, 0, 2);
    int64_t classes = rx_attr_int(call, "classes");
    const rx_dim *shape[2] = {NULL, rx_int(b, classes)};
    if (rx_has_rank(odds->type)) {
        shape[0] = odds->type->shape[0];
        rx_check_extent(b, odds, 1, rx_int(b, rx_checked_mul(classes, classes - 1) / 2),
                        "one for each pair of classes");
    }
    return rx_tensor_type(b->arena, odds->type->dtype, 2, shape);
}

static void relate_coupling(rx_axis_labels *labels) {
    rx_follow(labels, 0, 0, 0);
}

const rx_op rx_categories_ops[] = {
    {.name = "lookup",
     .doc = "The last position of each element among the keys, where NaN equals NaN; one that is "
            "absent gives the number of keys, or with `must_find` an error.",
     .params = RX_PARAMS({"keys", RX_TAKES_TENSOR, KEYS, RX_SAME_DTYPE},
                         {"x", RX_TAKES_TENSOR, KEYS, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"must_find", RX_ATTR_BOOL, RX_FLAG(false)}),
     .flags = RX_OP_NO_GRADIENT,
     .axes = {.relate = relate_lookup},
     .infer = infer_lookup,
     .legalize = legalize_lookup,
     .primitive = &rx_primitive_lookup,
     .lower = lower_lookup},
    {.name = "pairwise_coupling",
     .doc = "The probability of each class, from those of class i against class j for each i < j, "
            "as LIBSVM estimates it.",
     .params = RX_PARAMS({"odds", RX_TAKES_TENSOR, RX_FLOATS}),
     .attrs = RX_ATTRS({"classes", RX_ATTR_INT, RX_REQUIRED}),
     .axes = {.relate = relate_coupling},
     .infer = infer_coupling,
     .primitive = &rx_primitive_pairwise_coupling},
    {0},
};
