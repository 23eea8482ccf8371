#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "tensor/strings.h"

/* A tensor with more elements than this shows only the ends of each axis. */
#define MOST_ELEMENTS 200
#define EDGE_ITEMS 3
#define ITEMS_PER_LINE 10
#define LONGEST_STRING 200

typedef struct tensor_printer {
    rx_text *out;
    int64_t edges[RX_MAX_RANK]; /* the items that are shown at each end of an axis */
    int width;
    bool aligned;
} tensor_printer;

static const char *quoted(rx_arena *arena, rx_bytes string) {
    rx_text text = {.arena = arena};
    bool is_cut = string.size > LONGEST_STRING;
    rx_json_put_chars(&text, string.data, is_cut ? LONGEST_STRING : string.size);
    rx_text_add(&text, is_cut ? "..." : "");
    return rx_safe_string(arena, rx_text_string(&text));
}

static const char *element_string(rx_arena *arena, rx_dtype dtype, const void *element) {
    if (dtype == RX_DTYPE_STRING)
        return quoted(arena, rx_string_at(element));
    if (dtype == RX_BOOL)
        return rx_load_int(dtype, element) ? "true" : "false";
    if (dtype == RX_UINT64)
        return rx_format(arena, "%" PRIu64, (uint64_t)rx_load_int(dtype, element));
    if (!rx_dtype_is(dtype, RX_FLOATS))
        return rx_format(arena, "%" PRId64, rx_load_int(dtype, element));
    double value = rx_load_double(dtype, element);
    return isfinite(value) ? rx_format(arena, "%.6g", value) : rx_non_finite_name(value);
}

/* Also widens the columns to what it prints. */
static void print_axis(tensor_printer *printer, const rx_tensor *tensor, int axis) {
    rx_text *out = printer->out;
    if (axis == tensor->rank) {
        const char *text = element_string(out->arena, tensor->dtype, tensor->data);
        printer->width = (int)strlen(text) > printer->width ? (int)strlen(text) : printer->width;
        rx_text_printf(out, "%*s", printer->aligned ? printer->width : 0, text);
        return;
    }
    int64_t extent = tensor->shape[axis], edge = printer->edges[axis];
    rx_text_add(out, "[");
    for (int64_t i = 0, shown = 0; i < extent; i++, shown++) {
        if (i > 0 && (axis + 1 < tensor->rank || shown % ITEMS_PER_LINE == 0))
            rx_text_printf(out, ",\n%*s", axis + 3, "");
        else if (i > 0)
            rx_text_add(out, ", ");
        if (i == (edge ? edge : 1) && extent > 2 * edge) {
            rx_text_add(out, "...");
            i = extent - edge - 1;
            continue;
        }
        rx_tensor row = rx_tensor_slice(tensor, axis, i, 1, 1);
        print_axis(printer, &row, axis + 1);
    }
    rx_text_add(out, "]");
}

/* From the innermost axis out, each shows fewer items once the screen is full. */
static void choose_edges(tensor_printer *printer, const rx_tensor *tensor) {
    bool whole = rx_tensor_count(tensor) <= MOST_ELEMENTS;
    int64_t shown = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        int64_t extent = tensor->shape[axis], fitting = MOST_ELEMENTS / shown / 2;
        int64_t edge = whole ? extent : fitting >= EDGE_ITEMS ? EDGE_ITEMS : fitting > 0;
        printer->edges[axis] = edge;
        shown *= extent < 2 * edge ? extent : edge ? 2 * edge : 1;
    }
}

static void print_tensor(rx_text *out, const rx_tensor *tensor) {
    if (rx_tensor_count(tensor) == 0)
        return;
    rx_text rehearsal = {.arena = out->arena};
    tensor_printer printer = {&rehearsal};
    choose_edges(&printer, tensor);
    print_axis(&printer, tensor, 0);
    bool one_line = !memchr(rehearsal.data, '\n', rehearsal.length);
    rx_text_add(out, one_line ? " = " : " =\n  ");
    printer.out = out;
    printer.aligned = !one_line;
    print_axis(&printer, tensor, 0);
}

void rx_print_contents(rx_text *out, const rx_value *value) {
    const rx_tensor *tensor = &value->tensor;
    if (value->kind == RX_VALUE_TUPLE) {
        rx_text_add(out, "(");
        for (size_t i = 0; i < value->field_count; i++) {
            rx_text_add(out, i ? ", " : "");
            rx_print_contents(out, value->fields[i]);
        }
        rx_text_add(out, ")");
    } else if (value->kind == RX_VALUE_SHAPE) {
        rx_text_add(out, rx_ints_string(out->arena, tensor->shape, (size_t)tensor->rank));
    } else if (value->kind == RX_VALUE_STRING) {
        rx_text_add(out, value->string);
    } else if ((value->kind == RX_VALUE_TENSOR || value->kind == RX_VALUE_PRIM) &&
               rx_tensor_count(tensor) > 0) {
        tensor_printer printer = {out};
        choose_edges(&printer, tensor);
        print_axis(&printer, tensor, 0);
    } else {
        rx_text_add(out, rx_value_string(out->arena, value));
    }
}

void rx_print_value(rx_text *out, const char *label, const rx_value *value,
                    const char *const *names) {
    rx_arena *arena = out->arena;
    if (value->kind == RX_VALUE_TUPLE && value->field_count > 0) {
        for (size_t i = 0; i < value->field_count; i++)
            rx_print_value(out, names ? names[i] : rx_format(arena, "%s[%zu]", label, i),
                           value->fields[i], NULL);
        return;
    }
    rx_text_printf(out, "%s: %s", rx_safe_string(arena, label),
                   rx_safe_string(arena, rx_value_string(arena, value)));
    if (value->kind == RX_VALUE_TENSOR || value->kind == RX_VALUE_PRIM)
        print_tensor(out, &value->tensor);
    rx_text_add(out, "\n");
}
