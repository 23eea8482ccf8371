#include "passes/checking/gaps.h"

#include "ir/constant.h"
#include "ops/toolkit/ranges.h"

static const char *described(rx_arena *arena, const rx_node *node) {
    return rx_describe(&(rx_builder){.arena = arena}, node);
}

/* Whether only the run knows what kind of value it is. An operator that gives an object, such as a
 * storage, knows what it made. */
static bool is_opaque(const rx_node *node) {
    node = rx_resolve(node);
    for (size_t i = 0; node->kind == RX_NODE_TUPLE && i < node->arg_count; i++)
        if (node->args[i]->type->kind == RX_TYPE_OBJECT && is_opaque(node->args[i]))
            return true;
    return node->type->kind == RX_TYPE_OBJECT && node->kind != RX_NODE_OP &&
           !rx_has_literal_kind(node);
}

static const char *gap_in_operand(rx_arena *arena, const rx_node *operand) {
    if (rx_type_is_closed(operand->type) && !is_opaque(operand))
        return NULL;
    return rx_format(arena, "only the run knows the rank or the dtype of %s",
                     described(arena, operand));
}

static const char *gap_in_match(rx_arena *arena, const rx_node *value, const rx_type *pattern);

static rx_node *stand_in(rx_arena *arena, const rx_type *type) {
    return RX_COPY_ARRAY(arena, rx_node, (&(rx_node){.kind = RX_NODE_GET, .type = type}), 1);
}

rx_nodes rx_passed_arguments(rx_arena *arena, const rx_node *call) {
    if (call->kind == RX_NODE_CALL)
        return (rx_nodes){call->args + 1, call->arg_count - 1};
    const rx_node *inputs = rx_resolve(call->args[1]);
    const rx_type *variables = rx_arg_type(call, 2), *result = call->type;
    if (inputs->type->kind != RX_TYPE_TUPLE || (variables && !rx_has_rank(variables)))
        return RX_NO_ARGS;
    rx_node_list all = {0};
    for (size_t i = 0; i < inputs->type->field_count; i++)
        RX_PUSH(arena, &all,
                inputs->kind == RX_NODE_TUPLE ? inputs->args[i]
                                              : stand_in(arena, inputs->type->fields[i]));
    bool several = result->kind == RX_TYPE_TUPLE;
    for (size_t i = 0; i < (several ? result->field_count : 1); i++)
        if (!call->op->variant || rx_attr_of(call, "inplace_indices")->ints[i] == -1)
            RX_PUSH(arena, &all, stand_in(arena, several ? result->fields[i] : result));
    for (int i = 0; variables && i < variables->rank; i++)
        RX_PUSH(arena, &all, stand_in(arena, rx_prim_type(arena, RX_INT64, variables->shape[i])));
    return (rx_nodes){all.items, all.count};
}

static const char *gap_in_arguments(rx_arena *arena, const rx_node *call) {
    const rx_type *callee = rx_resolve(call->args[0])->type;
    rx_nodes args = rx_passed_arguments(arena, call);
    if (args.count != callee->field_count)
        return "only the run knows what the arguments of the call are";
    const char *gap = NULL;
    for (size_t i = 0; !gap && i < args.count; i++)
        gap = gap_in_match(arena, args.items[i], callee->fields[i]);
    return gap;
}

static const char *gap_in_operator(rx_arena *arena, const rx_node *call) {
    unsigned flags = call->op->flags, measures_any = RX_OP_RUNS_OPEN | RX_OP_MOVES;
    if (flags & RX_OP_CALLS_LOOPS)
        return gap_in_arguments(arena, call);
    if (flags & RX_OP_CALLS_EXTERNAL)
        return "what an external function needs and gives is known only in a run";
    if (flags & RX_OP_TAKES_SINFO)
        return "what the function value that it calls needs is known only in a run";
    if ((flags & measures_any) == measures_any)
        return NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        const char *gap = gap_in_operand(arena, call->args[i]);
        if (gap)
            return gap;
    }
    if (!rx_call_is_open(call))
        return NULL;
    return flags & RX_OP_AWAITS_VALUES ? "it depends on values that only the run knows"
                                       : "only the run knows the rank of its result";
}

static const char *gap_in_match(rx_arena *arena, const rx_node *value, const rx_type *pattern) {
    if (rx_type_tells(value->type, pattern))
        return NULL;
    return rx_format(arena, "only the run can tell whether %s is %s", described(arena, value),
                     pattern->shape_variable ? "of the stated shape"
                                             : rx_type_string(arena, pattern));
}

static const char *gap_in_call(rx_arena *arena, const rx_node *call) {
    const rx_node *callee = rx_resolve(call->args[0]);
    if (callee->kind == RX_NODE_EXTERN)
        return "what an external function needs and gives is known only in a run";
    if (callee->kind != RX_NODE_GLOBAL)
        return "what the function value that it calls needs is known only in a run";
    const char *gap = gap_in_arguments(arena, call);
    /* A result that was declared at the call is a claim. */
    if (!gap && callee->type->result->kind == RX_TYPE_OBJECT)
        gap = gap_in_match(arena, &(rx_node){.kind = RX_NODE_GET, .type = callee->type->result},
                           call->type);
    return gap;
}

/* The stack has the item's own extents only if they are the same in every turn. */
static bool is_stackable(const rx_type *item, const rx_type *stack) {
    bool same = rx_type_is_closed(item);
    for (int axis = 0; same && axis < item->rank; axis++)
        same = item->shape[axis] == stack->shape[axis + 1];
    return same;
}

