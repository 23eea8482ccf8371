#include <string.h>

#include "formats/text/notation.h"

#define INDENT 2
/* More parameters than this get a line each. */
#define MOST_PARAMS_IN_LINE 3

typedef struct printer {
    rx_text *out;
    int depth;
} printer;

static void print_expression(printer *p, const rx_json *json);
static void print_block(printer *p, const rx_json *block);

static void new_line(printer *p) {
    rx_text_printf(p->out, "\n%*s", INDENT * p->depth, "");
}

static void print_list(printer *p, const rx_json *items) {
    RX_JSON_EACH (item, items) {
        rx_text_add(p->out, item->index ? ", " : "");
        print_expression(p, item);
    }
}

/* Starts `name=`, after a comma unless it is the first thing in its parentheses. */
static void print_label(rx_text *out, const char *name) {
    rx_text_printf(out, "%s%s=", out->data[out->length - 1] == '(' ? "" : ", ", name);
}

static void print_arguments(printer *p, const rx_json *call) {
    rx_text *out = p->out;
    rx_text_add(out, "(");
    print_list(p, rx_json_get(call, "args"));
    RX_JSON_EACH (attr, rx_json_get(call, "attrs")) {
        print_label(out, attr->key);
        rx_print_json(out, attr);
    }
    RX_JSON_EACH (type, rx_json_get(call, "sinfo_args")) {
        print_label(out, "sinfo");
        rx_print_struct_info(out, type);
    }
    rx_text_add(out, ")");
}

static void print_op(printer *p, const rx_json *json, const rx_json *name) {
    rx_text_add(p->out, rx_json_string(name));
    print_arguments(p, json);
}

static void print_call(printer *p, const rx_json *json, const rx_json *callee) {
    bool direct = rx_json_get(callee, "global") != NULL;
    rx_text_add(p->out, direct ? "" : "call(");
    print_expression(p, callee);
    rx_text_add(p->out, direct ? "" : ")");
    print_arguments(p, json);
}

static void print_const(printer *p, const rx_json *json, const rx_json *tensor) {
    (void)json;
    const rx_json *data = rx_json_get(tensor, "data"), *shape = rx_json_get(tensor, "shape");
    const rx_json *base64 = rx_json_get(tensor, "base64");
    rx_text_printf(p->out, "const(%s", rx_json_string(rx_json_get(tensor, "dtype")));
    rx_print_dims(p->out, shape);
    if (data || base64) {
        rx_text_add(p->out, base64 ? ", base64 " : ", ");
        rx_print_json(p->out, base64 ? base64 : shape->count ? data : rx_json_first(data));
    }
    rx_text_add(p->out, ")");
}

static void print_shape(printer *p, const rx_json *json, const rx_json *dims) {
    (void)json;
    rx_text_add(p->out, "shape");
    rx_print_dims(p->out, dims);
}

static void print_prim(printer *p, const rx_json *json, const rx_json *value) {
    const char *dtype = rx_json_string(rx_json_get(json, "dtype"));
    rx_text_add(p->out, "prim(");
    if (value->kind == RX_JSON_STRING)
        rx_text_add(p->out, rx_json_string(value));
    else
        rx_print_json(p->out, value);
    if (strcmp(dtype, "int64") != 0)
        rx_text_printf(p->out, ", %s", dtype);
    rx_text_add(p->out, ")");
}

static void print_string(printer *p, const rx_json *json, const rx_json *string) {
    (void)json;
    rx_print_json(p->out, string);
}

static void print_wrapped_string(printer *p, const rx_json *json, const rx_json *string) {
    (void)json;
    rx_text_printf(p->out, "%s(", string->key);
    rx_print_json(p->out, string);
    rx_text_add(p->out, ")");
}

static void print_global(printer *p, const rx_json *json, const rx_json *name) {
    (void)json;
    rx_text_add(p->out, "@");
    rx_print_name(p->out, rx_json_string(name));
}

static void print_var(printer *p, const rx_json *json, const rx_json *value) {
    (void)json;
    print_expression(p, value);
}

static void print_tuple(printer *p, const rx_json *json, const rx_json *fields) {
    (void)json;
    rx_text_add(p->out, "(");
    print_list(p, fields);
    rx_text_add(p->out, fields->count == 1 ? ",)" : ")");
}

static void print_get(printer *p, const rx_json *json, const rx_json *tuple) {
    print_expression(p, tuple);
    rx_text_add(p->out, "[");
    rx_print_json(p->out, rx_json_get(json, "index"));
    rx_text_add(p->out, "]");
}

/* The writer gives every cast a binding, whose struct info is the cast's. */
static void print_match_cast(printer *p, const rx_json *json, const rx_json *value) {
    (void)json;
    rx_text_add(p->out, "match_cast(");
    print_expression(p, value);
    rx_text_add(p->out, ")");
}

static void print_if(printer *p, const rx_json *json, const rx_json *condition) {
    rx_text_add(p->out, "if ");
    print_expression(p, condition);
    print_block(p, rx_json_get(json, "then"));
    rx_text_add(p->out, " else");
    print_block(p, rx_json_get(json, "else"));
}

