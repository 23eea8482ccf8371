/* What callers of a model rely on: {"format", "version", "inputs", "outputs", "assumed",
 * "requires", "cost"}. Inputs and outputs have a `name` and a `struct_info`, and the two lists of
 * conditions hold strings. */
#ifndef RELAXCTL_INTERFACE_H
#define RELAXCTL_INTERFACE_H

#include "request.h"

/* Of the function `name` in a reply of /v1/infer. NULL unless its result could be inferred. */
cJSON *interface_of(const cJSON *reply, const char *name);
/* NULL if the content is no saved interface. One that is damaged, or too new, ends the program. */
cJSON *read_interface(const char *path, rx_bytes content);

/* The item of inputs or outputs that has this name, or NULL. */
const cJSON *find_named(const cJSON *list, const char *name, int *out_position);
/* The array of a tensor's or a shape's dimensions, or NULL. */
const cJSON *dims_of(const cJSON *type);
/* Of a number or a string. */
const char *dim_text(const cJSON *dim);
/* "float32[n, 4]" */
const char *type_text(const cJSON *type);

typedef struct comparison {
    cJSON *breaks;  /* diagnostics: how a call that `old` allows can go wrong with `new` */
    cJSON *renamed; /* for symbols of `new`, the symbol of `old` that stands in the same place */
    outcome result;
} comparison;

comparison compare_interfaces(const session *self, const cJSON *old, const cJSON *new);

#endif
