/* The signature of a function, and calls of one. */
#include <string.h>

#include "ir/match.h"
#include "ir/scope.h"

rx_node *rx_add_param(rx_builder *b, const char *name, const rx_type *pattern) {
    pattern = rx_resolve_shape_variables(b, pattern);
    if (pattern->kind == RX_TYPE_PRIM && rx_dtype_is(pattern->dtype, RX_INTEGERS) &&
        !pattern->values && rx_is_symbol_name(name))
        pattern = rx_prim_type(b->arena, pattern->dtype, rx_symbol(b, name, RX_SYMBOL_SIGNED));
    rx_node *param = rx_start_node(b, RX_NODE_PARAM, RX_NO_ARGS);
    param->name = rx_string_copy(b->arena, name, strlen(name));
    return rx_finish_node(b, param, pattern);
}

static void set_signature(rx_builder *b, const rx_type *result) {
    rx_function *function = b->function;
    const rx_node_list *params = &function->body.params;
    const rx_type **types = RX_NEW_ARRAY(b->arena, const rx_type *, params->count);
    for (size_t i = 0; i < params->count; i++)
        types[i] = params->items[i]->type;
    function->type = rx_func_type(b->arena, types, params->count, result, function->pure);
}

typedef struct declaration {
    rx_builder *b;
    const rx_type *pattern;
} declaration;

static void check_param(void *argument) {
    const declaration *declared = argument;
    rx_check_type_bound(declared->b, declared->pattern);
}

static void declare_result(void *argument) {
    const declaration *declared = argument;
    rx_builder *b = declared->b;
    const rx_type *pattern = rx_resolve_shape_variables(b, declared->pattern);
    set_signature(b, pattern);
    rx_check_type_bound(b, pattern);
    b->function->declared_result = pattern;
}

void rx_end_params(rx_builder *b, const rx_type *declared_result) {
    const rx_node_list *params = &b->function->body.params;
    for (size_t i = 0; i < params->count; i++)
        rx_build_attempt(b, params->items[i]->origin, check_param,
                         &(declaration){b, params->items[i]->type});
    if (declared_result)
        rx_build_attempt(b, b->origin, declare_result, &(declaration){b, declared_result});
    rx_enter_block(b, b->block);
}

void rx_end_function(rx_builder *b, rx_node *result) {
    rx_function *function = b->function;
    if (function->declared_result) {
        rx_match match = {.b = b, .subject = "the result"};
        rx_match_check(&match, result, function->declared_result);
        if (match.adds_knowledge)
            result = rx_build_annotation(b, result, function->declared_result);
    } else {
        const rx_scope *params = b->scope;
        while (params->outer)
            params = params->outer;
        set_signature(b, rx_type_seen_from(b->arena, result->type, params));
    }
    function->body.result = result;
}

const rx_type *rx_infer_call(rx_builder *b, const rx_type *callee, const char *callee_name,
                             rx_nodes args) {
    if (!callee->any_params && args.count != callee->field_count)
        rx_fail(b, "/args", RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu argument%s, but got %zu",
                callee_name, callee->field_count, callee->field_count == 1 ? "" : "s", args.count);
    rx_match match = {.b = b, .of_callee = true};
    for (size_t i = 0; i < callee->field_count; i++)
        rx_match_solve(&match, args.items[i]->type, callee->fields[i]);
    for (size_t i = 0; i < callee->field_count; i++) {
        match.subject = rx_format(b->arena, "argument %zu of `%s`", i, callee_name);
        match.inside = rx_at_arg(b, i);
        rx_match_check(&match, args.items[i], callee->fields[i]);
    }
    return rx_match_apply(&match, callee->result);
}

static const char *name_of_callee(const rx_node *callee) {
    const rx_node *resolved = rx_resolve(callee);
    if (resolved->kind == RX_NODE_GLOBAL)
        return resolved->function->name;
    if (resolved->kind == RX_NODE_EXTERN)
        return resolved->string;
    return callee->name ? callee->name : "the callee";
}

rx_node *rx_build_call(rx_builder *b, rx_node *callee, rx_nodes args,
                       const rx_type *declared_result) {
    const rx_type *type = callee->type;
    if (type->kind != RX_TYPE_FUNC && type->kind != RX_TYPE_OBJECT)
        rx_fail(b, "/call", RX_CODE_ARGUMENT_KIND, "%s is not a function", rx_describe(b, callee));
    const char *name = name_of_callee(callee);
    const rx_type *result = type->kind == RX_TYPE_FUNC ? rx_infer_call(b, type, name, args) : type;
    if (!type->pure)
        rx_check_may_have_effects(b, rx_format(b->arena, "`%s`", name));
    if (declared_result && result->kind == RX_TYPE_OBJECT) {
        result = rx_resolve_shape_variables(b, declared_result);
        rx_check_type_bound(b, result);
    }
    rx_node **operands = RX_NEW_ARRAY(b->arena, rx_node *, args.count + 1);
    operands[0] = callee;
    for (size_t i = 0; i < args.count; i++)
        operands[i + 1] = args.items[i];
    rx_node *call = rx_start_node(b, RX_NODE_CALL, (rx_nodes){operands, args.count + 1});
    return rx_finish_node(b, call, result);
}
