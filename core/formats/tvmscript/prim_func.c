/* A PrimFunc becomes a loop-level function. Parallel, unrolled and thread-bound loops run in order,
 * and a block is its conditions, its buffers and its body. */
#include "formats/tvm/stray_reads.h"
#include "formats/tvmscript/script.h"

typedef struct statement_reader {
    rx_script *s;
    rx_json *list; /* that the statements go to */
    /* The conditions that each reduced axis of the innermost block is at its start. */
    RX_VECTOR(const rx_syntax *) starts;
} statement_reader;

static void add_statements(statement_reader *r, rx_py_list statements);

static rx_json *expression(rx_script *s, const rx_py *node) {
    return rx_tree_infix(&s->tree, rx_script_scalar(s, node));
}

/* A statement whose first member is `key`. */
static rx_json *add(statement_reader *r, const rx_py *node, const char *key, rx_json *value) {
    r->s->tree.place = node->place;
    rx_json *statement = rx_tree_add(r->list, rx_tree_object(&r->s->tree));
    rx_tree_set(statement, key, value);
    return statement;
}

/* Adds the statements of a scope of their own to `list`. */
static void add_scope(const statement_reader *r, rx_json *list, rx_py_list statements) {
    size_t scope = r->s->defined.count;
    statement_reader inner = {r->s, list, r->starts};
    inner.starts.capacity = inner.starts.count;
    add_statements(&inner, statements);
    rx_script_end_scope(r->s, scope);
}

static rx_json *new_list(rx_script *s, rx_json *statement, const char *key) {
    return rx_tree_set(statement, key, rx_tree_array(&s->tree));
}

/* ---- Scalars ---- */

static const rx_syntax *add_let(statement_reader *r, const rx_py *node, const char *name,
                                const rx_syntax *value) {
    rx_tree *tree = &r->s->tree;
    rx_tree_set(add(r, node, "let", rx_tree_string(tree, name)), "value",
                rx_tree_infix(tree, value));
    return rx_syntax_named(r->s->arena, RX_SYNTAX_NAME, name);
}

/* An axis that is a loop's counter, or a number, needs no statement. */
static void add_axis(statement_reader *r, const rx_py *target, const rx_py *node,
                     const rx_syntax *start) {
    rx_script *s = r->s;
    const rx_meaning *source = rx_script_meaning(s, node);
    const rx_syntax *value = rx_script_scalar(s, node);
    rx_meaning *axis = rx_script_declare(s, target, RX_MEANS_SCALAR);
    if (value->kind == RX_SYNTAX_INTEGER || (source && source->start))
        axis->value = value;
    else
        value = add_let(r, target, axis->name, value);
    if (start)
        RX_PUSH(s->arena, &r->starts, rx_syntax_join(s->arena, value, RX_INFIX_EQUAL, start));
}

static void add_remapped_axes(statement_reader *r, const rx_py *target, const rx_py *call) {
    rx_script *s = r->s;
    const rx_py *args[3];
    rx_script_arguments(s, call, RX_KEYS("kinds", "bindings", "dtype"), 2, args);
    const char *kinds = rx_script_string(s, args[0]);
    rx_py_list targets = rx_script_items(s, target), counters = rx_script_items(s, args[1]);
    if (targets.count != counters.count || targets.count != strlen(kinds))
        rx_script_fail(s, call, RX_CODE_ARGUMENT_COUNT,
                       "`T.axis.remap` needs a letter and a loop for each of its %zu axes",
                       targets.count);
    for (size_t i = 0; i < targets.count; i++) {
        const rx_meaning *counter = rx_script_meaning(s, counters.items[i]);
        if (!counter || !counter->start)
            rx_script_unread(s, counters.items[i], "the counter of a loop");
        add_axis(r, targets.items[i], counters.items[i], kinds[i] == 'R' ? counter->start : NULL);
    }
}

