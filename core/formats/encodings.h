/* Undoes what happens to a file on its way here. Each returns the bytes themselves where there is
 * nothing to undo, and throws on a fault. */
#ifndef RX_FORMATS_ENCODINGS_H
#define RX_FORMATS_ENCODINGS_H

#include "base/text.h"

bool rx_is_gzip(rx_bytes bytes);
/* Expands gzip, zlib or raw deflate to at most `limit` bytes. */
rx_bytes rx_inflate(rx_arena *arena, rx_bytes bytes, size_t limit);

/* Drops a byte-order mark, and converts the UTF-16 that PowerShell writes. */
rx_bytes rx_text_as_utf8(rx_arena *arena, rx_bytes bytes);

/* ---- And on a reply's way out ---- */

/* The weight in thousandths of one item of an Accept header, such as "text/plain;q=0.5". */
int rx_quality_of(const char *item, size_t length);
/* "gzip" or "deflate", if an Accept-Encoding header, which may be NULL, prefers one. */
const char *rx_accepted_coding(const char *accepted);
/* Compresses the text with such a coding, unless a sample shows that it would hardly shrink. */
bool rx_deflate(rx_text *text, const char *coding);

#endif
