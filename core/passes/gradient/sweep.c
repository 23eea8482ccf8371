#include "passes/gradient/sweep.h"

#include "ir/match.h"
#include "ops/toolkit/compose.h"
#include "passes/toolkit/rewrite.h"

void rx_activate(rx_differentiation *pass, const rx_node *node) {
    rx_table_set_address(&pass->active, pass->module->arena, rx_resolve(node), node);
}

bool rx_is_active(const rx_differentiation *pass, const rx_node *node) {
    return rx_table_get_address(&pass->active, rx_resolve(node)) != NULL;
}

const rx_adjoint *rx_adjoint_of(const rx_sweep *sweep, const rx_node *node) {
    return rx_table_get_address(&sweep->adjoints, rx_resolve(node));
}

void rx_accumulate(rx_sweep *sweep, const rx_node *node, const rx_adjoint *term) {
    node = rx_resolve(node);
    if (term && rx_is_active(sweep->pass, node))
        rx_table_set_address(
            &sweep->adjoints, sweep->b->arena, node,
            rx_add_adjoints(sweep->b, rx_adjoint_of(sweep, node), term, node->type));
}

/* ---- Forward: what is active, and what a checkpoint drops ---- */

/* What is opaque may hide floats, and a gradient that reaches it must fail rather than be 0. */
static bool may_hold_floats(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (may_hold_floats(type->fields[i]))
            return true;
    return type->kind != RX_TYPE_TUPLE && type->kind != RX_TYPE_SHAPE &&
           !rx_dtype_is(type->dtype, RX_INTEGERS | RX_BOOLS);
}

static bool becomes_active(const rx_differentiation *pass, const rx_node *node) {
    if (!may_hold_floats(node->type) ||
        (node->kind == RX_NODE_OP && (node->op->flags & RX_OP_NO_GRADIENT) &&
         !rx_registered_gradient_of(node)))
        return false;
    for (size_t i = 0; i < node->arg_count; i++)
        if (rx_is_active(pass, node->args[i]))
            return true;
    return rx_captured_by(pass, node).count > 0;
}

static bool is_transient(const rx_sweep *sweep, const rx_node *node) {
    return rx_table_get_address(&sweep->transient, node) != NULL;
}

static bool becomes_transient(const rx_sweep *sweep, const rx_node *node) {
    bool runs_twice = rx_block_count(node) == 0 && node->define_count == 0 &&
                      (node->kind == RX_NODE_MATCH_CAST || !rx_has_effect(node));
    rx_op_role role = node->kind == RX_NODE_OP ? node->op->role : RX_ROLE_NONE;
    if (!runs_twice || role == RX_ROLE_START_CHECKPOINT || role == RX_ROLE_END_CHECKPOINT)
        return false;
    for (size_t i = 0; i < node->arg_count; i++)
        if (is_transient(sweep, node->args[i]) ||
            rx_role_of(node->args[i]) == RX_ROLE_START_CHECKPOINT)
            return true;
    return false;
}

static rx_node *second_of(const rx_sweep *sweep, rx_node *node) {
    return is_transient(sweep, node) ? rx_table_get_address(&sweep->recomputed, node) : node;
}

/* `node` as the backward pass may use it: computed again if a checkpoint drops it. A part can be
 * deeper than the stack, so this keeps its own. */
static rx_node *available(rx_sweep *sweep, rx_node *node) {
    rx_builder *b = sweep->b;
    rx_node_list waiting = {0};
    if (!second_of(sweep, node))
        RX_PUSH(b->arena, &waiting, node);
    while (waiting.count > 0) {
        size_t count = waiting.count;
        rx_node *top = waiting.items[count - 1];
        rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, top->arg_count);
        for (size_t i = 0; i < top->arg_count; i++) {
            args[i] = second_of(sweep, top->args[i]);
            if (!args[i])
                RX_PUSH(b->arena, &waiting, top->args[i]);
        }
        if (waiting.count > count)
            continue;
        waiting.count--;
        if (!second_of(sweep, top))
            rx_table_set_address(
                &sweep->recomputed, b->arena, top,
                rx_clone_node(b, top, top->type, (rx_nodes){args, top->arg_count}));
    }
    return second_of(sweep, node);
}

