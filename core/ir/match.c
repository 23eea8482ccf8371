#include "ir/match.h"

#include "ir/scope.h"

static bool is_open(const rx_match *match, const rx_dim *symbol) {
    return match->of_callee || !rx_scope_knows(match->b->scope, symbol);
}

static void solve_dim(rx_match *match, const rx_dim *actual, const rx_dim *wanted) {
    if (actual && wanted && wanted->kind == RX_DIM_SYMBOL && is_open(match, wanted) &&
        !rx_table_get_address(&match->solved, wanted))
        rx_table_set_address(&match->solved, match->b->arena, wanted, actual);
}

void rx_match_solve(rx_match *match, const rx_type *actual, const rx_type *pattern) {
    if (actual->kind != pattern->kind || actual->rank != pattern->rank ||
        actual->field_count != pattern->field_count)
        return;
    for (size_t i = 0; pattern->kind == RX_TYPE_TUPLE && i < pattern->field_count; i++)
        rx_match_solve(match, actual->fields[i], pattern->fields[i]);
    for (int axis = 0; axis < pattern->rank; axis++)
        solve_dim(match, actual->shape[axis], pattern->shape[axis]);
    for (size_t i = 0; i < rx_value_count(pattern) && i < rx_value_count(actual); i++)
        solve_dim(match, actual->values[i], pattern->values[i]);
}

static const rx_dim *solution_of(const void *argument, const rx_dim *symbol) {
    const rx_match *match = argument;
    return is_open(match, symbol) ? rx_table_get_address(&match->solved, symbol) : symbol;
}

static const rx_dim *apply_to_dim(void *match, const rx_dim *dim) {
    return rx_dim_substitute(dim, solution_of, match);
}

const rx_type *rx_match_apply(rx_match *match, const rx_type *pattern) {
    return rx_type_map_dims(match->b->arena, pattern, apply_to_dim, match);
}

/* One value against one whole pattern. */
typedef struct comparison {
    rx_match *match;
    const rx_node *value;
    const rx_type *pattern;
} comparison;

static const char *mismatch(const comparison *c, const char *detail) {
    rx_builder *b = c->match->b;
    return rx_format(b->arena, "%s, %s, does not match %s: %s", c->match->subject,
                     rx_describe(b, c->value), rx_type_string(b->arena, c->pattern), detail);
}

static rx_code code_for(const comparison *c, rx_code own) {
    return c->match->code ? c->match->code : own;
}

static _Noreturn void fail(const comparison *c, rx_code code, const char *what, const char *actual,
                           const char *wanted) {
    rx_builder *b = c->match->b;
    const char *detail = rx_format(b->arena, "%s is %s, not %s", what, actual, wanted);
    rx_diagnostic *error =
        rx_complain(b, c->match->inside, code_for(c, code), "%s", mismatch(c, detail));
    if (code == RX_CODE_DTYPE_MISMATCH)
        rx_hint(b->diagnostics, error, "convert it with astype");
    rx_abandon();
}

static void check_number(const comparison *c, rx_code code, const char *what, size_t actual,
                         size_t wanted) {
    rx_arena *arena = c->match->b->arena;
    if (actual != wanted)
        fail(c, code, what, rx_format(arena, "%zu", actual), rx_format(arena, "%zu", wanted));
}

static const char *describe_dim(const comparison *c, const rx_type *actual, int axis,
                                const rx_dim *dim) {
    rx_builder *b = c->match->b;
    bool own = actual == c->value->type && axis >= 0;
    return own ? rx_describe_extent(b, c->value, axis) : rx_dim_string(dim);
}

