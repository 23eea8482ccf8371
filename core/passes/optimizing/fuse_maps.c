/* Merges a map into the one map that uses it, so that its result never reaches memory. */
#include "passes/passes.h"
#include "passes/toolkit/maps.h"
#include "passes/toolkit/rewrite.h"

/* The inputs of the merged map, and where each input of the two old ones is among them. */
typedef struct merged_inputs {
    rx_node *nodes[2 * RX_MAX_MAP_INPUTS];
    int count;
    int of_producer[RX_MAX_MAP_INPUTS], of_consumer[RX_MAX_MAP_INPUTS];
} merged_inputs;

static int add_input(merged_inputs *inputs, rx_node *node) {
    for (int i = 0; i < inputs->count; i++)
        if (inputs->nodes[i] == node)
            return i;
    inputs->nodes[inputs->count] = node;
    return inputs->count++;
}

/* An integer division can fail, and the error must name its own binding. */
static bool may_fail(rx_scalar_op op, rx_dtype result) {
    return op >= RX_SCALAR_DIVIDE && op <= RX_SCALAR_POWER && !rx_dtype_is(result, RX_FLOATS);
}

static bool can_absorb(const rx_uses *uses, const rx_builder *b, const rx_node *consumer,
                       const rx_node *producer) {
    size_t own_uses = 0;
    for (size_t i = 0; i < consumer->arg_count; i++)
        own_uses += consumer->args[i] == producer;
    /* A producer that is broadcast would be computed again for each repetition. */
    return rx_map_expression(producer) && uses->counts[producer->id] == own_uses &&
           uses->blocks[producer->id] == b->block &&
           rx_same_shape(producer->type, consumer->type) &&
           rx_map_expression(producer)->step_count + rx_map_expression(consumer)->step_count <=
               RX_MAX_MAP_STEPS &&
           rx_find_step(producer, may_fail) == RX_DTYPE_UNKNOWN;
}

static void copy_steps(rx_scalar_step *to, const rx_expression *from, const int *inputs,
                       int first_result) {
    for (int i = 0; i < from->step_count; i++) {
        to[i] = from->steps[i];
        for (int k = 0; k < rx_scalar_infos[to[i].op].operand_count; k++) {
            int old = to[i].operands[k];
            to[i].operands[k] =
                old < from->input_count ? inputs[old] : first_result + old - from->input_count;
        }
    }
}

static const rx_attr *merged_expression(rx_arena *arena, const rx_node *consumer,
                                        const rx_node *producer, merged_inputs *inputs) {
    const rx_expression *first = rx_map_expression(producer), *second = rx_map_expression(consumer);
    int step_count = first->step_count + second->step_count;
    int second_start = inputs->count + first->step_count;
    for (size_t i = 0; i < consumer->arg_count; i++)
        if (consumer->args[i] == producer)
            inputs->of_consumer[i] = second_start - 1;
    rx_scalar_step *steps = RX_NEW_ARRAY(arena, rx_scalar_step, (size_t)step_count);
    copy_steps(steps, first, inputs->of_producer, inputs->count);
    copy_steps(steps + first->step_count, second, inputs->of_consumer, second_start);
    rx_expression *merged = RX_NEW(arena, rx_expression);
    *merged = (rx_expression){inputs->count, step_count, steps};
    return RX_COPY_ARRAY(arena, rx_attr, &(rx_attr)RX_EXPRESSION(merged), 1);
}

static void count_args(const rx_uses *uses, const rx_node *node, bool add) {
    for (size_t i = 0; i < node->arg_count; i++)
        uses->counts[node->args[i]->id] += add ? 1 : (size_t)-1;
}

static bool absorb(const rx_uses *uses, rx_arena *arena, rx_node *consumer,
                   const rx_node *producer) {
    merged_inputs inputs = {0};
    for (size_t i = 0; i < producer->arg_count; i++)
        inputs.of_producer[i] = add_input(&inputs, producer->args[i]);
    for (size_t i = 0; i < consumer->arg_count; i++)
        if (consumer->args[i] != producer)
            inputs.of_consumer[i] = add_input(&inputs, consumer->args[i]);
    if (inputs.count > RX_MAX_MAP_INPUTS)
        return false;
    consumer->attrs = merged_expression(arena, consumer, producer, &inputs);
    count_args(uses, producer, false);
    count_args(uses, consumer, false);
    consumer->args = RX_COPY_ARRAY(arena, rx_node *, inputs.nodes, (size_t)inputs.count);
    consumer->arg_count = (size_t)inputs.count;
    count_args(uses, consumer, true);
    return true;
}

static void fuse_node(rx_builder *b, void *uses, rx_node *node) {
    if (!rx_map_expression(node))
        return;
    /* A merge can leave this map the only user of an earlier input, so each starts the scan over.
     */
    for (size_t i = 0; i < node->arg_count;) {
        const rx_node *input = node->args[i];
        bool merged = can_absorb(uses, b, node, input) && absorb(uses, b->arena, node, input);
        i = merged ? 0 : i + 1;
    }
}

void rx_fuse_maps(rx_module *module, rx_diagnostics *diagnostics) {
    rx_remove_dead_code(module);
    rx_uses uses = rx_count_uses(module);
    rx_rewrite_calls(module, diagnostics, fuse_node, &uses);
    rx_remove_dead_code(module);
}
