#ifndef RX_BASE_CLOCK_H
#define RX_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define RX_NANOS_PER_MS 1000000

/* Monotonic time. */
static inline int64_t rx_now_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* All zeros is no limit. */
typedef struct rx_deadline {
    int64_t started; /* on that clock */
    int64_t millis;
    const char *setting; /* that gave the limit */
} rx_deadline;

/* Throws once it has passed. */
void rx_check_deadline(const rx_deadline *deadline);

#endif