static void add_single_axis(statement_reader *r, const rx_py *target, const rx_py *call) {
    rx_script *s = r->s;
    const rx_py *args[3];
    rx_script_arguments(s, call, RX_KEYS("dom", "binding", "dtype"), 2, args);
    const rx_syntax *start = NULL;
    if (rx_is_one_of(call->text, RX_KEYS("T.axis.reduce", "T.axis.R")))
        start = args[0]->items.count == 2 &&
                        (args[0]->kind == RX_PY_LIST || rx_py_is(args[0], RX_PY_CALL, "T.Range"))
                    ? rx_script_scalar(s, args[0]->items.items[0])
                    : rx_syntax_integer(s->arena, 0);
    add_axis(r, target, args[1], start);
}

/* `x: T.let[T.int32] = ...` makes a constant. Any other scalar can be assigned again. */
static void add_scalar(statement_reader *r, const rx_py *statement) {
    rx_script *s = r->s;
    const rx_py *type = statement->extra;
    bool is_constant =
        type && rx_py_is(type->kind == RX_PY_INDEX ? type->left : type, RX_PY_NAME, "T.let");
    if (is_constant)
        type = type->items.count == 1 ? type->items.items[0] : NULL;
    const rx_syntax *value = rx_script_scalar(s, statement->right);
    const char *dtype = rx_script_dtype(s, type);
    if (dtype)
        value = rx_syntax_add(s->arena, rx_syntax_named(s->arena, RX_SYNTAX_CALL, dtype), value);
    rx_meaning *variable = rx_script_declare(s, statement->left, RX_MEANS_SCALAR);
    variable->is_mutable = !is_constant;
    add_let(r, statement, variable->name, value);
}

/* ---- Buffers ---- */

static void add_buffer(statement_reader *r, const rx_py *target, const rx_py *call) {
    rx_script *s = r->s;
    const rx_py *shape;
    const char *dtype;
    rx_script_buffer_arguments(s, call, 0, &shape, &dtype);
    rx_py_list extents = rx_script_items(s, shape);
    rx_json *dims = rx_tree_array(&s->tree);
    for (size_t axis = 0; axis < extents.count; axis++)
        rx_tree_add(dims, expression(s, extents.items[axis]));
    const char *name = rx_script_declare(s, target, RX_MEANS_BUFFER)->name;
    rx_json *alloc = add(r, target, "alloc", rx_tree_string(&s->tree, name));
    rx_tree_set_string(alloc, "dtype", dtype);
    rx_tree_set(alloc, "shape", dims);
}

/* `view = T.match_buffer(source[i, 0:3], ...)` starts at the element `source[i, 0]`. */
static void add_view(statement_reader *r, const rx_py *target, const rx_py *region) {
    static const rx_py zero = {RX_PY_NUMBER, .text = "0"};
    rx_script *s = r->s;
    rx_py first = {RX_PY_INDEX, region->place, "", region->left};
    for (size_t axis = 0; axis < region->items.count; axis++) {
        const rx_py *range = region->items.items[axis];
        const rx_py *start = range->kind == RX_PY_PAIR ? range->left : range;
        RX_PUSH(s->arena, &first.items, start ? start : &zero);
    }
    const rx_syntax *element = rx_script_scalar(s, &first);
    rx_meaning *view = rx_script_declare(s, target, RX_MEANS_BUFFER);
    view->name = element->name;
    for (const rx_syntax *index = element->first; index; index = index->next) {
        const rx_syntax *offset =
            add_let(r, region, rx_script_unique_name(s, "start", true), index);
        RX_PUSH(s->arena, &view->offsets, offset);
    }
}

/* What T.match_buffer is applied to, or NULL for any other statement. */
static const rx_py *matched_by(const rx_py *statement) {
    const rx_py *call = statement->kind == RX_PY_ASSIGN ? statement->right : NULL;
    return rx_py_is(call, RX_PY_CALL, "T.match_buffer") && call->items.count ? call->items.items[0]
                                                                             : NULL;
}

