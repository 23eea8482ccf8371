#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "service/outputs/index.h"

/* No tensor is this long, and sums of such numbers do not overflow. */
#define FARTHEST (INT64_C(1) << 56)

bool rx_ends_in_bracket(const char *text) {
    return *text && text[strlen(text) - 1] == ']';
}

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool take_number(const char **at, int64_t *out) {
    char *end;
    long long value = strtoll(*at, &end, 10);
    if (end == *at)
        return false;
    *at = end;
    *out = value > FARTHEST ? FARTHEST : value < -FARTHEST ? -FARTHEST : value;
    return true;
}

static bool take_item(const char **at, rx_index_item *item) {
    *item = (rx_index_item){.step = 1};
    if (take(at, "...")) {
        item->kind = RX_INDEX_ELLIPSIS;
        return true;
    }
    if (take(at, "None")) {
        item->kind = RX_INDEX_NEW_AXIS;
        return true;
    }
    item->has_start = take_number(at, &item->start);
    if (!take(at, ":"))
        return item->has_start;
    item->kind = RX_INDEX_RANGE;
    item->has_stop = take_number(at, &item->stop);
    if (take(at, ":"))
        take_number(at, &item->step);
    return item->step != 0;
}

const rx_index *rx_parse_index(rx_arena *arena, const char *text) {
    const char *at = strrchr(text, '[');
    if (!at)
        return NULL;
    rx_index *index = RX_NEW(arena, rx_index);
    index->name = rx_string_copy(arena, text, (size_t)(at++ - text));
    for (bool goes_on = true; goes_on;) {
        if (index->count == RX_COUNT_OF(index->items) ||
            !take_item(&at, &index->items[index->count++]))
            return NULL;
        bool has_comma = take(&at, ",");
        goes_on = !take(&at, "]");
        if (goes_on && !has_comma)
            return NULL;
    }
    return *at ? NULL : index;
}

void rx_put_index_form(rx_text *out, const rx_index *index) {
    rx_text_printf(out, "%zu:%s[", strlen(index->name), index->name);
    for (int i = 0; i < index->count; i++) {
        const rx_index_item *item = &index->items[i];
        rx_text_printf(out, "%d%d%d%" PRId64 ",", (int)item->kind, item->has_start, item->has_stop,
                       item->step);
    }
    rx_text_add(out, "]");
}
