#include "ir/type.h"

/* A message shows no more fields of a tuple once it is this long. */
#define LONG_TEXT 1000

static void print_shape(rx_text *text, int rank, const rx_dim *const *shape) {
    rx_text_add(text, rank == RX_UNKNOWN_RANK ? "[..." : "[");
    for (int axis = 0; axis < rank; axis++) {
        rx_text_add(text, axis ? ", " : "");
        if (shape[axis])
            rx_dim_print(text, shape[axis]);
        else
            rx_text_add(text, "?");
    }
    rx_text_add(text, "]");
}

static void print_fields(rx_text *text, const rx_type *type) {
    rx_text_add(text, type->any_params ? "(..." : "(");
    for (size_t i = 0; i < type->field_count; i++) {
        rx_text_add(text, i ? ", " : "");
        if (text->length > LONG_TEXT) {
            rx_text_add(text, "...");
            break;
        }
        rx_type_print(text, type->fields[i]);
    }
    rx_text_add(text, type->kind == RX_TYPE_TUPLE && type->field_count == 1 ? ",)" : ")");
}

static void print_tensor(rx_text *text, const rx_type *type) {
    rx_text_add(text, type->dtype ? rx_dtype_name(type->dtype) : "tensor");
    print_shape(text, type->rank, type->shape);
    if (type->vdevice)
        rx_text_printf(text, " on %s", type->vdevice);
    const rx_distribution *spread = type->distribution;
    if (spread)
        rx_text_printf(text, " over %s as {%s}",
                       rx_ints_string(text->arena, spread->mesh, (size_t)spread->mesh_rank),
                       rx_placement_string(text->arena, spread));
}

void rx_type_print(rx_text *text, const rx_type *type) {
    switch (type->kind) {
    case RX_TYPE_OBJECT:
        rx_text_add(text, "object");
        break;
    case RX_TYPE_TENSOR:
    case RX_TYPE_DTENSOR:
        print_tensor(text, type);
        break;
    case RX_TYPE_SHAPE:
        rx_text_add(text, "shape");
        print_shape(text, type->rank, type->shape);
        break;
    case RX_TYPE_PRIM:
        rx_text_printf(text, "prim[%s]", type->dtype ? rx_dtype_name(type->dtype) : "?");
        break;
    case RX_TYPE_TUPLE:
        print_fields(text, type);
        break;
    case RX_TYPE_FUNC:
        rx_text_add(text, type->pure ? "func" : "impure func");
        print_fields(text, type);
        rx_text_add(text, " -> ");
        rx_type_print(text, type->result);
        break;
    }
}

const char *rx_type_string(rx_arena *arena, const rx_type *type) {
    rx_text text = {.arena = arena};
    rx_type_print(&text, type);
    return rx_text_string(&text);
}

const char *rx_shape_string(rx_arena *arena, int rank, const rx_dim *const *shape) {
    rx_text text = {.arena = arena};
    print_shape(&text, rank, shape);
    return rx_text_string(&text);
}

const char *rx_type_kind_name(rx_type_kind kind) {
    static const char *const names[] = {
        [RX_TYPE_OBJECT] = "object",   [RX_TYPE_TENSOR] = "tensor", [RX_TYPE_SHAPE] = "shape",
        [RX_TYPE_PRIM] = "prim",       [RX_TYPE_TUPLE] = "tuple",   [RX_TYPE_FUNC] = "func",
        [RX_TYPE_DTENSOR] = "dtensor",
    };
    return names[kind];
}
