#include "formats/json/scan.h"
#include "formats/tvmscript/python.h"

enum precedence {
    OR = 1,
    AND,
    NOT,
    COMPARISON,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT,
    SUM,
    PRODUCT,
    SIGN
};

/* A mark comes before those that it starts with. */
static const struct binary_operator {
    const char *mark;
    int precedence;
} binary_operators[] = {
    {"or", OR},         {"and", AND},       {"<<", SHIFT},      {">>", SHIFT},
    {"==", COMPARISON}, {"!=", COMPARISON}, {"<=", COMPARISON}, {">=", COMPARISON},
    {"<", COMPARISON},  {">", COMPARISON},  {"|", BIT_OR},      {"^", BIT_XOR},
    {"&", BIT_AND},     {"+", SUM},         {"-", SUM},         {"**", SIGN + 1},
    {"*", PRODUCT},     {"//", PRODUCT},    {"/", PRODUCT},     {"%", PRODUCT},
    {"@", PRODUCT},
};

static const rx_py *operation(rx_py_parser *p, int loosest);

static rx_arena *arena_of(const rx_py_parser *p) {
    return p->tree->document.arena;
}

/* A node that starts where its left operand does. It counts as a level until `operation` ends. */
static rx_py *continuation(rx_py_parser *p, rx_py_kind kind, const rx_py *left) {
    rx_py_descend(p);
    rx_py *node = rx_py_node(p, kind);
    node->place = left->place;
    node->left = left;
    return node;
}

/* ---- Names ---- */

static const char *short_name(rx_py_parser *p, const char *first, const char *rest) {
    static const char *const modules[][2] = {
        {"tvm.script.relax.", "R."}, {"tvm.relax.op.", "R."},   {"tvm.relax.", "R."},
        {"tvm.script.tirx.", "T."},  {"tvm.script.tir.", "T."}, {"tvm.tirx.", "T."},
        {"tvm.tir.", "T."},          {"tvm.script.ir.", "I."},  {"tvm.script.", "I."},
        {"tvm.ir.", "I."},           {"typing.", ""},
    };
    const char *imported = rx_table_get(&p->imports, first);
    const char *whole = imported ? rx_format(arena_of(p), "%s%s", imported, rest) : NULL;
    const char *written = *rest ? rx_format(arena_of(p), "%s%s", first, rest) : first;
    whole = whole ? whole : written;
    for (size_t i = 0; i < RX_COUNT_OF(modules); i++) {
        size_t length = strlen(modules[i][0]);
        if (strncmp(whole, modules[i][0], length) == 0)
            return rx_format(arena_of(p), "%s%s", modules[i][1], whole + length);
    }
    return written;
}

static const rx_py *name(rx_py_parser *p) {
    rx_py *node = rx_py_node(p, RX_PY_NAME);
    const char *first = rx_py_word(p);
    if (!first)
        rx_py_expected(p, "an expression");
    rx_text rest = {.arena = arena_of(p)};
    while (rx_py_accept(p, "."))
        rx_text_printf(&rest, ".%s", rx_py_expect_word(p));
    node->text = short_name(p, first, rest.length ? rx_text_string(&rest) : "");
    return node;
}

/* ---- Brackets ---- */

/* From after the opening bracket. Returns whether there was a comma. */
static bool parse_items(rx_py_parser *p, rx_py *node, const char *closing,
                        const rx_py *(*item)(rx_py_parser *p)) {
    bool has_comma = false;
    p->brackets++;
    while (!rx_py_sees(p, closing)) {
        const rx_py *next = item(p);
        RX_PUSH(arena_of(p), &node->items, next);
        if (rx_py_sees(p, "for"))
            rx_py_reject(p, RX_CODE_UNSUPPORTED,
                         "a comprehension is not read; write out its items");
        if (!rx_py_accept(p, ","))
            break;
        has_comma = true;
    }
    if (!rx_py_accept(p, closing))
        rx_py_expected(p, rx_format(arena_of(p), "`,` or `%s`", closing));
    p->brackets--;
    return has_comma;
}

