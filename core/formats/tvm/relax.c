/* Relax functions. The types that TVM has inferred for bindings are left out: ours are inferred
 * afresh, and say at least as much. */
#include <string.h>

#include "formats/tvm/graph.h"

static void put_members(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target);

/* A symbol is no variable to us, and a function that names itself makes its closure anew. */
static const char *variable_name(rx_tvm *t, rx_tvm_node *node) {
    if (!rx_tvm_is_variable(node))
        return NULL;
    const rx_tvm_variable *variable = rx_tvm_use(t, node);
    bool is_symbol = !variable->is_bound && rx_tvm_scalar_dtype(t, node);
    return is_symbol || variable->closure == t->function ? NULL : variable->name;
}

static void put_expression(rx_tvm *t, rx_tvm_node *node) {
    const char *name = variable_name(t, node);
    if (name) {
        rx_json_put_string(&t->out, name);
        return;
    }
    rx_json_open(&t->out, '{');
    put_members(t, node, NULL);
    rx_json_close(&t->out, '}');
}

static void put_operand(rx_tvm *t, const char *key, rx_tvm_node *node) {
    rx_json_key(&t->out, key);
    put_expression(t, node);
}

static void put_operands(rx_tvm *t, const char *key, rx_tvm_list operands) {
    rx_json_open_member(&t->out, key, '[');
    for (size_t i = 0; i < operands.count; i++)
        put_expression(t, operands.items[i]);
    rx_json_close(&t->out, ']');
}

static void put_binding(rx_tvm *t, rx_tvm_node *binding) {
    rx_tvm_variable *variable = rx_tvm_use(t, rx_tvm_field(t, binding, "var"));
    rx_tvm_node *value = rx_tvm_field(t, binding, "value");
    variable->is_bound = true;
    rx_tvm_mark_origin(t, binding);
    rx_json_open(&t->out, '{');
    rx_json_string_member(&t->out, "let", variable->name);
    if (rx_tvm_is(binding, "MatchCast")) {
        put_operand(t, "match_cast", value);
        rx_json_key(&t->out, "struct_info");
        rx_tvm_put_type(t, rx_tvm_field(t, binding, "ty"));
    } else {
        put_members(t, value, variable);
    }
    rx_json_close(&t->out, '}');
}

/* The members `body` and `return`. */
static void put_sequence(rx_tvm *t, rx_tvm_node *node) {
    bool has_blocks = rx_tvm_is(node, "SeqExpr");
    rx_tvm_list blocks = has_blocks ? rx_tvm_list_field(t, node, "blocks") : (rx_tvm_list){0};
    rx_json_open_member(&t->out, "body", '[');
    for (size_t i = 0; i < blocks.count; i++) {
        rx_tvm_enter(t, blocks.items[i]);
        rx_tvm_list bindings = rx_tvm_list_field(t, blocks.items[i], "bindings");
        for (size_t k = 0; k < bindings.count; k++)
            put_binding(t, bindings.items[k]);
        rx_tvm_leave(t);
    }
    rx_json_close(&t->out, ']');
    rx_tvm_mark_origin(t, node);
    put_operand(t, "return", has_blocks ? rx_tvm_field(t, node, "body") : node);
}

static void put_branches(rx_tvm *t, rx_tvm_node *node) {
    put_operand(t, "if", rx_tvm_field(t, node, "cond"));
    for (int i = 0; i < 2; i++) {
        rx_json_open_member(&t->out, i ? "else" : "then", '{');
        put_sequence(t, rx_tvm_field(t, node, i ? "false_branch" : "true_branch"));
        rx_json_close(&t->out, '}');
    }
}

/* ---- Functions as values ---- */

static void put_closure(rx_tvm *t, const rx_tvm_function *function) {
    rx_json_string_member(&t->out, "op", "make_closure");
    rx_json_open_member(&t->out, "args", '[');
    rx_json_open(&t->out, '{');
    rx_json_string_member(&t->out, "global", function->name);
    rx_text_add(&t->out, "},{");
    put_operands(t, "tuple", (rx_tvm_list){function->captures.items, function->captures.count});
    rx_text_add(&t->out, "}]");
}

/* Writing the function, only to take it back, shows what it captures. The second writing of its
 * parameters adds what the types of those captures need. */
static void find_captures(rx_tvm *t, rx_tvm_function *function) {
    rx_tvm_function *outer = t->function;
    size_t length = t->out.length, marks = t->marks.count;
    t->function = function;
    rx_tvm_put_relax_function(t);
    rx_tvm_put_params(t);
    t->function = outer;
    t->out.length = length;
    t->marks.count = marks;
}

static void put_inner_function(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target) {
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
    put_closure(t, function);
}

/* NULL unless it is a function of the module. */
static const rx_tvm_node *definition_of(rx_tvm *t, const rx_tvm_node *node) {
    if (!rx_tvm_is(node, "GlobalVar"))
        return NULL;
    return rx_table_get(&t->globals, rx_tvm_string_field(t, node, "name_hint"));
}

