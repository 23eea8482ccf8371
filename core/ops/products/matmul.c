/* Matrix products. */
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/family.h"

/* Explains a contraction that can never fit, with a hint where the other axis would. */
static void check_contraction(rx_builder *b, const rx_node *x, const rx_node *weight, int axis) {
    const rx_type *type = weight->type;
    int last = x->type->rank - 1, other = type->rank - 1 - (axis == type->rank - 1);
    const rx_dim *inner = x->type->shape[last];
    if (other >= 0 && type->shape[other] == inner &&
        rx_cond_is_false(rx_cond_eq(inner, type->shape[axis]))) {
        rx_diagnostic *error =
            rx_complain(b, rx_at_arg(b, 1), RX_CODE_SHAPE_MISMATCH, "%s must equal %s",
                        rx_describe_extent(b, x, last), rx_describe_extent(b, weight, axis));
        rx_hint(b->diagnostics, error,
                "%s looks transposed: matmul takes [in, out] and linear takes "
                "[out, in], and permute_dims swaps the axes",
                rx_describe(b, weight));
        rx_abandon();
    }
    rx_same_extent(b, x, last, weight, axis);
}

static const rx_type *infer_matmul(rx_builder *b, const rx_node *call) {
    const rx_type *left = call->args[0]->type, *right = call->args[1]->type;
    rx_dtype dtype = rx_product_dtype(b, call);
    rx_check_min_rank(b, call, 0, 1);
    rx_check_min_rank(b, call, 1, 1);
    const rx_type *batch = rx_broadcast_type(b, dtype, (rx_nodes){call->args, 2}, 2);
    if (!rx_has_rank(batch))
        return batch;
    check_contraction(b, call->args[0], call->args[1], right->rank > 1 ? right->rank - 2 : 0);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = 0;
    for (; rank < batch->rank; rank++)
        shape[rank] = batch->shape[rank];
    if (left->rank > 1)
        shape[rank++] = left->shape[left->rank - 2];
    if (right->rank > 1)
        shape[rank++] = right->shape[right->rank - 1];
    return rx_tensor_type(b->arena, dtype, rank, shape);
}

static const rx_dim *cost_of_product(const rx_dim *results, const rx_node *call) {
    const rx_type *left = call->args[0]->type;
    return rx_dim_mul(rx_dim_mul_int(results, 2), left->shape[left->rank - 1]);
}

/* The kernel takes matrices of one dtype. */
static rx_node *legalize_matmul(rx_builder *b, const rx_node *call) {
    rx_node *left = call->args[0], *right = call->args[1];
    if (left->type->dtype != right->type->dtype) {
        left = rx_cast(b, left, call->type->dtype);
        right = rx_cast(b, right, call->type->dtype);
    }
    left = left->type->rank == 1 ? rx_insert_axis(b, left, 0) : left;
    right = right->type->rank == 1 ? rx_insert_axis(b, right, 1) : right;
    if (left == call->args[0] && right == call->args[1])
        return NULL;
    rx_node *product = rx_emit(b, "matmul", RX_ARGS(left, right), rx_attrs_of(b->arena, call));
    return rx_reshape(b, product, call->type->rank, call->type->shape);
}

static void matmul_gradient(rx_builder *b, rx_pullback *back) {
    rx_node *left = back->call->args[0], *right = back->call->args[1];
    rx_node *gradient = rx_cast(b, back->gradient, left->type->dtype);
    if (back->wanted[0])
        back->out[0] = rx_binary(b, "matmul", gradient, rx_transposed(b, right));
    /* A weight that the batch shares gets one long product, instead of a sum of many. */
    if (back->wanted[1] && right->type->rank == 2) {
        left = rx_as_matrix(b, left);
        gradient = rx_as_matrix(b, gradient);
    }
    if (back->wanted[1])
        back->out[1] = rx_binary(b, "matmul", rx_transposed(b, left), gradient);
    for (size_t i = 0; i < 2; i++) {
        if (!back->out[i])
            continue;
        /* Only the batch was broadcast; the other extents are equal, if not always in name. */
        rx_type *operand = rx_type_copy(b->arena, back->call->args[i]->type);
        for (int k = 1; k <= 2; k++)
            operand->shape[operand->rank - k] =
                back->out[i]->type->shape[back->out[i]->type->rank - k];
        back->out[i] = rx_unbroadcast(b, back->out[i], operand);
    }
}

static void relate_matmul(rx_axis_labels *labels) {
    int left = rx_operand_rank(labels, 0), right = rx_operand_rank(labels, 1);
    int rank = labels->call->type->rank, batch = rank - (left > 1) - (right > 1);
    rx_follow_leading(labels, 0, left - 2, batch);
    rx_follow_leading(labels, 1, right - 2, batch);
    if (left > 1)
        rx_follow(labels, 0, left - 2, batch);
    if (right > 1)
        rx_follow(labels, 1, right - 1, rank - 1);
    rx_contract(labels, left - 1, right > 1 ? right - 2 : 0);
}

