/* A search with backtracking. Each function is given all that is left to match, down to the guard,
 * so a choice that fails later is taken back. Only `scaled` follows the program further than the
 * pattern is deep. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "passes/rules/pattern.h"
#include "passes/toolkit/maps.h"

/* The terms that are left, each with its node. A node is NULL for an argument that is left out. */
typedef struct goal {
    const rx_term *const *terms;
    rx_node *const *nodes;
    size_t count;
    const struct goal *rest;
} goal;

typedef struct search {
    rx_match *match;
    const rx_subject *root;
} search;

static bool match_term(const search *s, const rx_term *term, rx_node *node, const goal *rest);

static bool reach(const search *s, const goal *g) {
    while (g && g->count == 0)
        g = g->rest;
    if (!g)
        return !s->match->rule->guard || s->match->rule->guard(s->match);
    return match_term(s, g->terms[0], g->nodes[0],
                      &(goal){g->terms + 1, g->nodes + 1, g->count - 1, g->rest});
}

static bool match_operands(const search *s, const rx_term *term, rx_node *const *nodes,
                           const goal *rest) {
    return reach(s, &(goal){term->operands, nodes, term->count, rest});
}

static const rx_subject *subject_of(const search *s, rx_node *node, rx_subject *room) {
    if (node == s->root->node)
        return s->root;
    room->node = node;
    room->step = rx_single_step(node, room->operands);
    return room;
}

/* `definition` is NULL for a hole that takes anything. */
static bool fill_hole(const search *s, size_t hole, const rx_term *definition, rx_node *node,
                      const goal *rest) {
    rx_node **filled = &s->match->holes[hole];
    if (*filled)
        return rx_resolve(*filled) == rx_resolve(node) && reach(s, rest);
    *filled = node;
    if (definition ? match_term(s, definition, node, rest) : reach(s, rest))
        return true;
    *filled = NULL;
    return false;
}

static bool commutes(rx_scalar_op op) {
    return op == RX_SCALAR_ADD || op == RX_SCALAR_MULTIPLY || op == RX_SCALAR_MAXIMUM ||
           op == RX_SCALAR_MINIMUM;
}

/* A number has one element but any rank. A rewrite that drops it must not drop axes with it. */
static bool numbers_add_no_axes(const rx_term *term, rx_node *const *operands,
                                const rx_node *result) {
    bool has_number = false;
    int rank = 0;
    for (size_t i = 0; i < term->count; i++) {
        rx_term_kind kind = term->operands[i]->kind;
        if (kind == RX_TERM_NUMBER || kind == RX_TERM_CONSTANT)
            has_number = true;
        else if (operands[i]->type->rank > rank)
            rank = operands[i]->type->rank;
    }
    return !has_number || rank == result->type->rank;
}

static bool match_step(const search *s, const rx_term *term, rx_node *node, const goal *rest) {
    rx_subject room;
    const rx_subject *map = subject_of(s, node, &room);
    if (map->step != term->step)
        return false;
    if (numbers_add_no_axes(term, map->operands, node) &&
        match_operands(s, term, map->operands, rest))
        return true;
    if (!commutes(term->step))
        return false;
    rx_node *swapped[3] = {map->operands[1], map->operands[0]};
    return numbers_add_no_axes(term, swapped, node) && match_operands(s, term, swapped, rest);
}

static bool match_call(const search *s, const rx_term *term, const rx_node *call,
                       const goal *rest) {
    if (call->kind != RX_NODE_OP || call->op != term->op || rx_call_is_open(call))
        return false;
    for (size_t i = term->count; i < call->arg_count; i++)
        if (rx_arg(call, i))
            return false;
    rx_node *args[RX_MAX_TERM_OPERANDS];
    for (size_t i = 0; i < term->count; i++)
        args[i] = rx_arg(call, i);
    return match_operands(s, term, args, rest);
}

bool rx_is_moderate_factor(double factor) {
    return fabs(factor) >= 0x1p-20 && fabs(factor) <= 0x1p20;
}

/* The x of `x * c`, `c * x` or `x / c`, if c can move into `scale`; otherwise NULL. */
static rx_node *take_factor(const rx_node *node, double *scale) {
    rx_node *operands[3];
    rx_scalar_op op = rx_single_step(node, operands);
    int sides = op == RX_SCALAR_MULTIPLY ? 2 : op == RX_SCALAR_DIVIDE;
    for (int side = 0; side < sides; side++) {
        double constant;
        if (!rx_constant_number(operands[1 - side], &constant) ||
            !rx_same_shape(operands[side]->type, node->type))
            continue;
        double product = op == RX_SCALAR_MULTIPLY ? *scale * constant : *scale / constant;
        if (!rx_is_moderate_factor(constant) || !rx_is_moderate_factor(product))
            return NULL;
        *scale = product;
        return operands[side];
    }
    return NULL;
}

static bool is_only_use(const search *s, const rx_node *node) {
    return rx_is_only_use(s->match->uses, s->match->b, node);
}

static bool match_scaled(const search *s, const rx_term *term, rx_node *node, const goal *rest) {
    double before = s->match->scale;
    for (rx_node *inner; is_only_use(s, node) && (inner = take_factor(node, &s->match->scale));)
        node = inner;
    if (match_term(s, term->operands[0], node, rest))
        return true;
    s->match->scale = before;
    return false;
}

static bool match_regrouped(const search *s, const rx_term *term, rx_node *node, const goal *rest) {
    rx_subject room;
    size_t hole;
    rx_node *x = rx_match_regrouped(term->regrouped, subject_of(s, node, &room), &hole);
    return x && fill_hole(s, hole, NULL, x, rest);
}

static bool match_term(const search *s, const rx_term *term, rx_node *node, const goal *rest) {
    if (!node)
        return term->kind == RX_TERM_OPTIONAL && reach(s, rest);
    double number;
    switch (term->kind) {
    case RX_TERM_HOLE:
        return fill_hole(s, term->hole, term->count ? term->operands[0] : NULL, node, rest);
    case RX_TERM_NUMBER:
        return rx_constant_number(node, &number) && number == term->number && reach(s, rest);
    case RX_TERM_STEP:
        return match_step(s, term, node, rest);
    case RX_TERM_CALL:
        return match_call(s, term, rx_resolve(node), rest);
    case RX_TERM_TUPLE:
        node = rx_resolve(node);
        return node->kind == RX_NODE_TUPLE && node->arg_count == term->count &&
               match_operands(s, term, node->args, rest);
    case RX_TERM_CONSTANT:
        return rx_constant_number(node, &number) && match_term(s, term->operands[0], node, rest);
    case RX_TERM_EITHER:
        for (size_t i = 0; i < term->count; i++)
            if (match_term(s, term->operands[i], node, rest))
                return true;
        return false;
    case RX_TERM_OPTIONAL:
        return match_term(s, term->operands[0], node, rest);
    case RX_TERM_ONLY:
        return is_only_use(s, node) && match_term(s, term->operands[0], node, rest);
    case RX_TERM_SCALED:
        return match_scaled(s, term, node, rest);
    case RX_TERM_REGROUPED:
        return match_regrouped(s, term, node, rest);
    }
    return false;
}

bool rx_find_match(rx_match *match, const rx_subject *root) {
    return match_term(&(search){match, root}, match->pattern->root, root->node, NULL);
}
