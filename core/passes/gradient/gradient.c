/* The functions that the gradient pass adds. Each starts as an inlined and legalized copy of its
 * original, and goes on with the backward sweep. */
#include "ops/toolkit/compose.h"
#include "ops/toolkit/sharding.h"
#include "passes/gradient/sweep.h"
#include "passes/passes.h"
#include "passes/toolkit/copy.h"
#include "passes/toolkit/rewrite.h"

static bool needs_lowering(void *argument, const rx_node *node) {
    (void)argument;
    const rx_op *op = node->op;
    /* Lowered, a call_tir would lose the name of its gradient. */
    if (rx_registered_gradient_of(node) || (op->flags & RX_OP_CALLS_LOOPS))
        return false;
    return !(op->flags & RX_OP_NO_GRADIENT) && (!op->gradient || rx_op_is_primitive(op));
}

static void lower(rx_builder *b) {
    rx_legalize_function(b->module, b->function, b->diagnostics, needs_lowering, NULL);
    *b = rx_builder_after(b->module, b->function, b->diagnostics);
}

/* With `spreads`, the gradient of a dtensor is one too. */
static rx_node *gradients_of(const rx_sweep *sweep, rx_nodes values, bool spreads) {
    rx_builder *b = sweep->b;
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, values.count);
    for (size_t i = 0; i < values.count; i++) {
        const rx_node *value = values.items[i];
        fields[i] = rx_adjoint_node(b, rx_adjoint_of(sweep, value), value->type);
        if (!rx_has_gradient(value->type))
            continue;
        if (spreads && value->type->distribution)
            fields[i] = rx_emit_distribute(b, fields[i], value->type->distribution);
        if (value->name)
            fields[i] = rx_bind_name(b, fields[i], rx_format(b->arena, "%s_adjoint", value->name));
    }
    return rx_build_tuple(b, (rx_nodes){fields, values.count});
}

/* ---- Pullbacks ---- */

rx_function *rx_pullback_of(rx_differentiation *pass, const rx_function *function) {
    rx_module *module = pass->module;
    rx_function *pullback = rx_table_get_address(&pass->pullbacks, function);
    if (pullback)
        return pullback;
    const char *name = rx_format(module->arena, "%s_pullback", function->name);
    for (int number = 2; rx_find_function(module, name); number++)
        name = rx_format(module->arena, "%s_pullback_%d", function->name, number);
    pullback = rx_add_function(module, name, true, function->origin);
    rx_builder b = rx_builder_for(module, pullback, pass->diagnostics);
    rx_copy_params(&(rx_copier){&b}, function);
    const rx_type *signature = function->type;
    rx_add_param(&b, "gradient", rx_gradient_type(b.arena, signature->result));
    const rx_type **fields = RX_NEW_ARRAY(b.arena, const rx_type *, signature->field_count);
    for (size_t i = 0; i < signature->field_count; i++)
        fields[i] = rx_gradient_type(b.arena, signature->fields[i]);
    rx_end_params(&b, rx_tuple_type(b.arena, fields, signature->field_count));
    rx_table_set_address(&pass->pullbacks, b.arena, function, pullback);
    RX_PUSH(b.arena, &pass->pending, function);
    return pullback;
}

static void build_pullback(rx_differentiation *pass, const rx_function *function) {
    rx_function *pullback = rx_pullback_of(pass, function);
    rx_builder b = rx_builder_after(pass->module, pullback, pass->diagnostics);
    rx_nodes params = {pullback->body.params.items, function->body.params.count};
    rx_copier copier = {&b, .keeps_names = true, .inlines = true, .repeats = true};
    for (size_t i = 0; i < params.count; i++) {
        rx_set_copy(&copier, function->body.params.items[i], params.items[i]);
        if (rx_has_gradient(params.items[i]->type))
            rx_activate(pass, params.items[i]);
    }
    rx_node *result = rx_copy_block(&copier, &function->body);
    lower(&b);
    rx_sweep sweep = {pass, &b};
    rx_sweep_back(&sweep, 0, result, rx_node_adjoint(&b, params.items[params.count]));
    rx_end_function(&b, gradients_of(&sweep, params, false));
}

