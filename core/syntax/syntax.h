/* The one syntax of arithmetic, which is Python's: "max(a[i, j], 0.5) * -b", "n % 2 == 0 or m > 1".
 *
 * The parser gives a tree and no meaning. Dimensions, loop-level functions and maps each turn the
 * tree into their own thing, and refuse what they have no use for. */
#ifndef RX_SYNTAX_SYNTAX_H
#define RX_SYNTAX_SYNTAX_H

#include "base/arena.h"

typedef enum rx_syntax_kind {
    RX_SYNTAX_INTEGER, /* a minus that touches a number belongs to it */
    RX_SYNTAX_REAL,
    RX_SYNTAX_NAME,     /* may have dots, as in nn.relu */
    RX_SYNTAX_CALL,     /* name(operands) */
    RX_SYNTAX_INDEX,    /* name[operands] */
    RX_SYNTAX_NEGATIVE, /* -operand */
    RX_SYNTAX_NOT,      /* not operand */
    /* Operands joined from left to right by operators of one precedence, as in a - b + c. Being
     * flat, a long sum needs no deep recursion. */
    RX_SYNTAX_CHAIN,
} rx_syntax_kind;

/* From the loosest to the tightest. */
typedef enum rx_infix {
    RX_INFIX_NONE,
    RX_INFIX_OR,
    RX_INFIX_AND,
    RX_INFIX_EQUAL,
    RX_INFIX_NOT_EQUAL,
    RX_INFIX_LESS_EQUAL,
    RX_INFIX_LESS,
    RX_INFIX_GREATER_EQUAL,
    RX_INFIX_GREATER,
    RX_INFIX_ADD,
    RX_INFIX_SUBTRACT,
    RX_INFIX_MULTIPLY,
    RX_INFIX_FLOOR_DIVIDE,
    RX_INFIX_DIVIDE,
    RX_INFIX_MOD,
    RX_INFIX_COUNT
} rx_infix;

static inline bool rx_infix_compares(rx_infix infix) {
    return infix >= RX_INFIX_EQUAL && infix <= RX_INFIX_GREATER;
}

typedef struct rx_syntax {
    rx_syntax_kind kind;
    rx_infix infix; /* what stands before this operand of a chain, unless it is the first */
    union {
        int64_t integer;
        double real;
        const char *name;
    };
    const struct rx_syntax *first, *next; /* its first operand, and its next sibling */
    const char *start, *end;              /* in the text; NULL in a tree that a program built */
} rx_syntax;

size_t rx_syntax_operand_count(const rx_syntax *tree);

typedef enum rx_syntax_fault {
    RX_SYNTAX_MALFORMED,
    RX_SYNTAX_NUMBER_TOO_LARGE,
    RX_SYNTAX_TOO_DEEP,
    RX_SYNTAX_TOO_LONG,
} rx_syntax_fault;

typedef struct rx_parser rx_parser;

/* What differs between the users of the syntax. */
typedef struct rx_dialect {
    const char *operand; /* completes "... is expected" */
    int max_depth;       /* of brackets, calls and signs */
    size_t max_operands;
    /* Must throw. The fault is at `parser->at`, and `problem` is like "`)` is expected". */
    void (*fail)(const rx_parser *parser, rx_syntax_fault fault, const char *problem);
} rx_dialect;

struct rx_parser {
    const rx_dialect *dialect;
    rx_arena *arena;
    const char *text, *at, *end;
    void *context; /* for `fail` */
    int depth;
    size_t operands;
};

/* `text` needs no terminator, and must outlive the trees. */
rx_parser rx_parser_of(const rx_dialect *dialect, rx_arena *arena, const char *text, size_t length);
/* One expression, which must be all the rest of the text. */
const rx_syntax *rx_parse_all(rx_parser *parser);
/* One expression. These two serve a dialect that has punctuation between its expressions. */
const rx_syntax *rx_parse_expression(rx_parser *parser);
bool rx_parse_mark(rx_parser *parser, char mark);
void rx_parse_end(rx_parser *parser);

/* For text in our own source, where a fault is an internal error. */
const rx_syntax *rx_parse_trusted(rx_arena *arena, const char *text);

/* How many letters, digits and `_` start `text`; 0 if a digit does. */
size_t rx_word_length(const char *text, const char *end);

#endif
