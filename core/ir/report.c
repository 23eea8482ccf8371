/* Requirements, errors and the phrases that they are made of. */
#include "ir/scope.h"

/* How far back the origin of an extent is sought. */
#define LONGEST_TRAIL 256

static const char *with_operator(rx_builder *b, const char *format, va_list arguments)
    RX_PRINTF(2, 0);

static const char *with_operator(rx_builder *b, const char *format, va_list arguments) {
    const char *message = rx_vformat(b->arena, format, arguments);
    const char *op = b->origin && b->origin->op ? b->origin->op
                     : b->call                  ? b->call->op->name
                                                : NULL;
    return op ? rx_format(b->arena, "%s: %s", op, message) : message;
}

rx_diagnostic *rx_complain(rx_builder *b, const char *inside, rx_code code, const char *format,
                           ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = with_operator(b, format, arguments);
    va_end(arguments);
    return rx_report(b->diagnostics, b->origin, inside, code, "%s", message);
}

void rx_fail(rx_builder *b, const char *inside, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = with_operator(b, format, arguments);
    va_end(arguments);
    rx_report(b->diagnostics, b->origin, inside, code, "%s", message);
    rx_abandon();
}

bool rx_is_established(const rx_builder *b, const rx_cond *condition) {
    return rx_cond_is_true(condition) || rx_scope_knows(b->scope, condition);
}

const rx_cond *rx_decided(rx_builder *b, const rx_cond *condition) {
    if (rx_dim_is_int(condition))
        return condition;
    b->module->has_forks = true;
    return b->supposition ? b->supposition->decide(b->supposition->argument, condition) : condition;
}

void rx_add_check(rx_builder *b, const rx_cond *condition, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = with_operator(b, format, arguments);
    va_end(arguments);
    if (rx_cond_is_false(condition)) {
        rx_report(b->diagnostics, b->origin, NULL, code, "%s", message);
        rx_abandon();
    }
    rx_check_bound(b, condition);
    rx_node *node = rx_start_node(b, RX_NODE_CHECK, RX_NO_ARGS);
    node->check = (rx_check){condition, code, message};
    rx_append(b, node);
}

void rx_check_may_have_effects(rx_builder *b, const char *what) {
    if (!b->function->pure)
        return;
    rx_diagnostic *error =
        rx_report(b->diagnostics, b->origin, NULL, RX_CODE_IMPURE_CALL,
                  "the pure function `%s` calls %s, which is impure", b->function->name, what);
    rx_hint(b->diagnostics, error, "add \"pure\": false to `%s`", b->function->name);
    rx_abandon();
}

const char *rx_at_arg(rx_builder *b, size_t index) {
    return rx_format(b->arena, "/args/%zu", index);
}

const char *rx_at_attr(rx_builder *b, const char *name) {
    return rx_format(b->arena, "/attrs/%s", name);
}

static const char *what_it_is(rx_builder *b, const rx_node *node) {
    switch (rx_resolve(node)->kind) {
    case RX_NODE_STRING:
        return "a string";
    case RX_NODE_DTYPE:
        return "a dtype";
    case RX_NODE_NULL:
        return "null";
    default:
        return rx_type_string(b->arena, node->type);
    }
}

const char *rx_describe(rx_builder *b, const rx_node *node) {
    const char *type = what_it_is(b, node);
    return node->name ? rx_format(b->arena, "`%s` (%s)", node->name, type) : type;
}

const char *rx_describe_arg(rx_builder *b, const rx_node *call, size_t index) {
    const rx_node *arg = call->args[index];
    const char *param = rx_op_param(call->op, index)->name;
    if (arg->name)
        return rx_format(b->arena, "argument `%s` (`%s`: %s)", param, arg->name,
                         what_it_is(b, arg));
    return rx_format(b->arena, "argument `%s` (%s)", param, what_it_is(b, arg));
}

static bool has_extent(const rx_type *type, const rx_dim *extent) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (has_extent(type->fields[i], extent))
            return true;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] == extent)
            return true;
    return false;
}

/* The argument that handed `extent` on to `node`, or NULL. Where several have it, the one that has
 * it on the same axis from the end is the likeliest. */
static const rx_node *giver_of(const rx_node *node, const rx_dim *extent) {
    const rx_node *giver = NULL;
    for (size_t i = 0; i < node->arg_count; i++) {
        const rx_type *own = node->type, *given = node->args[i]->type;
        for (int back = 1; back <= own->rank && back <= given->rank; back++)
            if (own->shape[own->rank - back] == extent &&
                given->shape[given->rank - back] == extent)
                return node->args[i];
        if (!giver && has_extent(given, extent))
            giver = node->args[i];
    }
    return giver;
}

static const rx_node *source_of(const rx_node *node, const rx_dim *extent) {
    const rx_node *source = node;
    for (int step = 0; node && step < LONGEST_TRAIL; step++) {
        source = node->name ? node : source;
        node = giver_of(node, extent);
    }
    return source;
}

const char *rx_describe_extent(rx_builder *b, const rx_node *tensor, int axis) {
    const rx_dim *extent = tensor->type->shape[axis];
    const rx_node *source = source_of(tensor, extent);
    const char *role = source->kind == RX_NODE_PARAM ? "parameter" : "binding";
    rx_text text = {.arena = b->arena};
    rx_dim_print(&text, extent);
    rx_text_printf(&text, " (axis %d of ", axis);
    if (tensor->name)
        rx_text_printf(&text, "%s`%s`: ", tensor->kind == RX_NODE_PARAM ? "parameter " : "",
                       tensor->name);
    rx_type_print(&text, tensor->type);
    if (source != tensor)
        rx_text_printf(&text, ", from %s `%s`", role, source->name);
    rx_text_add(&text, ")");
    return rx_text_string(&text);
}
