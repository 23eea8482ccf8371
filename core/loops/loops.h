/* Loop-level functions: the tree of their statements, checked and compiled to bytecode. */
#ifndef RX_LOOPS_LOOPS_H
#define RX_LOOPS_LOOPS_H

#include "formats/json/json.h"
#include "ir/builder.h"

/* Finishes the builder's function, whose parameters have been added, with the statements `body`.
 * It reports each error in those, and the function still gets a type to check calls against.
 * `body` must live as long as the module. */
void rx_read_loops(rx_builder *b, const rx_json_reader *reader, const rx_json *body);

/* Whether an expression can refer to a variable of that name. */
bool rx_is_loop_name(const char *name);

#endif
