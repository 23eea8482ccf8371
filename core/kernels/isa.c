#include "kernels/cpu.h"

const rx_isa *rx_isa_best(void) {
    return NULL;
}

const char *rx_isa_name(const rx_isa *isa) {
    (void)isa;
    return "reference";
}

const rx_isa *rx_isa_available(int index) {
    (void)index;
    return NULL;
}
