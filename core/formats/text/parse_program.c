#include <string.h>

#include "formats/text/translator.h"

static void translate_expression(rx_translator *t);
static void translate_block(rx_translator *t);

static void translate_member(rx_translator *t, const char *key,
                             void (*translate)(rx_translator *)) {
    rx_json_key(&t->out, key);
    translate(t);
}

/* ---- Calls ---- */

/* An argument that goes on with arithmetic is a dimension, as in reshape(x, [n * 2, -1]). */
static void translate_argument(rx_translator *t) {
    rx_mark(t);
    rx_translator before = *t;
    translate_expression(t);
    if (!rx_peek(t) || !strchr("+-*/%", rx_peek(t)))
        return;
    t->at = before.at;
    t->out.length = before.out.length;
    t->marks.count = before.marks.count;
    rx_translate_item(t);
}

/* The name of `name=value`, if that is next. */
static rx_span peek_label(rx_translator *t) {
    rx_span word = rx_peek_word(t);
    t->at += word.length;
    bool is_label = rx_peek(t) == '=';
    t->at = word.start;
    return is_label ? word : (rx_span){0};
}

static bool is_sinfo(rx_span label) {
    return label.length == strlen("sinfo") && memcmp(label.start, "sinfo", label.length) == 0;
}

/* Arguments, then attributes, then struct info. */
static void translate_arguments(rx_translator *t) {
    rx_text *out = &t->out;
    rx_expect(t, "(");
    bool more = rx_has_item(t, ")", true);
    rx_json_open_member(out, "args", '[');
    for (; more && !peek_label(t).length; more = rx_has_item(t, ")", false))
        translate_argument(t);
    rx_json_close(out, ']');

    if (more && !is_sinfo(peek_label(t))) {
        rx_json_open_member(out, "attrs", '{');
        for (; more && peek_label(t).length && !is_sinfo(peek_label(t));
             more = rx_has_item(t, ")", false)) {
            rx_translate_name(t);
            rx_expect(t, "=");
            rx_text_add(out, ":");
            rx_translate_data(t);
        }
        rx_json_close(out, '}');
    }
    if (!more)
        return;
    rx_json_open_member(out, "sinfo_args", '[');
    for (; more; more = rx_has_item(t, ")", false)) {
        if (!rx_accept_word(t, "sinfo"))
            rx_unexpected(t, "arguments, then attributes as name=value, then sinfo=STRUCT_INFO");
        rx_expect(t, "=");
        rx_translate_type(t);
    }
    rx_json_close(out, ']');
}

/* ---- Forms that start with a keyword. Each writes the members of its object. ---- */

static void translate_const(rx_translator *t) {
    rx_expect(t, "(");
    rx_json_open_member(&t->out, "const", '{');
    translate_member(t, "dtype", rx_translate_name);
    translate_member(t, "shape", rx_translate_dims);
    if (!rx_accept(t, ","))
        rx_json_bool_member(&t->out, "absent", true);
    else
        translate_member(t, rx_accept_word(t, "base64") ? "base64" : "data", rx_translate_data);
    rx_json_close(&t->out, '}');
    rx_expect(t, ")");
}

static void translate_shape(rx_translator *t) {
    translate_member(t, "shape", rx_translate_dims);
}

static void translate_prim(rx_translator *t) {
    rx_expect(t, "(");
    translate_member(t, "prim", rx_translate_item);
    if (rx_accept(t, ","))
        translate_member(t, "dtype", rx_translate_name);
    rx_expect(t, ")");
}

static void translate_enclosed(rx_translator *t, const char *key,
                               void (*translate)(rx_translator *)) {
    rx_expect(t, "(");
    translate_member(t, key, translate);
    rx_expect(t, ")");
}

static void translate_dtype(rx_translator *t) {
    translate_enclosed(t, "dtype", rx_translate_data);
}

static void translate_extern(rx_translator *t) {
    translate_enclosed(t, "extern", rx_translate_data);
}

static void translate_call(rx_translator *t) {
    translate_enclosed(t, "call", translate_expression);
    translate_arguments(t);
}

/* Its struct info is a second argument, or that of its binding. */
static void translate_match_cast(rx_translator *t) {
    rx_expect(t, "(");
    translate_member(t, "match_cast", translate_expression);
    if (rx_accept(t, ","))
        translate_member(t, "struct_info", rx_translate_type);
    rx_expect(t, ")");
}

static void translate_branch(rx_translator *t) {
    rx_mark(t);
    rx_json_open(&t->out, '{');
    translate_block(t);
    rx_json_close(&t->out, '}');
}