static const char *gap_in_loop(rx_arena *arena, const rx_node *loop) {
    const rx_type *given = loop->blocks[0]->result->type;
    for (size_t i = 0; i < 2; i++)
        if (!rx_type_is_closed(loop->args[i]->type))
            return gap_in_operand(arena, loop->args[i]);
    if (!rx_type_is_closed(given->fields[0]))
        return "only the run knows the rank or the dtype of the condition to go on";
    for (size_t i = loop->arg_count - 2; i < loop->type->field_count; i++)
        if (!is_stackable(given->fields[i + 1], loop->type->fields[i]))
            return rx_format(arena, "the %s that the loop collects may differ from turn to turn",
                             rx_type_string(arena, given->fields[i + 1]));
    return NULL;
}

const char *rx_gap_at(rx_arena *arena, const rx_node *node) {
    switch (node->kind) {
    case RX_NODE_OP:
        return gap_in_operator(arena, node);
    case RX_NODE_CALL:
        return gap_in_call(arena, node);
    case RX_NODE_MATCH_CAST:
        if (node->arg_count > 1)
            return rx_format(arena, "only the run can tell whether %s has the shape %s",
                             described(arena, node->args[0]), described(arena, node->args[1]));
        return gap_in_match(arena, node->args[0], node->type);
    case RX_NODE_GET:
        if (node->args[0]->type->kind == RX_TYPE_TUPLE)
            return NULL;
        return rx_format(arena, "only the run knows the fields of %s",
                         described(arena, node->args[0]));
    case RX_NODE_IF:
        return gap_in_operand(arena, node->args[0]);
    case RX_NODE_LOOP:
        return gap_in_loop(arena, node);
    default:
        return NULL;
    }
}

/* ---- Indices ---- */

/* Those that a reader made for the call, as for a resize, are right by construction. */
static bool are_own_indices(const rx_node *call, const rx_node *indices) {
    while (indices->origin == call->origin && indices->arg_count > 0 && !indices->name)
        indices = indices->args[0];
    return indices->origin == call->origin && call->origin->op &&
           !rx_is_call_of(call, call->origin->op);
}

/* The least extent that has room for the indices, or NULL. */
static const rx_dim *room_needed(const rx_unbounded_indices *use, const rx_node *loop) {
    if (loop && rx_resolve(use->indices) == loop->blocks[0]->params.items[0])
        return loop->args[0]->type->values ? loop->args[0]->type->values[0] : NULL;
    rx_range range = rx_range_of(use->indices);
    double room = range.high + 1 > -range.low ? range.high + 1 : -range.low;
    return room > 0 && room < INT32_MAX ? rx_dim_int(use->extent->table, (int64_t)room) : NULL;
}

rx_check rx_check_of_indices(const rx_node *call, const rx_unbounded_indices *use,
                             const rx_node *loop) {
    rx_dims *dims = use->extent->table;
    if (call->origin && are_own_indices(call, use->indices))
        return (rx_check){rx_dim_int(dims, 1)};
    const rx_dim *room = room_needed(use, loop);
    if (!room || rx_cond_is_false(rx_cond_le(room, use->extent)))
        return (rx_check){rx_dim_int(dims, 0), RX_CODE_UNCHECKED,
                          "its indices follow from shapes, and may pass the end of their axis"};
    return (rx_check){rx_cond_le(room, use->extent), RX_CODE_INDEX_OUT_OF_RANGE,
                      rx_format(dims->arena, "the indices may reach %s along an axis of %s",
                                rx_dim_string(rx_dim_add_int(room, -1)),
                                rx_dim_string(use->extent))};
}

/* ---- Division by zero ---- */

static const rx_cond *of_all_operands(rx_table *known, const rx_dim *dim) {
    const rx_cond *all = rx_dim_int(dim->table, 1);
    for (size_t i = 0; i < dim->count; i++)
        all = rx_cond_and(all, rx_divisors_are_nonzero(known, dim->operands[i]));
    return all;
}

/* Only the side that is chosen is evaluated. */
static const rx_cond *of_selection(rx_table *known, const rx_dim *select) {
    const rx_cond *choice = select->operands[0];
    const rx_cond *then = rx_divisors_are_nonzero(known, select->operands[1]);
    const rx_cond *otherwise = rx_divisors_are_nonzero(known, select->operands[2]);
    const rx_cond *chosen =
        rx_cond_and(rx_cond_or(rx_cond_not(choice), then), rx_cond_or(choice, otherwise));
    return rx_cond_and(rx_divisors_are_nonzero(known, choice), chosen);
}

/* An operand that decides the whole excuses the others. */
static const rx_cond *of_junction(rx_table *known, const rx_cond *junction) {
    const rx_cond *safe = of_all_operands(known, junction);
    for (size_t i = 0; i < junction->count && !rx_cond_is_true(safe); i++) {
        const rx_cond *operand = junction->operands[i];
        if (rx_cond_is_true(rx_divisors_are_nonzero(known, operand)))
            safe = rx_cond_or(safe, junction->kind == RX_COND_OR ? operand : rx_cond_not(operand));
    }
    return safe;
}

const rx_cond *rx_divisors_are_nonzero(rx_table *known, const rx_dim *dim) {
    if (dim->count == 0)
        return rx_dim_int(dim->table, 1);
    const rx_cond *safe = rx_table_get_address(known, dim);
    if (safe)
        return safe;
    if (dim->kind == RX_DIM_SELECT)
        safe = of_selection(known, dim);
    else if (dim->kind == RX_COND_AND || dim->kind == RX_COND_OR)
        safe = of_junction(known, dim);
    else
        safe = of_all_operands(known, dim);
    if (dim->kind == RX_DIM_FLOOR_DIV || dim->kind == RX_DIM_MOD)
        safe = rx_cond_and(safe, rx_cond_not(rx_cond_eq_int(dim->operands[1], 0)));
    rx_table_set_address(known, dim->table->arena, dim, safe);
    return safe;
}