/* `axis` is -1 for an element, or the value of a prim. */
static const rx_dim *check_dim(const comparison *c, const rx_type *actual, int axis,
                               const rx_dim *known, const rx_dim *wanted) {
    rx_builder *b = c->match->b;
    if (!wanted)
        return known;
    c->match->adds_knowledge |= known != wanted;
    const rx_dim *solved = known ? apply_to_dim(c->match, wanted) : NULL;
    if (solved)
        RX_REQUIRE(
            b, rx_cond_eq(known, solved), code_for(c, RX_CODE_SHAPE_MISMATCH), "%s",
            mismatch(c, rx_format(b->arena, "%s is not %s", describe_dim(c, actual, axis, known),
                                  rx_dim_string(solved))));
    /* Unlike the extents of a tensor, other values may be too small for the symbol that they bind.
     */
    bool is_extent = axis >= 0 && actual->kind != RX_TYPE_SHAPE;
    if (solved && !is_extent && !b->lowering && wanted->kind == RX_DIM_SYMBOL &&
        wanted->range.low == 0 && is_open(c->match, wanted))
        RX_REQUIRE(b, rx_cond_at_least(known, 0), code_for(c, RX_CODE_STRUCT_INFO_MISMATCH), "%s",
                   mismatch(c, rx_format(b->arena, "%s is negative", rx_dim_string(known))));
    return wanted;
}

static void check_leaf_form(const comparison *c, const rx_type *actual, const rx_type *pattern) {
    if (actual->dtype && pattern->dtype && actual->dtype != pattern->dtype)
        fail(c, RX_CODE_DTYPE_MISMATCH, "the dtype", rx_dtype_name(actual->dtype),
             rx_dtype_name(pattern->dtype));
    if (rx_has_rank(actual) && rx_has_rank(pattern))
        check_number(c, RX_CODE_RANK_MISMATCH, "the rank", (size_t)actual->rank,
                     (size_t)pattern->rank);
    if (actual->vdevice && pattern->vdevice && !rx_same_device(actual->vdevice, pattern->vdevice))
        fail(c, RX_CODE_DEVICE_MISMATCH, "the device", actual->vdevice, pattern->vdevice);
    if (!rx_same_distribution(actual->distribution, pattern->distribution))
        fail(c, RX_CODE_STRUCT_INFO_MISMATCH, "the distribution", "another", "the one declared");
}

static const rx_type *check_leaf(const comparison *c, const rx_type *actual,
                                 const rx_type *pattern) {
    check_leaf_form(c, actual, pattern);
    rx_arena *arena = c->match->b->arena;
    rx_type *both = rx_type_copy(arena, rx_has_rank(actual) ? actual : pattern);
    both->dtype = actual->dtype ? actual->dtype : pattern->dtype;
    both->vdevice = actual->vdevice ? actual->vdevice : pattern->vdevice;
    both->shape_variable = NULL;
    c->match->adds_knowledge |= both->dtype != actual->dtype || both->rank != actual->rank ||
                                both->vdevice != actual->vdevice || pattern->shape_variable;
    for (int axis = 0; axis < pattern->rank; axis++)
        both->shape[axis] =
            check_dim(c, actual, axis, rx_has_rank(actual) ? actual->shape[axis] : NULL,
                      pattern->shape[axis]);
    if (pattern->values && (pattern->kind == RX_TYPE_PRIM || !c->match->skips_elements)) {
        for (size_t i = 0; i < rx_value_count(pattern); i++)
            check_dim(c, actual, -1, i < rx_value_count(actual) ? actual->values[i] : NULL,
                      pattern->values[i]);
        both->values = pattern->values;
    } else if (rx_static_count(both) != rx_static_count(actual)) {
        both->values = NULL;
    }
    if (both->bounds_count > 1 && both->shape[both->rank - 1] != actual->shape[both->rank - 1])
        both->bounds_count = 0;
    return both;
}

static const rx_type *check_function(const comparison *c, const rx_type *actual,
                                     const rx_type *pattern) {
    if (pattern->pure && !actual->pure)
        fail(c, RX_CODE_IMPURE_CALL, "the function", "impure", "pure");
    if (pattern->any_params)
        return actual;
    c->match->adds_knowledge |= actual->any_params;
    if (actual->any_params)
        return pattern;
    check_number(c, RX_CODE_STRUCT_INFO_MISMATCH, "the number of parameters", actual->field_count,
                 pattern->field_count);
    /* The symbols of the two are unrelated; each call checks the dimensions. */
    for (size_t i = 0; i <= actual->field_count; i++) {
        const rx_type *own = i < actual->field_count ? actual->fields[i] : actual->result;
        const rx_type *wanted = i < actual->field_count ? pattern->fields[i] : pattern->result;
        if (own->kind == wanted->kind)
            check_leaf_form(c, own, wanted);
        else if (own->kind != RX_TYPE_OBJECT && wanted->kind != RX_TYPE_OBJECT)
            fail(c, RX_CODE_STRUCT_INFO_MISMATCH, "a part of its signature",
                 rx_type_kind_name(own->kind), rx_type_kind_name(wanted->kind));
    }
    return actual;
}

