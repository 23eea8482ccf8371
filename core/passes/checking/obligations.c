#include "passes/checking/obligations.h"

#include "ir/match.h"
#include "passes/checking/gaps.h"
#include "passes/checking/loop_needs.h"
#include "passes/checking/provenance.h"
#include "passes/toolkit/rewrite.h"

/* Calls in a chain of functions can double the list at each level. */
#define MOST_RESTATED 4096

/* What a symbol that no parameter binds stands for. */
typedef struct meaning {
    const rx_dim *value;
    rx_doubt doubt;
} meaning;

typedef struct gatherer {
    rx_module *module;
    rx_table by_function;
    rx_table nonzero_divisors;
    const rx_provenance *provenance; /* NULL until it is asked for */
    int depth;
    rx_budget budget_for_loops;
    const bool *needed; /* by node id */
} gatherer;

typedef struct place {
    rx_obligations *own;
    const rx_cond *path;
    /* With the conditions that are in doubt, which would keep an example from being found. */
    const rx_cond *whole_path;
    bool always_reached;
    const rx_node *loop; /* the innermost around it, or NULL */
} place;

typedef struct restatement {
    const rx_obligations *own;
    rx_doubt *doubt;
} restatement;

static void raise_doubt(rx_doubt *doubt, rx_doubt least) {
    *doubt = *doubt < least ? least : *doubt;
}

static const rx_dim *meaning_of(const void *argument, const rx_dim *symbol) {
    const restatement *work = argument;
    const meaning *known = rx_table_get_address(&work->own->symbols, symbol);
    raise_doubt(work->doubt, known ? known->doubt : RX_CERTAIN);
    return known ? known->value : symbol;
}

const rx_dim *rx_restate(const rx_obligations *own, const rx_dim *dim, rx_doubt *doubt) {
    return own->symbols.count ? rx_dim_substitute(dim, meaning_of, &(restatement){own, doubt})
                              : dim;
}

/* Such as a token id against the vocabulary, which is no matter of shape. */
static bool is_about_contents(const rx_obligation *obligation) {
    return obligation->doubt == RX_OF_DATA &&
           obligation->check.code == RX_CODE_INDEX_OUT_OF_RANGE &&
           (obligation->check.condition->flags & RX_SYMBOL_SIGNED);
}

static void add(rx_arena *arena, const place *at, rx_obligation obligation) {
    obligation.check.condition = rx_restate(at->own, obligation.check.condition, &obligation.doubt);
    const rx_cond *inner_path = rx_restate(at->own, obligation.path, &obligation.doubt);
    obligation.path = rx_cond_and(obligation.doubt ? at->whole_path : at->path, inner_path);
    obligation.always_reached &= at->always_reached;
    const rx_cond *whole = rx_cond_or(rx_cond_not(obligation.path), obligation.check.condition);
    bool is_gap = obligation.check.code == RX_CODE_UNCHECKED;
    if (rx_cond_is_true(whole) || is_about_contents(&obligation) ||
        (!is_gap && rx_table_get_address(&at->own->listed, whole)))
        return;
    if (!is_gap)
        rx_table_set_address(&at->own->listed, arena, whole, whole);
    RX_PUSH(arena, &at->own->list, obligation);
}

static void add_check(const gatherer *g, const place *at, const rx_node *node, rx_check check) {
    add(g->module->arena, at,
        (rx_obligation){check, rx_dim_int(&g->module->dims, 1), node->origin, true});
}

static void add_gap(const gatherer *g, const place *at, const rx_node *node, const char *reason) {
    add_check(g, at, node, (rx_check){rx_dim_int(&g->module->dims, 0), RX_CODE_UNCHECKED, reason});
}

/* The prover claims nothing of sizes at which a dimension divides by zero, but a run fails there.
 */
static void add_divisors(gatherer *g, const place *at, const rx_node *node, const rx_dim *dim) {
    const rx_cond *safe = rx_divisors_are_nonzero(&g->nonzero_divisors, dim);
    if (!rx_cond_is_true(safe))
        add_check(g, at, node,
                  (rx_check){safe, RX_CODE_DIVISION_BY_ZERO, "a dimension is divided by zero"});
}