static const rx_type *infer_linear(rx_builder *b, const rx_node *call) {
    const rx_node *data = call->args[0], *weight = call->args[1];
    rx_dtype dtype = rx_product_dtype(b, call);
    int weight_rank = weight->type->rank;
    rx_check_min_rank(b, call, 0, 1);
    if (weight_rank != 1)
        rx_check_rank(b, call, 1, 2);
    rx_type *product = rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL);
    if (rx_has_rank(data->type) && rx_has_rank(weight->type)) {
        check_contraction(b, data, weight, weight_rank - 1);
        product =
            rx_tensor_type(b->arena, dtype, data->type->rank + weight_rank - 2, data->type->shape);
        if (weight_rank == 2)
            product->shape[product->rank - 1] = weight->type->shape[0];
    }
    rx_node *bias = rx_arg(call, 2);
    if (!bias)
        return product;
    if (dtype && bias->type->dtype && bias->type->dtype != dtype)
        rx_fail(b, rx_at_arg(b, 2), RX_CODE_DTYPE_MISMATCH,
                "%s must have the dtype of the product, %s", rx_describe_arg(b, call, 2),
                rx_dtype_name(dtype));
    return rx_broadcast_type(b, dtype,
                             RX_ARGS(&(rx_node){.kind = RX_NODE_OP, .type = product}, bias), 0);
}

static rx_node *legalize_linear(rx_builder *b, const rx_node *call) {
    rx_node *weight = rx_unary(b, "permute_dims", call->args[1]);
    rx_node *product =
        rx_emit(b, "matmul", RX_ARGS(call->args[0], weight), rx_attrs_of(b->arena, call));
    return rx_arg(call, 2) ? rx_binary(b, "add", product, call->args[2]) : product;
}

static void relate_linear(rx_axis_labels *labels) {
    int rank = rx_operand_rank(labels, 0);
    if (rx_operand_rank(labels, 1) != 2 || rank != labels->call->type->rank)
        return;
    rx_follow_leading(labels, 0, rank - 1, rank - 1);
    rx_follow(labels, 1, 0, rank - 1);
    rx_follow_leading(labels, 2, rx_operand_rank(labels, 2), rank);
    rx_contract(labels, rank - 1, 1);
    labels->adds_last_arg = rx_arg(labels->call, 2) != NULL;
}

static const rx_type *infer_outer(rx_builder *b, const rx_node *call) {
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), 2, NULL);
    for (size_t i = 0; i < 2; i++) {
        rx_check_rank(b, call, i, 1);
        result->shape[i] = rx_has_rank(call->args[i]->type) ? call->args[i]->type->shape[0] : NULL;
    }
    return result;
}

static rx_node *legalize_outer(rx_builder *b, const rx_node *call) {
    return rx_binary(b, "multiply", rx_insert_axis(b, call->args[0], 1), call->args[1]);
}

const rx_op rx_fused_matmul = {
    .name = "fused_matmul",
    .params = RX_PARAMS({"x1", RX_TAKES_TENSOR}, {"x2", RX_TAKES_TENSOR}, RX_EPILOGUE_PARAMS),
    .attrs = RX_ATTRS({"out_dtype", RX_ATTR_DTYPE, RX_NONE}, RX_EPILOGUE_ATTRS),
    .flags = RX_OP_INTERNAL,
    .infer = infer_matmul,
    .primitive = &rx_primitive_matmul,
    .lower = rx_lower_epilogue,
};

const rx_op rx_matmul_ops[] = {
    {.name = "matmul",
     .doc = "The matrix product, with NumPy's rules for vectors and batches.",
     .params = RX_PARAMS({"x1", RX_TAKES_TENSOR}, {"x2", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"out_dtype", RX_ATTR_DTYPE, RX_NONE}),
     .axes = {.relate = relate_matmul},
     .infer = infer_matmul,
     .legalize = legalize_matmul,
     .cost = cost_of_product,
     .gradient = matmul_gradient,
     .primitive = &rx_primitive_matmul,
     .lower = rx_lower_epilogue},
    {.name = "linear",
     .doc = "The data times the transpose of a weight [out, in], plus a bias.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"weight", RX_TAKES_TENSOR},
                         {"bias", RX_TAKES_TENSOR, 0, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"out_dtype", RX_ATTR_DTYPE, RX_NONE}),
     .axes = {.relate = relate_linear},
     .infer = infer_linear,
     .legalize = legalize_linear,
     .cost = cost_of_product},
    {.name = "outer",
     .doc = "The products of all pairs of elements of two vectors.",
     .params = RX_PARAMS({"x1", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"x2", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE}),
     .infer = infer_outer,
     .legalize = legalize_outer},
    {0},
};
