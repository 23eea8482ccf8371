/* Annotations, and the attributes of calls. */
#include "formats/tvmscript/script.h"

/* ---- Devices ---- */

/* "cuda", "cuda:1" and "cuda:1:global" name a kind, an id and a memory scope. */
static rx_json *device(rx_script *s, const rx_py *node) {
    const char *text = rx_script_string(s, node);
    size_t kind = strcspn(text, ":");
    const char *id = text[kind] ? text + kind + 1 : "0";
    return rx_tree_string(
        &s->tree, rx_format(s->arena, "%.*s:%.*s", (int)kind, text, (int)strcspn(id, ":"), id));
}

/* "mesh[0]" names one that the module lists in I.module_global_infos. */
static const rx_py *listed_mesh(rx_script *s, const rx_py *node) {
    const rx_py *reference = rx_py_parse_string(&s->parser, node), *infos = s->global_infos;
    bool is_index = reference->kind == RX_PY_INDEX && reference->items.count == 1;
    for (size_t i = 0; is_index && infos && i < infos->items.count; i++) {
        const rx_py *pair = infos->items.items[i];
        rx_script_enter(s, node);
        rx_script_leave(s);
        if (!rx_py_is(pair->left, RX_PY_STRING, reference->left->text))
            continue;
        rx_py_list meshes = rx_script_items(s, pair->right);
        uint64_t index = (uint64_t)rx_script_integer(s, reference->items.items[0]);
        if (index < meshes.count)
            return meshes.items[index];
    }
    rx_script_fail(s, node, RX_CODE_INVALID_MODULE, "the module lists no such device mesh");
}

static rx_json *mesh(rx_script *s, const rx_py *node) {
    node = node->kind == RX_PY_STRING ? listed_mesh(s, node) : node;
    if (node->kind == RX_PY_LIST)
        return rx_script_dims(s, node);
    if (!rx_py_is(node, RX_PY_CALL, "R.device_mesh"))
        rx_script_unread(s, node, "a device mesh");
    const rx_py *args[2];
    rx_script_arguments(s, node, RX_KEYS("shape", "device_ids"), 1, args);
    return rx_script_dims(s, args[0]);
}

/* ---- Attributes ---- */

/* Its variables are its own, and keep their names. */
static rx_json *index_map(rx_script *s, const rx_py *lambda) {
    size_t scope = s->defined.count;
    rx_json *map = rx_tree_object(&s->tree);
    rx_json *from = rx_tree_set(map, "from", rx_tree_array(&s->tree));
    for (size_t i = 0; i < lambda->items.count; i++) {
        const char *name = lambda->items.items[i]->text;
        rx_script_define(s, name, RX_MEANS_SCALAR)->name = name;
        rx_tree_add(from, rx_tree_string(&s->tree, name));
    }
    rx_tree_set(map, "to", rx_script_dims(s, lambda->right));
    rx_script_end_scope(s, scope);
    return map;
}

static rx_json *collection(rx_script *s, const rx_py *node) {
    bool is_dict = node->kind == RX_PY_DICT;
    rx_json *values = is_dict ? rx_tree_object(&s->tree) : rx_tree_array(&s->tree);
    for (size_t i = 0; i < node->items.count; i++) {
        const rx_py *item = node->items.items[i];
        const char *key = is_dict ? rx_script_string(s, item->left) : NULL;
        rx_tree_set(values, key, rx_script_attribute(s, "", is_dict ? item->right : item));
    }
    return values;
}

static rx_json *attribute(rx_script *s, const char *name, const rx_py *node) {
    if (!rx_py_given(node) || rx_py_is(node, RX_PY_STRING, "void"))
        return rx_tree_null(&s->tree);
    if (strcmp(name, "dst_vdevice") == 0)
        return device(s, node);
    if (strcmp(name, "device_mesh") == 0)
        return mesh(s, node);
    if (node->kind == RX_PY_STRING) {
        rx_json *number = rx_script_non_finite(s, node->text);
        return number ? number : rx_tree_string(&s->tree, node->text);
    }
    if (node->kind == RX_PY_LIST || node->kind == RX_PY_DICT)
        return collection(s, node);
    if (rx_py_is(node, RX_PY_CALL, "T.index_map") && node->items.count > 0)
        node = node->items.items[0];
    if (node->kind == RX_PY_LAMBDA)
        return index_map(s, node);
    if (node->kind == RX_PY_NAME && rx_dtype_in_name(node->text))
        return rx_tree_string(&s->tree, rx_dtype_in_name(node->text));
    rx_json *literal = rx_script_literal(s, node);
    if (!literal)
        rx_script_unread(s, node, "an attribute");
    return literal;
}

