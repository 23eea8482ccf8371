/* Inside the printer, which works from the module's JSON as the printed program does. */
#ifndef RX_FORMATS_TVMSCRIPT_PRINTER_H
#define RX_FORMATS_TVMSCRIPT_PRINTER_H

#include "base/text.h"
#include "formats/json/json.h"
#include "syntax/syntax.h"
#include "tensor/tensor.h"

/* The parameters of a loop-level function that call_tir makes new tensors for. */
typedef struct rx_outputs {
    size_t first, count;
} rx_outputs;

/* A scalar or a buffer of a loop-level function. */
typedef struct rx_printed_variable {
    const char *name;
    rx_dtype dtype;
    bool is_cell; /* a scalar that is set, and so lives in a buffer of one element */
} rx_printed_variable;

typedef struct rx_printer {
    rx_text *out;
    rx_arena *arena;
    rx_json_reader reader;
    const rx_json *functions;
    rx_table global_names, loop_functions, outputs; /* by the name of a function */
    rx_table extensions; /* what has been printed that TVM does not have */
    RX_VECTOR(const char *) meshes, devices;
    int indent;

    /* These start afresh with each function. */
    rx_table taken;
    rx_table variables, symbols; /* Python's names, by ours */
    RX_VECTOR(const char *) undeclared;
    bool in_signature; /* where a dimension goes in quotes */
    bool in_dimension; /* where a number needs no dtype */
    rx_table loop_variables, dtypes;
} rx_printer;

_Noreturn void rx_cannot_print(const char *what);
/* Notes that the script uses something that only relaxd reads. */
void rx_note_extension(rx_printer *p, const char *name);

void rx_emit_text(rx_printer *p, const char *text);
/* Starts a line. */
void rx_emit_line(rx_printer *p, const char *text);
void rx_emit_string(rx_printer *p, const char *string);
/* A number, or the name of one that is not finite. */
void rx_emit_real(rx_printer *p, double value);
/* What is printed between these two is returned, and does not go to the output. */
rx_text *rx_divert(rx_printer *p);
const char *rx_end_diversion(rx_printer *p, rx_text *outer);

/* One that Python allows, and that `taken` does not have yet. */
const char *rx_python_name(rx_printer *p, rx_table *taken, const char *hint);
const char *rx_variable_name(rx_printer *p, const char *name);
const char *rx_symbol_name(rx_printer *p, const char *name);

/* A string, a number or a bool. */
const rx_syntax *rx_printed_syntax(rx_printer *p, const rx_json *json);
void rx_emit_dim(rx_printer *p, const rx_json *dim);
/* As a tuple. */
void rx_emit_dims(rx_printer *p, const rx_json *dims);
/* A literal takes the dtype `wanted`, or its own if that is unknown. */
void rx_emit_scalar(rx_printer *p, const rx_syntax *tree, rx_dtype wanted);
rx_dtype rx_scalar_dtype(rx_printer *p, const rx_syntax *tree);

void rx_emit_type(rx_printer *p, const rx_json *type);
void rx_emit_attribute(rx_printer *p, const char *name, const rx_json *value);
void rx_emit_constant(rx_printer *p, const rx_json *json);
/* Of all the parameters, so that a prim is known as a symbol in the types before its own. */
void rx_name_params(rx_printer *p, const rx_json *params);
void rx_emit_declarations(rx_printer *p);

void rx_emit_relax_function(rx_printer *p, const rx_json *function);
void rx_emit_prim_func(rx_printer *p, const rx_json *function);

static inline const char *rx_member_string(const rx_json *object, const char *key) {
    return rx_json_string(rx_json_get(object, key));
}

#endif
