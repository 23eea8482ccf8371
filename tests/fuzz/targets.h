/* Each target takes any bytes through one parser, and on to inference and a bounded run. */
#ifndef RX_TESTS_FUZZ_TARGETS_H
#define RX_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>

#include "relax/service.h"

/* A service with limits that keep one input quick. */
rx_service *fuzz_service_new(void);
/* False, after printing the reply, if the input made the library blame itself. `target` is
 * "dimensions", "npy", "safetensors" or "multipart"; any other takes its input as a whole body. */
bool fuzz_one(rx_service *service, const char *target, rx_bytes input);

#endif
