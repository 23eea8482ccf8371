/* Puts nodes in an order in which they can run. The search keeps its own stack, since a chain of
 * nodes may be far longer than the native stack is deep. */
#include "formats/onnx/import.h"

typedef RX_VECTOR(const char *) name_list;

static const onnx_names *captures_of(rx_arena *arena, onnx_graph *graph);

/* The names that a node reads: its inputs, and those that its subgraphs capture. */
static onnx_names names_used(rx_arena *arena, const onnx_node *node) {
    name_list names = {0};
    for (size_t i = 0; i < node->attributes.count; i++) {
        onnx_graph *graph = node->attributes.items[i].graph;
        const onnx_names *captures = graph ? captures_of(arena, graph) : NULL;
        for (size_t j = 0; captures && j < captures->count; j++)
            RX_PUSH(arena, &names, captures->items[j]);
    }
    if (names.count == 0)
        return node->inputs;
    for (size_t i = 0; i < node->inputs.count; i++)
        RX_PUSH(arena, &names, node->inputs.items[i]);
    return (onnx_names){names.items, names.count};
}

static void capture(rx_arena *arena, rx_table *seen, name_list *captures, const char *name) {
    if (rx_table_get(seen, name))
        return;
    rx_table_set(seen, arena, name, name);
    RX_PUSH(arena, captures, name);
}

static const onnx_names *captures_of(rx_arena *arena, onnx_graph *graph) {
    if (graph->captures)
        return graph->captures;
    rx_table seen = {0};
    for (size_t i = 0; i < graph->inputs.count; i++)
        rx_table_set(&seen, arena, graph->inputs.items[i].name, graph);
    for (size_t i = 0; i < graph->initializer_count; i++)
        rx_table_set(&seen, arena, graph->initializers[i].name, graph);
    for (size_t i = 0; i < graph->node_count; i++) {
        for (size_t j = 0; j < graph->nodes[i].outputs.count; j++)
            rx_table_set(&seen, arena, graph->nodes[i].outputs.items[j], graph);
    }
    name_list found = {0};
    for (size_t i = 0; i < graph->node_count; i++) {
        onnx_names used = names_used(arena, &graph->nodes[i]);
        for (size_t j = 0; j < used.count; j++)
            capture(arena, &seen, &found, used.items[j]);
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        capture(arena, &seen, &found, graph->outputs.items[i].name);
    onnx_names *captures = RX_NEW(arena, onnx_names);
    *captures = (onnx_names){found.items, found.count};
    graph->captures = captures;
    return captures;
}

typedef enum visit_state { UNSEEN, OPEN, PLACED } visit_state;

typedef struct visit {
    const onnx_node *node;
    onnx_names waiting; /* the names that have not been looked at yet */
} visit;

static void report_cycle(const onnx_scope *scope, const onnx_node *node, const char *name) {
    const char *output = node->outputs.items[0];
    rx_report(scope->importer->b->diagnostics, rx_onnx_origin(scope, output, node), NULL,
              RX_CODE_INVALID_ONNX,
              "the graph has a cycle: `%s` is computed from `%s`, which depends on it", output,
              name);
}

const onnx_node **rx_onnx_sort(const onnx_scope *scope) {
    rx_arena *arena = scope->importer->b->arena;
    const onnx_node *nodes = scope->graph->nodes;
    size_t count = scope->graph->node_count, placed = 0;
    const onnx_node **order = RX_NEW_ARRAY(arena, const onnx_node *, count);
    uint8_t *states = RX_NEW_ARRAY(arena, uint8_t, count);
    RX_VECTOR(visit) stack = {0};
    for (size_t root = 0; root < count; root++) {
        if (states[root] != UNSEEN)
            continue;
        states[root] = OPEN;
        RX_PUSH(arena, &stack, (visit){&nodes[root], names_used(arena, &nodes[root])});
        while (stack.count > 0) {
            visit *top = &stack.items[stack.count - 1];
            if (top->waiting.count == 0) {
                states[top->node - nodes] = PLACED;
                order[placed++] = top->node;
                stack.count--;
                continue;
            }
            const char *name = top->waiting.items[--top->waiting.count];
            const onnx_value *value = *name ? rx_onnx_local_value(scope, name) : NULL;
            const onnx_node *producer = value ? value->producer : NULL;
            if (!producer || states[producer - nodes] == PLACED)
                continue;
            if (states[producer - nodes] == OPEN) {
                report_cycle(scope, top->node, name);
                continue;
            }
            states[producer - nodes] = OPEN;
            RX_PUSH(arena, &stack, (visit){producer, names_used(arena, producer)});
        }
    }
    return order;
}
