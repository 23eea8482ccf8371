/* Relax functions. The types that TVM has inferred for bindings are left out: ours are inferred
 * afresh, and say at least as much. */
#include <string.h>

#include "formats/tvm/graph.h"

static rx_json *form_of(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target);

/* An expression such as {"global": "f"}. */
static rx_json *named(rx_tvm *t, const char *key, const char *name) {
    return rx_tree_wrap(key, rx_tree_string(&t->tree, name));
}

/* A symbol is no variable to us, and a function that names itself makes its closure anew. */
static const char *variable_name(rx_tvm *t, rx_tvm_node *node) {
    if (!rx_tvm_is_variable(node))
        return NULL;
    const rx_tvm_variable *variable = rx_tvm_use(t, node);
    bool is_symbol = !variable->is_bound && rx_tvm_scalar_dtype(t, node);
    return is_symbol || variable->closure == t->function ? NULL : variable->name;
}

static rx_json *expression(rx_tvm *t, rx_tvm_node *node) {
    const char *name = variable_name(t, node);
    return name ? rx_tree_string(&t->tree, name) : form_of(t, node, NULL);
}

static rx_json *expressions(rx_tvm *t, rx_tvm_list nodes) {
    rx_json *array = rx_tree_array(&t->tree);
    for (size_t i = 0; i < nodes.count; i++)
        rx_tree_add(array, expression(t, nodes.items[i]));
    return array;
}

static rx_json *operator_call(rx_tvm *t, const char *name, rx_tvm_list args) {
    rx_json *call = named(t, "op", name);
    rx_tree_set(call, "args", expressions(t, args));
    return call;
}

static rx_json *binding_of(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_variable *variable = rx_tvm_use(t, rx_tvm_field(t, node, "var"));
    rx_tvm_node *value = rx_tvm_field(t, node, "value");
    variable->is_bound = true;
    rx_tvm_mark_origin(t, node);
    rx_json *binding = named(t, "let", variable->name);
    if (rx_tvm_is(node, "MatchCast")) {
        rx_tree_set(binding, "match_cast", expression(t, value));
        rx_tree_set(binding, "struct_info", rx_tvm_type(t, rx_tvm_field(t, node, "ty")));
    } else {
        rx_tree_bind(binding, form_of(t, value, variable));
    }
    return binding;
}

/* Sets the members `body` and `return`. */
static void fill_block(rx_tvm *t, rx_json *block, rx_tvm_node *node) {
    bool has_blocks = rx_tvm_is(node, "SeqExpr");
    rx_tvm_list blocks = has_blocks ? rx_tvm_list_field(t, node, "blocks") : (rx_tvm_list){0};
    rx_json *body = rx_tree_set(block, "body", rx_tree_array(&t->tree));
    for (size_t i = 0; i < blocks.count; i++) {
        rx_tvm_enter(t, blocks.items[i]);
        rx_tvm_list bindings = rx_tvm_list_field(t, blocks.items[i], "bindings");
        for (size_t k = 0; k < bindings.count; k++)
            rx_tree_add(body, binding_of(t, bindings.items[k]));
        rx_tvm_leave(t);
    }
    rx_tvm_mark_origin(t, node);
    rx_tree_set(block, "return", expression(t, has_blocks ? rx_tvm_field(t, node, "body") : node));
}

static rx_json *branches(rx_tvm *t, rx_tvm_node *node) {
    rx_json *form = rx_tree_wrap("if", expression(t, rx_tvm_field(t, node, "cond")));
    for (int i = 0; i < 2; i++) {
        rx_json *block = rx_tree_set(form, i ? "else" : "then", rx_tree_object(&t->tree));
        fill_block(t, block, rx_tvm_field(t, node, i ? "false_branch" : "true_branch"));
    }
    return form;
}

/* ---- Functions as values ---- */

static rx_json *closure_of(rx_tvm *t, const rx_tvm_function *function) {
    rx_json *call = named(t, "op", "make_closure");
    rx_json *args = rx_tree_set(call, "args", rx_tree_array(&t->tree));
    rx_tree_add(args, named(t, "global", function->name));
    rx_tvm_list captures = {function->captures.items, function->captures.count};
    rx_tree_add(args, rx_tree_wrap("tuple", expressions(t, captures)));
    return call;
}

/* Translating the function, only to drop it, shows what it captures. The second pass over its
 * parameters adds what the types of those captures need. */
static void find_captures(rx_tvm *t, rx_tvm_function *function) {
    rx_tvm_function *outer = t->function;
    size_t place = t->tree.place;
    t->function = function;
    rx_tvm_relax_function(t);
    rx_tvm_params(t);
    t->function = outer;
    t->tree.place = place;
}

