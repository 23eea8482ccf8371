/* From the bytes of a request, or of a call of the C API, to a bundle. */
#ifndef RX_SERVICE_REQUESTS_BODY_H
#define RX_SERVICE_REQUESTS_BODY_H

#include "service/requests/bundle.h"
#include "service/requests/options.h"

/* The body, decompressed and within `limit`. `coding` is a Content-Encoding, or NULL. */
rx_bytes rx_expand_body(rx_arena *arena, rx_bytes body, const char *coding, size_t limit);

typedef struct rx_content {
    rx_bytes bytes;   /* expanded */
    const char *type; /* a Content-Type, or NULL */
    bool has_inputs;  /* it is for a run */
} rx_content;

/* Fills `bundle`, and adds the plain fields of a form to `query`. */
void rx_unpack_content(const rx_call_space *space, const rx_content *content, rx_bundle *bundle,
                       rx_pairs *query);

#endif
