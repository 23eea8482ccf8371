/* Branches and loops. */
#include <string.h>

#include "ir/scope.h"

static void check_scalar(rx_builder *b, const rx_node *node, unsigned dtypes, const char *role) {
    const rx_type *type = node->type;
    bool is_scalar =
        (type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_PRIM) && type->rank <= 0;
    if (!is_scalar || (type->dtype && !rx_dtype_is(type->dtype, dtypes)))
        rx_fail(b, "/if", is_scalar ? RX_CODE_INVALID_DTYPE : RX_CODE_ARGUMENT_KIND,
                "%s must be a scalar %s, not %s", role, dtypes == RX_BOOLS ? "bool" : "integer",
                rx_describe(b, node));
}

typedef struct branch_work {
    rx_builder *b;
    rx_build_branch *build;
    void *argument;
    int branch;
    rx_block *block;
} branch_work;

static void build_branch(void *argument) {
    branch_work *work = argument;
    rx_builder outside = *work->b;
    rx_enter_block(work->b, work->block);
    work->block->result = work->build(work->b, work->argument, work->branch);
    *work->b = outside;
}

static void check_condition(void *argument) {
    const branch_work *work = argument;
    check_scalar(work->b, work->argument, RX_BOOLS, "the condition");
}

rx_node *rx_build_if(rx_builder *b, rx_node *condition, rx_build_branch *build, void *argument) {
    bool valid = rx_build_attempt(b, b->origin, check_condition,
                                  &(branch_work){.b = b, .argument = condition});
    rx_node *node = rx_start_node(b, RX_NODE_IF, RX_ARGS(condition));
    for (int branch = 0; branch < 2; branch++) {
        node->blocks[branch] = RX_NEW(b->arena, rx_block);
        branch_work work = {b, build, argument, branch, node->blocks[branch]};
        valid &= rx_build_attempt(b, b->origin, build_branch, &work);
    }
    if (!valid)
        rx_abandon();
    const rx_type *then = rx_type_seen_from(b->arena, node->blocks[0]->result->type, b->scope);
    const rx_type *otherwise = rx_type_seen_from(b->arena, node->blocks[1]->result->type, b->scope);
    const rx_type *joined = rx_type_join(b->arena, then, otherwise);
    b->module->has_forks |= condition->type->values && !rx_type_is_closed(joined);
    return rx_finish_node(b, node, joined);
}

/* What a carried value starts as is no guide to what it holds later. */
static const rx_type *without_contents(rx_arena *arena, const rx_type *type) {
    if (type->kind == RX_TYPE_TUPLE) {
        const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            fields[i] = without_contents(arena, type->fields[i]);
        return rx_type_with_fields(arena, type, fields);
    }
    rx_type *copy = rx_type_copy(arena, type);
    copy->values = NULL;
    copy->bounds = NULL;
    copy->bounds_count = 0;
    copy->shape_variable = NULL;
    return copy;
}

static rx_block *build_body(rx_builder *b, const rx_type *const *carried, size_t count, int round,
                            rx_build_body *build, void *argument) {
    rx_builder outside = *b;
    rx_block *body = RX_NEW(b->arena, rx_block);
    rx_enter_block(b, body);
    b->scope->builds *= round;
    for (size_t i = 0; i <= count; i++) {
        const rx_type *pattern = i ? carried[i - 1] : rx_tensor_type(b->arena, RX_INT64, 0, NULL);
        rx_finish_node(b, rx_start_node(b, RX_NODE_PARAM, RX_NO_ARGS), pattern);
    }
    body->result = build(b, argument, (rx_nodes){body->params.items, body->params.count});
    *b = outside;
    const rx_type *result = body->result->type;
    if (result->kind != RX_TYPE_TUPLE || result->field_count <= count)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_COUNT,
                "the body of a loop must give a condition and %zu next values, not %s", count,
                rx_type_string(b->arena, result));
    check_scalar(b, &(rx_node){.kind = RX_NODE_GET, .type = result->fields[0]}, RX_BOOLS,
                 "the condition to go on");
    return body;
}

/* Widens the patterns to hold what the body gives. Returns whether any changed. */
static bool widen(rx_builder *b, const rx_type **carried, size_t count, const rx_block *body) {
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        const rx_type *next =
            rx_type_seen_from(b->arena, body->result->type->fields[i + 1], b->scope);
        const rx_type *joined = rx_type_join(b->arena, carried[i], next);
        changed |= joined != carried[i];
        carried[i] = joined;
    }
    return changed;
}

