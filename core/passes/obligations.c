#include "passes/obligations.h"

#include "ir/match.h"

/* Calls in a chain of functions can double the list at each level. */
#define MOST_RESTATED 4096

/* What a symbol that no parameter binds stands for. */
typedef struct meaning {
    const rx_dim *value; /* NULL where it depends on data */
    bool uncertain;
} meaning;

typedef struct gatherer {
    rx_module *module;
    rx_table by_function;
    int depth;
} gatherer;

typedef struct place {
    rx_obligations *own;
    const rx_cond *path;
    bool always_reached;
} place;

typedef struct restatement {
    const rx_obligations *own;
    bool *uncertain;
} restatement;

static const rx_dim *meaning_of(const void *argument, const rx_dim *symbol) {
    const restatement *work = argument;
    const meaning *known = rx_table_get_address(&work->own->symbols, symbol);
    *work->uncertain |= known && known->uncertain;
    return known ? known->value : symbol;
}

const rx_dim *rx_restate(const rx_obligations *own, const rx_dim *dim, bool *out_uncertain) {
    return own->symbols.count
               ? rx_dim_substitute(dim, meaning_of, &(restatement){own, out_uncertain})
               : dim;
}

static void add(rx_arena *arena, const place *at, rx_obligation obligation) {
    obligation.check.condition =
        rx_restate(at->own, obligation.check.condition, &obligation.uncertain);
    const rx_cond *inner_path = rx_restate(at->own, obligation.path, &obligation.uncertain);
    if (!obligation.check.condition)
        return;
    obligation.path = inner_path ? rx_cond_and(at->path, inner_path) : at->path;
    obligation.always_reached &= at->always_reached;
    const rx_cond *whole = rx_cond_or(rx_cond_not(obligation.path), obligation.check.condition);
    if (rx_cond_is_true(whole) || rx_table_get_address(&at->own->listed, whole))
        return;
    rx_table_set_address(&at->own->listed, arena, whole, whole);
    RX_PUSH(arena, &at->own->list, obligation);
}

/* The dimension of `actual` in the place where `symbol` stands in `pattern`, or NULL. */
static const rx_dim *counterpart(const rx_type *pattern, const rx_type *actual,
                                 const rx_dim *symbol) {
    if (pattern->kind != actual->kind || pattern->rank != actual->rank ||
        pattern->field_count != actual->field_count)
        return NULL;
    const rx_dim *found = NULL;
    for (size_t i = 0; pattern->kind == RX_TYPE_TUPLE && !found && i < pattern->field_count; i++)
        found = counterpart(pattern->fields[i], actual->fields[i], symbol);
    for (int axis = 0; !found && axis < pattern->rank; axis++)
        found = pattern->shape[axis] == symbol ? actual->shape[axis] : NULL;
    if (pattern->kind == RX_TYPE_PRIM && pattern->values && pattern->values[0] == symbol &&
        actual->values)
        found = actual->values[0];
    return found;
}

/* NULL where the condition of a branch depends on data. */
static const rx_cond *condition_of(const rx_obligations *own, const rx_node *branch) {
    const rx_dim *const *values = branch->args[0]->type->values;
    bool uncertain = false;
    const rx_cond *condition =
        values ? rx_restate(own, rx_cond_not(rx_cond_eq_int(values[0], 0)), &uncertain) : NULL;
    return uncertain ? NULL : condition;
}

static meaning meaning_after_branch(const rx_obligations *own, const rx_node *node,
                                    const rx_dim *symbol) {
    const rx_cond *condition = condition_of(own, node);
    const rx_dim *sides[2];
    bool uncertain = false;
    for (int k = 0; k < 2; k++) {
        sides[k] = counterpart(node->type, node->blocks[k]->result->type, symbol);
        /* The two branches may each have bound one name, and only the later meaning is kept. */
        rx_dim_list inside = {0};
        if (sides[k])
            rx_dim_collect_symbols(sides[k], symbol->table->arena, &inside);
        for (size_t i = 0; i < inside.count; i++)
            uncertain |= rx_table_get_address(&own->symbols, inside.items[i]) != NULL;
    }
    if (!condition || !sides[0] || !sides[1] || uncertain)
        return (meaning){symbol, true};
    return (meaning){rx_dim_select(condition, sides[0], sides[1])};
}

static void note_symbols(rx_arena *arena, rx_obligations *own, const rx_node *node) {
    for (size_t i = 0; i < node->define_count; i++) {
        const rx_dim *symbol = node->defines[i];
        const rx_dim *cast_from = node->kind == RX_NODE_MATCH_CAST
                                      ? counterpart(node->type, node->args[0]->type, symbol)
                                      : NULL;
        meaning found = {symbol, true};
        if (cast_from) {
            found.uncertain = false;
            found.value = rx_restate(own, cast_from, &found.uncertain);
        } else if (node->kind == RX_NODE_IF) {
            found = meaning_after_branch(own, node, symbol);
        } else if (node->kind == RX_NODE_OP && !rx_call_is_open(node)) {
            found.value = NULL;
        }
        rx_table_set_address(&own->symbols, arena, symbol,
                             RX_COPY_ARRAY(arena, meaning, &found, 1));
    }
}

static void gather(gatherer *g, rx_obligations *own);

/* Where a call gives no value for a symbol of the callee, the symbol stays, as an uncertain one. */
typedef struct arguments {
    const rx_match *match;
    rx_arena *arena;
    rx_table *stand_ins;
    bool *uncertain;
} arguments;

