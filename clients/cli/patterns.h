/* Patterns of files, as in a shell: `*`, `?` and `[...]` within a name, and `**` for any depth of
 * folders. Hidden names match only where the pattern spells their dot. */
#ifndef RELAXCTL_PATTERNS_H
#define RELAXCTL_PATTERNS_H

#include "support.h"

/* An array of paths, in order. `folder` is empty, or ends with a slash. */
const cJSON *files_matching(const char *folder, const char *pattern);
/* The pattern that matches just this path. */
const char *pattern_of_path(const char *path);

#endif
