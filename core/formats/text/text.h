/* Modules, values and diagnostics, laid out for a terminal. The printers work in the arena of
 * `out`.
 *
 * The printed program is another notation for the JSON form: it is printed from that, and read by
 * translating it back, so the two cannot drift apart. */
#ifndef RX_FORMATS_TEXT_TEXT_H
#define RX_FORMATS_TEXT_TEXT_H

#include "formats/json/json.h"
#include "ir/module.h"
#include "kernels/cpu/cpu.h"
#include "runtime/value.h"

/* Whether `text` starts as a printed program does. */
bool rx_looks_like_program(rx_bytes text);
/* The syntax tree of a printed program, whose diagnostics point into `text`. Reports a syntax error
 * and throws. */
const rx_json *rx_translate_program(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics);

/* The data flow in Graphviz's language, with struct info on the edges. */
void rx_print_graph(rx_text *out, rx_cpu *cpu, const rx_module *module);
void rx_print_module(rx_text *out, rx_cpu *cpu, const rx_module *module);
void rx_print_signature(rx_text *out, const rx_function *function);
/* `names` are those of a tuple's fields, or NULL. A large tensor is cut to its corners. */
void rx_print_value(rx_text *out, const char *label, const rx_value *value,
                    const char *const *names);
/* Without a label or struct info, as the operator `print` shows a value. */
void rx_print_contents(rx_text *out, const rx_value *value);
void rx_print_diagnostics(rx_text *out, const rx_diagnostics *diagnostics);
const char *rx_severity_name(rx_severity severity);

/* Text from a request, in which what rx_is_disruptive finds is replaced, or gets a backslash if it
 * is punctuation. The first keeps line breaks. */
void rx_print_safely(rx_text *out, const char *text, size_t length);
const char *rx_safe_string(rx_arena *arena, const char *text);

#endif
