/* layout_transform: each element moves to the coordinates that an index map gives it. */
#include <string.h>

#include "ops/toolkit/family.h"

/* The map's expressions have a table of their own, in which symbol i is the index on axis i. */
typedef struct index_map {
    rx_builder *b;
    rx_dims dims;
    const rx_attr *from;
    const rx_dim *indices[RX_MAX_RANK], *to[RX_MAX_RANK];
    int rank;
    rx_axis_set used;
} index_map;

static _Noreturn void fail_map(rx_builder *b, const char *problem) {
    rx_fail(b, rx_at_attr(b, "index_map"), RX_CODE_INVALID_ATTRIBUTE, "`index_map` %s", problem);
}

static const rx_attr *list_named(rx_builder *b, const rx_attr *map, const char *name) {
    for (size_t i = 0; map->kind == RX_ATTR_OBJECT && map->count == 2 && i < 2; i++) {
        const rx_attr *list = &map->members[i].value;
        bool is_list = list->kind == RX_ATTR_LIST || list->kind == RX_ATTR_INTS;
        if (strcmp(map->members[i].name, name) == 0 && is_list && list->count <= RX_MAX_RANK)
            return list;
    }
    fail_map(b, rx_format(b->arena,
                          "must look like {\"from\": [\"a\", \"b\"], \"to\": [\"b // 4\", \"a\", "
                          "\"b %% 4\"]}, with at most %d axes",
                          RX_MAX_RANK));
}

static const char *item_text(rx_builder *b, const rx_attr *list, size_t index) {
    rx_attr item =
        list->kind == RX_ATTR_INTS ? (rx_attr)RX_INT(list->ints[index]) : list->items[index];
    if (item.kind != RX_ATTR_INT && item.kind != RX_ATTR_STRING)
        fail_map(b, "must list names and expressions as strings");
    return item.kind == RX_ATTR_INT ? rx_format(b->arena, "%" PRId64, item.integer) : item.string;
}

static const rx_dim *resolve_index(void *argument, const char *name) {
    index_map *map = argument;
    for (size_t axis = 0; axis < map->from->count; axis++) {
        if (strcmp(map->indices[axis]->name, name) == 0) {
            map->used |= (rx_axis_set)1 << axis;
            return map->indices[axis];
        }
    }
    fail_map(map->b, rx_format(map->b->arena, "uses `%s`, which is not in its \"from\"", name));
}

static const index_map *read_map(rx_builder *b, const rx_node *call) {
    const rx_attr *attr = rx_attr_of(call, "index_map"), *to = list_named(b, attr, "to");
    index_map *map = RX_NEW(b->arena, index_map);
    *map = (index_map){b, {.arena = b->arena}, list_named(b, attr, "from"), .rank = (int)to->count};
    for (size_t axis = 0; axis < map->from->count; axis++) {
        const char *name = item_text(b, map->from, axis);
        map->indices[axis] = rx_is_symbol_name(name) ? rx_dim_symbol(&map->dims, name, 0) : NULL;
        if (!map->indices[axis] || map->indices[axis]->value != (int64_t)axis)
            fail_map(b, rx_format(b->arena, "needs distinct names in \"from\", unlike `%s`", name));
    }
    for (size_t axis = 0; axis < to->count; axis++)
        map->to[axis] = rx_dim_parse(&map->dims, item_text(b, to, axis), resolve_index, map);
    return map;
}

static int64_t divisor_of(rx_builder *b, const rx_dim *expression) {
    bool divides = expression->kind == RX_DIM_FLOOR_DIV || expression->kind == RX_DIM_MOD;
    if (!divides || !rx_dim_is_int(expression->operands[1]) || expression->operands[1]->value < 1)
        fail_map(b,
                 rx_format(b->arena,
                           "may add indices, and multiply or divide them by constants, but has %s",
                           rx_dim_string(expression)));
    return expression->operands[1]->value;
}

/* The greatest or least value. A remainder counts as taking all of its own, which pads a split. */
static const rx_dim *extreme(rx_builder *b, const rx_dim *expression, const rx_type *x,
                             bool greatest) {
    if (expression->kind == RX_DIM_SYMBOL)
        return greatest ? rx_dim_add_int(x->shape[expression->value], -1) : rx_int(b, 0);
    if (expression->kind == RX_DIM_INT || expression->kind == RX_DIM_SUM) {
        const rx_dim *total = rx_int(b, expression->value);
        for (size_t i = 0; i < expression->count; i++) {
            int64_t factor = expression->coefficients[i];
            const rx_dim *term = extreme(b, expression->operands[i], x, greatest == (factor > 0));
            total = rx_dim_add(total, rx_dim_mul_int(term, factor));
        }
        return total;
    }
    int64_t divisor = divisor_of(b, expression);
    const rx_dim *dividend = extreme(b, expression->operands[0], x, greatest);
    if (expression->kind == RX_DIM_MOD)
        return rx_int(b, greatest ? divisor - 1 : 0);
    return rx_dim_floor_div_int(dividend, divisor);
}

