/* Gives the syntax trees of a rule their meaning as a pattern. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "ir/expression.h"
#include "ops/registry.h"
#include "ops/toolkit/epilogue.h"
#include "passes/rules/pattern.h"
#include "syntax/syntax.h"

typedef struct reader {
    rx_arena *arena;
    const char *text;
    rx_pattern *pattern;
    const rx_term *definitions[RX_MAX_HOLES]; /* by hole; NULL for one that takes anything */
} reader;

static const struct {
    const char *name;
    rx_term_kind kind;
} words[] = {
    {"constant", RX_TERM_CONSTANT}, {"optional", RX_TERM_OPTIONAL},   {"only", RX_TERM_ONLY},
    {"scaled", RX_TERM_SCALED},     {"regrouped", RX_TERM_REGROUPED},
};

static void expect(const reader *r, bool condition, const char *problem) {
    if (!condition)
        rx_throw(RX_CODE_INTERNAL_ERROR, "in the rule `%s`: %s", r->text, problem);
}

/* `hole_count` if the name is new. */
static size_t find_hole(const rx_pattern *pattern, const char *name) {
    size_t hole = 0;
    while (hole < pattern->hole_count && strcmp(pattern->holes[hole], name) != 0)
        hole++;
    return hole;
}

static size_t hole_named(const reader *r, const char *name) {
    size_t hole = find_hole(r->pattern, name);
    expect(r, hole < RX_MAX_HOLES, "it has too many names");
    if (hole == r->pattern->hole_count)
        r->pattern->holes[r->pattern->hole_count++] = name;
    return hole;
}

static const rx_term *keep(const reader *r, rx_term term) {
    return RX_COPY_ARRAY(r->arena, rx_term, &term, 1);
}

static const rx_term *read_term(const reader *r, const rx_syntax *tree);

static rx_term with_operands(const reader *r, rx_term_kind kind, const rx_syntax *tree) {
    rx_term term = {kind};
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next) {
        expect(r, term.count < RX_MAX_TERM_OPERANDS, "it has too many operands");
        term.operands[term.count++] = read_term(r, operand);
    }
    return term;
}

static const rx_term *read_name(const reader *r, const char *name) {
    if (strcmp(name, "pi") == 0)
        return keep(r, (rx_term){RX_TERM_NUMBER, .number = M_PI});
    size_t hole = hole_named(r, name);
    const rx_term *definition = r->definitions[hole];
    return keep(r, (rx_term){RX_TERM_HOLE, .hole = hole, .operands = {definition},
                             .count = definition != NULL});
}

/* Without the short names of formulas: here `min` and `max` are the reductions. */
static rx_scalar_op function_named(const char *name) {
    rx_scalar_op op = 0;
    while (op < RX_SCALAR_COUNT && strcmp(rx_scalar_infos[op].name, name) != 0)
        op++;
    return op;
}

static const rx_term *read_call(const reader *r, const rx_syntax *tree) {
    rx_term term = with_operands(r, RX_TERM_TUPLE, tree);
    if (strcmp(tree->name, "tuple") == 0)
        return keep(r, term);
    for (size_t i = 0; i < RX_COUNT_OF(words); i++) {
        if (strcmp(tree->name, words[i].name) != 0)
            continue;
        expect(r, term.count == 1, "a word takes one operand");
        term.kind = words[i].kind;
        if (term.kind == RX_TERM_REGROUPED)
            term.regrouped = rx_regroup(r->arena, term.operands[0]);
        return keep(r, term);
    }
    term.kind = RX_TERM_STEP;
    term.step = function_named(tree->name);
    if (term.step != RX_SCALAR_COUNT) {
        expect(r, (int)term.count == rx_scalar_infos[term.step].operand_count,
               "a function has the wrong number of operands");
        return keep(r, term);
    }
    term.kind = RX_TERM_CALL;
    term.op = rx_find_op(tree->name);
    term.op = term.op ? term.op : rx_find_fused_op(tree->name);
    expect(r, term.op != NULL, "it calls something that is no function, operator or word");
    expect(r, term.op->role != RX_ROLE_MAP, "a map is written as its function");
    return keep(r, term);
}

static const rx_term *read_chain(const reader *r, const rx_syntax *tree) {
    if (tree->first->next->infix == RX_INFIX_OR)
        return keep(r, with_operands(r, RX_TERM_EITHER, tree));
    const rx_term *left = read_term(r, tree->first);
    for (const rx_syntax *operand = tree->first->next; operand; operand = operand->next) {
        const rx_term *right = read_term(r, operand);
        left = keep(r, (rx_term){RX_TERM_STEP, .step = rx_scalar_op_of(operand->infix),
                                 .operands = {left, right}, .count = 2});
    }
    return left;
}

