#include "passes/toolkit/copy.h"

#include "ir/match.h"
#include "ops/toolkit/compose.h"
#include "passes/toolkit/rewrite.h"

/* Calls that call twice would otherwise grow without bound. Past these, a call stays one. */
#define DEEPEST_INLINING 32
#define MOST_NODES_FOR_INLINING 500000

rx_builder rx_builder_aside(rx_module *module, const rx_function *like) {
    rx_function *function = RX_NEW(module->arena, rx_function);
    *function = (rx_function){.name = like->name, .origin = like->origin};
    rx_diagnostics *reports = RX_NEW(module->arena, rx_diagnostics);
    *reports = (rx_diagnostics){.arena = module->arena, .leaves_unlocated = true};
    return rx_builder_for(module, function, reports);
}

rx_node *rx_copy_of(const rx_copier *copier, const rx_node *original) {
    rx_node *copy = rx_table_get_address(&copier->nodes, original);
    return copy ? copy : (rx_node *)original;
}

void rx_set_copy(rx_copier *copier, const rx_node *original, rx_node *copy) {
    rx_table_set_address(&copier->nodes, copier->b->arena, original, copy);
}

static const rx_dim *copy_symbol(const void *argument, const rx_dim *symbol) {
    const rx_copier *copier = argument;
    const rx_dim *copy = rx_table_get_address(&copier->symbols, symbol);
    return copy ? copy : symbol;
}

static const rx_dim *copy_dim(void *copier, const rx_dim *dim) {
    return rx_dim_substitute(dim, copy_symbol, copier);
}

static const rx_type *copy_type(rx_copier *copier, const rx_type *type) {
    const rx_type *copy = rx_type_map_dims(copier->b->arena, type, copy_dim, copier);
    if (!type->shape_variable)
        return copy;
    rx_type *shaped = rx_type_copy(copier->b->arena, copy);
    shaped->shape_variable = rx_copy_of(copier, type->shape_variable);
    return shaped;
}

/* Finds in `value` what the symbols of `original` stand for. False if some are left to a cast. */
static bool solve_symbols(rx_copier *copier, const rx_node *original, const rx_node *value) {
    rx_builder *b = copier->b;
    rx_match match = {.b = b, .of_callee = true};
    bool solved = true;
    if (original->define_count > 0)
        rx_match_solve(&match, value->type, original->type);
    for (size_t i = 0; i < original->define_count; i++) {
        const rx_dim *symbol = original->defines[i];
        const rx_dim *meaning = rx_table_get_address(&match.solved, symbol);
        solved &= meaning != NULL;
        rx_table_set_address(&copier->symbols, b->arena, symbol,
                             meaning ? meaning
                                     : rx_dim_fresh(b->dims, symbol->flags & RX_SYMBOL_SIGNED));
    }
    return solved;
}

static rx_node *cast_like(rx_copier *copier, const rx_node *original, rx_node *value, bool solved) {
    const rx_type *type = copy_type(copier, original->type);
    return solved ? rx_build_annotation(copier->b, value, type)
                  : rx_build_match_cast(copier->b, value, type);
}

void rx_copy_params(rx_copier *copier, const rx_function *original) {
    for (size_t i = 0; i < original->body.params.count; i++) {
        const rx_node *param = original->body.params.items[i];
        const rx_type *type =
            param->type->shape_variable ? copy_type(copier, param->type) : param->type;
        rx_set_copy(copier, param, rx_add_param(copier->b, param->name, type));
    }
}

void rx_bind_params(rx_copier *copier, const rx_block *block, rx_nodes values) {
    rx_node *const *params = block->params.items;
    bool *solved = RX_NEW_ARRAY(copier->b->arena, bool, values.count);
    for (size_t i = 0; i < values.count; i++)
        solved[i] = solve_symbols(copier, params[i], values.items[i]);
    for (size_t i = 0; i < values.count; i++)
        rx_set_copy(copier, params[i], cast_like(copier, params[i], values.items[i], solved[i]));
}

