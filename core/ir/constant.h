/* Between literal nodes and the values of a run. */
#ifndef RX_IR_CONSTANT_H
#define RX_IR_CONSTANT_H

#include "ir/builder.h"
#include "runtime/value.h"

/* Whether a node has its value written in it, whatever that is. */
bool rx_has_literal_kind(const rx_node *node);
/* Whether a node is a literal without symbols. Tuples are not, and neither are absent weights. */
bool rx_is_literal(const rx_node *node);
/* The value, in `arena`, of such a literal or an alias of one; NULL for any other node. That of a
 * function has only its name. */
rx_value *rx_literal_value(rx_arena *arena, const rx_node *node);
/* The tensor that `type` describes, if it knows every element as an integer; otherwise NULL. */
rx_value *rx_known_value(rx_arena *arena, const rx_type *type);
/* A literal that borrows the data of `value`. Throws for a function or a storage. */
rx_node *rx_build_literal(rx_builder *b, const rx_value *value);

#endif
