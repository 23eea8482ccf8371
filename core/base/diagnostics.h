/* What the user is told: errors, warnings and notes, each tied to a place in the request. */
#ifndef RX_BASE_DIAGNOSTICS_H
#define RX_BASE_DIAGNOSTICS_H

#include "base/arena.h"
#include "base/suggest.h"

typedef enum rx_severity { RX_ERROR, RX_WARNING, RX_NOTE } rx_severity;

/* The code that a model was exported from, as far as its file tells. Any string may be NULL. */
typedef struct rx_exported_from {
    const char *file;
    size_t line;
    const char *text;   /* of that line */
    const char *module; /* the path of a PyTorch module, such as "encoder.layers.0" */
} rx_exported_from;

typedef struct rx_location {
    const char *path;    /* a JSON Pointer into the request; never NULL */
    size_t line, column; /* from 1; 0 where the source is not text */
    const char *excerpt; /* the source line, or the part of a long one around the column */
    size_t caret;        /* the characters of `excerpt` that come before the column */
    rx_exported_from exported_from;
} rx_location;

/* A document that can say where its items are. Locations are worked out only when reported. */
typedef struct rx_source {
    /* `inside` is a relative JSON Pointer such as "/args/1", followed as far as it exists.
     * The strings of the result live in `arena`. */
    rx_location (*locate)(const struct rx_source *source, const void *item, const char *inside,
                          rx_arena *arena);
} rx_source;

/* What the user wrote that a node came from. Every node that it is rewritten to shares it.
 * Any field may be NULL. */
typedef struct rx_origin {
    const rx_source *source;
    const void *item;
    const char *function, *binding;
    const char *op;   /* as the user spelt it: a Relax operator, or an ONNX op_type */
    const char *node; /* the name of an ONNX node */
} rx_origin;

/* `origin` may be NULL. The strings live in `arena`. */
rx_exported_from rx_exported_from_of(const rx_origin *origin, rx_arena *arena);

typedef struct rx_diagnostic {
    rx_severity severity;
    rx_code code;
    const char *message, *hint;
    const char *function, *binding, *op, *node;
    rx_location location;
    bool has_rank; /* it is from one of the ranks of a run */
    int rank;
    /* What `location` is worked out from. */
    const rx_source *source;
    const void *item;
    const char *inside;
} rx_diagnostic;

/* Start one with `rx_diagnostics diagnostics = {.arena = arena}`. It copies all its strings. */
typedef struct rx_diagnostics {
    rx_arena *arena;
    RX_VECTOR(rx_diagnostic *) list;
    size_t dropped;      /* reports past RX_MAX_DIAGNOSTICS */
    rx_diagnostic spare; /* stands in for a dropped one */
    /* Locating changes a source, so other threads than its owner leave that to rx_locate. */
    bool leaves_unlocated;
} rx_diagnostics;

/* Adds an error; change `severity` of the result for anything milder. `origin` and `inside`
 * (see rx_source) may be NULL. */
rx_diagnostic *rx_report(rx_diagnostics *diagnostics, const rx_origin *origin, const char *inside,
                         rx_code code, const char *format, ...) RX_PRINTF(5, 6);
void rx_locate(rx_diagnostic *diagnostic, rx_arena *arena);
void rx_hint(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic, const char *format, ...)
    RX_PRINTF(3, 4);
/* Hints "did you mean ...?" if a name was near enough, and says whether one was. */
bool rx_hint_nearest(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic,
                     const rx_suggestion *nearest);

/* The same for the nearest key of a table of strings. Only the first few diagnostics get one, as
 * the search is slow. */
bool rx_hint_nearest_key(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic, const char *wanted,
                         const rx_table *names);

/* RX_OK without errors; otherwise the status of the gravest. */
rx_status rx_diagnostics_status(const rx_diagnostics *diagnostics);

/* Reports a caught failure at `origin`, unless it has been reported. */
void rx_report_failure(rx_diagnostics *diagnostics, const rx_origin *origin,
                       const rx_failure *failure);

/* Runs one piece of work whose failure need not stop the others, such as reading one binding.
 * Reports what it throws at `origin` and returns false. Running out of memory or time, and our own
 * faults, are thrown on. */
bool rx_attempt(rx_diagnostics *diagnostics, const rx_origin *origin, rx_action *action,
                void *argument);

#endif
