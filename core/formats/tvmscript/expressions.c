/* The expressions of Relax functions. */
#include "formats/tvmscript/script.h"

/* What Python's operators do to tensors. */
static const char *const operators[][2] = {
    {"+", "add"},           {"-", "subtract"},    {"*", "multiply"},     {"/", "divide"},
    {"//", "floor_divide"}, {"%", "mod"},         {"**", "power"},       {"@", "matmul"},
    {"<", "less"},          {"<=", "less_equal"}, {">", "greater"},      {">=", "greater_equal"},
    {"==", "equal"},        {"!=", "not_equal"},  {"&", "bitwise_and"},  {"|", "bitwise_or"},
    {"^", "bitwise_xor"},   {"<<", "left_shift"}, {">>", "right_shift"},
};

static rx_json *expressions(rx_script *s, rx_py_list nodes) {
    rx_json *array = rx_tree_array(&s->tree);
    for (size_t i = 0; i < nodes.count; i++)
        rx_tree_add(array, rx_script_expression(s, nodes.items[i]));
    return array;
}

/* ---- Scalars ---- */

static bool is_scalar(rx_script *s, const rx_py *node) {
    const rx_meaning *meaning = rx_script_meaning(s, node);
    const char *dtype = rx_dtype_in_name(node->text);
    switch (node->kind) {
    case RX_PY_NUMBER:
        return !strpbrk(node->text, ".eE");
    case RX_PY_NAME:
        return meaning && (meaning->kind == RX_MEANS_SYMBOL || meaning->is_prim);
    case RX_PY_CALL:
        if (dtype)
            return rx_dtype_is(rx_dtype_named(dtype), RX_INTEGERS);
        return strncmp(node->text, "T.", 2) == 0;
    case RX_PY_UNARY:
        return rx_script_is_scalar(s, node->left);
    case RX_PY_BINARY:
        return rx_script_is_scalar(s, node->right) && rx_script_is_scalar(s, node->left);
    default:
        return false;
    }
}

bool rx_script_is_scalar(rx_script *s, const rx_py *node) {
    size_t place = s->tree.place;
    node = rx_script_resolve(s, node);
    rx_script_enter(s, node);
    bool result = is_scalar(s, node);
    rx_script_leave(s);
    s->tree.place = place;
    return result;
}

static bool is_condition(const rx_syntax *tree) {
    rx_infix infix = tree->kind == RX_SYNTAX_CHAIN ? tree->first->next->infix : RX_INFIX_ADD;
    return tree->kind == RX_SYNTAX_NOT || infix < RX_INFIX_ADD;
}

static rx_json *prim(rx_script *s, const rx_py *node) {
    const char *dtype = rx_dtype_in_name(rx_py_head(node));
    if (rx_py_is(node, RX_PY_CALL, "T.Cast") && node->items.count > 0)
        dtype = rx_script_dtype(s, node->items.items[0]);
    rx_json *value = rx_script_literal(s, node);
    if (!value) {
        const rx_syntax *dim = rx_script_dim_syntax(s, node);
        if (is_condition(dim)) {
            dtype = "bool";
            dim = rx_syntax_select(s->arena, dim, rx_syntax_integer(s->arena, 1),
                                   rx_syntax_integer(s->arena, 0));
        }
        value = rx_tree_infix(&s->tree, dim);
    }
    rx_json *form = rx_tree_wrap("prim", value);
    rx_tree_set_string(form, "dtype", dtype);
    return form;
}

/* ---- Names ---- */

const rx_py *rx_script_global(rx_script *s, const rx_py *node) {
    if (!rx_py_is(node, RX_PY_NAME, NULL) || rx_script_meaning(s, node))
        return NULL;
    const char *dot = strchr(node->text, '.');
    if (!dot)
        return rx_table_get(&s->globals, node->text);
    const rx_meaning *owner = rx_table_get(
        &s->meanings, rx_string_copy(s->arena, node->text, (size_t)(dot - node->text)));
    if (!owner || owner->kind != RX_MEANS_MODULE)
        return NULL;
    const rx_py *definition = rx_table_get(&s->globals, dot + 1);
    if (!definition)
        rx_script_fail(s, node, RX_CODE_UNKNOWN_FUNCTION, "the module has no function `%.80s`",
                       dot + 1);
    return definition;
}

