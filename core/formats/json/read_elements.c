/* Nested arrays go from the text, which the scan has checked, straight into a tensor. Those
 * that were built are walked down to their numbers or their bulk data. */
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
    const rx_json *part; /* of `json`: what `at` and `limit` are the text of */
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
    bool is_parsed = state->part->form == RX_JSON_PARSED;
    rx_json_place(json->document,
                  is_parsed ? (size_t)(at - json->document->text) : state->part->start, arena,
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

static _Noreturn void reject_length(const elements *state, const char *row, int axis) {
    bool is_short = state->index[axis] < state->tensor.shape[axis];
    reject_ragged(state, row, axis, is_short ? "this row is shorter" : "this row is longer");
}

static _Noreturn void reject_depth(const elements *state, const char *at) {
    fail_at(state, at, 0, "the array is nested deeper than any tensor can be");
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
        reject_length(state, start, axis);
    state->at++;
}

static void enter(elements *state, const rx_json *part) {
    rx_bytes text = rx_json_text(part);
    /* What was built has no text of its own, and is known by its bracket. */
    if (text.size == 0)
        text = (rx_bytes){part->kind == RX_JSON_ARRAY ? "[" : "{", 1};
    state->part = part;
    state->at = text.data;
    state->limit = state->at + text.size;
}

static bool is_built_array(const rx_json *json) {
    return json->kind == RX_JSON_ARRAY && json->form == RX_JSON_BUILT;
}

static void read_part(elements *state, const rx_json *part, int axis) {
    enter(state, part);
    if (axis == state->tensor.rank) {
        read_element(state);
        return;
    }
    if (!is_built_array(part)) {
        read_rows(state, axis);
        return;
    }
    int64_t extent = state->tensor.shape[axis], *index = &state->index[axis];
    const rx_json *item = rx_json_first(part);
    for (*index = 0; *index < extent && item; ++*index, item = rx_json_next(item))
        read_part(state, item, axis + 1);
    state->part = part;
    if (*index < extent || item)
        reject_length(state, NULL, axis);
}

/* Takes the extents from the first row at each depth, in one pass over the first outer row. A
 * string with a comma or a bracket in it may mislead this, but is rejected when the elements are
 * read. */
static int measure_text(const elements *state, int outer_rank, int64_t *shape) {
    const char *at = state->at;
    int rank = 0;
    for (; at < state->limit && *at == '['; at = rx_json_skip_blanks(at + 1, state->limit)) {
        if (outer_rank + rank == RX_MAX_RANK)
            reject_depth(state, at);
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
        shape[0] = (int64_t)state->part->count;
    return rank;
}

static int measure(elements *state, int64_t *shape) {
    int rank = 0;
    for (const rx_json *part = state->json; part; part = rx_json_first(part)) {
        enter(state, part);
        if (!is_built_array(part))
            return rank + measure_text(state, rank, shape + rank);
        if (rank == RX_MAX_RANK)
            reject_depth(state, NULL);
        shape[rank++] = (int64_t)part->count;
    }
    return rank;
}

/* No fewer than it holds. */
static size_t most_elements(const rx_json *json) {
    if (json->form == RX_JSON_PARSED)
        return (json->end - json->start + 1) / 2;
    size_t count = 1;
    RX_JSON_EACH (item, json)
        count += most_elements(item);
    return count;
}

typedef enum spelling { HAS_BOOL = 1, HAS_DIGIT = 2, HAS_FLOAT = 4 } spelling;

static unsigned spellings_in(const rx_json *json) {
    unsigned found = 0;
    RX_JSON_EACH (item, is_built_array(json) ? json : NULL)
        found |= spellings_in(item);
    rx_bytes text = rx_json_text(json);
    const char *start = text.data;
    for (const char *at = start; at < start + text.size; at++) {
        bool exponent = (*at == 'e' || *at == 'E') && at > start && at[-1] <= '9';
        if (*at == '.' || *at == 'N' || *at == 'I' || exponent)
            return HAS_FLOAT;
        found |= *at >= '0' && *at <= '9' ? HAS_DIGIT : 0;
        found |= *at == 'e' ? HAS_BOOL : 0;
    }
    return found;
}

rx_dtype rx_json_natural_dtype(const rx_json *json) {
    unsigned found = spellings_in(json);
    if (!found || (found & HAS_FLOAT))
        return RX_FLOAT32;
    return found & HAS_DIGIT ? RX_INT64 : RX_BOOL;
}

rx_tensor rx_json_read_elements(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype) {
    if (dtype == RX_DTYPE_STRING)
        return rx_json_read_strings(reader, json);
    elements state = {.reader = reader, .json = json};
    if (dtype == RX_DTYPE_UNKNOWN)
        dtype = rx_json_natural_dtype(json);
    int64_t shape[RX_MAX_RANK];
    int rank = measure(&state, shape);
    state.tensor = rx_tensor_of(dtype, rank, shape);
    state.element_size = rx_dtype_size(dtype);
    state.floats = rx_dtype_is(dtype, RX_FLOATS);

    /* The first rows of a ragged array may promise far more elements than it holds. */
    size_t room = most_elements(json);
    if ((size_t)rx_tensor_count(&state.tensor) < room)
        room = (size_t)rx_tensor_count(&state.tensor);
    state.tensor.data = state.next = rx_arena_buffer(reader->arena, room * state.element_size);
    read_part(&state, json, 0);
    return state.tensor;
}
