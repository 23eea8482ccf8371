/* Relax functions. Python may assign a name again, so each binding gets a name of its own. */
#include "formats/tvmscript/script.h"

/* Where the statements of one function go. */
typedef struct block_reader {
    rx_script *s;
    rx_json *function, *body;
} block_reader;

static void add_statements(const block_reader *r, rx_py_list statements);
static void add_function(rx_script *s, const rx_py *definition, const rx_meaning *self);

static rx_json *new_binding(const block_reader *r, const rx_py *at, const char *name) {
    r->s->tree.place = at->place;
    return rx_tree_add(r->body, rx_script_named(r->s, "let", name));
}

/* Whether a variable of this type is a symbol too. */
static bool is_integer_prim(const rx_json *type) {
    const char *kind = rx_json_string(rx_json_get(type, "kind"));
    const char *dtype = rx_json_string(rx_json_get(type, "dtype"));
    return kind && dtype && strcmp(kind, "prim") == 0 &&
           rx_dtype_is(rx_dtype_named(dtype), RX_INTEGERS);
}

static void expect_name(rx_script *s, const rx_py *target) {
    if (target->kind != RX_PY_NAME || strchr(target->text, '.'))
        rx_script_unread(s, target, "the name of a variable");
}

static rx_meaning *define_variable(rx_script *s, const rx_py *target, const char *name) {
    rx_meaning *variable = rx_script_define(s, target->text, RX_MEANS_VARIABLE);
    variable->name = name;
    return variable;
}

/* ---- Bindings ---- */

/* An annotation is checked against what is inferred. Past a constant of unknown type nothing is,
 * so there it is what the rest of the function goes by. */
static void bind_value(const block_reader *r, const rx_py *statement, const char *name) {
    rx_script *s = r->s;
    const rx_py *annotation = statement->extra;
    s->has_untyped_weight = false;
    rx_json *value = rx_script_is_metadata(s, statement->right)
                         ? rx_script_metadata_constant(s, statement->right, annotation)
                         : rx_script_expression(s, statement->right);
    rx_json *binding = new_binding(r, statement, name);
    bool is_cast = rx_json_get(value, "match_cast") != NULL;
    annotation = s->distrusts_annotations && !s->has_untyped_weight ? NULL : annotation;
    if (annotation && s->has_untyped_weight && !is_cast)
        rx_tree_set(binding, "match_cast", value);
    else
        rx_tree_bind(binding, value);
    if (annotation && !is_cast)
        rx_tree_set(binding, "struct_info", rx_script_type(s, annotation));
}

static void add_unpacking(const block_reader *r, const rx_py *statement) {
    rx_script *s = r->s;
    const char *tuple = rx_script_unique_name(s, "tuple", false);
    bind_value(r, statement, tuple);
    for (size_t i = 0; i < statement->left->items.count; i++) {
        const rx_py *target = statement->left->items.items[i];
        rx_json *binding =
            new_binding(r, target, rx_script_declare(s, target, RX_MEANS_VARIABLE)->name);
        rx_tree_set_string(binding, "get", tuple);
        rx_tree_set(binding, "index", rx_tree_int(&s->tree, (int64_t)i));
    }
}

static void add_assignment(const block_reader *r, const rx_py *statement) {
    rx_script *s = r->s;
    const rx_py *target = statement->left;
    if (rx_script_declares_symbols(s, statement)) {
        rx_py_list names = rx_script_items(s, target);
        for (size_t i = 0; i < names.count; i++)
            rx_script_symbol(s, names.items[i]->text);
        return;
    }
    if (target->kind == RX_PY_LIST) {
        add_unpacking(r, statement);
        return;
    }
    expect_name(s, target);
    const rx_meaning *source = rx_script_meaning(s, statement->right);
    if (source && source->kind == RX_MEANS_MODULE) {
        rx_script_define(s, target->text, RX_MEANS_MODULE);
        return;
    }
    bool is_prim = rx_script_is_scalar(s, statement->right) ||
                   (statement->extra && is_integer_prim(rx_script_type(s, statement->extra)));
    const char *name = rx_script_unique_name(s, target->text, is_prim);
    bind_value(r, statement, name);
    rx_meaning *variable = define_variable(s, target, name);
    variable->node = statement->extra;
    variable->is_prim = is_prim;
}

