/* Scalar expressions, in Python's syntax. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "formats/decimal.h"
#include "formats/json/scan.h"
#include "loops/compiler.h"

/* A message quotes at most this much of an expression. */
#define LONGEST_QUOTE 120

typedef enum precedence { ANY, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN } precedence;

static const struct infix {
    const char *token;
    precedence level;
    rx_scalar_op op;
} infixes[] = {
    {"or", OR},
    {"and", AND},
    {"==", COMPARISON, RX_SCALAR_EQUAL},
    {"!=", COMPARISON, RX_SCALAR_NOT_EQUAL},
    {"<=", COMPARISON, RX_SCALAR_LESS_EQUAL},
    {">=", COMPARISON, RX_SCALAR_GREATER_EQUAL},
    {"<", COMPARISON, RX_SCALAR_LESS},
    {">", COMPARISON, RX_SCALAR_GREATER},
    {"+", SUM, RX_SCALAR_ADD},
    {"-", SUM, RX_SCALAR_SUBTRACT},
    {"*", PRODUCT, RX_SCALAR_MULTIPLY},
    {"//", PRODUCT, RX_SCALAR_FLOOR_DIVIDE},
    {"/", PRODUCT, RX_SCALAR_DIVIDE},
    {"%", PRODUCT, RX_SCALAR_FLOOR_MOD},
};

static rx_operand read_expression(rx_loop_compiler *c, precedence above);

bool rx_is_loop_name(const char *name) {
    return rx_is_symbol_name(name) && !rx_is_one_of(name, RX_KEYS("true", "false", "inf", "nan"));
}

static const char *quoted(rx_loop_compiler *c, const char *start, const char *end) {
    bool is_long = end - start > LONGEST_QUOTE;
    return rx_format(c->reader.arena, "%.*s%s", is_long ? LONGEST_QUOTE : (int)(end - start), start,
                     is_long ? "..." : "");
}

void rx_loop_fail(rx_loop_compiler *c, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = rx_vformat(c->reader.arena, format, arguments);
    va_end(arguments);
    rx_json_complain(&c->reader, c->json, code, "in `%s`: %s", c->text, problem);
    rx_abandon();
}

static _Noreturn void fail_expecting(rx_loop_compiler *c, const char *wanted) {
    rx_loop_fail(c, RX_CODE_INVALID_MODULE, "%s is expected %s", wanted,
                 c->at == c->end ? "at the end"
                                 : rx_format(c->reader.arena, "at `%s`", quoted(c, c->at, c->end)));
}

static size_t word_length(rx_loop_compiler *c) {
    const char *end = c->at = rx_json_skip_blanks(c->at, c->end);
    while (end < c->end && (isalnum((unsigned char)*end) || *end == '_'))
        end++;
    return (size_t)(end - c->at);
}

static bool is_next(rx_loop_compiler *c, const char *token) {
    size_t word = word_length(c), length = strlen(token);
    return (size_t)(c->end - c->at) >= length && memcmp(c->at, token, length) == 0 &&
           (word == 0 || word == length);
}

static bool accept(rx_loop_compiler *c, const char *token) {
    bool found = is_next(c, token);
    c->at += found ? strlen(token) : 0;
    return found;
}

static void expect(rx_loop_compiler *c, const char *token) {
    if (!accept(c, token))
        fail_expecting(c, rx_format(c->reader.arena, "`%s`", token));
}

static const char *read_word(rx_loop_compiler *c) {
    size_t length = word_length(c);
    if (length == 0 || isdigit((unsigned char)*c->at))
        fail_expecting(c, "a value");
    c->at += length;
    return rx_string_copy(c->reader.arena, c->at - length, length);
}

static rx_operand real_literal(double value) {
    return (rx_operand){RX_FLOAT32, .is_literal = true, .real = value};
}

static rx_operand read_number(rx_loop_compiler *c) {
    rx_decimal decimal = rx_decimal_read(c->at, c->end);
    bool is_whole = true;
    for (; c->at < decimal.text_end; c->at++)
        is_whole &= *c->at == '-' || isdigit((unsigned char)*c->at);
    if (!is_whole)
        return real_literal(rx_decimal_to_float(&decimal, RX_FLOAT64));
    uint64_t magnitude;
    if (rx_decimal_magnitude(&decimal, &magnitude) != RX_WHOLE ||
        magnitude > (uint64_t)INT64_MAX + decimal.negative)
        rx_loop_fail(c, RX_CODE_OVERFLOW, "a number does not fit in int64");
    return (rx_operand){RX_INT64, .is_literal = true,
                        .integer = (int64_t)(decimal.negative ? 0 - magnitude : magnitude)};
}

