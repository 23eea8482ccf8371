/* Types, and the attributes of calls. */
#include <inttypes.h>
#include <string.h>

#include "formats/tvm/graph.h"

static void put_raw(rx_tvm *t, const rx_json *json) {
    rx_json_put_raw(&t->out, rx_json_text(json).data, rx_json_text(json).size);
}

static int64_t plain_int(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    return rx_json_expect_int(&t->reader, rx_tvm_plain(t, node, field));
}

static void put_device(rx_tvm *t, const char *kind, int64_t index) {
    rx_json_put_string(&t->out, rx_format(t->reader.arena, "%.40s:%" PRId64, kind, index));
}

static void put_placement(rx_tvm *t, const rx_tvm_node *node) {
    rx_tvm_list axes = rx_tvm_list_field(t, node, "dim_specs");
    rx_json_open(&t->out, '"');
    for (size_t i = 0; i < axes.count; i++) {
        rx_text_add(&t->out, i ? ", " : "");
        if (plain_int(t, axes.items[i], "kind") == 0)
            rx_text_printf(&t->out, "S[%" PRId64 "]", plain_int(t, axes.items[i], "axis"));
        else
            rx_text_add(&t->out, "R");
    }
    rx_json_close(&t->out, '"');
}

static void put_value(rx_tvm *t, rx_tvm_node *node);

static void put_collection(rx_tvm *t, rx_tvm_node *node) {
    bool is_map = rx_tvm_is(node, "Map");
    rx_tvm_list list = rx_tvm_items(t, node);
    rx_json_open(&t->out, is_map ? '{' : '[');
    for (size_t i = 0; i < list.count; i++) {
        if (is_map && i % 2 == 0)
            rx_json_key(&t->out, rx_tvm_string(t, list.items[i]));
        else
            put_value(t, list.items[i]);
    }
    rx_json_close(&t->out, is_map ? '}' : ']');
}

static void put_index_map(rx_tvm *t, const rx_tvm_node *node) {
    rx_json_open(&t->out, '{');
    rx_json_key(&t->out, "from");
    rx_tvm_put_dims(t, rx_tvm_list_field(t, node, "initial_indices"));
    rx_json_key(&t->out, "to");
    rx_tvm_put_dims(t, rx_tvm_list_field(t, node, "final_indices"));
    rx_json_close(&t->out, '}');
}

static void put_value(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_enter(t, node);
    if (rx_tvm_is(node, "None")) {
        rx_json_put_null(&t->out);
    } else if (rx_tvm_is(node, "Array") || rx_tvm_is(node, "Map")) {
        put_collection(t, node);
    } else if (rx_tvm_is(node, "IntImm")) {
        rx_json_put_int(&t->out, rx_tvm_integer(t, node));
    } else if (rx_tvm_is(node, "FloatImm")) {
        put_raw(t, rx_tvm_plain(t, node, "value"));
    } else if (rx_tvm_is(node, "IndexMap")) {
        put_index_map(t, node);
    } else if (rx_tvm_is(node, "VDevice")) {
        const char *kind = rx_tvm_string_field(t, rx_tvm_field(t, node, "target"), "kind");
        put_device(t, kind, plain_int(t, node, "vdevice_id"));
    } else if (rx_tvm_is(node, "DeviceMesh")) {
        put_value(t, rx_tvm_field(t, node, "shape"));
    } else if (rx_tvm_is(node, "Placement")) {
        put_placement(t, node);
    } else if (node->data && node->data->kind != RX_JSON_OBJECT) {
        put_raw(t, node->data);
    } else {
        rx_tvm_unsupported(t, node, "an attribute");
    }
    rx_tvm_leave(t);
}

