/* Rewrites as data. A rule is a pattern, a guard and a replacement, in a table beside its pass.
 * docs/patterns.md has the language of patterns, and how to add a rule. */
#ifndef RX_PASSES_RULES_RULES_H
#define RX_PASSES_RULES_RULES_H

#include "passes/toolkit/rewrite.h"

#define RX_MAX_HOLES 16

/* One way in which a node has the form of a rule's pattern. */
typedef struct rx_match {
    rx_builder *b; /* emits before the root */
    const rx_uses *uses;
    const struct rx_rule *rule;
    rx_node *root;
    double scale; /* the product of the constant factors that `scaled` has passed over */

    const struct rx_pattern *pattern;
    rx_node *holes[RX_MAX_HOLES];
} rx_match;

/* What a name of the pattern stands for, perhaps an alias. NULL if it is in an alternative that was
 * not taken, or is an optional argument that is left out. */
rx_node *rx_hole(const rx_match *match, const char *name);
/* The same with aliases looked through, for reading a call's attributes and arguments. */
rx_node *rx_hole_call(const rx_match *match, const char *name);
/* The value of a `constant(name)`. */
double rx_hole_number(const rx_match *match, const char *name);

typedef struct rx_rule {
    const char *pattern;
    /* Each is "name = pattern", and may use those after it. Ends with NULL; NULL for none. */
    const char *const *where;
    /* Emits nothing. If it says no, the matcher looks for another way to match. NULL says yes. */
    bool (*guard)(const rx_match *match);
    /* The replacement is either a formula of the holes, in which each function becomes a map of its
     * own, or what `emit` returns. That is the root itself if it has changed the root in place. */
    const char *becomes;
    rx_node *(*emit)(const rx_match *match);
    int variant;  /* tells apart the rules that share hooks */
    bool repeats; /* it is tried again on its own replacement, which must come to an end */
} rx_rule;

#define RX_WHERE(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A table of rules, in the order in which they are tried. It must be static: its texts are parsed
 * when it is first used, by any thread, and the result is kept as long as the process. */
typedef struct rx_rules {
    const rx_rule *rules;
    size_t count;
    const struct rx_pattern *_Atomic patterns;
    rx_arena arena;
} rx_rules;

#define RX_RULES(table)                                                                            \
    { .rules = (table), .count = RX_COUNT_OF(table) }

/* Replaces each call, in order, by the first rule that it matches, so a rule sees what has become
 * of the calls before. What is replaced stays as dead code. `tables` ends with NULL. */
void rx_apply_rules(rx_module *module, rx_diagnostics *diagnostics, rx_rules *const *tables);

/* Whether a constant factor may move to another place in a product. One far from 1 could overflow
 * or vanish there, although it does not where the program has it. */
bool rx_is_moderate_factor(double factor);

#endif
