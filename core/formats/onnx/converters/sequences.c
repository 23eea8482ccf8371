/* A sequence is a tuple, and an optional is its value or null. Where a branch or a loop leaves the
 * length or the presence open, the type is `object`, and the nodes that use it are postponed. */
#include "formats/onnx/converters/sequence_edits.h"
#include "formats/onnx/converters/sequence_pieces.h"
#include "formats/onnx/converters/shared.h"
#include "formats/onnx/import.h"

static bool is_long(const onnx_call *call, const rx_node *sequence, rx_nodes *out_items) {
    return call->scope && rx_onnx_long_sequence(call->scope->importer, sequence, out_items);
}

static size_t sequence_length(rx_builder *b, onnx_call *call) {
    rx_node *sequence = rx_onnx_input(call, 0);
    rx_nodes items;
    if (is_long(call, sequence, &items))
        return items.count;
    if (sequence->type->kind == RX_TYPE_OBJECT)
        rx_onnx_postpone(call);
    if (sequence->type->kind != RX_TYPE_TUPLE)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "input 0, %s, must be a sequence",
                rx_describe(b, sequence));
    return sequence->type->field_count;
}

static rx_nodes sequence_items(rx_builder *b, onnx_call *call) {
    rx_node *sequence = rx_onnx_input(call, 0);
    rx_nodes items = {NULL, sequence_length(b, call)};
    return is_long(call, sequence, &items) ? items : rx_fields(b, sequence);
}

/* The position that input `index` names, up to `last`, which is also the default. */
static size_t position_in(onnx_call *call, size_t index, size_t length, int64_t last) {
    int64_t given = rx_onnx_optional(call, index) ? rx_onnx_known_int(call, index) : last;
    int64_t position = given < 0 ? given + (int64_t)length : given;
    if (position < 0 || position > last)
        rx_fail(call->b, NULL, RX_CODE_INDEX_OUT_OF_RANGE,
                "position %" PRId64 " is outside a sequence of %zu", given, length);
    return (size_t)position;
}

/* Keeps sequences flat, whatever a faulty graph puts in them. */
static rx_node *sequence_item(rx_builder *b, const onnx_call *call, size_t index) {
    return rx_onnx_as_tensor(b, rx_onnx_input(call, index));
}

static rx_node *convert_construct(rx_builder *b, onnx_call *call) {
    ONNX_IGNORE(call, "dtype"); /* an empty sequence has no items to have it */
    rx_node **items = RX_NEW_ARRAY(b->arena, rx_node *, call->inputs.count);
    for (size_t i = 0; i < call->inputs.count; i++)
        items[i] = sequence_item(b, call, i);
    return rx_build_tuple(b, (rx_nodes){items, call->inputs.count});
}

static rx_node *convert_length(rx_builder *b, onnx_call *call) {
    onnx_pieces pieces;
    if (rx_onnx_find_pieces(b, rx_onnx_input(call, 0), &pieces))
        return rx_dim_tensor(b, RX_INT64, pieces.count);
    rx_onnx_expect(call, RX_INT64, 0);
    return rx_scalar_int(b, RX_INT64, (int64_t)sequence_length(b, call));
}

static rx_node *convert_at(rx_builder *b, onnx_call *call) {
    rx_node *sequence = rx_onnx_input(call, 0);
    const rx_type *given = rx_onnx_input(call, 1)->type;
    onnx_pieces pieces;
    if (given->values && rx_static_count(given) == 1 && rx_onnx_find_pieces(b, sequence, &pieces))
        return rx_onnx_piece_at(b, &pieces, given->values[0]);
    size_t length = sequence_length(b, call);
    rx_nodes items = {0};
    bool has_items = is_long(call, sequence, &items);
    int64_t known;
    bool is_open = !rx_onnx_is_known_integer(b, rx_onnx_input(call, 1), &known);
    for (size_t i = 0; is_open && i < length; i++) {
        const rx_type *type = has_items ? items.items[i]->type : sequence->type->fields[i];
        call->expected = i ? rx_type_join(b->arena, call->expected, type) : type;
    }
    size_t position = position_in(call, 1, length, (int64_t)length - 1);
    return has_items ? items.items[position] : rx_build_get(b, sequence, (int64_t)position);
}

static rx_node *convert_insert(rx_builder *b, onnx_call *call) {
    size_t length = sequence_length(b, call);
    size_t position = position_in(call, 2, length, (int64_t)length);
    return rx_onnx_edit_sequence(call, position, sequence_item(b, call, 1));
}

