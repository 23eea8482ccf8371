/* Every operator, by name. */
#ifndef RX_OPS_REGISTRY_H
#define RX_OPS_REGISTRY_H

#include "ir/builder.h"

/* NULL if there is none of that name. */
const rx_op *rx_find_op(const char *name);
/* The same for a name that a user wrote: fails with a suggestion. */
const rx_op *rx_expect_op(rx_builder *b, const char *name);

/* In the order of their names. */
size_t rx_op_count(void);
const rx_op *rx_op_at(size_t index);

#endif
