/* The one rule for which characters of users' text must not reach a terminal or a log. */
#include <unictype.h>
#include <unistr.h>

#include "relax/files.h"

static bool follows_only_blanks(const uint8_t *line_or_earlier, const uint8_t *at) {
    ucs4_t character;
    while (at > line_or_earlier && at[-1] != '\n') {
        at = u8_prev(&character, at, line_or_earlier);
        if (!at || !uc_is_property_white_space(character))
            return false;
    }
    return true;
}

static bool follows_hashes(const uint8_t *start, const uint8_t *at) {
    while (at > start && at[-1] >= 'a' && at[-1] <= 'z')
        at--;
    return at - start >= 2 && at[-1] == '#' && at[-2] == '#';
}

bool rx_is_disruptive(rx_bytes text, size_t offset) {
    const uint8_t *start = text.data, *at = start + offset;
    if (*at == ':')
        return offset + 1 < text.size && at[1] == ':' && follows_only_blanks(start, at);
    if (*at == '[')
        return follows_hashes(start, at);
    if (*at >= ' ' && *at <= '~')
        return false;
    ucs4_t character;
    /* XML forbids the last two. */
    return u8_mbtoucr(&character, at, text.size - offset) < 0 || uc_is_cntrl(character) ||
           uc_is_property_bidi_control(character) || character == 0xfffe || character == 0xffff;
}
