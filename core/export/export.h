/* A compiled function as an archive of C source. docs/export.md says what is in it, and library/ is
 * what runs it. */
#ifndef RX_EXPORT_EXPORT_H
#define RX_EXPORT_EXPORT_H

#include "compile/program.h"
#include "library/saved.h"

typedef RX_VECTOR(const char *) rx_strings;

/* A member of a struct in the header: a port, or a symbol. */
typedef struct rx_member {
    const char *name, *identifier;
    const rx_type *type;  /* of a port */
    const rx_dim *symbol; /* of a symbol */
    bool is_carried;
} rx_member;

typedef RX_VECTOR(rx_member) rx_members;

typedef struct rx_export {
    /* The caller's. */
    rx_arena *arena;
    rx_diagnostics *diagnostics;
    rx_cpu *cpu;
    rx_deadline deadline;
    const rx_function *entry;
    const rx_program *program;
    const char *name;                 /* see rx_is_library_name */
    RX_VECTOR(rx_saved_state) states; /* with the index of a parameter as each `input` */

    /* survey.c */
    RX_VECTOR(const rx_function_plan *) functions;
    RX_VECTOR(const rx_primitive *) primitives;
    rx_members externals;
    rx_saved_site *sites;
    bool is_sharded, is_random, prints;

    /* signature.c */
    rx_members inputs, outputs, symbols;
    rx_table given;                 /* those symbols, by address */
    RX_VECTOR(rx_check) conditions; /* on those symbols alone, which every run checks */

    /* bound.c */
    rx_memory_bound bound;
    const char *why_unbounded;

    /* image.c */
    rx_file_layout layout;
    RX_VECTOR(rx_bytes) file; /* in pieces */
} rx_export;

/* Does all but write. What cannot be exported is reported, and then thrown. */
void rx_prepare_export(rx_export *e);
void rx_write_archive(const rx_export *e, rx_text *out);
/* Only the C header, for a person to read. */
void rx_write_header(const rx_export *e, rx_text *out);

/* ---- Its steps, in order ---- */

void rx_survey_plan(rx_export *e);
void rx_find_signature(rx_export *e);
void rx_bound_memory(rx_export *e);
void rx_save_model(rx_export *e);

/* Whether the caller of the library gives all the symbols of `dim`. */
bool rx_is_given(const rx_export *e, const rx_dim *dim);
/* Whether the symbols give an input its value, so that it needs no member of its own. */
static inline bool rx_is_implied(const rx_type *type) {
    return type->kind == RX_TYPE_SHAPE || (type->kind == RX_TYPE_PRIM && type->values);
}

/* A port as a tensor. Its type and its extents are lowered, and not yet saved. */
rx_port rx_port_of(const rx_export *e, const rx_member *member);

/* ---- names.c: text from a model, made harmless ---- */

bool rx_is_library_name(const char *name);
/* A lower-case identifier like `name`, which is no keyword or usual macro and is not yet `taken`.
 */
const char *rx_identifier_for(rx_arena *arena, rx_table *taken, const char *name);
/* One line of ASCII that can neither end a C comment nor a block of code in Markdown. */
const char *rx_as_comment(rx_arena *arena, const char *text);
const char *rx_as_string_literal(rx_arena *arena, const char *text);

/* ---- sources.c: the files that the build embedded ---- */

/* NULL if there is none at that path. */
const char *rx_embedded_file(const char *path);
/* The paths of the runtime's files that the export needs, sorted. */
rx_strings rx_needed_files(const rx_export *e);

/* ---- template.c ---- */

/* Fills templates/NAME.in. */
const char *rx_fill_template(const rx_export *e, const rx_table *fields, const char *name);
/* fields.c: the text for each @KEY@ of the templates. */
rx_table rx_template_fields(const rx_export *e, const rx_strings *files);

#endif
