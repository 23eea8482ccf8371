/* Which symbols are bound where, and how a pattern becomes the type of a node. */
#include "ir/scope.h"

void rx_enter_block(rx_builder *b, rx_block *block) {
    rx_scope *scope = RX_NEW(b->arena, rx_scope);
    scope->outer = b->scope;
    scope->block = block;
    scope->depth = b->scope ? b->scope->depth + 1 : 0;
    scope->builds = b->scope ? b->scope->builds : 1;
    if (scope->depth > RX_MAX_NESTING)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "branches and loops nest past the limit of %d levels",
                 RX_MAX_NESTING);
    b->scope = scope;
    b->block = block;
}

bool rx_scope_knows(const rx_scope *scope, const rx_dim *dim) {
    for (; scope; scope = scope->outer)
        if (rx_table_get_address(&scope->known, dim))
            return true;
    return false;
}

void rx_scope_learn(rx_builder *b, const rx_dim *dim) {
    rx_table_set_address(&b->scope->known, b->arena, dim, dim);
}

static const rx_dim *first_unbound(const rx_scope *scope, const rx_dim *dim) {
    if (dim->kind == RX_DIM_SYMBOL)
        return rx_scope_knows(scope, dim) ? NULL : dim;
    const rx_dim *unbound = NULL;
    for (size_t i = 0; i < dim->count && !unbound; i++)
        unbound = first_unbound(scope, dim->operands[i]);
    return unbound;
}

static const rx_dim *meaning_of(const rx_scope *scope, const char *name) {
    const rx_dim *dim = NULL;
    for (; scope && !dim; scope = scope->outer)
        dim = rx_table_get(&scope->names, name);
    return dim;
}

const rx_dim *rx_find_symbol(const rx_builder *b, const char *name) {
    const rx_dim *dim = meaning_of(b->scope, name);
    return dim && !first_unbound(b->scope, dim) ? dim : NULL;
}

const rx_dim *rx_symbol(rx_builder *b, const char *name, unsigned flags) {
    const rx_dim *dim = meaning_of(b->scope, name);
    if (dim)
        return dim;
    /* A user's `_0` is not the `_0` that we may have made, and must not print like it. */
    const rx_dim *namesake = rx_table_get(&b->dims->names, name);
    bool taken = namesake && (namesake->flags & RX_SYMBOL_FRESH);
    dim = taken ? rx_dim_fresh(b->dims, flags) : rx_dim_symbol(b->dims, name, flags);
    rx_table_set(&b->scope->names, b->arena, taken ? namesake->name : dim->name, dim);
    return dim;
}

static const rx_dim *resolve_symbol(void *b, const char *name) {
    return rx_symbol(b, name, 0);
}

const rx_dim *rx_parse_dim(rx_builder *b, const char *text) {
    bool open = text[0] == '?' && text[1] == '\0';
    return open ? NULL : rx_dim_parse(b->dims, text, resolve_symbol, b);
}

const rx_cond *rx_parse_cond(rx_builder *b, const char *text) {
    return rx_cond_parse(b->dims, text, resolve_symbol, b);
}

static void suggest_bound_symbols(const rx_builder *b, rx_suggestion *nearest) {
    for (const rx_scope *scope = b->scope; scope; scope = scope->outer) {
        size_t most = scope->names.capacity < 4096 ? scope->names.capacity : 4096;
        for (size_t i = 0; i < most; i++) {
            const char *name = scope->names.entries[i].key;
            if (name && rx_find_symbol(b, name))
                rx_suggest(nearest, name);
        }
    }
}

void rx_check_bound_saying(rx_builder *b, const rx_dim *dim, const char *fault, const char *hint) {
    const rx_dim *unbound = first_unbound(b->scope, dim);
    if (!unbound)
        return;
    rx_diagnostic *error =
        rx_complain(b, NULL, RX_CODE_UNKNOWN_SYMBOL, "the symbol `%s` %s", unbound->name, fault);
    rx_suggestion nearest = {.wanted = unbound->name};
    suggest_bound_symbols(b, &nearest);
    if (!rx_hint_nearest(b->diagnostics, error, &nearest))
        rx_hint(b->diagnostics, error, "%s", hint);
    /* Its other uses would only repeat this error. */
    rx_scope_learn(b, unbound);
    rx_abandon();
}

