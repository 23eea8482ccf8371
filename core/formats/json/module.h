/* The JSON form of a module, both ways. */
#ifndef RX_FORMATS_JSON_MODULE_H
#define RX_FORMATS_JSON_MODULE_H

#include "formats/json/json.h"
#include "formats/reader.h"
#include "kernels/cpu/cpu.h"

/* The document of `json` must live as long as the module. */
rx_module *rx_read_json_module(rx_arena *arena, const rx_json *json, const rx_read_options *options,
                               rx_diagnostics *diagnostics);

typedef enum rx_module_detail {
    RX_WITH_WEIGHTS, /* all that it takes to post the module back */
    RX_WITH_TYPES, /* for people: every binding has its struct info, and large constants no data */
} rx_module_detail;

/* Works in the arena of `out`, and in the scratch memory of `cpu`. */
void rx_json_put_module(rx_text *out, rx_cpu *cpu, const rx_module *module,
                        rx_module_detail detail);

#endif
