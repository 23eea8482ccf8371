/* A model's names are data. These keep them so in identifiers, comments and strings. */
#include <string.h>

#include "export/export.h"

#define LONGEST_IDENTIFIER 48
#define LONGEST_COMMENT 400

/* The keywords of C and C++, and the lower-case macros of compilers and of the C library. */
static const char reserved[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl complex concept const const_cast consteval constexpr constinit"
    " continue decltype default delete do double dynamic_cast else enum errno explicit export"
    " extern false float for friend goto if imaginary inline int linux long math_errhandling"
    " mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return sched_priority short"
    " signed sizeof static static_assert static_cast stderr stdin stdout struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix"
    " unsigned using virtual void volatile while xor xor_eq ";

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_prefix_word(const char *name, const char *word) {
    size_t length = strlen(word);
    return strncmp(name, word, length) == 0 && (!name[length] || name[length] == '_');
}

bool rx_is_library_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return is_lower(*name) && !name[length] && length <= LONGEST_IDENTIFIER &&
           !is_prefix_word(name, "rx") && !is_prefix_word(name, "relax") &&
           strcmp(name, "example") != 0 && strcmp(name, "externals") != 0;
}

/* Its letters and digits, with one `_` for each run of other characters between them. */
static const char *words_of(rx_arena *arena, const char *name) {
    rx_text words = {.arena = arena};
    for (bool is_apart = false; *name && words.length < LONGEST_IDENTIFIER; name++) {
        char c = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
        bool is_kept = is_lower(c) || is_digit(c);
        if (is_kept)
            rx_text_printf(&words, "%s%c", is_apart && words.length ? "_" : "", c);
        is_apart = !is_kept;
    }
    return rx_text_string(&words);
}

const char *rx_identifier_for(rx_arena *arena, rx_table *taken, const char *name) {
    const char *stem = words_of(arena, name);
    if (!is_lower(*stem))
        stem = rx_format(arena, "value%s%s", *stem ? "_" : "", stem);
    size_t length = strlen(stem);
    bool is_type = length > 2 && strcmp(stem + length - 2, "_t") == 0;
    if (is_type || strstr(reserved, rx_format(arena, " %s ", stem)))
        stem = rx_format(arena, "%s_value", stem);
    /* Each stem remembers its last number, so many names that look alike take no search. */
    size_t *uses = rx_table_get(taken, stem);
    const char *identifier = stem;
    while (rx_table_get(taken, identifier))
        identifier = rx_format(arena, "%s_%zu", stem, ++*uses + 1);
    rx_table_set(taken, arena, identifier, RX_NEW(arena, size_t));
    return identifier;
}

const char *rx_as_comment(rx_arena *arena, const char *text) {
    rx_text out = {.arena = arena};
    const char *at = text;
    for (; *at && out.length < LONGEST_COMMENT; at++) {
        unsigned char c = (unsigned char)*at;
        bool marks_comment = c == '/' && (at == text || !at[1] || at[1] == '*' || at[-1] == '*');
        bool starts_trigraph = c == '?' && at[1] == '?';
        if (c < ' ' || c > '~' || c == '\\' || c == '`' || marks_comment || starts_trigraph)
            rx_text_printf(&out, c == '`' ? "'" : "\\x%02x", c);
        else
            rx_text_append(&out, at, 1);
    }
    rx_text_add(&out, *at ? "..." : "");
    return rx_text_string(&out);
}

const char *rx_as_string_literal(rx_arena *arena, const char *text) {
    rx_text out = {.arena = arena};
    rx_text_add(&out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("\"\\?", *at))
            rx_text_printf(&out, "\\%03o", *at);
        else
            rx_text_printf(&out, "%c", *at);
    }
    rx_text_add(&out, "\"");
    return rx_text_string(&out);
}
