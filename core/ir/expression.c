#include "ir/expression.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

/* While reading, the number of inputs is not yet known, so steps are numbered from the limit. */
#define FIRST_STEP RX_MAX_MAP_INPUTS

typedef struct reader {
    rx_parser parser;
    rx_find_input *find_input;
    void *argument;
    int input_count, step_count;
    rx_scalar_step steps[RX_MAX_MAP_STEPS];
    rx_table named; /* to the step in `steps` */
} reader;

rx_scalar_op rx_scalar_op_of(rx_infix infix) {
    static const rx_scalar_op ops[RX_INFIX_COUNT] = {
        [RX_INFIX_OR] = RX_SCALAR_BITWISE_OR,
        [RX_INFIX_AND] = RX_SCALAR_BITWISE_AND,
        [RX_INFIX_EQUAL] = RX_SCALAR_EQUAL,
        [RX_INFIX_NOT_EQUAL] = RX_SCALAR_NOT_EQUAL,
        [RX_INFIX_LESS_EQUAL] = RX_SCALAR_LESS_EQUAL,
        [RX_INFIX_LESS] = RX_SCALAR_LESS,
        [RX_INFIX_GREATER_EQUAL] = RX_SCALAR_GREATER_EQUAL,
        [RX_INFIX_GREATER] = RX_SCALAR_GREATER,
        [RX_INFIX_ADD] = RX_SCALAR_ADD,
        [RX_INFIX_SUBTRACT] = RX_SCALAR_SUBTRACT,
        [RX_INFIX_MULTIPLY] = RX_SCALAR_MULTIPLY,
        [RX_INFIX_FLOOR_DIVIDE] = RX_SCALAR_FLOOR_DIVIDE,
        [RX_INFIX_DIVIDE] = RX_SCALAR_DIVIDE,
        [RX_INFIX_MOD] = RX_SCALAR_FLOOR_MOD,
    };
    return ops[infix];
}

rx_scalar_op rx_scalar_op_named(rx_suggestion *nearest, rx_scalar_op first) {
    const char *name = nearest->wanted;
    if (strcmp(name, "min") == 0)
        return RX_SCALAR_MINIMUM;
    if (strcmp(name, "max") == 0)
        return RX_SCALAR_MAXIMUM;
    for (rx_scalar_op op = first; op < RX_SCALAR_COUNT; op++)
        if (*rx_scalar_infos[op].name == *name && strcmp(rx_scalar_infos[op].name, name) == 0)
            return op;
    for (rx_scalar_op op = first; op < RX_SCALAR_COUNT; op++)
        rx_suggest(nearest, rx_scalar_infos[op].name);
    return RX_SCALAR_COUNT;
}

/* ---- Reading ---- */

static int read_value(reader *r, const rx_syntax *tree);

static _Noreturn RX_PRINTF(3, 4) void fail(const rx_parser *parser, const char *at,
                                           const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = rx_vformat(parser->arena, format, arguments);
    va_end(arguments);
    rx_throw(RX_CODE_INVALID_ATTRIBUTE, "cannot read the expression at character %zu: %s",
             (size_t)(at - parser->text) + 1, problem);
}

static _Noreturn void fail_at_limit(const rx_parser *parser, const char *at) {
    fail(parser, at, "it passes the limit of %d calls", RX_MAX_MAP_STEPS);
}

static void fail_to_parse(const rx_parser *parser, rx_syntax_fault fault, const char *problem) {
    if (fault == RX_SYNTAX_TOO_DEEP || fault == RX_SYNTAX_TOO_LONG)
        fail_at_limit(parser, parser->at);
    fail(parser, parser->at, "%s", problem);
}

/* A step has a name and three operands at most, and each of them may stand in brackets. */
static const rx_dialect dialect = {"a name", RX_MAX_NESTING, 8 * (size_t)RX_MAX_MAP_STEPS,
                                   fail_to_parse};

static int add_step(reader *r, const rx_syntax *tree, rx_scalar_step step) {
    if (r->step_count == RX_MAX_MAP_STEPS)
        fail_at_limit(&r->parser, tree->start);
    r->steps[r->step_count] = step;
    return FIRST_STEP + r->step_count++;
}

static int read_leaf(reader *r, const rx_syntax *leaf) {
    const rx_scalar_step *step =
        leaf->kind == RX_SYNTAX_NAME && r->named.count ? rx_table_get(&r->named, leaf->name) : NULL;
    if (step)
        return FIRST_STEP + (int)(step - r->steps);
    int input = r->find_input(r->argument, leaf);
    if (input < 0)
        fail(&r->parser, leaf->end, "`%.*s` is neither an input (x0 to x%d) nor an earlier result",
             (int)(leaf->end - leaf->start), leaf->start, RX_MAX_MAP_INPUTS - 1);
    r->input_count = input >= r->input_count ? input + 1 : r->input_count;
    return input;
}

static rx_scalar_step step_named(const reader *r, const rx_syntax *call) {
    rx_dtype dtype = rx_dtype_named(call->name);
    if (dtype)
        return (rx_scalar_step){RX_SCALAR_CAST, dtype};
    rx_suggestion nearest = {.wanted = call->name};
    rx_scalar_op op = rx_scalar_op_named(&nearest, RX_SCALAR_WHERE);
    if (op != RX_SCALAR_COUNT)
        return (rx_scalar_step){op};
    if (!nearest.best)
        fail(&r->parser, call->start, "no function `%s`", call->name);
    fail(&r->parser, call->start, "no function `%s`; did you mean `%s`?", call->name, nearest.best);
}

