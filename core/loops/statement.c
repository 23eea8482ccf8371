/* Statements, and the function that they make up. */
#include <string.h>

#include "formats/json/values.h"
#include "loops/compiler.h"
#include "ops/calls/bytecode_call.h"
#include "ops/toolkit/compose.h"

typedef RX_VECTOR(int) jump_list;

typedef struct rx_loop_exits {
    jump_list breaks, continues;
} rx_loop_exits;

static void read_block(rx_loop_compiler *c, const rx_json *statements);

/* ---- Names ---- */

static void define(rx_loop_compiler *c, rx_loop_name name) {
    name.hidden = rx_table_get(&c->names, name.name);
    name.scalar.is_variable = true;
    const rx_loop_name *kept = RX_COPY_ARRAY(c->reader.arena, rx_loop_name, &name, 1);
    rx_table_set(&c->names, c->reader.arena, name.name, kept);
    RX_PUSH(c->reader.arena, &c->defined, kept);
}

static void forget_names(rx_loop_compiler *c, size_t kept) {
    while (c->defined.count > kept) {
        const rx_loop_name *name = c->defined.items[--c->defined.count];
        rx_table_set(&c->names, c->reader.arena, name->name, name->hidden);
    }
}

static const char *read_name(rx_loop_compiler *c, const rx_json *json) {
    const char *name = rx_json_expect_string(&c->reader, json);
    if (!rx_is_loop_name(name))
        rx_json_expected(&c->reader, json, "a name of letters, digits and `_` that is no keyword");
    return name;
}

static rx_loop_name new_buffer(rx_loop_compiler *c, const char *name, rx_dtype dtype, int rank) {
    RX_PUSH(c->reader.arena, &c->code.buffers, (rx_buffer_info){name, dtype, rank});
    return (rx_loop_name){name, RX_NAMES_BUFFER, .buffer = (int)c->code.buffers.count - 1};
}

/* ---- Parts of statements ---- */

static const rx_json *member(rx_loop_compiler *c, const rx_json *json, const char *key) {
    return rx_json_require(&c->reader, json, key, "the statement");
}

static rx_dtype read_dtype(rx_loop_compiler *c, const rx_json *json) {
    rx_dtype dtype = rx_json_read_dtype(&c->reader, json);
    if (!rx_dtype_executes(dtype))
        rx_json_expected(&c->reader, json, "a dtype that executes");
    return dtype;
}

static rx_operand read_integer(rx_loop_compiler *c, const rx_json *json, const char *role) {
    return rx_loop_coerce(c, rx_loop_expression(c, json), RX_INT64, role);
}

static int read_condition(rx_loop_compiler *c, const rx_json *json) {
    return rx_loop_coerce(c, rx_loop_expression(c, json), RX_BOOL, "a condition").reg;
}

/* Returns the position of the jump. A final `==`, as at the start of a reduction, becomes it. */
static int skip_unless(rx_loop_compiler *c, const rx_json *json) {
    size_t start = c->code.instructions.count;
    int condition = read_condition(c, json), last = (int)c->code.instructions.count - 1;
    rx_instruction *test = (size_t)last + 1 > start ? &c->code.instructions.items[last] : NULL;
    if (!test || test->opcode != RX_DO_EQUAL || test->to != condition)
        return rx_loop_emit(c, (rx_instruction){RX_DO_JUMP_UNLESS, .a = condition});
    test->opcode = RX_DO_JUMP_UNLESS_EQUAL;
    return last;
}

/* In a register that nothing else changes. */
static rx_operand owned(rx_loop_compiler *c, rx_operand x) {
    return x.is_variable || x.is_literal ? rx_loop_copy(c, x) : x;
}

static void land_all(rx_loop_compiler *c, const jump_list *jumps) {
    for (size_t i = 0; i < jumps->count; i++)
        rx_loop_land(c, jumps->items[i]);
}

/* `skip` jumps over the whole loop, and `repeat` ends each round. */
static void read_loop_body(rx_loop_compiler *c, const rx_json *json, int skip,
                           rx_instruction repeat) {
    rx_loop_exits *outer = c->exits, *exits = RX_NEW(c->reader.arena, rx_loop_exits);
    const rx_json *body = rx_json_expect(&c->reader, member(c, json, "body"), RX_JSON_ARRAY);
    c->exits = exits;
    read_block(c, body);
    c->exits = outer;
    land_all(c, &exits->continues);
    rx_loop_emit(c, repeat);
    land_all(c, &exits->breaks);
    rx_loop_land(c, skip);
}

