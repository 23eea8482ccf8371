/* TVMScript, the Python in which TVM prints a module. It is parsed, and never run. */
#ifndef RX_FORMATS_TVMSCRIPT_TVMSCRIPT_H
#define RX_FORMATS_TVMSCRIPT_TVMSCRIPT_H

#include "base/text.h"
#include "formats/json/json.h"
#include "ir/module.h"
#include "kernels/cpu/cpu.h"

/* Whether `text` is Python that defines a function. */
bool rx_looks_like_tvmscript(rx_bytes text);
/* The syntax tree of the module, whose diagnostics point into `text`. Throws after reporting a
 * syntax error, or the first error of each function. */
const rx_json *rx_translate_tvmscript(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics);

/* Works in the arena of `out`. Throws for what the notation cannot say. */
void rx_print_tvmscript(rx_text *out, rx_cpu *cpu, const rx_module *module,
                        rx_diagnostics *diagnostics);

#endif
