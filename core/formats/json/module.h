/* A module as JSON. */
#ifndef RX_FORMATS_JSON_MODULE_H
#define RX_FORMATS_JSON_MODULE_H

#include "base/text.h"
#include "ir/module.h"
#include "kernels/cpu/cpu.h"

typedef enum rx_module_detail {
    RX_WITH_WEIGHTS, /* all that it takes to post the module back */
    RX_WITH_TYPES, /* for people: every binding has its struct info, and large constants no data */
} rx_module_detail;

/* Works in the arena of `out`, and in the scratch memory of `cpu`. */
void rx_json_put_module(rx_text *out, rx_cpu *cpu, const rx_module *module,
                        rx_module_detail detail);

#endif
