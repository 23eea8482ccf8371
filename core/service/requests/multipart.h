/* multipart/form-data. The reader borrows the bytes, and throws on a fault. */
#ifndef RX_SERVICE_REQUESTS_MULTIPART_H
#define RX_SERVICE_REQUESTS_MULTIPART_H

#include "formats/parts.h"

/* Whether `bytes` start with a boundary and the headers of a part. */
bool rx_is_multipart(rx_bytes bytes);
/* `content_type` gives the boundary. Where it is NULL or has none, the first line does. */
rx_parts rx_read_multipart(rx_arena *arena, rx_bytes bytes, const char *content_type);

#endif
