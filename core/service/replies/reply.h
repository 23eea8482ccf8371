#ifndef RX_SERVICE_REPLIES_REPLY_H
#define RX_SERVICE_REPLIES_REPLY_H

#include "base/diagnostics.h"
#include "base/text.h"

/* The JSON array that a reply has under `diagnostics`. */
void rx_put_diagnostics(rx_text *out, const rx_diagnostics *diagnostics);

#endif
