/* The names that a file gives its dimensions, and what they stand for. */
#include <ctype.h>

#include "formats/onnx/import.h"

void rx_onnx_bind_dimension(onnx_importer *importer, const char *name, const rx_dim *dim) {
    rx_table_set(&importer->dimensions, importer->b->arena, name, dim);
}

typedef struct parse_job {
    onnx_importer *importer;
    const char *text;
    const rx_dim *result;
} parse_job;

static const rx_dim *resolve_bound(void *argument, const char *name) {
    const rx_dim *dim = rx_table_get(&((onnx_importer *)argument)->dimensions, name);
    if (!dim)
        rx_throw(RX_CODE_INVALID_DIMENSION, "no input has the dimension `%s`", name);
    return dim;
}

static void parse_dimension(void *argument) {
    parse_job *job = argument;
    job->result = rx_dim_parse(job->importer->b->dims, job->text, resolve_bound, job->importer);
}

/* What a name such as `past + 1` stands for, or NULL unless the inputs bind all its symbols. */
static const rx_dim *known_dimension(onnx_importer *importer, const char *name) {
    const rx_dim *dim = rx_table_get(&importer->dimensions, name);
    if (dim || !*name || rx_is_symbol_name(name))
        return dim;
    parse_job job = {importer, name};
    return rx_try(parse_dimension, &job) ? job.result : NULL;
}

static bool fits_name(char character) {
    return character == '_' || (isascii(character) && isalnum(character));
}

/* Names that differ stay different symbols, even where they differ only in what is replaced. */
const rx_dim *rx_onnx_new_symbol(onnx_importer *importer, const char *name) {
    rx_arena *arena = importer->b->arena;
    rx_text text = {.arena = arena};
    for (const char *at = name; *at; at++) {
        if (fits_name(*at))
            rx_text_append(&text, at, 1);
        else if (at == name || fits_name(at[-1]))
            rx_text_add(&text, "_");
    }
    const char *base = rx_text_string(&text);
    if (!rx_is_symbol_name(base))
        base = rx_format(arena, "dim_%s", base);
    const char *spelling = base;
    while (rx_table_get(&importer->dimensions, spelling))
        spelling = rx_format(arena, "%s_%zu", base, ++importer->renamed + 1);
    const rx_dim *symbol = rx_symbol(importer->b, spelling, 0);
    rx_onnx_bind_dimension(importer, spelling, symbol);
    return symbol;
}

/* Python's exporters write "None" for an extent that they do not know. */
bool rx_onnx_is_dimension_name(const char *name) {
    return *name && strcmp(name, "?") != 0 && strcmp(name, "None") != 0;
}

/* NULL leaves the dimension open. Only an input may bring a `new_symbol`. */
static const rx_dim *declared_dim(onnx_importer *importer, onnx_dimension declared,
                                  bool new_symbol) {
    if (declared.value >= 0)
        return rx_int(importer->b, declared.value);
    if (!rx_onnx_is_dimension_name(declared.name))
        return NULL;
    const rx_dim *dim = known_dimension(importer, declared.name);
    if (dim)
        return rx_dim_is_int(dim) && dim->value < 0 ? NULL : dim;
    if (!new_symbol)
        return NULL;
    dim = rx_onnx_new_symbol(importer, declared.name);
    rx_onnx_bind_dimension(importer, declared.name, dim);
    return dim;
}

rx_type *rx_onnx_tensor_pattern(onnx_importer *importer, const onnx_value_info *info,
                                rx_dtype dtype, bool new_symbols) {
    int rank = info->has_shape ? (int)info->rank : RX_UNKNOWN_RANK;
    rx_type *type = rx_tensor_type(importer->b->arena, dtype, rank, NULL);
    for (int axis = 0; axis < rank; axis++)
        type->shape[axis] = declared_dim(importer, info->shape[axis], new_symbols);
    return type;
}