/* ---- Branches ---- */

/* The name that the last statement of a branch assigns, which is the branch's result. */
static const rx_py *result_of(rx_script *s, const rx_py *branch, rx_py_list statements) {
    const rx_py *last = statements.count ? statements.items[statements.count - 1] : branch;
    if (statements.count && last->kind == RX_PY_IF)
        return result_of(s, last, last->body);
    if (last->kind != RX_PY_ASSIGN)
        rx_script_fail(s, last, RX_CODE_INVALID_MODULE,
                       "an `if` needs an `else`, and both end by assigning to one name");
    expect_name(s, last->left);
    return last->left;
}

static rx_json *branch(const block_reader *r, rx_py_list statements, const rx_py *result) {
    rx_script *s = r->s;
    size_t scope = s->defined.count;
    rx_json *block = rx_tree_object(&s->tree);
    block_reader inner = {s, r->function, rx_tree_set(block, "body", rx_tree_array(&s->tree))};
    add_statements(&inner, statements);
    rx_tree_set(block, "return", rx_script_expression(s, result));
    rx_script_end_scope(s, scope);
    return block;
}

static void add_branches(const block_reader *r, const rx_py *node) {
    rx_script *s = r->s;
    const rx_py *target = result_of(s, node, node->body), *other = result_of(s, node, node->items);
    if (strcmp(target->text, other->text) != 0)
        rx_script_fail(s, other, RX_CODE_INVALID_MODULE,
                       "this branch ends by assigning `%.80s`, but the other `%.80s`", other->text,
                       target->text);
    const char *name = rx_script_unique_name(s, target->text, false);
    rx_json *binding = new_binding(r, node, name);
    rx_tree_set(binding, "if", rx_script_expression(s, node->left));
    rx_tree_set(binding, "then", branch(r, node->body, target));
    rx_tree_set(binding, "else", branch(r, node->items, other));
    define_variable(s, target, name);
}

/* ---- Functions inside functions ---- */

static void capture(rx_script *s, rx_meaning *function, rx_table *seen, const rx_meaning *meaning) {
    if (!meaning || rx_table_get_address(seen, meaning))
        return;
    rx_table_set_address(seen, s->arena, meaning, meaning);
    if (meaning->kind == RX_MEANS_VARIABLE)
        RX_PUSH(s->arena, &function->captures, meaning);
    for (size_t i = 0; i < meaning->captures.count; i++)
        capture(s, function, seen, meaning->captures.items[i]);
}

static void capture_mentions(rx_script *s, rx_meaning *function, rx_table *seen,
                             const rx_py *node) {
    if (!node || node->kind == RX_PY_NUMBERS)
        return;
    rx_script_enter(s, node);
    if (node->kind == RX_PY_NAME) {
        const char *first = rx_string_copy(s->arena, node->text, strcspn(node->text, "."));
        capture(s, function, seen, rx_table_get(&s->meanings, first));
    }
    const rx_py *const operands[] = {node->left, node->right, node->extra};
    for (size_t i = 0; i < RX_COUNT_OF(operands); i++)
        capture_mentions(s, function, seen, operands[i]);
    for (size_t i = 0; i < node->items.count; i++)
        capture_mentions(s, function, seen, node->items.items[i]);
    for (size_t i = 0; i < node->body.count; i++)
        capture_mentions(s, function, seen, node->body.items[i]);
    rx_script_leave(s);
}

/* It becomes a global function, whose last parameters are the variables that it mentions and the
 * symbols that are bound so far. */
static void add_inner_function(rx_script *s, const rx_py *definition) {
    if (strcmp(rx_py_head(definition->left), "R.function") != 0)
        rx_script_fail(s, definition, RX_CODE_UNSUPPORTED,
                       "a function inside another needs `@R.function`");
    rx_meaning found = {0};
    rx_table seen = {0};
    capture_mentions(s, &found, &seen, definition);
    for (size_t i = 0; i < s->defined.count; i++) {
        const rx_meaning *meaning = s->defined.items[i];
        rx_script_enter(s, definition);
        if (meaning->kind == RX_MEANS_SYMBOL && meaning->is_mentioned)
            RX_PUSH(s->arena, &found.captures, meaning);
        else if (meaning->is_prim)
            capture(s, &found, &seen, meaning);
        rx_script_leave(s);
    }
    rx_meaning *function = rx_script_define(s, definition->text, RX_MEANS_FUNCTION);
    function->name = rx_format(s->arena, "%s/%zu", s->function_name, ++s->inner_function_count);
    function->captures = found.captures;
    add_function(s, definition, function);
}

