#include <sys/random.h>

#include "service/runs/run.h"

uint64_t rx_seed_of(const rx_job *job) {
    if (job->options.seed)
        return (uint64_t)rx_option_int(job->options.seed, 0);
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        rx_throw(RX_CODE_INTERNAL_ERROR, "the system gave no random seed");
    return seed;
}
