/* Calls of operators. Python has one list of arguments, which becomes `args`, `attrs` and
 * `sinfo_args`. */
#include "formats/tvmscript/script.h"
#include "formats/tvmscript/signatures.h"
#include "ops/registry.h"

typedef struct call_reader {
    rx_script *s;
    const rx_py *call;
    const rx_op *op;
    rx_table values;     /* the arguments, by our names for them */
    rx_py_list variadic; /* those of a parameter that takes any number */
    rx_json *attrs;
} call_reader;

static const rx_param *param_named(const rx_op *op, const char *name) {
    for (const rx_param *param = op->params; param && param->name; param++)
        if (strcmp(param->name, name) == 0)
            return param;
    return NULL;
}

static bool is_variadic(const rx_op *op, const char *name) {
    const rx_param *param = param_named(op, name);
    return param && (param->flags & RX_VARIADIC);
}

/* ---- Sorting the arguments ---- */

/* TVM prints these although they choose nothing. */
static bool means_default(const char *name, const rx_py *value) {
    return (strcmp(name, "mode") == 0 && rx_py_is(value, RX_PY_STRING, "")) ||
           (strcmp(name, "apply_softmax") == 0 && rx_py_is(value, RX_PY_NAME, "True"));
}

/* A name that the operator lacks goes with the attributes, whose reader suggests a right one. */
static void take_argument(call_reader *r, const rx_py *item, const char *name) {
    rx_script *s = r->s;
    const rx_py *value = rx_script_resolve(s, item->kind == RX_PY_KEYWORD ? item->right : item);
    if (rx_table_get(&r->values, name))
        rx_script_fail(s, item, RX_CODE_ARGUMENT_COUNT, "`%s` gets `%.80s` twice", r->call->text,
                       name);
    rx_table_set(&r->values, s->arena, name, value);
    bool is_bias = strcmp(r->op->name, "nn.attention") == 0 && strcmp(name, "bias") == 0;
    if (param_named(r->op, name) || is_bias || strcmp(name, RX_RESULT_TYPES) == 0 ||
        means_default(name, value))
        return;
    s->tree.place = item->place;
    const rx_json *key = rx_tree_string(&s->tree, name);
    rx_tree_set_named(r->attrs, key, rx_script_attribute(s, name, value));
}

static void sort_arguments(call_reader *r, rx_signature signature) {
    size_t position = 0;
    for (size_t i = 0; i < r->call->items.count; i++) {
        const rx_py *item = r->call->items.items[i];
        if (item->kind == RX_PY_KEYWORD)
            take_argument(r, item, rx_own_keyword(r->op, item->text));
        else if (position == signature.count)
            rx_script_fail(r->s, item, RX_CODE_ARGUMENT_COUNT, "`%s` takes at most %zu arguments",
                           r->call->text, signature.count);
        else if (is_variadic(r->op, signature.items[position]))
            RX_PUSH(r->s->arena, &r->variadic, item);
        else
            take_argument(r, item, signature.items[position++]);
    }
}

static bool has_positional(const rx_py *call, size_t count) {
    return call->items.count >= count && call->items.items[count - 1]->kind != RX_PY_KEYWORD;
}

/* TVM prints the seven tensors of attention_var_len in our order, and not in its function's. */
static rx_signature signature_of(call_reader *r) {
    bool is_own = *r->call->text != 'R' ||
                  (strcmp(r->op->name, "nn.attention_var_len") == 0 && has_positional(r->call, 7));
    return is_own ? rx_own_signature(r->s->arena, r->op) : rx_python_signature(r->s->arena, r->op);
}

