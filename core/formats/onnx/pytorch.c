#include "formats/onnx/pytorch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "formats/onnx/fields.h"

#define LONGEST_QUOTED_LINE 200
/* torch.export records this minimum for every symbol, and still takes 0 and 1. */
#define TRACED_MINIMUM 2
#define MOST_RANGES 256

/* NULL if the message has no entry of that key among its fields `number`. */
static const char *metadata(rx_arena *arena, onnx_wire message, uint32_t number, const char *key) {
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        onnx_wire entry = field.number == number ? rx_onnx_field_bytes(&field) : (onnx_wire){0};
        bool is_wanted = false;
        for (onnx_field part; rx_onnx_next_field(&entry, &part);) {
            if (part.number == ENTRY_VALUE && is_wanted)
                return rx_onnx_field_string(arena, &part);
            is_wanted = part.number == ENTRY_KEY &&
                        rx_onnx_wire_size(part.content) == strlen(key) &&
                        memcmp(part.content.at, key, strlen(key)) == 0;
        }
    }
    return NULL;
}

static const char *doc_string(rx_arena *arena, onnx_wire node) {
    for (onnx_field field; rx_onnx_next_field(&node, &field);)
        if (field.number == NODE_DOC_STRING)
            return rx_onnx_field_string(arena, &field);
    return NULL;
}

static char *with_replaced(char *text, char old, char new) {
    for (char *at = text; (at = strchr(at, old)) != NULL;)
        *at = new;
    return text;
}

/* ---- The line ---- */

/* Takes a line off the text, without its indentation. NULL at the end. */
static char *next_line(rx_arena *arena, const char **text) {
    *text += strspn(*text, " \t\r\n");
    size_t length = strcspn(*text, "\r\n");
    *text += length;
    return length ? rx_string_copy(arena, *text - length, length) : NULL;
}

/* A user's own folder may be called torch too. Generated code has a name such as <string>. */
static bool is_users_file(const char *file) {
    static const char *const of_torch[] = {"-packages/torch/",    "/torch/nn/",  "/torch/_",
                                           "/torch/fx/",          "/torch/jit/", "/torch/onnx/",
                                           "/torch/functional.py"};
    for (size_t i = 0; i < RX_COUNT_OF(of_torch); i++)
        if (strstr(file, of_torch[i]))
            return false;
    return *file && *file != '<';
}

/* Cuts `line` where `mark` and a number follow the name of a file. */
static rx_exported_from frame_before(char *line, const char *mark) {
    char *end = strstr(line, mark);
    long long number = end ? strtoll(end + strlen(mark), NULL, 10) : 0;
    if (number < 1 || number > INT32_MAX)
        return (rx_exported_from){0};
    *end = '\0';
    return (rx_exported_from){with_replaced(line, '\\', '/'), (size_t)number};
}

/* Python's form, with the innermost last: `File "x.py", line 3, in f`, then that line's text. */
static rx_exported_from frame_of_traceback(rx_arena *arena, const char *trace) {
    static const char opening[] = "File \"";
    rx_exported_from found = {0};
    bool awaits_text = false;
    for (char *line; (line = next_line(arena, &trace)) != NULL;) {
        if (strncmp(line, opening, strlen(opening)) != 0) {
            found.text = awaits_text && strlen(line) <= LONGEST_QUOTED_LINE ? line : found.text;
            awaits_text = false;
            continue;
        }
        rx_exported_from frame = frame_before(line + strlen(opening), "\", line ");
        awaits_text = frame.file && is_users_file(frame.file);
        found = awaits_text ? frame : found;
    }
    return found;
}

/* The older exporter's form, with the innermost first: `x.py(3): f`. */
static rx_exported_from frame_of_doc_string(rx_arena *arena, const char *trace) {
    for (char *line; (line = next_line(arena, &trace)) != NULL;) {
        rx_exported_from frame = frame_before(line, ".py(");
        frame.file = frame.file ? rx_format(arena, "%s.py", frame.file) : NULL;
        if (frame.file && is_users_file(frame.file))
            return frame;
    }
    return (rx_exported_from){0};
}

/* ---- The module ---- */

/* ['', 'encoder', 'encoder.0', 'relu'] ends with the node's own name. */
static const char *module_of_scopes(rx_arena *arena, const char *scopes) {
    const char *own = NULL, *module = NULL;
    for (const char *start = scopes, *end; (start = strchr(start, '\'')) != NULL; start = end + 1) {
        end = strchr(++start, '\'');
        if (!end)
            break;
        module = own;
        own = rx_string_copy(arena, start, (size_t)(end - start));
    }
    return module && *module ? module : NULL;
}

/* The older exporter names a node `/encoder/layers.0/Relu`. Within a Sequential it repeats the
 * parent's name, as in `/stem/stem.0/Conv`. */
static const char *module_of_name(rx_arena *arena, const char *name) {
    rx_text path = {.arena = arena};
    const char *parent = "";
    size_t parent_length = 0;
    for (const char *part = name + 1, *end; (end = strchr(part, '/')) != NULL; part = end + 1) {
        bool repeats = parent_length > 0 && strncmp(part, parent, parent_length) == 0 &&
                       part[parent_length] == '.';
        const char *own = repeats ? part + parent_length + 1 : part;
        rx_text_printf(&path, "%s%.*s", path.length ? "." : "", (int)(end - own), own);
        parent = part;
        parent_length = (size_t)(end - part);
    }
    return path.length ? rx_text_string(&path) : NULL;
}

