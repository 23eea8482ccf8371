/* Types, attributes and constants. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "formats/tvmscript/printer.h"

/* The most devices and meshes that a module lists. */
#define MOST_GLOBAL_INFOS 256

static size_t position_in(const char **items, size_t count, const char *item) {
    size_t position = 0;
    while (position < count && strcmp(items[position], item) != 0)
        position++;
    if (position == MOST_GLOBAL_INFOS)
        rx_cannot_print("this many devices or meshes");
    return position;
}

/* TVM's "cuda:1" is the second of the module's devices of that kind, so all before it are listed.
 */
static void emit_device(rx_printer *p, const char *device) {
    size_t length = strcspn(device, ":");
    long last = device[length] ? strtol(device + length + 1, NULL, 10) : 0;
    rx_text *outer = rx_divert(p);
    rx_emit_string(p, rx_string_copy(p->arena, device, length));
    const char *kind = rx_end_diversion(p, outer);
    for (long id = 0; id <= last; id++) {
        const char *entry = rx_format(p->arena, "I.vdevice(%s, %ld)", kind, id);
        if (position_in(p->devices.items, p->devices.count, entry) == p->devices.count)
            RX_PUSH(p->arena, &p->devices, entry);
    }
    rx_emit_string(p, device);
}

static void emit_mesh(rx_printer *p, const rx_json *extents) {
    uint64_t size = 1;
    int64_t extent;
    RX_JSON_EACH (item, extents)
        size *= rx_json_to_int(item, &extent) ? (uint64_t)extent : 1;
    rx_text *outer = rx_divert(p);
    rx_emit_text(p, "R.device_mesh(");
    rx_emit_dims(p, extents);
    rx_text_printf(p->out, ", I.Range(0, %" PRIu64 "))", size);
    const char *entry = rx_end_diversion(p, outer);
    size_t position = position_in(p->meshes.items, p->meshes.count, entry);
    if (position == p->meshes.count)
        RX_PUSH(p->arena, &p->meshes, entry);
    rx_text_printf(p->out, "\"mesh[%zu]\"", position);
}

/* ---- Types ---- */

static void emit_types(rx_printer *p, const rx_json *types) {
    RX_JSON_EACH (type, types) {
        rx_emit_text(p, type->index ? ", " : "");
        rx_emit_type(p, type);
    }
}

/* TVM cannot leave one extent open, so a pattern that does keeps only its rank. */
static bool is_open(const rx_json *dims) {
    RX_JSON_EACH (dim, dims)
        if (dim->kind == RX_JSON_NULL || (rx_json_string(dim) && *rx_json_string(dim) == '?'))
            return true;
    return false;
}

static void emit_shape_and_dtype(rx_printer *p, const rx_json *type) {
    const rx_json *shape = rx_json_get(type, "shape");
    if (shape && is_open(shape))
        rx_emit_text(p, "None");
    else if (rx_json_is(shape, RX_JSON_ARRAY))
        rx_emit_dims(p, shape);
    else
        rx_emit_text(p, shape ? rx_variable_name(p, rx_json_string(shape)) : "None");
    if (rx_json_get(type, "dtype"))
        rx_text_printf(p->out, ", \"%s\"", rx_member_string(type, "dtype"));
    if (shape && is_open(shape))
        rx_text_printf(p->out, ", ndim=%zu", shape->count);
}

static void emit_tensor_type(rx_printer *p, const rx_json *type) {
    rx_emit_text(p, "R.Tensor(");
    emit_shape_and_dtype(p, type);
    if (rx_json_get(type, "vdevice")) {
        rx_emit_text(p, ", vdevice=");
        emit_device(p, rx_member_string(type, "vdevice"));
    }
    if (rx_json_get(type, "values")) {
        rx_note_extension(p, "the values of a tensor in its type");
        rx_emit_text(p, ", values=");
        rx_emit_dims(p, rx_json_get(type, "values"));
    }
}

static void emit_prim_type(rx_printer *p, const rx_json *type) {
    const char *dtype = rx_member_string(type, "dtype");
    if (!dtype)
        rx_cannot_print("a prim of unknown dtype");
    if (!rx_json_get(type, "value")) {
        rx_text_printf(p->out, "T.%s", dtype);
        return;
    }
    rx_note_extension(p, "the value of a prim in its type");
    rx_text_printf(p->out, "R.Prim(\"%s\", value=", dtype);
    rx_emit_dim(p, rx_json_get(type, "value"));
    rx_emit_text(p, ")");
}

static void emit_function_type(rx_printer *p, const rx_json *type) {
    const rx_json *params = rx_json_get(type, "params");
    rx_emit_text(p, "R.Callable(");
    if (!params)
        return;
    rx_emit_text(p, "[");
    emit_types(p, params);
    rx_emit_text(p, "], ");
    rx_emit_type(p, rx_json_get(type, "return"));
    rx_emit_text(p, rx_json_is_true(rx_json_get(type, "pure")) ? ", True" : ", False");
}

