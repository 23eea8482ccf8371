#include "formats/onnx/schema.h"

#include <stdatomic.h>
#include <stdlib.h>

struct onnx_schema {
    const char *domain, *name, *inputs, *outputs, *attributes;
    const char *t, *u, *v;
};

typedef struct dtype_group {
    const char *name, *members;
} dtype_group;

static const onnx_schema schemas[] = {
#define DTYPES(name, members)
#define STANDARD(...) {"", __VA_ARGS__},
#define MICROSOFT(...) {ONNX_MICROSOFT_DOMAIN, __VA_ARGS__},
#define ML(...) {ONNX_ML_DOMAIN, __VA_ARGS__},
#include "formats/onnx/schemas.def"
#undef DTYPES
#undef STANDARD
#undef MICROSOFT
#undef ML
};

static const dtype_group groups[] = {
#define DTYPES(name, members) {name, members},
#define STANDARD(...)
#define MICROSOFT(...)
#define ML(...)
#include "formats/onnx/schemas.def"
#undef DTYPES
#undef STANDARD
#undef MICROSOFT
#undef ML
};

/* ---- The words of the table ---- */

/* The opsets from `since` up to, but without, `until`. */
typedef struct opset_range {
    int64_t since, until;
} opset_range;

static const opset_range no_opsets = {0, 0}, all_opsets = {INT64_MIN, INT64_MAX};

typedef struct word {
    const char *text;
    size_t length;
    opset_range opsets;
} word;

static int64_t take_bound(const char **cursor, char mark, int64_t fallback) {
    if (**cursor != mark)
        return fallback;
    char *end;
    int64_t bound = strtoll(*cursor + 1, &end, 10);
    *cursor = end;
    return bound;
}

static word take_word(const char **cursor) {
    word taken = {*cursor, strcspn(*cursor, " @<")};
    *cursor += taken.length;
    taken.opsets.since = take_bound(cursor, '@', all_opsets.since);
    taken.opsets.until = take_bound(cursor, '<', all_opsets.until);
    *cursor += **cursor == ' ';
    return taken;
}

static word first_word(const char *words) {
    return take_word(&words);
}

static bool spells(word w, const char *text) {
    return (w.length == 0 || *w.text == *text) && strncmp(w.text, text, w.length) == 0 &&
           text[w.length] == '\0';
}

static bool is_empty(opset_range range) {
    return range.since >= range.until;
}

static bool holds(opset_range range, int64_t opset) {
    return opset >= range.since && (opset < range.until || range.until == all_opsets.until);
}

static opset_range overlap(opset_range a, opset_range b) {
    return (opset_range){a.since > b.since ? a.since : b.since,
                         a.until < b.until ? a.until : b.until};
}

/* Nothing that an opset has dropped comes back, so ranges join without a gap. */
static opset_range join(opset_range a, opset_range b) {
    if (is_empty(a) || is_empty(b))
        return is_empty(a) ? b : a;
    return (opset_range){a.since < b.since ? a.since : b.since,
                         a.until > b.until ? a.until : b.until};
}

/* What a letter or the name of a group stands for; NULL for a dtype. */
static const char *meaning_of(const onnx_schema *schema, word w) {
    if (w.length == 1)
        return w.text[0] == 'T' ? schema->t : w.text[0] == 'U' ? schema->u : schema->v;
    for (size_t i = 0; i < RX_COUNT_OF(groups); i++) {
        if (spells(w, groups[i].name))
            return groups[i].members;
    }
    return NULL;
}

/* The opsets in which `w` covers the dtype of that name, or any dtype if that is NULL. */
static opset_range opsets_with(const onnx_schema *schema, word w, const char *dtype) {
    const char *meaning = meaning_of(schema, w);
    if (!meaning)
        return !dtype || spells(w, dtype) ? w.opsets : no_opsets;
    opset_range found = no_opsets;
    while (*meaning && !(found.since == all_opsets.since && found.until == all_opsets.until))
        found = join(found, opsets_with(schema, take_word(&meaning), dtype));
    return overlap(found, w.opsets);
}

const onnx_schema *rx_onnx_find_schema(const char *domain, const char *op_type) {
    size_t length = strlen(op_type);
    for (size_t i = 0; i < RX_COUNT_OF(schemas); i++) {
        if (*schemas[i].name == *op_type && strncmp(schemas[i].name, op_type, length) == 0 &&
            strcmp(schemas[i].domain, domain) == 0 && first_word(schemas[i].name).length == length)
            return &schemas[i];
    }
    return NULL;
}

/* ---- What the table has been found to allow ---- */

/* Reading the table's words is slow, and a model asks the same few questions at every layer. A
 * question fits in one number, so threads can share those to which the answer was yes. */
typedef enum topic { OPERATOR = 1, INPUT, OUTPUT } topic;

#define TOO_LARGE_TO_REMEMBER 0
#define MOST_PLACES 64

static uint64_t question_of(const onnx_schema *schema, int64_t opset, topic asked, size_t index,
                            rx_dtype dtype) {
    if ((uint64_t)opset > UINT16_MAX)
        return TOO_LARGE_TO_REMEMBER;
    return (uint64_t)(schema - schemas) << 48 | (uint64_t)opset << 32 | index << 16 |
           (uint64_t)dtype << 8 | asked;
}

static _Atomic uint64_t *memory_of(uint64_t question) {
    enum { BITS = 12 };
    static _Atomic uint64_t allowed[1 << BITS];
    return &allowed[rx_hash_mix(0, question) >> (64 - BITS)];
}

static bool was_allowed(uint64_t question) {
    return question != TOO_LARGE_TO_REMEMBER &&
           atomic_load_explicit(memory_of(question), memory_order_relaxed) == question;
}

