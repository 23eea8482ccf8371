#include "relax/relax.h"

const char *rx_version(void) {
    return "0.1.0";
}
