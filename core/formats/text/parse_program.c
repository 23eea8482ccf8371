#include <string.h>

#include "formats/text/translator.h"

typedef rx_json *parse_part(rx_translator *t);

static rx_json *parse_expression(rx_translator *t);
static void parse_block(rx_translator *t, rx_json *block);

/* ---- Calls ---- */

/* An argument that goes on with arithmetic is a dimension, as in reshape(x, [n * 2, -1]). */
static rx_json *parse_argument(rx_translator *t) {
    const char *start = t->at;
    rx_json *expression = parse_expression(t);
    if (!rx_peek(t) || !strchr("+-*/%", rx_peek(t)))
        return expression;
    t->at = start;
    return rx_parse_item(t);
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

/* Arguments, then attributes, then struct info. Returns `call`. */
static rx_json *parse_arguments(rx_translator *t, rx_json *call) {
    rx_expect(t, "(");
    bool more = rx_has_item(t, ")", true);
    rx_json *args = rx_tree_set(call, "args", rx_tree_array(t->tree));
    for (; more && !peek_label(t).length; more = rx_has_item(t, ")", false))
        rx_tree_add(args, parse_argument(t));

    if (more && !is_sinfo(peek_label(t))) {
        rx_json *attrs = rx_tree_set(call, "attrs", rx_tree_object(t->tree));
        for (; more && peek_label(t).length && !is_sinfo(peek_label(t));
             more = rx_has_item(t, ")", false)) {
            const rx_json *name = rx_parse_name(t);
            rx_expect(t, "=");
            rx_tree_set_named(attrs, name, rx_parse_data(t));
        }
    }
    rx_json *types = more ? rx_tree_set(call, "sinfo_args", rx_tree_array(t->tree)) : NULL;
    for (; more; more = rx_has_item(t, ")", false)) {
        if (!rx_accept_word(t, "sinfo"))
            rx_unexpected(t, "arguments, then attributes as name=value, then sinfo=STRUCT_INFO");
        rx_expect(t, "=");
        rx_tree_add(types, rx_parse_type(t));
    }
    return call;
}

/* ---- Forms that start with a keyword. Each sets the members of `form`. ---- */

static rx_json *parse_enclosed(rx_translator *t, parse_part *parse) {
    rx_expect(t, "(");
    rx_json *value = parse(t);
    rx_expect(t, ")");
    return value;
}

static void parse_const(rx_translator *t, rx_json *form) {
    rx_expect(t, "(");
    rx_json *tensor = rx_tree_set(form, "const", rx_tree_object(t->tree));
    rx_tree_set(tensor, "dtype", rx_parse_name(t));
    rx_tree_set(tensor, "shape", rx_parse_dims(t));
    if (rx_accept(t, ",")) {
        const char *key = rx_accept_word(t, "base64") ? "base64" : "data";
        rx_tree_set(tensor, key, rx_parse_data(t));
    } else {
        rx_tree_set(tensor, "absent", rx_tree_bool(t->tree, true));
    }
    rx_expect(t, ")");
}

static void parse_shape(rx_translator *t, rx_json *form) {
    rx_tree_set(form, "shape", rx_parse_dims(t));
}

static void parse_prim(rx_translator *t, rx_json *form) {
    rx_expect(t, "(");
    rx_tree_set(form, "prim", rx_parse_item(t));
    if (rx_accept(t, ","))
        rx_tree_set(form, "dtype", rx_parse_name(t));
    rx_expect(t, ")");
}

static void parse_dtype(rx_translator *t, rx_json *form) {
    rx_tree_set(form, "dtype", parse_enclosed(t, rx_parse_data));
}

static void parse_extern(rx_translator *t, rx_json *form) {
    rx_tree_set(form, "extern", parse_enclosed(t, rx_parse_data));
}

static void parse_call(rx_translator *t, rx_json *form) {
    rx_tree_set(form, "call", parse_enclosed(t, parse_expression));
    parse_arguments(t, form);
}

/* Its struct info is a second argument, or that of its binding. */
static void parse_match_cast(rx_translator *t, rx_json *form) {
    rx_expect(t, "(");
    rx_tree_set(form, "match_cast", parse_expression(t));
    if (rx_accept(t, ","))
        rx_tree_set(form, "struct_info", rx_parse_type(t));
    rx_expect(t, ")");
}

static rx_json *parse_branch(rx_translator *t) {
    rx_mark(t);
    rx_json *block = rx_tree_object(t->tree);
    parse_block(t, block);
    return block;
}

static void parse_if(rx_translator *t, rx_json *form) {
    rx_tree_set(form, "if", parse_expression(t));
    rx_tree_set(form, "then", parse_branch(t));
    if (!rx_accept_word(t, "else"))
        rx_unexpected(t, "`else`");
    rx_tree_set(form, "else", parse_branch(t));
}

/* loop (i, total = x) limit n while c { ... } */
static void parse_loop(rx_translator *t, rx_json *form) {
    rx_expect(t, "(");
    rx_json *carried = rx_tree_set(form, "carried", rx_tree_array(t->tree));
    rx_json *params = rx_tree_array(t->tree);
    for (bool first = true; rx_has_item(t, ")", first); first = false) {
        rx_tree_add(params, rx_parse_name(t));
        if (!first) {
            rx_expect(t, "=");
            rx_tree_add(carried, parse_expression(t));
        }
    }
    if (rx_accept_word(t, "limit"))
        rx_tree_set(form, "limit", parse_expression(t));
    if (rx_accept_word(t, "while"))
        rx_tree_set(form, "while", parse_expression(t));
    parse_block(t, rx_tree_set(form, "loop", rx_tree_wrap("params", params)));
}

static const struct {
    const char *keyword;
    void (*parse)(rx_translator *t, rx_json *form);
} forms[] = {
    {"const", parse_const}, {"shape", parse_shape},   {"prim", parse_prim},
    {"dtype", parse_dtype}, {"extern", parse_extern}, {"call", parse_call},
    {"if", parse_if},       {"loop", parse_loop},     {"match_cast", parse_match_cast},
};

/* ---- Expressions ---- */

static rx_json *parse_global(rx_translator *t) {
    rx_json *global = rx_tree_object(t->tree);
    rx_tree_set(global, "global", rx_parse_name(t));
    return rx_peek(t) == '(' ? parse_arguments(t, rx_tree_wrap("call", global)) : global;
}

/* Parentheses only group, unless they are empty or hold a comma. */
static rx_json *parse_parentheses(rx_translator *t) {
    rx_json *first = rx_peek(t) == ')' ? NULL : parse_argument(t);
    if (first && rx_accept(t, ")"))
        return first;
    if (first)
        t->tree->place = first->start;
    rx_json *fields = rx_tree_array(t->tree);
    rx_tree_add(fields, first);
    while (rx_has_item(t, ")", false))
        rx_tree_add(fields, parse_argument(t));
    return rx_tree_wrap("tuple", fields);
}

static rx_json *parse_brackets(rx_translator *t) {
    rx_json *array = rx_parse_bulk(t);
    if (array)
        return array;
    array = rx_tree_array(t->tree);
    rx_expect(t, "[");
    for (bool first = true; rx_has_item(t, "]", first); first = false)
        rx_tree_add(array, parse_argument(t));
    return array;
}

static rx_json *parse_word(rx_translator *t, rx_span word) {
    for (size_t i = 0; i < RX_COUNT_OF(forms); i++) {
        if (rx_accept_word(t, forms[i].keyword)) {
            rx_json *form = rx_tree_object(t->tree);
            forms[i].parse(t, form);
            return form;
        }
    }
    if (word.length == strlen("return") && memcmp(word.start, "return", word.length) == 0)
        rx_unexpected(t, "an expression");
    rx_json *value = rx_parse_data(t);
    return rx_peek(t) == '(' ? parse_arguments(t, rx_tree_wrap("op", value)) : value;
}

static rx_json *parse_primary(rx_translator *t) {
    char first = rx_peek(t);
    if (rx_accept(t, "@"))
        return parse_global(t);
    if (rx_accept(t, "("))
        return parse_parentheses(t);
    if (first == '[')
        return parse_brackets(t);
    if (first == '"' || first == '\'')
        return rx_tree_wrap("string", rx_parse_quoted(t));
    if (first == '`')
        return rx_parse_name(t);
    if (rx_starts_word(first))
        return parse_word(t, rx_peek_word(t));
    if (first == '-' || (first >= '0' && first <= '9'))
        return rx_parse_data(t);
    rx_unexpected(t, "an expression");
}

static rx_json *parse_expression(rx_translator *t) {
    int depth = t->depth;
    rx_enter_nesting(t);
    rx_mark(t);
    rx_json *expression = parse_primary(t);
    while (rx_accept(t, "[")) {
        rx_enter_nesting(t);
        expression = rx_tree_wrap("get", expression);
        rx_tree_set(expression, "index", rx_parse_data(t));
        rx_expect(t, "]");
    }
    t->depth = depth;
    return expression;
}

/* ---- Statements and functions ---- */

static rx_json *parse_statement(rx_translator *t) {
    rx_mark(t);
    rx_json *statement = rx_tree_object(t->tree);
    if (rx_accept_word(t, "require")) {
        rx_tree_set(statement, "require", parse_enclosed(t, rx_parse_item));
        return statement;
    }
    if (!rx_starts_word(rx_peek(t)) && rx_peek(t) != '`')
        rx_unexpected(t, "a binding such as `y = nn.relu(x)`, or `return`");
    rx_tree_set(statement, "let", rx_parse_name(t));
    if (rx_accept(t, ":"))
        rx_tree_set(statement, "struct_info", rx_parse_type(t));
    rx_expect(t, "=");
    rx_tree_bind(statement, parse_expression(t));
    return statement;
}

/* Sets the members `body` and `return`. */
static void parse_block(rx_translator *t, rx_json *block) {
    rx_expect(t, "{");
    rx_json *body = rx_tree_set(block, "body", rx_tree_array(t->tree));
    while (!rx_accept_word(t, "return")) {
        rx_tree_add(body, parse_statement(t));
        rx_accept(t, ";");
    }
    rx_tree_set(block, "return", parse_expression(t));
    rx_accept(t, ";");
    rx_expect(t, "}");
}

static rx_json *parse_params(rx_translator *t) {
    rx_expect(t, "(");
    rx_json *params = rx_tree_array(t->tree);
    for (bool first = true; rx_has_item(t, ")", first); first = false) {
        rx_json *param = rx_tree_add(params, rx_tree_wrap("name", rx_parse_name(t)));
        rx_expect(t, ":");
        rx_tree_set(param, "struct_info", rx_parse_type(t));
    }
    return params;
}

static void parse_function(rx_translator *t, rx_json *functions) {
    bool impure = rx_accept_word(t, "impure");
    if (!rx_accept_word(t, "fn"))
        rx_unexpected(t, "a function, which starts with `fn`");
    const rx_json *name = rx_parse_name(t);
    rx_json *function = rx_tree_set_named(functions, name, rx_tree_object(t->tree));
    if (impure)
        rx_tree_set(function, "pure", rx_tree_bool(t->tree, false));
    rx_tree_set(function, "params", parse_params(t));
    if (rx_accept(t, "->"))
        rx_tree_set(function, "return_struct_info", rx_parse_type(t));
    if (rx_accept_word(t, "gradient"))
        rx_tree_set(function, "gradient", rx_parse_name(t));
    if (rx_accept_word(t, "outputs"))
        rx_tree_set(function, "outputs", rx_parse_data(t));
    if (rx_accept_word(t, "keys"))
        rx_tree_set(function, "keys", rx_parse_data(t));
    if (rx_accept_word(t, "loops")) {
        rx_tree_set_string(function, "kind", "loops");
        rx_tree_set(function, "body", rx_parse_data(t));
    } else {
        parse_block(t, function);
    }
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
                       .tree = RX_NEW(arena, rx_tree),
                       .diagnostics = diagnostics,
                       .bulk_from = text.data};
    *t.tree = rx_tree_for(arena, text);
    rx_mark(&t);
    rx_json *functions = rx_tree_object(t.tree);
    do
        parse_function(&t, functions);
    while (!is_finished(&t));
    return rx_tree_finish(rx_tree_wrap("functions", functions), diagnostics);
}
