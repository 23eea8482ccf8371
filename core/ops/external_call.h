/* One call of an external function. */
#ifndef RX_OPS_EXTERNAL_CALL_H
#define RX_OPS_EXTERNAL_CALL_H

#include "ir/launch.h"

typedef struct rx_external_call {
    const rx_value *callee; /* a string, or an external function with any captures */
    rx_value *const *args;
    size_t count;
    /* For each argument, or NULL for none. Those that are must be row-major and seen by nothing
     * else. */
    const bool *writable;
    const rx_type *expected; /* gives a returned number its dtype; may be NULL */
} rx_external_call;

/* Gives a reference to what the function returned, which the caller must hold against its type. */
rx_value *rx_call_external(rx_cpu *cpu, const rx_host *host, const rx_external_call *call);
/* A new tensor of zeros, so that an unwritten element cannot show an earlier run's data. */
rx_value *rx_value_new_zeros(rx_pool *pool, const rx_tensor *form);

#endif