/* `may_be_loops` is for the callee of call_tir. Called in another way, a PrimFunc would have to
 * write to the caller's tensors. */
static void put_global(rx_tvm *t, const rx_tvm_node *node, bool may_be_loops) {
    const rx_tvm_node *definition = definition_of(t, node);
    const char *name = rx_tvm_string_field(t, node, "name_hint");
    if (definition && rx_tvm_is(definition, "PrimFunc") && !may_be_loops)
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED,
                    "the PrimFunc `%s` can be called only by call_tir; send the module from before "
                    "CallTIRRewrite",
                    name);
    t->function->is_recursive |= definition == t->function->node;
    if (definition && rx_tvm_is(definition, "ExternFunc"))
        rx_json_string_member(&t->out, "extern",
                              rx_tvm_string_field(t, definition, "global_symbol"));
    else
        rx_json_string_member(&t->out, "global", name);
}

/* ---- Calls ---- */

static void put_operator(rx_tvm *t, const rx_tvm_node *call, const char *name) {
    rx_tvm_list args = rx_tvm_list_field(t, call, "args");
    const rx_tvm_node *attrs = rx_tvm_optional(t, call, "attrs");
    rx_json_string_member(&t->out, "op", name);
    rx_json_open_member(&t->out, "args", '[');
    for (size_t i = 0; i < args.count; i++) {
        if (strstr(name, "call_tir") && rx_tvm_is(args.items[i], "GlobalVar")) {
            rx_json_open(&t->out, '{');
            put_global(t, args.items[i], true);
            rx_json_close(&t->out, '}');
        } else {
            put_expression(t, args.items[i]);
        }
    }
    rx_json_close(&t->out, ']');
    rx_json_open_member(&t->out, "attrs", '{');
    if (attrs)
        rx_tvm_put_attrs(t, attrs);
    /* TVM has replaced each 0 that meant a copy when it made the call. */
    if (strcmp(name, "reshape") == 0)
        rx_json_bool_member(&t->out, "allowzero", true);
    rx_json_close(&t->out, '}');
}

/* LegalizeOps turns two operators into calls of TVM's Python, with the same arguments. */
static bool put_as_it_was(rx_tvm *t, const rx_tvm_node *call) {
    rx_tvm_list args = rx_tvm_list_field(t, call, "args");
    if (args.count == 0 || !rx_tvm_is(args.items[0], "ExternFunc"))
        return false;
    const char *name = rx_tvm_string_field(t, args.items[0], "global_symbol");
    if (strcmp(name, "relax.run.unique") != 0 && strcmp(name, "relax.run.nonzero") != 0)
        return false;
    rx_json_string_member(&t->out, "op", strrchr(name, '.') + 1);
    put_operands(t, "args", (rx_tvm_list){args.items + 1, args.count - 1});
    return true;
}

static void put_call(rx_tvm *t, rx_tvm_node *call, const char *op_name) {
    if (put_as_it_was(t, call))
        return;
    rx_tvm_list types = rx_tvm_list_field(t, call, "ty_args");
    if (op_name) {
        put_operator(t, call, op_name);
    } else {
        put_operand(t, "call", rx_tvm_field(t, call, "op"));
        put_operands(t, "args", rx_tvm_list_field(t, call, "args"));
    }
    if (types.count == 0)
        return;
    rx_json_open_member(&t->out, "sinfo_args", '[');
    for (size_t i = 0; op_name && i < types.count; i++)
        rx_tvm_put_type(t, types.items[i]);
    if (!op_name)
        rx_tvm_put_type(t, rx_tvm_field(t, call, "ty"));
    rx_json_close(&t->out, ']');
}

/* Without "relax.", or NULL for any other callee. */
static const char *relax_operator(rx_tvm *t, const rx_tvm_node *callee) {
    const char *name = rx_tvm_is(callee, "Op") ? rx_tvm_string(t, callee) : "";
    return strncmp(name, "relax.", strlen("relax.")) == 0 ? name + strlen("relax.") : NULL;
}

/* ---- Values ---- */

/* A dimension cannot hold a float, so arithmetic on those goes through the operators. */
static void put_float_arithmetic(rx_tvm *t, rx_tvm_node *node) {
    static const char *const operators[][2] = {{"Add", "add"},      {"Sub", "subtract"},
                                               {"Mul", "multiply"}, {"Div", "divide"},
                                               {"Min", "minimum"},  {"Max", "maximum"}};
    for (size_t i = 0; i < RX_COUNT_OF(operators); i++) {
        if (rx_tvm_is(node, operators[i][0])) {
            rx_tvm_node *operands[2] = {rx_tvm_field(t, node, "a")};
            operands[1] = rx_tvm_field(t, node, "b");
            rx_json_string_member(&t->out, "op", operators[i][1]);
            put_operands(t, "args", (rx_tvm_list){operands, 2});
            return;
        }
    }
    rx_tvm_unsupported(t, node, "a float outside a PrimFunc");
}