static rx_json *inner_function(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target) {
    rx_arena *arena = t->reader.arena;
    rx_tvm_function *function = rx_table_get_address(&t->inner_functions, node);
    if (!function) {
        function = RX_NEW(arena, rx_tvm_function);
        function->node = node;
        function->name = rx_format(arena, "%s/%zu", t->pending.items[0]->name, t->pending.count);
        rx_table_set_address(&t->inner_functions, arena, node, function);
        RX_PUSH(arena, &t->pending, function);
        if (target)
            target->closure = function;
        find_captures(t, function);
    }
    return closure_of(t, function);
}

/* NULL unless it is a function of the module. */
static const rx_tvm_node *definition_of(rx_tvm *t, const rx_tvm_node *node) {
    if (!rx_tvm_is(node, "GlobalVar"))
        return NULL;
    return rx_table_get(&t->globals, rx_tvm_string_field(t, node, "name_hint"));
}

/* `may_be_loops` is for the callee of call_tir. Called in another way, a PrimFunc would have to
 * write to the caller's tensors. */
static rx_json *global(rx_tvm *t, const rx_tvm_node *node, bool may_be_loops) {
    const rx_tvm_node *definition = definition_of(t, node);
    const char *name = rx_tvm_string_field(t, node, "name_hint");
    if (definition && rx_tvm_is(definition, "PrimFunc") && !may_be_loops)
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED,
                    "the PrimFunc `%s` can be called only by call_tir; send the module from before "
                    "CallTIRRewrite",
                    name);
    t->function->is_recursive |= definition == t->function->node;
    if (definition && rx_tvm_is(definition, "ExternFunc"))
        return named(t, "extern", rx_tvm_string_field(t, definition, "global_symbol"));
    return named(t, "global", name);
}

/* ---- Calls ---- */

static rx_json *call_of_operator(rx_tvm *t, const rx_tvm_node *node, const char *name) {
    rx_tvm_list operands = rx_tvm_list_field(t, node, "args");
    rx_json *call = named(t, "op", name);
    rx_json *args = rx_tree_set(call, "args", rx_tree_array(&t->tree));
    for (size_t i = 0; i < operands.count; i++) {
        rx_tvm_node *operand = operands.items[i];
        bool may_be_loops = rx_tvm_is(operand, "GlobalVar") && strstr(name, "call_tir");
        rx_tree_add(args, may_be_loops ? global(t, operand, true) : expression(t, operand));
    }
    rx_json *attrs = rx_tree_set(call, "attrs", rx_tvm_attrs(t, rx_tvm_optional(t, node, "attrs")));
    /* TVM has replaced each 0 that meant a copy when it made the call. */
    if (strcmp(name, "reshape") == 0)
        rx_tree_set(attrs, "allowzero", rx_tree_bool(&t->tree, true));
    return call;
}

/* LegalizeOps turns two operators into calls of TVM's Python, with the same arguments. NULL for
 * any other call. */
static rx_json *call_as_it_was(rx_tvm *t, const rx_tvm_node *node) {
    rx_tvm_list args = rx_tvm_list_field(t, node, "args");
    if (args.count == 0 || !rx_tvm_is(args.items[0], "ExternFunc"))
        return NULL;
    const char *name = rx_tvm_string_field(t, args.items[0], "global_symbol");
    if (strcmp(name, "relax.run.unique") != 0 && strcmp(name, "relax.run.nonzero") != 0)
        return NULL;
    return operator_call(t, strrchr(name, '.') + 1, (rx_tvm_list){args.items + 1, args.count - 1});
}

static rx_json *call_of(rx_tvm *t, rx_tvm_node *node, const char *op_name) {
    rx_json *call = call_as_it_was(t, node);
    if (call)
        return call;
    rx_tvm_list types = rx_tvm_list_field(t, node, "ty_args");
    if (op_name) {
        call = call_of_operator(t, node, op_name);
    } else {
        call = rx_tree_wrap("call", expression(t, rx_tvm_field(t, node, "op")));
        rx_tree_set(call, "args", expressions(t, rx_tvm_list_field(t, node, "args")));
    }
    if (types.count == 0)
        return call;
    rx_json *results = rx_tree_set(call, "sinfo_args", rx_tree_array(&t->tree));
    for (size_t i = 0; op_name && i < types.count; i++)
        rx_tree_add(results, rx_tvm_type(t, types.items[i]));
    if (!op_name)
        rx_tree_add(results, rx_tvm_type(t, rx_tvm_field(t, node, "ty")));
    return call;
}

