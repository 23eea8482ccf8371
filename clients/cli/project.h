/* The project file, which says what models a repository has and how each is checked. */
#ifndef RELAXCTL_PROJECT_H
#define RELAXCTL_PROJECT_H

#include "request.h"

#define PROJECT_FILE "relaxctl.json"

/* That of --project, or else the one in the working folder. NULL if there is neither. */
const char *project_path(const arguments *given);
/* An object whose keys are the paths of the models, each with the list of the options that apply to
 * it. Empty without a project file. One that is damaged, or too new, ends the program. */
const cJSON *read_project(const session *self);
/* The command line with a model's options before it, so that flags add to them or override them. */
const arguments *with_project_options(const arguments *given, const cJSON *project,
                                      const char *model);
/* An empty one, whose `models` are for the caller to fill. */
cJSON *new_project(void);

#endif
