/* Attention as exporters spell it: softmax(scale * (q k) + bias) v, on operands of the form
 * [batch, heads, rows, columns]. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "passes/optimizing/patterns.h"

typedef struct spelling {
    rx_builder *b;
    const rx_uses *uses;
    double scale;
} spelling;

/* What `node` is a constant multiple of. The constant goes into the scale. */
static rx_node *without_scale(spelling *found, rx_node *node) {
    rx_node *inner;
    double constant;
    while (rx_is_only_use(found->uses, found->b, node)) {
        bool multiplies = rx_match_with_constant(node, RX_SCALAR_MULTIPLY, &inner, &constant);
        if (!multiplies && !rx_match_with_constant(node, RX_SCALAR_DIVIDE, &inner, &constant))
            break;
        double scale = multiplies ? found->scale * constant : found->scale / constant;
        if (!rx_is_moderate_factor(constant) || !rx_is_moderate_factor(scale))
            break;
        found->scale = scale;
        node = inner;
    }
    return node;
}

static const rx_node *private_call(const spelling *found, const rx_node *node, const char *name) {
    return rx_is_only_use(found->uses, found->b, node) ? rx_as_call(node, name) : NULL;
}

static const rx_node *scaled_product(spelling *found, rx_node *node) {
    found->scale = 1;
    return private_call(found, without_scale(found, node), "matmul");
}

/* The product of queries and keys inside `scores`, or NULL. */
static const rx_node *find_product(spelling *found, rx_node *scores, rx_node **out_bias) {
    rx_node *operands[3];
    if (!rx_is_only_use(found->uses, found->b, scores) ||
        rx_single_step(scores, operands) != RX_SCALAR_ADD)
        return scaled_product(found, scores);
    for (int side = 0; side < 2; side++) {
        const rx_node *product = scaled_product(found, operands[side]);
        *out_bias = operands[1 - side];
        if (product && rx_same_shape(product->type, scores->type) &&
            (*out_bias)->type->kind == RX_TYPE_TENSOR)
            return product;
    }
    return NULL;
}

static bool has_batch_of(const rx_node *operand, const rx_node *result) {
    const rx_type *own = operand->type, *whole = result->type;
    bool same = own->rank == whole->rank && own->dtype == whole->dtype;
    for (int axis = 0; same && axis < own->rank - 2; axis++)
        same = own->shape[axis] == whole->shape[axis];
    return same;
}

/* Without a batch axis, the one leading axis counts as the heads. */
static rx_node *sequence_first(rx_builder *b, rx_node *x, int sequence_axis) {
    while (x->type->rank < 4)
        x = rx_insert_axis(b, x, 0);
    return rx_move_axis(b, x, sequence_axis, 1);
}

/* The softmax in where(isnan(softmax), 0, softmax), which PyTorch writes for masked rows. */
static const rx_node *softmax_without_nan(const spelling *found, const rx_node *weights) {
    rx_node *choice[3], *tested[3];
    double replacement;
    if (!rx_is_only_use(found->uses, found->b, weights) ||
        rx_single_step(weights, choice) != RX_SCALAR_WHERE ||
        !rx_is_only_use(found->uses, found->b, choice[0]) ||
        rx_single_step(choice[0], tested) != RX_SCALAR_ISNAN || tested[0] != choice[2] ||
        !rx_constant_number(choice[1], &replacement) || replacement != 0)
        return NULL;
    return rx_has_uses(found->uses, found->b, choice[2], 2) &&
                   rx_same_shape(choice[2]->type, weights->type)
               ? rx_as_call(choice[2], "nn.softmax")
               : NULL;
}

rx_node *rx_recognize_attention(rx_builder *b, const rx_uses *uses, const rx_node *node) {
    spelling found = {b, uses};
    if (!rx_as_call(node, "matmul"))
        return NULL;
    const rx_node *safe = softmax_without_nan(&found, node->args[0]);
    const rx_node *softmax = safe ? safe : private_call(&found, node->args[0], "nn.softmax");
    int rank = node->type->rank;
    if (!softmax || rank > 4 || rx_checked_axis(softmax, "axis", softmax->type->rank) != rank - 1)
        return NULL;
    rx_node *bias = NULL, *value = node->args[1];
    const rx_node *product = find_product(&found, softmax->args[0], &bias);
    if (!product)
        return NULL;
    rx_node *query = without_scale(&found, product->args[0]);
    rx_node *key = without_scale(&found, product->args[1]);
    if (!has_batch_of(query, node) || !has_batch_of(key, node) || !has_batch_of(value, node) ||
        product->type->dtype != node->type->dtype)
        return NULL;

    query = sequence_first(b, query, 2);
    key = sequence_first(b, key, 3);
    value = sequence_first(b, value, 2);
    rx_call_parts parts = {RX_ARGS(query, key, value, bias),
                           RX_WITH({"scale", RX_FLOAT(found.scale)})};
    const rx_op *op = safe ? &rx_spelt_out_safe_attention : &rx_spelt_out_attention;
    rx_node *attended = rx_move_axis(b, rx_build_op(b, op, parts), 1, 2);
    return rx_reshape(b, attended, rank, node->type->shape);
}