static const rx_dim *argument_for(const void *argument, const rx_dim *symbol) {
    const arguments *given = argument;
    const rx_dim *value = rx_table_get_address(&given->match->solved, symbol);
    if (value)
        return value;
    *given->uncertain = true;
    if (!rx_table_get_address(given->stand_ins, symbol))
        rx_table_set_address(given->stand_ins, given->arena, symbol,
                             rx_dim_fresh(symbol->table, symbol->flags));
    return rx_table_get_address(given->stand_ins, symbol);
}

static void note_recursion(rx_arena *arena, const place *at, rx_obligations *callee,
                           const rx_match *match) {
    const rx_node_list *params = &callee->function->body.params;
    callee->reentered = true;
    for (size_t i = 0; i < params->count; i++) {
        for (size_t k = 0; k < params->items[i]->define_count; k++) {
            const rx_dim *symbol = params->items[i]->defines[k];
            if (callee != at->own || rx_table_get_address(&match->solved, symbol) != symbol)
                rx_table_set_address(&callee->varying, arena, symbol, symbol);
        }
    }
}

static void restate_call(gatherer *g, const place *at, const rx_node *call,
                         const rx_function *function) {
    rx_arena *arena = g->module->arena;
    rx_obligations *callee = rx_table_get_address(&g->by_function, function);
    if (callee->state == RX_NOT_GATHERED && g->depth >= RX_MAX_NESTING)
        return;
    callee->calls++;
    gather(g, callee);
    rx_match match = {.b = &(rx_builder){.arena = arena}, .of_callee = true};
    for (size_t i = 1; i < call->arg_count; i++)
        rx_match_solve(&match, call->args[i]->type, function->type->fields[i - 1]);
    if (callee->state == RX_GATHERING) {
        note_recursion(arena, at, callee, &match);
        return;
    }
    rx_table stand_ins = {0};
    at->own->incomplete |= callee->incomplete;
    for (size_t i = 0; i < callee->list.count && !at->own->incomplete; i++) {
        rx_obligation restated = callee->list.items[i];
        /* What recurs is no truer for the values of the first call than for any others. */
        arguments given = {restated.recurs ? &(rx_match){0} : &match, arena, &stand_ins,
                           &restated.uncertain};
        restated.check.condition =
            rx_dim_substitute(restated.check.condition, argument_for, &given);
        restated.path = rx_dim_substitute(restated.path, argument_for, &given);
        restated.check.message =
            rx_format(arena, "in `%s`, %.1000s", function->name, restated.check.message);
        restated.origin = call->origin;
        add(arena, at, restated);
        at->own->incomplete |= at->own->list.count > MOST_RESTATED;
    }
}

static void gather_block(gatherer *g, const place *at, const rx_block *block) {
    rx_arena *arena = g->module->arena;
    const rx_cond *yes = rx_dim_int(&g->module->dims, 1);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (node->kind == RX_NODE_CHECK)
            add(arena, at, (rx_obligation){node->check, yes, node->origin, true});
        if (node->kind == RX_NODE_CALL && rx_resolve(node->args[0])->kind == RX_NODE_GLOBAL)
            restate_call(g, at, node, rx_resolve(node->args[0])->function);
        const rx_cond *condition = node->kind == RX_NODE_IF ? condition_of(at->own, node) : NULL;
        for (size_t k = 0; k < rx_block_count(node); k++) {
            const rx_cond *taken = !condition ? yes : k == 0 ? condition : rx_cond_not(condition);
            for (size_t p = 0; p < node->blocks[k]->params.count; p++)
                note_symbols(arena, at->own, node->blocks[k]->params.items[p]);
            g->depth++;
            gather_block(g, &(place){at->own, rx_cond_and(at->path, taken), false},
                         node->blocks[k]);
            g->depth--;
        }
        note_symbols(arena, at->own, node);
    }
}

static void mark_recurring(rx_arena *arena, rx_obligations *own) {
    for (size_t i = 0; i < own->list.count; i++) {
        rx_obligation *obligation = &own->list.items[i];
        rx_dim_list symbols = {0};
        rx_dim_collect_symbols(obligation->check.condition, arena, &symbols);
        rx_dim_collect_symbols(obligation->path, arena, &symbols);
        for (size_t k = 0; k < symbols.count; k++)
            obligation->recurs |= rx_table_get_address(&own->varying, symbols.items[k]) != NULL;
    }
}

static void gather(gatherer *g, rx_obligations *own) {
    if (own->state != RX_NOT_GATHERED)
        return;
    own->state = RX_GATHERING;
    g->depth++;
    gather_block(g, &(place){own, rx_dim_int(&g->module->dims, 1), true}, &own->function->body);
    g->depth--;
    if (own->reentered)
        mark_recurring(g->module->arena, own);
    own->state = RX_GATHERED;
}

static void count_function_uses(void *argument, rx_node *node) {
    const gatherer *g = argument;
    for (size_t i = 0; node->kind != RX_NODE_ALIAS && i < node->arg_count; i++) {
        const rx_node *used = rx_resolve(node->args[i]);
        if (used->kind == RX_NODE_GLOBAL)
            ((rx_obligations *)rx_table_get_address(&g->by_function, used->function))->uses++;
    }
}

rx_obligations *rx_gather_obligations(rx_module *module) {
    gatherer g = {module};
    size_t count = module->functions.count;
    rx_obligations *all = RX_NEW_ARRAY(module->arena, rx_obligations, count);
    for (size_t i = 0; i < count; i++) {
        all[i].function = module->functions.items[i];
        rx_table_set_address(&g.by_function, module->arena, all[i].function, &all[i]);
    }
    rx_walk_module(module, count_function_uses, &g);
    for (size_t i = 0; i < count; i++)
        gather(&g, &all[i]);
    for (size_t i = 0; i < count; i++)
        all[i].restated = all[i].calls > 0 && all[i].calls == all[i].uses && !all[i].reentered;
    return all;
}
