#include "passes/rows/independence.h"

#include "dim/prover/prove.h"
#include "dim/terms.h"
#include "ir/scope.h"
#include "passes/toolkit/copy.h"

#define DEEPEST_LEGALIZATION 32

static const char *const USES_COUNT = "depends on how many there are";
static const char *const USES_PLACE = "depends on its place among them";
static const char *const USES_OTHERS = "depends on the others";
static const char *const UNFOLLOWED = "cannot be shown to be its own";

typedef struct tracker {
    rx_builder b; /* whose nodes go nowhere */
    const rx_dim *symbol;
    rx_table rows;    /* by the address of the node; one that is absent is shared */
    rx_table tainted; /* by their address: symbols read from what is not shared, to its node */
    rx_budget budget;
    bool is_divisible;
    int depth;
} tracker;

static rx_rows rows_of(const tracker *t, const rx_node *node) {
    const rx_rows *known = rx_table_get_address(&t->rows, node);
    return known ? *known : (rx_rows){RX_ROWS_SHARED};
}

static void set_rows(tracker *t, const rx_node *node, rx_rows rows) {
    rx_table_set_address(&t->rows, t->b.arena, node, RX_COPY_ARRAY(t->b.arena, rx_rows, &rows, 1));
}

static rx_rows mixed_at(const rx_node *culprit, const char *reason) {
    return (rx_rows){RX_ROWS_MIXED, .culprit = culprit, .reason = reason};
}

/* To compute with the number of rows is harmless, so the blame goes to what uses it as data. */
static rx_rows passed_on(const rx_rows *mixed, const rx_node *user) {
    return mixed->culprit->type->values ? mixed_at(user, mixed->reason) : *mixed;
}

/* Row numbers count as mixed wherever they are not followed. */
static const rx_rows *first_mixed(const rx_rows *rows, const rx_type *type, bool numbers_too) {
    if (rows->kind != RX_ROWS_TUPLE)
        return rows->kind == RX_ROWS_MIXED || (numbers_too && rows->kind == RX_ROWS_NUMBERED)
                   ? rows
                   : NULL;
    const rx_rows *found = NULL;
    for (size_t i = 0; !found && i < type->field_count; i++)
        found = first_mixed(&rows->fields[i], type->fields[i], numbers_too);
    return found;
}

/* ---- What a type says ---- */

static bool is_tainted(const tracker *t, const rx_dim *dim) {
    bool found = rx_table_get_address(&t->tainted, dim) != NULL;
    for (size_t i = 0; t->tainted.count > 0 && !found && i < dim->count; i++)
        found = is_tainted(t, dim->operands[i]);
    return found;
}

static bool varies(const tracker *t, const rx_dim *dim) {
    return dim && (rx_dim_contains(dim, t->symbol) || is_tainted(t, dim));
}

