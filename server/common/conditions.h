/* If-Match and If-None-Match, as RFC 9110 has them in section 13. */
#ifndef RELAXD_CONDITIONS_H
#define RELAXD_CONDITIONS_H

#include <stdbool.h>

#include "relax/relax.h"

typedef enum condition_outcome {
    CONDITIONS_HOLD,
    IF_MATCH_FAILS,
    IF_NONE_MATCH_FAILS
} condition_outcome;

/* `fields` are a request's, as in fields.h. */
bool has_conditions(rx_bytes fields);
/* `tag` is the target's strong entity tag without its quotes: "" if it has none, and NULL if the
 * target does not exist. */
condition_outcome judge_conditions(rx_bytes fields, const char *tag);
/* The header that failed. */
const char *condition_header(condition_outcome outcome);

#endif
