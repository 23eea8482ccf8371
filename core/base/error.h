/* Failure travels by a non-local jump to the nearest guard.
 *
 * All memory belongs to an arena or a pool, so nothing leaks on the way, and code between the
 * throw and the guard needs no error paths. Every public entry point is a guard. So is every
 * task of the thread pool. Never throw through another library's stack frames. */
#ifndef RX_BASE_ERROR_H
#define RX_BASE_ERROR_H

#include <stdbool.h>

#include "relax/relax.h"

#define RX_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))
#define RX_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum rx_code {
#define RX_CODE(constant, name, status) RX_CODE_##constant,
#include "base/codes.def"
#undef RX_CODE
    RX_CODE_COUNT
} rx_code;

const char *rx_code_name(rx_code code);
rx_status rx_code_status(rx_code code);

typedef struct rx_failure {
    rx_code code;
    bool reported; /* a diagnostic already tells of it, so `message` is empty */
    char message[512];
} rx_failure;

typedef void rx_action(void *argument);

/* Runs `action`, and returns false with `out_failure` filled if it threw. */
bool rx_guard(rx_action *action, void *argument, rx_failure *out_failure);

/* For optional work: returns false if `action` threw because of its input, as on an overflow. Any
 * other failure is thrown on. */
bool rx_try(rx_action *action, void *argument);

/* For code that does not know where in the module it is: the guard's owner adds that. */
_Noreturn void rx_throw(rx_code code, const char *format, ...) RX_PRINTF(2, 3);
/* Gives up after a diagnostic was reported, or because an operand had already failed. */
_Noreturn void rx_abandon(void);
_Noreturn void rx_rethrow(const rx_failure *failure);

/* One of our own invariants. A breach fails the request, never the process. */
#define RX_ASSERT(condition)                                                                       \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : rx_throw(RX_CODE_INTERNAL_ERROR, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

/* Arithmetic on sizes, which throws where it would overflow. */
int64_t rx_checked_add(int64_t a, int64_t b);
int64_t rx_checked_mul(int64_t a, int64_t b);

#endif