/* Apart from `skipped`, an axis. */
static bool type_varies(const tracker *t, const rx_type *type, int skipped) {
    bool found = false;
    for (size_t i = 0; !found && type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        found = type_varies(t, type->fields[i], -1);
    for (int axis = 0; !found && axis < type->rank; axis++)
        found = axis != skipped && varies(t, type->shape[axis]);
    for (size_t i = 0; !found && type->values && i < rx_value_count(type); i++)
        found = varies(t, type->values[i]);
    return found;
}

static rx_rows rows_of_param(const tracker *t, const rx_node *param, const rx_type *type) {
    if (!type_varies(t, type, -1))
        return (rx_rows){RX_ROWS_SHARED};
    if (type->kind == RX_TYPE_TUPLE) {
        rx_rows *fields = RX_NEW_ARRAY(t->b.arena, rx_rows, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            fields[i] = rows_of_param(t, param, type->fields[i]);
        return (rx_rows){RX_ROWS_TUPLE, .fields = fields};
    }
    for (int axis = 0; type->kind == RX_TYPE_TENSOR && axis < type->rank; axis++) {
        const rx_dim *inner = rx_exact_quotient(type->shape[axis], t->symbol);
        if (inner && !varies(t, inner) && !type_varies(t, type, axis))
            return (rx_rows){RX_ROWS_APART, axis, rx_dim_int(t->b.dims, 1)};
    }
    return mixed_at(param, type->kind == RX_TYPE_TENSOR ? "has no one axis for them" : USES_COUNT);
}

/* ---- Calls ---- */

static void follow_block(tracker *t, const rx_block *block);

typedef struct expansion {
    tracker *t;
    const rx_node *call;
    rx_block block;
} expansion;

static void expand(void *argument) {
    expansion *work = argument;
    rx_builder b = work->t->b;
    b.origin = work->call->origin;
    b.call = work->call;
    rx_enter_block(&b, &work->block);
    work->block.result = work->call->op->legalize(&b, work->call);
}

/* False if the operator is not made of simpler ones. */
static bool follow_legalization(tracker *t, const rx_node *call, rx_rows *out) {
    expansion work = {t, call};
    if (!call->op->legalize || rx_call_is_open(call) || t->depth == DEEPEST_LEGALIZATION ||
        !rx_try(expand, &work) || !work.block.result)
        return false;
    t->depth++;
    follow_block(t, &work.block);
    t->depth--;
    *out = rows_of(t, work.block.result);
    return true;
}

static const char *why_not_apart(const rx_node *call, const rx_rows *args) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (first_mixed(&args[i], call->args[i]->type, true))
            return USES_PLACE;
    const rx_axis_rule *rule = &call->op->axes;
    bool has_rule = rule->pattern != RX_AXES_OTHER || rule->relate;
    return has_rule && !rx_call_is_open(call) ? USES_OTHERS : UNFOLLOWED;
}

static bool is_size(const rx_node *node) {
    return node->type->kind != RX_TYPE_TENSOR && node->type->kind != RX_TYPE_TUPLE;
}

static rx_rows follow_call(tracker *t, const rx_node *call) {
    rx_rows *args = RX_NEW_ARRAY(t->b.arena, rx_rows, call->arg_count), result;
    const rx_rows *mixed = NULL;
    bool is_shared = !type_varies(t, call->type, -1);
    for (size_t i = 0; i < call->arg_count; i++) {
        args[i] = rows_of(t, call->args[i]);
        /* Such an argument shows in the result's shape, which is looked at instead. */
        if (call->kind == RX_NODE_OP && call->args[i]->type->values && is_size(call->args[i]) &&
            rx_takes_only_sizes(call, i))
            args[i] = (rx_rows){RX_ROWS_SHARED};
        mixed = mixed ? mixed : first_mixed(&args[i], call->args[i]->type, false);
        is_shared &= args[i].kind == RX_ROWS_SHARED;
    }
    if (is_shared)
        return (rx_rows){RX_ROWS_SHARED};
    if (call->kind == RX_NODE_OP && !rx_has_effect(call)) {
        if (!mixed && rx_follow_rows(&t->b, t->symbol, call, args, &result) &&
            !type_varies(t, call->type, result.axis) &&
            !is_tainted(t, call->type->shape[result.axis]))
            return result;
        if (follow_legalization(t, call, &result))
            return result;
    }
    if (mixed)
        return passed_on(mixed, call);
    return mixed_at(call, call->kind == RX_NODE_OP ? why_not_apart(call, args) : UNFOLLOWED);
}

/* ---- Branches and loops ---- */

static rx_rows tuple_of(const tracker *t, const rx_rows *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fields[i].kind != RX_ROWS_SHARED)
            return (rx_rows){RX_ROWS_TUPLE,
                             .fields = RX_COPY_ARRAY(t->b.arena, rx_rows, fields, count)};
    return (rx_rows){RX_ROWS_SHARED};
}

static rx_rows field_of(rx_rows tuple, size_t index) {
    return tuple.kind == RX_ROWS_TUPLE ? tuple.fields[index] : tuple;
}

