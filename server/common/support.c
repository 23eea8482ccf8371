#include "common/support.h"

#include <stdarg.h>
#include <stdio.h>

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
    for (; *text && length + sizeof "%XX" <= capacity; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte >= ' ' && byte <= '~')
            out[length++] = *text;
        else
            length += (size_t)snprintf(out + length, capacity - length, "%%%02X", byte);
    }
    out[length] = '\0';
}
