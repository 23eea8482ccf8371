/* Nested arrays go from the text, which the scan has checked, straight into a tensor. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/decimal.h"
#include "formats/json/scan.h"
#include "formats/json/values.h"
#include "tensor/narrow.h"

#define LONGEST_QUOTED_ELEMENT 40

typedef struct elements {
    const rx_json_reader *reader;
    const rx_json *json;
    const char *at, *limit;
    rx_tensor tensor;
    size_t element_size;
    bool floats;
    char *next;
    int64_t index[RX_MAX_RANK];
} elements;

/* Reports at the text `at`, which is `depth` arrays down. */
static _Noreturn void fail_at(const elements *state, const char *at, int depth,
                              const char *message) {
    const rx_json *json = state->json;
    rx_arena *arena = state->reader->diagnostics->arena;
    rx_diagnostic *error =
        rx_json_complain(state->reader, json, RX_CODE_INVALID_VALUE, "%s", message);
    for (int axis = 0; axis < depth; axis++)
        error->location.path =
            rx_format(arena, "%s/%" PRId64, error->location.path, state->index[axis]);
    rx_json_place_offset(json->document, (size_t)(at - json->document->text), arena,
                         &error->location);
    rx_abandon();
}

static _Noreturn void reject_element(const elements *state, const char *fault) {
    const char *end = state->at + 1;
    while (end < state->limit && end - state->at < LONGEST_QUOTED_ELEMENT && *end >= ' ' &&
           !strchr(",]}", *end))
        end++;
    fail_at(state, state->at, state->tensor.rank,
            rx_format(state->reader->diagnostics->arena, "%.*s %s %s", (int)(end - state->at),
                      state->at, fault, rx_dtype_name(state->tensor.dtype)));
}

static _Noreturn void reject_ragged(const elements *state, const char *at, int depth,
                                    const char *fault) {
    rx_arena *arena = state->reader->diagnostics->arena;
    fail_at(state, at, depth,
            rx_format(arena, "ragged array: its first rows give it the shape %s, but %s",
                      rx_ints_string(arena, state->tensor.shape, (size_t)state->tensor.rank),
                      fault));
}

static void store_float(elements *state, const rx_decimal *decimal) {
    rx_dtype dtype = state->tensor.dtype;
    double value = rx_decimal_to_float(decimal, dtype);
    if (dtype == RX_FLOAT32) {
        value = *(float *)state->next = (float)value;
    } else if (dtype == RX_FLOAT64) {
        *(double *)state->next = value;
    } else if (rx_dtype_bits(dtype) < 8 && fabs(value) > rx_narrow_float_largest(dtype)) {
        value = INFINITY; /* these would saturate in silence */
    } else {
        rx_store_double(dtype, state->next, value);
        value = rx_load_double(dtype, state->next);
    }
    if (!isfinite(value))
        reject_element(state, "is out of the range of");
}

static void store_integer(elements *state, const rx_decimal *decimal) {
    rx_dtype dtype = state->tensor.dtype;
    uint64_t magnitude = 0;
    rx_wholeness wholeness = rx_decimal_magnitude(decimal, &magnitude);
    if (wholeness == RX_FRACTIONAL)
        reject_element(state, "is not an integer, so it cannot be");
    int64_t value = (int64_t)(decimal->negative ? -magnitude : magnitude);
    bool fits = magnitude <= (uint64_t)INT64_MAX + decimal->negative
                    ? rx_dtype_holds(dtype, value)
                    : dtype == RX_UINT64 && !decimal->negative;
    if (wholeness == RX_HUGE || !fits)
        reject_element(state, "is out of the range of");
    if (rx_dtype_is_narrow(dtype))
        rx_store_int(dtype, state->next, value);
    else
        memcpy(state->next, &value, state->element_size);
}

static void read_word(elements *state) {
    double value;
    size_t length = rx_json_non_finite(state->at, state->limit, &value);
    if (length && !state->floats)
        reject_element(state, "is out of the range of");
    if (!length) {
        if (*state->at == '[')
            reject_ragged(state, state->at, state->tensor.rank, "an array stands for a number");
        if (*state->at == '"' && rx_json_number_end(state->at + 1, state->limit))
            reject_element(state, "is in quotes, so it is a string and not");
        if (*state->at != 't' && *state->at != 'f')
            reject_element(state, "is not a number, so it cannot be");
        value = *state->at == 't';
        length = *state->at == 't' ? 4 : 5;
    }
    rx_store_double(state->tensor.dtype, state->next, value);
    double stored = rx_load_double(state->tensor.dtype, state->next);
    if (stored != value && !(isnan(stored) && isnan(value)))
        reject_element(state, "is out of the range of");
    state->at += length;
}

