/* The class around the functions, and what all printing shares. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/module.h"
#include "formats/json/writer.h"
#include "formats/tvm/names.h"
#include "formats/tvmscript/printer.h"
#include "formats/tvmscript/tvmscript.h"

void rx_cannot_print(const char *what) {
    rx_throw(RX_CODE_UNSUPPORTED, "TVMScript has no form for %s; ask for JSON or `format=text`",
             what);
}

void rx_note_extension(rx_printer *p, const char *name) {
    rx_table_set(&p->extensions, p->arena, name, name);
}

/* ---- Text ---- */

void rx_emit_text(rx_printer *p, const char *text) {
    rx_text_add(p->out, text);
}

void rx_emit_line(rx_printer *p, const char *text) {
    rx_text_printf(p->out, "\n%*s%s", 4 * p->indent, "", text);
}

/* JSON's escapes are Python's too. */
void rx_emit_string(rx_printer *p, const char *string) {
    rx_text quoted = {.arena = p->arena};
    rx_json_put_string(&quoted, string);
    rx_text_append(p->out, quoted.data, quoted.length);
}

void rx_emit_real(rx_printer *p, double value) {
    if (!isfinite(value)) {
        rx_text_printf(p->out, "float(\"%s%s\")", value < 0 ? "-" : "",
                       isnan(value) ? "nan" : "inf");
        return;
    }
    rx_text digits = {.arena = p->arena};
    rx_json_put_double(&digits, value);
    rx_emit_text(p, rx_text_string(&digits));
    rx_emit_text(p, strpbrk(rx_text_string(&digits), ".eE") ? "" : ".0");
}

rx_text *rx_divert(rx_printer *p) {
    rx_text *outer = p->out;
    p->out = RX_NEW(p->arena, rx_text);
    *p->out = (rx_text){p->arena, .limit = outer->limit, .limit_name = outer->limit_name};
    return outer;
}

const char *rx_end_diversion(rx_printer *p, rx_text *outer) {
    const char *text = rx_text_string(p->out);
    p->out = outer;
    return text;
}

/* ---- Names ---- */

static bool is_reserved(const char *name) {
    return rx_is_one_of(
        name, RX_KEYS("False", "None", "True", "and", "as", "assert", "async", "await", "break",
                      "class", "continue", "def", "del", "elif", "else", "except", "finally", "for",
                      "from", "global", "if", "import", "in", "is", "lambda", "nonlocal", "not",
                      "or", "pass", "raise", "return", "try", "while", "with", "yield", "I", "R",
                      "T", "Module", "cls", "float", "range", "metadata", "relaxd"));
}

const char *rx_python_name(rx_printer *p, rx_table *taken, const char *hint) {
    char *name = rx_format(p->arena, "v%s", hint);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    bool needs_letter = !*hint || isdigit((unsigned char)*hint) || is_reserved(name + 1);
    return rx_tvm_unique_name(taken, p->arena, needs_letter ? name : name + 1);
}

const char *rx_variable_name(rx_printer *p, const char *name) {
    if (!rx_table_get(&p->variables, name))
        rx_table_set(&p->variables, p->arena, name, rx_python_name(p, &p->taken, name));
    return rx_table_get(&p->variables, name);
}

const char *rx_symbol_name(rx_printer *p, const char *name) {
    const char *symbol = rx_table_get(&p->symbols, name);
    if (!symbol) {
        symbol = rx_python_name(p, &p->taken, name);
        rx_table_set(&p->symbols, p->arena, name, symbol);
        RX_PUSH(p->arena, &p->undeclared, symbol);
    }
    return symbol;
}

/* A prim stands for the symbol of its name, unless a shape before it has bound that: TVM would take
 * it for a second definition. */
void rx_name_params(rx_printer *p, const rx_json *params) {
    rx_table bound = {0};
    RX_JSON_EACH (param, params) {
        const char *name = rx_member_string(param, "name"), *python = rx_variable_name(p, name);
        const rx_json *type = rx_json_get(param, "struct_info");
        if (strcmp(rx_member_string(type, "kind"), "prim") == 0 && !rx_json_get(type, "value") &&
            !rx_table_get(&bound, name))
            rx_table_set(&p->symbols, p->arena, name, python);
        RX_JSON_EACH (dim, rx_json_get(type, rx_json_get(type, "shape") ? "shape" : "values"))
            if (rx_json_string(dim))
                rx_table_set(&bound, p->arena, rx_json_string(dim), dim);
    }
}

void rx_emit_declarations(rx_printer *p) {
    for (size_t i = 0; i < p->undeclared.count; i++)
        rx_emit_line(p, rx_format(p->arena, "%s = T.int64()", p->undeclared.items[i]));
}

/* ---- The module ---- */

