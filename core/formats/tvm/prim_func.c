/* A PrimFunc becomes a loop-level function. Parallel, unrolled and thread-bound loops run in order,
 * and a block is its conditions, its buffers and its body. */
#include <string.h>

#include "formats/tvm/graph.h"
#include "formats/tvm/stray_reads.h"

/* TVM's number for an axis that a block reduces over. */
#define REDUCTION_AXIS 2

/* Each function that is named add_* adds to `list` the statements that `node` comes to. */
static void add_statements(rx_tvm *t, rx_json *list, rx_tvm_node *node);

static rx_json *new_statement(rx_tvm *t, rx_json *list, const rx_tvm_node *node) {
    rx_tvm_mark_origin(t, node);
    return rx_tree_add(list, rx_tree_object(&t->tree));
}

static rx_json *expression(rx_tvm *t, rx_tvm_node *node) {
    return rx_tree_infix(&t->tree, rx_tvm_scalar(t, node));
}

static rx_json *statements(rx_tvm *t, rx_tvm_node *body) {
    rx_json *list = rx_tree_array(&t->tree);
    add_statements(t, list, body);
    return list;
}

static bool is_integer(rx_tvm *t, const rx_tvm_node *node, int64_t value) {
    return rx_tvm_is(node, "IntImm") && rx_tvm_integer(t, node) == value;
}

/* No variable of TVM's changes, so one that names another, or a number, needs no statement. */
static void add_let(rx_tvm *t, rx_json *list, rx_tvm_node *node, rx_tvm_node *value) {
    rx_tvm_variable *variable = rx_tvm_use(t, node);
    bool is_alias = rx_tvm_is_variable(value) || rx_tvm_is(value, "IntImm");
    variable->substitute = is_alias ? value : NULL;
    if (is_alias)
        return;
    rx_json *let = new_statement(t, list, node);
    rx_tree_set_string(let, "let", variable->name);
    rx_tree_set(let, "value", expression(t, value));
}

static void add_buffer(rx_tvm *t, rx_json *list, rx_tvm_node *buffer) {
    const rx_tvm_node *type = rx_tvm_field(t, buffer, "ty");
    rx_json *alloc = new_statement(t, list, buffer);
    rx_tree_set_string(alloc, "alloc", rx_tvm_use(t, buffer)->name);
    rx_tree_set_string(alloc, "dtype", rx_tvm_dtype(t, rx_tvm_field(t, type, "dtype")));
    rx_json *shape = rx_tree_set(alloc, "shape", rx_tree_array(&t->tree));
    rx_tvm_list extents = rx_tvm_list_field(t, type, "shape");
    for (size_t axis = 0; axis < extents.count; axis++)
        rx_tree_add(shape, expression(t, extents.items[axis]));
}

/* `start` may be NULL. */
static void add_loop(rx_tvm *t, rx_json *list, rx_tvm_node *node, rx_tvm_node *counter,
                     rx_tvm_node *start, rx_tvm_node *extent) {
    const rx_tvm_node *step = rx_tvm_optional(t, node, "step");
    if (step && !rx_tvm_is(step, "IntImm"))
        rx_tvm_unsupported(t, step, "the step of a loop");
    rx_json *loop = new_statement(t, list, node);
    rx_tree_set_string(loop, "for", rx_tvm_use(t, counter)->name);
    bool has_start = start && !is_integer(t, start, 0);
    const rx_json *from = has_start ? rx_tree_set(loop, "from", expression(t, start)) : NULL;
    const rx_syntax *end = rx_tvm_scalar(t, extent);
    if (from)
        end = rx_syntax_join(t->reader.arena, end, RX_INFIX_ADD, rx_tvm_scalar(t, start));
    rx_tree_set(loop, "to", rx_tree_infix(&t->tree, end));
    if (step)
        rx_tree_set(loop, "step", rx_tree_int(&t->tree, rx_tvm_integer(t, step)));
    rx_tree_set(loop, "body", statements(t, rx_tvm_field(t, node, "body")));
}

static void add_for(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_node *counter = rx_tvm_field(t, node, "loop_var"), *start = rx_tvm_field(t, node, "min");
    add_loop(t, list, node, counter, start, rx_tvm_field(t, node, "extent"));
}

