/* Text to a tree, by precedence climbing. */
#include <string.h>

#include "formats/decimal.h"
#include "relax/limits.h"
#include "syntax/syntax.h"

typedef enum precedence { ANY, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN } precedence;

/* Where one token starts another, the longer comes first. */
static const struct {
    char token[4];
    precedence level;
} infixes[RX_INFIX_COUNT] = {
    [RX_INFIX_OR] = {"or", OR},
    [RX_INFIX_AND] = {"and", AND},
    [RX_INFIX_EQUAL] = {"==", COMPARISON},
    [RX_INFIX_NOT_EQUAL] = {"!=", COMPARISON},
    [RX_INFIX_LESS_EQUAL] = {"<=", COMPARISON},
    [RX_INFIX_LESS] = {"<", COMPARISON},
    [RX_INFIX_GREATER_EQUAL] = {">=", COMPARISON},
    [RX_INFIX_GREATER] = {">", COMPARISON},
    [RX_INFIX_ADD] = {"+", SUM},
    [RX_INFIX_SUBTRACT] = {"-", SUM},
    [RX_INFIX_MULTIPLY] = {"*", PRODUCT},
    [RX_INFIX_FLOOR_DIVIDE] = {"//", PRODUCT},
    [RX_INFIX_DIVIDE] = {"/", PRODUCT},
    [RX_INFIX_MOD] = {"%", PRODUCT},
};

static rx_syntax *parse_above(rx_parser *p, precedence above);

/* ---- Tokens ---- */

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

size_t rx_word_length(const char *text, const char *end) {
    const char *at = text;
    while (at < end && (is_letter(*at) || (at > text && is_digit(*at))))
        at++;
    return (size_t)(at - text);
}

/* The character at an offset from the position, or 0 past the end. */
static char ahead(const rx_parser *p, size_t offset) {
    return offset < (size_t)(p->end - p->at) ? p->at[offset] : (char)0;
}

/* Skips blanks, and returns what follows them. */
static char peek(rx_parser *p) {
    char c;
    while ((c = ahead(p, 0)) == ' ' || c == '\t' || c == '\r' || c == '\n')
        p->at++;
    return c;
}

static bool is_next(const rx_parser *p, const char *token) {
    size_t length = 0;
    for (; token[length]; length++)
        if (ahead(p, length) != token[length])
            return false;
    return !is_letter(*token) || rx_word_length(p->at, p->end) == length;
}

static rx_infix peek_infix(rx_parser *p) {
    char c = peek(p);
    if (c == 0 || c == ')' || c == ',')
        return RX_INFIX_NONE;
    for (rx_infix infix = RX_INFIX_NONE + 1; infix < RX_INFIX_COUNT; infix++)
        if (*infixes[infix].token == c && is_next(p, infixes[infix].token))
            return infix;
    return RX_INFIX_NONE;
}

bool rx_parse_mark(rx_parser *p, char mark) {
    bool found = peek(p) == mark;
    p->at += found;
    return found;
}

/* ---- Faults ---- */

static _Noreturn void fail(const rx_parser *p, rx_syntax_fault fault, const char *problem) {
    p->dialect->fail(p, fault, problem);
    rx_throw(RX_CODE_INTERNAL_ERROR, "a dialect went on after: %s", problem);
}

/* An operand has ended, and neither an operator nor what `problem` asks for follows. */
static _Noreturn void fail_after_operand(rx_parser *p, const char *problem) {
    char c = peek(p);
    if (c == '=')
        problem = "equality is written `==`";
    if (c == '&' || c == '|')
        problem = "conditions are joined with `and` and `or`";
    fail(p, RX_SYNTAX_MALFORMED, problem);
}

/* ---- Operands ---- */

static rx_syntax *new_tree(const rx_parser *p, rx_syntax_kind kind, const char *start) {
    rx_syntax *tree = RX_NEW(p->arena, rx_syntax);
    tree->kind = kind;
    tree->start = start;
    tree->end = p->at;
    return tree;
}

static rx_syntax *parse_nested(rx_parser *p, precedence above) {
    if (++p->depth > p->dialect->max_depth)
        fail(p, RX_SYNTAX_TOO_DEEP,
             rx_format(p->arena, "it nests more than %d deep", p->dialect->max_depth));
    rx_syntax *inner = parse_above(p, above);
    p->depth--;
    return inner;
}

/* Moves past a lead of `length` characters and the digits after it, if there are any. */
static bool skip_digits_after(rx_parser *p, size_t length) {
    if (!is_digit(ahead(p, length)))
        return false;
    for (p->at += length; is_digit(ahead(p, 0));)
        p->at++;
    return true;
}

static rx_syntax *parse_number(rx_parser *p) {
    const char *start = p->at;
    skip_digits_after(p, *start == '-');
    bool is_real = ahead(p, 0) == '.' && skip_digits_after(p, 1);
    if (ahead(p, 0) == 'e' || ahead(p, 0) == 'E')
        is_real |= skip_digits_after(p, ahead(p, 1) == '+' || ahead(p, 1) == '-' ? 2 : 1);

    rx_syntax *number = new_tree(p, is_real ? RX_SYNTAX_REAL : RX_SYNTAX_INTEGER, start);
    if (is_real) {
        rx_decimal decimal = rx_decimal_read(start, p->at);
        number->real = rx_decimal_to_float(&decimal, RX_FLOAT64);
        return number;
    }
    int sign = *start == '-' ? -1 : 1;
    for (const char *digit = start + (sign < 0); digit < p->at; digit++)
        if (__builtin_mul_overflow(number->integer, 10, &number->integer) ||
            __builtin_add_overflow(number->integer, sign * (*digit - '0'), &number->integer))
            fail(p, RX_SYNTAX_NUMBER_TOO_LARGE, "a number does not fit in 64 bits");
    return number;
}

