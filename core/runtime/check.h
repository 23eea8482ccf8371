/* A condition on the symbols, without which a run stops. */
#ifndef RX_RUNTIME_CHECK_H
#define RX_RUNTIME_CHECK_H

#include "base/error.h"
#include "dim/evaluate.h"

typedef struct rx_check {
    const rx_dim *condition;
    rx_code code;
    const char *message; /* what is wrong where it does not hold */
} rx_check;

#endif