static void add_assignment(statement_reader *r, const rx_py *statement) {
    rx_script *s = r->s;
    const rx_py *target = statement->left, *value = statement->right;
    const rx_meaning *known = rx_script_meaning(s, target);
    const char *head = value->kind == RX_PY_CALL ? value->text : "";
    /* TVM prints a T.Buffer where T.reads names a buffer before it is allocated. */
    if (rx_script_declares_symbols(s, statement) || (known && known->node == statement) ||
        strcmp(head, "T.Buffer") == 0)
        return;
    if (target->kind == RX_PY_INDEX || (known && known->is_mutable && !statement->extra)) {
        rx_json *store = add(r, statement, "set", expression(s, target));
        rx_tree_set(store, "value", expression(s, value));
    } else if (strcmp(head, "T.axis.remap") == 0) {
        add_remapped_axes(r, target, value);
    } else if (strncmp(head, "T.axis.", strlen("T.axis.")) == 0) {
        add_single_axis(r, target, value);
    } else if (rx_is_one_of(head, RX_KEYS("T.alloc_buffer", "T.sblock_alloc_buffer",
                                          "T.alloc_local", "T.alloc_shared", "T.decl_buffer"))) {
        add_buffer(r, target, value);
    } else if (rx_py_is(matched_by(statement), RX_PY_INDEX, NULL)) {
        add_view(r, target, matched_by(statement));
    } else {
        add_scalar(r, statement);
    }
}

/* ---- Loops ---- */

/* Returns the list of its body. `start` and `step` may be NULL. */
static rx_json *add_loop(statement_reader *r, const rx_py *target, const rx_py *start,
                         const rx_py *stop, const rx_py *step) {
    rx_script *s = r->s;
    const rx_syntax *from = start ? rx_script_scalar(s, start) : rx_syntax_integer(s->arena, 0);
    rx_json *to = expression(s, stop);
    rx_meaning *counter = rx_script_declare(s, target, RX_MEANS_SCALAR);
    rx_json *loop = add(r, target, "for", rx_tree_string(&s->tree, counter->name));
    counter->start = from;
    if (from->kind != RX_SYNTAX_INTEGER || from->integer != 0)
        rx_tree_set(loop, "from", rx_tree_infix(&s->tree, from));
    rx_tree_set(loop, "to", to);
    if (step)
        rx_tree_set(loop, "step", rx_tree_int(&s->tree, rx_script_integer(s, step)));
    return new_list(s, loop, "body");
}

static rx_json *add_range(statement_reader *r, const rx_py *target, const rx_py *call) {
    if (call->kind != RX_PY_CALL ||
        !rx_is_one_of(call->text, RX_KEYS("range", "T.serial", "T.parallel", "T.vectorized",
                                          "T.unroll", "T.thread_binding")))
        rx_script_unread(r->s, call, "the range of a loop");
    bool has_thread = strcmp(call->text, "T.thread_binding") == 0;
    const rx_py *args[4];
    rx_script_arguments(r->s, call,
                        RX_KEYS("start", "stop", has_thread ? "thread" : "step", "annotations"), 1,
                        args);
    bool has_start = args[1] && args[1]->kind != RX_PY_STRING;
    return add_loop(r, target, has_start ? args[0] : NULL, args[has_start],
                    has_thread ? NULL : args[2]);
}

static void add_for(statement_reader *r, const rx_py *node) {
    rx_script *s = r->s;
    size_t scope = s->defined.count;
    int depth = s->depth;
    statement_reader inner = *r;
    if (rx_py_is(node->right, RX_PY_CALL, "T.grid")) {
        rx_py_list counters = rx_script_items(s, node->left), extents = node->right->items;
        if (counters.count != extents.count)
            rx_script_fail(s, node, RX_CODE_ARGUMENT_COUNT,
                           "`T.grid` has %zu extents for %zu counters", extents.count,
                           counters.count);
        for (size_t i = 0; i < counters.count; i++) {
            rx_script_enter(s, node);
            inner.list = add_loop(&inner, counters.items[i], NULL, extents.items[i], NULL);
        }
    } else {
        inner.list = add_range(r, node->left, node->right);
    }
    add_scope(r, inner.list, node->body);
    s->depth = depth;
    rx_script_end_scope(s, scope);
}

