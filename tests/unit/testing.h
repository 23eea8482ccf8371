/* What every cmocka suite includes. */
#ifndef RX_TESTS_TESTING_H
#define RX_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* A test whose body, `void name(void)`, may throw: that fails it with the message. */
#define RX_TEST(body)                                                                              \
    { #body, run_guarded_test, NULL, NULL, &(guarded_test){body }, }

typedef struct guarded_test {
    void (*body)(void);
} guarded_test;

void run_guarded_test(void **state);

/* Fails unless `action` throws `code`. */
void assert_throws(rx_code code, rx_action *action, void *argument);

/* Seeded, so that a failure repeats. */
uint64_t random_next(uint64_t *state);
/* From `low` to `high`, both included. */
int64_t random_between(uint64_t *state, int64_t low, int64_t high);

#endif
