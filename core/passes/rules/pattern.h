/* A rule's texts as trees, which parse.c makes and match.c follows. */
#ifndef RX_PASSES_RULES_PATTERN_H
#define RX_PASSES_RULES_PATTERN_H

#include "passes/rules/rules.h"

#define RX_MAX_TERM_OPERANDS 8

typedef enum rx_term_kind {
    RX_TERM_HOLE, /* with one operand if the rule's `where` defines it */
    RX_TERM_NUMBER,
    RX_TERM_STEP, /* a map of one scalar function */
    RX_TERM_CALL,
    RX_TERM_TUPLE,
    RX_TERM_EITHER, /* `or` */
    /* The words of the language, each with one operand. */
    RX_TERM_CONSTANT,
    RX_TERM_OPTIONAL,
    RX_TERM_ONLY,
    RX_TERM_SCALED,
    RX_TERM_REGROUPED,
} rx_term_kind;

typedef struct rx_term {
    rx_term_kind kind;
    union {
        size_t hole;
        double number;
        rx_scalar_op step;
        const rx_op *op;
        const struct rx_regrouped *regrouped;
    };
    const struct rx_term *operands[RX_MAX_TERM_OPERANDS];
    size_t count;
} rx_term;

/* A bit for each `step` that an rx_subject can have. */
typedef uint64_t rx_step_set;
_Static_assert(RX_SCALAR_COUNT < 64, "rx_step_set needs more bits");
#define RX_STEP_BIT(step) ((rx_step_set)1 << (step))
#define RX_ALL_STEPS (RX_STEP_BIT(RX_SCALAR_COUNT) * 2 - 1)
#define RX_REGROUPED_STEPS                                                                         \
    (RX_STEP_BIT(RX_SCALAR_ADD) | RX_STEP_BIT(RX_SCALAR_MULTIPLY) | RX_STEP_BIT(RX_SCALAR_DIVIDE))

typedef struct rx_pattern {
    const rx_rule *rule;
    const rx_term *root;
    rx_step_set root_steps; /* rules out most nodes without a search */
    const rx_term *becomes; /* NULL for a rule that emits */
    const char *holes[RX_MAX_HOLES];
    size_t hole_count;
} rx_pattern;

/* One for each rule. Throws an internal error if a text is wrong. */
const rx_pattern *rx_patterns_of(rx_rules *table);

/* A node with what a pattern asks of it first, worked out once for all the rules. */
typedef struct rx_subject {
    rx_node *node;
    rx_scalar_op step; /* RX_SCALAR_COUNT unless it is a map of one step */
    rx_node *operands[3];
} rx_subject;

/* Whether the pattern of `match`, whose holes must be empty, fits `root` in a way that the guard
 * accepts. If not, the holes are empty again. */
bool rx_find_match(rx_match *match, const rx_subject *root);

/* `term` must be arithmetic on one hole and on one scalar function of such arithmetic. */
const struct rx_regrouped *rx_regroup(rx_arena *arena, const rx_term *term);
/* What the hole is if `root` computes the same in any order and grouping; otherwise NULL. */
rx_node *rx_match_regrouped(const struct rx_regrouped *wanted, const rx_subject *root,
                            size_t *out_hole);

#endif