/* Without "relax.", or NULL for any other callee. */
static const char *relax_operator(rx_tvm *t, const rx_tvm_node *callee) {
    const char *name = rx_tvm_is(callee, "Op") ? rx_tvm_string(t, callee) : "";
    return strncmp(name, "relax.", strlen("relax.")) == 0 ? name + strlen("relax.") : NULL;
}

/* ---- Values ---- */

/* A dimension cannot hold a float, so arithmetic on those goes through the operators. */
static rx_json *float_arithmetic(rx_tvm *t, rx_tvm_node *node) {
    static const char *const operators[][2] = {{"Add", "add"},      {"Sub", "subtract"},
                                               {"Mul", "multiply"}, {"Div", "divide"},
                                               {"Min", "minimum"},  {"Max", "maximum"}};
    for (size_t i = 0; i < RX_COUNT_OF(operators); i++) {
        if (rx_tvm_is(node, operators[i][0])) {
            rx_tvm_node *operands[2] = {rx_tvm_field(t, node, "a")};
            operands[1] = rx_tvm_field(t, node, "b");
            return operator_call(t, operators[i][1], (rx_tvm_list){operands, 2});
        }
    }
    rx_tvm_unsupported(t, node, "a float outside a PrimFunc");
}

static rx_json *prim_value(rx_tvm *t, rx_tvm_node *node, bool is_bool) {
    if (rx_tvm_is(node, "FloatImm"))
        return rx_tree_copy(&t->tree, rx_tvm_plain(t, node, "value"));
    if (!is_bool)
        return rx_tvm_dim(t, node);
    if (rx_tvm_is(node, "IntImm"))
        return rx_tree_bool(&t->tree, rx_tvm_integer(t, node) != 0);
    rx_arena *arena = t->reader.arena;
    return rx_tree_infix(&t->tree, rx_syntax_select(arena, rx_tvm_dim_syntax(t, node),
                                                    rx_syntax_integer(arena, 1),
                                                    rx_syntax_integer(arena, 0)));
}

static rx_json *prim(rx_tvm *t, rx_tvm_node *node) {
    const char *dtype = rx_tvm_scalar_dtype(t, node);
    if (!dtype)
        rx_tvm_unsupported(t, node, "an expression");
    if (rx_dtype_is(rx_dtype_named(dtype), RX_FLOATS) && !rx_tvm_is(node, "FloatImm"))
        return float_arithmetic(t, node);
    rx_json *form = named(t, "dtype", dtype);
    rx_tree_set(form, "prim", prim_value(t, node, strcmp(dtype, "bool") == 0));
    return form;
}

static rx_json *constant(rx_tvm *t, rx_tvm_node *value) {
    if (rx_tvm_is(value, "Tensor"))
        return rx_tree_wrap("const", rx_tree_tensor(&t->tree, rx_tvm_tensor(t, value)));
    if (!rx_tvm_is(value, "DataType"))
        rx_tvm_unsupported(t, value, "a constant");
    return named(t, "dtype", rx_tvm_string(t, value));
}

static rx_json *use_of(rx_tvm *t, rx_tvm_node *node) {
    const char *name = variable_name(t, node);
    if (name)
        return named(t, "var", name);
    if (!rx_tvm_use(t, node)->closure)
        return prim(t, node);
    t->function->is_recursive = true;
    return closure_of(t, t->function);
}

static rx_json *field_of(rx_tvm *t, rx_tvm_node *node) {
    rx_json *form = rx_tree_wrap("get", expression(t, rx_tvm_field(t, node, "tuple_value")));
    int64_t index = rx_json_expect_int(&t->reader, rx_tvm_plain(t, node, "index"));
    rx_tree_set(form, "index", rx_tree_int(&t->tree, index));
    return form;
}

