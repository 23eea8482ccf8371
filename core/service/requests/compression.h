/* The content codings of HTTP. */
#ifndef RX_SERVICE_REQUESTS_COMPRESSION_H
#define RX_SERVICE_REQUESTS_COMPRESSION_H

#include "base/text.h"

bool rx_is_gzip(rx_bytes bytes);
/* Expands gzip, zlib or raw deflate to at most `limit` bytes. Throws on a fault. */
rx_bytes rx_inflate(rx_arena *arena, rx_bytes bytes, size_t limit);

/* The weight in thousandths of one item of an Accept header, such as "text/plain;q=0.5". */
int rx_quality_of(const char *item, size_t length);
/* "gzip" or "deflate", if an Accept-Encoding header, which may be NULL, prefers one. */
const char *rx_accepted_coding(const char *accepted);
/* Compresses the text with such a coding, unless a sample shows that it would hardly shrink. */
bool rx_deflate(rx_text *text, const char *coding);

#endif