/* Drops the reports from `first` on, since building the body again repeats them. Those on another
 * function stay: that was read once, when the body first called it. */
static void retract_reports(const rx_builder *b, size_t first) {
    rx_diagnostics *diagnostics = b->diagnostics;
    size_t kept = first;
    for (size_t i = first; i < diagnostics->list.count; i++) {
        rx_diagnostic *report = diagnostics->list.items[i];
        if (report->function && strcmp(report->function, b->function->name) != 0)
            diagnostics->list.items[kept++] = report;
    }
    diagnostics->list.count = kept;
}

/* Builds the body until the `carried` patterns hold what it gives. Each round repeats the rounds of
 * the loops inside, so without a limit n loops could take 2^n. */
static rx_block *settle_body(rx_builder *b, const rx_type **carried, size_t count,
                             rx_build_body *build, void *argument) {
    size_t bindings = b->function->bindings.count, reports = b->diagnostics->list.count;
    for (int round = 1; round * b->scope->builds <= RX_MAX_LOOP_BUILDS; round++) {
        rx_block *body = build_body(b, carried, count, round, build, argument);
        if (!widen(b, carried, count, body))
            return body;
        b->function->bindings.count = bindings;
        retract_reports(b, reports);
    }
    rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED,
            "the carried types of this loop and those around it have not settled within the limit "
            "of %d rounds; a match_cast can give the first values their general shapes",
            RX_MAX_LOOP_BUILDS);
}

static bool is_always_true(const rx_type *condition) {
    return condition->values && rx_dim_is(condition->values[0], 1);
}

/* NULL unless the loop is known to run up to its limit. */
static const rx_dim *trip_count(rx_builder *b, const rx_node *loop) {
    const rx_type *limit = loop->args[0]->type;
    if (!limit->values || !is_always_true(loop->args[1]->type) ||
        !is_always_true(loop->blocks[0]->result->type->fields[0]))
        return NULL;
    return rx_dim_max(limit->values[0], rx_int(b, 0));
}

static const rx_type *stacked_type(rx_builder *b, const rx_type *item, const rx_dim *count) {
    if (item->kind != RX_TYPE_TENSOR)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "a loop can collect only tensors, not %s",
                rx_type_string(b->arena, item));
    item = rx_type_seen_from(b->arena, item, b->scope);
    rx_type *stacked = rx_tensor_type(b->arena, item->dtype,
                                      rx_has_rank(item) ? item->rank + 1 : RX_UNKNOWN_RANK, NULL);
    stacked->vdevice = item->vdevice;
    for (int axis = 0; axis < stacked->rank; axis++)
        stacked->shape[axis] = axis ? item->shape[axis - 1] : count;
    return stacked;
}

static const rx_type *loop_type(rx_builder *b, const rx_node *loop, const rx_type *const *carried) {
    const rx_type *given = loop->blocks[0]->result->type;
    size_t carried_count = loop->arg_count - 2, count = given->field_count - 1;
    const rx_dim *trips = trip_count(b, loop);
    if (!trips && count > carried_count)
        trips = rx_dim_fresh(b->dims, 0);
    const rx_type **fields = RX_NEW_ARRAY(b->arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = i < carried_count ? carried[i] : stacked_type(b, given->fields[i + 1], trips);
    return rx_tuple_type(b->arena, fields, count);
}

rx_node *rx_build_loop(rx_builder *b, rx_node *limit, rx_node *condition, rx_nodes carried,
                       rx_build_body *build, void *argument) {
    if (rx_resolve(limit)->kind != RX_NODE_NULL)
        check_scalar(b, limit, RX_INTEGERS, "the limit of a loop");
    check_scalar(b, condition, RX_BOOLS, "the condition of a loop");
    rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, carried.count + 2);
    const rx_type **patterns = RX_NEW_ARRAY(b->arena, const rx_type *, carried.count);
    args[0] = limit;
    args[1] = condition;
    for (size_t i = 0; i < carried.count; i++) {
        args[i + 2] = carried.items[i];
        patterns[i] = without_contents(b->arena, carried.items[i]->type);
    }
    rx_node *loop = rx_start_node(b, RX_NODE_LOOP, (rx_nodes){args, carried.count + 2});
    loop->blocks[0] = settle_body(b, patterns, carried.count, build, argument);
    return rx_finish_node(b, loop, loop_type(b, loop, patterns));
}
