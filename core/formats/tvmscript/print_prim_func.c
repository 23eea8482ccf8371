/* A loop-level function as a PrimFunc. TVM leaves new buffers as it finds them, so the zeros that
 * ours start with are stored. */
#include <string.h>

#include "formats/tvmscript/printer.h"

typedef struct hidden_variable {
    const char *name;
    const rx_printed_variable *variable;
} hidden_variable;

typedef struct statement_printer {
    rx_printer *p;
    rx_table assigned; /* the names of scalars that are set */
    rx_table handles;  /* the name in the signature, by the address of a parameter */
    RX_VECTOR(hidden_variable) hidden;
} statement_printer;

static void emit_statements(statement_printer *s, const rx_json *list);

static const char *text_of(rx_printer *p, const rx_json *json, rx_dtype wanted) {
    rx_text *outer = rx_divert(p);
    rx_emit_scalar(p, rx_printed_syntax(p, json), wanted);
    return rx_end_diversion(p, outer);
}

static const char *define(statement_printer *s, const char *name, rx_printed_variable variable) {
    rx_printer *p = s->p;
    hidden_variable hidden = {name, rx_table_get(&p->loop_variables, name)};
    RX_PUSH(p->arena, &s->hidden, hidden);
    variable.name = variable.name ? variable.name : rx_python_name(p, &p->taken, name);
    rx_table_set(&p->loop_variables, p->arena, name,
                 RX_COPY_ARRAY(p->arena, rx_printed_variable, &variable, 1));
    return variable.name;
}

static void end_scope(statement_printer *s, size_t scope) {
    while (s->hidden.count > scope) {
        hidden_variable hidden = s->hidden.items[--s->hidden.count];
        rx_table_set(&s->p->loop_variables, s->p->arena, hidden.name, hidden.variable);
    }
}

static void emit_body(statement_printer *s, const rx_json *list) {
    s->p->indent++;
    if (!rx_json_first(list))
        rx_emit_line(s->p, "T.evaluate(0)");
    emit_statements(s, list);
    s->p->indent--;
}

/* ---- Buffers ---- */

static const char *extents_of(rx_printer *p, const rx_json *shape) {
    rx_text extents = {.arena = p->arena};
    RX_JSON_EACH (extent, shape)
        rx_text_printf(&extents, "%s%s", extent->index ? ", " : "", text_of(p, extent, RX_INT64));
    return rx_text_string(&extents);
}

static void emit_zeros(rx_printer *p, const char *buffer, const char *extents, size_t rank,
                       const char *dtype) {
    rx_text indices = {.arena = p->arena};
    for (size_t axis = 0; axis < rank; axis++)
        rx_text_printf(&indices, "%s%s", axis ? ", " : "", rx_python_name(p, &p->taken, "z"));
    const char *counters = rank ? rx_text_string(&indices) : "()";
    if (rank)
        rx_emit_line(p, rx_format(p->arena, "for %s in %s(%s):", counters,
                                  rank > 1 ? "T.grid" : "range", extents));
    rx_emit_line(
        p, rx_format(p->arena, "%s%s[%s] = T.%s(0)", rank ? "    " : "", buffer, counters, dtype));
}

static void emit_alloc(statement_printer *s, const rx_json *alloc) {
    rx_printer *p = s->p;
    const rx_json *shape = rx_json_get(alloc, "shape");
    const char *dtype = rx_member_string(alloc, "dtype"), *extents = extents_of(p, shape);
    const char *name = define(s, rx_member_string(alloc, "alloc"),
                              (rx_printed_variable){.dtype = rx_dtype_named(dtype)});
    rx_emit_line(p, rx_format(p->arena, "%s = T.alloc_buffer([%s], \"%s\")", name, extents, dtype));
    emit_zeros(p, name, extents, shape->count, dtype);
}

/* ---- Statements ---- */

static void emit_let(statement_printer *s, const rx_json *let) {
    rx_printer *p = s->p;
    const rx_json *json = rx_json_get(let, "value");
    const char *own_name = rx_member_string(let, "let");
    rx_printed_variable variable = {.dtype = rx_scalar_dtype(p, rx_printed_syntax(p, json)),
                                    .is_cell = rx_table_get(&s->assigned, own_name) != NULL};
    if (variable.is_cell && rx_dtype_is_half(variable.dtype))
        variable.dtype = RX_FLOAT32;
    const char *value = text_of(p, json, variable.dtype), *dtype = rx_dtype_name(variable.dtype);
    const char *name = define(s, own_name, variable);
    if (!variable.is_cell) {
        rx_emit_line(p, rx_format(p->arena, "%s: T.let[T.%s] = %s", name, dtype, value));
        return;
    }
    rx_emit_line(p, rx_format(p->arena, "%s = T.alloc_buffer([1], \"%s\")", name, dtype));
    rx_emit_line(p, rx_format(p->arena, "%s[0] = %s", name, value));
}

static void emit_for(statement_printer *s, const rx_json *loop) {
    rx_printer *p = s->p;
    const rx_json *from = rx_json_given(loop, "from"), *step = rx_json_given(loop, "step");
    rx_text range = {.arena = p->arena};
    if (from || step)
        rx_text_printf(&range, "%s, ", from ? text_of(p, from, RX_INT64) : "T.int64(0)");
    rx_text_add(&range, text_of(p, rx_json_get(loop, "to"), RX_INT64));
    if (step)
        rx_text_printf(&range, ", %s", text_of(p, step, RX_INT64));
    size_t scope = s->hidden.count;
    const char *counter =
        define(s, rx_member_string(loop, "for"), (rx_printed_variable){.dtype = RX_INT64});
    rx_emit_line(p, rx_format(p->arena, "for %s in range(%s):", counter, rx_text_string(&range)));
    emit_body(s, rx_json_get(loop, "body"));
    end_scope(s, scope);
}

