/* The elements of a string tensor, which unlike numbers are read from the parsed tree. */
#include <inttypes.h>

#include "formats/json/values.h"
#include "tensor/strings.h"

typedef RX_VECTOR(uint64_t) handle_list;

static void read_axis(const rx_json_reader *reader, const rx_json *json, const rx_tensor *form,
                      int axis, handle_list *handles) {
    if (axis == form->rank) {
        rx_json_expect(reader, json, RX_JSON_STRING);
        RX_PUSH(reader->arena, handles, rx_hold_string(reader->arena, rx_json_string_bytes(json)));
        return;
    }
    if (json->kind != RX_JSON_ARRAY || (int64_t)json->count != form->shape[axis])
        rx_json_fail(reader, json,
                     "ragged array: its first rows give it the shape %s, but this is no row of "
                     "%" PRId64,
                     rx_ints_string(reader->arena, form->shape, (size_t)form->rank),
                     form->shape[axis]);
    RX_JSON_EACH (item, json)
        read_axis(reader, item, form, axis + 1, handles);
}

rx_tensor rx_json_read_strings(const rx_json_reader *reader, const rx_json *json) {
    rx_json_reader strict = *reader;
    strict.code = RX_CODE_INVALID_VALUE;
    int64_t shape[RX_MAX_RANK];
    int rank = 0;
    for (const rx_json *row = json; rx_json_is(row, RX_JSON_ARRAY); row = rx_json_first(row)) {
        if (rank == RX_MAX_RANK)
            rx_json_fail(&strict, json, "the array is nested deeper than any tensor can be");
        shape[rank++] = (int64_t)row->count;
    }
    /* The first rows of a ragged array may promise far more elements than it holds. */
    rx_tensor tensor = rx_tensor_of(RX_DTYPE_STRING, rank, shape);
    handle_list handles = {0};
    read_axis(&strict, json, &tensor, 0, &handles);
    tensor.data = handles.count > 0 ? handles.items : rx_arena_buffer(reader->arena, 0);
    return tensor;
}
