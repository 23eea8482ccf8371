#include "common/conditions.h"

#include <string.h>
#include <strings.h>

#include "common/fields.h"

#define IF_MATCH "If-Match"
#define IF_NONE_MATCH "If-None-Match"
#define SEPARATORS ", \t"
#define WEAK_PREFIX "W/"

/* People leave the quotes out when they paste an id, which is taken as a strong tag. */
static bool line_matches(const char *line, const char *tag, bool weak_will_do) {
    while (*(line += strspn(line, SEPARATORS))) {
        bool is_weak = strncasecmp(line, WEAK_PREFIX, strlen(WEAK_PREFIX)) == 0;
        line += is_weak ? strlen(WEAK_PREFIX) : 0;
        bool is_quoted = *line == '"';
        line += is_quoted;
        size_t length = strcspn(line, is_quoted ? "\"" : SEPARATORS);
        bool is_any = !is_quoted && !is_weak && length == 1 && *line == '*';
        bool is_equal = *tag && length == strlen(tag) && strncmp(line, tag, length) == 0;
        if (is_any || (is_equal && (weak_will_do || !is_weak)))
            return true;
        line += length + (is_quoted && line[length]);
    }
    return false;
}

/* Several lines of one header are one list. */
static bool header_matches(rx_bytes fields, const char *header, const char *tag,
                           bool weak_will_do) {
    for (field item; tag && fields_next(&fields, &item);)
        if (item.kind == FIELD_HEADER && strcasecmp(item.name, header) == 0 &&
            line_matches(item.value, tag, weak_will_do))
            return true;
    return false;
}

bool has_conditions(rx_bytes fields) {
    return fields_header(fields, IF_MATCH) || fields_header(fields, IF_NONE_MATCH);
}

condition_outcome judge_conditions(rx_bytes fields, const char *tag) {
    if (fields_header(fields, IF_MATCH) && !header_matches(fields, IF_MATCH, tag, false))
        return IF_MATCH_FAILS;
    return header_matches(fields, IF_NONE_MATCH, tag, true) ? IF_NONE_MATCH_FAILS : CONDITIONS_HOLD;
}

const char *condition_header(condition_outcome outcome) {
    return outcome == IF_MATCH_FAILS ? IF_MATCH : IF_NONE_MATCH;
}
