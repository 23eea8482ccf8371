/* A PrimFunc becomes a loop-level function. Parallel, unrolled and thread-bound loops run in order,
 * and a block is its conditions, its buffers and its body. */
#include <string.h>

#include "formats/tvm/graph.h"

/* TVM's number for an axis that a block reduces over. */
#define REDUCTION_AXIS 2

static void put_statements(rx_tvm *t, rx_tvm_node *node);

static void open_statement(rx_tvm *t, const rx_tvm_node *node) {
    rx_tvm_mark_origin(t, node);
    rx_json_open(&t->out, '{');
}

static void put_expression(rx_tvm *t, const char *key, rx_tvm_node *expression) {
    rx_json_open_member(&t->out, key, '"');
    rx_tvm_print_scalar(t, expression);
    rx_json_close(&t->out, '"');
}

static void put_body(rx_tvm *t, const char *key, rx_tvm_node *body) {
    rx_json_open_member(&t->out, key, '[');
    put_statements(t, body);
    rx_json_close(&t->out, ']');
}

static bool is_integer(rx_tvm *t, const rx_tvm_node *node, int64_t value) {
    return rx_tvm_is(node, "IntImm") && rx_tvm_integer(t, node) == value;
}

/* No variable of TVM's changes, so one that names another, or a number, needs no statement. */
static void bind(rx_tvm *t, rx_tvm_node *node, rx_tvm_node *value) {
    rx_tvm_variable *variable = rx_tvm_use(t, node);
    bool is_alias = rx_tvm_is_variable(value) || rx_tvm_is(value, "IntImm");
    variable->substitute = is_alias ? value : NULL;
    if (is_alias)
        return;
    open_statement(t, node);
    rx_json_string_member(&t->out, "let", variable->name);
    put_expression(t, "value", value);
    rx_json_close(&t->out, '}');
}

static void allocate(rx_tvm *t, rx_tvm_node *buffer) {
    const rx_tvm_node *type = rx_tvm_field(t, buffer, "ty");
    open_statement(t, buffer);
    rx_json_string_member(&t->out, "alloc", rx_tvm_use(t, buffer)->name);
    rx_json_string_member(&t->out, "dtype", rx_tvm_dtype(t, rx_tvm_field(t, type, "dtype")));
    rx_json_open_member(&t->out, "shape", '[');
    rx_tvm_list shape = rx_tvm_list_field(t, type, "shape");
    for (size_t axis = 0; axis < shape.count; axis++) {
        rx_json_open(&t->out, '"');
        rx_tvm_print_scalar(t, shape.items[axis]);
        rx_json_close(&t->out, '"');
    }
    rx_text_add(&t->out, "]}");
}

/* `start` may be NULL. */
static void put_loop(rx_tvm *t, rx_tvm_node *node, rx_tvm_node *counter, rx_tvm_node *start,
                     rx_tvm_node *extent) {
    const rx_tvm_node *step = rx_tvm_optional(t, node, "step");
    if (step && !rx_tvm_is(step, "IntImm"))
        rx_tvm_unsupported(t, step, "the step of a loop");
    open_statement(t, node);
    rx_json_string_member(&t->out, "for", rx_tvm_use(t, counter)->name);
    bool has_start = start && !is_integer(t, start, 0);
    if (has_start)
        put_expression(t, "from", start);
    rx_json_open_member(&t->out, "to", '"');
    rx_tvm_print_scalar(t, extent);
    if (has_start) {
        rx_text_add(&t->out, " + ");
        rx_tvm_print_scalar(t, start);
    }
    rx_json_close(&t->out, '"');
    if (step)
        rx_json_int_member(&t->out, "step", rx_tvm_integer(t, step));
    put_body(t, "body", rx_tvm_field(t, node, "body"));
    rx_json_close(&t->out, '}');
}

static void put_for(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_node *counter = rx_tvm_field(t, node, "loop_var"), *start = rx_tvm_field(t, node, "min");
    put_loop(t, node, counter, start, rx_tvm_field(t, node, "extent"));
}