static const rx_term *read_term(const reader *r, const rx_syntax *tree) {
    switch (tree->kind) {
    case RX_SYNTAX_INTEGER:
        return keep(r, (rx_term){RX_TERM_NUMBER, .number = (double)tree->integer});
    case RX_SYNTAX_REAL:
        return keep(r, (rx_term){RX_TERM_NUMBER, .number = tree->real});
    case RX_SYNTAX_NAME:
        return read_name(r, tree->name);
    case RX_SYNTAX_CALL:
        return read_call(r, tree);
    case RX_SYNTAX_CHAIN:
        return read_chain(r, tree);
    default:
        expect(r, tree->kind == RX_SYNTAX_NEGATIVE, "patterns have no `not` and no indices");
        rx_term negative = with_operands(r, RX_TERM_STEP, tree);
        negative.step = RX_SCALAR_NEGATIVE;
        return keep(r, negative);
    }
}

static const rx_term *read_text(reader *r, const char *text) {
    r->text = text;
    return read_term(r, rx_parse_trusted(r->arena, text));
}

/* From the last to the first, so that each finds those that it uses. */
static void read_definitions(reader *r, const char *const *where) {
    if (!where || !*where)
        return;
    read_definitions(r, where + 1);
    r->text = *where;
    const char *equals = strstr(*where, " = ");
    expect(r, equals != NULL, "`name = pattern` is expected");
    const char *name = rx_string_copy(r->arena, *where, (size_t)(equals - *where));
    const rx_term *definition = read_text(r, equals + strlen(" = "));
    expect(r, find_hole(r->pattern, name) == r->pattern->hole_count,
           "a name must be used above its definition, and defined once");
    r->definitions[hole_named(r, name)] = definition;
}

static bool can_be_emitted(const rx_term *term) {
    bool can =
        term->kind == RX_TERM_CALL || (term->kind == RX_TERM_STEP && term->step != RX_SCALAR_CAST);
    for (size_t i = 0; can && i < term->count; i++)
        can = can_be_emitted(term->operands[i]);
    return can || term->kind == RX_TERM_HOLE || term->kind == RX_TERM_NUMBER;
}

static rx_step_set steps_at_root(const rx_term *term) {
    rx_step_set steps = 0;
    switch (term->kind) {
    case RX_TERM_STEP:
        return RX_STEP_BIT(term->step);
    case RX_TERM_CALL:
        return RX_STEP_BIT(RX_SCALAR_COUNT);
    case RX_TERM_REGROUPED:
        return RX_REGROUPED_STEPS;
    case RX_TERM_EITHER:
        for (size_t i = 0; i < term->count; i++)
            steps |= steps_at_root(term->operands[i]);
        return steps;
    default:
        return term->kind == RX_TERM_HOLE && term->count ? steps_at_root(term->operands[0])
                                                         : RX_ALL_STEPS;
    }
}

static void read_rule(rx_arena *arena, const rx_rule *rule, rx_pattern *out) {
    reader r = {arena, .pattern = out};
    out->rule = rule;
    read_definitions(&r, rule->where);
    out->root = read_text(&r, rule->pattern);
    out->root_steps = steps_at_root(out->root);
    expect(&r, !rule->becomes != !rule->emit, "it needs either `becomes` or `emit`");
    if (!rule->becomes)
        return;
    size_t hole_count = out->hole_count;
    out->becomes = read_text(&r, rule->becomes);
    expect(&r, out->hole_count == hole_count && can_be_emitted(out->becomes),
           "a replacement has only the pattern's names, numbers, functions and operators");
}

static void read_table(void *argument) {
    rx_rules *table = argument;
    rx_pattern *patterns = RX_NEW_ARRAY(&table->arena, rx_pattern, table->count);
    for (size_t i = 0; i < table->count; i++)
        read_rule(&table->arena, &table->rules[i], &patterns[i]);
    table->patterns = patterns;
}

/* Reading can throw, for want of memory, which rules out pthread_once. */
const rx_pattern *rx_patterns_of(rx_rules *table) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (table->patterns)
        return table->patterns;
    rx_failure failure;
    pthread_mutex_lock(&lock);
    bool is_read = table->patterns || rx_guard(read_table, table, &failure);
    if (!is_read)
        rx_arena_free(&table->arena);
    pthread_mutex_unlock(&lock);
    if (!is_read)
        rx_rethrow(&failure);
    return table->patterns;
}
