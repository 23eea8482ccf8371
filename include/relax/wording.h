/* What messages call the things that a program sets, so that they can name its own flags. */
#ifndef RELAX_WORDING_H
#define RELAX_WORDING_H

#include "relax/relax.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A member that is NULL has the library's own words, such as "RX_SETTING_TIMEOUT_MS". */
typedef struct rx_wording {
    const char *timeout_ms, *tensor_bytes, *body_bytes, *reply_bytes; /* the settings */
    const char *memory_limit;    /* what a memory gate enforces; the library has no name for it */
    const char *how_to_register; /* the hint for an external function that is not registered */
    const char *state_bytes;     /* the limit on one state */
} rx_wording;

/* For the whole process: call it before any service or engine is made. The strings are borrowed for
 * good. */
RX_API void rx_set_wording(const rx_wording *wording);

#ifdef __cplusplus
}
#endif

#endif
