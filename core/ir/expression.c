#include "ir/expression.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"

/* While parsing, the number of inputs is not yet known, so steps are numbered from the limit. */
#define FIRST_STEP RX_MAX_MAP_INPUTS

typedef struct parser {
    rx_arena *arena;
    const char *text, *at;
    int input_count, step_count, depth;
    rx_scalar_step steps[RX_MAX_MAP_STEPS];
    rx_table named; /* to the step in `steps` */
} parser;

static _Noreturn void fail(const parser *p, const char *problem) {
    rx_throw(RX_CODE_INVALID_ATTRIBUTE, "cannot read the expression at character %zu: %s",
             (size_t)(p->at - p->text) + 1, problem);
}

static bool accept(parser *p, char token) {
    p->at += strspn(p->at, " \t\r\n");
    bool found = *p->at == token;
    p->at += found && token;
    return found;
}

static const char *parse_name(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    size_t length = strspn(p->at, "abcdefghijklmnopqrstuvwxyz_0123456789");
    if (length == 0)
        fail(p, "a name is expected");
    p->at += length;
    return rx_string_copy(p->arena, p->at - length, length);
}

static rx_scalar_step step_named(parser *p, const char *name) {
    if (rx_dtype_named(name))
        return (rx_scalar_step){RX_SCALAR_CAST, rx_dtype_named(name)};
    rx_suggestion nearest = {.wanted = name};
    for (rx_scalar_op op = RX_SCALAR_CAST + 1; op < RX_SCALAR_COUNT; op++)
        if (strcmp(rx_scalar_infos[op].name, name) == 0)
            return (rx_scalar_step){op};
    for (rx_scalar_op op = RX_SCALAR_CAST + 1; op < RX_SCALAR_COUNT; op++)
        rx_suggest(&nearest, rx_scalar_infos[op].name);
    fail(p, nearest.best
                ? rx_format(p->arena, "no function `%s`; did you mean `%s`?", name, nearest.best)
                : rx_format(p->arena, "no function `%s`", name));
}

static int variable_named(parser *p, const char *name) {
    const rx_scalar_step *step = rx_table_get(&p->named, name);
    if (step)
        return FIRST_STEP + (int)(step - p->steps);
    char *end;
    long index = strtol(name + 1, &end, 10);
    if (name[0] != 'x' || end == name + 1 || *end || index >= RX_MAX_MAP_INPUTS)
        fail(p, rx_format(p->arena, "`%s` is neither an input (x0 to x%d) nor an earlier result",
                          name, RX_MAX_MAP_INPUTS - 1));
    p->input_count = index >= p->input_count ? (int)index + 1 : p->input_count;
    return (int)index;
}

/* What follows `name`, which has been read. */
static int parse_term(parser *p, const char *name) {
    if (!accept(p, '('))
        return variable_named(p, name);
    rx_scalar_step step = step_named(p, name);
    int count = rx_scalar_infos[step.op].operand_count;
    if (p->step_count + ++p->depth > RX_MAX_MAP_STEPS)
        fail(p, rx_format(p->arena, "it passes the limit of %d calls", RX_MAX_MAP_STEPS));
    for (int i = 0; i < count; i++) {
        step.operands[i] = parse_term(p, parse_name(p));
        if (!accept(p, i + 1 < count ? ',' : ')'))
            fail(p, rx_format(p->arena, "`%s` takes %d operands", name, count));
    }
    p->depth--;
    p->steps[p->step_count] = step;
    return FIRST_STEP + p->step_count++;
}

static void parse_call(parser *p, const char *name) {
    int before = p->step_count;
    parse_term(p, name);
    if (p->step_count == before)
        fail(p, "a call is expected");
}

const rx_expression *rx_expression_parse(rx_arena *arena, const char *text) {
    parser p = {.arena = arena, .text = text, .at = text};
    const char *name = parse_name(&p);
    for (; accept(&p, '='); name = parse_name(&p)) {
        parse_call(&p, parse_name(&p));
        rx_table_set(&p.named, arena, name, &p.steps[p.step_count - 1]);
        if (!accept(&p, ';'))
            fail(&p, "`;` is expected");
    }
    parse_call(&p, name);
    if (!accept(&p, '\0'))
        fail(&p, "the end is expected");

    for (int i = 0; i < p.step_count; i++)
        for (int k = 0; k < 3; k++)
            if (p.steps[i].operands[k] >= FIRST_STEP)
                p.steps[i].operands[k] += p.input_count - FIRST_STEP;
    rx_expression expression = {
        p.input_count, p.step_count,
        RX_COPY_ARRAY(arena, rx_scalar_step, p.steps, (size_t)p.step_count)};
    return RX_COPY_ARRAY(arena, rx_expression, &expression, 1);
}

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
