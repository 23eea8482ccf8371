/* Scalar expressions. Dimensions and loop-level functions share a syntax; the first has only int64,
 * and fewer functions. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/tvm/graph.h"
#include "kernels/elements/scalar.h"

/* In a template, a digit after `$` stands for an operand. */
static const struct node_form {
    const char *kind, *template, *as_dim;
} node_forms[] = {
    {"Add", "($0 + $1)", ""},
    {"Sub", "($0 - $1)", ""},
    {"Mul", "($0 * $1)", ""},
    {"Div", "divide($0, $1)", "($0 // $1)"},
    {"Mod", "mod($0, $1)", "($0 % $1)"},
    {"FloorDiv", "($0 // $1)", ""},
    {"FloorMod", "($0 % $1)", ""},
    {"Min", "min($0, $1)", ""},
    {"Max", "max($0, $1)", ""},
    {"EQ", "($0 == $1)", ""},
    {"NE", "($0 != $1)", ""},
    {"LT", "($0 < $1)", ""},
    {"LE", "($0 <= $1)", ""},
    {"GT", "($0 > $1)", ""},
    {"GE", "($0 >= $1)", ""},
    {"And", "($0 and $1)", ""},
    {"Or", "($0 or $1)", ""},
    {"Not", "(not $0)", ""},
    {"Select", "select($0, $1, $2)", ""},
    {"BitwiseAnd", "bitwise_and($0, $1)"},
    {"BitwiseOr", "bitwise_or($0, $1)"},
    {"BitwiseXor", "bitwise_xor($0, $1)"},
    {"BitwiseNot", "bitwise_not($0)"},
    {"LShift", "left_shift($0, $1)"},
    {"RShift", "right_shift($0, $1)"},
};

/* The intrinsics that do not have the name of one of our scalar functions. */
static const struct node_form intrinsics[] = {
    {"if_then_else", "select($0, $1, $2)", ""},
    {"likely", "$0", ""},
    {"fabs", "abs($0)"},
    {"nearbyint", "round($0)"},
    {"pow", "power($0, $1)"},
    {"fmod", "mod($0, $1)"},
    {"fma", "($0 * $1 + $2)"},
    {"hypot", "sqrt(power($0, 2) + power($1, 2))"},
    {"exp2", "power(2, $0)"},
    {"exp10", "power(10, $0)"},
    {"log2", "(log($0) / 0.6931471805599453)"},
    {"log10", "(log($0) / 2.302585092994046)"},
    {"shift_left", "left_shift($0, $1)"},
    {"shift_right", "right_shift($0, $1)"},
    {"large_uint_imm", "(uint64($0) + left_shift(uint64($1), 32))"},
};

static void print(rx_tvm *t, rx_tvm_node *node, bool is_dim);

static const struct node_form *form_named(const struct node_form *forms, size_t count,
                                          const char *kind) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(forms[i].kind, kind) == 0)
            return &forms[i];
    return NULL;
}

/* An empty `as_dim` means the same template, and none means that a dimension cannot have it. */
static void fill(rx_tvm *t, const rx_tvm_node *node, const struct node_form *form,
                 rx_tvm_list operands, bool is_dim) {
    if (is_dim && !form->as_dim)
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "TVM's `%s` is not supported in a dimension",
                    form->kind);
    for (const char *at = is_dim && *form->as_dim ? form->as_dim : form->template; *at; at++) {
        if (*at != '$') {
            rx_text_append(&t->out, at, 1);
            continue;
        }
        size_t index = (size_t)(*++at - '0');
        if (index >= operands.count)
            rx_tvm_fail(t, node, RX_CODE_INVALID_TVM, "`%s` lacks an operand", form->kind);
        print(t, operands.items[index], is_dim);
    }
}

