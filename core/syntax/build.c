#include "syntax/build.h"

#include <string.h>

rx_syntax *rx_syntax_named(rx_arena *arena, rx_syntax_kind kind, const char *name) {
    rx_syntax *tree = RX_NEW(arena, rx_syntax);
    tree->kind = kind;
    tree->name = name;
    return tree;
}

rx_syntax *rx_syntax_integer(rx_arena *arena, int64_t value) {
    rx_syntax *tree = rx_syntax_named(arena, RX_SYNTAX_INTEGER, NULL);
    tree->integer = value;
    return tree;
}

rx_syntax *rx_syntax_real(rx_arena *arena, double value) {
    rx_syntax *tree = rx_syntax_named(arena, RX_SYNTAX_REAL, NULL);
    tree->real = value;
    return tree;
}

static rx_syntax *append(rx_arena *arena, rx_syntax *tree, const rx_syntax *operand) {
    rx_syntax *copy = RX_COPY_ARRAY(arena, rx_syntax, operand, 1);
    copy->infix = RX_INFIX_NONE;
    copy->next = NULL;
    const rx_syntax **link = &tree->first;
    while (*link)
        link = &((rx_syntax *)*link)->next;
    *link = copy;
    return copy;
}

rx_syntax *rx_syntax_add(rx_arena *arena, rx_syntax *tree, const rx_syntax *operand) {
    append(arena, tree, operand);
    return tree;
}

rx_syntax *rx_syntax_join(rx_arena *arena, const rx_syntax *left, rx_infix infix,
                          const rx_syntax *right) {
    rx_syntax *chain = rx_syntax_named(arena, RX_SYNTAX_CHAIN, NULL);
    append(arena, chain, left);
    append(arena, chain, right)->infix = infix;
    return chain;
}

rx_syntax *rx_syntax_select(rx_arena *arena, const rx_syntax *condition, const rx_syntax *then,
                            const rx_syntax *otherwise) {
    rx_syntax *call = rx_syntax_named(arena, RX_SYNTAX_CALL, "select");
    append(arena, call, condition);
    append(arena, call, then);
    return rx_syntax_add(arena, call, otherwise);
}

bool rx_syntax_equal_operands(const rx_syntax *a, const rx_syntax *b) {
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (a->infix != b->infix || !rx_syntax_equal(a, b))
            return false;
    return a == b;
}

bool rx_syntax_equal(const rx_syntax *a, const rx_syntax *b) {
    if (a->kind != b->kind)
        return false;
    if (a->kind == RX_SYNTAX_INTEGER)
        return a->integer == b->integer;
    if (a->kind == RX_SYNTAX_REAL)
        return a->real == b->real;
    return (!a->name || strcmp(a->name, b->name) == 0) && rx_syntax_equal_operands(a, b);
}