/* ---- Blocks ---- */

/* Halving keeps the condition shallow. */
static const rx_syntax *all_of(rx_arena *arena, const rx_syntax **conditions, size_t count) {
    if (count == 1)
        return conditions[0];
    const rx_syntax *left = all_of(arena, conditions, count / 2);
    return rx_syntax_join(arena, left, RX_INFIX_AND,
                          all_of(arena, conditions + count / 2, count - count / 2));
}

static void add_init(statement_reader *r, const rx_py *node) {
    rx_script *s = r->s;
    s->steps += r->starts.count;
    rx_json *condition =
        r->starts.count
            ? rx_tree_infix(&s->tree, all_of(s->arena, r->starts.items, r->starts.count))
            : rx_tree_bool(&s->tree, true);
    add_scope(r, new_list(s, add(r, node, "if", condition), "then"), node->body);
}

/* `T.where` guards the whole block, wherever it stands. */
static void add_block(statement_reader *r, const rx_py *node) {
    rx_script *s = r->s;
    statement_reader inner = {s, r->list};
    rx_py_list rest = {0};
    for (size_t i = 0; i < node->body.count; i++) {
        const rx_py *statement = node->body.items[i], *predicate;
        if (statement->kind != RX_PY_EVALUATE ||
            !rx_py_is(statement->right, RX_PY_CALL, "T.where") || inner.list != r->list) {
            RX_PUSH(s->arena, &rest, statement);
            continue;
        }
        rx_script_arguments(s, statement->right, RX_KEYS("predicate"), 1, &predicate);
        inner.list = new_list(s, add(r, statement, "if", expression(s, predicate)), "then");
    }
    add_scope(&inner, inner.list, rest);
}

/* Such an attribute stands for a loop, where any other is only a hint. */
static bool binds_threads(const rx_py *call) {
    return call->items.count > 1 &&
           (rx_py_is(call->items.items[1], RX_PY_STRING, "thread_extent") ||
            rx_py_is(call->items.items[1], RX_PY_STRING, "virtual_thread"));
}

static void add_with(statement_reader *r, const rx_py *node) {
    const char *head = rx_py_head(node->left);
    if (rx_is_one_of(head, RX_KEYS("T.sblock", "T.block")))
        add_block(r, node);
    else if (strcmp(head, "T.init") == 0)
        add_init(r, node);
    else if (strcmp(head, "T.attr") == 0 && !binds_threads(node->left))
        add_scope(r, r->list, node->body);
    else
        rx_script_unread(r->s, node, "a statement of a PrimFunc");
}

/* ---- Statements ---- */

/* Beside the jumps, no expression that can be read has an effect. */
static void add_evaluation(statement_reader *r, const rx_py *node) {
    const char *head = rx_py_head(node->right);
    bool breaks = strcmp(head, "T.break_loop") == 0;
    if (breaks || strcmp(head, "T.continue_loop") == 0)
        add(r, node, breaks ? "break" : "continue", rx_tree_bool(&r->s->tree, true));
    else if (strcmp(head, "T.evaluate") == 0 && node->right->items.count == 1)
        rx_script_scalar(r->s, node->right->items.items[0]);
    else if (binds_threads(node->right) ||
             !rx_is_one_of(head, RX_KEYS("T.reads", "T.writes", "T.func_attr", "T.sblock_attr",
                                         "T.block_attr", "T.attr", "T.assume")))
        rx_script_unread(r->s, node, "a statement of a PrimFunc");
}

