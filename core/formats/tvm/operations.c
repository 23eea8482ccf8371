#include "formats/tvm/operations.h"

#include <string.h>

#include "kernels/elements/scalar.h"

/* In a formula, a, b and c stand for the operands. An empty `as_dim` means the same formula, and
 * none means that a dimension cannot have it. */
static const struct form {
    const char *kind, *formula, *as_dim;
} forms[] = {
    {"Add", "a + b", ""},
    {"Sub", "a - b", ""},
    {"Mul", "a * b", ""},
    {"Div", "divide(a, b)", "a // b"},
    {"Mod", "mod(a, b)", "a % b"},
    {"FloorDiv", "a // b", ""},
    {"FloorMod", "a % b", ""},
    {"Min", "min(a, b)", ""},
    {"Max", "max(a, b)", ""},
    {"EQ", "a == b", ""},
    {"NE", "a != b", ""},
    {"LT", "a < b", ""},
    {"LE", "a <= b", ""},
    {"GT", "a > b", ""},
    {"GE", "a >= b", ""},
    {"And", "a and b", ""},
    {"Or", "a or b", ""},
    {"Not", "not a", ""},
    {"Select", "select(a, b, c)", ""},
    {"BitwiseAnd", "bitwise_and(a, b)"},
    {"BitwiseOr", "bitwise_or(a, b)"},
    {"BitwiseXor", "bitwise_xor(a, b)"},
    {"BitwiseNot", "bitwise_not(a)"},
    {"LShift", "left_shift(a, b)"},
    {"RShift", "right_shift(a, b)"},
    /* The intrinsics that do not have the name of one of our scalar functions. */
    {"ceildiv", "(a - 1) // b + 1", ""},
    {"if_then_else", "select(a, b, c)", ""},
    {"likely", "a", ""},
    {"fabs", "abs(a)"},
    {"nearbyint", "round(a)"},
    {"pow", "power(a, b)"},
    {"fmod", "mod(a, b)"},
    {"fma", "a * b + c"},
    {"hypot", "sqrt(power(a, 2) + power(b, 2))"},
    {"exp2", "power(2, a)"},
    {"exp10", "power(10, a)"},
    {"log2", "log(a) / 0.6931471805599453"},
    {"log10", "log(a) / 2.302585092994046"},
    {"shift_left", "left_shift(a, b)"},
    {"shift_right", "right_shift(a, b)"},
    {"large_uint_imm", "uint64(a) + left_shift(uint64(b), 32)"},
};

static size_t operand_count(const rx_syntax *formula) {
    size_t count = formula->kind == RX_SYNTAX_NAME ? (size_t)(*formula->name - 'a') + 1 : 0;
    for (const rx_syntax *operand = formula->first; operand; operand = operand->next) {
        size_t inner = operand_count(operand);
        count = inner > count ? inner : count;
    }
    return count;
}

/* NULL if there is none. */
static const char *formula_text(rx_arena *arena, const char *name, bool is_dim) {
    for (const struct form *form = forms; form < forms + RX_COUNT_OF(forms); form++)
        if (strcmp(form->kind, name) == 0)
            return is_dim && (!form->as_dim || *form->as_dim) ? form->as_dim : form->formula;
    for (int own = RX_SCALAR_ADD; own < RX_SCALAR_COUNT && !is_dim; own++)
        if (strcmp(rx_scalar_infos[own].name, name) == 0)
            return rx_format(arena, "%s(%s)", name,
                             rx_scalar_infos[own].operand_count == 1 ? "a" : "a, b");
    return NULL;
}

rx_tvm_operation rx_tvm_operation_named(rx_table *formulas, rx_arena *arena, const char *name,
                                        bool is_dim) {
    rx_tvm_operation *both = rx_table_get(formulas, name);
    if (both)
        return both[is_dim];
    both = RX_NEW_ARRAY(arena, rx_tvm_operation, 2);
    for (int i = 0; i < 2; i++) {
        const char *text = formula_text(arena, name, i == 1);
        if (text) {
            both[i].formula = rx_parse_trusted(arena, text);
            both[i].operand_count = operand_count(both[i].formula);
        }
    }
    rx_table_set(formulas, arena, name, both);
    return both[is_dim];
}

const rx_syntax *rx_tvm_apply(rx_arena *arena, const rx_syntax *formula,
                              const rx_syntax *const *operands) {
    if (formula->kind == RX_SYNTAX_NAME)
        return operands[*formula->name - 'a'];
    const rx_syntax *operand = formula->first;
    if (!operand)
        return formula;
    if (formula->kind == RX_SYNTAX_CHAIN) {
        const rx_syntax *left = rx_tvm_apply(arena, operand, operands);
        return rx_syntax_join(arena, left, operand->next->infix,
                              rx_tvm_apply(arena, operand->next, operands));
    }
    rx_syntax *filled = rx_syntax_named(arena, formula->kind, formula->name);
    for (; operand; operand = operand->next)
        rx_syntax_add(arena, filled, rx_tvm_apply(arena, operand, operands));
    return filled;
}