/* What Python's functions do beyond passing their arguments on. */
static void apply_conveniences(call_reader *r) {
    rx_arena *arena = r->s->arena;
    if (strcmp(r->op->name, "nn.attention") == 0 && rx_py_given(rx_table_get(&r->values, "bias")))
        r->op = rx_find_op("nn.attention_bias");
    if (strcmp(r->op->name, "nn.attention_var_len") == 0 &&
        !rx_py_given(rx_table_get(&r->values, "seqstart_k"))) {
        rx_table_set(&r->values, arena, "seqstart_k", rx_table_get(&r->values, "seqstart_q"));
        rx_table_set(&r->values, arena, "max_seqlen_k", rx_table_get(&r->values, "max_seqlen_q"));
    }
    /* TVM's inference counts too many elements where the step is negative. */
    const rx_py *step =
        strcmp(r->op->name, "arange") == 0 ? rx_table_get(&r->values, "step") : NULL;
    r->s->distrusts_annotations |= rx_py_is(step, RX_PY_NUMBER, NULL) && *step->text == '-';
    /* And it does not swap the first two axes of such a grid. */
    r->s->distrusts_annotations |=
        strcmp(r->op->name, "meshgrid") == 0 &&
        rx_py_is(rx_table_get(&r->values, "indexing"), RX_PY_STRING, "xy");
    if (rx_is_one_of(r->op->name, RX_KEYS("print", "assert_op")) &&
        !rx_table_get(&r->values, "format")) {
        rx_py *empty = RX_NEW(arena, rx_py);
        *empty = (rx_py){RX_PY_STRING, r->call->place, ""};
        rx_table_set(&r->values, arena, "format", empty);
    }
}

/* ---- Operands ---- */

/* The inputs of a PrimFunc, whose parameters give the types of constants that are left out. */
static rx_json *inputs_of(rx_script *s, const rx_py *callee, const rx_py *node) {
    rx_py_list inputs =
        rx_py_is(node, RX_PY_CALL, "R.tuple") ? node->items : rx_script_items(s, node);
    s->tree.place = node->place;
    rx_json *fields = rx_tree_array(&s->tree);
    for (size_t i = 0; i < inputs.count; i++) {
        const rx_py *input = inputs.items[i];
        bool has_param = callee && i < callee->items.count;
        rx_tree_add(fields,
                    has_param && rx_script_is_metadata(s, input)
                        ? rx_script_metadata_constant(s, input, callee->items.items[i]->extra)
                        : rx_script_expression(s, input));
    }
    return rx_tree_wrap("tuple", fields);
}

static bool is_tuple_variable(rx_script *s, const rx_py *node) {
    const rx_meaning *meaning = rx_script_meaning(s, node);
    return meaning && strcmp(rx_py_head(meaning->node), "R.Tuple") == 0;
}

static rx_json *operand(call_reader *r, const rx_param *param, const rx_py *node) {
    rx_script *s = r->s;
    s->tree.place = node->place;
    bool is_string = node->kind == RX_PY_STRING;
    const rx_py *global = rx_script_global(s, node);
    if (global && (r->op->flags & RX_OP_CALLS_LOOPS))
        return rx_script_named(s, "global", global->text);
    bool is_callee = param == r->op->params && (r->op->flags & RX_OP_CALLS_EXTERNAL);
    if (is_string && param->kind != RX_TAKES_STRING && (is_callee || param->kind == RX_TAKES_FUNC))
        return rx_script_named(s, "extern", node->text);
    if (is_string && param->kind == RX_TAKES_DTYPE)
        return rx_script_named(s, "dtype", node->text);
    bool is_shape = param->kind == RX_TAKES_SHAPE || strcmp(param->name, "tir_vars") == 0;
    if (is_shape && (node->kind == RX_PY_LIST || rx_script_is_scalar(s, node)))
        return rx_tree_wrap("shape", rx_script_dims(s, node));
    if (param->kind == RX_TAKES_TUPLE && !is_tuple_variable(s, node))
        return inputs_of(s, rx_script_global(s, rx_table_get(&r->values, "gvar")), node);
    return rx_script_expression(s, node);
}

static void add_variadic(call_reader *r, rx_json *args, const rx_py *by_keyword) {
    rx_py_list items = rx_py_given(by_keyword) ? rx_script_items(r->s, by_keyword) : r->variadic;
    if (strcmp(r->op->name, "assert_op") == 0 && items.count == 1)
        items = rx_script_items(r->s, items.items[0]);
    for (size_t i = 0; i < items.count; i++)
        rx_tree_add(args, rx_script_expression(r->s, items.items[i]));
}

