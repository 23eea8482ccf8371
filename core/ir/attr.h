/* Attribute values. Readers make them from what they see, and the builder converts each to the kind
 * that the operator's schema asks for, copying it. */
#ifndef RX_IR_ATTR_H
#define RX_IR_ATTR_H

#include "base/text.h"
#include "kernels/elements/scalar.h"

typedef enum rx_attr_kind {
    RX_ATTR_MISSING, /* as a default: the attribute is required */
    RX_ATTR_NULL,
    RX_ATTR_BOOL,
    RX_ATTR_INT,
    RX_ATTR_FLOAT,
    RX_ATTR_STRING,
    RX_ATTR_DTYPE,      /* also read from a string */
    RX_ATTR_INTS,       /* also read from an integer, or a list of them */
    RX_ATTR_FLOATS,     /* likewise */
    RX_ATTR_EXPRESSION, /* also read from a string: see expression.h */
    RX_ATTR_LIST,
    RX_ATTR_OBJECT,
    RX_ATTR_ANY, /* in a schema: the hooks check it. A list of integers arrives as RX_ATTR_INTS. */
} rx_attr_kind;

typedef struct rx_attr {
    rx_attr_kind kind;
    size_t count;
    union {
        int64_t integer; /* also a bool */
        double real;
        const char *string;
        rx_dtype dtype;
        const int64_t *ints;
        const double *reals;
        const rx_expression *expression;
        const struct rx_attr *items;
        const struct rx_named_attr *members;
    };
} rx_attr;

typedef struct rx_named_attr {
    const char *name;
    rx_attr value;
} rx_named_attr;

typedef struct rx_attrs {
    const rx_named_attr *items;
    size_t count;
} rx_attrs;

/* Initializers, for schemas and for calls: RX_WITH({"axis", RX_INT(1)}, {"keepdims", RX_FLAG(x)})
 */
// clang-format off
#define RX_REQUIRED {.kind = RX_ATTR_MISSING}
#define RX_NONE {.kind = RX_ATTR_NULL}
#define RX_FLAG(x) {.kind = RX_ATTR_BOOL, .integer = (x) ? 1 : 0}
#define RX_INT(x) {.kind = RX_ATTR_INT, .integer = (x)}
#define RX_FLOAT(x) {.kind = RX_ATTR_FLOAT, .real = (x)}
#define RX_STRING(x) {.kind = RX_ATTR_STRING, .string = (x)}
#define RX_DTYPE(x) {.kind = RX_ATTR_DTYPE, .dtype = (x)}
#define RX_EXPRESSION(x) {.kind = RX_ATTR_EXPRESSION, .expression = (x)}
#define RX_INT_ARRAY(array, length) {.kind = RX_ATTR_INTS, .count = (size_t)(length), .ints = (array)}
#define RX_FLOAT_ARRAY(array, length) {.kind = RX_ATTR_FLOATS, .count = (size_t)(length), .reals = (array)}
#define RX_LENGTH(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define RX_INTS(...) RX_INT_ARRAY(((const int64_t[]){__VA_ARGS__}), RX_LENGTH(int64_t, __VA_ARGS__))
#define RX_WITH(...) ((rx_attrs){(const rx_named_attr[]){__VA_ARGS__}, RX_LENGTH(rx_named_attr, __VA_ARGS__)})
#define RX_NO_ATTRS ((rx_attrs){0})
// clang-format on

/* A deep copy of `value` as `kind`. False if it cannot be read as one. */
bool rx_attr_convert(rx_arena *arena, const rx_attr *value, rx_attr_kind kind, rx_attr *out);
bool rx_attr_equal(const rx_attr *a, const rx_attr *b);
/* For people: 1, [2, 2], "NCHW", float32. */
void rx_attr_print(rx_text *text, const rx_attr *value);
/* "bool", "int", "ints", ... */
const char *rx_attr_kind_name(rx_attr_kind kind);

#endif
