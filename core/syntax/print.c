/* A tree to text, for messages and replies. Every operator gets parentheses. */
#include <math.h>

#include "formats/decimal.h"
#include "syntax/build.h"

static const char *const separators[RX_INFIX_COUNT] = {
    [RX_INFIX_NONE] = ", ",           [RX_INFIX_OR] = " or ",
    [RX_INFIX_AND] = " and ",         [RX_INFIX_EQUAL] = " == ",
    [RX_INFIX_NOT_EQUAL] = " != ",    [RX_INFIX_LESS_EQUAL] = " <= ",
    [RX_INFIX_LESS] = " < ",          [RX_INFIX_GREATER_EQUAL] = " >= ",
    [RX_INFIX_GREATER] = " > ",       [RX_INFIX_ADD] = " + ",
    [RX_INFIX_SUBTRACT] = " - ",      [RX_INFIX_MULTIPLY] = " * ",
    [RX_INFIX_FLOOR_DIVIDE] = " // ", [RX_INFIX_DIVIDE] = " / ",
    [RX_INFIX_MOD] = " % ",
};

static const struct {
    const char *opener, *closer;
} brackets[] = {
    [RX_SYNTAX_NAME] = {"", ""},      [RX_SYNTAX_CALL] = {"(", ")"},
    [RX_SYNTAX_INDEX] = {"[", "]"},   [RX_SYNTAX_NEGATIVE] = {"-(", ")"},
    [RX_SYNTAX_NOT] = {"(not ", ")"}, [RX_SYNTAX_CHAIN] = {"(", ")"},
};

static void print_number(rx_text *out, const rx_syntax *number) {
    if (number->kind == RX_SYNTAX_REAL && !isfinite(number->real)) {
        rx_text_add(out, isnan(number->real) ? "nan" : number->real > 0 ? "inf" : "-inf");
        return;
    }
    char digits[RX_DECIMAL_SIZE];
    const char *end = number->kind == RX_SYNTAX_REAL ? rx_print_double(digits, number->real)
                                                     : rx_print_int(digits, number->integer);
    rx_text_append(out, digits, (size_t)(end - digits));
}

void rx_syntax_print(rx_text *out, const rx_syntax *tree, size_t most) {
    if (tree->kind == RX_SYNTAX_INTEGER || tree->kind == RX_SYNTAX_REAL) {
        print_number(out, tree);
        return;
    }
    if (tree->name)
        rx_text_add(out, tree->name);
    rx_text_add(out, brackets[tree->kind].opener);
    for (const rx_syntax *operand = tree->first; operand && out->length <= most;
         operand = operand->next) {
        if (operand != tree->first)
            rx_text_add(out, separators[operand->infix]);
        rx_syntax_print(out, operand, most);
    }
    rx_text_add(out, brackets[tree->kind].closer);
}

const char *rx_syntax_string(rx_arena *arena, const rx_syntax *tree, size_t most) {
    rx_text text = {.arena = arena};
    rx_syntax_print(&text, tree, most);
    return rx_text_string(&text);
}