static void add_statement(statement_reader *r, const rx_py *node) {
    rx_script *s = r->s;
    if (node->kind == RX_PY_ASSIGN) {
        add_assignment(r, node);
    } else if (node->kind == RX_PY_EVALUATE) {
        add_evaluation(r, node);
    } else if (node->kind == RX_PY_FOR) {
        add_for(r, node);
    } else if (node->kind == RX_PY_WITH) {
        add_with(r, node);
    } else if (node->kind == RX_PY_IF) {
        rx_json *branch = add(r, node, "if", expression(s, node->left));
        add_scope(r, new_list(s, branch, "then"), node->body);
        if (node->items.count)
            add_scope(r, new_list(s, branch, "else"), node->items);
    } else if (node->kind == RX_PY_WHILE) {
        add_scope(r, new_list(s, add(r, node, "while", expression(s, node->left)), "body"),
                  node->body);
    } else if (node->kind == RX_PY_ASSERT) {
        rx_json *assertion = add(r, node, "assert", expression(s, node->left));
        if (rx_py_is(node->right, RX_PY_STRING, NULL))
            rx_tree_set_string(assertion, "message", node->right->text);
    } else if (node->kind == RX_PY_JUMP) {
        add(r, node, node->text, rx_tree_bool(&s->tree, true));
    } else {
        rx_script_unread(s, node, "a statement of a PrimFunc");
    }
}

static void add_statements(statement_reader *r, rx_py_list statements) {
    for (size_t i = 0; i < statements.count; i++) {
        rx_script_enter(r->s, statements.items[i]);
        add_statement(r, statements.items[i]);
        rx_script_leave(r->s);
    }
}

/* ---- The function ---- */

/* A handle is the buffer that the body matches it with. */
static const rx_meaning *declare_param(rx_script *s, const rx_py *param, const rx_table *matches) {
    const rx_py *match = rx_table_get(matches, param->text);
    const char *head = rx_py_head(rx_script_resolve(s, param->extra));
    if (!match && (!*head || strcmp(head, "T.handle") == 0))
        rx_script_fail(s, param, RX_CODE_UNSUPPORTED,
                       "`%.80s` needs the type T.Buffer or of a scalar, or a T.match_buffer",
                       param->text);
    bool is_buffer = match || strcmp(head, "T.Buffer") == 0;
    rx_meaning *meaning = rx_script_declare(s, match ? match->left : param,
                                            is_buffer ? RX_MEANS_BUFFER : RX_MEANS_SCALAR);
    meaning->node = match;
    return meaning;
}

static rx_json *params_of(rx_script *s, const rx_py *definition) {
    rx_table matches = {0};
    for (size_t i = 0; i < definition->body.count; i++) {
        const rx_py *statement = definition->body.items[i];
        if (rx_py_is(matched_by(statement), RX_PY_NAME, NULL))
            rx_table_set(&matches, s->arena, matched_by(statement)->text, statement);
    }
    size_t count = definition->items.count;
    const rx_meaning **meanings = RX_NEW_ARRAY(s->arena, const rx_meaning *, count);
    for (size_t i = 0; i < count; i++)
        meanings[i] = declare_param(s, definition->items.items[i], &matches);
    rx_json *params = rx_tree_array(&s->tree);
    for (size_t i = 0; i < count; i++) {
        const rx_py *match = meanings[i]->node, *node = definition->items.items[i];
        s->tree.place = node->place;
        rx_json *param = rx_tree_add(params, rx_script_named(s, "name", meanings[i]->name));
        rx_tree_set(param, "struct_info",
                    match ? rx_script_buffer_type(s, match->right, 1)
                          : rx_script_type(s, node->extra));
    }
    return params;
}

void rx_script_prim_func(rx_script *s, const rx_py *definition) {
    rx_json *function = rx_script_named(s, "kind", "loops");
    rx_tree_set(function, "params", params_of(s, definition));
    statement_reader r = {s, new_list(s, function, "body")};
    add_statements(&r, definition->body);
    rx_avoid_stray_reads(&s->tree, function, &s->taken_names);
    rx_tree_set(s->functions, definition->text, function);
}