typedef struct node_reading {
    rx_arena *arena;
    const onnx_node *node;
    rx_exported_from found;
} node_reading;

static void read_node(void *argument) {
    node_reading *work = argument;
    rx_arena *arena = work->arena;
    onnx_wire message = work->node->message;
    const char *trace = metadata(arena, message, NODE_METADATA, "pkg.torch.onnx.stack_trace");
    const char *scopes = metadata(arena, message, NODE_METADATA, "pkg.torch.onnx.name_scopes");
    const char *doc = trace ? NULL : doc_string(arena, message);
    if (trace || doc)
        work->found = trace ? frame_of_traceback(arena, trace) : frame_of_doc_string(arena, doc);
    if (scopes)
        work->found.module = module_of_scopes(arena, scopes);
    else if (*work->node->name == '/')
        work->found.module = module_of_name(arena, work->node->name);
}

rx_exported_from rx_onnx_exported_from(rx_arena *arena, const onnx_node *node) {
    node_reading work = {arena, node};
    if (node)
        rx_try(read_node, &work);
    return work.found;
}

/* ---- Ranges ---- */

typedef struct recorded_range {
    const char *key;
    int64_t low, high;
} recorded_range;

typedef struct range_reading {
    onnx_importer *importer;
    const onnx_graph *graph;
    RX_VECTOR(recorded_range) records;
} range_reading;

/* `{s7: VR[0, 512], s2: VR[2, int_oo], u0: VR[0, int_oo]}`, in which a `u` is of no input. */
static void read_records(range_reading *work, const char *text) {
    static const char mark[] = ": VR[";
    rx_arena *arena = work->importer->b->arena;
    for (const char *end; (end = strstr(text, mark)) != NULL; text = end + strcspn(end, "]")) {
        text += strspn(text, "{], ");
        const char *low = end + strlen(mark), *high = low + strcspn(low, ",]");
        high += strspn(high, ", ");
        recorded_range record = {
            rx_string_copy(arena, text, (size_t)(end - text)), strtoll(low, NULL, 10),
            isdigit((unsigned char)*high) ? strtoll(high, NULL, 10) : INT64_MAX};
        if (*record.key != 'u' && work->records.count < MOST_RANGES)
            RX_PUSH(arena, &work->records, record);
    }
}

/* A named dimension of the inputs, and how many named axes come before its first. */
typedef struct named_dimension {
    const char *name;
    size_t axes_before;
} named_dimension;

typedef RX_VECTOR(named_dimension) named_dimensions;

static named_dimensions list_dimensions(rx_arena *arena, const onnx_graph *graph) {
    named_dimensions all = {0};
    rx_table seen = {0};
    size_t axes = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        for (size_t axis = 0; axis < graph->inputs.items[i].rank; axis++) {
            const char *name = graph->inputs.items[i].shape[axis].name;
            if (*name && !rx_table_get(&seen, name))
                RX_PUSH(arena, &all, (named_dimension){name, axes});
            rx_table_set(&seen, arena, name, name);
            axes += *name != '\0';
        }
    }
    return all;
}

/* The exporter renames dimensions and not their records, which are in the order of the axes. Where
 * it gave two records one name, a dimension has several candidates, and gets the widest range. */
static rx_declared_range range_of(const range_reading *work, const named_dimensions *all,
                                  size_t index) {
    const named_dimension *own = &all->items[index];
    size_t last = index + (work->records.count - all->count);
    rx_declared_range range = {NULL, INT64_MAX, 0};
    for (size_t i = 0; i < work->records.count; i++) {
        const recorded_range *record = &work->records.items[i];
        if (strcmp(record->key, own->name) == 0)
            return (rx_declared_range){NULL, record->low, record->high};
        if (i >= index && i <= last && i <= own->axes_before)
            range = (rx_declared_range){NULL, rx_lesser(range.low, record->low),
                                        rx_greater(range.high, record->high)};
    }
    return range;
}

static void take_ranges(void *argument) {
    range_reading *work = argument;
    rx_builder *b = work->importer->b;
    const char *text = metadata(b->arena, work->graph->message, GRAPH_METADATA,
                                "pkg.torch.export.ExportedProgram.range_constraints");
    if (!text)
        return;
    read_records(work, text);
    named_dimensions all = list_dimensions(b->arena, work->graph);
    for (size_t i = 0; all.count <= work->records.count && i < all.count; i++) {
        rx_declared_range range = range_of(work, &all, i);
        range.symbol = rx_table_get(&work->importer->dimensions, all.items[i].name);
        range.low = range.low > TRACED_MINIMUM ? range.low : 0;
        range.high = range.high < INT64_MAX - 1 ? range.high : INT64_MAX;
        bool is_bounded = range.low > 0 || range.high < INT64_MAX;
        if (is_bounded && range.low <= range.high && range.symbol &&
            range.symbol->kind == RX_DIM_SYMBOL)
            RX_PUSH(b->arena, &b->function->ranges, range);
    }
}

void rx_onnx_take_ranges(onnx_importer *importer, const onnx_graph *graph) {
    rx_try(take_ranges, &(range_reading){importer, graph});
}
