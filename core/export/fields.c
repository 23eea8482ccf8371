/* The text that makes the templates a model's own. A field of several lines has no last newline. */
#include <inttypes.h>
#include <string.h>

#include "dim/prover/prove.h"
#include "export/export.h"

#define MOST_SHOWN_CONDITIONS 100

typedef struct writer {
    const rx_export *e;
    rx_arena *arena;
    rx_table texts; /* of rx_text, by key */
} writer;

static rx_text *text_of(writer *w, const char *key) {
    rx_text *text = rx_table_get(&w->texts, key);
    if (!text) {
        text = RX_COPY_ARRAY(w->arena, rx_text, &(rx_text){.arena = w->arena}, 1);
        rx_table_set(&w->texts, w->arena, key, text);
    }
    return text;
}

RX_PRINTF(3, 4) static void add_line(writer *w, const char *key, const char *format, ...) {
    rx_text *text = text_of(w, key);
    va_list arguments;
    va_start(arguments, format);
    const char *line = rx_vformat(w->arena, format, arguments);
    va_end(arguments);
    rx_text_printf(text, "%s%s", text->length ? "\n" : "", line);
}

static void set_flag(writer *w, const char *key, bool is_set) {
    rx_text_add(text_of(w, key), is_set ? "yes" : "");
}

static const char *c_type_of(rx_arena *arena, rx_dtype dtype) {
    if (dtype == RX_FLOAT32 || dtype == RX_FLOAT64)
        return dtype == RX_FLOAT32 ? "float" : "double";
    if (rx_dtype_executes(dtype) && rx_dtype_is(dtype, RX_INTEGERS))
        return rx_format(arena, "%s_t", rx_dtype_name(dtype));
    return dtype == RX_BOOL ? "bool" : rx_dtype_is_half(dtype) ? "uint16_t" : "uint8_t";
}

static const char *described(const writer *w, const rx_member *port) {
    return rx_format(w->arena, "%s: %s", rx_as_comment(w->arena, port->name),
                     rx_as_comment(w->arena, rx_type_string(w->arena, port->type)));
}

/* Small sizes that meet the conditions, and are not 0 if they need not be. */
static int64_t *example_symbols(const rx_export *e) {
    int64_t *values = RX_NEW_ARRAY(e->arena, int64_t, e->program->plan.symbol_count);
    rx_dim_list wanted = {0};
    for (size_t i = 0; i < e->conditions.count; i++)
        RX_PUSH(e->arena, &wanted, e->conditions.items[i].condition);
    for (size_t i = 0; i < e->symbols.count; i++) {
        RX_PUSH(e->arena, &wanted, rx_cond_at_least(e->symbols.items[i].symbol, 1));
        values[e->symbols.items[i].symbol->value] = 1;
    }
    rx_budget budget = {RX_MAX_MODULE_PROOF_STEPS};
    rx_example found;
    if (e->symbols.count &&
        (rx_find_example(e->arena, (rx_conds){wanted.items, wanted.count}, &budget, &found) ||
         rx_find_example(e->arena, (rx_conds){wanted.items, e->conditions.count}, &budget, &found)))
        for (size_t i = 0; i < found.symbols.count; i++)
            values[found.symbols.items[i]->value] = found.values[i];
    return values;
}

static int64_t example_count(const rx_type *type, const int64_t *symbols) {
    int64_t count = 1, extent;
    for (int axis = 0; axis < type->rank; axis++)
        if (!rx_dim_try_evaluate(type->shape[axis], symbols, &extent) || extent < 1 ||
            __builtin_mul_overflow(count, extent, &count))
            return 1;
    return count;
}

static void add_symbols(writer *w, const int64_t *example) {
    for (size_t i = 0; i < w->e->symbols.count; i++) {
        const rx_member *symbol = &w->e->symbols.items[i];
        const char *own = symbol->identifier;
        const char *note =
            strcmp(own, symbol->name)
                ? rx_format(w->arena, " /* %s */", rx_as_comment(w->arena, symbol->name))
                : "";
        add_line(w, "symbol_members", "    int64_t %s;%s", own, note);
        add_line(w, "symbol_values", "        inputs->%s,", own);
        add_line(w, "example_inputs", "    inputs.%s = %" PRId64 ";", own,
                 example[symbol->symbol->value]);
    }
}

static void add_inputs(writer *w, const int64_t *example) {
    for (size_t i = 0; i < w->e->inputs.count; i++) {
        const rx_member *input = &w->e->inputs.items[i];
        const char *own = input->identifier, *carried = input->is_carried ? ", carried" : "";
        add_line(w, "signature", "input   %s%s", described(w, input), carried);
        add_line(w, "input_values", "        %s%s,", own ? "inputs->" : "NULL", own ? own : "");
        if (!own)
            continue;
        const char *type = c_type_of(w->arena, input->type->dtype);
        add_line(w, "input_members", "    const %s *%s; /* %s%s */", type, own, described(w, input),
                 carried);
        if (input->is_carried)
            continue;
        add_line(w, "example_inputs", "    inputs.%s = calloc(%" PRId64 ", sizeof(%s));", own,
                 example_count(input->type, example), type);
        add_line(w, "example_cleanup", "    free((void *)inputs.%s);", own);
    }
}

