/* Relax functions. */
#include <string.h>

#include "formats/tvmscript/printer.h"
#include "formats/tvmscript/signatures.h"
#include "ops/registry.h"

/* A line is made apart from the output, since what it nests may need lines before it. */
typedef struct block_printer {
    rx_printer *p;
    rx_text *lines;
} block_printer;

static void emit_expression(block_printer *b, const rx_json *json);
static void emit_binding(block_printer *b, const char *name, const rx_json *json);

static void emit_list(block_printer *b, const rx_json *first) {
    for (const rx_json *item = first; item; item = item->next) {
        rx_emit_text(b->p, item == first ? "" : ", ");
        emit_expression(b, item);
    }
}

static void emit_result_types(rx_printer *p, const char *keyword, const rx_json *types) {
    if (!types)
        return;
    const rx_json *fields = types->count == 1 ? rx_json_get(rx_json_first(types), "fields") : NULL;
    if (fields && fields->count > 1 && strcmp(keyword, "out_ty") == 0)
        types = fields;
    rx_text_printf(p->out, ", %s=%s", keyword, types->count == 1 ? "" : "[");
    RX_JSON_EACH (type, types) {
        rx_emit_text(p, type->index ? ", " : "");
        rx_emit_type(p, type);
    }
    rx_emit_text(p, types->count == 1 ? "" : "]");
}

/* ---- Operators ---- */

/* Without a literal 0 in the target, which TVM would take for a copy, `allowzero` says nothing. */
static bool says_nothing(const rx_json *call, const rx_json *attribute) {
    if (strcmp(attribute->key, "allowzero") != 0)
        return false;
    int64_t extent;
    RX_JSON_EACH (dim, rx_json_get(rx_json_first(rx_json_get(call, "args"))->next, "shape"))
        if (rx_json_to_int(dim, &extent) && extent == 0)
            return false;
    return true;
}

/* The one axis that TVM can flip; NULL for any other call. */
static const rx_json *flipped_axis(const rx_op *op, const rx_json *call) {
    const rx_json *axes = rx_json_get(rx_json_get(call, "attrs"), "axis");
    return strcmp(op->name, "flip") == 0 && axes && axes->count == 1 ? rx_json_first(axes) : NULL;
}

static bool tvm_takes(const rx_op *op, const rx_json *call, rx_signature signature) {
    if (strcmp(op->name, "flip") == 0)
        return flipped_axis(op, call) != NULL;
    RX_JSON_EACH (attribute, rx_json_get(call, "attrs"))
        if (!rx_signature_has(signature, attribute->key) && !says_nothing(call, attribute))
            return false;
    RX_JSON_EACH (arg, rx_json_get(call, "args"))
        if (!rx_signature_has(signature, rx_op_param(op, arg->index)->name))
            return false;
    return rx_tvm_has_operator(op);
}

/* The values of `tir_vars` follow the inputs. */
static void emit_loop_arguments(block_printer *b, const rx_json *callee) {
    const rx_json *inputs = rx_json_get(callee->next, "tuple"), *symbols = callee->next->next;
    if (symbols && !rx_json_get(symbols, "shape"))
        rx_cannot_print("a call_tir whose `tir_vars` are a variable");
    emit_expression(b, callee);
    rx_emit_text(b->p, ", (");
    emit_list(b, rx_json_first(inputs));
    rx_emit_text(b->p, inputs->count ? "," : "");
    RX_JSON_EACH (dim, rx_json_get(symbols, "shape")) {
        rx_emit_text(b->p, " R.prim_value(");
        rx_emit_dim(b->p, dim);
        rx_emit_text(b->p, "),");
    }
    rx_emit_text(b->p, ")");
}

/* The format of a message comes first here, and is a keyword to Python. */
static void emit_message_arguments(block_printer *b, const rx_op *op, const rx_json *first) {
    bool asserts = strcmp(op->name, "assert_op") == 0;
    const rx_json *format = asserts ? first->next : first;
    if (asserts) {
        emit_expression(b, first);
        rx_emit_text(b->p, ", [");
    }
    emit_list(b, rx_json_next(format));
    rx_emit_text(b->p, asserts ? "]" : "");
    if (format) {
        rx_emit_text(b->p, asserts || format->next ? ", format=" : "format=");
        emit_expression(b, format);
    }
}

