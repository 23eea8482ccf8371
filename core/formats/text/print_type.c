#include <string.h>

#include "formats/json/module.h"
#include "formats/json/struct_info.h"
#include "formats/json/writer.h"
#include "formats/text/notation.h"

typedef struct parse_job {
    const rx_text *text;
    rx_diagnostics errors;
    const rx_json *json;
} parse_job;

static void parse_text(void *argument) {
    parse_job *job = argument;
    rx_bytes bytes = {job->text->data, job->text->length};
    job->json = rx_json_parse(job->text->arena, bytes, &job->errors);
}

/* Our own JSON is well-formed, but deep types inside deep branches can pass the parser's limits. */
static const rx_json *parse_own(const rx_text *text) {
    parse_job job = {text, {.arena = text->arena}};
    if (!rx_attempt(&job.errors, NULL, parse_text, &job))
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the module cannot be printed: %s",
                 job.errors.list.items[0]->message);
    return job.json;
}

const rx_json *rx_functions_as_json(rx_arena *arena, rx_cpu *cpu, const rx_module *module) {
    rx_text json = {.arena = arena};
    rx_json_put_module(&json, cpu, module, RX_WITH_TYPES);
    return rx_json_get(parse_own(&json), "functions");
}

static bool is_keyword(const char *word) {
    return rx_is_one_of(word,
                        RX_KEYS("fn", "impure", "return", "require", "if", "else", "loop", "true",
                                "false", "null", "True", "False", "None", "const", "shape", "prim",
                                "dtype", "extern", "match_cast", "call", "NaN", "Infinity"));
}

void rx_print_name(rx_text *out, const char *name) {
    size_t length = rx_starts_word(*name);
    while (length && rx_continues_word(name[length]))
        length++;
    if (length && !name[length] && !is_keyword(name)) {
        rx_text_add(out, name);
        return;
    }
    rx_text quoted = {.arena = out->arena};
    rx_json_put_string(&quoted, name);
    rx_text_add(out, "`");
    for (size_t i = 1; i + 1 < quoted.length; i++) {
        if (quoted.data[i] == '`')
            rx_text_add(out, "\\u0060");
        else
            rx_text_append(out, &quoted.data[i], 1);
    }
    rx_text_add(out, "`");
}

void rx_print_json(rx_text *out, const rx_json *json) {
    if (json->kind != RX_JSON_ARRAY && json->kind != RX_JSON_OBJECT) {
        rx_print_safely(out, rx_json_text(json).data, rx_json_text(json).size);
        return;
    }
    rx_text_add(out, json->kind == RX_JSON_ARRAY ? "[" : "{");
    RX_JSON_EACH (item, json) {
        rx_text_add(out, item->index ? ", " : "");
        if (item->key) {
            rx_text key = {.arena = out->arena};
            rx_json_put_string(&key, item->key);
            rx_text_printf(out, "%s: ", rx_text_string(&key));
        }
        rx_print_json(out, item);
    }
    rx_text_add(out, json->kind == RX_JSON_ARRAY ? "]" : "}");
}

static void print_dim(rx_text *out, const rx_json *dim) {
    if (dim->kind == RX_JSON_STRING)
        rx_text_add(out, rx_json_string(dim));
    else
        rx_print_json(out, dim);
}

void rx_print_dims(rx_text *out, const rx_json *dims) {
    rx_text_add(out, dims ? "[" : "[...");
    RX_JSON_EACH (dim, dims) {
        rx_text_add(out, dim->index ? ", " : "");
        print_dim(out, dim);
    }
    rx_text_add(out, "]");
}

static bool has_short_form(const rx_json *json) {
    return !rx_json_get(json, "vdevice") && !rx_json_get(json, "values") &&
           !rx_json_is(rx_json_get(json, "shape"), RX_JSON_STRING);
}

/* What has no notation of its own is printed as its JSON. */
void rx_print_struct_info(rx_text *out, const rx_json *json) {
    const char *kind = rx_json_string(rx_json_get(json, "kind"));
    const char *dtype = rx_json_string(rx_json_get(json, "dtype"));
    if (strcmp(kind, "tensor") == 0 && has_short_form(json)) {
        rx_text_add(out, dtype ? dtype : "?");
        rx_print_dims(out, rx_json_get(json, "shape"));
    } else if (strcmp(kind, "shape") == 0) {
        rx_text_add(out, "shape");
        rx_print_dims(out, rx_json_get(json, "values"));
    } else if (strcmp(kind, "prim") == 0 && dtype) {
        rx_text_printf(out, "prim[%s", dtype);
        if (rx_json_get(json, "value")) {
            rx_text_add(out, ", ");
            print_dim(out, rx_json_get(json, "value"));
        }
        rx_text_add(out, "]");
    } else if (strcmp(kind, "tuple") == 0) {
        rx_text_add(out, "(");
        RX_JSON_EACH (field, rx_json_get(json, "fields")) {
            rx_text_add(out, field->index ? ", " : "");
            rx_print_struct_info(out, field);
        }
        rx_text_add(out, ")");
    } else if (strcmp(kind, "object") == 0) {
        rx_text_add(out, kind);
    } else {
        rx_print_json(out, json);
    }
}

static void print_type(rx_text *out, const char *name, const rx_type *type) {
    rx_text json = {.arena = out->arena};
    rx_json_put_type(&(rx_type_writer){&json}, type);
    if (name) {
        rx_print_name(out, name);
        rx_text_add(out, ": ");
    }
    rx_print_struct_info(out, parse_own(&json));
}

void rx_print_signature(rx_text *out, const rx_function *function) {
    const rx_block *body = &function->body;
    rx_text_add(out, function->pure ? "fn " : "impure fn ");
    rx_print_name(out, function->name);
    rx_text_add(out, "\n");
    for (size_t i = 0; i < body->params.count; i++) {
        rx_text_add(out, "  in   ");
        print_type(out, body->params.items[i]->name, body->params.items[i]->type);
        rx_text_add(out, "\n");
    }
    size_t count = function->output_count > 1 ? function->output_count : 1;
    for (size_t i = 0; body->result && i < count; i++) {
        rx_text_add(out, "  out  ");
        print_type(out, function->output_count ? function->output_names[i] : NULL,
                   count > 1 ? body->result->type->fields[i] : body->result->type);
        rx_text_add(out, "\n");
    }
}
