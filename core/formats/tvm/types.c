/* Types, and the attributes of calls. */
#include <inttypes.h>
#include <string.h>

#include "formats/tvm/graph.h"

static rx_json *value_of(rx_tvm *t, rx_tvm_node *node);

static int64_t plain_int(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    return rx_json_expect_int(&t->reader, rx_tvm_plain(t, node, field));
}

static rx_json *device(rx_tvm *t, const char *kind, int64_t index) {
    return rx_tree_string(&t->tree, rx_format(t->reader.arena, "%.40s:%" PRId64, kind, index));
}

/* A placement is a string to operators too. */
static rx_json *placement(rx_tvm *t, const rx_tvm_node *node) {
    rx_tvm_list axes = rx_tvm_list_field(t, node, "dim_specs");
    rx_text text = {.arena = t->reader.arena};
    for (size_t i = 0; i < axes.count; i++) {
        rx_text_add(&text, i ? ", " : "");
        if (plain_int(t, axes.items[i], "kind") == 0)
            rx_text_printf(&text, "S[%" PRId64 "]", plain_int(t, axes.items[i], "axis"));
        else
            rx_text_add(&text, "R");
    }
    return rx_tree_string(&t->tree, rx_text_string(&text));
}

static rx_json *collection(rx_tvm *t, rx_tvm_node *node) {
    bool is_map = rx_tvm_is(node, "Map");
    rx_tvm_list list = rx_tvm_items(t, node);
    rx_json *values = is_map ? rx_tree_object(&t->tree) : rx_tree_array(&t->tree);
    for (size_t i = 0; i < list.count; i++) {
        const char *key = is_map ? rx_tvm_string(t, list.items[i++]) : NULL;
        rx_tree_set(values, key, value_of(t, list.items[i]));
    }
    return values;
}

static rx_json *index_map(rx_tvm *t, const rx_tvm_node *node) {
    rx_json *map =
        rx_tree_wrap("from", rx_tvm_dims(t, rx_tvm_list_field(t, node, "initial_indices")));
    rx_tree_set(map, "to", rx_tvm_dims(t, rx_tvm_list_field(t, node, "final_indices")));
    return map;
}

static rx_json *translate_value(rx_tvm *t, rx_tvm_node *node) {
    if (rx_tvm_is(node, "None"))
        return rx_tree_null(&t->tree);
    if (rx_tvm_is(node, "Array") || rx_tvm_is(node, "Map"))
        return collection(t, node);
    if (rx_tvm_is(node, "IntImm"))
        return rx_tree_int(&t->tree, rx_tvm_integer(t, node));
    if (rx_tvm_is(node, "FloatImm"))
        return rx_tree_copy(&t->tree, rx_tvm_plain(t, node, "value"));
    if (rx_tvm_is(node, "IndexMap"))
        return index_map(t, node);
    if (rx_tvm_is(node, "VDevice")) {
        const char *kind = rx_tvm_string_field(t, rx_tvm_field(t, node, "target"), "kind");
        return device(t, kind, plain_int(t, node, "vdevice_id"));
    }
    if (rx_tvm_is(node, "DeviceMesh"))
        return value_of(t, rx_tvm_field(t, node, "shape"));
    if (rx_tvm_is(node, "Placement"))
        return placement(t, node);
    if (!node->data || node->data->kind == RX_JSON_OBJECT)
        rx_tvm_unsupported(t, node, "an attribute");
    return rx_tree_copy(&t->tree, node->data);
}

static rx_json *value_of(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_enter(t, node);
    rx_json *value = translate_value(t, node);
    rx_tvm_leave(t);
    return value;
}

/* ---- Attributes ---- */

/* An integer is a value where TVM's field is a plain integer, and otherwise the index of a node.
 * The document does not tell which. */