static void read_element(elements *state) {
    char first_digit = state->at[*state->at == '-'];
    if (first_digit >= '0' && first_digit <= '9') {
        rx_decimal decimal = rx_decimal_read(state->at, state->limit);
        if (state->floats)
            store_float(state, &decimal);
        else
            store_integer(state, &decimal);
        state->at = decimal.text_end;
    } else {
        read_word(state);
    }
    state->next += state->element_size;
}

static void read_rows(elements *state, int axis) {
    const char *start = state->at;
    if (*start != '[')
        reject_ragged(state, start, axis, "a single value stands for a row");
    int64_t extent = state->tensor.shape[axis], *index = &state->index[axis];
    state->at = rx_json_skip_blanks(start + 1, state->limit);
    for (*index = 0; *index < extent && *state->at != ']'; ++*index) {
        if (axis + 1 < state->tensor.rank)
            read_rows(state, axis + 1);
        else
            read_element(state);
        state->at = rx_json_skip_blanks(state->at, state->limit);
        state->at = rx_json_skip_blanks(state->at + (*state->at == ','), state->limit);
    }
    if (*index < extent || *state->at != ']')
        reject_ragged(state, start, axis,
                      *index < extent ? "this row is shorter" : "this row is longer");
    state->at++;
}

/* Takes the extents from the first row at each depth, in one pass over the first outer row. A
 * string with a comma or a bracket in it may mislead this, but is rejected when the elements are
 * read. */
static int measure(const elements *state, int64_t *shape) {
    const char *at = state->at;
    int rank = 0;
    for (; at < state->limit && *at == '['; at = rx_json_skip_blanks(at + 1, state->limit)) {
        if (rank == RX_MAX_RANK)
            fail_at(state, at, 0, "the array is nested deeper than any tensor can be");
        shape[rank++] = 1;
    }
    if (rank > 0 && *at == ']')
        shape[rank - 1] = 0;
    for (int depth = rank, open = rank; open > 1 && at < state->limit; at++) {
        if (*at == ',')
            shape[open - 1] += depth == open;
        else if (*at == '[')
            depth++;
        else if (*at == ']' && --depth < open)
            open--;
    }
    if (rank > 0)
        shape[0] = (int64_t)state->json->count;
    return rank;
}

rx_dtype rx_json_natural_dtype(const rx_json *json) {
    rx_bytes text = rx_json_text(json);
    const char *start = text.data;
    bool has_digit = false, has_bool = false;
    for (const char *at = start; at < start + text.size; at++) {
        bool exponent = (*at == 'e' || *at == 'E') && at > start && at[-1] <= '9';
        if (*at == '.' || *at == 'N' || *at == 'I' || exponent)
            return RX_FLOAT32;
        has_digit |= *at >= '0' && *at <= '9';
        has_bool |= *at == 'e';
    }
    if (has_digit)
        return RX_INT64;
    return has_bool ? RX_BOOL : RX_FLOAT32;
}

rx_tensor rx_json_read_elements(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype) {
    const char *text = json->document->text;
    elements state = {
        .reader = reader, .json = json, .at = text + json->start, .limit = text + json->end};
    if (dtype == RX_DTYPE_UNKNOWN)
        dtype = rx_json_natural_dtype(json);
    int64_t shape[RX_MAX_RANK];
    int rank = measure(&state, shape);
    state.tensor = rx_tensor_of(dtype, rank, shape);
    state.element_size = rx_dtype_size(dtype);
    state.floats = rx_dtype_is(dtype, RX_FLOATS);

    /* The first rows of a ragged array may promise far more elements than the text can hold. */
    size_t room = (json->end - json->start + 1) / 2;
    if ((size_t)rx_tensor_count(&state.tensor) < room)
        room = (size_t)rx_tensor_count(&state.tensor);
    state.tensor.data = state.next = rx_arena_buffer(reader->arena, room * state.element_size);
    if (rank > 0)
        read_rows(&state, 0);
    else
        read_element(&state);
    return state.tensor;
}