/* Applies `step` to the operands of `tree`. */
static int read_step(reader *r, const rx_syntax *tree, rx_scalar_step step) {
    int count = rx_scalar_infos[step.op].operand_count, index = 0;
    if (rx_syntax_operand_count(tree) != (size_t)count)
        fail(&r->parser, tree->start, "`%s` takes %d operands", tree->name, count);
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next)
        step.operands[index++] = read_value(r, operand);
    return add_step(r, tree, step);
}

static int read_chain(reader *r, const rx_syntax *chain) {
    int left = read_value(r, chain->first);
    for (const rx_syntax *operand = chain->first->next; operand; operand = operand->next) {
        if (rx_infix_compares(operand->infix) && operand->next)
            fail(&r->parser, operand->end, "comparisons are joined with `and`");
        int right = read_value(r, operand);
        left =
            add_step(r, operand,
                     (rx_scalar_step){rx_scalar_op_of(operand->infix), .operands = {left, right}});
    }
    return left;
}

static int read_value(reader *r, const rx_syntax *tree) {
    switch (tree->kind) {
    case RX_SYNTAX_CHAIN:
        return read_chain(r, tree);
    case RX_SYNTAX_CALL:
        return read_step(r, tree, step_named(r, tree));
    case RX_SYNTAX_NEGATIVE:
        return read_step(r, tree, (rx_scalar_step){RX_SCALAR_NEGATIVE});
    case RX_SYNTAX_NOT:
        return read_step(r, tree, (rx_scalar_step){RX_SCALAR_BITWISE_NOT});
    default:
        return read_leaf(r, tree);
    }
}

/* Reads an expression whose value must be that of a new step. */
static void read_computed(reader *r, const rx_syntax *tree) {
    int before = r->step_count;
    read_value(r, tree);
    if (r->step_count == before)
        fail(&r->parser, tree->end, "a call is expected");
}

const rx_expression *rx_expression_parse_with(rx_arena *arena, const char *text,
                                              rx_find_input *find_input, void *argument) {
    reader r = {rx_parser_of(&dialect, arena, text, strlen(text)), find_input, argument};
    const rx_syntax *tree = rx_parse_expression(&r.parser);
    while (tree->kind == RX_SYNTAX_NAME && rx_parse_mark(&r.parser, '=')) {
        read_computed(&r, rx_parse_expression(&r.parser));
        rx_table_set(&r.named, arena, tree->name, &r.steps[r.step_count - 1]);
        if (!rx_parse_mark(&r.parser, ';'))
            fail(&r.parser, r.parser.at, "`;` is expected");
        tree = rx_parse_expression(&r.parser);
    }
    rx_parse_end(&r.parser);
    if (r.step_count > 0)
        read_computed(&r, tree);
    else
        read_value(&r, tree);

    for (int i = 0; i < r.step_count; i++)
        for (int k = 0; k < 3; k++)
            if (r.steps[i].operands[k] >= FIRST_STEP)
                r.steps[i].operands[k] += r.input_count - FIRST_STEP;
    rx_expression expression = {
        r.input_count, r.step_count,
        RX_COPY_ARRAY(arena, rx_scalar_step, r.steps, (size_t)r.step_count)};
    return RX_COPY_ARRAY(arena, rx_expression, &expression, 1);
}

static int numbered_input(void *argument, const rx_syntax *leaf) {
    (void)argument;
    if (leaf->kind != RX_SYNTAX_NAME || leaf->name[0] != 'x' || !leaf->name[1])
        return -1;
    char *end;
    long index = strtol(leaf->name + 1, &end, 10);
    return *end || index >= RX_MAX_MAP_INPUTS ? -1 : (int)index;
}

const rx_expression *rx_expression_parse(rx_arena *arena, const char *text) {
    const rx_expression *expression = rx_expression_parse_with(arena, text, numbered_input, NULL);
    if (expression->step_count == 0)
        fail(&(rx_parser){.arena = arena, .text = text}, text, "a call is expected");
    return expression;
}

/* ---- Printing ---- */

static void print_call(rx_text *text, const rx_expression *expression, const int *uses, int index) {
    const rx_scalar_step *step = &expression->steps[index];
    const rx_scalar_info *info = &rx_scalar_infos[step->op];
    rx_text_add(text, step->op == RX_SCALAR_CAST ? rx_dtype_name(step->cast_to) : info->name);
    for (int k = 0; k < info->operand_count; k++) {
        int earlier = step->operands[k] - expression->input_count;
        rx_text_add(text, k ? ", " : "(");
        if (earlier < 0)
            rx_text_printf(text, "x%d", step->operands[k]);
        else if (uses[earlier] > 1)
            rx_text_printf(text, "t%d", earlier);
        else
            print_call(text, expression, uses, earlier);
    }
    rx_text_add(text, ")");
}

void rx_expression_print(rx_text *text, const rx_expression *expression) {
    int uses[RX_MAX_MAP_STEPS] = {0};
    for (int i = 0; i < expression->step_count; i++) {
        const rx_scalar_step *step = &expression->steps[i];
        for (int k = 0; k < rx_scalar_infos[step->op].operand_count; k++)
            if (step->operands[k] >= expression->input_count)
                uses[step->operands[k] - expression->input_count]++;
    }
    for (int i = 0; i + 1 < expression->step_count; i++) {
        if (uses[i] == 1)
            continue;
        rx_text_printf(text, "t%d = ", i);
        print_call(text, expression, uses, i);
        rx_text_add(text, "; ");
    }
    print_call(text, expression, uses, expression->step_count - 1);
}

bool rx_expression_equal(const rx_expression *a, const rx_expression *b) {
    return a->input_count == b->input_count && a->step_count == b->step_count &&
           memcmp(a->steps, b->steps, (size_t)a->step_count * sizeof *a->steps) == 0;
}