/* A line that starts with the statement's key and the condition that this holds. */
static void emit_condition(rx_printer *p, const rx_json *statement, const char *key) {
    const char *condition = text_of(p, rx_json_get(statement, key), RX_BOOL);
    rx_emit_line(p, rx_format(p->arena, "%s %s%s", key, condition, *key == 'a' ? ", " : ":"));
}

static void emit_statement(statement_printer *s, const rx_json *statement) {
    rx_printer *p = s->p;
    const rx_json *place = rx_json_get(statement, "set");
    if (place) {
        rx_dtype dtype = rx_scalar_dtype(p, rx_printed_syntax(p, place));
        rx_emit_line(p, text_of(p, place, dtype));
        rx_emit_text(p, " = ");
        rx_emit_text(p, text_of(p, rx_json_get(statement, "value"), dtype));
    } else if (rx_json_get(statement, "let")) {
        emit_let(s, statement);
    } else if (rx_json_get(statement, "alloc")) {
        emit_alloc(s, statement);
    } else if (rx_json_get(statement, "for")) {
        emit_for(s, statement);
    } else if (rx_json_get(statement, "while")) {
        emit_condition(p, statement, "while");
        emit_body(s, rx_json_get(statement, "body"));
    } else if (rx_json_get(statement, "if")) {
        emit_condition(p, statement, "if");
        emit_body(s, rx_json_get(statement, "then"));
        if (rx_json_given(statement, "else")) {
            rx_emit_line(p, "else:");
            emit_body(s, rx_json_get(statement, "else"));
        }
    } else if (rx_json_get(statement, "assert")) {
        const char *message = rx_member_string(statement, "message");
        emit_condition(p, statement, "assert");
        rx_emit_string(p, message ? message : "an assertion failed");
    } else {
        rx_emit_line(p, rx_json_get(statement, "break") ? "break" : "continue");
    }
}

static void emit_statements(statement_printer *s, const rx_json *list) {
    size_t scope = s->hidden.count;
    RX_JSON_EACH (statement, list)
        emit_statement(s, statement);
    end_scope(s, scope);
}

static void find_assignments(statement_printer *s, const rx_json *json) {
    const rx_json *place = rx_json_get(json, "set");
    if (place)
        rx_table_set(&s->assigned, s->p->arena, rx_printed_syntax(s->p, place)->name, place);
    RX_JSON_EACH (item, json->bulk ? NULL : json)
        find_assignments(s, item);
}

/* ---- The function ---- */

static bool is_output(const rx_outputs *outputs, const rx_json *param) {
    return outputs && param->index >= outputs->first &&
           param->index - outputs->first < outputs->count;
}

/* A buffer comes as a handle, since in a signature TVM would make its symbols int32. */
static void emit_param(statement_printer *s, const rx_json *param) {
    rx_printer *p = s->p;
    const rx_json *type = rx_json_get(param, "struct_info");
    const char *name = rx_member_string(param, "name"), *dtype = rx_member_string(type, "dtype");
    rx_printed_variable variable = {rx_variable_name(p, name), rx_dtype_named(dtype)};
    const char *spelling = variable.name;
    if (rx_json_get(type, "shape"))
        spelling = rx_python_name(p, &p->taken, rx_format(p->arena, "var_%s", name));
    rx_table_set_address(&s->handles, p->arena, param, spelling);
    rx_text_printf(p->out, "%s%s: ", s->hidden.count ? ", " : "", spelling);
    define(s, name, variable);
    if (rx_json_get(type, "shape"))
        rx_emit_text(p, "T.handle");
    else
        rx_emit_type(p, type);
}

static void emit_buffers(statement_printer *s, const rx_json *params, const rx_outputs *outputs) {
    rx_printer *p = s->p;
    for (int pass = 0; pass < 2; pass++) {
        RX_JSON_EACH (param, params) {
            const rx_json *type = rx_json_get(param, "struct_info");
            const rx_json *shape = rx_json_get(type, "shape");
            const char *name = rx_variable_name(p, rx_member_string(param, "name"));
            const char *dtype = rx_member_string(type, "dtype");
            if (shape && pass == 0)
                rx_emit_line(p, rx_format(p->arena, "%s = T.match_buffer(%s, [%s], \"%s\")", name,
                                          (char *)rx_table_get_address(&s->handles, param),
                                          extents_of(p, shape), dtype));
            else if (shape && is_output(outputs, param))
                emit_zeros(p, name, extents_of(p, shape), shape->count, dtype);
        }
    }
}

/* TVM passes the outputs last, so the values of `tir_vars` go with the inputs. */
void rx_emit_prim_func(rx_printer *p, const rx_json *function) {
    statement_printer s = {p};
    const rx_json *params = rx_json_get(function, "params"), *body = rx_json_get(function, "body");
    const rx_outputs *outputs = rx_table_get(&p->outputs, function->key);
    rx_name_params(p, params);
    rx_emit_line(p, "@T.prim_func(private=True, s_tir=True)");
    rx_emit_line(
        p, rx_format(p->arena, "def %s(", (char *)rx_table_get(&p->global_names, function->key)));
    for (int pass = 0; pass < 2; pass++)
        RX_JSON_EACH (param, params)
            if (is_output(outputs, param) == (pass == 1))
                emit_param(&s, param);
    rx_emit_text(p, "):");
    p->indent++;
    rx_text *outer = rx_divert(p);
    emit_buffers(&s, params, outputs);
    const char *buffers = rx_end_diversion(p, outer);
    rx_emit_declarations(p);
    rx_emit_text(p, buffers);
    p->indent--;
    find_assignments(&s, body);
    emit_body(&s, body);
}
