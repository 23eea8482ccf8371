#include "formats/json/attrs.h"
#include "formats/json/writer.h"
#include "ir/expression.h"

static void put_items(rx_text *out, const rx_attr *list) {
    rx_json_open(out, '[');
    for (size_t i = 0; i < list->count; i++) {
        if (list->kind == RX_ATTR_FLOATS)
            rx_json_put_double(out, list->reals[i]);
        else
            rx_json_put_attr(out, &list->items[i]);
    }
    rx_json_close(out, ']');
}

static void put_members(rx_text *out, const rx_attr *object) {
    rx_json_open(out, '{');
    for (size_t i = 0; i < object->count; i++) {
        rx_json_key(out, object->members[i].name);
        rx_json_put_attr(out, &object->members[i].value);
    }
    rx_json_close(out, '}');
}

void rx_json_put_attr(rx_text *out, const rx_attr *attr) {
    rx_text expression = {.arena = out->arena};
    switch (attr->kind) {
    case RX_ATTR_BOOL:
        rx_json_put_bool(out, attr->integer != 0);
        break;
    case RX_ATTR_INT:
        rx_json_put_int(out, attr->integer);
        break;
    case RX_ATTR_FLOAT:
        rx_json_put_double(out, attr->real);
        break;
    case RX_ATTR_STRING:
        rx_json_put_string(out, attr->string);
        break;
    case RX_ATTR_DTYPE:
        rx_json_put_string(out,
                           attr->dtype == RX_DTYPE_UNKNOWN ? NULL : rx_dtype_name(attr->dtype));
        break;
    case RX_ATTR_INTS:
        rx_json_put_ints(out, attr->ints, attr->count);
        break;
    case RX_ATTR_EXPRESSION:
        rx_expression_print(&expression, attr->expression);
        rx_json_put_string(out, rx_text_string(&expression));
        break;
    case RX_ATTR_FLOATS:
    case RX_ATTR_LIST:
        put_items(out, attr);
        break;
    case RX_ATTR_OBJECT:
        put_members(out, attr);
        break;
    default:
        rx_json_put_null(out);
        break;
    }
}