rx_json *rx_script_attribute(rx_script *s, const char *name, const rx_py *value) {
    value = rx_script_resolve(s, value);
    rx_script_enter(s, value);
    rx_json *result = attribute(s, name, value);
    rx_script_leave(s);
    return result;
}

/* ---- Types ---- */

static void set_dtype(rx_script *s, rx_json *out, const rx_py *dtype) {
    if (dtype)
        s->tree.place = dtype->place;
    rx_tree_set_string(out, "dtype", rx_script_dtype(s, dtype));
}

static void set_rank(rx_script *s, rx_json *out, const rx_py *ndim) {
    if (ndim && rx_script_integer(s, ndim) != -1)
        rx_tree_set(out, "ndim", rx_tree_int(&s->tree, rx_script_integer(s, ndim)));
}

static void set_shape(rx_script *s, rx_json *out, const rx_py *shape) {
    if (rx_py_is(shape, RX_PY_CALL, "R.shape") && shape->items.count == 1)
        shape = shape->items.items[0];
    const rx_meaning *variable = rx_script_meaning(s, shape);
    if (variable && variable->kind == RX_MEANS_VARIABLE && !variable->is_prim)
        rx_tree_set_string(out, "shape", variable->name);
    else if (shape)
        rx_tree_set(out, "shape", rx_script_dims(s, shape));
}

static void describe_tensor(rx_script *s, const rx_py *node, rx_json *out) {
    const rx_py *args[5];
    rx_script_arguments(s, node, RX_KEYS("shape", "dtype", "vdevice", "ndim", "values"), 0, args);
    bool starts_with_dtype = !args[1] && rx_py_is(args[0], RX_PY_STRING, NULL);
    set_shape(s, out, starts_with_dtype ? NULL : args[0]);
    set_dtype(s, out, args[starts_with_dtype ? 0 : 1]);
    if (args[2])
        rx_tree_set(out, "vdevice", device(s, args[2]));
    set_rank(s, out, args[3]);
    if (args[4])
        rx_tree_set(out, "values", rx_script_dims(s, args[4]));
}

static void describe_dtensor(rx_script *s, const rx_py *node, rx_json *out) {
    const rx_py *args[5];
    rx_script_arguments(s, node, RX_KEYS("shape", "dtype", "device_mesh", "placement", "ndim"), 4,
                        args);
    rx_json *tensor = rx_tree_set(out, "tensor", rx_tree_object(&s->tree));
    set_shape(s, tensor, args[0]);
    set_dtype(s, tensor, args[1]);
    rx_tree_set(out, "mesh", mesh(s, args[2]));
    rx_tree_set_string(out, "placement", rx_script_string(s, args[3]));
}

static void describe_shape(rx_script *s, const rx_py *node, rx_json *out) {
    const rx_py *args[2];
    rx_script_arguments(s, node, RX_KEYS("values", "ndim"), 0, args);
    if (args[0])
        rx_tree_set(out, "values", rx_script_dims(s, args[0]));
    set_rank(s, out, args[1]);
}

static void describe_prim(rx_script *s, const rx_py *node, rx_json *out) {
    const rx_py *args[2];
    rx_script_arguments(s, node, RX_KEYS("dtype", "value"), 0, args);
    if (args[0])
        set_dtype(s, out, args[0]);
    else
        rx_tree_set_string(out, "dtype", "int64");
    if (args[1])
        rx_tree_set(out, "value", rx_script_dim(s, args[1]));
}