/* ---- Backward ---- */

static _Noreturn void refuse(rx_builder *b, rx_code code, const char *problem, const char *hint) {
    rx_complain(b, NULL, code, "%s", problem)->hint = hint;
    rx_abandon();
}

/* Calls `function` with `values` and the gradient, and gives each of `args` its field. */
static void call_back(rx_sweep *sweep, rx_function *function, rx_nodes args, rx_nodes values,
                      rx_node *gradient) {
    rx_builder *b = sweep->b;
    rx_node **all = RX_NEW_ARRAY(b->arena, rx_node *, args.count + 1);
    for (size_t i = 0; i <= args.count; i++)
        all[i] = i < args.count ? values.items[i] : gradient;
    rx_node *given =
        rx_build_call(b, rx_build_global(b, function), (rx_nodes){all, args.count + 1}, NULL);
    rx_nodes fields =
        given->type->kind == RX_TYPE_TUPLE ? rx_fields(b, given) : (rx_nodes){&given, 1};
    if (fields.count != args.count)
        rx_fail(
            b, NULL, RX_CODE_STRUCT_INFO_MISMATCH,
            "`%s` must return a gradient, or null, for each of the %zu arguments, but returns %s",
            function->name, args.count, rx_type_string(b->arena, given->type));
    for (size_t i = 0; i < args.count; i++) {
        const rx_type *type = args.items[i]->type;
        if (!rx_has_gradient(type) && rx_is_active(sweep->pass, args.items[i]))
            rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE, "a gradient cannot pass through %s",
                    rx_describe(b, args.items[i]));
        if (!rx_has_gradient(type) || fields.items[i]->type->kind == RX_TYPE_OBJECT)
            continue;
        rx_match match = {
            .b = b, .subject = rx_format(b->arena, "gradient %zu of `%s`", i, function->name)};
        rx_match_check(&match, fields.items[i], rx_gradient_type(b->arena, type));
        rx_accumulate(sweep, args.items[i], rx_node_adjoint(b, fields.items[i]));
    }
}

static rx_function *named_gradient(rx_builder *b, const char *name) {
    rx_function *function = rx_find_function(b->module, name);
    if (function && function->type)
        return function;
    rx_diagnostic *error =
        rx_complain(b, NULL, RX_CODE_UNKNOWN_FUNCTION,
                    "the module has no function `%s` to give the gradient", name);
    rx_hint_nearest_key(b->diagnostics, error, name, &b->module->functions_by_name);
    rx_abandon();
}

static void function_back(rx_sweep *sweep, rx_node *call, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    const rx_node *callee = rx_resolve(call->args[0]);
    if (callee->kind != RX_NODE_GLOBAL)
        refuse(b, RX_CODE_NOT_DIFFERENTIABLE,
               "the gradient needs a callee that is a function of the module",
               "call it from a function that names its `gradient`");
    const rx_function *function = callee->function;
    size_t count = call->arg_count - 1;
    rx_node *again = available(sweep, call);
    rx_node *node = rx_adjoint_node(b, gradient, call->type);
    call_back(sweep,
              function->gradient ? named_gradient(b, function->gradient)
                                 : rx_pullback_of(sweep->pass, function),
              (rx_nodes){call->args + 1, count}, (rx_nodes){again->args + 1, count}, node);
}

static void loops_function_back(rx_sweep *sweep, rx_node *call, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    const rx_node *args = rx_resolve(call->args[1]);
    if (args->kind != RX_NODE_TUPLE)
        refuse(b, RX_CODE_NOT_DIFFERENTIABLE, "the gradient needs `args` to be written as a tuple",
               NULL);
    if (rx_attr_of(call, "te_grad_kwargs")->count > 0)
        refuse(b, RX_CODE_NOT_DIFFERENTIABLE, "a gradient function takes no `te_grad_kwargs`",
               "write the values into the function");
    rx_nodes values = rx_fields(b, available(sweep, call)->args[1]);
    rx_node *node = rx_adjoint_node(b, gradient, call->type);
    call_back(sweep, named_gradient(b, rx_attr_string(call, "te_grad_name")),
              (rx_nodes){args->args, args->arg_count}, values, node);
}