static void remember_allowed(uint64_t question) {
    atomic_store_explicit(memory_of(question), question, memory_order_relaxed);
}

bool rx_onnx_opset_has(const onnx_schema *schema, int64_t opset) {
    uint64_t question = question_of(schema, opset, OPERATOR, 0, RX_DTYPE_UNKNOWN);
    if (was_allowed(question))
        return true;
    bool has = holds(first_word(schema->name).opsets, opset);
    if (has)
        remember_allowed(question);
    return has;
}

/* ---- The checks ---- */

/* `fault` says what is wrong, and `allowed` in which opsets it would not be. */
static _Noreturn void refuse(const onnx_call *call, rx_code code, opset_range allowed,
                             const char *fault) {
    rx_builder *b = call->b;
    if (is_empty(allowed))
        rx_fail(b, NULL, code, "%s", fault);
    bool is_later = call->opset < allowed.since;
    rx_fail(b, NULL, code, "%s in opset %" PRId64 ", only %s opset %" PRId64, fault, call->opset,
            is_later ? "from" : "before", is_later ? allowed.since : allowed.until);
}

static _Noreturn void refuse_unknown_attribute(const onnx_schema *schema, const onnx_call *call,
                                               const char *name) {
    rx_builder *b = call->b;
    rx_suggestion nearest = {.wanted = name};
    for (const char *cursor = schema->attributes; *cursor;) {
        word known = take_word(&cursor);
        if (holds(known.opsets, call->opset))
            rx_suggest(&nearest, rx_string_copy(b->arena, known.text, known.length));
    }
    rx_hint_nearest(b->diagnostics,
                    rx_complain(b, NULL, RX_CODE_UNKNOWN_ATTRIBUTE, "has no attribute `%s`", name),
                    &nearest);
    rx_abandon();
}

static opset_range opsets_with_attribute(const onnx_schema *schema, const char *name) {
    const char *words = schema->attributes;
    for (const char *at = words; *name && (at = strstr(at, name)) != NULL; at++) {
        word known = first_word(at);
        if ((at == words || at[-1] == ' ') && known.length == strlen(name))
            return known.opsets;
    }
    return no_opsets;
}

static void check_attribute(const onnx_schema *schema, const onnx_call *call,
                            const onnx_attribute *attribute) {
    const char *name = attribute->name;
    opset_range allowed = opsets_with_attribute(schema, name);
    if (is_empty(allowed))
        refuse_unknown_attribute(schema, call, name);
    if (!holds(allowed, call->opset))
        refuse(call, RX_CODE_UNKNOWN_ATTRIBUTE, allowed,
               rx_format(call->b->arena, "has no attribute `%s`", name));
    if (rx_onnx_find_attribute(call->attributes, name) != attribute)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `%s` is given twice", name);
}

/* The word for an operand. One that is followed by dots serves all later operands too. */
static word place_of(const char *places, size_t index) {
    word place = {"", 0, no_opsets};
    for (size_t i = 0; i <= index && *places != '.'; i++) {
        if (!*places)
            return (word){"", 0, no_opsets};
        place = take_word(&places);
    }
    return place;
}

static void check_operand(const onnx_schema *schema, const onnx_call *call, topic side,
                          size_t index, rx_dtype dtype) {
    rx_arena *arena = call->b->arena;
    word place = place_of(side == INPUT ? schema->inputs : schema->outputs, index);
    const char *noun = side == INPUT ? "input" : "output";
    const char *dtype_name = dtype == RX_DTYPE_UNKNOWN ? NULL : rx_dtype_name(dtype);
    opset_range allowed = opsets_with(schema, place, dtype_name);
    if (holds(allowed, call->opset))
        return;
    opset_range present = opsets_with(schema, place, NULL);
    if (!holds(present, call->opset))
        refuse(call, RX_CODE_ARGUMENT_COUNT, present,
               rx_format(arena, "has no %s %zu", noun, index));
    refuse(call, RX_CODE_INVALID_DTYPE, allowed,
           rx_format(arena, "%s %zu cannot be %s", noun, index, dtype_name));
}

static void check_operands(const onnx_schema *schema, const onnx_call *call, topic side,
                           rx_nodes operands, const bool *wanted) {
    for (size_t i = 0; i < operands.count; i++) {
        if (!operands.items[i] || (wanted && !wanted[i]))
            continue;
        const rx_type *type = operands.items[i]->type;
        rx_dtype dtype = type->kind == RX_TYPE_TENSOR ? type->dtype : RX_DTYPE_UNKNOWN;
        /* No operator has so many places, so the later operands are all in the same one. */
        size_t place = i < MOST_PLACES ? i : MOST_PLACES;
        uint64_t question = question_of(schema, call->opset, side, place, dtype);
        if (was_allowed(question))
            continue;
        check_operand(schema, call, side, i, dtype);
        remember_allowed(question);
    }
}

void rx_onnx_check_node(const onnx_schema *schema, const onnx_call *call) {
    if (!rx_onnx_opset_has(schema, call->opset))
        refuse(call, RX_CODE_INVALID_ONNX, first_word(schema->name).opsets,
               "the operator does not exist");
    for (size_t i = 0; i < call->attributes.count; i++) {
        if (!rx_onnx_is_remark(call->attributes.items[i].name))
            check_attribute(schema, call, &call->attributes.items[i]);
    }
    check_operands(schema, call, INPUT, call->inputs, NULL);
}

void rx_onnx_check_outputs(const onnx_schema *schema, const onnx_call *call) {
    check_operands(schema, call, OUTPUT, (rx_nodes){call->outputs, call->output_count},
                   call->wanted);
}