static size_t new_output_count(const rx_json *call) {
    const rx_json *in_place = rx_json_get(rx_json_get(call, "attrs"), "inplace_indices");
    size_t count = 0;
    int64_t index;
    RX_JSON_EACH (item, in_place)
        count += rx_json_to_int(item, &index) && index < 0;
    if (in_place)
        return count;
    RX_JSON_EACH (type, rx_json_get(call, "sinfo_args")) {
        const rx_json *fields = rx_json_get(type, "fields");
        count += fields ? fields->count : 1;
    }
    return count;
}

static void note_outputs(rx_printer *p, const rx_json *call) {
    const rx_json *callee = rx_json_first(rx_json_get(call, "args"));
    const char *name = rx_member_string(callee, "global");
    const rx_json *inputs = rx_json_get(rx_json_next(callee), "tuple");
    if (!name || !inputs)
        rx_cannot_print("a call_tir whose function or inputs are a variable");
    rx_outputs outputs = {inputs->count, new_output_count(call)};
    const rx_outputs *known = rx_table_get(&p->outputs, name);
    if (known && (known->first != outputs.first || known->count != outputs.count))
        rx_cannot_print(
            rx_format(p->arena, "`%s`, whose calls differ in what its outputs are", name));
    rx_table_set(&p->outputs, p->arena, name, RX_COPY_ARRAY(p->arena, rx_outputs, &outputs, 1));
}

static void find_outputs(rx_printer *p, const rx_json *json) {
    const char *op = rx_member_string(json, "op");
    if (op && strstr(op, "call_tir"))
        note_outputs(p, json);
    RX_JSON_EACH (item, json->bulk ? NULL : json)
        find_outputs(p, item);
}

static void emit_function(rx_printer *p, const rx_json *function) {
    p->taken = p->variables = p->symbols = p->loop_variables = p->dtypes = (rx_table){0};
    p->undeclared.count = 0;
    p->indent = 1;
    rx_emit_text(p, function->index ? "\n" : "");
    if (rx_json_get(function, "kind"))
        rx_emit_prim_func(p, function);
    else
        rx_emit_relax_function(p, function);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void emit_extensions(rx_printer *p) {
    const char **names = RX_NEW_ARRAY(p->arena, const char *, p->extensions.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < p->extensions.capacity; i++)
        if (p->extensions.entries[i].key)
            names[count++] = p->extensions.entries[i].key;
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        rx_text_printf(p->out, "%s%s%s",
                       i ? ", " : "# Only relaxd reads this, since TVM lacks: ", names[i],
                       i + 1 < count ? "" : "\n");
}

static void emit_global_infos(rx_printer *p) {
    if (p->meshes.count + p->devices.count == 0)
        return;
    rx_emit_text(p, "\n    I.module_global_infos({\"mesh\": [");
    for (size_t i = 0; i < p->meshes.count; i++)
        rx_text_printf(p->out, "%s%s", i ? ", " : "", p->meshes.items[i]);
    rx_emit_text(p, "], \"vdevice\": [");
    for (size_t i = 0; i < p->devices.count; i++)
        rx_text_printf(p->out, "%s%s", i ? ", " : "", p->devices.items[i]);
    rx_emit_text(p, "]})\n");
}

void rx_print_tvmscript(rx_text *out, rx_cpu *cpu, const rx_module *module,
                        rx_diagnostics *diagnostics) {
    rx_printer p = {out, out->arena, {out->arena, diagnostics, NULL, RX_CODE_INTERNAL_ERROR}};
    rx_text json = {out->arena, .limit = out->limit, .limit_name = out->limit_name};
    rx_json_put_module(&json, cpu, module, RX_WITH_WEIGHTS);
    p.functions = rx_json_get(
        rx_json_parse(p.arena, (rx_bytes){json.data, json.length}, diagnostics), "functions");
    rx_table taken = {0};
    RX_JSON_EACH (function, p.functions) {
        rx_table_set(&p.global_names, p.arena, function->key,
                     rx_python_name(&p, &taken, function->key));
        rx_table_set(&p.loop_functions, p.arena, function->key, rx_json_get(function, "kind"));
    }
    find_outputs(&p, p.functions);
    rx_text *outer = rx_divert(&p);
    RX_JSON_EACH (function, p.functions)
        emit_function(&p, function);
    const char *functions = rx_end_diversion(&p, outer);
    emit_extensions(&p);
    rx_emit_text(&p, "# from tvm.script import ir as I\n# from tvm.script import tirx as T\n"
                     "# from tvm.script import relax as R\n\n@I.ir_module\nclass Module:");
    emit_global_infos(&p);
    rx_emit_text(&p, *functions ? functions : "\n    pass");
    rx_emit_text(&p, "\n");
}
