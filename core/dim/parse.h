/* Dimensions from syntax trees, for readers that have no text. dim.h has the rest. */
#ifndef RX_DIM_PARSE_H
#define RX_DIM_PARSE_H

#include "dim/dim.h"
#include "syntax/syntax.h"

/* As rx_dim_parse and rx_cond_parse. The caller bounds the depth of the tree. */
const rx_dim *rx_dim_of_tree(rx_dims *dims, const rx_syntax *tree, rx_resolve_symbol *resolve,
                             void *argument);

#endif
