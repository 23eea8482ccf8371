/* The part of Python's syntax that TVMScript uses. The parser gives a tree and no meaning. */
#ifndef RX_FORMATS_TVMSCRIPT_PYTHON_H
#define RX_FORMATS_TVMSCRIPT_PYTHON_H

#include <string.h>

#include "formats/module/tree.h"

typedef enum rx_py_kind {
    /* `text` has its dots, and TVM's modules are R, T and I however they were imported. */
    RX_PY_NAME,
    RX_PY_NUMBER,  /* `text`, as JSON spells it */
    RX_PY_NUMBERS, /* a long list of them, which is left in the source */
    RX_PY_STRING,  /* `text` */
    RX_PY_LIST,    /* [items] or (items) */
    RX_PY_DICT,    /* {items}, each a pair */
    RX_PY_PAIR,    /* left: right, also as a slice, where either may be missing */
    RX_PY_CALL,    /* left(items); `text` is the callee's name, or empty */
    RX_PY_KEYWORD, /* text=right, in a call */
    RX_PY_INDEX,   /* left[items] */
    RX_PY_MEMBER,  /* left.text, where left is no name */
    RX_PY_UNARY,   /* text left */
    RX_PY_BINARY,  /* left text right */
    RX_PY_CHOICE,  /* left if extra else right */
    RX_PY_LAMBDA,  /* lambda items: right */

    RX_PY_ASSIGN,   /* left: extra = right */
    RX_PY_EVALUATE, /* right */
    RX_PY_RETURN,   /* return right */
    RX_PY_ASSERT,   /* assert left, right */
    RX_PY_JUMP,     /* `text` is break or continue */
    RX_PY_IF,       /* if left: body else: items */
    RX_PY_FOR,      /* for left in right: body */
    RX_PY_WHILE,    /* while left: body */
    RX_PY_WITH,     /* with left: body */
    RX_PY_CLASS,    /* @left class text: body */
    RX_PY_DEF,      /* @left def text(items) -> extra: body */
    RX_PY_PARAM,    /* text: extra */
} rx_py_kind;

typedef struct rx_py rx_py;
typedef RX_VECTOR(const rx_py *) rx_py_list;

struct rx_py {
    rx_py_kind kind;
    size_t place; /* an offset into the source */
    const char *text;
    const rx_py *left, *right, *extra;
    rx_py_list items;
    union {
        rx_py_list body;
        struct {
            size_t end, count;
        } numbers;
    };
};

typedef struct rx_py_parser {
    rx_tree *tree; /* whose document is the source */
    rx_diagnostics *diagnostics;
    const char *at, *end;
    const rx_py *within; /* the string that is being parsed, or NULL for the source itself */
    const char *bulk_from;
    rx_table imports; /* full names, by the names that stand for them */
    int brackets, depth;
    size_t node_count;
    int indent; /* of the statement at `at`; -1 at the end */
} rx_py_parser;

/* Each of these reports an error and throws. Imports, docstrings and `pass` are left out. */
rx_py_list rx_py_parse_file(rx_py_parser *p);
/* The expression that a string holds, as "n * 2" does in a shape. */
const rx_py *rx_py_parse_string(rx_py_parser *p, const rx_py *string);

rx_diagnostic *rx_py_complain(rx_py_parser *p, size_t place, rx_code code, const char *message);

static inline bool rx_py_is(const rx_py *node, rx_py_kind kind, const char *text) {
    return node && node->kind == kind && (!text || strcmp(node->text, text) == 0);
}

/* Whether it is there, and is not None. */
static inline bool rx_py_given(const rx_py *node) {
    return node && !rx_py_is(node, RX_PY_NAME, "None");
}

/* The name of what is called or named, or "". */
static inline const char *rx_py_head(const rx_py *node) {
    return node && (node->kind == RX_PY_CALL || node->kind == RX_PY_NAME) ? node->text : "";
}

/* ---- Inside the parser. Each passes over the blanks and comments that come first. ---- */

/* In bytes; 0 if no space is at `at`. */
size_t rx_py_space_length(const char *at, const char *end);
void rx_py_skip_blanks(rx_py_parser *p);
bool rx_py_at_line_end(rx_py_parser *p);
/* A mark, or a whole word. */
bool rx_py_sees(rx_py_parser *p, const char *token);
bool rx_py_accept(rx_py_parser *p, const char *token);
void rx_py_expect(rx_py_parser *p, const char *token);
_Noreturn void rx_py_expected(rx_py_parser *p, const char *wanted);
_Noreturn void rx_py_reject(rx_py_parser *p, rx_code code, const char *message);

/* These three give NULL where something else comes next. */
const char *rx_py_word(rx_py_parser *p);
const char *rx_py_number(rx_py_parser *p);
const char *rx_py_string(rx_py_parser *p);
const char *rx_py_expect_word(rx_py_parser *p);

/* A node that starts at the next token. */
rx_py *rx_py_node(rx_py_parser *p, rx_py_kind kind);
/* Counts a level of nesting. The caller takes it from `depth` again. */
void rx_py_descend(rx_py_parser *p);
const rx_py *rx_py_expression(rx_py_parser *p);
/* The same, but commas make a list. */
const rx_py *rx_py_expressions(rx_py_parser *p);

#endif
