#ifndef RX_BASE_CLOCK_H
#define RX_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Monotonic time. */
static inline int64_t rx_now_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif
