#include "base/error.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct guard {
    jmp_buf landing;
    rx_failure *failure;
    struct guard *outer;
} guard;

static _Thread_local guard *innermost;

static const struct {
    const char *name;
    rx_status status;
} codes[] = {
#define RX_CODE(constant, name, status) {name, status},
#include "base/codes.def"
#undef RX_CODE
};

const char *rx_code_name(rx_code code) {
    return codes[code].name;
}

rx_status rx_code_status(rx_code code) {
    return codes[code].status;
}

bool rx_guard(rx_action *action, void *argument, rx_failure *out_failure) {
    guard self;
    self.failure = out_failure;
    self.outer = innermost;
    innermost = &self;
    if (setjmp(self.landing)) {
        innermost = self.outer;
        return false;
    }
    action(argument);
    innermost = self.outer;
    return true;
}

bool rx_try(rx_action *action, void *argument) {
    rx_failure failure;
    if (rx_guard(action, argument, &failure))
        return true;
    if (rx_code_status(failure.code) != RX_INVALID)
        rx_rethrow(&failure);
    return false;
}

void rx_rethrow(const rx_failure *failure) {
    *innermost->failure = *failure;
    longjmp(innermost->landing, 1);
}

/* A message that was cut short may end inside a UTF-8 sequence. */
static void drop_partial_character(char *message, size_t length) {
    while (length > 0 && (message[length - 1] & 0x80))
        message[--length] = '\0';
}

void rx_throw(rx_code code, const char *format, ...) {
    rx_failure failure = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof failure.message)
        drop_partial_character(failure.message, sizeof failure.message - 1);
    rx_rethrow(&failure);
}

void rx_abandon(void) {
    rx_rethrow(&(rx_failure){.code = RX_CODE_INVALID_MODULE, .reported = true});
}

int64_t rx_checked_add(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        rx_throw(RX_CODE_OVERFLOW, "%" PRId64 " + %" PRId64 " does not fit in 64 bits", a, b);
    return sum;
}

int64_t rx_checked_mul(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        rx_throw(RX_CODE_OVERFLOW, "%" PRId64 " * %" PRId64 " does not fit in 64 bits", a, b);
    return product;
}
