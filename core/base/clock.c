#include "base/clock.h"

#include <inttypes.h>

#include "base/error.h"

#define NANOS_PER_MILLI 1000000

void rx_check_deadline(const rx_deadline *deadline) {
    if (deadline->millis &&
        (rx_now_nanos() - deadline->started) / NANOS_PER_MILLI >= deadline->millis)
        rx_throw(RX_CODE_TIMEOUT, "the run passed its time limit of %" PRId64 " ms (%s)",
                 deadline->millis, deadline->setting);
}