static void print_call(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    const rx_tvm_node *callee = rx_tvm_field(t, node, "op");
    if (!rx_tvm_is(callee, "Op"))
        rx_tvm_unsupported(t, callee, "the callee in a scalar expression");
    const char *whole = rx_tvm_string(t, callee), *dot = strchr(whole, '.');
    const char *name = dot ? dot + 1 : whole;
    rx_tvm_list args = rx_tvm_list_field(t, node, "args");
    const struct node_form *form = form_named(intrinsics, RX_COUNT_OF(intrinsics), name);
    struct node_form own = {name};
    for (int op = RX_SCALAR_ADD; !form && op < RX_SCALAR_COUNT; op++) {
        if (strcmp(rx_scalar_infos[op].name, name) == 0) {
            own.template = rx_format(t->reader.arena, "%s(%s)", name,
                                     rx_scalar_infos[op].operand_count == 1 ? "$0" : "$0, $1");
            form = &own;
        }
    }
    if (!form && args.count > 0 && rx_tvm_is(args.items[0], "StringImm"))
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED,
                    "`%s` calls the external function `%s`; send the module from before it was "
                    "lowered",
                    whole, rx_tvm_string_field(t, args.items[0], "value"));
    if (!form)
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "TVM's intrinsic `%s` is not supported", whole);
    fill(t, node, form, args, is_dim);
}

static void print_operation(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    const struct node_form *form = form_named(node_forms, RX_COUNT_OF(node_forms), node->kind);
    if (!form)
        rx_tvm_unsupported(t, node, is_dim ? "a dimension" : "a scalar expression");
    rx_tvm_node *operands[5];
    size_t count = 0;
    for (const char *const *field = RX_KEYS("a", "b", "condition", "true_value", "false_value");
         *field; field++)
        if (rx_json_get(node->data, *field))
            operands[count++] = rx_tvm_field(t, node, *field);
    fill(t, node, form, (rx_tvm_list){operands, count}, is_dim);
}

