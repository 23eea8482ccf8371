/* Each target takes any bytes through one parser, and on to inference and a bounded run. */
#ifndef RX_TESTS_FUZZ_TARGETS_H
#define RX_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>

#include "relax/service.h"

typedef struct fuzz_target fuzz_target;

/* Beside a plain run, an input meets other actions, passes and forms of reply. */
typedef enum fuzz_effort { FUZZ_ONE_VARIATION, FUZZ_EVERY_VARIATION } fuzz_effort;

/* NULL if there is none. */
const fuzz_target *fuzz_target_named(const char *name, size_t length);
/* A service with limits that keep one input quick. */
rx_service *fuzz_service_new(void);
/* False, after printing the reply, if the input made the library blame itself. */
bool fuzz_one(rx_service *service, const fuzz_target *target, rx_bytes input, fuzz_effort effort);

#endif