static rx_operand read_condition(rx_loop_compiler *c, precedence above) {
    return rx_loop_coerce(c, read_expression(c, above), RX_BOOL, "a condition");
}

/* Only the operand that is chosen is computed, so the condition can guard an index. */
static rx_operand read_select(rx_loop_compiler *c) {
    int skip =
        rx_loop_emit(c, (rx_instruction){RX_DO_JUMP_UNLESS, .a = read_condition(c, ANY).reg});
    int result = rx_loop_register(c), moves[2];
    rx_operand choices[2];
    for (int i = 0; i < 2; i++) {
        expect(c, ",");
        choices[i] = read_expression(c, ANY);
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
    if (strcmp(name, "min") == 0 || strcmp(name, "max") == 0)
        return name[1] == 'i' ? RX_SCALAR_MINIMUM : RX_SCALAR_MAXIMUM;
    for (rx_scalar_op op = RX_SCALAR_ADD; op < RX_SCALAR_COUNT; op++)
        if (strcmp(rx_scalar_infos[op].name, name) == 0)
            return op;
    rx_suggestion nearest = {.wanted = name};
    for (rx_scalar_op op = RX_SCALAR_ADD; op < RX_SCALAR_COUNT; op++)
        rx_suggest(&nearest, rx_scalar_infos[op].name);
    rx_diagnostic *error = rx_json_complain(&c->reader, c->json, RX_CODE_UNKNOWN_FUNCTION,
                                            "in `%s`: unknown function `%s`", c->text, name);
    rx_hint_nearest(c->reader.diagnostics, error, &nearest);
    rx_abandon();
}

static rx_operand read_call(rx_loop_compiler *c, const char *name) {
    if (strcmp(name, "select") == 0)
        return read_select(c);
    if (rx_dtype_executes(rx_dtype_named(name)))
        return rx_loop_cast(c, read_expression(c, ANY), rx_dtype_named(name));
    rx_scalar_op op = function_named(c, name);
    rx_operand x = read_expression(c, ANY);
    if (rx_scalar_infos[op].operand_count == 1)
        return rx_loop_compute(c, op, x, x);
    expect(c, ",");
    return rx_loop_compute(c, op, x, read_expression(c, ANY));
}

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

static rx_place read_place(rx_loop_compiler *c, const char *word) {
    const char *start = c->at - strlen(word);
    rx_place place = {look_up(c, word)};
    bool is_buffer = place.name->kind == RX_NAMES_BUFFER;
    if (accept(c, "[") != is_buffer)
        rx_loop_fail(c, RX_CODE_ARGUMENT_KIND, "`%s` is %s", word,
                     is_buffer ? "a buffer, so it needs indices in [ ]" : "a scalar, not a buffer");
    if (!is_buffer)
        return place;
    int rank = c->code.buffers.items[place.name->buffer].rank, indices[RX_MAX_RANK], count = 0;
    for (; !accept(c, "]"); count++) {
        if (count > 0 && !accept(c, ","))
            fail_expecting(c, "`,` or `]`");
        int index = rx_loop_coerce(c, read_expression(c, ANY), RX_INT64, "an index").reg;
        if (count < rank)
            indices[count] = index;
    }
    if (count != rank)
        rx_loop_fail(c, RX_CODE_RANK_MISMATCH, "`%s` has %d axes, but gets %d indices", word, rank,
                     count);
    place.text = quoted(c, start, c->at);
    index_buffer(c, &place, indices, rank);
    return place;
}

static rx_operand read_named(rx_loop_compiler *c) {
    const char *word = read_word(c);
    if (accept(c, "(")) {
        rx_operand result = read_call(c, word);
        expect(c, ")");
        return result;
    }
    if (strcmp(word, "inf") == 0 || strcmp(word, "nan") == 0)
        return real_literal(*word == 'i' ? INFINITY : NAN);
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        return rx_loop_cast(c, real_literal(*word == 't'), RX_BOOL);
    rx_place place = read_place(c, word);
    return rx_loop_load(c, &place);
}

static rx_operand read_operand(rx_loop_compiler *c) {
    if (accept(c, "(")) {
        rx_operand inner = read_expression(c, ANY);
        expect(c, ")");
        return inner;
    }
    if (rx_json_number_end(c->at, c->end))
        return read_number(c);
    if (accept(c, "not")) {
        rx_operand x = read_condition(c, NOT);
        return rx_loop_compute(c, RX_SCALAR_BITWISE_NOT, x, x);
    }
    if (!accept(c, "-"))
        return read_named(c);
    rx_operand x = read_expression(c, SIGN);
    return x.is_literal && x.dtype == RX_FLOAT32 ? real_literal(-x.real)
                                                 : rx_loop_compute(c, RX_SCALAR_NEGATIVE, x, x);
}

/* The right side is computed only where the left does not decide. */
static rx_operand read_logical(rx_loop_compiler *c, rx_operand left, precedence level) {
    rx_operand result = rx_loop_copy(c, rx_loop_coerce(c, left, RX_BOOL, "a condition"));
    int skip = rx_loop_emit(
        c, (rx_instruction){level == OR ? RX_DO_JUMP_IF : RX_DO_JUMP_UNLESS, .a = result.reg});
    rx_loop_emit(c, (rx_instruction){RX_DO_MOVE, result.reg, read_condition(c, level).reg});
    rx_loop_land(c, skip);
    return result;
}

static const struct infix *next_infix(rx_loop_compiler *c) {
    for (size_t i = 0; i < RX_COUNT_OF(infixes); i++)
        if (is_next(c, infixes[i].token))
            return &infixes[i];
    return NULL;
}

static rx_operand read_right_side(rx_loop_compiler *c, rx_operand left, const struct infix *infix) {
    if (infix->level < NOT)
        return read_logical(c, left, infix->level);
    rx_operand right = read_expression(c, infix->level);
    const struct infix *next = next_infix(c);
    if (infix->level == COMPARISON && next && next->level == COMPARISON)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE, "comparisons are joined with `and`");
    if (infix->op == RX_SCALAR_DIVIDE && !rx_dtype_is(left.dtype, RX_FLOATS) &&
        !rx_dtype_is(right.dtype, RX_FLOATS))
        rx_loop_fail(
            c, RX_CODE_INVALID_DTYPE,
            "`/` divides floats; for integers, `//` rounds down and divide(a, b) truncates");
    return rx_loop_compute(c, infix->op, left, right);
}

