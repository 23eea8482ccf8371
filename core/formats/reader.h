/* What the readers of all formats share.
 *
 * A reader builds a module in `arena`, borrowing the bytes that it was given. It reports every
 * independent error and returns what could still be inferred; the module is fit for passes only if
 * there was no error. Where it can make nothing of its input, it throws. */
#ifndef RX_FORMATS_READER_H
#define RX_FORMATS_READER_H

#include "ir/builder.h"

/* An ONNX file is first taken at its word, which gives the simplest shapes and the fastest plan.
 * Where a run shows that to be wrong, the file is read again with these. */
typedef struct rx_corrections {
    rx_table misnamed;   /* by rx_axis_key: axes that get a symbol of their own */
    rx_table overridden; /* by name: inputs that are given, although they have an initializer */
    bool ignores_names;  /* every named axis gets a symbol of its own */
    bool ignores_annotations;
    bool has_special_extents; /* a computed target of Reshape may hold 0 or -1 */
} rx_corrections;

static inline const char *rx_axis_key(rx_arena *arena, const char *input, int axis) {
    return rx_format(arena, "%d:%s", axis, input);
}

/* What a request adds to a model. Any function may be NULL; each gets `argument` first. */
typedef struct rx_read_options {
    const char *entry; /* the function that `param_type` and `weight` apply to */
    void *argument;
    /* A pattern that replaces the declared one of a parameter, or NULL. */
    const rx_type *(*param_type)(void *argument, rx_builder *b, const char *name);
    /* A tensor that turns the parameter, or the ONNX initializer, of that name into a constant; or
     * NULL. It lives as long as the module. */
    const rx_tensor *(*weight)(void *argument, const char *name);
    /* The uploaded file that an ONNX model names as external data. False if there is none. */
    bool (*external_data)(void *argument, const char *location, rx_bytes *out_content);
    /* Only these outputs of an ONNX graph, in this order; with a count of 0, all. */
    const char *const *outputs;
    size_t output_count;
    const rx_corrections *corrections; /* NULL unless the model is read to be run */
} rx_read_options;

#endif