void rx_emit_type(rx_printer *p, const rx_json *type) {
    const char *kind = rx_member_string(type, "kind");
    if (strcmp(kind, "prim") == 0) {
        emit_prim_type(p, type);
        return;
    }
    if (strcmp(kind, "tensor") == 0) {
        emit_tensor_type(p, type);
    } else if (strcmp(kind, "shape") == 0) {
        rx_emit_text(p, "R.Shape(");
        if (is_open(rx_json_get(type, "values")))
            rx_text_printf(p->out, "ndim=%zu", rx_json_get(type, "values")->count);
        else if (rx_json_get(type, "values"))
            rx_emit_dims(p, rx_json_get(type, "values"));
    } else if (strcmp(kind, "tuple") == 0) {
        rx_emit_text(p, "R.Tuple(");
        emit_types(p, rx_json_get(type, "fields"));
    } else if (strcmp(kind, "func") == 0) {
        emit_function_type(p, type);
    } else if (strcmp(kind, "dtensor") == 0) {
        rx_emit_text(p, "R.DTensor(");
        emit_shape_and_dtype(p, rx_json_get(type, "tensor"));
        rx_emit_text(p, ", device_mesh=");
        emit_mesh(p, rx_json_get(type, "mesh"));
        rx_emit_text(p, ", placement=");
        rx_emit_string(p, rx_member_string(type, "placement"));
    } else {
        rx_emit_text(p, "R.Object(");
    }
    rx_emit_text(p, ")");
}

/* ---- Attributes ---- */

static void emit_index_map(rx_printer *p, const rx_json *map) {
    rx_table symbols = p->symbols;
    p->symbols = (rx_table){0};
    rx_emit_text(p, "lambda ");
    RX_JSON_EACH (index, rx_json_get(map, "from")) {
        const char *name = rx_python_name(p, &p->taken, rx_json_string(index));
        rx_table_set(&p->symbols, p->arena, rx_json_string(index), name);
        rx_text_printf(p->out, "%s%s", index->index ? ", " : "", name);
    }
    rx_emit_text(p, ": ");
    rx_emit_dims(p, rx_json_get(map, "to"));
    p->symbols = symbols;
}

static void emit_collection(rx_printer *p, const rx_json *value) {
    bool is_object = value->kind == RX_JSON_OBJECT;
    rx_emit_text(p, is_object ? "{" : "[");
    RX_JSON_EACH (item, value) {
        rx_emit_text(p, item->index ? ", " : "");
        if (is_object) {
            rx_emit_string(p, item->key);
            rx_emit_text(p, ": ");
        }
        rx_emit_attribute(p, "", item);
    }
    rx_emit_text(p, is_object ? "}" : "]");
}

void rx_emit_attribute(rx_printer *p, const char *name, const rx_json *value) {
    double real;
    if (value->kind == RX_JSON_NULL)
        rx_emit_text(p, "None");
    else if (strcmp(name, "index_map") == 0)
        emit_index_map(p, value);
    else if (strcmp(name, "device_mesh") == 0)
        emit_mesh(p, value);
    else if (strcmp(name, "dst_vdevice") == 0)
        emit_device(p, rx_json_string(value));
    else if (value->kind == RX_JSON_BOOL)
        rx_emit_text(p, rx_json_is_true(value) ? "True" : "False");
    else if (value->kind == RX_JSON_NUMBER)
        rx_text_append(p->out, rx_json_text(value).data, rx_json_text(value).size);
    else if (rx_json_to_double(value, &real))
        rx_emit_real(p, real);
    else if (value->kind == RX_JSON_STRING)
        rx_emit_string(p, rx_json_string(value));
    else
        emit_collection(p, value);
}

/* ---- Constants ---- */

static void emit_element(rx_printer *p, rx_dtype dtype, const void *element) {
    if (dtype == RX_BOOL)
        rx_emit_text(p, rx_load_int(dtype, element) ? "True" : "False");
    else if (dtype == RX_UINT64)
        rx_text_printf(p->out, "%" PRIu64, (uint64_t)rx_load_int(dtype, element));
    else if (rx_dtype_is(dtype, RX_INTEGERS))
        rx_text_printf(p->out, "%" PRId64, rx_load_int(dtype, element));
    else if (rx_dtype_is(dtype, RX_FLOATS))
        rx_emit_real(p, rx_load_double(dtype, element));
    else
        rx_cannot_print(rx_format(p->arena, "a constant of the dtype %s", rx_dtype_name(dtype)));
}

/* Returns where the next elements are. */
static const char *emit_elements(rx_printer *p, const rx_tensor *tensor, int axis, const char *at) {
    if (axis == tensor->rank) {
        emit_element(p, tensor->dtype, at);
        return at + rx_dtype_size(tensor->dtype);
    }
    rx_emit_text(p, "[");
    for (int64_t i = 0; i < tensor->shape[axis]; i++) {
        rx_emit_text(p, i ? ", " : "");
        at = emit_elements(p, tensor, axis + 1, at);
    }
    rx_emit_text(p, "]");
    return at;
}

/* Nested lists cannot give the shape of a tensor without elements. */
void rx_emit_constant(rx_printer *p, const rx_json *json) {
    rx_tensor tensor = rx_json_read_tensor(&p->reader, json, RX_DTYPE_UNKNOWN, true);
    if (rx_tensor_count(&tensor) == 0 || rx_json_get(json, "absent")) {
        bool is_absent = rx_tensor_count(&tensor) > 0;
        if (is_absent)
            rx_note_extension(p, "absent weights");
        rx_emit_text(p, is_absent ? "relaxd.weight(" : "R.zeros(");
        rx_emit_dims(p, rx_json_get(json, "shape"));
    } else {
        rx_emit_text(p, "R.const(");
        emit_elements(p, &tensor, 0, tensor.data);
    }
    rx_text_printf(p->out, ", \"%s\")", rx_dtype_name(tensor.dtype));
}