static void operator_back(rx_sweep *sweep, rx_node *call, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    b->call = call;
    if (rx_call_is_open(call))
        refuse(b, RX_CODE_MISSING_ANNOTATION, "its gradient needs the ranks and dtypes around it",
               "state them with `shapes` or a match_cast");
    rx_gradient_hook *hook =
        rx_registered_gradient_of(call) ? rx_registered_gradient : call->op->gradient;
    if (!hook)
        refuse(b, RX_CODE_NOT_DIFFERENTIABLE, "has no gradient",
               "call it from a function that names its `gradient`, or stop the gradient with "
               "grad.no_grad");
    bool *wanted = RX_NEW_ARRAY(b->arena, bool, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        wanted[i] = rx_is_active(sweep->pass, call->args[i]);
    rx_pullback back = {available(sweep, call), .wanted = wanted};
    back.gradient = rx_adjoint_node(b, gradient, call->type);
    back.out = RX_NEW_ARRAY(b->arena, rx_node *, call->arg_count);
    hook(b, &back);
    for (size_t i = 0; i < call->arg_count; i++)
        if (wanted[i])
            rx_accumulate(sweep, call->args[i], rx_node_adjoint(b, back.out[i]));
    b->call = NULL;
}

static void field_back(rx_sweep *sweep, const rx_node *field, const rx_adjoint *gradient) {
    const rx_type *tuple = field->args[0]->type;
    rx_adjoint whole = {.fields =
                            RX_NEW_ARRAY(sweep->b->arena, const rx_adjoint *, tuple->field_count)};
    if (tuple->kind == RX_TYPE_TUPLE)
        whole.fields[field->index] = gradient;
    rx_accumulate(sweep, field->args[0], &whole);
}

typedef struct step {
    rx_sweep *sweep;
    rx_node *node;
    const rx_adjoint *gradient;
} step;

static void step_back(void *argument) {
    const step *s = argument;
    rx_node *node = s->node;
    switch (node->kind) {
    case RX_NODE_MATCH_CAST:
        rx_accumulate(s->sweep, node->args[0], s->gradient);
        break;
    case RX_NODE_TUPLE:
        for (size_t i = 0; i < node->arg_count; i++)
            rx_accumulate(s->sweep, node->args[i], s->gradient->fields[i]);
        break;
    case RX_NODE_GET:
        field_back(s->sweep, node, s->gradient);
        break;
    case RX_NODE_OP:
        if (node->op->role == RX_ROLE_NAMES_GRADIENT)
            loops_function_back(s->sweep, node, s->gradient);
        else
            operator_back(s->sweep, node, s->gradient);
        break;
    case RX_NODE_CALL:
        function_back(s->sweep, node, s->gradient);
        break;
    case RX_NODE_IF:
        rx_branch_back(s->sweep, node, s->gradient);
        break;
    case RX_NODE_LOOP:
        rx_loop_back(s->sweep, node, s->gradient);
        break;
    default:
        break;
    }
}

void rx_sweep_back(rx_sweep *sweep, size_t first, const rx_node *result,
                   const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    const rx_node_list *nodes = &b->block->nodes;
    size_t end = nodes->count;
    for (size_t i = first; i < end; i++) {
        rx_node *node = nodes->items[i];
        rx_look_through_field(node);
        if (node->kind != RX_NODE_ALIAS && becomes_active(sweep->pass, node))
            rx_activate(sweep->pass, node);
        if (becomes_transient(sweep, node))
            rx_table_set_address(&sweep->transient, b->arena, node, node);
    }
    rx_accumulate(sweep, result, gradient);
    for (size_t i = end; i-- > first;) {
        rx_node *node = nodes->items[i];
        step s = {sweep, node, rx_table_get_address(&sweep->adjoints, node)};
        if (s.gradient && !rx_build_attempt(b, node->origin, step_back, &s))
            rx_abandon();
    }
}