static void translate_if(rx_translator *t) {
    translate_member(t, "if", translate_expression);
    translate_member(t, "then", translate_branch);
    if (!rx_accept_word(t, "else"))
        rx_unexpected(t, "`else`");
    translate_member(t, "else", translate_branch);
}

/* loop (i, total = x) limit n while c { ... } */
static void translate_loop(rx_translator *t) {
    RX_VECTOR(const char *) names = {0};
    rx_expect(t, "(");
    rx_json_open_member(&t->out, "carried", '[');
    for (bool first = true; rx_has_item(t, ")", first); first = false) {
        /* The names belong to the body, so they are only passed over here. */
        rx_translator before = *t;
        rx_translate_name(t);
        RX_PUSH(t->out.arena, &names, before.at);
        t->out.length = before.out.length;
        t->marks.count = before.marks.count;
        if (!first) {
            rx_expect(t, "=");
            translate_expression(t);
        }
    }
    rx_json_close(&t->out, ']');
    if (rx_accept_word(t, "limit"))
        translate_member(t, "limit", translate_expression);
    if (rx_accept_word(t, "while"))
        translate_member(t, "while", translate_expression);

    const char *body = t->at;
    rx_json_open_member(&t->out, "loop", '{');
    rx_json_open_member(&t->out, "params", '[');
    for (size_t i = 0; i < names.count; i++) {
        t->at = names.items[i];
        rx_translate_name(t);
    }
    rx_json_close(&t->out, ']');
    t->at = body;
    translate_block(t);
    rx_json_close(&t->out, '}');
}

static const struct {
    const char *keyword;
    void (*translate)(rx_translator *t);
} forms[] = {
    {"const", translate_const}, {"shape", translate_shape},   {"prim", translate_prim},
    {"dtype", translate_dtype}, {"extern", translate_extern}, {"call", translate_call},
    {"if", translate_if},       {"loop", translate_loop},     {"match_cast", translate_match_cast},
};

/* ---- Expressions ---- */

static void translate_global(rx_translator *t) {
    size_t start = t->out.length;
    rx_json_open(&t->out, '{');
    translate_member(t, "global", rx_translate_name);
    if (rx_peek(t) == '(') {
        rx_insert(t, start, "{\"call\":");
        rx_json_close(&t->out, '}');
        translate_arguments(t);
    }
    rx_json_close(&t->out, '}');
}

/* Parentheses only group, unless they are empty or hold a comma. */
static void translate_parentheses(rx_translator *t) {
    size_t start = t->out.length;
    if (rx_peek(t) != ')') {
        translate_argument(t);
        if (rx_accept(t, ")"))
            return;
    }
    rx_insert(t, start, "{\"tuple\":[");
    while (rx_has_item(t, ")", false))
        translate_argument(t);
    rx_text_add(&t->out, "]}");
}

static void translate_word(rx_translator *t, rx_span word) {
    for (size_t i = 0; i < RX_COUNT_OF(forms); i++) {
        if (rx_accept_word(t, forms[i].keyword)) {
            rx_json_open(&t->out, '{');
            forms[i].translate(t);
            rx_json_close(&t->out, '}');
            return;
        }
    }
    if (word.length == strlen("return") && memcmp(word.start, "return", word.length) == 0)
        rx_unexpected(t, "an expression");
    size_t start = t->out.length;
    rx_translate_data(t);
    if (rx_peek(t) == '(') {
        rx_insert(t, start, "{\"op\":");
        translate_arguments(t);
        rx_json_close(&t->out, '}');
    }
}

static void translate_primary(rx_translator *t) {
    char first = rx_peek(t);
    if (rx_accept(t, "@")) {
        translate_global(t);
    } else if (rx_accept(t, "(")) {
        translate_parentheses(t);
    } else if (rx_accept(t, "[")) {
        rx_json_open(&t->out, '[');
        for (bool is_first = true; rx_has_item(t, "]", is_first); is_first = false)
            translate_argument(t);
        rx_json_close(&t->out, ']');
    } else if (first == '"' || first == '\'') {
        rx_json_open(&t->out, '{');
        translate_member(t, "string", rx_translate_quoted);
        rx_json_close(&t->out, '}');
    } else if (first == '`') {
        rx_translate_name(t);
    } else if (rx_starts_word(first)) {
        translate_word(t, rx_peek_word(t));
    } else if (first == '-' || (first >= '0' && first <= '9')) {
        rx_translate_data(t);
    } else {
        rx_unexpected(t, "an expression");
    }
}

