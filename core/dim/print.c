#include <inttypes.h>

#include "dim/terms.h"

/* How tightly an expression binds, as in Python. */
typedef enum level { OR, AND, COMPARISON, SUM, PRODUCT, ATOM } level;

static void print(rx_text *text, const rx_dim *dim, level needed);

/* (n + 240) // 320 - 1, which reads better as (n - 80) // 320. Gives the numerator's new offset. */
static bool is_shifted_quotient(const rx_dim *sum, int64_t *out_offset) {
    if (sum->kind != RX_DIM_SUM || sum->count != 1 || sum->coefficients[0] != 1 || sum->value >= 0)
        return false;
    const rx_dim *quotient = sum->operands[0];
    if (quotient->kind != RX_DIM_FLOOR_DIV || !rx_dim_is_int(quotient->operands[1]))
        return false;
    int64_t offset = rx_constant_term(quotient->operands[0]);
    return offset > 0 && rx_term_at(quotient->operands[0], 0).coefficient > 0 &&
           !__builtin_mul_overflow(sum->value, quotient->operands[1]->value, out_offset) &&
           !__builtin_add_overflow(*out_offset, offset, out_offset);
}

static level level_of(const rx_dim *dim) {
    if (is_shifted_quotient(dim, &(int64_t){0}))
        return PRODUCT;
    switch (dim->kind) {
    case RX_DIM_INT:
        return dim->value < 0 ? SUM : ATOM;
    case RX_DIM_SUM:
        return dim->count == 1 && dim->value == 0 && dim->coefficients[0] > 0 ? PRODUCT : SUM;
    case RX_DIM_PRODUCT:
    case RX_DIM_FLOOR_DIV:
    case RX_DIM_MOD:
        return PRODUCT;
    case RX_COND_GE:
    case RX_COND_EQ:
    case RX_COND_NE:
        return COMPARISON;
    case RX_COND_AND:
        return AND;
    case RX_COND_OR:
        return OR;
    default:
        return ATOM;
    }
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static void print_list(rx_text *text, const rx_dim *dim, const char *separator, level needed) {
    for (size_t i = 0; i < dim->count; i++) {
        rx_text_add(text, i ? separator : "");
        print(text, dim->operands[i], needed);
    }
}

/* Prints the terms whose coefficient has `sign`, without it. Returns whether there were any. */
static bool print_terms(rx_text *text, const rx_dim *dim, int sign, const char *first,
                        const char *later) {
    bool any = false;
    for (size_t i = 0; i < rx_term_count(dim); i++) {
        rx_term term = rx_term_at(dim, i);
        if ((term.coefficient < 0) != (sign < 0))
            continue;
        const char *prefix = any ? later : first;
        bool scaled = magnitude(term.coefficient) != 1;
        bool after_operator = scaled || prefix[0] == '-';
        rx_text_add(text, prefix);
        if (scaled)
            rx_text_printf(text, "%" PRIu64 " * ", magnitude(term.coefficient));
        /* A product keeps its own divisions in parentheses, so it needs none. */
        print(text, term.monomial,
              after_operator && term.monomial->kind != RX_DIM_PRODUCT ? ATOM : PRODUCT);
        any = true;
    }
    return any;
}

static void print_offset(rx_text *text, int64_t value, int sign, bool after_terms) {
    bool negative = value != 0 && (value < 0) != (sign < 0);
    if (!after_terms)
        rx_text_printf(text, "%s%" PRIu64, negative ? "-" : "", magnitude(value));
    else if (value != 0)
        rx_text_printf(text, " %c %" PRIu64, negative ? '-' : '+', magnitude(value));
}

static void print_shifted_quotient(rx_text *text, const rx_dim *quotient, int64_t offset) {
    rx_text_add(text, "(");
    print_terms(text, quotient->operands[0], 1, "", " + ");
    print_terms(text, quotient->operands[0], -1, " - ", " - ");
    print_offset(text, offset, 1, true);
    rx_text_add(text, ") // ");
    print(text, quotient->operands[1], ATOM);
}

static void print_sum(rx_text *text, const rx_dim *sum) {
    int64_t offset;
    if (is_shifted_quotient(sum, &offset)) {
        print_shifted_quotient(text, sum->operands[0], offset);
        return;
    }
    bool started = print_terms(text, sum, 1, "", " + ");
    bool constant_first = !started && sum->value > 0;
    if (constant_first)
        print_offset(text, sum->value, 1, false);
    print_terms(text, sum, -1, started || constant_first ? " - " : "-", " - ");
    if (!constant_first)
        print_offset(text, sum->value, 1, true);
}

/* Puts the terms on the sides where they are positive, and the constant on the right. */
static void print_comparison(rx_text *text, const rx_cond *condition) {
    const rx_dim *dim = condition->operands[0];
    if (!print_terms(text, dim, 1, "", " + ")) {
        print_terms(text, dim, -1, "", " + ");
        rx_text_add(text, " <= ");
        print_offset(text, rx_constant_term(dim), 1, false);
        return;
    }
    rx_text_add(text, condition->kind == RX_COND_GE   ? " >= "
                      : condition->kind == RX_COND_EQ ? " == "
                                                      : " != ");
    print_offset(text, rx_constant_term(dim), -1, print_terms(text, dim, -1, "", " + "));
}

/* An integer operand goes last, and more than two nest: min(a, min(b, 3)). */
static void print_extreme(rx_text *text, const rx_dim *dim) {
    size_t printed = 0;
    for (int integers = 0; integers < 2; integers++) {
        for (size_t i = 0; i < dim->count; i++) {
            if (rx_dim_is_int(dim->operands[i]) != integers)
                continue;
            bool last = ++printed == dim->count;
            rx_text_add(text, last ? "" : dim->kind == RX_DIM_MIN ? "min(" : "max(");
            print(text, dim->operands[i], SUM);
            rx_text_add(text, last ? "" : ", ");
        }
    }
    for (size_t i = 1; i < dim->count; i++)
        rx_text_add(text, ")");
}

static void print_bare(rx_text *text, const rx_dim *dim) {
    switch (dim->kind) {
    case RX_DIM_INT:
        print_offset(text, dim->value, 1, false);
        break;
    case RX_DIM_SYMBOL:
        rx_text_add(text, dim->name);
        break;
    case RX_DIM_SUM:
        print_sum(text, dim);
        break;
    case RX_DIM_PRODUCT:
        print_list(text, dim, " * ", ATOM);
        break;
    case RX_DIM_FLOOR_DIV:
    case RX_DIM_MOD:
        print(text, dim->operands[0], PRODUCT);
        rx_text_add(text, dim->kind == RX_DIM_MOD ? " % " : " // ");
        print(text, dim->operands[1], ATOM);
        break;
    case RX_DIM_MIN:
    case RX_DIM_MAX:
        print_extreme(text, dim);
        break;
    case RX_DIM_SELECT:
        rx_text_add(text, "select(");
        print_list(text, dim, ", ", OR);
        rx_text_add(text, ")");
        break;
    case RX_COND_AND:
    case RX_COND_OR:
        print_list(text, dim, dim->kind == RX_COND_AND ? " and " : " or ", COMPARISON);
        break;
    default:
        print_comparison(text, dim);
    }
}

static void print(rx_text *text, const rx_dim *dim, level needed) {
    bool parenthesized = level_of(dim) < needed;
    rx_text_add(text, parenthesized ? "(" : "");
    print_bare(text, dim);
    rx_text_add(text, parenthesized ? ")" : "");
}

void rx_dim_print(rx_text *text, const rx_dim *dim) {
    print(text, dim, OR);
}

const char *rx_dim_string(const rx_dim *dim) {
    if (dim->kind == RX_DIM_SYMBOL)
        return dim->name;
    rx_text text = {.arena = dim->table->arena};
    rx_dim_print(&text, dim);
    return rx_text_string(&text);
}