/* TVM wants a prim for the diagonal of a triangle, where we also take a tensor. */
static void emit_diagonal(block_printer *b, const rx_json *diagonal) {
    const rx_json *constant = rx_json_get(diagonal, "const"), *data = rx_json_get(constant, "data");
    if (data && data->count == 1)
        rx_emit_attribute(b->p, "", rx_json_first(data));
    else
        emit_expression(b, diagonal);
}

/* TVM's clip takes only prims for its bounds. False for any other call. */
static bool emit_clip_by_tensors(block_printer *b, const rx_op *op, const rx_json *args) {
    if (strcmp(op->name, "clip") != 0 || args->count != 3)
        return false;
    const rx_json *data = rx_json_first(args), *low = data->next, *high = low->next;
    if (low->kind == RX_JSON_NULL || rx_json_get(low, "prim") || rx_json_get(high, "prim"))
        return false;
    rx_emit_text(b->p, "R.minimum(R.maximum(");
    emit_expression(b, data);
    rx_emit_text(b->p, ", ");
    emit_expression(b, low);
    rx_emit_text(b->p, "), ");
    emit_expression(b, high);
    rx_emit_text(b->p, ")");
    return true;
}

/* From the first that Python's function has in another place, arguments go by keyword. */
static void emit_arguments(block_printer *b, const rx_op *op, const rx_json *args,
                           rx_signature signature) {
    bool by_keyword = false;
    RX_JSON_EACH (arg, args) {
        const rx_param *param = rx_op_param(op, arg->index);
        by_keyword |=
            !(param->flags & RX_VARIADIC) && strcmp(signature.items[arg->index], param->name) != 0;
        rx_text_printf(b->p->out, "%s%s%s", arg->index ? ", " : "", by_keyword ? param->name : "",
                       by_keyword ? "=" : "");
        if (arg->index == 1 && rx_is_one_of(op->name, RX_KEYS("tril", "triu")))
            emit_diagonal(b, arg);
        else
            emit_expression(b, arg);
    }
}

static void emit_operator_call(block_printer *b, const rx_json *call) {
    rx_printer *p = b->p;
    const rx_op *op = rx_find_op(rx_member_string(call, "op"));
    const rx_json *args = rx_json_get(call, "args");
    if (emit_clip_by_tensors(b, op, args))
        return;
    rx_signature signature = rx_python_signature(p->arena, op);
    bool is_tvms = tvm_takes(op, call, signature);
    if (!is_tvms) {
        rx_note_extension(p, rx_format(p->arena, "relaxd.%s", op->name));
        signature = rx_own_signature(p->arena, op);
    }
    rx_text_printf(p->out, "%s.%s(", is_tvms ? "R" : "relaxd", op->name);
    if (op->flags & RX_OP_CALLS_LOOPS)
        emit_loop_arguments(b, rx_json_first(args));
    else if (rx_is_one_of(op->name, RX_KEYS("print", "assert_op")))
        emit_message_arguments(b, op, rx_json_first(args));
    else
        emit_arguments(b, op, args, signature);
    RX_JSON_EACH (attribute, rx_json_get(call, "attrs")) {
        if (is_tvms && says_nothing(call, attribute))
            continue;
        rx_text_printf(p->out, "%s%s=", args->count + attribute->index ? ", " : "", attribute->key);
        rx_emit_attribute(p, attribute->key,
                          flipped_axis(op, call) ? flipped_axis(op, call) : attribute);
    }
    bool has_outputs = (op->flags & RX_OP_CALLS_LOOPS) ||
                       rx_is_one_of(op->name, RX_KEYS("call_dps_packed", "call_py_func"));
    emit_result_types(p, has_outputs ? "out_ty" : RX_RESULT_TYPES, rx_json_get(call, "sinfo_args"));
    rx_emit_text(p, ")");
}

/* ---- Expressions ---- */

static void emit_call(block_printer *b, const rx_json *call) {
    rx_printer *p = b->p;
    const rx_json *callee = rx_json_get(call, "call"), *args = rx_json_get(call, "args");
    const rx_json *types = rx_json_get(call, "sinfo_args");
    const char *external = rx_member_string(callee, "extern");
    const char *global = rx_member_string(callee, "global");
    bool is_direct = !types && !(global && rx_table_get(&p->loop_functions, global));
    if (external) {
        rx_emit_text(p, "R.call_packed(");
        rx_emit_string(p, external);
    } else {
        if (!is_direct)
            rx_note_extension(p, "relaxd.call");
        rx_emit_text(p, is_direct ? "" : "relaxd.call(");
        emit_expression(b, callee);
    }
    rx_emit_text(p, is_direct && !external ? "(" : args->count ? ", " : "");
    emit_list(b, rx_json_first(args));
    emit_result_types(p, RX_RESULT_TYPES, types);
    rx_emit_text(p, ")");
}