static void put_member(rx_tvm *t, const char *key, rx_tvm_node *value) {
    rx_json_key(&t->out, key);
    put_value(t, value);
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
static void put_device_hint(rx_tvm *t, const rx_tvm_node *attrs) {
    static const char *const kinds[] = {
        [1] = "llvm",  [2] = "cuda",  [4] = "opencl", [7] = "vulkan",
        [8] = "metal", [10] = "rocm", [15] = "webgpu"};
    int64_t type = plain_int(t, attrs, "device_type");
    if ((uint64_t)type >= RX_COUNT_OF(kinds) || !kinds[type])
        rx_tvm_fail(t, attrs, RX_CODE_UNSUPPORTED, "the device type %" PRId64 " is not supported",
                    type);
    rx_json_key(&t->out, "dst_vdevice");
    put_device(t, kinds[type], plain_int(t, attrs, "index"));
}

/* 0.27 has made a choice of what 0.26 always does, and take_backward leaves its mode empty. */
static bool means_default(rx_tvm *t, const rx_tvm_node *attrs, const rx_json *field) {
    if (rx_tvm_is(attrs, "TakeAttrs") && strcmp(field->key, "mode") == 0)
        return !*rx_tvm_string(t, rx_tvm_follow(t, attrs, field));
    return strcmp(field->key, "apply_softmax") == 0 && rx_json_is_true(field);
}

void rx_tvm_put_attrs(rx_tvm *t, const rx_tvm_node *attrs) {
    if (rx_tvm_is(attrs, "HintOnDeviceAttrs")) {
        put_device_hint(t, attrs);
        return;
    }
    RX_JSON_EACH (field, rx_json_is(attrs->data, RX_JSON_OBJECT) ? attrs->data : NULL) {
        if (means_default(t, attrs, field))
            continue;
        rx_json_key(&t->out, field->key);
        if (is_plain(attrs, field))
            put_raw(t, field);
        else
            put_value(t, rx_tvm_follow(t, attrs, field));
    }
}

/* ---- Types ---- */

static void put_type_member(rx_tvm *t, const char *key, rx_tvm_node *type) {
    rx_json_key(&t->out, key);
    rx_tvm_put_type(t, type);
}

static void put_types(rx_tvm *t, const char *key, rx_tvm_list types) {
    rx_json_open_member(&t->out, key, '[');
    for (size_t i = 0; i < types.count; i++)
        rx_tvm_put_type(t, types.items[i]);
    rx_json_close(&t->out, ']');
}

static void put_extents(rx_tvm *t, const char *key, rx_tvm_list extents) {
    rx_json_key(&t->out, key);
    rx_tvm_put_dims(t, extents);
}

static void put_tensor_members(rx_tvm *t, const rx_tvm_node *type) {
    rx_tvm_node *shape = rx_tvm_optional(t, type, "shape");
    rx_json_string_member(&t->out, "dtype", rx_tvm_dtype(t, rx_tvm_optional(t, type, "dtype")));
    if (shape && rx_tvm_is(type, "BufferType"))
        put_extents(t, "shape", rx_tvm_items(t, shape));
    else if (shape && rx_tvm_is(shape, "ShapeExpr"))
        put_extents(t, "shape", rx_tvm_list_field(t, shape, "values"));
    else if (shape)
        rx_json_string_member(&t->out, "shape", rx_tvm_use(t, shape)->name);
    else
        rx_json_int_member(&t->out, "ndim", plain_int(t, type, "ndim"));
    if (rx_tvm_optional(t, type, "vdevice"))
        put_member(t, "vdevice", rx_tvm_field(t, type, "vdevice"));
}

static void put_type_members(rx_tvm *t, rx_tvm_node *type) {
    rx_text *out = &t->out;
    if (rx_tvm_is(type, "TensorType") || rx_tvm_is(type, "BufferType")) {
        put_tensor_members(t, type);
    } else if (rx_tvm_dtype(t, type)) {
        rx_json_string_member(out, "kind", "prim");
        rx_json_string_member(out, "dtype", rx_tvm_dtype(t, type));
    } else if (rx_tvm_is(type, "ShapeType")) {
        rx_json_string_member(out, "kind", "shape");
        rx_json_int_member(out, "ndim", plain_int(t, type, "ndim"));
        if (rx_tvm_optional(t, type, "values"))
            put_extents(t, "values", rx_tvm_list_field(t, type, "values"));
    } else if (rx_tvm_is(type, "TupleType")) {
        rx_json_string_member(out, "kind", "tuple");
        put_types(t, "fields", rx_tvm_list_field(t, type, "fields"));
    } else if (strcmp(type->type, "relax.FuncType") == 0) {
        rx_json_string_member(out, "kind", "func");
        if (rx_tvm_optional(t, type, "params"))
            put_types(t, "params", rx_tvm_list_field(t, type, "params"));
        put_type_member(t, "return", rx_tvm_field(t, type, "ret"));
        rx_json_key(out, "pure");
        put_raw(t, rx_tvm_plain(t, type, "purity"));
    } else if (rx_tvm_is(type, "DTensorType")) {
        rx_json_string_member(out, "kind", "dtensor");
        put_type_member(t, "tensor", rx_tvm_field(t, type, "tensor_ty"));
        put_member(t, "mesh", rx_tvm_field(t, type, "device_mesh"));
        put_member(t, "placement", rx_tvm_field(t, type, "placement"));
    } else {
        rx_json_string_member(out, "kind", "object");
    }
}

void rx_tvm_put_type(rx_tvm *t, rx_tvm_node *type) {
    rx_tvm_enter(t, type);
    rx_json_open(&t->out, '{');
    put_type_members(t, type);
    rx_json_close(&t->out, '}');
    rx_tvm_leave(t);
}

static void put_param(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_mark_origin(t, node);
    rx_json_open(&t->out, '{');
    rx_json_string_member(&t->out, "name", rx_tvm_use(t, node)->name);
    put_type_member(t, "struct_info", rx_tvm_field(t, node, "ty"));
    rx_json_close(&t->out, '}');
}

/* Parameters are named before the symbols in their types, since inputs go by those names. */
void rx_tvm_put_params(rx_tvm *t) {
    rx_tvm_list params = rx_tvm_list_field(t, t->function->node, "params");
    for (size_t i = 0; i < params.count; i++)
        rx_tvm_use(t, params.items[i])->is_bound = true;
    rx_json_open_member(&t->out, "params", '[');
    for (size_t i = 0; i < params.count; i++)
        put_param(t, params.items[i]);
    for (size_t i = 0; i < t->function->captures.count; i++)
        put_param(t, t->function->captures.items[i]);
    rx_json_close(&t->out, ']');
}