static void put_attribute(rx_tvm *t, rx_tvm_node *node) {
    const char *key = rx_tvm_string_field(t, node, "attr_key");
    if (strcmp(key, "thread_extent") != 0 && strcmp(key, "virtual_thread") != 0) {
        put_statements(t, rx_tvm_field(t, node, "body"));
        return;
    }
    rx_tvm_node *counter = rx_tvm_field(t, rx_tvm_field(t, node, "node"), "var");
    put_loop(t, node, counter, NULL, rx_tvm_field(t, node, "value"));
}

/* It runs where every axis of the reduction is at its start. */
static void put_init(rx_tvm *t, rx_tvm_node *init, rx_tvm_list axes) {
    open_statement(t, init);
    rx_json_open_member(&t->out, "if", '"');
    const char *joint = "";
    for (size_t i = 0; i < axes.count; i++) {
        const rx_tvm_node *axis = axes.items[i];
        if (rx_json_expect_int(&t->reader, rx_tvm_plain(t, axis, "iter_type")) != REDUCTION_AXIS)
            continue;
        rx_text_add(&t->out, joint);
        rx_tvm_print_scalar(t, rx_tvm_field(t, axis, "var"));
        rx_text_add(&t->out, " == ");
        rx_tvm_print_scalar(t, rx_tvm_field(t, rx_tvm_field(t, axis, "dom"), "min"));
        joint = " and ";
    }
    rx_text_add(&t->out, *joint ? "\"" : "true\"");
    put_body(t, "then", init);
    rx_json_close(&t->out, '}');
}

static void put_block(rx_tvm *t, rx_tvm_node *block) {
    rx_tvm_list buffers = rx_tvm_list_field(t, block, "alloc_buffers");
    for (size_t i = 0; i < buffers.count; i++)
        allocate(t, buffers.items[i]);
    rx_tvm_list views = rx_tvm_list_field(t, block, "match_buffers");
    for (size_t i = 0; i < views.count; i++) {
        rx_tvm_enter(t, views.items[i]);
        rx_tvm_variable *view = rx_tvm_use(t, rx_tvm_field(t, views.items[i], "buffer"));
        view->region = rx_tvm_field(t, views.items[i], "source");
        rx_tvm_leave(t);
    }
    rx_tvm_node *init = rx_tvm_optional(t, block, "init");
    if (init)
        put_init(t, init, rx_tvm_list_field(t, block, "iter_vars"));
    const char *outer = t->block;
    t->block = rx_tvm_string_field(t, block, "name_hint");
    put_statements(t, rx_tvm_field(t, block, "body"));
    t->block = outer;
}

static void put_realization(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_node *block = rx_tvm_field(t, node, "block");
    rx_tvm_node *predicate = rx_tvm_field(t, node, "predicate");
    rx_tvm_list axes = rx_tvm_list_field(t, block, "iter_vars");
    rx_tvm_list values = rx_tvm_list_field(t, node, "iter_values");
    if (axes.count != values.count)
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM, "the block has %zu axes, but gets %zu values",
                    axes.count, values.count);
    bool is_guarded = !is_integer(t, predicate, 1);
    if (is_guarded) {
        open_statement(t, node);
        put_expression(t, "if", predicate);
        rx_json_open_member(&t->out, "then", '[');
    }
    for (size_t i = 0; i < axes.count; i++) {
        rx_tvm_enter(t, axes.items[i]);
        bind(t, rx_tvm_field(t, axes.items[i], "var"), values.items[i]);
        rx_tvm_leave(t);
    }
    put_block(t, block);
    rx_text_add(&t->out, is_guarded ? "]}" : "");
}

static void put_store(rx_tvm *t, rx_tvm_node *node) {
    if (rx_tvm_optional(t, node, "predicate"))
        rx_tvm_unsupported(t, node, "a masked store");
    rx_tvm_node *buffer = rx_tvm_field(t, node, "buffer");
    open_statement(t, node);
    rx_json_open_member(&t->out, "set", '"');
    rx_tvm_print_element(t, buffer, rx_tvm_list_field(t, node, "indices"));
    rx_json_close(&t->out, '"');
    put_expression(t, "value", rx_tvm_field(t, node, "value"));
    rx_json_close(&t->out, '}');
}