static bool can_inline(const rx_copier *copier, const rx_node *callee) {
    if (callee->kind != RX_NODE_GLOBAL || copier->depth == DEEPEST_INLINING ||
        copier->b->module->node_count > MOST_NODES_FOR_INLINING)
        return false;
    const rx_block *body = &callee->function->body;
    bool straight = body->result && !callee->function->gradient && !callee->function->loops;
    for (size_t i = 0; straight && i < body->nodes.count; i++)
        straight = rx_block_count(body->nodes.items[i]) == 0;
    return straight;
}

/* NULL where the callee is not known, or the call must stay as it is. */
static rx_node *expand_call(rx_copier *copier, rx_node *callee, rx_nodes args) {
    rx_builder *b = copier->b;
    callee = rx_resolve(callee);
    bool is_closure = rx_role_of(callee) == RX_ROLE_MAKE_CLOSURE;
    if (is_closure) {
        rx_nodes captured = rx_fields(b, callee->args[1]);
        rx_node **all = RX_NEW_ARRAY(b->arena, rx_node *, args.count + captured.count);
        for (size_t i = 0; i < args.count + captured.count; i++)
            all[i] = i < args.count ? args.items[i] : captured.items[i - args.count];
        args = (rx_nodes){all, args.count + captured.count};
        callee = rx_resolve(callee->args[0]);
    }
    if (!can_inline(copier, callee))
        return is_closure ? rx_build_call(b, callee, args, NULL) : NULL;
    rx_copier inner = {b, .inlines = true, .repeats = copier->repeats, .depth = copier->depth + 1};
    rx_bind_params(&inner, &callee->function->body, args);
    return rx_copy_block(&inner, &callee->function->body);
}

typedef struct node_copy {
    rx_copier *copier;
    const rx_node *original;
} node_copy;

static rx_node *copy_branch(rx_builder *b, void *argument, int branch) {
    (void)b;
    const node_copy *work = argument;
    int around = work->copier->open_blocks++;
    rx_node *result = rx_copy_block(work->copier, work->original->blocks[branch]);
    if (work->copier->open_blocks == around + 1)
        work->copier->open_blocks = around;
    return result;
}

/* Where the branches differ in rank, a supposition may leave only one. */
static rx_node *copy_if(node_copy *work, rx_node *condition) {
    rx_builder *b = work->copier->b;
    const rx_dim *const *values = condition->type->values;
    const rx_cond *skips = b->supposition && values && !rx_type_is_closed(work->original->type)
                               ? rx_decided(b, rx_cond_eq_int(values[0], 0))
                               : NULL;
    if (skips && rx_dim_is_int(skips))
        return rx_copy_block(work->copier, work->original->blocks[skips->value != 0]);
    return rx_build_if(b, condition, copy_branch, work);
}

static rx_node *copy_loop_body(rx_builder *b, void *argument, rx_nodes params) {
    const node_copy *work = argument;
    rx_bind_params(work->copier, work->original->blocks[0], params);
    return copy_branch(b, argument, 0);
}

static const rx_dim *unless_defined(void *argument, const rx_dim *dim) {
    const node_copy *work = argument;
    for (size_t i = 0; i < work->original->define_count; i++)
        if (work->original->defines[i] == dim)
            return NULL;
    return copy_dim(work->copier, dim);
}

static void refuse_to_repeat(rx_builder *b) {
    rx_fail(b, NULL, RX_CODE_IMPURE_CALL, "this call would have to run twice, but has effects");
}

static rx_node *copy_function_call(node_copy *work, rx_nodes operands) {
    rx_copier *copier = work->copier;
    rx_nodes args = {operands.items + 1, operands.count - 1};
    rx_node *expanded = copier->inlines ? expand_call(copier, operands.items[0], args) : NULL;
    if (expanded)
        return expanded;
    if (copier->repeats && !operands.items[0]->type->pure)
        refuse_to_repeat(copier->b);
    return rx_build_call(
        copier->b, operands.items[0], args,
        rx_type_map_dims(copier->b->arena, work->original->type, unless_defined, work));
}