static void translate_expression(rx_translator *t) {
    int depth = t->depth;
    rx_enter_nesting(t);
    rx_mark(t);
    size_t start = t->out.length;
    translate_primary(t);
    while (rx_accept(t, "[")) {
        rx_enter_nesting(t);
        rx_insert(t, start, "{\"get\":");
        translate_member(t, "index", rx_translate_data);
        rx_json_close(&t->out, '}');
        rx_expect(t, "]");
    }
    t->depth = depth;
}

/* ---- Statements and functions ---- */

static void translate_statement(rx_translator *t) {
    rx_text *out = &t->out;
    rx_mark(t);
    rx_json_open(out, '{');
    if (rx_accept_word(t, "require")) {
        translate_enclosed(t, "require", rx_translate_item);
        rx_json_close(out, '}');
        return;
    }
    if (!rx_starts_word(rx_peek(t)) && rx_peek(t) != '`')
        rx_unexpected(t, "a binding such as `y = nn.relu(x)`, or `return`");
    translate_member(t, "let", rx_translate_name);
    if (rx_accept(t, ":"))
        translate_member(t, "struct_info", rx_translate_type);
    rx_expect(t, "=");
    rx_text_add(out, ",");
    size_t start = out->length;
    translate_expression(t);
    /* The members of an object become the binding's own. */
    if (out->data[start] == '{') {
        out->data[start] = ' ';
    } else {
        rx_insert(t, start, "\"var\":");
        rx_json_close(out, '}');
    }
}

/* Writes the members `body` and `return`. */
static void translate_block(rx_translator *t) {
    rx_expect(t, "{");
    rx_json_open_member(&t->out, "body", '[');
    while (!rx_accept_word(t, "return")) {
        translate_statement(t);
        rx_accept(t, ";");
    }
    rx_json_close(&t->out, ']');
    translate_member(t, "return", translate_expression);
    rx_accept(t, ";");
    rx_expect(t, "}");
}

static void translate_params(rx_translator *t) {
    rx_expect(t, "(");
    rx_json_open(&t->out, '[');
    for (bool first = true; rx_has_item(t, ")", first); first = false) {
        rx_mark(t);
        rx_json_open(&t->out, '{');
        translate_member(t, "name", rx_translate_name);
        rx_expect(t, ":");
        translate_member(t, "struct_info", rx_translate_type);
        rx_json_close(&t->out, '}');
    }
    rx_json_close(&t->out, ']');
}

static void translate_function(rx_translator *t) {
    bool impure = rx_accept_word(t, "impure");
    if (!rx_accept_word(t, "fn"))
        rx_unexpected(t, "a function, which starts with `fn`");
    rx_translate_name(t);
    rx_text_add(&t->out, ":{");
    if (impure)
        rx_json_bool_member(&t->out, "pure", false);
    translate_member(t, "params", translate_params);
    if (rx_accept(t, "->"))
        translate_member(t, "return_struct_info", rx_translate_type);
    if (rx_accept_word(t, "gradient"))
        translate_member(t, "gradient", rx_translate_name);
    if (rx_accept_word(t, "outputs"))
        translate_member(t, "outputs", rx_translate_data);
    if (rx_accept_word(t, "loops")) {
        rx_json_string_member(&t->out, "kind", "loops");
        translate_member(t, "body", rx_translate_data);
    } else {
        translate_block(t);
    }
    rx_json_close(&t->out, '}');
}

/* A reply has its warnings and notes after the program, and can be posted back as it is. */
static bool is_finished(rx_translator *t) {
    return rx_accept(t, "warning[") || rx_accept(t, "note[") || t->at == t->end;
}

bool rx_looks_like_program(rx_bytes text) {
    rx_translator t = {text.data, (const char *)text.data + text.size};
    return rx_accept_word(&t, "fn") || rx_accept_word(&t, "impure");
}

const rx_json *rx_translate_program(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics) {
    rx_translator t = {.at = text.data,
                       .end = (const char *)text.data + text.size,
                       .document = rx_json_document_new(arena, text),
                       .diagnostics = diagnostics,
                       .out = {.arena = arena}};
    rx_mark(&t);
    rx_text_add(&t.out, "{\"functions\":{");
    do
        translate_function(&t);
    while (!is_finished(&t));
    rx_text_add(&t.out, "}}");
    t.document->marks = t.marks.items;
    t.document->mark_count = t.marks.count;
    return rx_json_parse_as(t.document, (rx_bytes){t.out.data, t.out.length}, diagnostics);
}
