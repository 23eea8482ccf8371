/* Names, and the nodes that need no inference. */
#include <inttypes.h>
#include <string.h>

#include "ir/registered.h"
#include "ir/scope.h"

/* Index tables are small; scanning larger constants would slow every check down. */
#define MOST_SCANNED_ELEMENTS 65536

rx_builder rx_builder_for(rx_module *module, rx_function *function, rx_diagnostics *diagnostics) {
    rx_builder b = {.module = module,
                    .arena = module->arena,
                    .dims = &module->dims,
                    .diagnostics = diagnostics,
                    .origin = function->origin,
                    .function = function};
    rx_enter_block(&b, &function->body);
    return b;
}

bool rx_build_attempt(rx_builder *b, const rx_origin *origin, rx_action *action, void *argument) {
    rx_builder before = *b;
    b->origin = origin;
    bool succeeded = rx_attempt(b->diagnostics, origin, action, argument);
    if (!succeeded)
        *b = before;
    b->origin = before.origin;
    return succeeded;
}

static const char *copy_string(rx_builder *b, const char *string) {
    return rx_string_copy(b->arena, string, strlen(string));
}

static rx_node *add_node(rx_builder *b, rx_node_kind kind, rx_nodes args, const rx_type *type) {
    rx_node *node = rx_start_node(b, kind, args);
    node->type = type;
    return rx_append(b, node);
}

rx_node *rx_bind_name(rx_builder *b, rx_node *node, const char *name) {
    if (node->name || node->kind == RX_NODE_PARAM) {
        node = add_node(b, RX_NODE_ALIAS, RX_ARGS(node), node->type);
        node->original = rx_resolve(node->args[0]);
    }
    node->name = copy_string(b, name);
    RX_PUSH(b->arena, &b->function->bindings, (rx_binding){node->name, node->type, b->origin});
    const rx_type *type = node->type;
    if (type->kind == RX_TYPE_PRIM && rx_dtype_is(type->dtype, RX_INTEGERS) &&
        !rx_find_symbol(b, name))
        rx_table_set(&b->scope->names, b->arena, node->name, type->values[0]);
    return node;
}

static const rx_dim **values_of(rx_builder *b, const rx_tensor *tensor) {
    int64_t count = rx_tensor_count(tensor);
    const rx_dim **values = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t value = rx_load_int(tensor->dtype, rx_tensor_element(tensor, i));
        if (!rx_dtype_holds(tensor->dtype, value))
            return NULL;
        values[i] = rx_int(b, value);
    }
    return values;
}

static const rx_bounds *bounds_of(rx_builder *b, const rx_tensor *tensor) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = 0, count = rx_tensor_count(tensor); i < count; i++) {
        int64_t value = rx_load_int(tensor->dtype, rx_tensor_element(tensor, i));
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    rx_bounds *bounds = RX_NEW(b->arena, rx_bounds);
    bounds->low = rx_int(b, low);
    bounds->high = rx_int(b, high);
    return bounds;
}

rx_node *rx_build_const(rx_builder *b, const rx_tensor *tensor) {
    rx_type *type = rx_tensor_type(b->arena, tensor->dtype, tensor->rank, NULL);
    for (int axis = 0; axis < tensor->rank; axis++)
        type->shape[axis] = rx_int(b, tensor->shape[axis]);
    int64_t count = rx_tensor_count(tensor);
    bool readable = (tensor->data || count == 0) && rx_dtype_executes(tensor->dtype);
    if (readable && count <= RX_MAX_TRACKED_VALUES && !rx_dtype_is(tensor->dtype, RX_FLOATS)) {
        type->values = values_of(b, tensor);
    } else if (readable && count <= MOST_SCANNED_ELEMENTS &&
               (tensor->dtype == RX_INT32 || tensor->dtype == RX_INT64)) {
        type->bounds = bounds_of(b, tensor);
        type->bounds_count = 1;
    }
    rx_tensor *copy = RX_COPY_ARRAY(b->arena, rx_tensor, tensor, 1);
    if (count == 0 && !copy->data)
        copy->data = rx_arena_buffer(b->arena, 0);
    rx_node *node = add_node(b, RX_NODE_CONST, RX_NO_ARGS, type);
    node->tensor = copy;
    return node;
}

rx_node *rx_build_shape(rx_builder *b, int rank, const rx_dim *const *values) {
    const rx_type *type = rx_shape_type(b->arena, rank, values);
    for (int axis = 0; axis < rank; axis++)
        if (!values[axis])
            rx_fail(b, NULL, RX_CODE_INVALID_DIMENSION, "a shape value cannot hold \"?\"");
    rx_check_type_bound(b, type);
    return add_node(b, RX_NODE_SHAPE, RX_NO_ARGS, type);
}

