/* The layouts of a check's report: {"ok", "version", "files"}, with entries from examine_model. */
#ifndef RELAXCTL_REPORT_H
#define RELAXCTL_REPORT_H

#include "request.h"

typedef struct printer {
    FILE *out;
    bool color;
} printer;

typedef void report_writer(const printer *to, const cJSON *report);

report_writer write_text, write_sarif, write_junit, write_github;

#define RED "1;31"
#define GREEN "1;32"
#define YELLOW "1;33"
#define BLUE "1;34"

/* Escapes the text, and gives it a colour if the printer has them. */
const char *painted(const printer *to, const char *color, const char *text);
void print_diagnostic(const printer *to, const cJSON *diagnostic);
/* To standard error. */
void print_diagnostics(const session *self, const cJSON *diagnostics);

/* "in `y` of `main`", or "". */
const char *place_in_model(const cJSON *diagnostic);
/* The message, with its place in the model and its hint, in one line. */
const char *full_message(const cJSON *diagnostic);
/* Whether a suggested condition is about a symbol in the entry's `baked_in`. */
bool is_baked_in(const cJSON *entry, const char *condition);
int count_status(const cJSON *report, const char *status);
/* "2 passed, 1 failed" */
const char *summary_of(const cJSON *report);

#endif