static void add_attribute(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    const char *key = rx_tvm_string_field(t, node, "attr_key");
    if (strcmp(key, "thread_extent") != 0 && strcmp(key, "virtual_thread") != 0) {
        add_statements(t, list, rx_tvm_field(t, node, "body"));
        return;
    }
    rx_tvm_node *counter = rx_tvm_field(t, rx_tvm_field(t, node, "node"), "var");
    add_loop(t, list, node, counter, NULL, rx_tvm_field(t, node, "value"));
}

/* That each of `axes` that is reduced is at its start, or NULL if none is. Halving keeps the
 * condition shallow. */
static const rx_syntax *starts_reduction(rx_tvm *t, rx_tvm_list axes) {
    rx_arena *arena = t->reader.arena;
    if (axes.count > 1) {
        size_t half = axes.count / 2;
        const rx_syntax *left = starts_reduction(t, (rx_tvm_list){axes.items, half});
        const rx_syntax *right =
            starts_reduction(t, (rx_tvm_list){axes.items + half, axes.count - half});
        if (left && right)
            return rx_syntax_join(arena, left, RX_INFIX_AND, right);
        return left ? left : right;
    }
    const rx_tvm_node *axis = axes.count ? axes.items[0] : NULL;
    if (!axis ||
        rx_json_expect_int(&t->reader, rx_tvm_plain(t, axis, "iter_type")) != REDUCTION_AXIS)
        return NULL;
    const rx_syntax *counter = rx_tvm_scalar(t, rx_tvm_field(t, axis, "var"));
    rx_tvm_node *start = rx_tvm_field(t, rx_tvm_field(t, axis, "dom"), "min");
    return rx_syntax_join(arena, counter, RX_INFIX_EQUAL, rx_tvm_scalar(t, start));
}

static void add_init(rx_tvm *t, rx_json *list, rx_tvm_node *init, rx_tvm_list axes) {
    rx_json *branch = new_statement(t, list, init);
    const rx_syntax *starts = starts_reduction(t, axes);
    rx_tree_set(branch, "if",
                starts ? rx_tree_infix(&t->tree, starts) : rx_tree_bool(&t->tree, true));
    rx_tree_set(branch, "then", statements(t, init));
}

static void add_block(rx_tvm *t, rx_json *list, rx_tvm_node *block) {
    rx_tvm_list buffers = rx_tvm_list_field(t, block, "alloc_buffers");
    for (size_t i = 0; i < buffers.count; i++)
        add_buffer(t, list, buffers.items[i]);
    rx_tvm_list views = rx_tvm_list_field(t, block, "match_buffers");
    for (size_t i = 0; i < views.count; i++) {
        rx_tvm_enter(t, views.items[i]);
        rx_tvm_variable *view = rx_tvm_use(t, rx_tvm_field(t, views.items[i], "buffer"));
        view->region = rx_tvm_field(t, views.items[i], "source");
        rx_tvm_leave(t);
    }
    rx_tvm_node *init = rx_tvm_optional(t, block, "init");
    if (init)
        add_init(t, list, init, rx_tvm_list_field(t, block, "iter_vars"));
    add_statements(t, list, rx_tvm_field(t, block, "body"));
}

static void add_realization(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_node *block = rx_tvm_field(t, node, "block");
    rx_tvm_node *predicate = rx_tvm_field(t, node, "predicate");
    rx_tvm_list axes = rx_tvm_list_field(t, block, "iter_vars");
    rx_tvm_list values = rx_tvm_list_field(t, node, "iter_values");
    if (axes.count != values.count)
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM, "the block has %zu axes, but gets %zu values",
                    axes.count, values.count);
    if (!is_integer(t, predicate, 1)) {
        rx_json *guard = new_statement(t, list, node);
        rx_tree_set(guard, "if", expression(t, predicate));
        list = rx_tree_set(guard, "then", rx_tree_array(&t->tree));
    }
    for (size_t i = 0; i < axes.count; i++) {
        rx_tvm_enter(t, axes.items[i]);
        add_let(t, list, rx_tvm_field(t, axes.items[i], "var"), values.items[i]);
        rx_tvm_leave(t);
    }
    add_block(t, list, block);
}

