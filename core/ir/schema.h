/* Checks a call against its operator's descriptor, so that hooks see only well-formed calls. */
#ifndef RX_IR_SCHEMA_H
#define RX_IR_SCHEMA_H

#include "ir/builder.h"

/* Both report every fault that they find, and return false if there was one. */
bool rx_check_args(rx_builder *b, const rx_node *call);
/* Fills `call->attrs`, with the defaults for those that are not given. */
bool rx_check_attrs(rx_builder *b, rx_node *call, rx_attrs given);
/* Fails if the call would compute with strings, or make them, to give `result`. */
void rx_check_strings(rx_builder *b, const rx_node *call, const rx_type *result);

/* "a float", "an integer or bool" */
const char *rx_dtype_class_name(unsigned classes);

#endif