static const rx_type *check(const comparison *c, const rx_type *actual, const rx_type *pattern) {
    if (pattern->kind == RX_TYPE_OBJECT)
        return actual;
    if (actual->kind == RX_TYPE_OBJECT) {
        c->match->adds_knowledge = true;
        return pattern;
    }
    if (actual->kind != pattern->kind)
        fail(c, RX_CODE_STRUCT_INFO_MISMATCH, "the kind", rx_type_kind_name(actual->kind),
             rx_type_kind_name(pattern->kind));
    if (actual->kind == RX_TYPE_FUNC)
        return check_function(c, actual, pattern);
    if (actual->kind != RX_TYPE_TUPLE)
        return check_leaf(c, actual, pattern);
    check_number(c, RX_CODE_STRUCT_INFO_MISMATCH, "the number of fields", actual->field_count,
                 pattern->field_count);
    rx_arena *arena = c->match->b->arena;
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, actual->field_count);
    for (size_t i = 0; i < actual->field_count; i++)
        fields[i] = check(c, actual->fields[i], pattern->fields[i]);
    return rx_tuple_type(arena, fields, actual->field_count);
}

const rx_type *rx_match_check(rx_match *match, const rx_node *value, const rx_type *pattern) {
    return check(&(comparison){match, value, pattern}, value->type, pattern);
}

const rx_type *rx_resolve_shape_variables(rx_builder *b, const rx_type *pattern) {
    if (pattern->kind == RX_TYPE_TUPLE) {
        const rx_type **fields = RX_NEW_ARRAY(b->arena, const rx_type *, pattern->field_count);
        for (size_t i = 0; i < pattern->field_count; i++)
            fields[i] = rx_resolve_shape_variables(b, pattern->fields[i]);
        return rx_type_with_fields(b->arena, pattern, fields);
    }
    const rx_node *variable = pattern->shape_variable;
    if (variable && variable->type->kind != RX_TYPE_SHAPE)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "a tensor's shape must be a shape, and %s is not",
                rx_describe(b, variable));
    if (!variable || !rx_has_rank(variable->type))
        return pattern;
    if (rx_has_rank(pattern) && pattern->rank != variable->type->rank)
        rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "ndim is %d, but the shape is %s", pattern->rank,
                rx_describe(b, variable));
    rx_type *resolved = rx_type_copy(b->arena, pattern);
    resolved->rank = variable->type->rank;
    resolved->shape = variable->type->shape;
    resolved->shape_variable = NULL;
    return resolved;
}

static rx_node *build_cast(rx_builder *b, rx_node *value, const rx_type *pattern, bool always) {
    rx_match match = {.b = b, .subject = "the value", .inside = "/struct_info"};
    /* A pass annotates with what was inferred before, whose elements need no check. */
    match.skips_elements = b->lowering && !always;
    rx_match_solve(&match, value->type, pattern);
    const rx_type *both = rx_match_check(&match, value, pattern);
    if (!always && !match.adds_knowledge)
        return value;
    rx_node *args[] = {value, (rx_node *)pattern->shape_variable};
    rx_node *cast = rx_start_node(b, RX_NODE_MATCH_CAST, (rx_nodes){args, args[1] ? 2 : 1});
    rx_complete_type(b, cast, both);
    rx_check_type_bound(b, cast->type);
    return rx_append(b, cast);
}

rx_node *rx_build_match_cast(rx_builder *b, rx_node *value, const rx_type *pattern) {
    return build_cast(b, value, rx_resolve_shape_variables(b, pattern), true);
}

rx_node *rx_build_annotation(rx_builder *b, rx_node *value, const rx_type *pattern) {
    pattern = rx_resolve_shape_variables(b, pattern);
    rx_check_type_bound(b, pattern);
    return build_cast(b, value, pattern, false);
}
