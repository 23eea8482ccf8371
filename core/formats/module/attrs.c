/* The attributes of a call, which the builder then converts and checks. */
#include <math.h>
#include <string.h>

#include "formats/module/function_reader.h"

static rx_attr read_attr(const rx_json_reader *form, const rx_json *json, rx_attr_kind wanted) {
    bool wants_float = wanted == RX_ATTR_FLOAT || wanted == RX_ATTR_FLOATS;
    int64_t integer;
    double real;
    if (json->kind == RX_JSON_NULL)
        return (rx_attr)RX_NONE;
    if (json->kind == RX_JSON_BOOL)
        return (rx_attr)RX_FLAG(rx_json_is_true(json));
    if ((json->kind == RX_JSON_NUMBER || wants_float || wanted == RX_ATTR_ANY) &&
        rx_json_to_double(json, &real)) {
        bool whole = !wants_float && rx_json_to_int(json, &integer) &&
                     (integer != 0 || !signbit(real) || wanted != RX_ATTR_ANY);
        return whole ? (rx_attr)RX_INT(integer) : (rx_attr)RX_FLOAT(real);
    }
    if (json->kind == RX_JSON_NUMBER)
        rx_json_expected(form, json, "within the range of float64");
    if (json->kind == RX_JSON_STRING)
        return (rx_attr)RX_STRING(rx_json_string(json));
    if (json->kind == RX_JSON_ARRAY) {
        rx_attr *items = RX_NEW_ARRAY(form->arena, rx_attr, json->count);
        RX_JSON_EACH (item, json)
            items[item->index] = read_attr(form, item, wanted);
        return (rx_attr){.kind = RX_ATTR_LIST, .count = json->count, .items = items};
    }
    rx_named_attr *members = RX_NEW_ARRAY(form->arena, rx_named_attr, json->count);
    RX_JSON_EACH (member, json)
        members[member->index] = (rx_named_attr){member->key, read_attr(form, member, wanted)};
    return (rx_attr){.kind = RX_ATTR_OBJECT, .count = json->count, .members = members};
}

rx_attrs rx_read_attrs(rx_function_reader *reader, const rx_op *op, const rx_json *json) {
    if (!json)
        return RX_NO_ATTRS;
    const rx_json_reader *form = &reader->types.json;
    size_t count = rx_json_expect(form, json, RX_JSON_OBJECT)->count;
    rx_named_attr *attrs = RX_NEW_ARRAY(form->arena, rx_named_attr, count);
    RX_JSON_EACH (member, json) {
        rx_attr_kind wanted = RX_ATTR_ANY;
        for (const rx_attr_spec *spec = op->attrs; spec && spec->name; spec++)
            if (strcmp(spec->name, member->key) == 0)
                wanted = spec->kind;
        attrs[member->index] = (rx_named_attr){member->key, read_attr(form, member, wanted)};
    }
    return (rx_attrs){attrs, count};
}
