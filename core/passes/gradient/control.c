/* The gradients of branches and loops. Values do not leave their block, so the backward block
 * computes them again. */
#include "ops/compose.h"
#include "ops/formula.h"
#include "passes/copy.h"
#include "passes/gradient/sweep.h"
#include "passes/rewrite.h"

typedef struct capture {
    const rx_differentiation *pass;
    rx_table seen;
    rx_node_list nodes;
} capture;

/* Only copies of the nodes inside a block are ever active. */
static void note_use(capture *found, const rx_node *node) {
    rx_node *source = rx_resolve(node);
    if (!rx_is_active(found->pass, source) || rx_table_get_address(&found->seen, source))
        return;
    rx_table_set_address(&found->seen, found->pass->module->arena, source, source);
    RX_PUSH(found->pass->module->arena, &found->nodes, source);
}

static void note_uses(void *found, rx_node *node) {
    rx_look_through_field(node);
    for (size_t i = 0; i < node->arg_count; i++)
        note_use(found, node->args[i]);
    for (size_t i = 0; i < rx_block_count(node); i++)
        note_use(found, node->blocks[i]->result);
}

rx_nodes rx_captured_by(const rx_differentiation *pass, const rx_node *node) {
    capture found = {pass};
    for (size_t i = 0; i < rx_block_count(node); i++) {
        rx_walk_block(node->blocks[i], note_uses, &found);
        note_use(&found, node->blocks[i]->result);
    }
    return (rx_nodes){found.nodes.items, found.nodes.count};
}

typedef struct reversal {
    rx_differentiation *pass;
    const rx_node *node;
    const rx_adjoint *gradient;
    rx_nodes captured;
    rx_nodes history; /* of a loop: each parameter of its body, stacked over the iterations */
} reversal;

/* Computes a block again, and takes `gradient` back through it. */
static rx_sweep through_block(const reversal *r, rx_copier *copier, const rx_block *block,
                              const rx_adjoint *gradient) {
    rx_sweep inner = {r->pass, copier->b};
    size_t first = copier->b->block->nodes.count;
    rx_sweep_back(&inner, first, rx_copy_block(copier, block), gradient);
    return inner;
}

static rx_node *reverse_branch(rx_builder *b, void *argument, int branch) {
    const reversal *r = argument;
    rx_copier copier = {b, .repeats = true};
    rx_sweep inner = through_block(r, &copier, r->node->blocks[branch], r->gradient);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, r->captured.count);
    for (size_t i = 0; i < r->captured.count; i++) {
        const rx_node *outer = r->captured.items[i];
        fields[i] = rx_adjoint_node(b, rx_adjoint_of(&inner, outer), outer->type);
    }
    return rx_build_tuple(b, (rx_nodes){fields, r->captured.count});
}

void rx_branch_back(rx_sweep *sweep, const rx_node *branch, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    reversal r = {sweep->pass, branch, gradient, rx_captured_by(sweep->pass, branch)};
    rx_nodes fields = rx_fields(b, rx_build_if(b, branch->args[0], reverse_branch, &r));
    for (size_t i = 0; i < fields.count; i++)
        rx_accumulate(sweep, r.captured.items[i], rx_node_adjoint(b, fields.items[i]));
}

/* The loop's own body, but it collects its parameters. */
static rx_node *record_iteration(rx_builder *b, void *argument, rx_nodes params) {
    const reversal *r = argument;
    rx_copier copier = {b, .repeats = true};
    rx_bind_params(&copier, r->node->blocks[0], params);
    rx_nodes given = rx_fields(b, rx_copy_block(&copier, r->node->blocks[0]));
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, 2 * params.count);
    for (size_t i = 0; i < params.count; i++) {
        fields[i] = given.items[i];
        fields[params.count + i] = params.items[i];
    }
    return rx_build_tuple(b, (rx_nodes){fields, 2 * params.count});
}

