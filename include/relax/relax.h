/* librelax: shape inference, legalization and execution of Relax modules and ONNX models.
 *
 * The library never exits, prints or aborts on input. Its types are opaque, so that programs built
 * against one release keep working with the next. */
#ifndef RELAX_RELAX_H
#define RELAX_RELAX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RX_API __attribute__((visibility("default")))

typedef enum rx_status {
    RX_OK = 0,
    RX_MALFORMED = 1, /* not a well-formed request */
    RX_INVALID = 2,   /* the module or its inputs are wrong, or the run failed */
    RX_NOT_FOUND = 3,
    RX_NO_MEMORY = 4,
    RX_TIMEOUT = 5,
    RX_INTERNAL = 6, /* our own fault */
    RX_TOO_LARGE = 7,
} rx_status;

/* Borrowed bytes. */
typedef struct rx_bytes {
    const void *data;
    size_t size;
} rx_bytes;

/* The library's version, such as "0.1.0". */
RX_API const char *rx_version(void);

#ifdef __cplusplus
}
#endif

#endif
