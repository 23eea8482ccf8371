/* Holds computed float16 and bfloat16 tensors in float32, so that where a value is rounded follows
 * from the program alone, and never from what is fused, folded or watched.
 *
 * A tensor that is only stored or moved keeps its 16 bits, and is widened where it is first
 * computed with. A wide one is rounded where its bits are needed: in a cast, a result, an observer,
 * an external call, a cache, or a place whose dtype only the run knows. Nodes change their types in
 * place. */
#include "ir/scope.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/passes.h"
#include "passes/toolkit/maps.h"
#include "runtime/primitives.h"

/* A tensor's wide form, which serves the rest of the block that made it. */
typedef struct widened {
    rx_node *node;
    const rx_block *block;
} widened;

typedef struct widening {
    rx_builder b;
    size_t node_count;
    const rx_type **declared; /* by node id, for the nodes from before the pass */
    widened *wide;            /* likewise */
    rx_table finished_blocks;
    rx_table exposed; /* the functions that the outside may call, which keep their signatures */
} widening;

/* ---- Types ---- */

static bool is_half(const rx_type *type) {
    return type->kind == RX_TYPE_TENSOR && rx_dtype_is_half(type->dtype);
}

static bool has_half(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (has_half(type->fields[i]))
            return true;
    return rx_dtype_is_half(type->dtype);
}

static const rx_type *field_of(const rx_type *type, size_t index) {
    bool has_field = type->kind == RX_TYPE_TUPLE && index < type->field_count;
    return has_field ? type->fields[index] : rx_object_type();
}

/* `type` with its 16-bit tensors in float32 wherever `model` has that; without a model, all. */
static const rx_type *widened_like(rx_arena *arena, const rx_type *type, const rx_type *model) {
    if (!has_half(type))
        return type;
    if (type->kind == RX_TYPE_TUPLE) {
        const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            fields[i] = widened_like(arena, type->fields[i], model ? field_of(model, i) : NULL);
        return rx_type_with_fields(arena, type, fields);
    }
    if (!is_half(type) || (model && model->dtype != RX_FLOAT32))
        return type;
    rx_type *copy = rx_type_copy(arena, type);
    copy->dtype = RX_FLOAT32;
    return copy;
}

static const rx_type *all_wide(const widening *work, const rx_type *type) {
    return widened_like(work->b.arena, type, NULL);
}

static const rx_type *declared_type(const widening *work, const rx_node *node) {
    return node->id < work->node_count ? work->declared[node->id] : node->type;
}

static bool differ_in_dtype(const rx_type *a, const rx_type *b) {
    for (size_t i = 0; a->kind == RX_TYPE_TUPLE && i < a->field_count; i++)
        if (differ_in_dtype(a->fields[i], field_of(b, i)))
            return true;
    return a->dtype != b->dtype;
}

/* ---- Conversions ---- */

static rx_node *cast(widening *work, rx_node *x, rx_dtype dtype) {
    widened *known = dtype == RX_FLOAT32 && x->id < work->node_count ? &work->wide[x->id] : NULL;
    if (known && known->node && !rx_table_get_address(&work->finished_blocks, known->block))
        return known->node;
    rx_node *result = rx_map_step(&work->b, RX_SCALAR_CAST, dtype, RX_ARGS(x));
    if (known)
        *known = (widened){result, work->b.block};
    return result;
}

/* `wanted` differs from the type of `x` in dtypes alone. */
static rx_node *convert(widening *work, rx_node *x, const rx_type *wanted) {
    if (!differ_in_dtype(x->type, wanted))
        return x;
    if (wanted->kind != RX_TYPE_TUPLE)
        return cast(work, x, wanted->dtype);
    rx_node **fields = RX_NEW_ARRAY(work->b.arena, rx_node *, wanted->field_count);
    for (size_t i = 0; i < wanted->field_count; i++) {
        rx_node *field =
            x->kind == RX_NODE_TUPLE ? x->args[i] : rx_build_get(&work->b, x, (int64_t)i);
        fields[i] = convert(work, field, wanted->fields[i]);
    }
    return rx_build_tuple(&work->b, (rx_nodes){fields, wanted->field_count});
}

