/* Scalar expressions, from their syntax trees to instructions. */
#include <math.h>
#include <string.h>

#include "ir/expression.h"
#include "loops/compiler.h"
#include "syntax/build.h"

/* A message quotes at most this much of an expression. */
#define LONGEST_QUOTE 120

static rx_operand value_of(rx_loop_compiler *c, const rx_syntax *tree);

bool rx_is_loop_name(const char *name) {
    return rx_is_symbol_name(name) && !rx_is_one_of(name, RX_KEYS("true", "false", "inf", "nan"));
}

static const char *quoted(rx_loop_compiler *c, const char *start, const char *end) {
    bool is_long = end - start > LONGEST_QUOTE;
    return rx_format(c->reader.arena, "%.*s%s", is_long ? LONGEST_QUOTE : (int)(end - start), start,
                     is_long ? "..." : "");
}

static const char *quoted_tree(rx_loop_compiler *c, const rx_syntax *tree) {
    if (tree->start)
        return quoted(c, tree->start, tree->end);
    const char *text = rx_syntax_string(c->reader.arena, tree, LONGEST_QUOTE);
    size_t length = strlen(text);
    return length > LONGEST_QUOTE ? quoted(c, text, text + length) : text;
}

void rx_loop_fail(rx_loop_compiler *c, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = rx_vformat(c->reader.arena, format, arguments);
    va_end(arguments);
    rx_json_complain(&c->reader, c->json, code, "in `%s`: %s", c->text, problem);
    rx_abandon();
}

static _Noreturn void fail_too_deep(rx_loop_compiler *c) {
    rx_loop_fail(c, RX_CODE_LIMIT_EXCEEDED, "it nests past the limit of %d levels",
                 RX_MAX_LOOP_NESTING);
}

static rx_operand real_literal(double value) {
    return (rx_operand){RX_FLOAT32, .is_literal = true, .real = value};
}

static rx_operand read_condition(rx_loop_compiler *c, const rx_syntax *tree) {
    return rx_loop_coerce(c, value_of(c, tree), RX_BOOL, "a condition");
}

/* ---- Calls ---- */

static void expect_operands(rx_loop_compiler *c, const rx_syntax *call, int count) {
    if (rx_syntax_operand_count(call) != (size_t)count)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE, "`%s` takes %d operand%s", call->name, count,
                     count == 1 ? "" : "s");
}

/* Only the operand that is chosen is computed, so the condition can guard an index. */
static rx_operand read_select(rx_loop_compiler *c, const rx_syntax *call) {
    expect_operands(c, call, 3);
    const rx_syntax *operand = call->first;
    int skip =
        rx_loop_emit(c, (rx_instruction){RX_DO_JUMP_UNLESS, .a = read_condition(c, operand).reg});
    int result = rx_loop_register(c), moves[2];
    rx_operand choices[2];
    for (int i = 0; i < 2; i++) {
        operand = operand->next;
        choices[i] = value_of(c, operand);
        moves[i] = rx_loop_emit(c, (rx_instruction){RX_DO_MOVE, result});
        int earlier = skip;
        skip = i == 0 ? rx_loop_emit(c, (rx_instruction){RX_DO_JUMP}) : skip;
        rx_loop_land(c, earlier);
    }
    rx_loop_unify(c, &choices[0], &choices[1], "select");
    for (int i = 0; i < 2; i++)
        c->code.instructions.items[moves[i]].a = choices[i].reg;
    return (rx_operand){choices[0].dtype, result};
}

static rx_scalar_op function_named(rx_loop_compiler *c, const char *name) {
    rx_suggestion nearest = {.wanted = name};
    rx_scalar_op op = rx_scalar_op_named(&nearest, RX_SCALAR_ADD);
    if (op != RX_SCALAR_COUNT)
        return op;
    rx_diagnostic *error = rx_json_complain(&c->reader, c->json, RX_CODE_UNKNOWN_FUNCTION,
                                            "in `%s`: unknown function `%s`", c->text, name);
    rx_hint_nearest(c->reader.diagnostics, error, &nearest);
    rx_abandon();
}

static rx_operand read_call(rx_loop_compiler *c, const rx_syntax *call) {
    if (strcmp(call->name, "select") == 0)
        return read_select(c, call);
    rx_dtype dtype = rx_dtype_named(call->name);
    if (rx_dtype_executes(dtype)) {
        expect_operands(c, call, 1);
        return rx_loop_cast(c, value_of(c, call->first), dtype);
    }
    rx_scalar_op op = function_named(c, call->name);
    expect_operands(c, call, rx_scalar_infos[op].operand_count);
    rx_operand x = value_of(c, call->first);
    return rx_loop_compute(c, op, x, call->first->next ? value_of(c, call->first->next) : x);
}

