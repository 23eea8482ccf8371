#include "ir/attr.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/expression.h"

static bool is_list(const rx_attr *value) {
    return value->kind == RX_ATTR_INTS || value->kind == RX_ATTR_FLOATS ||
           value->kind == RX_ATTR_LIST;
}

/* A single value counts as a list of one. */
static size_t item_count(const rx_attr *value) {
    return is_list(value) ? value->count : 1;
}

static rx_attr item_at(const rx_attr *value, size_t index) {
    if (value->kind == RX_ATTR_INTS)
        return (rx_attr)RX_INT(value->ints[index]);
    if (value->kind == RX_ATTR_FLOATS)
        return (rx_attr)RX_FLOAT(value->reals[index]);
    return value->kind == RX_ATTR_LIST ? value->items[index] : *value;
}

static bool read_int(rx_attr value, int64_t *out) {
    if (value.kind == RX_ATTR_FLOAT && value.real == floor(value.real) &&
        fabs(value.real) <= 0x1p53)
        *out = (int64_t)value.real;
    else if (value.kind == RX_ATTR_INT || value.kind == RX_ATTR_BOOL)
        *out = value.integer;
    else
        return false;
    return true;
}

static bool read_float(rx_attr value, double *out) {
    static const struct {
        const char *name;
        double value;
    } named[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    for (size_t i = 0; value.kind == RX_ATTR_STRING && i < RX_COUNT_OF(named); i++)
        if (strcmp(value.string, named[i].name) == 0)
            value = (rx_attr)RX_FLOAT(named[i].value);
    if (value.kind != RX_ATTR_FLOAT && value.kind != RX_ATTR_INT)
        return false;
    *out = value.kind == RX_ATTR_INT ? (double)value.integer : value.real;
    return true;
}

static bool read_ints(rx_arena *arena, const rx_attr *value, rx_attr *out) {
    int64_t *ints = RX_NEW_ARRAY(arena, int64_t, item_count(value));
    for (size_t i = 0; i < item_count(value); i++)
        if (item_at(value, i).kind == RX_ATTR_BOOL || !read_int(item_at(value, i), &ints[i]))
            return false;
    *out = (rx_attr)RX_INT_ARRAY(ints, item_count(value));
    return true;
}

static bool read_floats(rx_arena *arena, const rx_attr *value, rx_attr *out) {
    double *reals = RX_NEW_ARRAY(arena, double, item_count(value));
    for (size_t i = 0; i < item_count(value); i++)
        if (!read_float(item_at(value, i), &reals[i]))
            return false;
    *out = (rx_attr)RX_FLOAT_ARRAY(reals, item_count(value));
    return true;
}

static const char *copy_string(rx_arena *arena, const char *string) {
    return rx_string_copy(arena, string, strlen(string));
}

static rx_attr copy_any(rx_arena *arena, const rx_attr *value) {
    rx_attr copy = *value;
    if (value->kind == RX_ATTR_STRING) {
        copy.string = copy_string(arena, value->string);
    } else if (value->kind == RX_ATTR_OBJECT) {
        rx_named_attr *members = RX_NEW_ARRAY(arena, rx_named_attr, value->count);
        for (size_t i = 0; i < value->count; i++) {
            members[i].name = copy_string(arena, value->members[i].name);
            members[i].value = copy_any(arena, &value->members[i].value);
        }
        copy.members = members;
    } else if (is_list(value) && !read_ints(arena, value, &copy)) {
        rx_attr *items = RX_NEW_ARRAY(arena, rx_attr, value->count);
        for (size_t i = 0; i < value->count; i++) {
            rx_attr item = item_at(value, i);
            items[i] = copy_any(arena, &item);
        }
        copy = (rx_attr){.kind = RX_ATTR_LIST, .count = value->count, .items = items};
    }
    return copy;
}

bool rx_attr_convert(rx_arena *arena, const rx_attr *value, rx_attr_kind kind, rx_attr *out) {
    *out = (rx_attr){.kind = kind};
    bool is_string = value->kind == RX_ATTR_STRING;
    switch (kind) {
    case RX_ATTR_BOOL:
        return read_int(*value, &out->integer) && (out->integer == 0 || out->integer == 1);
    case RX_ATTR_INT:
        return read_int(*value, &out->integer);
    case RX_ATTR_FLOAT:
        return read_float(*value, &out->real);
    case RX_ATTR_INTS:
        return read_ints(arena, value, out);
    case RX_ATTR_FLOATS:
        return read_floats(arena, value, out);
    case RX_ATTR_DTYPE:
        if (is_string || value->kind == kind)
            out->dtype = is_string ? rx_dtype_named(value->string) : value->dtype;
        return out->dtype != RX_DTYPE_UNKNOWN;
    case RX_ATTR_EXPRESSION:
        /* An expression is immutable and already lives in the module's arena. */
        if (is_string || value->kind == kind)
            out->expression =
                is_string ? rx_expression_parse(arena, value->string) : value->expression;
        return out->expression != NULL;
    default:
        *out = copy_any(arena, value);
        return kind == RX_ATTR_ANY || value->kind == kind;
    }
}

bool rx_attr_equal(const rx_attr *a, const rx_attr *b) {
    if (a->kind != b->kind || a->count != b->count)
        return false;
    switch (a->kind) {
    case RX_ATTR_BOOL:
    case RX_ATTR_INT:
        return a->integer == b->integer;
    case RX_ATTR_FLOAT:
        return a->real == b->real || (isnan(a->real) && isnan(b->real));
    case RX_ATTR_STRING:
        return strcmp(a->string, b->string) == 0;
    case RX_ATTR_DTYPE:
        return a->dtype == b->dtype;
    case RX_ATTR_EXPRESSION:
        return rx_expression_equal(a->expression, b->expression);
    default:
        break;
    }
    bool is_object = a->kind == RX_ATTR_OBJECT;
    for (size_t i = 0; i < a->count; i++) {
        rx_attr x = is_object ? a->members[i].value : item_at(a, i);
        rx_attr y = is_object ? b->members[i].value : item_at(b, i);
        if (!rx_attr_equal(&x, &y) ||
            (is_object && strcmp(a->members[i].name, b->members[i].name) != 0))
            return false;
    }
    return true;
}

static void print_items(rx_text *text, const rx_attr *value) {
    bool is_object = value->kind == RX_ATTR_OBJECT;
    rx_text_add(text, is_object ? "{" : "[");
    for (size_t i = 0; i < value->count; i++) {
        rx_text_add(text, i ? ", " : "");
        if (is_object)
            rx_text_printf(text, "\"%s\": ", value->members[i].name);
        rx_attr item = is_object ? value->members[i].value : item_at(value, i);
        rx_attr_print(text, &item);
    }
    rx_text_add(text, is_object ? "}" : "]");
}

void rx_attr_print(rx_text *text, const rx_attr *value) {
    switch (value->kind) {
    case RX_ATTR_MISSING:
    case RX_ATTR_NULL:
        rx_text_add(text, "null");
        break;
    case RX_ATTR_BOOL:
        rx_text_add(text, value->integer ? "true" : "false");
        break;
    case RX_ATTR_INT:
        rx_text_printf(text, "%" PRId64, value->integer);
        break;
    case RX_ATTR_FLOAT:
        rx_text_printf(text, "%.15g", value->real);
        break;
    case RX_ATTR_STRING:
        rx_text_printf(text, "\"%s\"", value->string);
        break;
    case RX_ATTR_DTYPE:
        rx_text_add(text, rx_dtype_name(value->dtype));
        break;
    case RX_ATTR_EXPRESSION:
        rx_text_add(text, "\"");
        rx_expression_print(text, value->expression);
        rx_text_add(text, "\"");
        break;
    default:
        print_items(text, value);
    }
}

const char *rx_attr_kind_name(rx_attr_kind kind) {
    static const char *const names[] = {
        [RX_ATTR_MISSING] = "missing", [RX_ATTR_NULL] = "null",
        [RX_ATTR_BOOL] = "bool",       [RX_ATTR_INT] = "int",
        [RX_ATTR_FLOAT] = "float",     [RX_ATTR_STRING] = "string",
        [RX_ATTR_DTYPE] = "dtype",     [RX_ATTR_INTS] = "ints",
        [RX_ATTR_FLOATS] = "floats",   [RX_ATTR_EXPRESSION] = "expression",
        [RX_ATTR_LIST] = "list",       [RX_ATTR_OBJECT] = "object",
        [RX_ATTR_ANY] = "any",
    };
    return names[kind];
}