static void print_real(rx_tvm *t, const rx_tvm_node *node) {
    const rx_json *json = rx_tvm_plain(t, node, "value");
    double value;
    if (!rx_json_to_double(json, &value))
        rx_json_expected(&t->reader, json, "a number");
    if (isfinite(value))
        rx_text_append(&t->out, rx_json_text(json).data, rx_json_text(json).size);
    else
        rx_text_add(&t->out, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

/* A literal or a cast: a value inside the name of its dtype. */
static void print_typed(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    const char *dtype = rx_tvm_scalar_dtype(t, node);
    if (!dtype || (is_dim && rx_dtype_is(rx_dtype_named(dtype), RX_FLOATS)))
        rx_tvm_unsupported(t, node, is_dim ? "a dimension" : "a value without a dtype");
    bool is_bare = is_dim || (rx_tvm_is(node, "IntImm") && strcmp(dtype, "int64") == 0);
    if (!is_bare)
        rx_text_printf(&t->out, "%s(", dtype);
    if (rx_tvm_is(node, "IntImm"))
        rx_text_printf(&t->out, "%" PRId64, rx_tvm_integer(t, node));
    else if (rx_tvm_is(node, "FloatImm"))
        print_real(t, node);
    else
        print(t, rx_tvm_field(t, node, "value"), is_dim);
    rx_text_add(&t->out, is_bare ? "" : ")");
}

/* Two of TVM's own lowerings read past a buffer, for values that they then have no use for. */
static bool reads_past_by_design(rx_tvm *t, rx_tvm_node *buffer) {
    if (strstr(rx_tvm_use(t, buffer)->name, "maxpool_grad_argmax"))
        return true;
    return t->block && strcmp(t->block, "T_take") == 0 &&
           strstr(t->function->name, "slice_scatter");
}

static void print_load(rx_tvm *t, rx_tvm_node *node) {
    if (rx_tvm_optional(t, node, "predicate"))
        rx_tvm_unsupported(t, node, "a masked load");
    rx_tvm_node *buffer =
        rx_tvm_field(t, node, rx_tvm_is(node, "TensorLoad") ? "source" : "buffer");
    rx_tvm_list indices = rx_tvm_list_field(t, node, "indices");
    if (!reads_past_by_design(t, buffer)) {
        rx_tvm_print_element(t, buffer, indices);
        return;
    }
    static const struct node_form inside = {"an index", " and 0 <= $0 and $0 < $1"};
    rx_tvm_list shape = rx_tvm_list_field(t, rx_tvm_field(t, buffer, "ty"), "shape");
    rx_text_add(&t->out, "select(true");
    for (size_t axis = 0; axis < indices.count && axis < shape.count; axis++) {
        rx_tvm_node *operands[] = {indices.items[axis], shape.items[axis]};
        fill(t, node, &inside, (rx_tvm_list){operands, 2}, false);
    }
    rx_text_add(&t->out, ", ");
    rx_tvm_print_element(t, buffer, indices);
    rx_text_add(&t->out, ", 0)");
}

static void print(rx_tvm *t, rx_tvm_node *node, bool is_dim) {
    rx_tvm_enter(t, node);
    if (rx_tvm_is_variable(node)) {
        const rx_tvm_variable *variable = rx_tvm_use(t, node);
        if (variable->substitute)
            print(t, variable->substitute, is_dim);
        else if (rx_tvm_scalar_dtype(t, node))
            rx_text_add(&t->out, variable->name);
        else
            rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "`%s` is not a scalar", variable->name);
    } else if (rx_tvm_is(node, "IntImm") || rx_tvm_is(node, "FloatImm") ||
               rx_tvm_is(node, "Cast")) {
        print_typed(t, node, is_dim);
    } else if (rx_tvm_is(node, "Let")) {
        rx_tvm_use(t, rx_tvm_field(t, node, "var"))->substitute = rx_tvm_field(t, node, "value");
        print(t, rx_tvm_field(t, node, "body"), is_dim);
    } else if (rx_tvm_is(node, "Call")) {
        print_call(t, node, is_dim);
    } else if (!is_dim && (rx_tvm_is(node, "BufferLoad") || rx_tvm_is(node, "TensorLoad"))) {
        print_load(t, node);
    } else {
        print_operation(t, node, is_dim);
    }
    rx_tvm_leave(t);
}

/* The buffers that an access passes through, from the one that has memory to the one it names. */
typedef struct view_chain {
    rx_tvm_list ranges; /* that the next view covers */
    const struct view_chain *next;
} view_chain;

/* Axes are counted from the last, since a view may drop leading ones. */
static void print_index(rx_tvm *t, const view_chain *views, rx_tvm_list indices, size_t from_end) {
    for (; views && from_end <= views->ranges.count; views = views->next) {
        print(t, rx_tvm_field(t, views->ranges.items[views->ranges.count - from_end], "min"),
              false);
        rx_text_add(&t->out, " + ");
    }
    if (!views && from_end <= indices.count)
        print(t, indices.items[indices.count - from_end], false);
    else
        rx_text_add(&t->out, "0");
}

static void print_access(rx_tvm *t, rx_tvm_node *buffer, const view_chain *views,
                         rx_tvm_list indices) {
    rx_tvm_enter(t, buffer);
    const rx_tvm_variable *variable = rx_tvm_use(t, buffer);
    const rx_tvm_node *region = variable->region;
    if (region) {
        view_chain outer = {rx_tvm_list_field(t, region, "region"), views};
        const char *source = rx_tvm_is(region, "TensorRegion") ? "source" : "buffer";
        print_access(t, rx_tvm_field(t, region, source), &outer, indices);
    } else {
        rx_text_printf(&t->out, "%s[", variable->name);
        for (size_t left = views ? views->ranges.count : indices.count; left > 0; left--) {
            print_index(t, views, indices, left);
            rx_text_add(&t->out, left > 1 ? ", " : "");
        }
        rx_text_add(&t->out, "]");
    }
    rx_tvm_leave(t);
}

void rx_tvm_print_element(rx_tvm *t, rx_tvm_node *buffer, rx_tvm_list indices) {
    print_access(t, buffer, NULL, indices);
}

void rx_tvm_print_scalar(rx_tvm *t, rx_tvm_node *expression) {
    print(t, expression, false);
}

void rx_tvm_print_dim(rx_tvm *t, rx_tvm_node *expression) {
    print(t, expression, true);
}

void rx_tvm_put_dim(rx_tvm *t, rx_tvm_node *expression) {
    if (rx_tvm_is(expression, "IntImm")) {
        rx_json_put_int(&t->out, rx_tvm_integer(t, expression));
        return;
    }
    rx_json_open(&t->out, '"');
    print(t, expression, true);
    rx_json_close(&t->out, '"');
}

void rx_tvm_put_dims(rx_tvm *t, rx_tvm_list expressions) {
    rx_json_open(&t->out, '[');
    for (size_t i = 0; i < expressions.count; i++)
        rx_tvm_put_dim(t, expressions.items[i]);
    rx_json_close(&t->out, ']');
}
