/* Changes one field of an ONNX file, and mends the lengths of the messages around it. */
#include <string.h>

#include "base/table.h"
#include "formats/onnx/wire.h"
#include "mutation.h"

#define DEEPEST 24
#define TENSOR_RAW_DATA 9

typedef enum message {
    NO_MESSAGE,
    MODEL,
    OPSET,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE_TENSOR,
    STRING_PAIR,
    VALUE_INFO,
    TYPE,
    TENSOR_TYPE,
    CONTAINER_TYPE,
    SHAPE,
    DIMENSION,
    MESSAGE_COUNT
} message;

enum { FIELD_LIMIT = 26, ANY_FIELD = FIELD_LIMIT };

/* The fields of onnx.proto that hold messages. */
static const message inner[MESSAGE_COUNT][FIELD_LIMIT] = {
    [MODEL] = {[7] = GRAPH, [8] = OPSET, [25] = FUNCTION},
    [FUNCTION] = {[7] = NODE, [9] = OPSET, [11] = ATTRIBUTE},
    [GRAPH] = {[1] = NODE,
               [5] = TENSOR,
               [11] = VALUE_INFO,
               [12] = VALUE_INFO,
               [13] = VALUE_INFO,
               [15] = SPARSE_TENSOR},
    [NODE] = {[5] = ATTRIBUTE},
    [ATTRIBUTE] = {[5] = TENSOR, [6] = GRAPH, [22] = SPARSE_TENSOR},
    [TENSOR] = {[13] = STRING_PAIR},
    [SPARSE_TENSOR] = {[1] = TENSOR, [2] = TENSOR},
    [VALUE_INFO] = {[2] = TYPE},
    [TYPE] = {[1] = TENSOR_TYPE, [4] = CONTAINER_TYPE, [8] = TENSOR_TYPE, [9] = CONTAINER_TYPE},
    [TENSOR_TYPE] = {[2] = SHAPE},
    [CONTAINER_TYPE] = {[1] = TYPE},
    [SHAPE] = {[1] = DIMENSION},
};

typedef struct site {
    message owner;
    onnx_field field;
    rx_bytes whole; /* with its tag */
    const struct site *outer;
} site;

typedef struct survey {
    rx_arena *arena;
    RX_VECTOR(site *) sites;
} survey;

static uint64_t place_of(message owner, uint32_t number) {
    return rx_hash_mix(rx_hash_mix(0, owner), number);
}

static void survey_message(survey *s, message kind, onnx_wire rest, const site *outer, int depth) {
    const uint8_t *start = rest.at;
    for (onnx_field field; rx_onnx_next_field(&rest, &field); start = rest.at) {
        site *found = RX_NEW(s->arena, site);
        *found = (site){kind, field, {start, (size_t)(rest.at - start)}, outer};
        RX_PUSH(s->arena, &s->sites, found);
        if (field.number >= FIELD_LIMIT)
            continue;
        fuzz_remember(place_of(kind, field.number), found->whole);
        fuzz_remember(place_of(kind, ANY_FIELD), found->whole);
        if (inner[kind][field.number] && field.type == ONNX_DELIMITED && depth < DEEPEST)
            survey_message(s, inner[kind][field.number], field.content, found, depth + 1);
    }
}

static void put_varint(rx_text *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        rx_text_append(out, &(char){(char)(value | 0x80)}, 1);
    rx_text_append(out, &(char){(char)value}, 1);
}

static void put_field(rx_text *out, const onnx_field *field, const rx_text *content) {
    put_varint(out, (uint64_t)field->number << 3 | field->type);
    if (field->type == ONNX_DELIMITED)
        put_varint(out, content->length);
    rx_text_append(out, content->data, content->length);
}

static void put_span(rx_text *out, const void *start, const void *end) {
    rx_text_append(out, start, (size_t)((const char *)end - (const char *)start));
}

/* Raw data often holds the int64 axes, sizes and indices that a converter trusts. */
static void put_new_content(const site *at, rx_text *out) {
    rx_text content = {.arena = out->arena};
    size_t size = rx_onnx_wire_size(at->field.content);
    int64_t number = fuzz_integer();
    bool is_raw = at->owner == TENSOR && at->field.number == TENSOR_RAW_DATA;
    if (at->field.type == ONNX_VARINT) {
        put_varint(&content, fuzz_pick(6) ? (uint64_t)number : fuzz_pick(FIELD_LIMIT));
    } else {
        put_span(&content, at->field.content.at, at->field.content.end);
        size_t room = at->field.type == ONNX_DELIMITED ? 16 : 0;
        rx_text_reserve(&content, room);
        if (is_raw && size >= sizeof number && fuzz_pick(4))
            memcpy(content.data + fuzz_pick(size / sizeof number) * sizeof number, &number,
                   sizeof number);
        else if (room && !is_raw)
            content.length = LLVMFuzzerMutate((uint8_t *)content.data, size, size + room);
        else if (size)
            LLVMFuzzerMutate((uint8_t *)content.data, size, size);
    }
    put_field(out, &at->field, &content);
}

/* A name from the same file is likely to be defined there. */
static void put_alternative(const survey *s, const site *at, rx_text *out) {
    for (size_t tries = fuzz_pick(2) * 32; tries > 0; tries--) {
        const site *other = s->sites.items[fuzz_pick(s->sites.count)];
        if (other != at && other->owner == at->owner && other->field.number == at->field.number) {
            rx_text_append(out, other->whole.data, other->whole.size);
            return;
        }
    }
    fuzz_recall(place_of(at->owner, at->field.number), out);
}

static void put_changed(const survey *s, const site *at, rx_text *out) {
    enum { DROP, ADD_ALIKE, ADD_ANY, REPLACE, CHOICES = 6 };
    size_t choice = fuzz_pick(CHOICES);
    bool is_number = at->field.type != ONNX_DELIMITED;
    if (choice == ADD_ALIKE || choice == ADD_ANY)
        rx_text_append(out, at->whole.data, at->whole.size);
    if (choice == ADD_ANY)
        fuzz_recall(place_of(at->owner, ANY_FIELD), out);
    else if (choice > REPLACE && (is_number || at->owner == TENSOR || fuzz_pick(8) == 0))
        put_new_content(at, out);
    else if (choice != DROP)
        put_alternative(s, at, out);
}

/* Appends `around`, with `changed` in the place of the field `at`. */
static void put_spliced(rx_text *out, onnx_wire around, const site *at, const rx_text *changed) {
    put_span(out, around.at, at->whole.data);
    rx_text_append(out, changed->data, changed->length);
    put_span(out, at->field.content.end, around.end);
}

void fuzz_mutate_onnx(rx_bytes input, rx_text *out) {
    onnx_wire file = {input.data, (const uint8_t *)input.data + input.size};
    survey s = {out->arena};
    survey_message(&s, MODEL, file, NULL, 0);
    RX_ASSERT(s.sites.count > 0);
    const site *at = s.sites.items[fuzz_pick(s.sites.count)];
    /* Most changes to names and whole messages end at the first check, so numbers get more turns.
     */
    for (size_t tries = fuzz_pick(4); tries > 0 && at->field.type == ONNX_DELIMITED; tries--)
        at = s.sites.items[fuzz_pick(s.sites.count)];
    rx_text changed = {.arena = out->arena};
    put_changed(&s, at, &changed);
    for (; at->outer; at = at->outer) {
        rx_text content = {.arena = out->arena};
        put_spliced(&content, at->outer->field.content, at, &changed);
        changed.length = 0;
        put_field(&changed, &at->outer->field, &content);
    }
    put_spliced(out, file, at, &changed);
}
