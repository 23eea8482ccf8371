/* A request's query options and headers, packed for the way to a worker: for each, a byte for its
 * kind, then its name and its value as terminated strings. */
#ifndef RELAXD_FIELDS_H
#define RELAXD_FIELDS_H

#include "common/payload.h"
#include "relax/relax.h"

typedef enum field_kind { FIELD_OPTION = 'o', FIELD_HEADER = 'h' } field_kind;

typedef struct field {
    field_kind kind;
    const char *name;
    const char *value;
} field;

bool fields_add(payload *packed, field item);
/* Takes the first field off `rest`; false when none is left. */
bool fields_next(rx_bytes *rest, field *out);
/* The value of the first header of that name, in any case, or NULL. */
const char *fields_header(rx_bytes packed, const char *name);

#endif
