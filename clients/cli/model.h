/* Requests about a model that the command line names. */
#ifndef RELAXCTL_MODEL_H
#define RELAXCTL_MODEL_H

#include "request.h"

/* Adds the model, and all that the flags say of it. Inference gets no large weights. */
void add_model(const session *self, request *out, const char *operand);

/* Checks a model, and fills `out_entry` with its `file`, its `status`, its `diagnostics`, each with
 * a `file` too, and its `interface` if that could be inferred. */
outcome examine_model(const session *self, const char *operand, cJSON *out_entry);
/* Makes an entry's status "passed", "failed" or "unchecked". */
void set_status(cJSON *entry, outcome result);

#endif