/* ---- Variables and elements ---- */

static const rx_loop_name *look_up(rx_loop_compiler *c, const char *word) {
    const rx_loop_name *name = rx_table_get(&c->names, word);
    if (!name) {
        rx_diagnostic *error = rx_json_complain(&c->reader, c->json, RX_CODE_UNKNOWN_VARIABLE,
                                                "in `%s`: unknown variable `%s`", c->text, word);
        rx_hint_nearest_key(c->reader.diagnostics, error, word, &c->names);
    }
    if (!name || name->kind == RX_NAMES_NOTHING)
        rx_abandon();
    return name;
}

/* The indices of all axes but the last make up the row. */
static void index_buffer(rx_loop_compiler *c, rx_place *place, const int *indices, int rank) {
    place->column = rank > 0 ? indices[rank - 1] : RX_ZERO_REGISTER;
    place->row = rank == 2 ? indices[0] : RX_ZERO_REGISTER;
    for (int axis = 0; rank > 2 && axis < rank - 1; axis++) {
        int row = rx_loop_register(c);
        rx_loop_emit(c, (rx_instruction){RX_DO_INDEX, row, place->row, indices[axis],
                                         place->name->buffer, axis, .text = place->text});
        place->row = row;
    }
}

static rx_place read_place(rx_loop_compiler *c, const rx_syntax *tree) {
    rx_place place = {look_up(c, tree->name)};
    bool is_buffer = place.name->kind == RX_NAMES_BUFFER;
    if ((tree->kind == RX_SYNTAX_INDEX) != is_buffer)
        rx_loop_fail(c, RX_CODE_ARGUMENT_KIND, "`%s` is %s", tree->name,
                     is_buffer ? "a buffer, so it needs indices in [ ]" : "a scalar, not a buffer");
    if (!is_buffer)
        return place;
    int rank = c->code.buffers.items[place.name->buffer].rank, indices[RX_MAX_RANK], count = 0;
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next, count++) {
        int index = rx_loop_coerce(c, value_of(c, operand), RX_INT64, "an index").reg;
        if (count < rank)
            indices[count] = index;
    }
    if (count != rank)
        rx_loop_fail(c, RX_CODE_RANK_MISMATCH, "`%s` has %d axes, but gets %d indices", tree->name,
                     rank, count);
    place.text = quoted_tree(c, tree);
    index_buffer(c, &place, indices, rank);
    return place;
}

static rx_operand read_load(rx_loop_compiler *c, const rx_syntax *tree) {
    rx_place place = read_place(c, tree);
    return rx_loop_load(c, &place);
}

static rx_operand read_name(rx_loop_compiler *c, const rx_syntax *tree) {
    const char *word = tree->name;
    if (strcmp(word, "inf") == 0 || strcmp(word, "nan") == 0)
        return real_literal(*word == 'i' ? INFINITY : NAN);
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        return rx_loop_cast(c, real_literal(*word == 't'), RX_BOOL);
    return read_load(c, tree);
}

/* ---- Operators ---- */

static rx_operand read_prefixed(rx_loop_compiler *c, const rx_syntax *tree) {
    if (tree->kind == RX_SYNTAX_NOT) {
        rx_operand x = read_condition(c, tree->first);
        return rx_loop_compute(c, RX_SCALAR_BITWISE_NOT, x, x);
    }
    rx_operand x = value_of(c, tree->first);
    return x.is_literal && x.dtype == RX_FLOAT32 ? real_literal(-x.real)
                                                 : rx_loop_compute(c, RX_SCALAR_NEGATIVE, x, x);
}

/* The right side is computed only where the left does not decide. */
static rx_operand read_logical(rx_loop_compiler *c, rx_operand left, const rx_syntax *right) {
    rx_operand result = rx_loop_copy(c, rx_loop_coerce(c, left, RX_BOOL, "a condition"));
    rx_opcode jump = right->infix == RX_INFIX_OR ? RX_DO_JUMP_IF : RX_DO_JUMP_UNLESS;
    int skip = rx_loop_emit(c, (rx_instruction){jump, .a = result.reg});
    rx_loop_emit(c, (rx_instruction){RX_DO_MOVE, result.reg, read_condition(c, right).reg});
    rx_loop_land(c, skip);
    return result;
}