/* Called in another way than by call_tir, a PrimFunc would have to write to the caller's tensors.
 */
static rx_json *global(rx_script *s, const rx_py *node, const rx_py *definition) {
    if (definition->kind == RX_PY_ASSIGN)
        return rx_script_expression(s, definition->right);
    if (strcmp(rx_py_head(definition->left), "T.prim_func") == 0)
        rx_script_fail(s, node, RX_CODE_UNSUPPORTED,
                       "the PrimFunc `%s` can be called only by call_tir; send the module from "
                       "before CallTIRRewrite",
                       definition->text);
    return rx_script_named(s, "global", definition->text);
}

static rx_json *value_named(rx_script *s, const rx_meaning *meaning) {
    return meaning->kind == RX_MEANS_SYMBOL ? rx_script_named(s, "prim", meaning->name)
                                            : rx_tree_string(&s->tree, meaning->name);
}

void rx_script_add_captures(rx_script *s, rx_json *args, const rx_meaning *function) {
    for (size_t i = 0; i < function->captures.count; i++)
        rx_tree_add(args, value_named(s, function->captures.items[i]));
}

static rx_json *closure_of(rx_script *s, const rx_meaning *function) {
    rx_json *call = rx_script_named(s, "op", "make_closure"), *captures = rx_tree_array(&s->tree);
    rx_json *args = rx_tree_set(call, "args", rx_tree_array(&s->tree));
    rx_tree_add(args, rx_script_named(s, "global", function->name));
    rx_script_add_captures(s, captures, function);
    rx_tree_add(args, rx_tree_wrap("tuple", captures));
    return call;
}

/* A name that means nothing is passed on, to be reported with the nearest one that does. */
static rx_json *named(rx_script *s, const rx_py *node) {
    const rx_py *definition = rx_script_global(s, node);
    if (definition)
        return global(s, node, definition);
    if (!rx_py_given(node))
        return rx_tree_null(&s->tree);
    const rx_meaning *meaning = rx_script_meaning(s, node);
    if (strchr(node->text, '.') || (meaning && !meaning->name))
        rx_script_unread(s, node, "a value");
    if (meaning)
        return meaning->kind == RX_MEANS_FUNCTION ? closure_of(s, meaning)
                                                  : value_named(s, meaning);
    if (rx_table_get(&s->taken_names, node->text))
        rx_script_fail(s, node, RX_CODE_UNKNOWN_VARIABLE, "`%.80s` is not defined here",
                       node->text);
    return rx_tree_string(&s->tree, node->text);
}

/* ---- Calls ---- */

static rx_json *function_call(rx_script *s, const rx_py *call) {
    const rx_meaning *inner = rx_script_meaning(s, call->left);
    bool is_inner = inner && inner->kind == RX_MEANS_FUNCTION;
    rx_json *form = rx_tree_wrap("call", is_inner ? rx_script_named(s, "global", inner->name)
                                                  : rx_script_expression(s, call->left));
    rx_json *args = rx_tree_set(form, "args", expressions(s, call->items));
    if (is_inner)
        rx_script_add_captures(s, args, inner);
    return form;
}

static rx_json *match_cast(rx_script *s, const rx_py *call) {
    const rx_py *args[2];
    rx_script_arguments(s, call, RX_KEYS("value", "ty"), 2, args);
    rx_json *form = rx_tree_object(&s->tree);
    rx_tree_set(form, "match_cast", rx_script_expression(s, args[0]));
    rx_tree_set(form, "struct_info", rx_script_type(s, args[1]));
    return form;
}

static rx_json *field_of(rx_script *s, const rx_py *tuple, const rx_py *index) {
    rx_json *form = rx_tree_wrap("get", rx_script_expression(s, tuple));
    rx_tree_set(form, "index", rx_tree_int(&s->tree, rx_script_integer(s, index)));
    return form;
}

/* `x.astype(dtype)` is `R.astype(x, dtype)`. NULL for any other call. */
static rx_json *cast_method(rx_script *s, const rx_py *call) {
    const char *dot = strchr(call->text, '.');
    rx_py receiver = {RX_PY_NAME, call->place};
    if (rx_py_is(call->left, RX_PY_MEMBER, "astype"))
        receiver = *call->left->left;
    else if (dot && strcmp(dot, ".astype") == 0)
        receiver.text = rx_string_copy(s->arena, call->text, (size_t)(dot - call->text));
    else
        return NULL;
    const rx_py *dtype;
    rx_script_arguments(s, call, RX_KEYS("dtype"), 1, &dtype);
    rx_py rewritten = {RX_PY_CALL, call->place, "R.astype",
                       .items = {(const rx_py *[]){&receiver, dtype}, 2}};
    return rx_script_operator_call(s, &rewritten);
}

