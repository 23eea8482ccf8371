/* Interval arithmetic. Results round outward, to no bound where one would overflow. */
#ifndef RX_DIM_INTERVAL_H
#define RX_DIM_INTERVAL_H

#include "dim/dim.h"

#define RX_ANY_INTEGER ((rx_interval){INT64_MIN, INT64_MAX})

rx_interval rx_interval_add(rx_interval a, rx_interval b);
rx_interval rx_interval_mul(rx_interval a, rx_interval b);
/* Both leave out a divisor of 0. */
rx_interval rx_interval_floor_div(rx_interval a, rx_interval b);
rx_interval rx_interval_mod(rx_interval a, rx_interval b);
rx_interval rx_interval_min(rx_interval a, rx_interval b);
rx_interval rx_interval_max(rx_interval a, rx_interval b);
/* The least interval that holds both. */
rx_interval rx_interval_hull(rx_interval a, rx_interval b);

#endif