static void put_prim(rx_tvm *t, rx_tvm_node *node) {
    const char *dtype = rx_tvm_scalar_dtype(t, node);
    if (!dtype)
        rx_tvm_unsupported(t, node, "an expression");
    if (rx_dtype_is(rx_dtype_named(dtype), RX_FLOATS) && !rx_tvm_is(node, "FloatImm")) {
        put_float_arithmetic(t, node);
        return;
    }
    rx_json_string_member(&t->out, "dtype", dtype);
    rx_json_key(&t->out, "prim");
    if (rx_tvm_is(node, "FloatImm")) {
        rx_bytes number = rx_json_text(rx_tvm_plain(t, node, "value"));
        rx_json_put_raw(&t->out, number.data, number.size);
    } else if (strcmp(dtype, "bool") != 0) {
        rx_tvm_put_dim(t, node);
    } else if (rx_tvm_is(node, "IntImm")) {
        rx_json_put_bool(&t->out, rx_tvm_integer(t, node) != 0);
    } else {
        rx_text_add(&t->out, "\"select(");
        rx_tvm_print_dim(t, node);
        rx_text_add(&t->out, ", 1, 0)\"");
    }
}

static void put_constant(rx_tvm *t, rx_tvm_node *value) {
    if (rx_tvm_is(value, "Tensor"))
        rx_json_int_member(&t->out, "const", (int64_t)rx_tvm_tensor(t, value));
    else if (rx_tvm_is(value, "DataType"))
        rx_json_string_member(&t->out, "dtype", rx_tvm_string(t, value));
    else
        rx_tvm_unsupported(t, value, "a constant");
}

static void put_variable(rx_tvm *t, rx_tvm_node *node) {
    if (variable_name(t, node)) {
        put_operand(t, "var", node);
    } else if (rx_tvm_use(t, node)->closure) {
        t->function->is_recursive = true;
        put_closure(t, t->function);
    } else {
        put_prim(t, node);
    }
}

/* `target` is the variable that the value is bound to, or NULL. */
static void put_members(rx_tvm *t, rx_tvm_node *node, rx_tvm_variable *target) {
    rx_text *out = &t->out;
    rx_tvm_enter(t, node);
    const rx_tvm_node *callee = rx_tvm_is(node, "Call") ? rx_tvm_field(t, node, "op") : NULL;
    if (callee && (relax_operator(t, callee) || !rx_tvm_is(callee, "Op"))) {
        put_call(t, node, relax_operator(t, callee));
    } else if (rx_tvm_is_variable(node)) {
        put_variable(t, node);
    } else if (rx_tvm_is(node, "Constant") || rx_tvm_is(node, "GenericConst")) {
        put_constant(t, rx_tvm_field(t, node, rx_tvm_is(node, "Constant") ? "data" : "value"));
    } else if (rx_tvm_is(node, "Tuple")) {
        put_operands(t, "tuple", rx_tvm_list_field(t, node, "fields"));
    } else if (rx_tvm_is(node, "TupleGetItem")) {
        put_operand(t, "get", rx_tvm_field(t, node, "tuple_value"));
        rx_json_int_member(out, "index",
                           rx_json_expect_int(&t->reader, rx_tvm_plain(t, node, "index")));
    } else if (rx_tvm_is(node, "ShapeExpr")) {
        rx_json_key(out, "shape");
        rx_tvm_put_dims(t, rx_tvm_list_field(t, node, "values"));
    } else if (rx_tvm_is(node, "If")) {
        put_branches(t, node);
    } else if (rx_tvm_is(node, "GlobalVar")) {
        put_global(t, node, false);
    } else if (rx_tvm_is(node, "ExternFunc")) {
        rx_json_string_member(out, "extern", rx_tvm_string_field(t, node, "global_symbol"));
    } else if (rx_tvm_is(node, "StringImm")) {
        rx_json_string_member(out, "string", rx_tvm_string_field(t, node, "value"));
    } else if (rx_tvm_is(node, "DataTypeImm")) {
        rx_json_string_member(out, "dtype",
                              rx_json_expect_string(&t->reader, rx_tvm_plain(t, node, "value")));
    } else if (rx_tvm_is(node, "Function")) {
        put_inner_function(t, node, target);
    } else {
        put_prim(t, node);
    }
    rx_tvm_leave(t);
}

/* A function that may be recursive must state its result. Any other gets our own, finer one. */
void rx_tvm_put_relax_function(rx_tvm *t) {
    const rx_tvm_node *node = t->function->node;
    rx_json_bool_member(&t->out, "pure",
                        rx_json_expect_bool(&t->reader, rx_tvm_plain(t, node, "is_pure")));
    rx_tvm_put_params(t);
    put_sequence(t, rx_tvm_field(t, node, "body"));
    if (t->function->is_recursive || t->relax_function_count > 1 || t->pending.count > 1) {
        rx_json_key(&t->out, "return_struct_info");
        rx_tvm_put_type(t, rx_tvm_field(t, node, "ret_ty"));
    }
}