static rx_json *translate(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target) {
    const rx_tvm_node *callee = rx_tvm_is(node, "Call") ? rx_tvm_field(t, node, "op") : NULL;
    if (callee && (relax_operator(t, callee) || !rx_tvm_is(callee, "Op")))
        return call_of(t, node, relax_operator(t, callee));
    if (rx_tvm_is_variable(node))
        return use_of(t, node);
    if (rx_tvm_is(node, "Constant") || rx_tvm_is(node, "GenericConst"))
        return constant(t, rx_tvm_field(t, node, rx_tvm_is(node, "Constant") ? "data" : "value"));
    if (rx_tvm_is(node, "Tuple"))
        return rx_tree_wrap("tuple", expressions(t, rx_tvm_list_field(t, node, "fields")));
    if (rx_tvm_is(node, "TupleGetItem"))
        return field_of(t, node);
    if (rx_tvm_is(node, "ShapeExpr"))
        return rx_tree_wrap("shape", rx_tvm_dims(t, rx_tvm_list_field(t, node, "values")));
    if (rx_tvm_is(node, "If"))
        return branches(t, node);
    if (rx_tvm_is(node, "GlobalVar"))
        return global(t, node, false);
    if (rx_tvm_is(node, "ExternFunc"))
        return named(t, "extern", rx_tvm_string_field(t, node, "global_symbol"));
    if (rx_tvm_is(node, "StringImm"))
        return named(t, "string", rx_tvm_string_field(t, node, "value"));
    if (rx_tvm_is(node, "DataTypeImm"))
        return named(t, "dtype", rx_json_expect_string(&t->reader, rx_tvm_plain(t, node, "value")));
    return rx_tvm_is(node, "Function") ? inner_function(t, node, target) : prim(t, node);
}

/* An expression as an object. `target` is the variable that it is bound to, or NULL. */
static rx_json *form_of(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target) {
    rx_tvm_enter(t, node);
    rx_json *form = translate(t, node, target);
    rx_tvm_leave(t);
    return form;
}

/* The value of `key` in a map, or NULL. */
static rx_tvm_node *entry_of(rx_tvm *t, rx_tvm_node *map, const char *key) {
    rx_tvm_list pairs = map ? rx_tvm_items(t, map) : (rx_tvm_list){0};
    for (size_t i = 0; i + 1 < pairs.count; i += 2)
        if (strcmp(rx_tvm_string(t, pairs.items[i]), key) == 0)
            return pairs.items[i + 1];
    return NULL;
}

static rx_json *range_end(rx_tvm *t, rx_tvm_node *bounds, const char *symbol) {
    const rx_tvm_node *bound = entry_of(t, bounds, symbol);
    if (!bound)
        return rx_tree_null(&t->tree);
    bool is_plain = rx_json_is(bound->data, RX_JSON_NUMBER);
    return is_plain ? rx_tree_copy(&t->tree, bound->data)
                    : rx_tree_int(&t->tree, rx_tvm_integer(t, bound));
}

/* NULL where the function's attributes bound no symbol. */
static rx_json *declared_ranges(rx_tvm *t, const rx_tvm_node *function) {
    const rx_tvm_node *attrs = rx_tvm_optional(t, function, "attrs");
    rx_tvm_node *all = attrs ? rx_tvm_optional(t, attrs, "__dict__") : NULL;
    rx_tvm_node *ends[] = {entry_of(t, all, "tir_var_lower_bound"),
                           entry_of(t, all, "tir_var_upper_bound")};
    rx_json *ranges = ends[0] || ends[1] ? rx_tree_object(&t->tree) : NULL;
    for (size_t end = 0; end < 2; end++) {
        rx_tvm_list pairs = ends[end] ? rx_tvm_items(t, ends[end]) : (rx_tvm_list){0};
        for (size_t i = 0; i + 1 < pairs.count && i < 2 * (size_t)RX_MAX_ASSUMPTIONS; i += 2) {
            const char *symbol = rx_tvm_string(t, pairs.items[i]);
            if (rx_json_get(ranges, symbol))
                continue;
            rx_json *range = rx_tree_set(ranges, symbol, rx_tree_array(&t->tree));
            rx_tree_add(range, range_end(t, ends[0], symbol));
            rx_tree_add(range, range_end(t, ends[1], symbol));
        }
    }
    return ranges;
}

/* A function that may be recursive must state its result. Any other gets our own, finer one. */
rx_json *rx_tvm_relax_function(rx_tvm *t) {
    const rx_tvm_node *node = t->function->node;
    bool is_pure = rx_json_expect_bool(&t->reader, rx_tvm_plain(t, node, "is_pure"));
    rx_json *function = rx_tree_wrap("pure", rx_tree_bool(&t->tree, is_pure));
    rx_tree_set(function, "params", rx_tvm_params(t));
    rx_tree_set(function, "ranges", declared_ranges(t, node));
    fill_block(t, function, rx_tvm_field(t, node, "body"));
    if (t->function->is_recursive || t->relax_function_count > 1 || t->pending.count > 1)
        rx_tree_set(function, "return_struct_info",
                    rx_tvm_type(t, rx_tvm_field(t, node, "ret_ty")));
    return function;
}