static void print_loop(printer *p, const rx_json *json, const rx_json *body) {
    const rx_json *param = rx_json_first(rx_json_get(body, "params"));
    rx_text_add(p->out, "loop (");
    print_expression(p, param);
    RX_JSON_EACH (first, rx_json_get(json, "carried")) {
        param = rx_json_next(param);
        rx_text_add(p->out, ", ");
        print_expression(p, param);
        rx_text_add(p->out, " = ");
        print_expression(p, first);
    }
    rx_text_add(p->out, ")");
    for (const char *const *key = RX_KEYS("limit", "while"); *key; key++) {
        if (rx_json_given(json, *key)) {
            rx_text_printf(p->out, " %s ", *key);
            print_expression(p, rx_json_get(json, *key));
        }
    }
    print_block(p, body);
}

static const struct {
    const char *key;
    void (*print)(printer *p, const rx_json *json, const rx_json *member);
} forms[] = {
    {"op", print_op},
    {"call", print_call},
    {"const", print_const},
    {"shape", print_shape},
    {"prim", print_prim},
    {"string", print_string},
    {"dtype", print_wrapped_string},
    {"extern", print_wrapped_string},
    {"global", print_global},
    {"var", print_var},
    {"tuple", print_tuple},
    {"get", print_get},
    {"match_cast", print_match_cast},
    {"if", print_if},
    {"loop", print_loop},
};

static void print_expression(printer *p, const rx_json *json) {
    if (json->kind == RX_JSON_STRING) {
        rx_print_name(p->out, rx_json_string(json));
        return;
    }
    for (size_t i = 0; i < RX_COUNT_OF(forms); i++) {
        const rx_json *member = rx_json_get(json, forms[i].key);
        if (member) {
            forms[i].print(p, json, member);
            return;
        }
    }
    rx_print_json(p->out, json);
}

static void print_typed_name(rx_text *out, const rx_json *json, const char *name_key) {
    rx_print_name(out, rx_json_string(rx_json_get(json, name_key)));
    rx_text_add(out, ": ");
    rx_print_struct_info(out, rx_json_get(json, "struct_info"));
}

static void print_block(printer *p, const rx_json *block) {
    rx_text *out = p->out;
    rx_text_add(out, " {");
    p->depth++;
    RX_JSON_EACH (binding, rx_json_get(block, "body")) {
        new_line(p);
        if (rx_json_get(binding, "require")) {
            rx_text_printf(out, "require(%s)", rx_json_string(rx_json_get(binding, "require")));
            continue;
        }
        if (rx_json_get(binding, "const"))
            rx_print_name(out, rx_json_string(rx_json_get(binding, "let")));
        else
            print_typed_name(out, binding, "let");
        rx_text_add(out, " = ");
        print_expression(p, binding);
    }
    if (rx_json_get(block, "return")) {
        new_line(p);
        rx_text_add(out, "return ");
        print_expression(p, rx_json_get(block, "return"));
    }
    p->depth--;
    new_line(p);
    rx_text_add(out, "}");
}

/* The JSON of a loop-level function, with a line for each statement. */
static void print_statements(printer *p, const rx_json *statements) {
    rx_text_add(p->out, "[");
    p->depth++;
    RX_JSON_EACH (statement, statements) {
        rx_text_add(p->out, statement->index ? "," : "");
        new_line(p);
        RX_JSON_EACH (member, statement) {
            rx_text_printf(p->out, "%s\"%s\": ", member->index ? ", " : "{", member->key);
            if (rx_json_is(rx_json_first(member), RX_JSON_OBJECT))
                print_statements(p, member);
            else
                rx_print_json(p->out, member);
        }
        rx_text_add(p->out, "}");
    }
    p->depth--;
    new_line(p);
    rx_text_add(p->out, "]");
}

static void print_function(printer *p, const rx_json *function) {
    rx_text *out = p->out;
    const rx_json *params = rx_json_get(function, "params");
    bool line_each = params->count > MOST_PARAMS_IN_LINE;
    rx_text_add(out, rx_json_get(function, "pure") ? "impure fn " : "fn ");
    rx_print_name(out, function->key);
    rx_text_add(out, line_each ? "(\n    " : "(");
    RX_JSON_EACH (param, params) {
        rx_text_add(out, !param->index ? "" : line_each ? ",\n    " : ", ");
        print_typed_name(out, param, "name");
    }
    rx_text_add(out, line_each ? "\n)" : ")");
    if (rx_json_get(function, "return_struct_info")) {
        rx_text_add(out, " -> ");
        rx_print_struct_info(out, rx_json_get(function, "return_struct_info"));
    }
    if (rx_json_get(function, "gradient")) {
        rx_text_add(out, " gradient ");
        rx_print_name(out, rx_json_string(rx_json_get(function, "gradient")));
    }
    if (rx_json_get(function, "outputs")) {
        rx_text_add(out, " outputs ");
        rx_print_json(out, rx_json_get(function, "outputs"));
    }
    if (rx_json_get(function, "keys")) {
        rx_text_add(out, " keys ");
        rx_print_json(out, rx_json_get(function, "keys"));
    }
    if (rx_json_get(function, "kind")) {
        rx_text_add(out, " loops ");
        print_statements(p, rx_json_get(function, "body"));
    } else {
        print_block(p, function);
    }
    rx_text_add(out, "\n");
}

void rx_print_module(rx_text *out, rx_cpu *cpu, const rx_module *module) {
    printer p = {out};
    RX_JSON_EACH (function, rx_functions_as_json(out->arena, cpu, module)) {
        rx_text_add(out, function->index ? "\n" : "");
        print_function(&p, function);
    }
}
