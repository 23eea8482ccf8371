/* The file: what stands around the functions, and the module that they make. */
#include <ctype.h>

#include "formats/tvm/tvm.h"
#include "formats/tvmscript/script.h"
#include "formats/tvmscript/tvmscript.h"
#include "relax/limits.h"

typedef struct file_reader {
    rx_script *s;
    rx_py_list definitions;
    const rx_py *module; /* the class */
    const rx_py *current;
} file_reader;

bool rx_looks_like_tvmscript(rx_bytes text) {
    rx_py_parser p = {.at = text.data, .end = (const char *)text.data + text.size, .brackets = 1};
    rx_py_skip_blanks(&p);
    if (p.at == p.end || !*p.at || !(isalpha((unsigned char)*p.at) || strchr("@_\"'", *p.at)))
        return false;
    /* A JSON string that holds a script has its line breaks escaped. */
    size_t size = (size_t)(p.end - p.at);
    if (*p.at == '"' && (size < 2 || p.at[1] != '"'))
        return false;
    return memmem(p.at, size, "def ", strlen("def ")) ||
           memmem(p.at, size, "def\u00a0", strlen("def\u00a0")) ||
           memmem(p.at, size, "def\t", strlen("def\t"));
}

/* ---- Around the functions ---- */

static void declare_global(file_reader *r, const char *name, const rx_py *definition) {
    if (rx_table_get(&r->s->globals, name))
        rx_script_fail(r->s, definition, RX_CODE_INVALID_MODULE, "`%.80s` is defined twice", name);
    rx_table_set(&r->s->globals, r->s->arena, name, definition);
}

static void take_function(file_reader *r, const rx_py *definition) {
    if (!rx_is_one_of(rx_py_head(definition->left), RX_KEYS("R.function", "T.prim_func")))
        rx_script_fail(r->s, definition, RX_CODE_UNSUPPORTED,
                       "`%.80s` needs `@R.function` or `@T.prim_func`; plain Python is never run",
                       definition->text);
    declare_global(r, definition->text, definition);
    RX_PUSH(r->s->arena, &r->definitions, definition);
}

static void take_member(file_reader *r, const rx_py *node) {
    const rx_py *call = rx_py_is(node->right, RX_PY_CALL, NULL) ? node->right : NULL;
    const char *head = rx_py_head(call);
    if (node->kind == RX_PY_DEF) {
        take_function(r, node);
    } else if (node->kind == RX_PY_ASSIGN && strcmp(head, "R.ExternFunc") == 0) {
        declare_global(r, node->left->text, node);
    } else if (strcmp(head, "I.module_global_infos") == 0) {
        if (call->items.count == 1 && call->items.items[0]->kind == RX_PY_DICT)
            r->s->global_infos = call->items.items[0];
    } else if (strcmp(head, "I.module_attrs") != 0 && !rx_script_declares_symbols(r->s, node)) {
        rx_script_unread(r->s, node, "a member of a module");
    }
}

static void take_module(file_reader *r, const rx_py *node) {
    if (strcmp(rx_py_head(node->left), "I.ir_module") != 0)
        rx_script_fail(r->s, node, RX_CODE_UNSUPPORTED, "a class needs `@I.ir_module`");
    if (r->module)
        rx_script_fail(r->s, node, RX_CODE_INVALID_MODULE,
                       "the script has two modules, `%.80s` and `%.80s`; send one of them",
                       r->module->text, node->text);
    r->module = node;
    rx_script_define(r->s, node->text, RX_MEANS_MODULE);
    for (size_t i = 0; i < node->body.count; i++)
        take_member(r, node->body.items[i]);
}

static void take_metadata(rx_script *s, const rx_py *call) {
    const rx_py *json;
    rx_script_arguments(s, call, RX_KEYS("json_str"), 1, &json);
    const char *text = rx_script_string(s, json);
    rx_bytes bytes = {text, strlen(text)};
    /* Lines of that document would be taken for lines of the script. */
    rx_json_document *document = rx_json_document_new(s->arena, bytes);
    document->original = (rx_bytes){0};
    rx_diagnostics *diagnostics = s->parser.diagnostics;
    s->metadata =
        rx_tvm_open_metadata(s->arena, rx_json_parse_as(document, bytes, diagnostics), diagnostics);
}

