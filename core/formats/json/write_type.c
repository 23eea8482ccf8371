#include "formats/json/struct_info.h"
#include "formats/json/writer.h"

void rx_json_put_dim(rx_text *out, const rx_dim *dim) {
    if (dim && rx_dim_is_int(dim)) {
        rx_json_put_int(out, dim->value);
        return;
    }
    /* Nothing in a dimension needs an escape. */
    rx_json_open(out, '"');
    if (dim)
        rx_dim_print(out, dim);
    else
        rx_text_add(out, "?");
    rx_json_close(out, '"');
}

void rx_json_put_dims(rx_text *out, const rx_dim *const *dims, size_t count) {
    rx_json_open(out, '[');
    for (size_t i = 0; i < count; i++)
        rx_json_put_dim(out, dims[i]);
    rx_json_close(out, ']');
}

static void put_dtype(rx_text *out, rx_dtype dtype) {
    if (dtype != RX_DTYPE_UNKNOWN)
        rx_json_string_member(out, "dtype", rx_dtype_name(dtype));
}

static void put_shape(rx_text *out, const char *key, const rx_type *type) {
    if (!rx_has_rank(type))
        return;
    rx_json_int_member(out, "ndim", type->rank);
    rx_json_key(out, key);
    rx_json_put_dims(out, type->shape, (size_t)type->rank);
}

static void put_tensor_members(const rx_type_writer *writer, const rx_type *type) {
    rx_text *out = writer->out;
    put_dtype(out, type->dtype);
    put_shape(out, "shape", type);
    const rx_node *variable = type->shape_variable;
    if (variable && !rx_has_rank(type))
        rx_json_string_member(out, "shape",
                              writer->names ? writer->names[variable->id] : variable->name);
    rx_json_string_member(out, "vdevice", type->vdevice);
    if (writer->with_values && type->values && rx_static_count(type) > 0) {
        rx_json_key(out, "values");
        rx_json_put_dims(out, type->values, (size_t)rx_static_count(type));
    }
}

static void put_dtensor_members(const rx_type_writer *writer, const rx_type *type) {
    rx_text *out = writer->out;
    const rx_distribution *distribution = type->distribution;
    rx_json_open_member(out, "tensor", '{');
    rx_json_string_member(out, "kind", "tensor");
    put_tensor_members(writer, type);
    rx_json_close(out, '}');
    rx_json_key(out, "mesh");
    rx_json_put_ints(out, distribution->mesh, (size_t)distribution->mesh_rank);
    rx_json_string_member(out, "placement", rx_placement_string(out->arena, distribution));
}

static void put_fields(const rx_type_writer *writer, const char *key, const rx_type *type) {
    rx_json_open_member(writer->out, key, '[');
    for (size_t i = 0; i < type->field_count; i++)
        rx_json_put_type(writer, type->fields[i]);
    rx_json_close(writer->out, ']');
}

void rx_json_put_type(const rx_type_writer *writer, const rx_type *type) {
    rx_text *out = writer->out;
    rx_json_open(out, '{');
    rx_json_string_member(out, "kind", rx_type_kind_name(type->kind));
    switch (type->kind) {
    case RX_TYPE_TENSOR:
        put_tensor_members(writer, type);
        break;
    case RX_TYPE_SHAPE:
        put_shape(out, "values", type);
        break;
    case RX_TYPE_PRIM:
        put_dtype(out, type->dtype);
        if (writer->with_values && type->values && type->values[0]) {
            rx_json_key(out, "value");
            rx_json_put_dim(out, type->values[0]);
        }
        break;
    case RX_TYPE_TUPLE:
        put_fields(writer, "fields", type);
        break;
    case RX_TYPE_FUNC:
        if (!type->any_params)
            put_fields(writer, "params", type);
        rx_json_key(out, "return");
        rx_json_put_type(writer, type->result);
        rx_json_bool_member(out, "pure", type->pure);
        break;
    case RX_TYPE_DTENSOR:
        put_dtensor_members(writer, type);
        break;
    case RX_TYPE_OBJECT:
        break;
    }
    rx_json_close(out, '}');
}