static const rx_py *argument(rx_py_parser *p) {
    if (rx_py_sees(p, "*"))
        rx_py_reject(p, RX_CODE_UNSUPPORTED, "`*` in a call is not read; write out the arguments");
    const rx_py *value = rx_py_expression(p);
    if (value->kind != RX_PY_NAME || !rx_py_accept(p, "="))
        return value;
    rx_py *keyword = rx_py_node(p, RX_PY_KEYWORD);
    keyword->place = value->place;
    keyword->text = value->text;
    keyword->right = rx_py_expression(p);
    return keyword;
}

/* The weights in a script would take many times their size as nodes. */
static const rx_py *argument_of_constant(rx_py_parser *p) {
    if (p->within || !rx_py_sees(p, "["))
        return argument(p);
    rx_json_scan scan = {&p->tree->document, p->diagnostics, p->at, p->end, p->bulk_from};
    size_t count;
    bool is_bulk = rx_json_skip_bulk_array(&scan, &count);
    p->bulk_from = scan.bulk_from;
    if (!is_bulk)
        return argument(p);
    rx_py *node = rx_py_node(p, RX_PY_NUMBERS);
    p->at = scan.at;
    node->numbers.end = (size_t)(p->at - p->tree->document.text);
    node->numbers.count = count;
    return node;
}

static const rx_py *pair_or_expression(rx_py_parser *p) {
    const rx_py *left = rx_py_sees(p, ":") ? NULL : rx_py_expression(p);
    if (!rx_py_accept(p, ":"))
        return left;
    rx_py *pair = rx_py_node(p, RX_PY_PAIR);
    pair->place = left ? left->place : pair->place;
    pair->left = left;
    if (!rx_py_sees(p, ",") && !rx_py_sees(p, "]"))
        pair->right = rx_py_expression(p);
    return pair;
}

static const rx_py *pair(rx_py_parser *p) {
    const rx_py *item = pair_or_expression(p);
    if (item->kind != RX_PY_PAIR || !item->left || !item->right)
        rx_py_expected(p, "a key, `:` and a value");
    return item;
}

static const rx_py *atom(rx_py_parser *p) {
    rx_py *node = rx_py_node(p, RX_PY_LIST);
    const char *text;
    if (rx_py_accept(p, "(")) {
        bool has_comma = parse_items(p, node, ")", rx_py_expression);
        return has_comma || node->items.count == 0 ? node : node->items.items[0];
    }
    if (rx_py_accept(p, "[")) {
        parse_items(p, node, "]", rx_py_expression);
    } else if (rx_py_accept(p, "{")) {
        node->kind = RX_PY_DICT;
        parse_items(p, node, "}", pair);
    } else if ((text = rx_py_number(p))) {
        *node = (rx_py){RX_PY_NUMBER, node->place, text};
    } else if ((text = rx_py_string(p))) {
        *node = (rx_py){RX_PY_STRING, node->place, text};
    } else {
        return name(p);
    }
    return node;
}

static const rx_py *with_trailers(rx_py_parser *p, const rx_py *left) {
    for (rx_py *node;; left = node) {
        if (rx_py_accept(p, "(")) {
            node = continuation(p, RX_PY_CALL, left);
            node->text = left->kind == RX_PY_NAME ? left->text : "";
            bool is_constant = strcmp(node->text, "R.const") == 0;
            parse_items(p, node, ")", is_constant ? argument_of_constant : argument);
        } else if (rx_py_accept(p, "[")) {
            node = continuation(p, RX_PY_INDEX, left);
            bool has_comma = parse_items(p, node, "]", pair_or_expression);
            if (!has_comma && node->items.count == 1 && node->items.items[0]->kind == RX_PY_LIST)
                node->items = node->items.items[0]->items;
        } else if (rx_py_accept(p, ".")) {
            node = continuation(p, RX_PY_MEMBER, left);
            node->text = rx_py_expect_word(p);
        } else {
            return left;
        }
    }
}

/* ---- Operators ---- */

