/* Moves the maps that follow a matrix product or a convolution into it, one at a time.
 *
 * An epilogue keeps the program's order: bias, residual, activation. Only a batch norm changes it,
 * within the limits of channel_constants.h. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "passes/optimizing/channel_constants.h"
#include "passes/passes.h"
#include "passes/rules/rules.h"

/* The variants of the rules for sums, scales and clamps. */
enum { ADDS = 1, SUBTRACTS = -1 };
enum { MULTIPLIES, DIVIDES };
enum { FROM_BELOW, FROM_ABOVE };

/* A product with what has been fused into it so far. */
typedef struct product {
    const rx_node *call;
    bool is_conv;
    rx_node *weight, *bias, *residual;
    rx_activation activation;
    double low, high;
} product;

static product product_of(const rx_match *m) {
    const rx_node *conv = rx_hole_call(m, "convolution");
    product p = {.call = conv ? conv : rx_hole_call(m, "rows"),
                 .is_conv = conv != NULL,
                 .weight = rx_hole(m, "w"),
                 .bias = rx_hole(m, "bias"),
                 .residual = rx_hole(m, "residual"),
                 .activation = RX_ACTIVATION_NONE,
                 .low = -INFINITY,
                 .high = INFINITY};
    if (p.call->op->flags & RX_OP_INTERNAL) {
        p.activation = (rx_activation)rx_attr_int(p.call, "activation");
        p.low = rx_attr_float(p.call, "low");
        p.high = rx_attr_float(p.call, "high");
    }
    return p;
}

static bool have_same_columns(const rx_type *a, const rx_type *b) {
    return a->rank > 0 && b->rank > 0 && a->shape[a->rank - 1] == b->shape[b->rank - 1];
}

static bool can_have_epilogue(const rx_match *m, const product *p) {
    const rx_node *operand = rx_hole(m, "product");
    return p->call->args[0]->type->dtype == RX_FLOAT32 && p->call->type->dtype == RX_FLOAT32 &&
           rx_same_shape(operand->type, m->root->type) &&
           (rx_resolve(operand) == p->call || have_same_columns(p->call->type, operand->type));
}

static bool is_before_activation(const rx_match *m, const product *p) {
    return can_have_epilogue(m, p) && p->activation == RX_ACTIVATION_NONE;
}

static rx_node *emit_product(const rx_match *m, const product *p) {
    rx_builder *b = m->b;
    const rx_op *op = p->is_conv ? &rx_fused_conv : &rx_fused_matmul;
    const rx_named_attr own[] = {{"activation", RX_INT(p->activation)},
                                 {"low", RX_FLOAT(p->low)},
                                 {"high", RX_FLOAT(p->high)}};
    size_t count = rx_op_attr_count(op), kept = count - RX_COUNT_OF(own);
    rx_named_attr *attrs = RX_NEW_ARRAY(b->arena, rx_named_attr, count);
    for (size_t i = 0; i < count; i++)
        attrs[i] = i < kept
                       ? (rx_named_attr){op->attrs[i].name, *rx_attr_of(p->call, op->attrs[i].name)}
                       : own[i - kept];
    rx_call_parts parts = {RX_ARGS(p->call->args[0], p->weight, p->bias, p->residual),
                           {attrs, count}};
    return rx_reshape(b, rx_build_op(b, op, parts), m->root->type->rank, m->root->type->shape);
}

static int channel_axis(const product *p, int rank) {
    return p->is_conv ? 1 : rank - 1;
}