static rx_operand read_right_side(rx_loop_compiler *c, rx_operand left, const rx_syntax *operand) {
    if (operand->infix == RX_INFIX_OR || operand->infix == RX_INFIX_AND)
        return read_logical(c, left, operand);
    rx_operand right = value_of(c, operand);
    if (rx_infix_compares(operand->infix) && operand->next)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE, "comparisons are joined with `and`");
    if (operand->infix == RX_INFIX_DIVIDE && !rx_dtype_is(left.dtype, RX_FLOATS) &&
        !rx_dtype_is(right.dtype, RX_FLOATS))
        rx_loop_fail(
            c, RX_CODE_INVALID_DTYPE,
            "`/` divides floats; for integers, `//` rounds down and divide(a, b) truncates");
    return rx_loop_compute(c, rx_scalar_op_of(operand->infix), left, right);
}

static rx_operand read_tree(rx_loop_compiler *c, const rx_syntax *tree) {
    switch (tree->kind) {
    case RX_SYNTAX_INTEGER:
        return (rx_operand){RX_INT64, .is_literal = true, .integer = tree->integer};
    case RX_SYNTAX_REAL:
        return real_literal(tree->real);
    case RX_SYNTAX_NAME:
        return read_name(c, tree);
    case RX_SYNTAX_INDEX:
        return read_load(c, tree);
    case RX_SYNTAX_CALL:
        return read_call(c, tree);
    case RX_SYNTAX_NEGATIVE:
    case RX_SYNTAX_NOT:
        return read_prefixed(c, tree);
    case RX_SYNTAX_CHAIN:
        break;
    }
    rx_operand left = read_tree(c, tree->first);
    for (const rx_syntax *operand = tree->first->next; operand; operand = operand->next)
        left = read_right_side(c, left, operand);
    return left;
}

static rx_operand value_of(rx_loop_compiler *c, const rx_syntax *tree) {
    if (++c->depth > RX_MAX_LOOP_NESTING)
        fail_too_deep(c);
    rx_operand value = read_tree(c, tree);
    c->depth--;
    return value;
}

static rx_place place_of(rx_loop_compiler *c, const rx_syntax *tree) {
    bool is_named = tree->kind == RX_SYNTAX_NAME || tree->kind == RX_SYNTAX_INDEX;
    rx_place place = is_named ? read_place(c, tree) : (rx_place){0};
    if (!is_named || place.name->kind == RX_NAMES_CONSTANT)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE,
                     "only an element of a buffer, or a variable from a `let`, can be set");
    return place;
}

/* ---- From text ---- */

static void fail_to_parse(const rx_parser *parser, rx_syntax_fault fault, const char *problem) {
    rx_loop_compiler *c = parser->context;
    if (fault == RX_SYNTAX_TOO_DEEP)
        fail_too_deep(c);
    if (fault == RX_SYNTAX_TOO_LONG)
        rx_loop_fail(c, RX_CODE_LIMIT_EXCEEDED, "it passes the limit of %d instructions",
                     RX_MAX_LOOP_INSTRUCTIONS);
    if (fault == RX_SYNTAX_NUMBER_TOO_LARGE)
        rx_loop_fail(c, RX_CODE_OVERFLOW, "a number does not fit in int64");
    if (parser->at == parser->end)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE, "%s at the end", problem);
    rx_loop_fail(c, RX_CODE_INVALID_MODULE, "%s at `%s`", problem,
                 quoted(c, parser->at, parser->end));
}

/* The expression itself is the first level of nesting. */
static const rx_dialect dialect = {"a value", RX_MAX_LOOP_NESTING - 1,
                                   4 * (size_t)RX_MAX_LOOP_INSTRUCTIONS, fail_to_parse};

static const rx_syntax *parse(rx_loop_compiler *c, const rx_json *json) {
    if (json->kind != RX_JSON_STRING && json->kind != RX_JSON_NUMBER && json->kind != RX_JSON_BOOL)
        rx_json_expected(&c->reader, json, "an expression such as \"a[i] + 1\"");
    rx_bytes text = json->kind == RX_JSON_STRING ? rx_json_string_bytes(json) : rx_json_text(json);
    rx_parser parser = rx_parser_of(&dialect, c->reader.arena, text.data, text.size);
    parser.context = c;
    c->text = quoted(c, parser.text, parser.end);
    return rx_parse_all(&parser);
}

static const rx_syntax *open_expression(rx_loop_compiler *c, const rx_json *json) {
    c->json = json;
    c->depth = 0;
    if (json->form != RX_JSON_INFIX)
        return parse(c, json);
    c->text = quoted_tree(c, json->infix);
    return json->infix;
}

rx_operand rx_loop_expression(rx_loop_compiler *c, const rx_json *json) {
    return value_of(c, open_expression(c, json));
}

rx_place rx_loop_place(rx_loop_compiler *c, const rx_json *json) {
    return place_of(c, open_expression(c, json));
}