/* ---- Statements ---- */

static void read_for(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    const char *name = read_name(c, head);
    const rx_json *from = rx_json_given(json, "from"), *step = rx_json_given(json, "step");
    rx_operand literal = {RX_INT64, .is_literal = true};
    rx_operand counter = owned(c, from ? read_integer(c, from, "`from`") : literal);
    rx_operand end = owned(c, read_integer(c, member(c, json, "to"), "`to`"));
    literal.integer = step ? rx_json_expect_int(&c->reader, step) : 1;
    if (literal.integer < 1)
        rx_json_expected(&c->reader, step, "at least 1");
    int enters = rx_loop_compute(c, RX_SCALAR_LESS, counter, end).reg;
    int skip = rx_loop_emit(c, (rx_instruction){RX_DO_JUMP_UNLESS, .a = enters});

    size_t outer_names = c->defined.count;
    define(c, (rx_loop_name){name, RX_NAMES_CONSTANT, counter});
    read_loop_body(c, json, skip,
                   (rx_instruction){RX_DO_NEXT, skip + 1, counter.reg, end.reg,
                                    rx_loop_cast(c, literal, RX_INT64).reg});
    forget_names(c, outer_names);
}

static void read_while(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    int top = (int)c->code.instructions.count;
    int skip = skip_unless(c, head);
    read_loop_body(c, json, skip, (rx_instruction){RX_DO_REPEAT, top});
}

static void read_exit(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    if (!rx_json_is_true(head))
        rx_json_expected(&c->reader, head, "true");
    if (!c->exits)
        rx_json_fail(&c->reader, json, "`%s` must be inside a `for` or a `while`", head->key);
    int jump = rx_loop_emit(c, (rx_instruction){RX_DO_JUMP});
    jump_list *jumps = strcmp(head->key, "break") == 0 ? &c->exits->breaks : &c->exits->continues;
    RX_PUSH(c->reader.arena, jumps, jump);
}

static void read_if(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    int skip = skip_unless(c, head);
    read_block(c, member(c, json, "then"));
    if (rx_json_given(json, "else")) {
        int past_else = rx_loop_emit(c, (rx_instruction){RX_DO_JUMP});
        rx_loop_land(c, skip);
        read_block(c, rx_json_get(json, "else"));
        skip = past_else;
    }
    rx_loop_land(c, skip);
}

static void read_let(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    const char *name = read_name(c, head);
    rx_operand value = owned(c, rx_loop_expression(c, member(c, json, "value")));
    define(c, (rx_loop_name){name, RX_NAMES_VARIABLE, value});
}

static void read_set(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    rx_place place = rx_loop_place(c, head);
    rx_loop_store(c, &place, rx_loop_expression(c, member(c, json, "value")));
}

static void read_alloc(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    const char *name = read_name(c, head);
    rx_dtype dtype = read_dtype(c, member(c, json, "dtype"));
    const rx_json *shape = rx_json_expect(&c->reader, member(c, json, "shape"), RX_JSON_ARRAY);
    if (shape->count > RX_MAX_RANK)
        rx_json_fail(&c->reader, shape, "a shape has at most %d dimensions", RX_MAX_RANK);
    int first = (int)c->code.registers.count;
    for (size_t axis = 0; axis < shape->count; axis++)
        rx_loop_register(c);
    RX_JSON_EACH (extent, shape)
        rx_loop_emit(c, (rx_instruction){RX_DO_MOVE, first + (int)extent->index,
                                         read_integer(c, extent, "an extent").reg});
    rx_loop_name buffer = new_buffer(c, name, dtype, (int)shape->count);
    rx_loop_emit(c, (rx_instruction){RX_DO_ALLOC, .a = first, .c = buffer.buffer});
    define(c, buffer);
}

static void read_assert(rx_loop_compiler *c, const rx_json *json, const rx_json *head) {
    int condition = read_condition(c, head);
    const rx_json *message = rx_json_given(json, "message");
    const char *text = message ? rx_json_expect_string(&c->reader, message)
                               : rx_format(c->reader.arena, "`%s` must hold", c->text);
    rx_loop_emit(c, (rx_instruction){RX_DO_ASSERT, .a = condition, .text = text});
}

/* The first key tells the form. */
static const struct form {
    void (*read)(rx_loop_compiler *c, const rx_json *json, const rx_json *head);
    const char *keys[6];
} forms[] = {
    {read_set, {"set", "value"}},
    {read_let, {"let", "value"}},
    {read_for, {"for", "from", "to", "step", "body"}},
    {read_if, {"if", "then", "else"}},
    {read_while, {"while", "body"}},
    {read_alloc, {"alloc", "dtype", "shape"}},
    {read_assert, {"assert", "message"}},
    {read_exit, {"break"}},
    {read_exit, {"continue"}},
};