static void emit_prim(rx_printer *p, const rx_json *json) {
    const rx_json *value = rx_json_get(json, "prim");
    const char *dtype = rx_member_string(json, "dtype");
    double real;
    bool is_int64 = strcmp(dtype, "int64") == 0;
    bool is_literal = value->kind == RX_JSON_BOOL || rx_json_to_double(value, &real);
    rx_emit_text(p, "R.prim_value(");
    if (!is_int64)
        rx_text_printf(p->out, is_literal ? "T.%s(" : "T.Cast(\"%s\", ", dtype);
    if (is_literal)
        rx_emit_attribute(p, "", value);
    else
        rx_emit_dim(p, value);
    rx_emit_text(p, is_int64 ? ")" : "))");
}

static void emit_wrapped_string(rx_printer *p, const char *function, const char *string) {
    rx_text_printf(p->out, "%s(", function);
    rx_emit_string(p, string);
    rx_emit_text(p, ")");
}

/* A branch and a cast are statements to TVM. */
static void emit_nested_statement(block_printer *b, const rx_json *json) {
    const char *name = rx_python_name(b->p, &b->p->taken, "lv");
    emit_binding(b, name, json);
    rx_emit_text(b->p, name);
}

static void emit_form(block_printer *b, const rx_json *json) {
    rx_printer *p = b->p;
    const rx_json *member;
    if (rx_json_get(json, "op")) {
        emit_operator_call(b, json);
    } else if (rx_json_get(json, "call")) {
        emit_call(b, json);
    } else if ((member = rx_json_get(json, "var"))) {
        emit_expression(b, member);
    } else if ((member = rx_json_get(json, "const"))) {
        rx_emit_constant(p, member);
    } else if ((member = rx_json_get(json, "shape"))) {
        rx_emit_text(p, "R.shape(");
        rx_emit_dims(p, member);
        rx_emit_text(p, ")");
    } else if (rx_json_get(json, "prim")) {
        emit_prim(p, json);
    } else if ((member = rx_json_get(json, "tuple"))) {
        rx_emit_text(p, member->count ? "(" : "R.tuple(");
        emit_list(b, rx_json_first(member));
        rx_emit_text(p, member->count == 1 ? ",)" : ")");
    } else if ((member = rx_json_get(json, "get"))) {
        emit_expression(b, member);
        rx_emit_text(p, "[");
        rx_emit_attribute(p, "", rx_json_get(json, "index"));
        rx_emit_text(p, "]");
    } else if ((member = rx_json_get(json, "global"))) {
        rx_text_printf(p->out, "Module.%s",
                       (char *)rx_table_get(&p->global_names, rx_json_string(member)));
    } else if ((member = rx_json_get(json, "string"))) {
        emit_wrapped_string(p, "R.str", rx_json_string(member));
    } else if ((member = rx_json_get(json, "extern"))) {
        emit_wrapped_string(p, "R.ExternFunc", rx_json_string(member));
    } else if ((member = rx_json_get(json, "dtype"))) {
        emit_wrapped_string(p, "R.dtype", rx_json_string(member));
    } else if (rx_json_get(json, "loop")) {
        rx_cannot_print("a loop, such as ONNX's Loop and Scan");
    } else {
        emit_nested_statement(b, json);
    }
}

static void emit_expression(block_printer *b, const rx_json *json) {
    if (json->kind == RX_JSON_OBJECT)
        emit_form(b, json);
    else
        rx_emit_text(b->p, json->kind == RX_JSON_NULL
                               ? "None"
                               : rx_variable_name(b->p, rx_json_string(json)));
}

/* ---- Statements ---- */

/* Ends a diversion, whose text becomes the next line. */
static void end_line(block_printer *b, rx_text *outer) {
    const char *line = rx_end_diversion(b->p, b->lines);
    rx_emit_line(b->p, line);
    b->p->out = outer;
}