static rx_operand read_expression(rx_loop_compiler *c, precedence above) {
    if (++c->depth > RX_MAX_LOOP_NESTING)
        rx_loop_fail(c, RX_CODE_LIMIT_EXCEEDED, "it nests past the limit of %d levels",
                     RX_MAX_LOOP_NESTING);
    rx_operand left = read_operand(c);
    for (const struct infix *infix; (infix = next_infix(c)) && infix->level > above;) {
        c->at += strlen(infix->token);
        left = read_right_side(c, left, infix);
    }
    c->depth--;
    return left;
}

static void start_reading(rx_loop_compiler *c, const rx_json *json) {
    if (json->kind != RX_JSON_STRING && json->kind != RX_JSON_NUMBER && json->kind != RX_JSON_BOOL)
        rx_json_expected(&c->reader, json, "an expression such as \"a[i] + 1\"");
    rx_bytes text = json->kind == RX_JSON_STRING ? rx_json_string_bytes(json) : rx_json_text(json);
    c->json = json;
    c->at = text.data;
    c->end = c->at + text.size;
    c->text = quoted(c, c->at, c->end);
    c->depth = 0;
}

static void expect_end(rx_loop_compiler *c, const char *wanted) {
    c->at = rx_json_skip_blanks(c->at, c->end);
    if (c->at != c->end)
        fail_expecting(c, wanted);
}

rx_operand rx_loop_expression(rx_loop_compiler *c, const rx_json *json) {
    start_reading(c, json);
    rx_operand value = read_expression(c, ANY);
    expect_end(c, "an operator");
    return value;
}

rx_place rx_loop_place(rx_loop_compiler *c, const rx_json *json) {
    start_reading(c, json);
    rx_place place = read_place(c, read_word(c));
    expect_end(c, "the end");
    if (place.name->kind == RX_NAMES_CONSTANT)
        rx_loop_fail(c, RX_CODE_INVALID_MODULE,
                     "only an element of a buffer, or a variable from a `let`, can be set");
    return place;
}