typedef struct statement_job {
    rx_loop_compiler *c;
    const rx_json *json;
} statement_job;

static void read_statement(void *argument) {
    const statement_job *job = argument;
    rx_loop_compiler *c = job->c;
    rx_json_expect(&c->reader, job->json, RX_JSON_OBJECT);
    for (const struct form *form = forms; form < forms + RX_COUNT_OF(forms); form++) {
        const rx_json *head = rx_json_get(job->json, form->keys[0]);
        if (head) {
            rx_json_expect_object(&c->reader, job->json, form->keys, "the statement");
            form->read(c, job->json, head);
            return;
        }
    }
    rx_json_fail(&c->reader, job->json,
                 "a statement needs one of the keys `set`, `let`, `for`, `if`, `while`, `alloc`, "
                 "`assert`, `break` and `continue`");
}

static void read_block(rx_loop_compiler *c, const rx_json *statements) {
    size_t outer_names = c->defined.count;
    RX_JSON_EACH (json, rx_json_expect(&c->reader, statements, RX_JSON_ARRAY)) {
        if (rx_attempt(c->reader.diagnostics, c->reader.within, read_statement,
                       &(statement_job){c, json}))
            continue;
        /* Every later statement would report the same limit. */
        if (c->code.instructions.count == RX_MAX_LOOP_INSTRUCTIONS ||
            c->code.registers.count == RX_MAX_LOOP_INSTRUCTIONS)
            rx_abandon();
        for (const char *const *key = RX_KEYS("let", "alloc"); *key; key++)
            if (rx_json_string(rx_json_get(json, *key)))
                define(c, (rx_loop_name){rx_json_string(rx_json_get(json, *key))});
    }
    forget_names(c, outer_names);
}

/* ---- The function ---- */

/* A prim arrives as a buffer of rank 0, which is read once. */
static void add_input(rx_loop_compiler *c, const char *name, const rx_type *type) {
    rx_loop_name input = new_buffer(c, name, type->dtype, type->rank);
    if (type->kind == RX_TYPE_PRIM)
        input = (rx_loop_name){name, RX_NAMES_CONSTANT, rx_loop_load(c, &(rx_place){&input})};
    define(c, input);
    c->code.input_count++;
}

static void check_param(rx_builder *b, const rx_node *param) {
    const rx_type *type = param->type;
    if ((type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_PRIM) && rx_has_rank(type) &&
        rx_dtype_executes(type->dtype))
        return;
    rx_report(b->diagnostics, param->origin, "/struct_info", RX_CODE_MISSING_ANNOTATION,
              "`%s` is %s, but a loop-level function takes prims and tensors whose rank and dtype "
              "are known and can be computed",
              param->name, rx_type_string(b->arena, type));
    rx_abandon();
}

/* The parameters, then the symbols that they bind, unless a parameter has that name. */
static rx_nodes add_inputs(rx_builder *b, rx_loop_compiler *c) {
    const rx_node_list *params = &b->function->body.params;
    rx_node_list inputs = {0};
    for (size_t i = 0; i < params->count; i++) {
        check_param(b, params->items[i]);
        add_input(c, params->items[i]->name, params->items[i]->type);
        RX_PUSH(b->arena, &inputs, params->items[i]);
    }
    for (size_t i = 0; i < params->count; i++) {
        for (size_t k = 0; k < params->items[i]->define_count; k++) {
            const rx_dim *symbol = params->items[i]->defines[k];
            if (rx_table_get(&c->names, symbol->name))
                continue;
            rx_node *prim = rx_prim(b, symbol);
            add_input(c, symbol->name, prim->type);
            RX_PUSH(b->arena, &inputs, prim);
        }
    }
    return (rx_nodes){inputs.items, inputs.count};
}

void rx_read_loops(rx_builder *b, const rx_json_reader *reader, const rx_json *body) {
    rx_loop_compiler *c = &(rx_loop_compiler){*reader};
    rx_loop_register(c);
    rx_nodes inputs = add_inputs(b, c);
    read_block(c, body);
    rx_loop_emit(c, (rx_instruction){RX_DO_STOP});

    b->function->loops = body;
    rx_end_function(b, rx_build_bytecode_call(b, &c->code, inputs));
}