static rx_json *types_of(rx_script *s, rx_py_list nodes) {
    rx_json *types = rx_tree_array(&s->tree);
    for (size_t i = 0; i < nodes.count; i++)
        rx_tree_add(types, rx_script_type(s, nodes.items[i]));
    return types;
}

static void describe_tuple(rx_script *s, const rx_py *node, rx_json *out) {
    bool has_list = node->items.count == 1 && node->items.items[0]->kind == RX_PY_LIST;
    rx_tree_set(out, "fields", types_of(s, has_list ? node->items.items[0]->items : node->items));
}

static void describe_function(rx_script *s, const rx_py *node, rx_json *out) {
    const rx_py *args[4];
    rx_script_arguments(s, node, RX_KEYS("params", "ret", "purity", "derive_func"), 0, args);
    size_t scope = s->defined.count;
    if (args[0])
        rx_tree_set(out, "params", types_of(s, rx_script_items(s, args[0])));
    if (args[1])
        rx_tree_set(out, "return", rx_script_type(s, args[1]));
    rx_tree_set(out, "pure",
                args[2] ? rx_script_attribute(s, "", args[2])
                        : rx_tree_bool(&s->tree, args[0] != NULL));
    rx_script_end_scope(s, scope);
}

static void describe_buffer(rx_script *s, const rx_py *node, rx_json *out) {
    rx_tree_bind(out, rx_script_buffer_type(s, node, 0));
}

static const struct {
    const char *name, *kind;
    void (*describe)(rx_script *s, const rx_py *node, rx_json *out);
} type_forms[] = {
    {"R.Tensor", "tensor", describe_tensor},
    {"R.DTensor", "dtensor", describe_dtensor},
    {"R.Shape", "shape", describe_shape},
    {"R.Prim", "prim", describe_prim},
    {"R.Tuple", "tuple", describe_tuple},
    {"R.Callable", "func", describe_function},
    {"T.Buffer", "tensor", describe_buffer},
    {"R.Object", "object"},
    {"R.Any", "object"},
};

static void describe(rx_script *s, const rx_py *node, rx_json *out) {
    if (node->kind == RX_PY_NAME && rx_dtype_in_name(node->text)) {
        rx_tree_set_string(out, "kind", "prim");
        rx_tree_set_string(out, "dtype", rx_dtype_in_name(node->text));
        return;
    }
    for (size_t i = 0; i < RX_COUNT_OF(type_forms); i++) {
        if (strcmp(type_forms[i].name, rx_py_head(node)) != 0)
            continue;
        rx_tree_set_string(out, "kind", type_forms[i].kind);
        if (type_forms[i].describe)
            type_forms[i].describe(s, node, out);
        return;
    }
    rx_script_unread(s, node, "a type");
}

rx_json *rx_script_type(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    rx_script_enter(s, node);
    rx_json *out = rx_tree_object(&s->tree);
    describe(s, node, out);
    rx_script_leave(s);
    return out;
}

/* ---- Buffers ---- */

/* Where a buffer lies in memory changes no element that an index names. Whose memory it is does. */
void rx_script_buffer_arguments(rx_script *s, const rx_py *call, size_t skipped,
                                const rx_py **out_shape, const char **out_dtype) {
    const char *const *names = RX_KEYS("param", "shape", "dtype", "data", "strides", "elem_offset",
                                       "scope", "align", "offset_factor", "layout", "annotations");
    const rx_py *args[11] = {0};
    rx_script_arguments(s, call, names + 1 - skipped, skipped + 1, args + 1 - skipped);
    if (args[3])
        rx_script_fail(s, args[3], RX_CODE_UNSUPPORTED,
                       "a buffer in the memory of another is not read");
    *out_shape = args[1];
    *out_dtype = args[2] ? rx_script_dtype(s, args[2]) : "float32";
}

rx_json *rx_script_buffer_type(rx_script *s, const rx_py *call, size_t skipped) {
    const rx_py *shape;
    const char *dtype;
    rx_script_buffer_arguments(s, call, skipped, &shape, &dtype);
    rx_json *type = rx_tree_wrap("shape", rx_script_dims(s, shape));
    rx_tree_set_string(type, "dtype", dtype);
    return type;
}
