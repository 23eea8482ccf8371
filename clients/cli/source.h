/* The line of Python that a model's node was exported from. */
#ifndef RELAXCTL_SOURCE_H
#define RELAXCTL_SOURCE_H

#include "support.h"

/* Makes the file of a diagnostic's `source` relative, if it lies below the working folder. */
void find_source_here(cJSON *diagnostic);

typedef struct file_place {
    const char *file;       /* empty where there is none */
    long long line, column; /* or 0 */
} file_place;

/* Where a report points: at the source if there is one, and otherwise into the model. */
file_place place_of(const cJSON *diagnostic);
/* "net.py:12", or as much of "model.relax:3:7" as is known. */
const char *place_text(file_place place);

#endif
