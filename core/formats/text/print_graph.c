#include <string.h>

#include "formats/text/notation.h"

/* Every use repeats a label, and a longer one would stretch the drawing. */
#define LONG_LABEL 120

typedef struct vertex {
    size_t number;
    const char *type; /* the label of the edges that leave it */
} vertex;

typedef struct grapher {
    rx_text *out;
    rx_text edges; /* written last, because an edge inside a cluster would draw both ends into it */
    rx_table vertices;
    size_t count;
} grapher;

static void add_block(grapher *graph, const rx_json *block, size_t consumer);

static const char *escaped(rx_arena *arena, const char *text) {
    rx_text out = {.arena = arena};
    for (const char *at = rx_safe_string(arena, text); *at; at++) {
        if (*at == '"' || *at == '\\')
            rx_text_add(&out, "\\");
        if (*at == '&')
            rx_text_add(&out, "&amp;");
        else
            rx_text_append(&out, at, 1);
    }
    return rx_text_string(&out);
}

static const char *shortened(rx_arena *arena, const char *type) {
    const char *cut = strlen(type) > LONG_LABEL ? strchr(type + LONG_LABEL, ',') : NULL;
    return cut ? rx_format(arena, "%.*s, ...", (int)(cut - type), type) : type;
}

/* `json` is a parameter or a binding, or NULL where the type is not known. */
static void define(grapher *graph, const char *name, size_t number, const rx_json *json) {
    rx_arena *arena = graph->out->arena;
    rx_text type = {.arena = arena};
    if (json)
        rx_print_struct_info(&type, rx_json_get(json, "struct_info"));
    vertex *defined = RX_NEW(arena, vertex);
    *defined = (vertex){number, escaped(arena, shortened(arena, rx_text_string(&type)))};
    rx_table_set(&graph->vertices, arena, name, defined);
}

static void add_input(grapher *graph, const char *name, const rx_json *json) {
    define(graph, name, ++graph->count, json);
    rx_text_printf(graph->out, "  n%zu [label=\"%s\", shape=ellipse];\n", graph->count,
                   escaped(graph->out->arena, name));
}

static void open_cluster(grapher *graph, const char *label) {
    rx_text_printf(graph->out, "  subgraph cluster_%zu {\n  label=\"%s\";\n", ++graph->count,
                   escaped(graph->out->arena, label));
}

static void add_edge(grapher *graph, const char *name, size_t user) {
    const vertex *used = rx_table_get(&graph->vertices, name);
    if (used)
        rx_text_printf(&graph->edges, "  n%zu -> n%zu [label=\" %s\"];\n", used->number, user,
                       used->type);
}

/* Draws an edge from each variable in an expression, and collects the names of its operations. */
static void add_uses(grapher *graph, const rx_json *json, size_t user, rx_text *operations) {
    if (json->kind == RX_JSON_STRING)
        add_edge(graph, rx_json_string(json), user);
    RX_JSON_EACH (item, json) {
        if (!item->key ||
            rx_is_one_of(item->key, RX_KEYS("args", "call", "var", "tuple", "get", "if",
                                            "match_cast", "limit", "while", "carried"))) {
            add_uses(graph, item, user, operations);
        } else if (rx_is_one_of(item->key, RX_KEYS("op", "global", "extern"))) {
            rx_text_printf(operations, "%s%s", operations->length ? ", " : "",
                           rx_json_string(item));
        } else if (rx_is_one_of(item->key, RX_KEYS("then", "else", "loop"))) {
            open_cluster(graph, item->key);
            RX_JSON_EACH (param, rx_json_get(item, "params"))
                add_input(graph, rx_json_string(param), NULL);
            add_block(graph, item, user);
            rx_text_add(graph->out, "  }\n");
        }
    }
}

static void add_binding(grapher *graph, const rx_json *binding) {
    rx_arena *arena = graph->out->arena;
    const rx_json *name = rx_json_get(binding, "let");
    const char *form = rx_json_next(name)->key;
    size_t number = ++graph->count;
    rx_text operations = {.arena = arena};
    add_uses(graph, binding, number, &operations);
    define(graph, rx_json_string(name), number, binding);
    rx_text_printf(graph->out, "  n%zu [label=\"%s\\n%s\"%s];\n", number,
                   escaped(arena, operations.length ? rx_text_string(&operations) : form),
                   escaped(arena, rx_json_string(name)),
                   strcmp(form, "const") == 0 ? ", color=gray, fontcolor=gray40" : "");
}

static void add_block(grapher *graph, const rx_json *block, size_t consumer) {
    RX_JSON_EACH (binding, rx_json_get(block, "body"))
        if (rx_json_get(binding, "let"))
            add_binding(graph, binding);
    if (rx_json_get(block, "return"))
        add_uses(graph, rx_json_get(block, "return"), consumer,
                 &(rx_text){.arena = graph->out->arena});
}

static void add_function(grapher *graph, const rx_json *function) {
    const rx_json *params = rx_json_get(function, "params");
    graph->vertices = (rx_table){0};
    open_cluster(graph, function->key);
    RX_JSON_EACH (param, params)
        add_input(graph, rx_json_string(rx_json_get(param, "name")), param);
    size_t result = ++graph->count;
    if (rx_json_get(function, "kind")) {
        /* A loop-level body holds statements, not bindings, so it is one box. */
        rx_text_printf(graph->out, "  n%zu [label=\"loops\"];\n", result);
        RX_JSON_EACH (param, params)
            add_edge(graph, rx_json_string(rx_json_get(param, "name")), result);
    } else {
        rx_text_printf(graph->out, "  n%zu [label=\"return\", shape=ellipse];\n", result);
        add_block(graph, function, result);
    }
    rx_text_add(graph->out, "  }\n");
}

void rx_print_graph(rx_text *out, rx_cpu *cpu, const rx_module *module) {
    grapher graph = {out, {.arena = out->arena}};
    rx_text_add(out, "digraph module {\n  node [shape=box, style=rounded, fontname=Helvetica];\n"
                     "  edge [fontname=Helvetica, fontsize=10];\n");
    RX_JSON_EACH (function, rx_functions_as_json(out->arena, cpu, module))
        add_function(&graph, function);
    rx_text_append(out, graph.edges.data, graph.edges.length);
    rx_text_add(out, "}\n");
}
