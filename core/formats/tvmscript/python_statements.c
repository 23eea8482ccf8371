#include "base/text.h"
#include "formats/tvmscript/python.h"

#define TAB_WIDTH 8

/* No module of TVM's has a longer name, and each use of an import copies it. */
#define LONGEST_IMPORT 128

static rx_py_list block(rx_py_parser *p, int indent);

static rx_arena *arena_of(const rx_py_parser *p) {
    return p->tree->document.arena;
}

/* From the start of a line to the next statement. */
static void find_statement(rx_py_parser *p) {
    for (; p->at < p->end; p->at += p->at < p->end) {
        size_t width = 0;
        while (p->at < p->end) {
            size_t space = rx_py_space_length(p->at, p->end);
            if (!space && *p->at != '\t')
                break;
            width += space ? 1 : TAB_WIDTH - width % TAB_WIDTH;
            p->at += space ? space : 1;
        }
        p->indent = width < INT32_MAX ? (int)width : INT32_MAX;
        if (!rx_py_at_line_end(p))
            return;
    }
    p->indent = -1;
}

static void end_line(rx_py_parser *p) {
    if (!rx_py_at_line_end(p))
        rx_py_expected(p, "the end of the line");
    find_statement(p);
}

/* ---- Statements of one line ---- */

static const char *dotted_name(rx_py_parser *p) {
    rx_text name = {.arena = arena_of(p)};
    do
        rx_text_printf(&name, "%s%s", name.length ? "." : "", rx_py_expect_word(p));
    while (rx_py_accept(p, "."));
    return rx_text_string(&name);
}

/* `package` is that of `from`, or NULL. */
static void imported_names(rx_py_parser *p, const char *package) {
    bool has_brackets = rx_py_accept(p, "(");
    p->brackets += has_brackets;
    while (!rx_py_accept(p, "*") && !rx_py_sees(p, ")")) {
        const char *name = dotted_name(p);
        const char *alias = rx_py_accept(p, "as") ? rx_py_expect_word(p) : name;
        if (package)
            name = rx_format(arena_of(p), "%.*s.%s", LONGEST_IMPORT, package, name);
        if (strlen(name) < LONGEST_IMPORT)
            rx_table_set(&p->imports, arena_of(p), alias, name);
        if (!rx_py_accept(p, ","))
            break;
    }
    if (has_brackets)
        rx_py_expect(p, ")");
    p->brackets -= has_brackets;
}

static bool accept_import(rx_py_parser *p) {
    const char *package = rx_py_accept(p, "from") ? dotted_name(p) : NULL;
    if (!package && !rx_py_sees(p, "import"))
        return false;
    rx_py_expect(p, "import");
    imported_names(p, package);
    return true;
}

/* `x += y` is `x = x + y`. */
static const rx_py *updated_value(rx_py_parser *p, const rx_py *target) {
    for (const char *const *update =
             RX_KEYS("+=", "-=", "*=", "/=", "//=", "%=", "&=", "|=", "^=", "<<=", ">>=");
         *update; update++) {
        if (!rx_py_accept(p, *update))
            continue;
        rx_py *value = rx_py_node(p, RX_PY_BINARY);
        value->text = rx_string_copy(arena_of(p), *update, strlen(*update) - 1);
        value->left = target;
        value->right = rx_py_expression(p);
        return value;
    }
    return NULL;
}

static void assignment_or_expression(rx_py_parser *p, rx_py *node) {
    node->kind = RX_PY_ASSIGN;
    node->left = rx_py_expressions(p);
    if (rx_py_accept(p, ":")) {
        node->extra = rx_py_expression(p);
        if (!rx_py_sees(p, "="))
            rx_py_expected(p, "`=`");
    }
    node->right = rx_py_accept(p, "=") ? rx_py_expressions(p) : updated_value(p, node->left);
    if (!node->right)
        *node = (rx_py){RX_PY_EVALUATE, node->place, "", .right = node->left};
}

/* NULL for one that means nothing. */
static const rx_py *simple_statement(rx_py_parser *p) {
    if (rx_py_accept(p, "pass") || accept_import(p))
        return NULL;
    for (const char *const *word = RX_KEYS("try", "raise", "del", "global", "nonlocal", "yield");
         *word; word++)
        if (rx_py_sees(p, *word))
            rx_py_reject(p, RX_CODE_UNSUPPORTED,
                         rx_format(arena_of(p), "Python's `%s` is not TVMScript", *word));
    rx_py *node = rx_py_node(p, RX_PY_JUMP);
    if (rx_py_sees(p, "break") || rx_py_sees(p, "continue")) {
        node->text = rx_py_word(p);
    } else if (rx_py_accept(p, "return")) {
        node->kind = RX_PY_RETURN;
        node->right = rx_py_at_line_end(p) ? rx_py_node(p, RX_PY_LIST) : rx_py_expressions(p);
    } else if (rx_py_accept(p, "assert")) {
        node->kind = RX_PY_ASSERT;
        node->left = rx_py_expression(p);
        node->right = rx_py_accept(p, ",") ? rx_py_expression(p) : NULL;
    } else {
        assignment_or_expression(p, node);
    }
    return node->kind == RX_PY_EVALUATE && node->right->kind == RX_PY_STRING ? NULL : node;
}

