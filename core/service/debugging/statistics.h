/* Figures about the elements of values. */
#ifndef RX_SERVICE_DEBUGGING_STATISTICS_H
#define RX_SERVICE_DEBUGGING_STATISTICS_H

#include "kernels/cpu/cpu.h"
#include "runtime/value.h"

/* All zeros has seen nothing. */
typedef struct rx_statistics {
    int64_t finite, nans, infinities;
    double min, max, mean; /* of the finite elements */
} rx_statistics;

/* Adds every tensor and prim in `value`. */
void rx_add_statistics(rx_statistics *statistics, rx_cpu *cpu, const rx_value *value);

typedef struct rx_tolerance {
    double relative, absolute;
} rx_tolerance;

typedef struct rx_difference {
    const char *message;
    /* Where the shapes agree: */
    int64_t mismatches;
    int rank;
    int64_t index[RX_MAX_RANK]; /* of the first */
    double actual, expected, largest_error;
} rx_difference;

/* Integers must be equal, and so must floats that are not finite. */
bool rx_values_differ(rx_arena *arena, rx_cpu *cpu, const rx_value *actual,
                      const rx_value *expected, rx_tolerance tolerance, rx_difference *out);

#endif
