/* Attention as exporters spell it, on operands of the form [batch, heads, rows, columns]. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "passes/optimizing/recognize.h"
#include "passes/toolkit/maps.h"

enum { PLAIN, WITHOUT_NAN };

static bool has_batch_of(const rx_node *operand, const rx_node *result) {
    const rx_type *own = operand->type, *whole = result->type;
    bool same = own->rank == whole->rank && own->dtype == whole->dtype;
    for (int axis = 0; same && axis < own->rank - 2; axis++)
        same = own->shape[axis] == whole->shape[axis];
    return same;
}

static bool suits_the_kernel(const rx_match *m) {
    const rx_node *softmax = rx_hole_call(m, "weights"), *bias = rx_hole(m, "bias");
    const rx_type *product = rx_hole_call(m, "product")->type, *result = m->root->type;
    if (bias && (bias->type->kind != RX_TYPE_TENSOR || !rx_same_shape(product, softmax->type)))
        return false;
    return rx_gives_floats(m) && result->rank <= 4 && product->dtype == result->dtype &&
           rx_checked_axis(softmax, "axis", softmax->type->rank) == result->rank - 1 &&
           has_batch_of(rx_hole(m, "query"), m->root) && has_batch_of(rx_hole(m, "key"), m->root) &&
           has_batch_of(rx_hole(m, "value"), m->root);
}

static bool alone_reads_the_weights(const rx_match *m) {
    return rx_has_uses(m->uses, m->b, rx_hole(m, "weights"), 2) && suits_the_kernel(m);
}

/* Without a batch axis, the one leading axis counts as the heads. */
static rx_node *sequence_first(rx_builder *b, rx_node *x, int sequence_axis) {
    while (x->type->rank < 4)
        x = rx_insert_axis(b, x, 0);
    return rx_move_axis(b, x, sequence_axis, 1);
}

/* The argument of a reshape, if it has that rank; otherwise NULL. */
static rx_node *reshaped_from(const rx_node *node, int rank) {
    node = rx_resolve(node);
    bool fits = node->kind == RX_NODE_OP && node->op->axes.pattern == RX_AXES_RESHAPED &&
                node->args[0]->type->rank == rank;
    return fits ? rx_resolve(node->args[0]) : NULL;
}

/* For [batch, heads, rows, columns] that repeat each head of a tensor [batch, fewer heads, 1, rows,
 * columns], that tensor; otherwise NULL. */
static rx_node *before_repeating(const rx_node *x) {
    const rx_node *spread = x->type->rank == 4 ? reshaped_from(x, 5) : NULL;
    if (!spread || !rx_is_call_of(spread, "broadcast_to") || spread->args[0]->type->rank != 5)
        return NULL;
    const rx_dim *const *whole = x->type->shape, *const *wide = spread->type->shape,
                        *const *own = spread->args[0]->type->shape;
    bool fits = rx_dim_is(own[2], 1) && rx_dim_is_int(own[1]) && own[1]->value > 0 &&
                own[1] == wide[1] && rx_dim_is_int(wide[2]) && wide[2]->value > 0 &&
                own[0] == wide[0] && own[0] == whole[0];
    for (int axis = 3; fits && axis < 5; axis++)
        fits = own[axis] == wide[axis] && own[axis] == whole[axis - 1];
    return fits && whole[1] == rx_dim_mul(wide[1], wide[2]) ? spread->args[0] : NULL;
}

/* What a transposition of the last two of four axes is of, or NULL. */
static rx_node *before_transposing(const rx_node *x) {
    x = rx_resolve(x);
    const rx_attr *axes = rx_is_call_of(x, "permute_dims") ? rx_given_attr(x, "axes") : NULL;
    return axes && rx_attr_equal(axes, &(rx_attr)RX_INTS(0, 1, 3, 2)) ? x->args[0] : NULL;
}

/* Exporters repeat grouped keys and values for the queries, which the kernel does not need. */
static bool find_groups(const rx_match *m, rx_node **out_key, rx_node **out_value) {
    rx_node *key = before_transposing(rx_as_stored(rx_hole(m, "key")));
    key = key ? before_repeating(key) : NULL;
    rx_node *value = before_repeating(rx_as_stored(rx_hole(m, "value")));
    if (!key || !value || key->type->shape[1] != value->type->shape[1])
        return false;
    *out_key = sequence_first(m->b, rx_remove_axis(m->b, key, 2), 2);
    *out_value = sequence_first(m->b, rx_remove_axis(m->b, value, 2), 2);
    return true;
}

/* As the last step before the call, where rx_attend_to_halves finds it. */
static rx_node *widened(rx_builder *b, rx_node *x, rx_dtype dtype) {
    return x->type->dtype == dtype ? x : rx_map_step(b, RX_SCALAR_CAST, dtype, RX_ARGS(x));
}

static rx_node *emit_attention(const rx_match *m) {
    rx_builder *b = m->b;
    rx_node *query = sequence_first(b, rx_hole(m, "query"), 2);
    rx_node *key, *value;
    if (!find_groups(m, &key, &value)) {
        key = sequence_first(b, rx_as_stored(rx_hole(m, "key")), 3);
        value = sequence_first(b, rx_as_stored(rx_hole(m, "value")), 2);
    }
    key = widened(b, key, query->type->dtype);
    value = widened(b, value, query->type->dtype);
    rx_call_parts parts = {RX_ARGS(query, key, value, rx_hole(m, "bias")),
                           RX_WITH({"scale", RX_FLOAT(m->scale)})};
    const rx_op *op =
        m->rule->variant == WITHOUT_NAN ? &rx_spelt_out_safe_attention : &rx_spelt_out_attention;
    rx_node *attended = rx_move_axis(b, rx_build_op(b, op, parts), 1, 2);
    return rx_reshape(b, attended, m->root->type->rank, m->root->type->shape);
}

static const char *const weights[] = {
    "weights = nn.softmax(only(scores + bias) or scores)",
    "scores = scaled(only(product))",
    "product = matmul(scaled(query), scaled(key))",
    NULL,
};

static const rx_rule rules[] = {
    {"matmul(only(weights), value)", weights, suits_the_kernel, .emit = emit_attention,
     .variant = PLAIN},
    /* PyTorch writes this for rows that are wholly masked. */
    {"matmul(only(where(only(isnan(weights)), 0, weights)), value)", weights,
     alone_reads_the_weights, .emit = emit_attention, .variant = WITHOUT_NAN},
};

rx_rules rx_attention_rules = RX_RULES(rules);