static void simple_statements(rx_py_parser *p, rx_py_list *list) {
    do {
        const rx_py *statement = simple_statement(p);
        if (statement)
            RX_PUSH(arena_of(p), list, statement);
    } while (rx_py_accept(p, ";") && !rx_py_at_line_end(p));
    end_line(p);
}

/* ---- Statements with a body ---- */

static rx_py_list body(rx_py_parser *p) {
    int outer = p->indent;
    rx_py_list list = {0};
    rx_py_expect(p, ":");
    if (!rx_py_at_line_end(p)) {
        simple_statements(p, &list);
        return list;
    }
    end_line(p);
    if (p->indent <= outer)
        rx_py_expected(p, "an indented block");
    return block(p, p->indent);
}

/* From after `if` or `elif`. */
static void branches(rx_py_parser *p, rx_py *node) {
    int indent = p->indent;
    rx_py_descend(p);
    node->kind = RX_PY_IF;
    node->left = rx_py_expression(p);
    node->body = body(p);
    if (p->indent == indent && rx_py_sees(p, "elif")) {
        rx_py *next = rx_py_node(p, RX_PY_IF);
        rx_py_expect(p, "elif");
        branches(p, next);
        RX_PUSH(arena_of(p), &node->items, next);
    } else if (p->indent == indent && rx_py_accept(p, "else")) {
        node->items = body(p);
    }
    p->depth--;
}

static void signature(rx_py_parser *p, rx_py *node) {
    rx_py_expect(p, "(");
    p->brackets++;
    while (!rx_py_sees(p, ")")) {
        rx_py *param = rx_py_node(p, RX_PY_PARAM);
        param->text = rx_py_expect_word(p);
        param->extra = rx_py_accept(p, ":") ? rx_py_expression(p) : NULL;
        RX_PUSH(arena_of(p), &node->items, param);
        if (!rx_py_accept(p, ","))
            break;
    }
    rx_py_expect(p, ")");
    p->brackets--;
    node->extra = rx_py_accept(p, "->") ? rx_py_expression(p) : NULL;
}

/* Python 3.12 lists the symbols of a function after its name. Any name can be a symbol here. */
static void skip_type_parameters(rx_py_parser *p) {
    if (rx_py_sees(p, "["))
        rx_py_expression(p);
}

static void definition(rx_py_parser *p, rx_py *node) {
    if (rx_py_accept(p, "@")) {
        node->left = rx_py_expression(p);
        end_line(p);
        node->place = rx_py_node(p, RX_PY_DEF)->place;
    }
    node->kind = rx_py_accept(p, "class") ? RX_PY_CLASS : RX_PY_DEF;
    if (node->kind == RX_PY_DEF)
        rx_py_expect(p, "def");
    node->text = rx_py_expect_word(p);
    skip_type_parameters(p);
    if (node->kind == RX_PY_DEF || rx_py_sees(p, "("))
        signature(p, node);
}

/* From after its keyword, if it has a body. */
static void heading(rx_py_parser *p, rx_py *node) {
    if (rx_py_accept(p, "for")) {
        node->kind = RX_PY_FOR;
        node->left = rx_py_expressions(p);
        rx_py_expect(p, "in");
        node->right = rx_py_expression(p);
    } else if (rx_py_sees(p, "while") || rx_py_sees(p, "with")) {
        node->kind = strcmp(rx_py_word(p), "with") == 0 ? RX_PY_WITH : RX_PY_WHILE;
        node->left = rx_py_expression(p);
        node->right = rx_py_accept(p, "as") ? rx_py_expressions(p) : NULL;
    } else {
        definition(p, node);
    }
}

static bool starts_compound(rx_py_parser *p) {
    for (const char *const *word = RX_KEYS("if", "for", "while", "with", "def", "class", "@");
         *word; word++)
        if (rx_py_sees(p, *word))
            return true;
    return false;
}

static const rx_py *compound_statement(rx_py_parser *p) {
    rx_py *node = rx_py_node(p, RX_PY_IF);
    if (rx_py_accept(p, "if")) {
        branches(p, node);
    } else {
        heading(p, node);
        node->body = body(p);
    }
    return node;
}

static rx_py_list block(rx_py_parser *p, int indent) {
    rx_py_list list = {0};
    rx_py_descend(p);
    while (p->indent == indent) {
        if (starts_compound(p)) {
            const rx_py *statement = compound_statement(p);
            RX_PUSH(arena_of(p), &list, statement);
        } else {
            simple_statements(p, &list);
        }
    }
    if (p->indent > indent)
        rx_py_reject(p, RX_CODE_INVALID_SYNTAX, "this line is indented like no block before it");
    p->depth--;
    return list;
}

/* A script that was cut from a larger file may be indented as a whole. */
rx_py_list rx_py_parse_file(rx_py_parser *p) {
    rx_py_list all = {0};
    for (find_statement(p); p->indent >= 0;) {
        rx_py_list list = block(p, p->indent);
        for (size_t i = 0; i < list.count; i++)
            RX_PUSH(arena_of(p), &all, list.items[i]);
    }
    return all;
}