/* `x`, wide where `model` is float32 and rounded elsewhere. */
static rx_node *held_like(widening *work, rx_node *x, const rx_type *model) {
    return convert(work, x, widened_like(work->b.arena, declared_type(work, x), model));
}

static void round_args(widening *work, rx_node *node) {
    for (size_t i = 0; i < node->arg_count; i++)
        node->args[i] = convert(work, node->args[i], declared_type(work, node->args[i]));
}

/* ---- Operators ---- */

static bool has_dtypes(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (!has_dtypes(type->fields[i]))
            return false;
    return type->kind == RX_TYPE_TUPLE || type->kind == RX_TYPE_SHAPE ||
           type->dtype != RX_DTYPE_UNKNOWN;
}

/* Whether a call cares for more than the values of its tensors, or gives what we cannot follow. */
static bool needs_bits(const rx_node *call) {
    const unsigned opaque = RX_OP_IMPURE | RX_OP_TAKES_SINFO | RX_OP_AWAITS_VALUES | RX_OP_INTERNAL;
    if ((call->op->flags & opaque) || !has_dtypes(call->type) || call->type->kind == RX_TYPE_PRIM)
        return true;
    for (const rx_param *param = call->op->params; param && param->name; param++)
        if (param->kind == RX_TAKES_DTYPE)
            return true;
    for (size_t i = 0; i < call->arg_count; i++)
        if (rx_arg(call, i) && !has_dtypes(call->args[i]->type))
            return true;
    return false;
}

static bool touches_half(const widening *work, const rx_node *call) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (has_half(declared_type(work, call->args[i])))
            return true;
    return has_half(call->type);
}

static bool moves_stored_values(const widening *work, const rx_node *call) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (differ_in_dtype(call->args[i]->type, declared_type(work, call->args[i])))
            return false;
    return call->op->flags & (RX_OP_VIEW | RX_OP_MOVES);
}

/* A cache is a parameter whose length is open. It grows where it lies only if it keeps its bits. */
static bool appends_to_cache(const rx_node *call) {
    if (call->op->primitive != &rx_primitive_concat || rx_call_is_open(call))
        return false;
    const rx_node *parts = rx_resolve(call->args[0]);
    const rx_node *first = parts->kind == RX_NODE_TUPLE ? rx_resolve(parts->args[0]) : parts;
    return first->kind == RX_NODE_PARAM && is_half(first->type) &&
           !rx_dim_is_int(first->type->shape[rx_checked_axis(call, "axis", call->type->rank)]);
}

static const rx_expression *expression_of(const rx_node *call) {
    const rx_attr *attr = rx_given_attr(call, "expression");
    return attr ? attr->expression : NULL;
}

static bool names_half(const rx_node *call) {
    for (size_t i = 0; i < rx_op_attr_count(call->op); i++)
        if (call->attrs[i].kind == RX_ATTR_DTYPE && rx_dtype_is_half(call->attrs[i].dtype))
            return true;
    return false;
}

/* An open call is not legalized yet, so a 16-bit dtype among its attributes may mean a cast. */
static bool ends_in_written_cast(const rx_node *call) {
    const rx_expression *expression = expression_of(call);
    if (!expression)
        return rx_call_is_open(call) && call->op != &rx_implied_astype && names_half(call);
    int last = expression->step_count - 1;
    return last >= 0 && expression->steps[last].op == RX_SCALAR_CAST &&
           !expression->steps[last].is_implied;
}

bool rx_would_round_early(const rx_node *call) {
    return is_half(call->type) && !(call->op->flags & (RX_OP_VIEW | RX_OP_MOVES)) &&
           !ends_in_written_cast(call);
}

static void widen_dtype_attrs(rx_arena *arena, rx_node *call) {
    size_t count = rx_op_attr_count(call->op);
    rx_attr *attrs = RX_COPY_ARRAY(arena, rx_attr, call->attrs, count);
    for (size_t i = 0; i < count; i++)
        if (attrs[i].kind == RX_ATTR_DTYPE && rx_dtype_is_half(attrs[i].dtype))
            attrs[i].dtype = RX_FLOAT32;
    call->attrs = attrs;
}

