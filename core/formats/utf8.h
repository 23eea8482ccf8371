#ifndef RX_FORMATS_UTF8_H
#define RX_FORMATS_UTF8_H

#include <stdbool.h>
#include <stddef.h>

static inline bool rx_utf8_continues(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The bytes of the character at `text`, or 0 where it is not valid UTF-8. */
static inline size_t rx_utf8_length(const char *text, size_t available) {
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > available)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!rx_utf8_continues(text[i]))
            return 0;
    unsigned char second = (unsigned char)text[1];
    bool overlong = (lead == 0xe0 && second < 0xa0) || (lead == 0xf0 && second < 0x90);
    bool no_character = (lead == 0xed && second >= 0xa0) || (lead == 0xf4 && second >= 0x90);
    return overlong || no_character ? 0 : length;
}

#endif
