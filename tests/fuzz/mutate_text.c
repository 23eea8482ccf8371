/* JSON, programs and dimensions alike are words, numbers, and lists of items in brackets. Quotes
 * mean nothing here, so that the same holds inside a string such as "float32[n, 4]". */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "mutation.h"

#define DEEPEST 64
#define LONGEST_WORD 40

typedef enum piece_kind { NUMBER, WORD, ITEM, VALUE, KIND_COUNT } piece_kind;

typedef struct piece {
    size_t start, end;
    uint64_t place;
} piece;

/* A list that is open. An item may be a key and a value. */
typedef struct level {
    uint64_t owner, key; /* hashes of the words before the list, and before the value */
    size_t item_start, value_start;
} level;

typedef struct survey {
    rx_arena *arena;
    const char *text;
    size_t size;
    RX_VECTOR(piece) pieces[KIND_COUNT];
    uint64_t last_word;
    level levels[DEEPEST];
    int depth;
} survey;

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static void note(survey *s, piece_kind kind, size_t start, size_t end, uint64_t place) {
    while (start < end && s->text[start] == ' ')
        start++;
    if (start < end)
        RX_PUSH(s->arena, &s->pieces[kind], (piece){start, end, rx_hash_mix(place, kind)});
}

/* Returns its end. A word's place is the key that it belongs to, and the mark that follows it. */
static size_t survey_word(survey *s, size_t start) {
    size_t end = start;
    uint64_t hash = 0;
    for (; end < s->size && is_in_word(s->text[end]); end++)
        hash = rx_hash_mix(hash, (uint8_t)s->text[end]);
    if (end - start > LONGEST_WORD)
        return end;
    if (isdigit((unsigned char)s->text[start])) {
        note(s, NUMBER, start - (start > 0 && s->text[start - 1] == '-'), end, 0);
        return end;
    }
    const level *in = &s->levels[s->depth];
    uint8_t mark = end < s->size ? (uint8_t)s->text[end] : 0;
    uint64_t key = in->value_start ? in->key : in->owner;
    note(s, WORD, start, end, rx_hash_mix(mark == '(' || mark == '[' ? 0 : key, mark));
    s->last_word = hash;
    return end;
}

static void end_item(survey *s, size_t at) {
    level *in = &s->levels[s->depth];
    note(s, ITEM, in->item_start, at, in->owner);
    if (in->value_start)
        note(s, VALUE, in->value_start, at, in->key);
    in->item_start = at + 1;
    in->value_start = 0;
}

static void survey_mark(survey *s, size_t at) {
    level *in = &s->levels[s->depth];
    char c = s->text[at];
    if (strchr("([{", c) && s->depth + 1 < DEEPEST) {
        bool follows_word = at > 0 && is_in_word(s->text[at - 1]);
        uint64_t owner = follows_word ? s->last_word : in->value_start ? in->key : in->owner;
        s->levels[++s->depth] = (level){rx_hash_mix(owner, (uint8_t)c), .item_start = at + 1};
    } else if (strchr(")]}", c) && s->depth > 0) {
        end_item(s, at);
        s->depth--;
    } else if (c == ',' || c == '\n') {
        end_item(s, at);
    } else if ((c == ':' || c == '=') && !in->value_start) {
        in->key = s->last_word;
        in->value_start = at + 1;
    }
}

/* A step to a neighbour makes a reference to one of TVM's nodes point at a similar one. */
static void put_number(const char *old, rx_text *out) {
    static const char *const others[] = {"0.5", "1e30", "-1e-30", "NaN", "null", "[]", "true"};
    if (fuzz_pick(12) == 0)
        rx_text_add(out, others[fuzz_pick(RX_COUNT_OF(others))]);
    else if (fuzz_pick(3) == 0)
        rx_text_printf(out, "%.0f", strtod(old, NULL) + (double)fuzz_pick(9) - 5);
    else
        rx_text_printf(out, "%" PRId64, fuzz_integer());
}

static void put_piece(const survey *s, const piece *p, rx_text *out) {
    rx_text_append(out, s->text + p->start, p->end - p->start);
}

/* A name from the same input is likely to be defined there. */
static void put_alternative(const survey *s, piece_kind kind, const piece *old, rx_text *out) {
    for (size_t tries = fuzz_pick(2) * 16; tries > 0; tries--) {
        const piece *other = &s->pieces[kind].items[fuzz_pick(s->pieces[kind].count)];
        if (other != old && other->place == old->place) {
            put_piece(s, other, out);
            return;
        }
    }
    fuzz_recall(old->place, out);
}

/* Drops the item, replaces it, or adds another. Returns where the input goes on. */
static size_t put_items(const survey *s, const piece *old, rx_text *out) {
    size_t choice = fuzz_pick(4);
    if (choice == 0 && s->text[old->end] == ',')
        return old->end + 1;
    if (choice > 1) {
        put_piece(s, old, out);
        rx_text_add(out, s->text[old->end] == '\n' ? "\n" : ",");
    }
    put_alternative(s, ITEM, old, out);
    return old->end;
}

void fuzz_mutate_text(rx_bytes input, rx_text *out) {
    survey s = {out->arena, rx_string_copy(out->arena, input.data, input.size), input.size};
    for (size_t at = 0; at < s.size;) {
        if (is_in_word(s.text[at]))
            at = survey_word(&s, at);
        else
            survey_mark(&s, at++);
    }
    piece_kind kind = fuzz_pick(4) ? (piece_kind)fuzz_pick(KIND_COUNT) : NUMBER;
    size_t count = s.pieces[kind].count;
    if (count == 0)
        return;
    for (size_t i = 0; kind != NUMBER && i < count; i++) {
        const piece *p = &s.pieces[kind].items[i];
        fuzz_remember(p->place, (rx_bytes){s.text + p->start, p->end - p->start});
    }
    const piece *old = &s.pieces[kind].items[fuzz_pick(count)];
    size_t rest = old->end;
    rx_text_append(out, s.text, old->start);
    if (kind == NUMBER)
        put_number(s.text + old->start, out);
    else if (kind == ITEM)
        rest = put_items(&s, old, out);
    else
        put_alternative(&s, kind, old, out);
    rx_text_append(out, s.text + rest, s.size - rest);
}