/* A cast that has nothing left to round would only keep patterns from being seen. */
static void simplify_cast(widening *work, rx_node *call) {
    rx_node *operands[3];
    if (call->type->dtype != RX_FLOAT32 || call->arg_count != 1 ||
        rx_single_step(call, operands) != RX_SCALAR_CAST)
        return;
    rx_node *x = operands[0];
    bool is_ready = x->type->dtype == RX_FLOAT32 && x->type->kind == RX_TYPE_TENSOR;
    rx_replace_node(&work->b, call, is_ready ? x : cast(work, x, RX_FLOAT32));
}

static void widen_operator(widening *work, rx_node *call) {
    if (needs_bits(call) || appends_to_cache(call)) {
        round_args(work, call);
        return;
    }
    if (!touches_half(work, call) || moves_stored_values(work, call))
        return;
    for (size_t i = 0; i < call->arg_count; i++)
        call->args[i] = convert(work, call->args[i], all_wide(work, call->args[i]->type));
    if (!ends_in_written_cast(call)) {
        call->type = all_wide(work, call->type);
        widen_dtype_attrs(work->b.arena, call);
    }
    simplify_cast(work, call);
}

/* Lone numbers are widened at once, so that what repeats them is wide without a copy. */
static void widen_number(rx_arena *arena, rx_node *constant) {
    const rx_tensor *half = constant->tensor;
    if (!is_half(constant->type) || !half->data || rx_tensor_count(half) != 1)
        return;
    rx_tensor wide = rx_tensor_new(arena, RX_FLOAT32, half->rank, half->shape);
    rx_store_double(RX_FLOAT32, wide.data, rx_load_double(half->dtype, half->data));
    constant->tensor = RX_COPY_ARRAY(arena, rx_tensor, &wide, 1);
    constant->type = widened_like(arena, constant->type, NULL);
}

/* ---- Control flow ---- */

static void widen_nodes(widening *work, rx_block *block);

