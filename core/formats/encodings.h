/* Undoes what happens to a file on its way here. Each returns the bytes themselves where there is
 * nothing to undo, and throws on a fault. */
#ifndef RX_FORMATS_ENCODINGS_H
#define RX_FORMATS_ENCODINGS_H

#include "base/arena.h"

bool rx_is_gzip(rx_bytes bytes);
/* Expands gzip, zlib or raw deflate to at most `limit` bytes. */
rx_bytes rx_inflate(rx_arena *arena, rx_bytes bytes, size_t limit);

/* Drops a byte-order mark, and converts the UTF-16 that PowerShell writes. */
rx_bytes rx_text_as_utf8(rx_arena *arena, rx_bytes bytes);

#endif