static void parse_list(rx_parser *p, rx_syntax *tree, char closer) {
    for (const rx_syntax **link = &tree->first; !rx_parse_mark(p, closer);) {
        if (tree->first && !rx_parse_mark(p, ','))
            fail_after_operand(p, rx_format(p->arena, "`,` or `%c` is expected", closer));
        rx_syntax *operand = parse_nested(p, ANY);
        *link = operand;
        link = &operand->next;
    }
    tree->end = p->at;
}

static rx_syntax *parse_named(rx_parser *p) {
    const char *start = p->at;
    p->at += rx_word_length(p->at, p->end);
    if (p->at == start)
        fail(p, RX_SYNTAX_MALFORMED, rx_format(p->arena, "%s is expected", p->dialect->operand));
    while (ahead(p, 0) == '.' && is_letter(ahead(p, 1)))
        p->at += 1 + rx_word_length(p->at + 1, p->end);

    rx_syntax *tree = new_tree(p, RX_SYNTAX_NAME, start);
    tree->name = rx_string_copy(p->arena, start, (size_t)(p->at - start));
    char opener = peek(p);
    if (opener == '(' || opener == '[') {
        p->at++;
        tree->kind = opener == '(' ? RX_SYNTAX_CALL : RX_SYNTAX_INDEX;
        parse_list(p, tree, opener == '(' ? ')' : ']');
    }
    return tree;
}

static rx_syntax *parse_prefixed(rx_parser *p, rx_syntax_kind kind, const char *prefix,
                                 precedence level) {
    rx_syntax *tree = new_tree(p, kind, p->at);
    p->at += strlen(prefix);
    tree->first = parse_nested(p, level);
    tree->end = tree->first->end;
    return tree;
}

static rx_syntax *parse_operand(rx_parser *p) {
    if (++p->operands > p->dialect->max_operands)
        fail(p, RX_SYNTAX_TOO_LONG,
             rx_format(p->arena, "it has more than %zu operands", p->dialect->max_operands));
    char c = peek(p);
    if (is_digit(c) || (c == '-' && is_digit(ahead(p, 1))))
        return parse_number(p);
    if (c == '-')
        return parse_prefixed(p, RX_SYNTAX_NEGATIVE, "-", SIGN);
    if (c == 'n' && is_next(p, "not"))
        return parse_prefixed(p, RX_SYNTAX_NOT, "not", NOT);
    if (c != '+' && c != '(')
        return parse_named(p);
    p->at++;
    rx_syntax *inner = parse_nested(p, c == '+' ? SIGN : ANY);
    if (c == '(' && !rx_parse_mark(p, ')'))
        fail_after_operand(p, "`)` is expected");
    return inner;
}

/* ---- Expressions ---- */

/* An expression whose operators all bind more tightly than `above`. */
static rx_syntax *parse_above(rx_parser *p, precedence above) {
    rx_syntax *tree = parse_operand(p);
    for (rx_infix infix = peek_infix(p); infixes[infix].level > above;) {
        precedence level = infixes[infix].level;
        rx_syntax *last = tree;
        tree = new_tree(p, RX_SYNTAX_CHAIN, last->start);
        tree->first = last;
        for (; infixes[infix].level == level; infix = peek_infix(p)) {
            p->at += strlen(infixes[infix].token);
            rx_syntax *operand = parse_above(p, level);
            operand->infix = infix;
            last->next = operand;
            last = operand;
        }
        tree->end = last->end;
    }
    return tree;
}

rx_parser rx_parser_of(const rx_dialect *dialect, rx_arena *arena, const char *text,
                       size_t length) {
    return (rx_parser){dialect, arena, text, text, text + length};
}

const rx_syntax *rx_parse_expression(rx_parser *p) {
    return parse_above(p, ANY);
}

void rx_parse_end(rx_parser *p) {
    peek(p);
    if (p->at != p->end)
        fail_after_operand(p, "an operator is expected");
}

const rx_syntax *rx_parse_all(rx_parser *p) {
    const rx_syntax *tree = rx_parse_expression(p);
    rx_parse_end(p);
    return tree;
}

static void fail_internally(const rx_parser *p, rx_syntax_fault fault, const char *problem) {
    (void)fault;
    rx_throw(RX_CODE_INTERNAL_ERROR, "in `%s`: %s at `%s`", p->text, problem, p->at);
}

const rx_syntax *rx_parse_trusted(rx_arena *arena, const char *text) {
    static const rx_dialect ours = {"an operand", RX_MAX_NESTING, SIZE_MAX, fail_internally};
    rx_parser parser = rx_parser_of(&ours, arena, text, strlen(text));
    return rx_parse_all(&parser);
}

size_t rx_syntax_operand_count(const rx_syntax *tree) {
    size_t count = 0;
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next)
        count++;
    return count;
}