/* ---- The adjoint ---- */

static void check_result(rx_builder *b, const rx_function *function) {
    const rx_node *result = function->body.result;
    const rx_type *type = result->type;
    bool is_tensor = type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_DTENSOR;
    if (is_tensor && rx_has_gradient(type) && rx_static_count(type) == 1)
        return;
    rx_complain(b, "/return", RX_CODE_NOT_DIFFERENTIABLE,
                "the gradient needs `%s` to return one float, but it returns %s", function->name,
                rx_describe(b, result))
        ->hint = "reduce the result to a loss, with `sum` or `mean`";
    rx_abandon();
}

/* Copies the body. A cast hides each constant of `wrt`, lest legalization build on its value. */
static rx_node *copy_forward(rx_copier *copier, const rx_block *body, rx_nodes wrt) {
    rx_builder *b = copier->b;
    rx_table hidden = {0};
    for (size_t i = 0; i < wrt.count; i++)
        rx_table_set_address(&hidden, b->arena, wrt.items[i], wrt.items[i]);
    for (size_t i = 0; i < body->nodes.count; i++) {
        const rx_node *node = body->nodes.items[i];
        rx_copy_node(copier, node);
        if (rx_table_get_address(&hidden, node)) {
            rx_node *cast = rx_build_match_cast(b, rx_copy_of(copier, node), node->type);
            cast->name = node->name;
            rx_set_copy(copier, node, cast);
        }
    }
    return rx_copy_of(copier, body->result);
}

static void build_adjoint(rx_differentiation *pass, const rx_function *function, rx_nodes wrt,
                          const char *name) {
    rx_function *adjoint = rx_add_function(pass->module, name, function->pure, function->origin);
    rx_builder b = rx_builder_after(pass->module, adjoint, pass->diagnostics);
    check_result(&b, function);
    rx_copier copier = {&b, .keeps_names = true, .inlines = true};
    rx_copy_params(&copier, function);
    rx_node *value = copy_forward(&copier, &function->body, wrt);
    rx_node **sources = RX_NEW_ARRAY(b.arena, rx_node *, wrt.count);
    for (size_t i = 0; i < wrt.count; i++) {
        sources[i] = rx_copy_of(&copier, wrt.items[i]);
        rx_activate(pass, sources[i]);
    }
    lower(&b);
    rx_sweep sweep = {pass, &b};
    rx_sweep_back(&sweep, 0, value, rx_node_adjoint(&b, rx_filled(&b, value->type, 1)));
    rx_node *gradients = gradients_of(&sweep, (rx_nodes){sources, wrt.count}, true);
    for (size_t i = 0; i < wrt.count; i++)
        if (sources[i]->kind == RX_NODE_MATCH_CAST)
            rx_replace_node(&b, sources[i], sources[i]->args[0]);
    rx_end_function(&b, rx_build_tuple(&b, RX_ARGS(value, gradients)));
}

void rx_add_adjoint(rx_module *module, const rx_function *function, rx_nodes wrt,
                    rx_diagnostics *diagnostics) {
    const char *name = rx_format(module->arena, "%s_adjoint", function->name);
    const rx_function *namesake = rx_find_function(module, name);
    if (namesake) {
        rx_report(diagnostics, namesake->origin, NULL, RX_CODE_DUPLICATE_NAME,
                  "the gradient would add the function `%s`, which the module has already", name);
        rx_abandon();
    }
    rx_differentiation pass = {module, diagnostics};
    size_t first_new = module->functions.count;
    build_adjoint(&pass, function, wrt, name);
    for (size_t i = 0; i < pass.pending.count; i++)
        build_pullback(&pass, pass.pending.items[i]);
    rx_remove_dead_code_from(module, first_new);
}