static bool is_plain(const rx_tvm_node *attrs, const rx_json *field) {
    rx_bytes text = rx_json_text(field);
    for (size_t i = 0; i < text.size; i++)
        if (!strchr("0123456789", ((const char *)text.data)[i]))
            return true;
    if (strcmp(field->key, "axis") == 0)
        return !rx_is_one_of(attrs->kind,
                             RX_KEYS("ArgmaxArgminAttrs", "ConcatAttrs", "ExpandDimsAttrs",
                                     "RepeatAttrs", "ScanopAttrs", "SqueezeAttrs", "StackAttrs",
                                     "StatisticalAttrs", "TakeAttrs"));
    if (strcmp(field->key, "repeats") == 0)
        return rx_tvm_is(attrs, "RepeatAttrs");
    return rx_is_one_of(field->key,
                        RX_KEYS("batch_axis", "batch_dims", "channel_axis", "coord_start",
                                "cubic_exclude", "depth", "groups", "id_index", "ignore_index", "k",
                                "max_output_size", "num_groups", "num_workers", "sample_ratio",
                                "score_index", "seq_axis", "top_k", "upscale_factor"));
}

/* It names a device by DLPack's number for its type. */
static rx_json *hinted_device(rx_tvm *t, const rx_tvm_node *attrs) {
    static const char *const kinds[] = {
        [1] = "llvm",  [2] = "cuda",  [4] = "opencl", [7] = "vulkan",
        [8] = "metal", [10] = "rocm", [15] = "webgpu"};
    int64_t type = plain_int(t, attrs, "device_type");
    if ((uint64_t)type >= RX_COUNT_OF(kinds) || !kinds[type])
        rx_tvm_fail(t, attrs, RX_CODE_UNSUPPORTED, "the device type %" PRId64 " is not supported",
                    type);
    return device(t, kinds[type], plain_int(t, attrs, "index"));
}

/* 0.27 has made a choice of what 0.26 always does, and take_backward leaves its mode empty. */
static bool means_default(rx_tvm *t, const rx_tvm_node *attrs, const rx_json *field) {
    if (rx_tvm_is(attrs, "TakeAttrs") && strcmp(field->key, "mode") == 0)
        return !*rx_tvm_string(t, rx_tvm_follow(t, attrs, field));
    return strcmp(field->key, "apply_softmax") == 0 && rx_json_is_true(field);
}

rx_json *rx_tvm_attrs(rx_tvm *t, const rx_tvm_node *attrs) {
    if (attrs && rx_tvm_is(attrs, "HintOnDeviceAttrs"))
        return rx_tree_wrap("dst_vdevice", hinted_device(t, attrs));
    rx_json *values = rx_tree_object(&t->tree);
    if (!attrs || !rx_json_is(attrs->data, RX_JSON_OBJECT))
        return values;
    RX_JSON_EACH (field, attrs->data)
        if (!means_default(t, attrs, field))
            rx_tree_set(values, field->key,
                        is_plain(attrs, field) ? rx_tree_copy(&t->tree, field)
                                               : value_of(t, rx_tvm_follow(t, attrs, field)));
    return values;
}

/* ---- Types ---- */

static rx_json *types_in(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    rx_tvm_list list = rx_tvm_list_field(t, node, field);
    rx_json *types = rx_tree_array(&t->tree);
    for (size_t i = 0; i < list.count; i++)
        rx_tree_add(types, rx_tvm_type(t, list.items[i]));
    return types;
}

static void describe_tensor(rx_tvm *t, const rx_tvm_node *type, rx_json *out) {
    rx_tvm_node *shape = rx_tvm_optional(t, type, "shape");
    rx_tree_set_string(out, "dtype", rx_tvm_dtype(t, rx_tvm_optional(t, type, "dtype")));
    if (shape && rx_tvm_is(type, "BufferType"))
        rx_tree_set(out, "shape", rx_tvm_dims(t, rx_tvm_items(t, shape)));
    else if (shape && rx_tvm_is(shape, "ShapeExpr"))
        rx_tree_set(out, "shape", rx_tvm_dims(t, rx_tvm_list_field(t, shape, "values")));
    else if (shape)
        rx_tree_set_string(out, "shape", rx_tvm_use(t, shape)->name);
    else
        rx_tree_set(out, "ndim", rx_tree_int(&t->tree, plain_int(t, type, "ndim")));
    if (rx_tvm_optional(t, type, "vdevice"))
        rx_tree_set(out, "vdevice", value_of(t, rx_tvm_field(t, type, "vdevice")));
}