static rx_node *copy_op(rx_copier *copier, const rx_node *call, rx_nodes args) {
    rx_builder *b = copier->b;
    if (copier->inlines && call->op->role == RX_ROLE_INVOKE_CLOSURE) {
        rx_node *expanded = expand_call(copier, args.items[0], rx_fields(b, args.items[1]));
        if (expanded)
            return expanded;
    }
    if (copier->repeats && (call->op->flags & RX_OP_ONLY_REPORTS))
        return rx_build_tuple(b, RX_NO_ARGS);
    if (copier->repeats && (call->op->flags & RX_OP_IMPURE))
        refuse_to_repeat(b);
    if (b->supposition && (call->op->flags & RX_OP_AWAITS_VALUES)) {
        /* What it waits for may be known in this case. */
        rx_node again = *call;
        again.args = (rx_node **)args.items;
        rx_node *converted = call->op->legalize(b, &again);
        if (converted)
            return converted;
    }
    const rx_type **types = RX_NEW_ARRAY(b->arena, const rx_type *, call->sinfo_count);
    for (size_t i = 0; i < call->sinfo_count; i++)
        types[i] = copy_type(copier, call->sinfo_args[i]);
    return rx_build_op(
        b, call->op, (rx_call_parts){args, rx_attrs_of(b->arena, call), types, call->sinfo_count});
}

/* The kinds of node that inference has nothing to say about. */
static rx_node *copy_literal(rx_copier *copier, const rx_node *original) {
    const rx_type *type = original->type;
    if (original->kind == RX_NODE_SHAPE || original->kind == RX_NODE_PRIM)
        type = copy_type(copier, type);
    return rx_clone_node(copier->b, original, type, RX_NO_ARGS);
}

static rx_node *copy_field(rx_builder *b, rx_node *tuple, size_t index) {
    rx_node *field = rx_build_get(b, tuple, (int64_t)index);
    rx_look_through_field(field);
    return field;
}

static rx_node *build_again(node_copy *work, rx_nodes args) {
    rx_copier *copier = work->copier;
    rx_builder *b = copier->b;
    const rx_node *original = work->original;
    switch (original->kind) {
    case RX_NODE_ALIAS:
    case RX_NODE_MATCH_CAST:
    case RX_NODE_OBSERVE:
        return args.items[0];
    case RX_NODE_TUPLE:
        return rx_build_tuple(b, args);
    case RX_NODE_GET:
        return copy_field(b, args.items[0], original->index);
    case RX_NODE_OP:
        return copy_op(copier, original, args);
    case RX_NODE_CALL:
        return copy_function_call(work, args);
    case RX_NODE_IF:
        return copy_if(work, args.items[0]);
    case RX_NODE_LOOP:
        return rx_build_loop(b, args.items[0], args.items[1],
                             (rx_nodes){args.items + 2, args.count - 2}, copy_loop_body, work);
    default:
        return copy_literal(copier, original);
    }
}

static void copy_node(void *argument) {
    node_copy *work = argument;
    rx_copier *copier = work->copier;
    rx_builder *b = copier->b;
    const rx_node *original = work->original;
    if (original->kind == RX_NODE_CHECK) {
        RX_REQUIRE(b, copy_dim(copier, original->check.condition), original->check.code, "%s",
                   original->check.message);
        return;
    }
    rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, original->arg_count);
    for (size_t i = 0; i < original->arg_count; i++)
        args[i] = rx_copy_of(copier, original->args[i]);
    rx_node *copy = build_again(work, (rx_nodes){args, original->arg_count});
    bool solved = solve_symbols(copier, original, copy);
    if (!solved || original->kind == RX_NODE_MATCH_CAST || copy->type->kind != original->type->kind)
        copy = cast_like(copier, original, copy, solved);
    if (copier->keeps_names && original->name)
        copy = rx_bind_name(b, copy, original->name);
    rx_set_copy(copier, original, copy);
}

void rx_copy_node(rx_copier *copier, const rx_node *original) {
    if (!rx_build_attempt(copier->b, original->origin, copy_node, &(node_copy){copier, original}))
        rx_abandon();
}

rx_node *rx_copy_block(rx_copier *copier, const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++)
        rx_copy_node(copier, block->nodes.items[i]);
    return rx_copy_of(copier, block->result);
}