static void add_divisors_of_type(gatherer *g, const place *at, const rx_node *node,
                                 const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        add_divisors_of_type(g, at, node, type->fields[i]);
    for (int axis = 0; axis < type->rank; axis++)
        add_divisors(g, at, node, type->shape[axis]);
    for (size_t i = 0; i < rx_value_count(type); i++)
        add_divisors(g, at, node, type->values[i]);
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

/* NULL where nothing is known of the condition of a branch. */
static const rx_cond *condition_of(const rx_obligations *own, const rx_node *branch,
                                   rx_doubt *doubt) {
    const rx_dim *const *values = branch->args[0]->type->values;
    return values ? rx_restate(own, rx_cond_not(rx_cond_eq_int(values[0], 0)), doubt) : NULL;
}

static meaning meaning_after_branch(const rx_obligations *own, const rx_node *node,
                                    const rx_dim *symbol) {
    rx_doubt doubt = RX_CERTAIN;
    const rx_cond *condition = condition_of(own, node, &doubt);
    const rx_dim *sides[2];
    bool uncertain = doubt != RX_CERTAIN;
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
        return (meaning){symbol, RX_UNCERTAIN};
    return (meaning){rx_dim_select(condition, sides[0], sides[1])};
}

static void note_symbols(rx_arena *arena, rx_obligations *own, const rx_node *node) {
    for (size_t i = 0; i < node->define_count; i++) {
        const rx_dim *symbol = node->defines[i];
        const rx_dim *cast_from = node->kind == RX_NODE_MATCH_CAST
                                      ? counterpart(node->type, node->args[0]->type, symbol)
                                      : NULL;
        meaning found = {symbol, RX_UNCERTAIN};
        if (cast_from) {
            found.doubt = RX_CERTAIN;
            found.value = rx_restate(own, cast_from, &found.doubt);
        } else if (node->kind == RX_NODE_IF) {
            found = meaning_after_branch(own, node, symbol);
        } else if (node->kind == RX_NODE_OP && !rx_call_is_open(node)) {
            found.doubt = RX_OF_DATA;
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
    rx_doubt *doubt;
} arguments;

static const rx_dim *argument_for(const void *argument, const rx_dim *symbol) {
    const arguments *given = argument;
    const rx_dim *value = rx_table_get_address(&given->match->solved, symbol);
    if (value)
        return value;
    raise_doubt(given->doubt, RX_UNCERTAIN);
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

/* Whether the argument for `param` has elements that follow from no shape or constant alone. */
static bool is_given_contents(gatherer *g, const rx_function *function, const rx_node *param,
                              rx_nodes args) {
    if (!g->provenance)
        g->provenance = rx_trace_provenance(g->module);
    for (size_t i = 0; i < args.count && i < function->body.params.count; i++) {
        const rx_node *arg = args.items[i];
        bool is_stand_in = arg->kind == RX_NODE_GET && arg->arg_count == 0;
        if (function->body.params.items[i] == param)
            return !is_stand_in && g->provenance[arg->id] == RX_FROM_CONTENTS;
    }
    return false;
}

static void restate_call(gatherer *g, const place *at, const rx_node *call,
                         const rx_function *function) {
    rx_arena *arena = g->module->arena;
    rx_obligations *callee = rx_table_get_address(&g->by_function, function);
    if (callee->state == RX_NOT_GATHERED && g->depth >= RX_MAX_NESTING) {
        add_gap(g, at, call, "the calls nest too deeply to be followed");
        return;
    }
    callee->calls++;
    gather(g, callee);
    rx_match match = {.b = &(rx_builder){.arena = arena}, .of_callee = true};
    rx_nodes args = rx_passed_arguments(arena, call);
    for (size_t i = 0; i < args.count && i < function->type->field_count; i++)
        rx_match_solve(&match, args.items[i]->type, function->type->fields[i]);
    if (callee->state == RX_GATHERING) {
        note_recursion(arena, at, callee, &match);
        return;
    }
    rx_table stand_ins = {0};
    at->own->incomplete |= callee->incomplete;
    for (size_t i = 0; i < callee->list.count && !at->own->incomplete; i++) {
        rx_obligation restated = callee->list.items[i];
        if (restated.contents_of && is_given_contents(g, function, restated.contents_of, args))
            continue;
        restated.contents_of = NULL;
        /* What recurs is no truer for the values of the first call than for any others. */
        arguments given = {restated.recurs ? &(rx_match){0} : &match, arena, &stand_ins,
                           &restated.doubt};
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

static void gather_block(gatherer *g, const place *at, const rx_block *block);

static void gather_inner_blocks(gatherer *g, const place *at, const rx_node *node) {
    rx_doubt doubt = RX_CERTAIN;
    const rx_cond *condition =
        node->kind == RX_NODE_IF ? condition_of(at->own, node, &doubt) : NULL;
    for (size_t k = 0; k < rx_block_count(node); k++) {
        place inside = {at->own, at->path, at->whole_path,
                        .loop = node->kind == RX_NODE_LOOP ? node : at->loop};
        if (condition) {
            const rx_cond *taken = k == 0 ? condition : rx_cond_not(condition);
            inside.path = doubt ? at->path : rx_cond_and(at->path, taken);
            inside.whole_path = rx_cond_and(at->whole_path, taken);
        }
        for (size_t p = 0; p < node->blocks[k]->params.count; p++)
            note_symbols(g->module->arena, at->own, node->blocks[k]->params.items[p]);
        g->depth++;
        gather_block(g, &inside, node->blocks[k]);
        g->depth--;
    }
}

static void gather_indices(gatherer *g, const place *at, const rx_node *call) {
    const rx_unbounded_indices *use = rx_table_get_address(&g->module->unbounded_indices, call);
    for (; use; use = use->next) {
        if (g->provenance[use->indices->id] != RX_FROM_SHAPES)
            continue;
        rx_check check = rx_check_of_indices(call, use, at->loop);
        add(g->module->arena, at,
            (rx_obligation){check, rx_dim_int(&g->module->dims, 1), call->origin,
                            .doubt = RX_UNCERTAIN});
    }
}

/* Other nodes only hand on the dimensions that they were given. */
static bool computes_dimensions(const rx_node *node) {
    return node->kind != RX_NODE_ALIAS && node->kind != RX_NODE_TUPLE && node->kind != RX_NODE_GET;
}

static void gather_block(gatherer *g, const place *at, const rx_block *block) {
    rx_arena *arena = g->module->arena;
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (node->kind == RX_NODE_CHECK) {
            add_divisors(g, at, node, node->check.condition);
            add_check(g, at, node, node->check);
            continue;
        }
        /* The edits of a long sequence stay as such calls, which no run makes. */
        bool is_idle = node->kind == RX_NODE_OP && (node->op->flags & RX_OP_AWAITS_VALUES) &&
                       !g->needed[node->id];
        const char *gap = is_idle ? NULL : rx_gap_at(arena, node);
        if (gap)
            add_gap(g, at, node, gap);
        if (node->kind == RX_NODE_OP && g->provenance)
            gather_indices(g, at, node);
        bool calls = node->kind == RX_NODE_CALL ||
                     (node->kind == RX_NODE_OP && (node->op->flags & RX_OP_CALLS_LOOPS));
        if (calls && rx_resolve(node->args[0])->kind == RX_NODE_GLOBAL)
            restate_call(g, at, node, rx_resolve(node->args[0])->function);
        gather_inner_blocks(g, at, node);
        note_symbols(arena, at->own, node);
        if (computes_dimensions(node))
            add_divisors_of_type(g, at, node, node->type);
    }
}

static void gather_loop_needs(gatherer *g, const place *at) {
    const rx_function *function = at->own->function;
    rx_loop_needs needs = rx_needs_of_loops(&g->module->dims, function, &g->budget_for_loops);
    for (size_t i = 0; i < needs.count; i++) {
        const rx_loop_need *need = &needs.items[i];
        add(g->module->arena, at,
            (rx_obligation){need->check, need->path, function->origin, rx_cond_is_true(need->path),
                            .contents_of = need->contents_of});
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
    const rx_cond *always = rx_dim_int(&g->module->dims, 1);
    place start = {own, always, always, true};
    gather_block(g, &start, &own->function->body);
    if (own->function->loops && own->function->body.result)
        gather_loop_needs(g, &start);
    g->depth--;
    if (own->reentered)
        mark_recurring(g->module->arena, own);
    own->state = RX_GATHERED;
}

static void count_function_uses(void *argument, rx_node *node) {
    const gatherer *g = argument;
    for (size_t i = 0; node->kind != RX_NODE_ALIAS && i < node->arg_count; i++) {
        const rx_node *used = rx_resolve(node->args[i]);
        if (used->kind != RX_NODE_GLOBAL)
            continue;
        rx_obligations *callee = rx_table_get_address(&g->by_function, used->function);
        callee->uses++;
    }
}

rx_obligations *rx_gather_obligations(rx_module *module) {
    gatherer g = {module, .needed = rx_needed_nodes(module),
                  .budget_for_loops = {RX_MAX_MODULE_PROOF_STEPS}};
    if (module->unbounded_indices.count > 0)
        g.provenance = rx_trace_provenance(module);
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
