/* Checking a model under the conditions that suit it. */
#ifndef RELAXCTL_ASSUMPTIONS_H
#define RELAXCTL_ASSUMPTIONS_H

#include "request.h"

/* Those of the envelope, then those of the flags. */
cJSON *given_assumptions(const session *self);

/* As examine_model, but leaves out each condition that names a symbol which the model lacks. Those
 * go into the entry's `not_applied`, and the others into `applied`. */
outcome examine_with_own_conditions(const session *self, const char *operand, cJSON *applied,
                                    cJSON *out_entry);
/* Fails an entry for each condition that no model could take. Returns whether there was one. */
bool report_stray_conditions(cJSON *entries, cJSON *applied);

/* What a saved interface assumes beyond the default, in the symbols of a newer one. */
const cJSON *saved_assumptions(const session *self, const cJSON *saved, const cJSON *newer);

#endif
