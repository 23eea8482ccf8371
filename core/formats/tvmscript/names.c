/* Errors, limits and Python's names. */
#include <stdarg.h>

#include "formats/tvm/names.h"
#include "formats/tvmscript/script.h"
#include "relax/limits.h"

void rx_script_fail(rx_script *s, const rx_py *node, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = rx_vformat(s->arena, format, arguments);
    va_end(arguments);
    rx_diagnostic *error = rx_py_complain(&s->parser, node->place, code, message);
    if (s->function_name)
        error->function = rx_format(s->parser.diagnostics->arena, "%s", s->function_name);
    rx_abandon();
}

static const char *description(rx_script *s, const rx_py *node) {
    static const char *const kinds[] = {
        [RX_PY_NUMBER] = "a number",
        [RX_PY_NUMBERS] = "a long list",
        [RX_PY_STRING] = "a string",
        [RX_PY_LIST] = "a list",
        [RX_PY_DICT] = "a dictionary",
        [RX_PY_PAIR] = "a slice",
        [RX_PY_CALL] = "this call",
        [RX_PY_KEYWORD] = "a keyword argument",
        [RX_PY_INDEX] = "this subscript",
        [RX_PY_CHOICE] = "`if` in an expression",
        [RX_PY_LAMBDA] = "`lambda`",
        [RX_PY_ASSIGN] = "this assignment",
        [RX_PY_RETURN] = "`return`",
        [RX_PY_ASSERT] = "`assert`",
        [RX_PY_IF] = "`if`",
        [RX_PY_FOR] = "`for`",
        [RX_PY_WHILE] = "`while`",
        [RX_PY_CLASS] = "`class`",
        [RX_PY_DEF] = "`def`",
        [RX_PY_PARAM] = "a parameter",
    };
    if (node->kind == RX_PY_EVALUATE || node->kind == RX_PY_WITH)
        return description(s, node->kind == RX_PY_WITH ? node->left : node->right);
    bool has_name = !kinds[node->kind] || (node->kind == RX_PY_CALL && *node->text);
    return has_name ? rx_format(s->arena, "`%.80s`", node->text) : kinds[node->kind];
}

void rx_script_unread(rx_script *s, const rx_py *node, const char *role) {
    rx_script_fail(s, node, RX_CODE_UNSUPPORTED, "%s is not read as %s", description(s, node),
                   role);
}

/* A few lines whose names double could otherwise take seconds and gigabytes. */
#define LEAST_STEPS 100000
#define STEPS_FOR_A_BYTE 8
#define MOST_STEPS (4 * (size_t)RX_MAX_JSON_VALUES)

void rx_script_enter(rx_script *s, const rx_py *node) {
    if (++s->depth > RX_MAX_JSON_DEPTH)
        rx_script_fail(s, node, RX_CODE_LIMIT_EXCEEDED,
                       "the script nests past the limit of %d levels", RX_MAX_JSON_DEPTH);
    /* A name for an expression may be used many times, so each use pays for its text. */
    rx_tree_charge(&s->tree, strlen(node->text));
    size_t most = LEAST_STEPS + STEPS_FOR_A_BYTE * s->tree.document.original.size;
    most = most < MOST_STEPS ? most : MOST_STEPS;
    if (++s->steps > most)
        rx_script_fail(s, node, RX_CODE_LIMIT_EXCEEDED,
                       "with its names written out, the script has more than %zu expressions, "
                       "which is the limit for its size",
                       most);
    s->tree.place = node->place;
}

void rx_script_leave(rx_script *s) {
    s->depth--;
}

/* ---- Scopes ---- */

rx_meaning *rx_script_meaning(const rx_script *s, const rx_py *node) {
    return rx_py_is(node, RX_PY_NAME, NULL) ? rx_table_get(&s->meanings, node->text) : NULL;
}

rx_meaning *rx_script_define(rx_script *s, const char *spelling, rx_meaning_kind kind) {
    rx_meaning *meaning = RX_NEW(s->arena, rx_meaning);
    meaning->kind = kind;
    meaning->spelling = spelling;
    meaning->hidden = rx_table_get(&s->meanings, spelling);
    rx_table_set(&s->meanings, s->arena, spelling, meaning);
    RX_PUSH(s->arena, &s->defined, meaning);
    return meaning;
}

rx_meaning *rx_script_declare(rx_script *s, const rx_py *target, rx_meaning_kind kind) {
    if ((target->kind != RX_PY_NAME && target->kind != RX_PY_PARAM) || strchr(target->text, '.'))
        rx_script_unread(s, target, "the name of a variable");
    rx_meaning *meaning = rx_script_define(s, target->text, kind);
    meaning->name = rx_script_unique_name(s, target->text, s->is_prim_func);
    return meaning;
}

void rx_script_end_scope(rx_script *s, size_t scope) {
    while (s->defined.count > scope) {
        const rx_meaning *meaning = s->defined.items[--s->defined.count];
        rx_table_set(&s->meanings, s->arena, meaning->spelling, meaning->hidden);
    }
}

const char *rx_script_unique_name(rx_script *s, const char *hint, bool is_in_expressions) {
    return rx_tvm_unique_name(&s->taken_names, s->arena,
                              is_in_expressions ? rx_tvm_identifier(s->arena, hint) : hint);
}

const rx_py *rx_script_resolve(rx_script *s, const rx_py *node) {
    const rx_meaning *meaning = rx_script_meaning(s, node);
    if (!meaning || meaning->kind != RX_MEANS_EXPRESSION)
        return node;
    rx_script_enter(s, node);
    node = rx_script_resolve(s, meaning->node);
    rx_script_leave(s);
    return node;
}

/* ---- Symbols ---- */

/* A spelling gets one name for the whole function, since a signature has "n" before `n` is
 * declared. */
rx_meaning *rx_script_symbol(rx_script *s, const char *spelling) {
    rx_meaning *symbol = rx_table_get(&s->meanings, spelling);
    if (symbol && symbol->kind == RX_MEANS_SYMBOL)
        return symbol;
    const char *name = rx_table_get(&s->symbol_names, spelling);
    if (!name) {
        name = rx_script_unique_name(s, spelling, true);
        rx_table_set(&s->symbol_names, s->arena, spelling, name);
    }
    /* A tensor of the same spelling keeps it. */
    symbol = symbol ? RX_NEW(s->arena, rx_meaning) : rx_script_define(s, spelling, RX_MEANS_SYMBOL);
    symbol->name = name;
    return symbol;
}

static bool makes_symbol(const rx_py *value) {
    if (value->kind != RX_PY_CALL)
        return false;
    if (rx_is_one_of(value->text, RX_KEYS("TypeVar", "T.var", "T.Var", "T.SizeVar")))
        return true;
    return rx_dtype_in_name(value->text) &&
           (value->items.count == 0 || value->items.items[0]->kind == RX_PY_KEYWORD);
}

bool rx_script_declares_symbols(rx_script *s, const rx_py *statement) {
    if (statement->kind != RX_PY_ASSIGN || statement->right->kind == RX_PY_NAME)
        return false;
    rx_py_list values = rx_script_items(s, statement->right);
    for (size_t i = 0; i < values.count; i++)
        if (!makes_symbol(values.items[i]))
            return false;
    return values.count > 0;
}