static rx_json *captured_type(rx_script *s, const rx_meaning *meaning) {
    if (meaning->node)
        return rx_script_type(s, meaning->node);
    if (meaning->kind == RX_MEANS_VARIABLE && !meaning->is_prim)
        return rx_script_named(s, "kind", "tensor");
    rx_json *type = rx_script_named(s, "kind", "prim");
    rx_tree_set_string(type, "dtype", "int64");
    return type;
}

/* ---- Statements ---- */

/* `bounds` are the dictionaries of the lower and the upper ones; either may be NULL. A bound on a
 * symbol that no parameter has is no assumption about the inputs. */
static rx_json *ranges_of(rx_script *s, const rx_py *const bounds[2]) {
    rx_table ends[2] = {0};
    RX_VECTOR(const char *) names = {0};
    for (int side = 0; side < 2; side++) {
        if (bounds[side] && bounds[side]->kind != RX_PY_DICT)
            rx_script_unread(s, bounds[side], "the bounds of symbols");
        for (size_t i = 0; bounds[side] && i < bounds[side]->items.count; i++) {
            const rx_py *pair = bounds[side]->items.items[i];
            const rx_meaning *symbol = rx_table_get(&s->meanings, rx_script_string(s, pair->left));
            if (!symbol || !(symbol->is_mentioned || symbol->is_prim))
                continue;
            if (!rx_table_get(&ends[0], symbol->name))
                RX_PUSH(s->arena, &names, symbol->name);
            rx_table_set(&ends[side], s->arena, symbol->name, pair->right);
        }
    }
    rx_json *ranges = rx_tree_object(&s->tree);
    for (size_t i = 0; i < names.count; i++) {
        rx_json *range = rx_tree_set(ranges, names.items[i], rx_tree_array(&s->tree));
        for (int side = 0; side < 2; side++) {
            const rx_py *end = rx_table_get(&ends[side], names.items[i]);
            rx_tree_add(range, end ? rx_tree_int(&s->tree, rx_script_integer(s, end))
                                   : rx_tree_null(&s->tree));
        }
    }
    return ranges;
}

/* Of the attributes of a function, only the bounds of its symbols mean something here. */
static void read_attributes(const block_reader *r, const rx_py *call) {
    rx_script *s = r->s;
    const rx_py *attributes, *bounds[2] = {0};
    rx_script_arguments(s, call, RX_KEYS("attrs"), 1, &attributes);
    if (attributes->kind != RX_PY_DICT)
        rx_script_unread(s, attributes, "the attributes of a function");
    for (size_t i = 0; i < attributes->items.count; i++) {
        const rx_py *pair = attributes->items.items[i];
        bool is_upper = rx_py_is(pair->left, RX_PY_STRING, "tir_var_upper_bound");
        if (is_upper || rx_py_is(pair->left, RX_PY_STRING, "tir_var_lower_bound"))
            bounds[is_upper] = rx_script_resolve(s, pair->right);
    }
    if (bounds[0] || bounds[1])
        rx_tree_set(r->function, "ranges", ranges_of(s, bounds));
}

static void add_evaluation(const block_reader *r, const rx_py *statement) {
    const char *head = rx_py_head(statement->right);
    if (strcmp(head, "R.func_attr") == 0)
        read_attributes(r, statement->right);
    else if (!rx_is_one_of(head, RX_KEYS("R.output", "R.func_name")))
        bind_value(r, statement, rx_script_unique_name(r->s, "_", false));
}

