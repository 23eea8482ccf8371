/* The shared objects that --plugin names. */
#ifndef RELAXD_PLUGINS_H
#define RELAXD_PLUGINS_H

#include "common/options.h"

/* Loads and starts each, for the life of the process. Complains and returns false at a failure. */
bool plugins_load(const options *settings);

#endif