static const rx_type *tuple_of(const widening *work, rx_node *const *nodes, size_t count) {
    const rx_type **fields = RX_NEW_ARRAY(work->b.arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = nodes[i]->type;
    return rx_tuple_type(work->b.arena, fields, count);
}

static void widen_params(const widening *work, const rx_block *block) {
    for (size_t i = 0; i < block->params.count; i++)
        block->params.items[i]->type = all_wide(work, block->params.items[i]->type);
}

/* Each branch's result is held as widely as either's. */
static void widen_branches(widening *work, rx_node *node) {
    rx_builder outside = work->b, ends[2];
    for (size_t k = 0; k < 2; k++) {
        rx_enter_block(&work->b, node->blocks[k]);
        widen_nodes(work, node->blocks[k]);
        node->type = widened_like(outside.arena, node->type, node->blocks[k]->result->type);
        ends[k] = work->b;
        work->b = outside;
    }
    for (size_t k = 0; k < 2; k++) {
        work->b = ends[k];
        node->blocks[k]->result = held_like(work, node->blocks[k]->result, node->type);
    }
    work->b = outside;
}

static void widen_loop(widening *work, rx_node *loop) {
    rx_block *body = loop->blocks[0];
    loop->type = all_wide(work, loop->type);
    for (size_t i = 2; i < loop->arg_count; i++)
        loop->args[i] = held_like(work, loop->args[i], loop->type->fields[i - 2]);
    size_t count = loop->type->field_count + 1;
    const rx_type **given = RX_NEW_ARRAY(work->b.arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++)
        given[i] = i == 0 ? rx_object_type() : loop->type->fields[i - 1];

    rx_builder outside = work->b;
    rx_enter_block(&work->b, body);
    widen_params(work, body);
    widen_nodes(work, body);
    body->result = held_like(work, body->result, rx_tuple_type(outside.arena, given, count));
    work->b = outside;
}

static const rx_type *wide_result(const widening *work, const rx_function *function) {
    return all_wide(work, function->type->result);
}

static void widen_call(widening *work, rx_node *call) {
    const rx_node *callee = call->args[0];
    if (callee->kind != RX_NODE_GLOBAL || rx_table_get_address(&work->exposed, callee->function)) {
        round_args(work, call);
        return;
    }
    const rx_type *signature = callee->function->type;
    for (size_t i = 1; i < call->arg_count; i++)
        call->args[i] = held_like(work, call->args[i], all_wide(work, signature->fields[i - 1]));
    call->type = widened_like(work->b.arena, call->type, wide_result(work, callee->function));
}

static void widen_node(widening *work, rx_node *node) {
    rx_arena *arena = work->b.arena;
    switch (node->kind) {
    case RX_NODE_CONST:
        widen_number(arena, node);
        break;
    case RX_NODE_TUPLE:
        node->type = widened_like(arena, node->type, tuple_of(work, node->args, node->arg_count));
        break;
    case RX_NODE_ALIAS:
        node->type = widened_like(arena, node->type, node->args[0]->type);
        break;
    case RX_NODE_GET:
        node->type = widened_like(arena, node->type, field_of(node->args[0]->type, node->index));
        break;
    case RX_NODE_MATCH_CAST:
        node->type = widened_like(arena, node->type, node->args[0]->type);
        node->args[0] = held_like(work, node->args[0], node->type);
        break;
    case RX_NODE_OP:
        widen_operator(work, node);
        break;
    case RX_NODE_IF:
        widen_branches(work, node);
        break;
    case RX_NODE_LOOP:
        widen_loop(work, node);
        break;
    case RX_NODE_CALL:
        widen_call(work, node);
        break;
    default:
        round_args(work, node);
    }
}

/* Leaves the builder at the end of the block. */
static void widen_nodes(widening *work, rx_block *block) {
    rx_block old = *block;
    block->params.count = 0;
    block->nodes = (rx_node_list){0};
    for (size_t i = 0; i < old.params.count; i++)
        rx_append(&work->b, old.params.items[i]);
    for (size_t i = 0; i < old.nodes.count; i++) {
        work->b.origin = old.nodes.items[i]->origin;
        widen_node(work, old.nodes.items[i]);
        rx_append(&work->b, old.nodes.items[i]);
    }
    rx_table_set_address(&work->finished_blocks, work->b.arena, block, block);
}

static void widen_function(widening *work, rx_function *function) {
    rx_block *body = &function->body;
    bool is_exposed = rx_table_get_address(&work->exposed, function) != NULL;
    work->b = rx_builder_for(work->b.module, function, work->b.diagnostics);
    work->b.lowering = true;
    if (!is_exposed)
        widen_params(work, body);
    widen_nodes(work, body);
    work->b.origin = body->result->origin;
    body->result =
        held_like(work, body->result, is_exposed ? rx_object_type() : wide_result(work, function));
}

/* ---- The census ---- */

static void expose(widening *work, const rx_function *function) {
    rx_table_set_address(&work->exposed, work->b.arena, function, function);
}

static void expose_if_function(widening *work, const rx_node *node) {
    if (node->kind == RX_NODE_GLOBAL)
        expose(work, node->function);
}

/* Whether the block has a 16-bit float. */
static bool survey(widening *work, const rx_block *block) {
    bool found = false;
    for (size_t i = 0; i < block->params.count + block->nodes.count; i++) {
        const rx_node *node = i < block->params.count ? block->params.items[i]
                                                      : block->nodes.items[i - block->params.count];
        work->declared[node->id] = node->type;
        found |= has_half(node->type);
        for (size_t k = node->kind == RX_NODE_CALL; k < node->arg_count; k++)
            expose_if_function(work, node->args[k]);
        for (size_t k = 0; k < rx_block_count(node); k++)
            found |= survey(work, node->blocks[k]);
    }
    expose_if_function(work, block->result);
    return found;
}

void rx_widen_halves(rx_module *module, const rx_function *entry, rx_diagnostics *diagnostics) {
    widening work = {{.module = module, .arena = module->arena, .diagnostics = diagnostics},
                     module->node_count};
    work.declared = RX_NEW_ARRAY(module->arena, const rx_type *, work.node_count);
    expose(&work, entry);
    bool found = false;
    for (size_t i = 0; i < module->functions.count; i++) {
        const rx_function *function = module->functions.items[i];
        if (function->loops)
            expose(&work, function);
        found |= survey(&work, &function->body);
    }
    if (!found)
        return;
    work.wide = RX_NEW_ARRAY(module->arena, widened, work.node_count);
    for (size_t i = 0; i < module->functions.count; i++)
        if (!module->functions.items[i]->loops)
            widen_function(&work, module->functions.items[i]);
    rx_remove_dead_code(module);
}