static void add_statement(const block_reader *r, const rx_py *node) {
    if (node->kind == RX_PY_ASSIGN)
        add_assignment(r, node);
    else if (node->kind == RX_PY_EVALUATE)
        add_evaluation(r, node);
    else if (node->kind == RX_PY_IF)
        add_branches(r, node);
    else if (node->kind == RX_PY_DEF)
        add_inner_function(r->s, node);
    else if (node->kind == RX_PY_WITH && rx_py_is(node->left, RX_PY_CALL, "R.dataflow"))
        add_statements(r, node->body);
    else if (node->kind == RX_PY_RETURN)
        rx_script_fail(r->s, node, RX_CODE_INVALID_MODULE,
                       "only the last statement of a function can be `return`");
    else
        rx_script_unread(r->s, node, "a statement of a Relax function");
}

static void add_statements(const block_reader *r, rx_py_list statements) {
    for (size_t i = 0; i < statements.count; i++) {
        rx_script_enter(r->s, statements.items[i]);
        add_statement(r, statements.items[i]);
        rx_script_leave(r->s);
    }
}

/* ---- Functions ---- */

static void add_param(rx_script *s, rx_json *params, const char *name, rx_json *type) {
    rx_json *param = rx_tree_add(params, rx_script_named(s, "name", name));
    rx_tree_set(param, "struct_info", type);
}

static bool names_integer_type(const rx_py *type) {
    const char *dtype = type->kind == RX_PY_NAME ? rx_dtype_in_name(type->text) : NULL;
    if (rx_py_is(type, RX_PY_CALL, "R.Prim") && type->items.count == 1)
        dtype = type->items.items[0]->text;
    return dtype && rx_dtype_is(rx_dtype_named(dtype), RX_INTEGERS);
}

/* Parameters are named before the symbols in their types, since inputs go by those names. */
static rx_json *params_of(rx_script *s, const rx_py *definition, const rx_meaning *self) {
    size_t first = s->defined.count;
    for (size_t i = 0; i < definition->items.count; i++) {
        const rx_py *param = definition->items.items[i];
        if (!param->extra)
            rx_script_fail(s, param, RX_CODE_MISSING_ANNOTATION,
                           "the parameter `%.80s` needs a type, such as R.Tensor", param->text);
        rx_meaning *variable = rx_script_declare(s, param, RX_MEANS_VARIABLE);
        variable->node = rx_script_resolve(s, param->extra);
        variable->is_prim = names_integer_type(variable->node);
    }
    rx_json *params = rx_tree_array(&s->tree);
    for (size_t i = 0; i < definition->items.count; i++) {
        rx_json *type = rx_script_type(s, definition->items.items[i]->extra);
        s->tree.place = definition->items.items[i]->place;
        add_param(s, params, s->defined.items[first + i]->name, type);
    }
    for (size_t i = 0; self && i < self->captures.count; i++)
        add_param(s, params, self->captures.items[i]->name,
                  captured_type(s, self->captures.items[i]));
    return params;
}

/* `self` is NULL for a global function. */
static void add_function(rx_script *s, const rx_py *definition, const rx_meaning *self) {
    rx_py_list statements = definition->body;
    const rx_py *last = statements.count ? statements.items[--statements.count] : definition;
    if (last->kind != RX_PY_RETURN)
        rx_script_fail(s, last, RX_CODE_INVALID_MODULE, "a Relax function ends with `return`");
    size_t scope = s->defined.count;
    s->tree.place = definition->place;
    rx_json *function = rx_tree_object(&s->tree);
    rx_tree_set(s->functions, self ? self->name : definition->text, function);
    const rx_py *pure = rx_script_keyword(s, definition->left, "pure");
    if (pure)
        rx_tree_set(function, "pure", rx_script_attribute(s, "pure", pure));
    rx_tree_set(function, "params", params_of(s, definition, self));
    rx_json *result = rx_py_given(definition->extra) ? rx_script_type(s, definition->extra) : NULL;
    block_reader r = {s, function, rx_tree_set(function, "body", rx_tree_array(&s->tree))};
    add_statements(&r, statements);
    rx_tree_set(function, "return", rx_script_expression(s, last->right));
    rx_tree_set(function, "return_struct_info", s->distrusts_annotations ? NULL : result);
    rx_script_end_scope(s, scope);
}

void rx_script_relax_function(rx_script *s, const rx_py *definition) {
    add_function(s, definition, NULL);
}
