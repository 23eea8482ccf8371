/* What a request's body, or a stored model, holds. */
#ifndef RX_SERVICE_REQUESTS_BUNDLE_H
#define RX_SERVICE_REQUESTS_BUNDLE_H

#include "formats/json/json.h"
#include "formats/parts.h"

typedef enum rx_module_format {
    RX_NO_MODULE,
    RX_JSON_MODULE,
    RX_TVM_MODULE,
    RX_ONNX_MODULE,
} rx_module_format;

typedef struct rx_bundle {
    rx_module_format format;
    rx_bytes module;            /* as a file of its own would have it */
    const rx_json *module_json; /* where it is, or stands in, JSON */
    const rx_json *envelope;    /* or NULL */
    rx_bytes weights;           /* safetensors; without data if there are none */
    rx_parts files;             /* the other parts: inputs, and external data */
} rx_bundle;

/* Each recognises its bytes by their content, borrows them, and throws if it cannot. */
void rx_unpack_body(rx_bundle *bundle, rx_arena *arena, rx_bytes body, rx_diagnostics *diagnostics);
void rx_unpack_parts(rx_bundle *bundle, rx_arena *arena, rx_parts parts,
                     rx_diagnostics *diagnostics);

/* Whether a part of this name has a meaning of its own. External data so named goes as ./NAME. */
bool rx_is_reserved_part(const char *name);

/* Throws, naming what they are, for bytes that are often sent by mistake where text is wanted. */
void rx_reject_foreign_file(rx_arena *arena, rx_bytes bytes);

#endif