static bool is_per_channel(const product *p, const rx_type *whole, const rx_type *type) {
    int channel = channel_axis(p, whole->rank), own_channel = channel - (whole->rank - type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        if (axis == own_channel ? type->shape[axis] != whole->shape[channel]
                                : !rx_dim_is(type->shape[axis], 1))
            return false;
    return own_channel >= 0;
}

static rx_node *as_vector(rx_builder *b, const product *p, const rx_type *whole, rx_node *other) {
    return rx_reshape(b, other, 1, &whole->shape[channel_axis(p, whole->rank)]);
}

/* ---- Bias and residual ---- */

typedef enum place { NOWHERE, INTO_CONSTANT_BIAS, AS_BIAS, AS_RESIDUAL } place;

static place place_for_term(const rx_match *m, const product *p) {
    const rx_node *term = rx_hole(m, "term");
    bool per_channel = is_per_channel(p, m->root->type, term->type);
    if (per_channel && rx_constant_of(term))
        return INTO_CONSTANT_BIAS;
    if (per_channel && !p->bias)
        return AS_BIAS;
    return m->rule->variant == ADDS && rx_same_shape(term->type, m->root->type) ? AS_RESIDUAL
                                                                                : NOWHERE;
}

static bool takes_term(const rx_match *m) {
    product p = product_of(m);
    place found = is_before_activation(m, &p) && !p.residual ? place_for_term(m, &p) : NOWHERE;
    if (found != INTO_CONSTANT_BIAS)
        return found != NOWHERE;
    return rx_may_add_to_bias(p.bias, rx_constant_of(rx_hole(m, "term")), (float)m->rule->variant);
}

static rx_node *emit_with_term(const rx_match *m) {
    product p = product_of(m);
    rx_node *term = rx_hole(m, "term");
    place found = place_for_term(m, &p);
    if (found == INTO_CONSTANT_BIAS) {
        p.bias = rx_add_to_bias(m->b, p.bias, rx_constant_of(term), (float)m->rule->variant);
    } else if (found == AS_BIAS) {
        p.bias = as_vector(m->b, &p, m->root->type, term);
        if (m->rule->variant == SUBTRACTS)
            p.bias = rx_map_step(m->b, RX_SCALAR_NEGATIVE, RX_DTYPE_UNKNOWN, RX_ARGS(p.bias));
    } else {
        p.residual = rx_reshape(m->b, term, p.call->type->rank, p.call->type->shape);
    }
    return emit_product(m, &p);
}

/* ---- The scale of a batch norm ---- */

static bool takes_scale(const rx_match *m) {
    product p = product_of(m);
    const rx_node *scale = rx_hole(m, "scale");
    return is_before_activation(m, &p) && p.is_conv && !p.residual && rx_constant_of(scale) &&
           is_per_channel(&p, m->root->type, scale->type) &&
           rx_may_scale(m->uses, p.weight, p.bias, rx_constant_of(scale),
                        m->rule->variant == DIVIDES);
}

static rx_node *emit_with_scale(const rx_match *m) {
    rx_builder *b = m->b;
    product p = product_of(m);
    rx_node *scale = rx_hole(m, "scale");
    bool divides = m->rule->variant == DIVIDES;
    rx_node *factors =
        rx_along_axis(b, as_vector(b, &p, m->root->type, scale), 0, p.weight->type->rank);
    p.weight = rx_map_step(b, divides ? RX_SCALAR_DIVIDE : RX_SCALAR_MULTIPLY, RX_DTYPE_UNKNOWN,
                           RX_ARGS(p.weight, factors));
    p.bias = rx_scale_bias(b, p.bias, rx_constant_of(scale), divides);
    return emit_product(m, &p);
}

/* ---- Activations ---- */

static bool takes_bound(const rx_match *m) {
    product p = product_of(m);
    double bound = rx_hole_number(m, "bound");
    return can_have_epilogue(m, &p) && p.activation <= RX_ACTIVATION_CLAMP && bound >= p.low &&
           bound <= p.high;
}

static rx_node *emit_with_bound(const rx_match *m) {
    product p = product_of(m);
    p.activation = RX_ACTIVATION_CLAMP;
    *(m->rule->variant == FROM_BELOW ? &p.low : &p.high) = rx_hole_number(m, "bound");
    return emit_product(m, &p);
}

static bool takes_activation(const rx_match *m) {
    product p = product_of(m);
    return is_before_activation(m, &p);
}

static rx_node *emit_with_activation(const rx_match *m) {
    product p = product_of(m);
    p.activation = (rx_activation)m->rule->variant;
    return emit_product(m, &p);
}

/* ---- The rules ---- */

static const char *const products[] = {
    /* Exporters flatten the rows of a matrix product, and restore them before the next map. */
    "product = only(convolution or rows or reshape(only(rows), shape))",
    "convolution = conv(x, w) or fused_conv(x, w, optional(bias), optional(residual))",
    "rows = matmul(x, w) or fused_matmul(x, w, optional(bias), optional(residual))",
    NULL,
};

static const rx_rule rules[] = {
    {"product + term", products, takes_term, .emit = emit_with_term, ADDS},
    {"product - term", products, takes_term, .emit = emit_with_term, SUBTRACTS},
    {"product * scale", products, takes_scale, .emit = emit_with_scale, MULTIPLIES},
    {"product / scale", products, takes_scale, .emit = emit_with_scale, DIVIDES},
    {"maximum(product, constant(bound))", products, takes_bound, .emit = emit_with_bound,
     FROM_BELOW},
    {"minimum(product, constant(bound))", products, takes_bound, .emit = emit_with_bound,
     FROM_ABOVE},
    {"gelu(product)", products, takes_activation, .emit = emit_with_activation, RX_ACTIVATION_GELU},
    {"gelu_tanh(product)", products, takes_activation, .emit = emit_with_activation,
     RX_ACTIVATION_GELU_TANH},
    {"silu(product)", products, takes_activation, .emit = emit_with_activation, RX_ACTIVATION_SILU},
};

void rx_fuse_epilogues(rx_module *module, rx_diagnostics *diagnostics) {
    static rx_rules table = RX_RULES(rules);
    rx_remove_dead_code(module);
    rx_apply_rules(module, diagnostics, (rx_rules *[]){&table, NULL});
}