static void put_sequence(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_list statements = rx_tvm_list_field(t, node, "seq");
    for (size_t i = 0; i < statements.count; i++)
        put_statements(t, statements.items[i]);
}

static void put_branch(rx_tvm *t, rx_tvm_node *node) {
    open_statement(t, node);
    put_expression(t, "if", rx_tvm_field(t, node, "condition"));
    put_body(t, "then", rx_tvm_field(t, node, "then_case"));
    if (rx_tvm_optional(t, node, "else_case"))
        put_body(t, "else", rx_tvm_field(t, node, "else_case"));
    rx_json_close(&t->out, '}');
}

static void put_while(rx_tvm *t, rx_tvm_node *node) {
    open_statement(t, node);
    put_expression(t, "while", rx_tvm_field(t, node, "condition"));
    put_body(t, "body", rx_tvm_field(t, node, "body"));
    rx_json_close(&t->out, '}');
}

static void put_assertion(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_list parts = rx_tvm_list_field(t, node, "message_parts");
    open_statement(t, node);
    put_expression(t, "assert", rx_tvm_field(t, node, "condition"));
    if (parts.count == 1)
        rx_json_string_member(&t->out, "message", rx_tvm_string_field(t, parts.items[0], "value"));
    rx_json_close(&t->out, '}');
}

static void put_exit(rx_tvm *t, const rx_tvm_node *node, bool breaks) {
    open_statement(t, node);
    rx_json_bool_member(&t->out, breaks ? "break" : "continue", true);
    rx_json_close(&t->out, '}');
}

/* Beside these calls, no expression that can be read has an effect. */
static void put_evaluation(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_node *value = rx_tvm_field(t, node, "value");
    const rx_tvm_node *callee = rx_tvm_optional(t, value, "op");
    const char *name = callee && rx_tvm_is(callee, "Op") ? rx_tvm_string(t, callee) : "";
    if (strstr(name, ".break_loop") || strstr(name, ".continue_loop")) {
        put_exit(t, node, strstr(name, ".break_loop") != NULL);
    } else if (!strstr(name, ".assume")) {
        size_t length = t->out.length;
        rx_tvm_print_scalar(t, value);
        t->out.length = length;
    }
}

static void put_binding(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_node *variable = rx_tvm_field(t, node, "var");
    bind(t, variable, rx_tvm_field(t, node, "value"));
}

static void put_allocation(rx_tvm *t, rx_tvm_node *node) {
    allocate(t, rx_tvm_field(t, node, "buffer"));
}

static void put_jump(rx_tvm *t, rx_tvm_node *node) {
    put_exit(t, node, rx_tvm_is(node, "Break"));
}

static const struct {
    const char *kind;
    void (*put)(rx_tvm *t, rx_tvm_node *node);
} statement_forms[] = {
    {"For", put_for},
    {"SBlockRealize", put_realization},
    {"BufferStore", put_store},
    {"SeqStmt", put_sequence},
    {"IfThenElse", put_branch},
    {"While", put_while},
    {"Bind", put_binding},
    {"AllocBuffer", put_allocation},
    {"AttrStmt", put_attribute},
    {"AssertStmt", put_assertion},
    {"Evaluate", put_evaluation},
    {"Break", put_jump},
    {"Continue", put_jump},
};

static void put_statements(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_enter(t, node);
    size_t form = 0;
    while (!rx_tvm_is(node, statement_forms[form].kind))
        if (++form == RX_COUNT_OF(statement_forms))
            rx_tvm_unsupported(t, node, "a statement");
    statement_forms[form].put(t, node);
    rx_tvm_leave(t);
}

void rx_tvm_put_loop_function(rx_tvm *t) {
    rx_json_string_member(&t->out, "kind", "loops");
    rx_tvm_put_params(t);
    put_body(t, "body", rx_tvm_field(t, t->function->node, "body"));
}
