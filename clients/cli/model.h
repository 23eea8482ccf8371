/* Requests about a model that the command line names. */
#ifndef RELAXCTL_MODEL_H
#define RELAXCTL_MODEL_H

#include "request.h"

/* The NAME of `model:NAME`, or NULL for a file. */
const char *stored_name(const char *operand);
/* The ID of state:ID, or NULL. */
const char *state_named_by(const char *operand);

/* Adds the model, and all that the flags say of it. Inference gets no large weights. */
void add_model(const session *self, request *out, const char *operand);

/* Checks a model, and fills `out_entry` with its `file`, its `status`, its `diagnostics`, each with
 * a `file` too, and, as far as they could be inferred, its `interface`, `suggested` and `baked_in`.
 */
outcome examine_model(const session *self, const char *operand, cJSON *out_entry);
void clear_entry(cJSON *entry);
/* Makes an entry's status "passed", "failed" or "unchecked". */
void set_status(cJSON *entry, outcome result);

#endif