/* A name for a number, a shape or a type, as in `N = 128`. */
static void take_assignment(rx_script *s, const rx_py *node) {
    if (rx_script_declares_symbols(s, node))
        return;
    const rx_py *value = node->right;
    if (rx_py_is(node->left, RX_PY_NAME, "metadata") &&
        rx_py_is(value, RX_PY_CALL, "I.load_json")) {
        take_metadata(s, value);
        return;
    }
    bool is_foreign_call = value->kind == RX_PY_CALL && strncmp(value->text, "R.", 2) != 0 &&
                           strncmp(value->text, "T.", 2) != 0 && !rx_script_literal(s, value);
    if (is_foreign_call)
        rx_script_unread(s, value, "a part of the module; Python is never run");
    rx_py_list targets = rx_script_items(s, node->left);
    rx_py_list values =
        node->left->kind == RX_PY_LIST ? rx_script_items(s, value) : (rx_py_list){&value, 1};
    for (size_t i = 0; i < targets.count; i++) {
        const rx_py *target = targets.items[i];
        if (target->kind != RX_PY_NAME || targets.count != values.count ||
            rx_script_meaning(s, target) || rx_script_meaning(s, node->left))
            rx_script_fail(s, node, RX_CODE_UNSUPPORTED,
                           "outside a function, only a new name can be assigned");
        rx_script_define(s, target->text, RX_MEANS_EXPRESSION)->node = values.items[i];
    }
}

static bool only_shows(const rx_py *node) {
    const char *head = node->kind == RX_PY_EVALUATE ? rx_py_head(node->right) : "";
    const char *method = strrchr(head, '.');
    return strcmp(head, "print") == 0 || (method && strcmp(method, ".show") == 0);
}

static void take_statement(file_reader *r, const rx_py *node) {
    if (node->kind == RX_PY_CLASS)
        take_module(r, node);
    else if (node->kind == RX_PY_DEF)
        take_function(r, node);
    else if (node->kind == RX_PY_ASSIGN)
        take_assignment(r->s, node);
    else if (!only_shows(node))
        rx_script_unread(r->s, node, "a part of the module; Python is never run");
}

/* ---- Functions ---- */

static void add_function(void *argument) {
    const file_reader *r = argument;
    r->s->tree.place = r->current->place;
    if (r->s->is_prim_func)
        rx_script_prim_func(r->s, r->current);
    else
        rx_script_relax_function(r->s, r->current);
}

static bool try_function(file_reader *r, const rx_py *definition) {
    rx_script *s = r->s;
    size_t scope = s->defined.count;
    r->current = definition;
    s->function_name = definition->text;
    s->is_prim_func = strcmp(rx_py_head(definition->left), "T.prim_func") == 0;
    s->depth = s->parser.depth = 0;
    s->inner_function_count = 0;
    s->distrusts_annotations = false;
    s->taken_names = s->symbol_names = (rx_table){0};
    bool sound = rx_attempt(s->parser.diagnostics, &(rx_origin){.function = definition->text},
                            add_function, r);
    rx_script_end_scope(s, scope);
    return sound;
}

const rx_json *rx_translate_tvmscript(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics) {
    rx_script *s = RX_NEW(arena, rx_script);
    s->arena = arena;
    s->tree = rx_tree_for(arena, text);
    s->tree.limit = RX_MAX_TVM_BYTES;
    s->tree.limit_name = "RX_MAX_TVM_BYTES";
    s->parser = (rx_py_parser){&s->tree, diagnostics, text.data,
                               (const char *)text.data + text.size, .bulk_from = text.data};
    s->functions = rx_tree_object(&s->tree);
    const rx_json *module = rx_tree_wrap("functions", s->functions);
    rx_py_list statements = rx_py_parse_file(&s->parser);
    file_reader r = {s};
    for (size_t i = 0; i < statements.count; i++)
        take_statement(&r, statements.items[i]);
    bool sound = true;
    for (size_t i = 0; i < r.definitions.count; i++)
        sound &= try_function(&r, r.definitions.items[i]);
    if (!sound)
        rx_abandon();
    return rx_tree_finish(module, diagnostics);
}
