/* A tuple's type lists its fields, so n appends would state n * n / 2 of them. An edit of a long
 * sequence is therefore left as a call of `onnx.node`, and its items are kept beside it. What reads
 * the sequence takes those, and the calls die unless the sequence itself is watched or carried. */
#include "formats/onnx/converters/sequence_edits.h"

#include <string.h>

#include "formats/onnx/converters/shared.h"
#include "formats/onnx/import.h"

#define LONGEST_EDITED_TUPLE 64

/* An edit takes the list of items over from the version before, which notes how to undo it. */
typedef struct version {
    rx_node_list items; /* unless there is a later one */
    struct version *later;
    size_t position;
    rx_node *erased; /* NULL where the edit put an item in */
} version;

/* Returns the item that was erased, if `item` is NULL. */
static rx_node *edit(rx_arena *arena, rx_node_list *list, size_t position, rx_node *item) {
    size_t following = list->count - position;
    if (item) {
        RX_PUSH(arena, list, item);
        memmove(list->items + position + 1, list->items + position, following * sizeof item);
        list->items[position] = item;
        return NULL;
    }
    rx_node *erased = list->items[position];
    memmove(list->items + position, list->items + position + 1, (following - 1) * sizeof item);
    list->count--;
    return erased;
}

/* Moves the list back to `wanted`, and turns the notes on the way around. */
static void restore(rx_arena *arena, version *wanted) {
    version *holder = wanted, *earlier = NULL;
    while (holder->later) {
        version *later = holder->later;
        holder->later = earlier;
        earlier = holder;
        holder = later;
    }
    while (earlier) {
        version *next = earlier->later;
        *earlier = (version){holder->items, NULL, earlier->position, earlier->erased};
        rx_node *erased = edit(arena, &earlier->items, earlier->position, earlier->erased);
        *holder = (version){.later = earlier, .position = earlier->position, .erased = erased};
        holder = earlier;
        earlier = next;
    }
}

static version *version_of(onnx_importer *importer, const rx_node *sequence) {
    version *found =
        importer ? rx_table_get_address(&importer->long_sequences, rx_resolve(sequence)) : NULL;
    if (found)
        restore(importer->b->arena, found);
    return found;
}

bool rx_onnx_long_sequence(onnx_importer *importer, const rx_node *sequence, rx_nodes *out_items) {
    const version *found = version_of(importer, sequence);
    if (found)
        *out_items = (rx_nodes){found->items.items, found->items.count};
    return found != NULL;
}

rx_node *rx_onnx_spelt_out(onnx_importer *importer, rx_node *value) {
    rx_nodes items;
    bool is_long = value && rx_onnx_long_sequence(importer, value, &items);
    return is_long ? rx_build_tuple(importer->b, items) : value;
}

static version *version_of_tuple(rx_builder *b, rx_node *tuple) {
    rx_nodes fields = rx_fields(b, tuple);
    version *first = RX_NEW(b->arena, version);
    for (size_t i = 0; i < fields.count; i++)
        RX_PUSH(b->arena, &first->items, fields.items[i]);
    return first;
}

static rx_node *emit_edit(const onnx_call *call, rx_node *sequence, size_t position,
                          rx_node *item) {
    rx_builder *b = call->b;
    rx_node *place = rx_scalar_int(b, RX_INT64, (int64_t)position);
    rx_attrs attrs =
        RX_WITH({"op_type", RX_STRING(call->converter->op_type)}, {"opset", RX_INT(call->opset)},
                {"outputs", RX_INT_ARRAY(&(int64_t){1}, 1)});
    rx_nodes args = item ? RX_ARGS(sequence, item, place) : RX_ARGS(sequence, place);
    return rx_build_get(b, rx_emit(b, "onnx.node", args, attrs), 0);
}

rx_node *rx_onnx_edit_sequence(const onnx_call *call, size_t position, rx_node *item) {
    rx_builder *b = call->b;
    onnx_importer *importer = call->scope ? call->scope->importer : NULL;
    rx_node *sequence = call->inputs.items[0];
    version *old = version_of(importer, sequence);
    old = old ? old : version_of_tuple(b, sequence);
    if (old->items.count + 1 >= RX_MAX_TYPE_SIZE && item)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "a sequence must have fewer than %d items",
                RX_MAX_TYPE_SIZE);
    version *edited = RX_NEW(b->arena, version);
    edited->items = old->items;
    rx_node *erased = edit(b->arena, &edited->items, position, item);
    *old = (version){.later = edited, .position = position, .erased = erased};
    if (!importer || edited->items.count <= LONGEST_EDITED_TUPLE)
        return rx_build_tuple(b, (rx_nodes){edited->items.items, edited->items.count});
    rx_node *result = emit_edit(call, sequence, position, item);
    rx_table_set_address(&importer->long_sequences, b->arena, result, edited);
    return result;
}