/* The minus of a number belongs to it. */
static const rx_py *prefixed(rx_py_parser *p, const char *mark, int precedence) {
    rx_py *node = rx_py_node(p, RX_PY_UNARY);
    rx_py_expect(p, mark);
    const rx_py *operand = operation(p, precedence);
    if (*mark == '+')
        return operand;
    if (*mark == '-' && operand->kind == RX_PY_NUMBER && *operand->text != '-')
        *node = (rx_py){RX_PY_NUMBER, node->place, rx_format(arena_of(p), "-%s", operand->text)};
    else
        *node = (rx_py){RX_PY_UNARY, node->place, mark, operand};
    return node;
}

static const rx_py *operand(rx_py_parser *p) {
    if (rx_py_sees(p, "not"))
        return prefixed(p, "not", NOT);
    for (const char *const *sign = RX_KEYS("-", "+", "~"); *sign; sign++)
        if (rx_py_sees(p, *sign))
            return prefixed(p, *sign, SIGN);
    return with_trailers(p, atom(p));
}

static const struct binary_operator *next_operator(rx_py_parser *p) {
    if (rx_py_at_line_end(p) || strchr(",)]:", *p->at))
        return NULL;
    for (const char *const *update = RX_KEYS("//=", "<<=", ">>="); *update; update++)
        if (rx_py_sees(p, *update))
            return NULL;
    for (size_t i = 0; i < RX_COUNT_OF(binary_operators); i++)
        if (rx_py_sees(p, binary_operators[i].mark))
            return &binary_operators[i];
    return NULL;
}

static const rx_py *joined(rx_py_parser *p, const rx_py *left, const char *mark,
                           const rx_py *right) {
    rx_py *node = continuation(p, RX_PY_BINARY, left);
    node->text = mark;
    node->right = right;
    return node;
}

static const rx_py *operation(rx_py_parser *p, int loosest) {
    int depth = p->depth;
    rx_py_descend(p);
    const rx_py *left = operand(p), *compared = NULL;
    for (const struct binary_operator *op; (op = next_operator(p)) && op->precedence >= loosest;) {
        rx_py_expect(p, op->mark);
        const rx_py *right = operation(p, op->precedence > SIGN ? SIGN : op->precedence + 1);
        if (compared && op->precedence == COMPARISON)
            left = joined(p, left, "and", joined(p, compared, op->mark, right));
        else
            left = joined(p, left, op->mark, right);
        compared = op->precedence == COMPARISON ? right : NULL;
    }
    p->depth = depth;
    return left;
}

static const rx_py *lambda(rx_py_parser *p) {
    rx_py *node = rx_py_node(p, RX_PY_LAMBDA);
    rx_py_expect(p, "lambda");
    parse_items(p, node, ":", name);
    node->right = rx_py_expression(p);
    return node;
}

const rx_py *rx_py_expression(rx_py_parser *p) {
    int depth = p->depth;
    rx_py_descend(p);
    const rx_py *value = rx_py_sees(p, "lambda") ? lambda(p) : operation(p, OR);
    if (rx_py_accept(p, "if")) {
        rx_py *choice = continuation(p, RX_PY_CHOICE, value);
        choice->extra = operation(p, OR);
        rx_py_expect(p, "else");
        choice->right = rx_py_expression(p);
        value = choice;
    }
    p->depth = depth;
    return value;
}

const rx_py *rx_py_expressions(rx_py_parser *p) {
    const rx_py *item = rx_py_expression(p);
    if (!rx_py_sees(p, ","))
        return item;
    rx_py *list = rx_py_node(p, RX_PY_LIST);
    list->place = item->place;
    RX_PUSH(arena_of(p), &list->items, item);
    while (rx_py_accept(p, ",") && !rx_py_at_line_end(p) && !rx_py_sees(p, "=") &&
           !rx_py_sees(p, "in")) {
        item = rx_py_expression(p);
        RX_PUSH(arena_of(p), &list->items, item);
    }
    return list;
}

const rx_py *rx_py_parse_string(rx_py_parser *p, const rx_py *string) {
    rx_py_parser inner = *p;
    inner.at = string->text;
    inner.end = string->text + strlen(string->text);
    inner.within = string;
    inner.brackets = 1;
    const rx_py *value = rx_py_expression(&inner);
    if (!rx_py_at_line_end(&inner))
        rx_py_expected(&inner, "an operator");
    p->node_count = inner.node_count;
    return value;
}