static void add_outputs(writer *w) {
    for (size_t i = 0; i < w->e->outputs.count; i++) {
        const rx_member *output = &w->e->outputs.items[i];
        rx_port port = rx_port_of(w->e, output);
        const char *own = output->identifier, *type = c_type_of(w->arena, port.dtype);
        add_line(w, "signature", "output  %s", described(w, output));
        add_line(w, "output_members", "    struct { /* %s */\n        const %s *data;",
                 described(w, output), type);
        if (port.rank)
            add_line(w, "output_members", "        int64_t shape[%d];", port.rank);
        add_line(w, "output_members",
                 "        size_t count;\n        %s *buffer;\n        size_t capacity;\n    } %s;",
                 type, own);
        add_line(
            w, "outlets",
            "        {outputs->%s.buffer, outputs->%s.capacity, %s, &outputs->%s.count, NULL},",
            own, own, port.rank ? rx_format(w->arena, "outputs->%s.shape", own) : "NULL", own);
        add_line(w, "output_pointers", "    outputs->%s.data = outlets[%zu].data;", own, i);
        add_line(w, "example_outputs",
                 "        printf(\"%s has %%zu elements\\n\", outputs.%s.count);", own, own);
    }
}

static void add_conditions(writer *w) {
    for (size_t i = 0; i < w->e->conditions.count && i <= MOST_SHOWN_CONDITIONS; i++) {
        const char *text =
            i < MOST_SHOWN_CONDITIONS ? rx_dim_string(w->e->conditions.items[i].condition) : "...";
        add_line(w, "conditions", " *   %s", rx_as_comment(w->arena, text));
        add_line(w, "signature", "needs   %s", rx_as_comment(w->arena, text));
    }
}

static void add_functions(writer *w) {
    const rx_export *e = w->e;
    for (size_t i = 0; i < e->primitives.count; i++) {
        add_line(w, "primitive_declarations", "extern const rx_primitive rx_primitive_%s;",
                 e->primitives.items[i]->name);
        add_line(w, "primitives", "    &rx_primitive_%s,", e->primitives.items[i]->name);
    }
    for (size_t i = 0; i < e->externals.count; i++) {
        const rx_member *external = &e->externals.items[i];
        add_line(w, "external_prototypes",
                 "/* %s */\nconst char *%s_external_%s(const relax_value *args, size_t count, "
                 "relax_value *result, void *user);",
                 rx_as_comment(w->arena, external->name), e->name, external->identifier);
        add_line(w, "externals", "    {%s, %s_external_%s},",
                 rx_as_string_literal(w->arena, external->name), e->name, external->identifier);
    }
    add_line(w, "external_types", "%s", rx_embedded_file("core/library/external.h"));
}

static void add_sizes(writer *w) {
    const rx_file_layout *layout = &w->e->layout;
    const rx_memory_bound *bound = &w->e->bound;
    add_line(w, "layout",
             "{UINT64_C(0x%016" PRIx64 "), UINT64_C(0x%016" PRIx64 "), %zu, %zu, %zu, %zu}",
             layout->fingerprint, layout->plan_hash, layout->image_size, layout->link_count,
             layout->weights_start, layout->size);
    add_line(w, "bound", "{%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "}", bound->records,
             bound->states, bound->elements, bound->per_thread);
    add_line(w, "workspace", "%zu", rx_workspace_bytes(bound, 1));
    add_line(w, "per_thread", "%" PRId64, bound->per_thread);
    add_line(w, "unbounded", "%s",
             w->e->why_unbounded ? rx_as_comment(w->arena, w->e->why_unbounded) : "");
}

static void add_name(writer *w) {
    add_line(w, "name", "%s", w->e->name);
    add_line(w, "function", "%s", rx_as_comment(w->arena, w->e->entry->name));
    for (const char *at = w->e->name; *at; at++)
        rx_text_printf(text_of(w, "NAME"), "%c", *at >= 'a' ? *at - 'a' + 'A' : *at);
}

static void add_sources(writer *w, const rx_strings *files) {
    uint64_t stamp = w->e->layout.fingerprint;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        if (strcmp(strrchr(path, '.'), ".c") == 0)
            rx_text_printf(text_of(w, "sources"), " \\\n    %s", path);
        stamp = rx_hash_mix(stamp, rx_hash_string(rx_embedded_file(path)));
    }
    add_line(w, "stamp", "%016" PRIx64, stamp);
}

rx_table rx_template_fields(const rx_export *e, const rx_strings *files) {
    static const char *const may_be_empty[] = {
        "symbol_members",         "symbol_values", "example_inputs",      "example_cleanup",
        "example_outputs",        "signature",     "input_values",        "input_members",
        "output_members",         "outlets",       "output_pointers",     "conditions",
        "primitive_declarations", "primitives",    "external_prototypes", "externals"};
    writer w = {e, e->arena};
    for (size_t i = 0; i < RX_COUNT_OF(may_be_empty); i++)
        text_of(&w, may_be_empty[i]);
    const int64_t *example = example_symbols(e);
    add_name(&w);
    add_symbols(&w, example);
    add_inputs(&w, example);
    add_outputs(&w);
    add_conditions(&w);
    add_functions(&w);
    add_sizes(&w);
    add_sources(&w, files);
    set_flag(&w, "sharded", e->is_sharded);
    set_flag(&w, "random", e->is_random);
    set_flag(&w, "prints", e->prints);
    set_flag(&w, "has_user", e->prints || e->externals.count);
    set_flag(&w, "carries", e->states.count);
    rx_table fields = {0};
    for (size_t i = 0; i < w.texts.capacity; i++)
        if (w.texts.entries[i].key)
            rx_table_set(&fields, e->arena, w.texts.entries[i].key,
                         rx_text_string(w.texts.entries[i].value));
    return fields;
}
