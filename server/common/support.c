#include "common/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "relax/files.h"

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("relaxd: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

void make_printable(char *out, size_t capacity, const char *text) {
    size_t length = 0;
    rx_bytes whole = {text, strlen(text)};
    for (size_t i = 0; i < whole.size && length + sizeof "%XX" <= capacity; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte <= '~' && !rx_is_disruptive(whole, i))
            out[length++] = text[i];
        else
            length += (size_t)snprintf(out + length, capacity - length, "%%%02X", byte);
    }
    out[length] = '\0';
}