/* The gradient of what the body gives: of the next carried values, and of what it collects. */
static rx_adjoint iteration_gradient(rx_builder *b, const reversal *r, rx_nodes params,
                                     rx_node *iteration) {
    size_t count = r->node->type->field_count, carried = r->history.count - 1;
    rx_adjoint gradient = {.fields = RX_NEW_ARRAY(b->arena, const rx_adjoint *, 1 + count)};
    for (size_t i = 0; i < count; i++) {
        const rx_adjoint *whole = r->gradient->fields[i];
        rx_node *part = i < carried ? params.items[1 + i]
                        : whole     ? rx_take_clamped(b, whole->tensor, iteration, 0)
                                    : NULL;
        gradient.fields[1 + i] = rx_node_adjoint(b, part);
    }
    return gradient;
}

/* Carries the gradients of the carried values, and then the sums for the captured ones. */
static rx_node *reverse_iteration(rx_builder *b, void *argument, rx_nodes params) {
    const reversal *r = argument;
    size_t count = r->history.count;
    const rx_dim *last = rx_dim_add_int(r->history.items[0]->type->shape[0], -1);
    rx_node *iteration =
        rx_binary(b, "subtract", rx_dim_tensor(b, RX_INT64, last), params.items[0]);
    rx_node **values = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        values[i] = rx_take_clamped(b, r->history.items[i], iteration, 0);
    rx_copier copier = {b, .repeats = true};
    const rx_block *body = r->node->blocks[0];
    rx_bind_params(&copier, body, (rx_nodes){values, count});
    for (size_t i = 0; i < count; i++) {
        values[i] = rx_copy_of(&copier, body->params.items[i]);
        if (rx_has_gradient(values[i]->type))
            rx_activate(r->pass, values[i]);
    }
    rx_adjoint gradient = iteration_gradient(b, r, params, iteration);
    rx_sweep inner = through_block(r, &copier, body, &gradient);

    rx_node **next = RX_NEW_ARRAY(b->arena, rx_node *, params.count);
    next[0] = rx_scalar_int(b, RX_BOOL, 1);
    for (size_t i = 1; i < params.count; i++) {
        const rx_node *value = i < count ? values[i] : r->captured.items[i - count];
        if (i >= count)
            rx_accumulate(&inner, value, rx_node_adjoint(b, params.items[i]));
        next[i] = rx_adjoint_node(b, rx_adjoint_of(&inner, value), value->type);
    }
    return rx_build_tuple(b, (rx_nodes){next, params.count});
}

static void check_carried(rx_builder *b, const rx_node *loop) {
    const rx_node_list *params = &loop->blocks[0]->params;
    for (size_t i = 1; i < params->count; i++) {
        const rx_node *param = params->items[i];
        if (param->type->kind != RX_TYPE_TENSOR || !rx_type_is_closed(param->type) ||
            param->define_count > 0)
            rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE,
                    "the gradient of a loop needs it to carry tensors that keep their shapes, but "
                    "carried value %zu is %s",
                    i - 1, rx_type_string(b->arena, param->type));
    }
}

void rx_loop_back(rx_sweep *sweep, const rx_node *loop, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    check_carried(b, loop);
    reversal r = {sweep->pass, loop, gradient, rx_captured_by(sweep->pass, loop)};
    rx_nodes carried = {loop->args + 2, loop->arg_count - 2};
    rx_nodes recorded =
        rx_fields(b, rx_build_loop(b, loop->args[0], loop->args[1], carried, record_iteration, &r));
    r.history = (rx_nodes){recorded.items + carried.count, 1 + carried.count};

    size_t count = carried.count + r.captured.count;
    rx_node **starts = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        starts[i] = i < carried.count
                        ? rx_adjoint_node(b, gradient->fields[i], loop->type->fields[i])
                        : rx_adjoint_node(b, NULL, r.captured.items[i - carried.count]->type);
    rx_node *trips = rx_dim_tensor(b, RX_INT64, r.history.items[0]->type->shape[0]);
    rx_node *always = rx_scalar_int(b, RX_BOOL, 1);
    rx_nodes ends = rx_fields(
        b, rx_build_loop(b, trips, always, (rx_nodes){starts, count}, reverse_iteration, &r));
    for (size_t i = 0; i < count; i++)
        rx_accumulate(sweep,
                      i < carried.count ? carried.items[i] : r.captured.items[i - carried.count],
                      rx_node_adjoint(b, ends.items[i]));
}