/* TVM has no statement for a condition on symbols, but it checks a cast. */
static void emit_requirement(block_printer *b, const rx_json *condition) {
    rx_printer *p = b->p;
    rx_text *outer = rx_divert(p);
    rx_text_printf(p->out, "%s = R.match_cast(R.zeros([T.if_then_else(",
                   rx_python_name(p, &p->taken, "required"));
    rx_emit_dim(p, condition);
    rx_emit_text(p, ", T.int64(1), T.int64(0))], \"bool\"), R.Tensor([1], \"bool\"))");
    end_line(b, outer);
}

static void emit_body(block_printer *b, const rx_json *block) {
    RX_JSON_EACH (binding, rx_json_get(block, "body")) {
        if (rx_json_get(binding, "require"))
            emit_requirement(b, rx_json_get(binding, "require"));
        else
            emit_binding(b, rx_variable_name(b->p, rx_member_string(binding, "let")), binding);
    }
}

static void emit_branches(block_printer *b, const char *name, const rx_json *json) {
    rx_printer *p = b->p;
    for (int i = 0; i < 2; i++) {
        rx_text *outer = rx_divert(p);
        rx_emit_text(p, i ? "else" : "if ");
        if (i == 0)
            emit_expression(b, rx_json_get(json, "if"));
        rx_emit_text(p, ":");
        end_line(b, outer);
        const rx_json *block = rx_json_get(json, i ? "else" : "then");
        p->indent++;
        emit_body(b, block);
        emit_binding(b, name, rx_json_get(block, "return"));
        p->indent--;
    }
}

static void emit_binding(block_printer *b, const char *name, const rx_json *json) {
    rx_printer *p = b->p;
    if (rx_json_get(json, "if")) {
        emit_branches(b, name, json);
        return;
    }
    const rx_json *cast = rx_json_get(json, "match_cast");
    rx_text *outer = rx_divert(p);
    rx_text_printf(p->out, "%s = %s", name, cast ? "R.match_cast(" : "");
    emit_expression(b, cast ? cast : json);
    if (cast) {
        rx_emit_text(p, ", ");
        rx_emit_type(p, rx_json_get(json, "struct_info"));
        rx_emit_text(p, ")");
    }
    end_line(b, outer);
}

static void emit_signature(rx_printer *p, const rx_json *function) {
    rx_emit_line(p, rx_json_get(function, "pure") ? "@R.function(pure=False)" : "@R.function");
    rx_emit_line(p, "def ");
    rx_emit_text(p, rx_table_get(&p->global_names, function->key));
    rx_emit_text(p, "(");
    p->in_signature = true;
    RX_JSON_EACH (param, rx_json_get(function, "params")) {
        rx_text_printf(p->out, "%s%s: ", param->index ? ", " : "",
                       rx_variable_name(p, rx_member_string(param, "name")));
        rx_emit_type(p, rx_json_get(param, "struct_info"));
    }
    rx_emit_text(p, ")");
    if (rx_json_get(function, "return_struct_info")) {
        rx_emit_text(p, " -> ");
        rx_emit_type(p, rx_json_get(function, "return_struct_info"));
    }
    p->in_signature = false;
    rx_emit_text(p, ":");
}

static void emit_ranges(rx_printer *p, const rx_json *ranges) {
    if (!rx_json_first(ranges))
        return;
    rx_emit_line(p, "R.func_attr({");
    for (int side = 0; side < 2; side++) {
        rx_emit_text(p, side ? "}, \"tir_var_upper_bound\": {" : "\"tir_var_lower_bound\": {");
        const char *comma = "";
        RX_JSON_EACH (range, ranges) {
            const rx_json *end = side ? rx_json_first(range)->next : rx_json_first(range);
            if (end->kind == RX_JSON_NULL)
                continue;
            rx_text_printf(p->out, "%s\"%s\": ", comma, rx_symbol_name(p, range->key));
            rx_emit_attribute(p, "", end);
            comma = ", ";
        }
    }
    rx_emit_text(p, "}})");
}

void rx_emit_relax_function(rx_printer *p, const rx_json *function) {
    rx_name_params(p, rx_json_get(function, "params"));
    emit_signature(p, function);
    p->indent++;
    rx_text *outer = rx_divert(p);
    block_printer b = {p, p->out};
    emit_ranges(p, rx_json_get(function, "ranges"));
    emit_body(&b, function);
    rx_divert(p);
    rx_emit_text(p, "return ");
    emit_expression(&b, rx_json_get(function, "return"));
    end_line(&b, b.lines);
    const char *body = rx_end_diversion(p, outer);
    rx_emit_declarations(p);
    rx_emit_text(p, body);
}