/* What holds of a value of `type` that is either. */
static rx_rows either(const tracker *t, const rx_node *node, const rx_type *type, rx_rows a,
                      rx_rows b) {
    if (a.kind == RX_ROWS_MIXED || b.kind == RX_ROWS_MIXED)
        return a.kind == RX_ROWS_MIXED ? a : b;
    if (a.kind == RX_ROWS_SHARED && b.kind == RX_ROWS_SHARED)
        return a;
    if (type->kind != RX_TYPE_TUPLE) {
        bool agree = a.kind == RX_ROWS_APART && b.kind == RX_ROWS_APART && rx_merge_rows(&a, &b);
        bool has_axis = agree && a.axis < type->rank && type->shape[a.axis] &&
                        rx_dim_contains(type->shape[a.axis], t->symbol);
        return has_axis ? a : mixed_at(node, UNFOLLOWED);
    }
    rx_rows *fields = RX_NEW_ARRAY(t->b.arena, rx_rows, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = either(t, node, type->fields[i], field_of(a, i), field_of(b, i));
    return tuple_of(t, fields, type->field_count);
}

/* What steers all rows alike must be shared. */
static bool is_steered_by(const rx_node *node, rx_rows steering, rx_rows *out) {
    *out =
        steering.kind == RX_ROWS_MIXED ? passed_on(&steering, node) : mixed_at(node, USES_OTHERS);
    return steering.kind != RX_ROWS_SHARED;
}

static rx_rows follow_if(tracker *t, const rx_node *node) {
    rx_rows sides[2], mixed;
    for (int k = 0; k < 2; k++) {
        follow_block(t, node->blocks[k]);
        sides[k] = rows_of(t, node->blocks[k]->result);
    }
    return is_steered_by(node, rows_of(t, node->args[0]), &mixed)
               ? mixed
               : either(t, node, node->type, sides[0], sides[1]);
}

static rx_rows stacked(const rx_node *loop, rx_rows item) {
    item.axis++;
    return item.kind == RX_ROWS_NUMBERED ? mixed_at(loop, UNFOLLOWED) : item;
}

/* The body is followed once, so each carried value must keep its rows where they start. */
static rx_rows follow_loop(tracker *t, const rx_node *loop) {
    const rx_block *body = loop->blocks[0];
    size_t carried = loop->arg_count - 2, count = loop->type->field_count;
    for (size_t i = 0; i <= carried; i++) {
        const rx_node *param = body->params.items[i];
        rx_rows first = i > 0 ? rows_of(t, loop->args[i + 1]) : (rx_rows){RX_ROWS_SHARED};
        first.outer = first.outer ? first.outer : rx_dim_int(t->b.dims, 1);
        set_rows(t, param, either(t, loop, param->type, first, first));
        for (size_t k = 0; k < param->define_count; k++)
            rx_scope_learn(&t->b, param->defines[k]);
    }
    follow_block(t, body);
    rx_rows given = rows_of(t, body->result), mixed;
    if (is_steered_by(loop, rows_of(t, loop->args[0]), &mixed) ||
        is_steered_by(loop, rows_of(t, loop->args[1]), &mixed) ||
        is_steered_by(loop, field_of(given, 0), &mixed))
        return mixed;
    rx_rows *fields = RX_NEW_ARRAY(t->b.arena, rx_rows, count);
    for (size_t i = 0; i < count; i++) {
        rx_rows next = field_of(given, i + 1);
        fields[i] = i < carried ? either(t, loop, loop->type->fields[i],
                                         rows_of(t, body->params.items[i + 1]), next)
                                : stacked(loop, next);
        /* The next turn would hand it on to all the rest. */
        const rx_rows *spoilt = first_mixed(&fields[i], loop->type->fields[i], true);
        if (i < carried && spoilt)
            return *spoilt;
    }
    return tuple_of(t, fields, count);
}

/* ---- Any node ---- */

static rx_rows follow_tuple(const tracker *t, const rx_node *tuple) {
    rx_rows *fields = RX_NEW_ARRAY(t->b.arena, rx_rows, tuple->arg_count);
    for (size_t i = 0; i < tuple->arg_count; i++)
        fields[i] = rows_of(t, tuple->args[i]);
    return tuple_of(t, fields, tuple->arg_count);
}

static rx_rows rows_of_values(const tracker *t, const rx_node *node) {
    if (!type_varies(t, node->type, -1))
        return (rx_rows){RX_ROWS_SHARED};
    bool of_data = false;
    for (size_t i = 0; i < rx_value_count(node->type); i++)
        of_data |= is_tainted(t, node->type->values[i]);
    return mixed_at(node, of_data ? USES_OTHERS : USES_COUNT);
}

static rx_rows follow_node(tracker *t, const rx_node *node) {
    if (node->type->values && node->define_count == 0) /* whatever they were computed from */
        return rows_of_values(t, node);
    switch (node->kind) {
    case RX_NODE_ALIAS:
    case RX_NODE_OBSERVE:
        return rows_of(t, node->args[0]);
    case RX_NODE_MATCH_CAST: {
        rx_rows own = rows_of(t, node->args[0]);
        return own.kind == RX_ROWS_SHARED && type_varies(t, node->type, -1)
                   ? mixed_at(node, UNFOLLOWED)
                   : either(t, node, node->type, own, own);
    }
    case RX_NODE_TUPLE:
        return follow_tuple(t, node);
    case RX_NODE_GET:
        return field_of(rows_of(t, node->args[0]), node->index);
    case RX_NODE_IF:
        return follow_if(t, node);
    case RX_NODE_LOOP:
        return follow_loop(t, node);
    case RX_NODE_OP:
    case RX_NODE_CALL:
        return follow_call(t, node);
    default:
        return (rx_rows){RX_ROWS_SHARED};
    }
}

static const rx_dim *for_fewer_rows(const void *swap, const rx_dim *symbol) {
    const rx_dim *const *from_to = swap;
    return symbol == from_to[0] ? from_to[1] : symbol;
}

/* Otherwise a request that fails by itself could pass in company. */
static bool holds_for_fewer_rows(tracker *t, const rx_cond *condition) {
    if (!varies(t, condition))
        return true;
    const rx_dim *from_to[] = {t->symbol, rx_dim_fresh(t->b.dims, 0)};
    const rx_cond *facts[] = {condition, rx_cond_at_least(from_to[1], 1),
                              rx_cond_le(from_to[1], t->symbol)};
    const rx_cond *for_fewer = rx_dim_substitute(condition, for_fewer_rows, from_to);
    return !varies(t, for_fewer) &&
           rx_prove((rx_conds){facts, RX_COUNT_OF(facts)}, for_fewer, &t->budget);
}

/* Where the rows of a branch or a loop stay apart, its other extents are the same for all. */
static void note_symbols(tracker *t, const rx_node *node, const rx_rows *rows) {
    bool are_tainted = rx_block_count(node) > 0 ? first_mixed(rows, node->type, true) != NULL
                                                : rows->kind != RX_ROWS_SHARED;
    for (size_t k = 0; k < node->define_count; k++) {
        rx_scope_learn(&t->b, node->defines[k]);
        if (are_tainted)
            rx_table_set_address(&t->tainted, t->b.arena, node->defines[k], node);
    }
}

static void follow_block(tracker *t, const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (node->kind == RX_NODE_CHECK) {
            t->is_divisible &= holds_for_fewer_rows(t, node->check.condition);
            continue;
        }
        rx_rows rows = follow_node(t, node);
        if (rows.kind == RX_ROWS_NUMBERED && !rows.culprit) {
            rows.culprit = node;
            rows.reason = USES_PLACE;
        }
        if (rows.kind != RX_ROWS_SHARED)
            set_rows(t, node, rows);
        t->is_divisible &=
            node->kind != RX_NODE_CALL && !(node->kind == RX_NODE_OP && rx_has_effect(node));
        note_symbols(t, node, &rows);
    }
}

