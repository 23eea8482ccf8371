#include "passes/rules/rules.h"

#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/rules/pattern.h"
#include "passes/toolkit/maps.h"

rx_node *rx_hole(const rx_match *match, const char *name) {
    for (size_t i = 0; i < match->pattern->hole_count; i++)
        if (*match->pattern->holes[i] == *name && strcmp(match->pattern->holes[i], name) == 0)
            return match->holes[i];
    rx_throw(RX_CODE_INTERNAL_ERROR, "the pattern `%s` has no `%s`", match->rule->pattern, name);
}

rx_node *rx_hole_call(const rx_match *match, const char *name) {
    const rx_node *node = rx_hole(match, name);
    return node ? rx_resolve(node) : NULL;
}

double rx_hole_number(const rx_match *match, const char *name) {
    const rx_node *node = rx_hole(match, name);
    double number;
    RX_ASSERT(node && rx_constant_number(node, &number));
    return number;
}

/* An operand that stands twice, as in x * x, is read once. */
static rx_node *emit_step(rx_builder *b, rx_scalar_op op, rx_nodes operands) {
    if (operands.count != 2 || operands.items[0] != operands.items[1])
        return rx_map_step(b, op, RX_DTYPE_UNKNOWN, operands);
    return rx_map_of_step(b, (rx_scalar_step){op, .operands = {0, 0}}, RX_ARGS(operands.items[0]));
}

/* Maps stay single steps, so that later rules can match them. */
static rx_node *emit_term(const rx_match *match, const rx_term *term) {
    if (term->kind == RX_TERM_HOLE)
        return match->holes[term->hole];
    if (term->kind == RX_TERM_NUMBER)
        return rx_scalar(match->b, match->root->type->dtype, term->number);
    rx_node *operands[RX_MAX_TERM_OPERANDS];
    for (size_t i = 0; i < term->count; i++)
        operands[i] = emit_term(match, term->operands[i]);
    rx_nodes args = {operands, term->count};
    if (term->kind == RX_TERM_CALL)
        return rx_build_op(match->b, term->op, (rx_call_parts){args, RX_NO_ATTRS});
    return emit_step(match->b, term->step, args);
}

static rx_subject subject_of(rx_node *node) {
    rx_subject subject = {node};
    subject.step = rx_single_step(node, subject.operands);
    return subject;
}

static rx_node *emit_replacement(const rx_match *match) {
    return match->rule->emit ? match->rule->emit(match) : emit_term(match, match->pattern->becomes);
}

static rx_node *repeat_rule(const rx_match *first, rx_node *node) {
    for (;;) {
        rx_match again = {first->b, first->uses, first->rule, node, 1, first->pattern};
        rx_subject subject = subject_of(node);
        if (!rx_find_match(&again, &subject))
            return node;
        node = emit_replacement(&again);
    }
}

typedef struct application {
    rx_uses uses;
    /* By a subject's step: the patterns that it could match, in the order of their rules. */
    RX_VECTOR(const rx_pattern *) candidates[RX_SCALAR_COUNT + 1];
} application;

static void replace_root(rx_match *match) {
    rx_node *replacement = emit_replacement(match);
    if (match->rule->repeats)
        replacement = repeat_rule(match, replacement);
    if (replacement != match->root)
        rx_replace_node(match->b, match->root, replacement);
}

static void apply_to_node(rx_builder *b, void *argument, rx_node *node) {
    const application *work = argument;
    rx_subject subject = subject_of(node);
    rx_match match = {b, &work->uses, .root = node, .scale = 1};
    for (size_t i = 0; i < work->candidates[subject.step].count; i++) {
        match.pattern = work->candidates[subject.step].items[i];
        match.rule = match.pattern->rule;
        if (rx_find_match(&match, &subject)) {
            replace_root(&match);
            return;
        }
    }
}

static void add_candidate(rx_arena *arena, application *work, const rx_pattern *pattern) {
    for (rx_step_set left = pattern->root_steps; left; left &= left - 1)
        RX_PUSH(arena, &work->candidates[__builtin_ctzll(left)], pattern);
}

void rx_apply_rules(rx_module *module, rx_diagnostics *diagnostics, rx_rules *const *tables) {
    application work = {rx_count_uses(module)};
    for (; *tables; tables++)
        for (size_t i = 0; i < (*tables)->count; i++)
            add_candidate(module->arena, &work, &rx_patterns_of(*tables)[i]);
    rx_rewrite_calls(module, diagnostics, apply_to_node, &work);
}