static void add_store(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    if (rx_tvm_optional(t, node, "predicate"))
        rx_tvm_unsupported(t, node, "a masked store");
    rx_tvm_node *buffer = rx_tvm_field(t, node, "buffer");
    rx_json *store = new_statement(t, list, node);
    const rx_syntax *element = rx_tvm_element(t, buffer, rx_tvm_list_field(t, node, "indices"));
    rx_tree_set(store, "set", rx_tree_infix(&t->tree, element));
    rx_tree_set(store, "value", expression(t, rx_tvm_field(t, node, "value")));
}

static void add_sequence(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_list sequence = rx_tvm_list_field(t, node, "seq");
    for (size_t i = 0; i < sequence.count; i++)
        add_statements(t, list, sequence.items[i]);
}

static void add_branch(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_json *branch = new_statement(t, list, node);
    rx_tree_set(branch, "if", expression(t, rx_tvm_field(t, node, "condition")));
    rx_tree_set(branch, "then", statements(t, rx_tvm_field(t, node, "then_case")));
    if (rx_tvm_optional(t, node, "else_case"))
        rx_tree_set(branch, "else", statements(t, rx_tvm_field(t, node, "else_case")));
}

static void add_while(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_json *loop = new_statement(t, list, node);
    rx_tree_set(loop, "while", expression(t, rx_tvm_field(t, node, "condition")));
    rx_tree_set(loop, "body", statements(t, rx_tvm_field(t, node, "body")));
}

static void add_assertion(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_list parts = rx_tvm_list_field(t, node, "message_parts");
    rx_json *assertion = new_statement(t, list, node);
    rx_tree_set(assertion, "assert", expression(t, rx_tvm_field(t, node, "condition")));
    if (parts.count == 1)
        rx_tree_set_string(assertion, "message", rx_tvm_string_field(t, parts.items[0], "value"));
}

static void add_exit(rx_tvm *t, rx_json *list, const rx_tvm_node *node, bool breaks) {
    rx_json *jump = new_statement(t, list, node);
    rx_tree_set(jump, breaks ? "break" : "continue", rx_tree_bool(&t->tree, true));
}

/* Beside these calls, no expression that can be read has an effect. */
static void add_evaluation(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_node *value = rx_tvm_field(t, node, "value");
    const rx_tvm_node *callee = rx_tvm_optional(t, value, "op");
    const char *name = callee && rx_tvm_is(callee, "Op") ? rx_tvm_string(t, callee) : "";
    if (strstr(name, ".break_loop") || strstr(name, ".continue_loop"))
        add_exit(t, list, node, strstr(name, ".break_loop") != NULL);
    else if (!strstr(name, ".assume"))
        rx_tvm_scalar(t, value);
}

static void add_binding(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_node *variable = rx_tvm_field(t, node, "var");
    add_let(t, list, variable, rx_tvm_field(t, node, "value"));
}

static void add_allocation(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    add_buffer(t, list, rx_tvm_field(t, node, "buffer"));
}

static void add_jump(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    add_exit(t, list, node, rx_tvm_is(node, "Break"));
}

static const struct {
    const char *kind;
    void (*add)(rx_tvm *t, rx_json *list, rx_tvm_node *node);
} statement_forms[] = {
    {"For", add_for},
    {"SBlockRealize", add_realization},
    {"BufferStore", add_store},
    {"SeqStmt", add_sequence},
    {"IfThenElse", add_branch},
    {"While", add_while},
    {"Bind", add_binding},
    {"AllocBuffer", add_allocation},
    {"AttrStmt", add_attribute},
    {"AssertStmt", add_assertion},
    {"Evaluate", add_evaluation},
    {"Break", add_jump},
    {"Continue", add_jump},
};

static void add_statements(rx_tvm *t, rx_json *list, rx_tvm_node *node) {
    rx_tvm_enter(t, node);
    size_t form = 0;
    while (!rx_tvm_is(node, statement_forms[form].kind))
        if (++form == RX_COUNT_OF(statement_forms))
            rx_tvm_unsupported(t, node, "a statement");
    statement_forms[form].add(t, list, node);
    rx_tvm_leave(t);
}

rx_json *rx_tvm_loop_function(rx_tvm *t) {
    rx_json *function = rx_tree_wrap("kind", rx_tree_string(&t->tree, "loops"));
    rx_tree_set(function, "params", rx_tvm_params(t));
    rx_tree_set(function, "body", statements(t, rx_tvm_field(t, t->function->node, "body")));
    rx_avoid_stray_reads(&t->tree, function, &t->taken_names);
    return function;
}