rx_node *rx_build_prim(rx_builder *b, rx_dtype dtype, const rx_dim *value) {
    if (!value)
        rx_fail(b, NULL, RX_CODE_INVALID_DIMENSION, "a prim value cannot be \"?\"");
    if (!rx_dtype_is(dtype, RX_INTEGERS | RX_BOOLS))
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE, "the dimension %s needs an integer dtype, not %s",
                rx_dim_string(value), rx_dtype_name(dtype));
    rx_check_bound(b, value);
    if (dtype != RX_INT64) {
        int magnitude_bits =
            dtype == RX_BOOL ? 1 : rx_dtype_bits(dtype) - rx_dtype_is(dtype, RX_SIGNED);
        int64_t most = magnitude_bits > 62 ? INT64_MAX : (INT64_C(1) << magnitude_bits) - 1;
        const rx_cond *fits =
            rx_cond_at_least(value, rx_dtype_is(dtype, RX_SIGNED) ? -most - 1 : 0);
        if (most < INT64_MAX)
            fits = rx_cond_and(fits, rx_cond_le(value, rx_int(b, most)));
        RX_REQUIRE(b, fits, RX_CODE_INVALID_VALUE, "%s does not fit in %s", rx_dim_string(value),
                   rx_dtype_name(dtype));
    }
    return add_node(b, RX_NODE_PRIM, RX_NO_ARGS, rx_prim_type(b->arena, dtype, value));
}

rx_node *rx_build_float_prim(rx_builder *b, rx_dtype dtype, double value) {
    RX_ASSERT(rx_dtype_is(dtype, RX_FLOATS));
    rx_node *node = add_node(b, RX_NODE_PRIM, RX_NO_ARGS, rx_prim_type(b->arena, dtype, NULL));
    node->real = value;
    return node;
}

rx_node *rx_build_string(rx_builder *b, const char *string) {
    const char *copy = copy_string(b, string);
    rx_node *node = add_node(b, RX_NODE_STRING, RX_NO_ARGS, rx_object_type());
    node->string = copy;
    return node;
}

rx_node *rx_build_dtype(rx_builder *b, rx_dtype dtype) {
    rx_node *node = add_node(b, RX_NODE_DTYPE, RX_NO_ARGS, rx_object_type());
    node->dtype = dtype;
    return node;
}

rx_node *rx_build_null(rx_builder *b) {
    return add_node(b, RX_NODE_NULL, RX_NO_ARGS, rx_object_type());
}

rx_node *rx_build_global(rx_builder *b, rx_function *function) {
    RX_ASSERT(function->type);
    rx_node *node = add_node(b, RX_NODE_GLOBAL, RX_NO_ARGS, function->type);
    node->function = function;
    return node;
}

rx_node *rx_build_extern(rx_builder *b, const char *name) {
    rx_check_registered(b, NULL, name);
    rx_type *type = rx_func_type(b->arena, NULL, 0, NULL, false);
    type->any_params = true;
    rx_node *node = rx_build_string(b, name);
    node->kind = RX_NODE_EXTERN;
    node->type = type;
    return node;
}

rx_node *rx_build_tuple(rx_builder *b, rx_nodes fields) {
    const rx_type **types = RX_NEW_ARRAY(b->arena, const rx_type *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        types[i] = fields.items[i]->type;
    return add_node(b, RX_NODE_TUPLE, fields, rx_tuple_type(b->arena, types, fields.count));
}

rx_node *rx_build_get(rx_builder *b, rx_node *tuple, int64_t index) {
    const rx_type *type = tuple->type;
    bool opaque = type->kind == RX_TYPE_OBJECT;
    if (!opaque && type->kind != RX_TYPE_TUPLE)
        rx_fail(b, "/get", RX_CODE_ARGUMENT_KIND, "only a tuple has fields, and %s is not one",
                rx_describe(b, tuple));
    if (index < 0 || (!opaque && (uint64_t)index >= type->field_count))
        rx_fail(b, "/index", RX_CODE_INDEX_OUT_OF_RANGE, "%s has no field %" PRId64,
                rx_describe(b, tuple), index);
    rx_node *node = add_node(b, RX_NODE_GET, RX_ARGS(tuple), opaque ? type : type->fields[index]);
    node->index = (size_t)index;
    return node;
}