static void check_pad_value(rx_builder *b, const rx_node *call) {
    rx_attr_kind kind = rx_attr_of(call, "pad_value")->kind;
    rx_dtype dtype = call->args[0]->type->dtype;
    if (kind == RX_ATTR_NULL || kind == RX_ATTR_INT || kind == RX_ATTR_BOOL ||
        (kind == RX_ATTR_FLOAT && (!dtype || rx_dtype_is(dtype, RX_FLOATS))))
        return;
    rx_fail(b, rx_at_attr(b, "pad_value"), RX_CODE_INVALID_ATTRIBUTE,
            "`pad_value` must be a number of the dtype of %s", rx_describe_arg(b, call, 0));
}

static const rx_type *infer_layout_transform(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    const index_map *map = read_map(b, call);
    check_pad_value(b, call);
    rx_check_rank(b, call, 0, (int)map->from->count);
    rx_type *result = rx_tensor_type(b->arena, x->type->dtype, map->rank, NULL);
    if (!rx_has_rank(x->type))
        return result;
    for (int axis = 0; axis < x->type->rank; axis++)
        if (!rx_has_axis(map->used, axis))
            rx_check_extent(b, x, axis, rx_int(b, 1), "since `index_map` drops its index");
    for (int axis = 0; axis < map->rank; axis++) {
        RX_REQUIRE(b, rx_cond_at_least(extreme(b, map->to[axis], x->type, false), 0),
                   RX_CODE_INDEX_OUT_OF_RANGE, "the index %s must not be negative for %s",
                   rx_dim_string(map->to[axis]), rx_describe(b, x));
        const rx_dim *extent = rx_dim_add_int(extreme(b, map->to[axis], x->type, true), 1);
        result->shape[axis] = rx_dim_max(extent, rx_int(b, 0));
    }
    const rx_dim *elements = rx_type_count(b->dims, x->type);
    if (rx_cond_is_false(rx_cond_le(elements, rx_type_count(b->dims, result))))
        fail_map(
            b, rx_format(b->arena, "sends several elements of %s to one place", rx_describe(b, x)));
    return result;
}

/* Its value for each element of `x`, as a tensor that broadcasts to it. */
static rx_node *evaluated(rx_builder *b, const rx_dim *expression, const rx_type *x) {
    if (expression->kind == RX_DIM_SYMBOL) {
        int axis = (int)expression->value;
        return rx_along_axis(b, rx_iota(b, x->shape[axis]), axis, x->rank);
    }
    if (expression->kind == RX_DIM_INT || expression->kind == RX_DIM_SUM) {
        rx_node *total = rx_scalar_int(b, RX_INT64, expression->value);
        for (size_t i = 0; i < expression->count; i++) {
            rx_node *factor = rx_scalar_int(b, RX_INT64, expression->coefficients[i]);
            rx_node *term = evaluated(b, expression->operands[i], x);
            total = rx_formula(b, "total + factor * term", RX_NAMED(total, factor, term));
        }
        return total;
    }
    rx_node *dividend = evaluated(b, expression->operands[0], x);
    return rx_binary(b, expression->kind == RX_DIM_MOD ? "floor_mod" : "floor_divide", dividend,
                     rx_scalar_int(b, RX_INT64, divisor_of(b, expression)));
}

static rx_node *legalize_layout_transform(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *type = call->type;
    const index_map *map = read_map(b, call);
    rx_node *places = rx_scalar_int(b, RX_INT64, 0);
    for (int axis = 0; axis < map->rank; axis++) {
        rx_node *extent = rx_dim_tensor(b, RX_INT64, type->shape[axis]);
        rx_node *index = evaluated(b, map->to[axis], x);
        places = rx_formula(b, "places * extent + index", RX_NAMED(places, extent, index));
    }
    places = rx_unary(b, "flatten", rx_broadcast(b, places, x->rank, x->shape));
    const rx_attr *pad = rx_attr_of(call, "pad_value");
    rx_node *value = pad->kind == RX_ATTR_FLOAT ? rx_scalar(b, type->dtype, pad->real)
                                                : rx_scalar_int(b, type->dtype, pad->integer);
    const rx_dim *count = rx_type_count(b->dims, type);
    rx_node *padding = rx_broadcast(b, value, 1, &count);
    rx_node *moved =
        rx_emit(b, "scatter_elements",
                RX_ARGS(padding, places, rx_unary(b, "flatten", call->args[0])), RX_NO_ATTRS);
    return rx_reshape(b, moved, type->rank, type->shape);
}

const rx_op rx_index_map_ops[] = {
    {.name = "layout_transform",
     .doc = "Moves each element to the coordinates that `index_map` gives it, and pads the rest.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs =
         RX_ATTRS({"index_map", RX_ATTR_ANY, RX_REQUIRED}, {"pad_value", RX_ATTR_ANY, RX_NONE}),
     .flags = RX_OP_MOVES,
     .infer = infer_layout_transform,
     .legalize = legalize_layout_transform},
    {0},
};