/* ---- A function ---- */

typedef struct flattening {
    rx_builder b;
    const rx_function *original;
} flattening;

static void flatten(void *argument) {
    flattening *work = argument;
    rx_copier copier = {&work->b, .inlines = true};
    rx_copy_params(&copier, work->original);
    rx_end_params(&work->b, NULL);
    rx_end_function(&work->b, rx_copy_block(&copier, &work->original->body));
}

static void note_indirection(void *found, rx_node *node) {
    *(bool *)found |=
        node->kind == RX_NODE_CALL || (node->kind == RX_NODE_MATCH_CAST && node->define_count > 0);
}

static rx_builder builder_nowhere(rx_module *module, const rx_function *like) {
    rx_builder b = rx_builder_aside(module, like);
    b.lowering = true;
    return b;
}

/* A copy has its calls expanded, and the symbols of its casts in terms of the parameters'. */
static const rx_function *flattened(rx_module *module, const rx_function *function) {
    bool is_indirect = false;
    rx_walk_block(&function->body, note_indirection, &is_indirect);
    flattening work = {builder_nowhere(module, function), function};
    return is_indirect && rx_try(flatten, &work) ? work.b.function : function;
}

rx_independence rx_judge_independence(rx_module *module, rx_function *function,
                                      const rx_dim *symbol) {
    const rx_block *body = &flattened(module, function)->body;
    tracker t = {builder_nowhere(module, function), symbol, .budget = {RX_MAX_MODULE_PROOF_STEPS},
                 .is_divisible = true};
    for (size_t i = 0; i < body->params.count; i++) {
        const rx_node *param = body->params.items[i];
        for (size_t k = 0; k < param->define_count; k++)
            rx_scope_learn(&t.b, param->defines[k]);
        set_rows(&t, param, rows_of_param(&t, param, param->type));
    }
    follow_block(&t, body);
    rx_rows *result = RX_NEW(module->arena, rx_rows);
    *result = rows_of(&t, body->result);
    const rx_rows *mixed = first_mixed(result, body->result->type, true);
    return (rx_independence){*result, mixed, t.is_divisible && !mixed};
}
