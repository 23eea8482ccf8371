/* Interval arithmetic. Results round outward, to no bound where one would overflow. */
#ifndef RX_DIM_INTERVAL_H
#define RX_DIM_INTERVAL_H

#include "dim/dim.h"

rx_interval rx_interval_mul(rx_interval a, rx_interval b);

#endif