static rx_json *operands(call_reader *r) {
    rx_json *args = rx_tree_array(&r->s->tree);
    size_t left_out = 0;
    for (const rx_param *param = r->op->params; param && param->name; param++) {
        const rx_py *value = rx_table_get(&r->values, param->name);
        if (param->flags & RX_VARIADIC) {
            add_variadic(r, args, value);
        } else if (rx_py_given(value)) {
            for (; left_out > 0; left_out--)
                rx_tree_add(args, rx_tree_null(&r->s->tree));
            rx_tree_add(args, operand(r, param, value));
        } else {
            left_out++;
        }
    }
    return args;
}

static void set_result_types(rx_script *s, rx_json *form, const rx_py *node) {
    if (!rx_py_given(node))
        return;
    rx_py_list types = rx_script_items(s, node);
    rx_json *results = rx_tree_set(form, "sinfo_args", rx_tree_array(&s->tree));
    for (size_t i = 0; i < types.count; i++)
        rx_tree_add(results, rx_script_type(s, types.items[i]));
}

/* ---- Calls ---- */

static rx_json *positional_arguments(rx_script *s, const rx_py *call, size_t first) {
    rx_json *args = rx_tree_array(&s->tree);
    for (size_t i = first; i < call->items.count; i++)
        if (call->items.items[i]->kind != RX_PY_KEYWORD)
            rx_tree_add(args, rx_script_expression(s, call->items.items[i]));
    return args;
}

/* R.call_packed(name, ...), and relaxd.call(function, ...), which also takes a PrimFunc. */
static rx_json *plain_call(rx_script *s, const rx_py *call) {
    if (!has_positional(call, 1))
        rx_script_fail(s, call, RX_CODE_ARGUMENT_COUNT, "`%s` needs a function", call->text);
    const rx_py *callee = rx_script_resolve(s, call->items.items[0]);
    const rx_py *global = *call->text == 'R' ? NULL : rx_script_global(s, callee);
    rx_json *form = rx_tree_object(&s->tree);
    if (global || callee->kind == RX_PY_STRING)
        rx_tree_set(
            form, "call",
            rx_script_named(s, global ? "global" : "extern", (global ? global : callee)->text));
    else
        rx_tree_set(form, "call", rx_script_expression(s, callee));
    rx_tree_set(form, "args", positional_arguments(s, call, 1));
    const rx_py *types = rx_script_keyword(s, call, RX_RESULT_TYPES);
    set_result_types(s, form, types ? types : rx_script_keyword(s, call, "sinfo_args"));
    return form;
}

/* LegalizeOps turns two operators into calls of TVM's Python, with the same arguments. */
static const char *operator_behind(const char *name, const rx_py *call) {
    if (strcmp(name, "call_pure_packed") != 0 || call->items.count == 0)
        return NULL;
    const rx_py *callee = call->items.items[0];
    bool is_one = rx_py_is(callee, RX_PY_STRING, "relax.run.unique") ||
                  rx_py_is(callee, RX_PY_STRING, "relax.run.nonzero");
    return is_one ? strrchr(callee->text, '.') + 1 : NULL;
}

rx_json *rx_script_operator_call(rx_script *s, const rx_py *call) {
    const char *name = strchr(call->text, '.') + 1;
    if (strcmp(name, "call_packed") == 0 || strcmp(call->text, "relaxd.call") == 0)
        return plain_call(s, call);
    const char *original = operator_behind(name, call);
    rx_json *form = rx_tree_object(&s->tree);
    call_reader r = {s, call, rx_find_op(name), .attrs = rx_tree_object(&s->tree)};
    if (original || !r.op) {
        rx_tree_set_string(form, "op", original ? original : name);
        if (original)
            rx_tree_set(form, "args", positional_arguments(s, call, 1));
        return form;
    }
    sort_arguments(&r, signature_of(&r));
    apply_conveniences(&r);
    s->tree.place = call->place;
    rx_tree_set_string(form, "op", r.op->name);
    rx_tree_set(form, "args", operands(&r));
    rx_tree_set(form, "attrs", r.attrs);
    set_result_types(s, form, rx_table_get(&r.values, RX_RESULT_TYPES));
    return form;
}
