/* What confines a worker, which parses whatever clients send. */
#ifndef RELAXD_SANDBOX_H
#define RELAXD_SANDBOX_H

#include "common/options.h"

/* From here on the process has bounded memory, cannot open a socket, start a program or signal
 * another process, and, where the kernel has Landlock, can open little but the store. Call it
 * before there are threads. Says what is wrong if it fails. */
bool sandbox_enter(const options *settings);

/* False in a build with a sanitizer, where sandbox_enter does nothing. */
bool sandbox_is_possible(void);
/* Whether this kernel has the Landlock that is needed. */
bool sandbox_limits_files(void);

#endif