void rx_check_bound(rx_builder *b, const rx_dim *dim) {
    rx_check_bound_saying(b, dim, "is not bound here",
                          "a symbol is bound where it stands alone in a parameter or a match_cast");
}

void rx_check_type_bound(rx_builder *b, const rx_type *pattern) {
    for (size_t i = 0; pattern->kind == RX_TYPE_TUPLE && i < pattern->field_count; i++)
        rx_check_type_bound(b, pattern->fields[i]);
    for (int axis = 0; axis < pattern->rank; axis++)
        if (pattern->shape[axis])
            rx_check_bound(b, pattern->shape[axis]);
    for (size_t i = 0; i < rx_value_count(pattern); i++)
        rx_check_bound(b, pattern->values[i]);
}

static const rx_dim *if_visible(void *scope, const rx_dim *dim) {
    return first_unbound(scope, dim) ? NULL : dim;
}

const rx_type *rx_type_seen_from(rx_arena *arena, const rx_type *type, const rx_scope *scope) {
    return rx_type_map_dims(arena, type, if_visible, (void *)scope);
}

typedef struct completion {
    rx_builder *b;
    rx_dim_list defined;
} completion;

static const rx_dim *complete_dim(completion *work, const rx_dim *dim, unsigned flags) {
    rx_builder *b = work->b;
    dim = dim ? dim : rx_dim_fresh(b->dims, flags);
    if (dim->kind == RX_DIM_SYMBOL && !rx_scope_knows(b->scope, dim)) {
        rx_scope_learn(b, dim);
        RX_PUSH(b->arena, &work->defined, dim);
    }
    return dim;
}

static const rx_type *complete_shape(completion *work, const rx_type *pattern) {
    rx_builder *b = work->b;
    rx_type *copy = NULL;
    for (int axis = 0; axis < pattern->rank; axis++) {
        const rx_dim *dim = complete_dim(work, pattern->shape[axis], 0);
        if (pattern->kind != RX_TYPE_SHAPE && dim->range.high < 0)
            rx_fail(b, NULL, RX_CODE_INVALID_DIMENSION, "axis %d of %s is negative", axis,
                    rx_type_string(b->arena, pattern));
        if (dim != pattern->shape[axis]) {
            copy = copy ? copy : rx_type_copy(b->arena, pattern);
            copy->shape[axis] = dim;
        }
    }
    return copy ? copy : pattern;
}

static const rx_type *complete(completion *work, const rx_type *pattern) {
    rx_arena *arena = work->b->arena;
    if (pattern->kind == RX_TYPE_TUPLE) {
        const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, pattern->field_count);
        for (size_t i = 0; i < pattern->field_count; i++)
            fields[i] = complete(work, pattern->fields[i]);
        return rx_type_with_fields(arena, pattern, fields);
    }
    if (pattern->kind == RX_TYPE_PRIM && rx_dtype_is(pattern->dtype, RX_INTEGERS)) {
        const rx_dim *given = pattern->values ? pattern->values[0] : NULL;
        const rx_dim *value = complete_dim(work, given, RX_SYMBOL_SIGNED);
        return given ? pattern : rx_prim_type(arena, pattern->dtype, value);
    }
    for (size_t i = 0; i < rx_value_count(pattern); i++)
        complete_dim(work, pattern->values[i], RX_SYMBOL_SIGNED);
    return complete_shape(work, pattern);
}

void rx_complete_type(rx_builder *b, rx_node *node, const rx_type *pattern) {
    completion work = {b};
    node->type = complete(&work, pattern);
    node->defines = work.defined.items;
    node->define_count = work.defined.count;
}

rx_node *rx_start_node(rx_builder *b, rx_node_kind kind, rx_nodes args) {
    return rx_new_node(b->module, kind, b->origin, args.items, args.count);
}

rx_node *rx_append(rx_builder *b, rx_node *node) {
    for (size_t i = 0; i < node->define_count; i++)
        rx_scope_learn(b, node->defines[i]);
    if (node->kind == RX_NODE_CHECK)
        rx_scope_learn(b, node->check.condition);
    RX_PUSH(b->arena, node->kind == RX_NODE_PARAM ? &b->block->params : &b->block->nodes, node);
    return node;
}

rx_node *rx_finish_node(rx_builder *b, rx_node *node, const rx_type *pattern) {
    rx_complete_type(b, node, pattern);
    return rx_append(b, node);
}
