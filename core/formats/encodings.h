/* The encodings in which editors and shells save text. */
#ifndef RX_FORMATS_ENCODINGS_H
#define RX_FORMATS_ENCODINGS_H

#include "base/text.h"

/* Drops a byte-order mark, and converts the UTF-16 that PowerShell writes. Returns the bytes
 * themselves where there is nothing to do, and throws on a fault. */
rx_bytes rx_text_as_utf8(rx_arena *arena, rx_bytes bytes);

#endif
