#include "formats/tvm/names.h"

#include <ctype.h>

#include "loops/loops.h"

/* A longer name of a symbol or a buffer is cut. */
#define LONGEST_IDENTIFIER 100

const char *rx_tvm_identifier(rx_arena *arena, const char *hint) {
    char *name = rx_format(arena, "v%.*s", LONGEST_IDENTIFIER, hint);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return rx_is_loop_name(name + 1) ? name + 1 : name;
}

/* Each name that is taken counts the suffixes that have been tried for it. */
const char *rx_tvm_unique_name(rx_table *taken, rx_arena *arena, const char *hint) {
    size_t *suffix = rx_table_get(taken, hint);
    const char *name = hint;
    while (suffix && rx_table_get(taken, name))
        name = rx_format(arena, "%s_%zu", hint, ++*suffix);
    rx_table_set(taken, arena, name, RX_NEW(arena, size_t));
    return name;
}
