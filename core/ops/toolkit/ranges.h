/* Numbers that every element of a tensor lies between, found by looking back at how it was made.
 * Unlike the bounds in a type they need not be attained, so they can prove but never refute. */
#ifndef RX_OPS_TOOLKIT_RANGES_H
#define RX_OPS_TOOLKIT_RANGES_H

#include "ir/module.h"

/* An end that is not known is infinite. */
typedef struct rx_range {
    double low, high;
} rx_range;

rx_range rx_range_of(const rx_node *node);

#endif