/* The functions of `R` that take one argument and call no operator. NULL for any other. */
static rx_json *wrapped_value(rx_script *s, const rx_py *call) {
    const char *name = call->text;
    if (!rx_is_one_of(
            name, RX_KEYS("R.shape", "R.prim_value", "R.str", "R.dtype", "R.ExternFunc", "R.emit")))
        return NULL;
    const rx_py *value;
    rx_script_arguments(s, call, RX_KEYS("value"), 1, &value);
    if (strcmp(name, "R.shape") == 0)
        return rx_tree_wrap("shape", rx_script_dims(s, value));
    if (strcmp(name, "R.prim_value") == 0)
        return prim(s, value);
    if (strcmp(name, "R.emit") == 0)
        return rx_script_expression(s, value);
    if (strcmp(name, "R.dtype") == 0)
        return rx_script_named(s, "dtype", rx_script_string(s, value));
    return rx_script_named(s, strcmp(name, "R.str") == 0 ? "string" : "extern",
                           rx_script_string(s, value));
}

static rx_json *call_of(rx_script *s, const rx_py *call) {
    const char *name = call->text;
    if (strcmp(name, "R.const") == 0)
        return rx_script_constant(s, call);
    if (strcmp(name, "relaxd.weight") == 0)
        return rx_script_weight(s, call);
    if (strcmp(name, "R.match_cast") == 0)
        return match_cast(s, call);
    if (strcmp(name, "R.tuple") == 0)
        return rx_tree_wrap("tuple", expressions(s, call->items));
    if (strcmp(name, "R.TupleGetItem") == 0 && call->items.count == 2)
        return field_of(s, call->items.items[0], call->items.items[1]);
    if (strncmp(name, "T.", 2) == 0)
        return prim(s, call);
    rx_json *value = wrapped_value(s, call);
    if (value)
        return value;
    if (strncmp(name, "R.", 2) == 0 || strncmp(name, "relaxd.", strlen("relaxd.")) == 0)
        return rx_script_operator_call(s, call);
    value = cast_method(s, call);
    return value ? value : function_call(s, call);
}

static rx_json *arithmetic(rx_script *s, const rx_py *node) {
    if (rx_script_is_scalar(s, node))
        return prim(s, node);
    const char *name = rx_py_is(node, RX_PY_UNARY, "-") ? "negative" : NULL;
    for (size_t i = 0; node->right && i < RX_COUNT_OF(operators); i++)
        if (strcmp(operators[i][0], node->text) == 0)
            name = operators[i][1];
    if (!name)
        rx_script_unread(s, node, "an operator on tensors");
    rx_json *form = rx_script_named(s, "op", name);
    rx_py_list operands = {(const rx_py *[]){node->left, node->right}, node->right ? 2 : 1};
    rx_tree_set(form, "args", expressions(s, operands));
    return form;
}

static rx_json *translate(rx_script *s, const rx_py *node) {
    rx_json *literal = rx_dtype_in_name(rx_py_head(node)) ? NULL : rx_script_literal(s, node);
    if (literal)
        return literal;
    if (rx_script_is_metadata(s, node))
        return rx_script_metadata_constant(s, node, NULL);
    if (node->kind == RX_PY_INDEX && node->items.count == 1)
        return field_of(s, node->left, node->items.items[0]);
    switch (node->kind) {
    case RX_PY_NAME:
        return named(s, node);
    case RX_PY_STRING:
        return rx_script_named(s, "string", node->text);
    case RX_PY_LIST:
        return expressions(s, node->items);
    case RX_PY_CALL:
        return call_of(s, node);
    case RX_PY_UNARY:
    case RX_PY_BINARY:
        return arithmetic(s, node);
    default:
        rx_script_unread(s, node, "an expression of Relax");
    }
}

rx_json *rx_script_expression(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    rx_script_enter(s, node);
    rx_json *form = translate(s, node);
    rx_script_leave(s);
    return form;
}