static void describe(rx_tvm *t, rx_tvm_node *type, rx_json *out) {
    if (rx_tvm_is(type, "TensorType") || rx_tvm_is(type, "BufferType")) {
        describe_tensor(t, type, out);
    } else if (rx_tvm_dtype(t, type)) {
        rx_tree_set_string(out, "kind", "prim");
        rx_tree_set_string(out, "dtype", rx_tvm_dtype(t, type));
    } else if (rx_tvm_is(type, "ShapeType")) {
        rx_tree_set_string(out, "kind", "shape");
        rx_tree_set(out, "ndim", rx_tree_int(&t->tree, plain_int(t, type, "ndim")));
        if (rx_tvm_optional(t, type, "values"))
            rx_tree_set(out, "values", rx_tvm_dims(t, rx_tvm_list_field(t, type, "values")));
    } else if (rx_tvm_is(type, "TupleType")) {
        rx_tree_set_string(out, "kind", "tuple");
        rx_tree_set(out, "fields", types_in(t, type, "fields"));
    } else if (strcmp(type->type, "relax.FuncType") == 0) {
        rx_tree_set_string(out, "kind", "func");
        if (rx_tvm_optional(t, type, "params"))
            rx_tree_set(out, "params", types_in(t, type, "params"));
        rx_tree_set(out, "return", rx_tvm_type(t, rx_tvm_field(t, type, "ret")));
        rx_tree_set(out, "pure", rx_tree_copy(&t->tree, rx_tvm_plain(t, type, "purity")));
    } else if (rx_tvm_is(type, "DTensorType")) {
        rx_tree_set_string(out, "kind", "dtensor");
        rx_tree_set(out, "tensor", rx_tvm_type(t, rx_tvm_field(t, type, "tensor_ty")));
        rx_tree_set(out, "mesh", value_of(t, rx_tvm_field(t, type, "device_mesh")));
        rx_tree_set(out, "placement", value_of(t, rx_tvm_field(t, type, "placement")));
    } else {
        rx_tree_set_string(out, "kind", "object");
    }
}

rx_json *rx_tvm_type(rx_tvm *t, rx_tvm_node *type) {
    rx_tvm_enter(t, type);
    rx_json *out = rx_tree_object(&t->tree);
    describe(t, type, out);
    rx_tvm_leave(t);
    return out;
}

static void add_param(rx_tvm *t, rx_json *params, rx_tvm_node *node) {
    rx_tvm_mark_origin(t, node);
    rx_json *param = rx_tree_add(params, rx_tree_object(&t->tree));
    rx_tree_set_string(param, "name", rx_tvm_use(t, node)->name);
    rx_tree_set(param, "struct_info", rx_tvm_type(t, rx_tvm_field(t, node, "ty")));
}

/* Parameters are named before the symbols in their types, since inputs go by those names. */
rx_json *rx_tvm_params(rx_tvm *t) {
    rx_tvm_list own = rx_tvm_list_field(t, t->function->node, "params");
    for (size_t i = 0; i < own.count; i++)
        rx_tvm_use(t, own.items[i])->is_bound = true;
    rx_json *params = rx_tree_array(&t->tree);
    for (size_t i = 0; i < own.count; i++)
        add_param(t, params, own.items[i]);
    for (size_t i = 0; i < t->function->captures.count; i++)
        add_param(t, params, t->function->captures.items[i]);
    return params;
}
