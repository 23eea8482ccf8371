#include "base/clock.h"

#include <inttypes.h>

#include "base/error.h"

void rx_check_deadline(const rx_deadline *deadline) {
    if (deadline->millis &&
        (rx_now_nanos() - deadline->started) / RX_NANOS_PER_MS >= deadline->millis)
        rx_throw(RX_CODE_TIMEOUT, "the run passed its time limit of %" PRId64 " ms (%s)",
                 deadline->millis, deadline->setting);
}
