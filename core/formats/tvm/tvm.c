/* The module, function by function. */
#include "formats/tvm/graph.h"

/* A value of the tree stands where the node that it came from does. */
static rx_location locate(const rx_source *source, const void *item, const char *inside,
                          rx_arena *arena) {
    (void)inside;
    const rx_tvm *t = (const rx_tvm *)source;
    return rx_json_location(t->nodes[((const rx_json *)item)->start].json, arena);
}

/* The global function, which is the first that is pending, and then those inside it. */
static void add_pending_functions(void *argument) {
    rx_tvm *t = argument;
    for (size_t i = 0; i < t->pending.count; i++) {
        const rx_tvm_node *node = (t->function = t->pending.items[i])->node;
        rx_tvm_mark_origin(t, node);
        bool has_loops = rx_tvm_is(node, "PrimFunc");
        if (!has_loops && !rx_tvm_is(node, "Function"))
            rx_tvm_unsupported(t, node, "a function");
        rx_tree_set(t->functions, t->function->name,
                    has_loops ? rx_tvm_loop_function(t) : rx_tvm_relax_function(t));
    }
}

static bool try_function(rx_tvm *t, const char *name, rx_tvm_node *node) {
    rx_origin origin = rx_json_origin(node->json);
    origin.function = name;
    rx_tvm_function function = {name, node};
    t->depth = 0;
    t->pending.count = 0;
    t->variables = t->inner_functions = t->taken_names = (rx_table){0};
    RX_PUSH(t->reader.arena, &t->pending, &function);
    t->reader.within = &origin;
    bool sound = rx_attempt(t->reader.diagnostics, &origin, add_pending_functions, t);
    t->reader.within = NULL;
    return sound;
}

static void add_functions(rx_tvm *t, rx_tvm_list pairs) {
    for (size_t i = 0; i + 1 < pairs.count; i += 2) {
        const char *name = rx_tvm_string_field(t, pairs.items[i], "name_hint");
        rx_table_set(&t->globals, t->reader.arena, name, pairs.items[i + 1]);
        t->relax_function_count += rx_tvm_is(pairs.items[i + 1], "Function");
    }
    bool sound = true;
    for (size_t i = 0; i + 1 < pairs.count; i += 2)
        if (!rx_tvm_is(pairs.items[i + 1], "ExternFunc"))
            sound &= try_function(t, rx_tvm_string_field(t, pairs.items[i], "name_hint"),
                                  pairs.items[i + 1]);
    if (!sound)
        rx_abandon();
}

const rx_json *rx_translate_tvm(rx_arena *arena, const rx_json *document,
                                rx_diagnostics *diagnostics) {
    rx_tvm *t = RX_NEW(arena, rx_tvm);
    t->tree = rx_tree_for(arena, (rx_bytes){0});
    t->tree.document.source.locate = locate;
    t->tree.limit = RX_MAX_TVM_BYTES;
    t->tree.limit_name = "RX_MAX_TVM_BYTES";
    t->reader = (rx_json_reader){arena, diagnostics, NULL, RX_CODE_INVALID_TVM};
    const rx_tvm_node *root = rx_tvm_open(t, document);
    if (!rx_tvm_is(root, "IRModule"))
        rx_tvm_fail(t, root, RX_CODE_INVALID_TVM,
                    "the document holds a `%s`, not a module; tvm.IRModule makes one", root->type);
    rx_tvm_mark_origin(t, root);
    t->functions = rx_tree_object(&t->tree);
    const rx_json *module = rx_tree_wrap("functions", t->functions);
    add_functions(t, rx_tvm_list_field(t, root, "functions"));
    return rx_tree_finish(module, diagnostics);
}