static rx_node *convert_erase(rx_builder *b, onnx_call *call) {
    size_t length = sequence_length(b, call);
    return rx_onnx_edit_sequence(call, position_in(call, 1, length, (int64_t)length - 1), NULL);
}

static rx_node *convert_concat_from_sequence(rx_builder *b, onnx_call *call) {
    rx_onnx_required(call, "axis");
    rx_node *items = rx_build_tuple(b, sequence_items(b, call));
    return rx_emit(b, rx_onnx_flag(call, "new_axis", false) ? "stack" : "concat", RX_ARGS(items),
                   RX_WITH({"axis", RX_INT(rx_onnx_int(call, "axis", 0))}));
}

static onnx_dims pieces_of_size(rx_builder *b, onnx_call *call, const rx_dim *extent,
                                int64_t size) {
    if (size < 1)
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT, "the size of a piece must be at least 1");
    int64_t left = rx_onnx_known_dim(call, extent), count = left / size + (left % size != 0);
    if (count >= RX_MAX_TYPE_SIZE)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "a sequence must have fewer than %d items",
                RX_MAX_TYPE_SIZE);
    onnx_dims sizes = {RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count), (int)count};
    for (int i = 0; i < sizes.count; i++, left -= size)
        sizes.items[i] = rx_int(b, left < size ? left : size);
    return sizes;
}

static rx_node *convert_split_to_sequence(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    const rx_node *split = rx_onnx_optional(call, 1);
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    onnx_dims sizes =
        split && split->type->rank > 0
            ? rx_onnx_dims(call, 1)
            : pieces_of_size(b, call, x->type->shape[axis], split ? rx_onnx_known_int(call, 1) : 1);
    rx_node **pieces = RX_NEW_ARRAY(b->arena, rx_node *, (size_t)sizes.count);
    rx_onnx_cut(b, x, axis, sizes, pieces);
    bool keep_axis = rx_onnx_flag(call, "keepdims", true) || split;
    for (int i = 0; !keep_axis && i < sizes.count; i++)
        pieces[i] = rx_remove_axis(b, pieces[i], axis);
    return rx_build_tuple(b, (rx_nodes){pieces, (size_t)sizes.count});
}

static rx_node *convert_optional(rx_builder *b, onnx_call *call) {
    ONNX_IGNORE(call, "type"); /* an empty optional is null, whatever it might have held */
    rx_node *content = rx_onnx_optional(call, 0);
    return content ? content : rx_build_null(b);
}

/* NULL if the optional is empty. */
static rx_node *content_of(onnx_call *call) {
    rx_node *optional = rx_onnx_optional(call, 0);
    if (!optional || rx_resolve(optional)->kind == RX_NODE_NULL)
        return NULL;
    if (optional->type->kind == RX_TYPE_OBJECT && !is_long(call, optional, &(rx_nodes){0}))
        rx_onnx_postpone(call);
    return optional;
}

static rx_node *convert_has_element(rx_builder *b, onnx_call *call) {
    rx_onnx_expect(call, RX_BOOL, 0);
    return rx_scalar(b, RX_BOOL, content_of(call) != NULL);
}

static rx_node *convert_get_element(rx_builder *b, onnx_call *call) {
    rx_node *content = content_of(call);
    if (!content)
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT, "the optional is empty");
    return content;
}

enum { CONTAINER = ONNX_ANY_VALUE | ONNX_GIVES_OBJECT };

static const onnx_converter converters[] = {
    {"ConcatFromSequence", 1, 1, convert_concat_from_sequence, NULL, ONNX_ANY_VALUE},
    {"Optional", 0, 1, convert_optional, NULL, CONTAINER},
    {"OptionalGetElement", 0, 1, convert_get_element, NULL, CONTAINER},
    {"OptionalHasElement", 0, 1, convert_has_element, NULL, ONNX_ANY_VALUE},
    {"SequenceAt", 2, 2, convert_at, NULL, ONNX_ANY_VALUE},
    {"SequenceConstruct", 1, ONNX_MANY, convert_construct, NULL, CONTAINER},
    {"SequenceEmpty", 0, 0, convert_construct, NULL, CONTAINER},
    {"SequenceErase", 1, 2, convert_erase, NULL, CONTAINER},
    {"SequenceInsert", 2, 3, convert_insert, NULL, CONTAINER},
    {"SequenceLength", 1, 1, convert_length, NULL, ONNX_ANY_VALUE},
    {"SplitToSequence", 1, 2, convert_split_to_sequence, NULL, ONNX_GIVES_OBJECT},
    {0},
};

const onnx_family rx_onnx_sequences = {converters};
