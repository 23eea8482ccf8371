/* From the syntax tree of a module to IR, whichever notation the tree was read from.
 *
 * All that the notations share is here: names and scopes, a guard for each binding, functions that
 * are built on demand, bare literals, attributes, and what a request puts in place of parameters.
 * JSON parses to such a tree, and any other reader makes one with tree.h. */
#ifndef RX_FORMATS_MODULE_MODULE_H
#define RX_FORMATS_MODULE_MODULE_H

#include "formats/json/json.h"
#include "formats/reader.h"

/* `tree`, and the text that it was read from, must live as long as the module. */
rx_module *rx_build_module(rx_arena *arena, const rx_json *tree, const rx_read_options *options,
                           rx_diagnostics *diagnostics);

#endif
