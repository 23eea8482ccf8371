/* Base64, at the speed of memory where the processor has AVX2. */
#ifndef RX_FORMATS_BASE64_H
#define RX_FORMATS_BASE64_H

#include "base/text.h"

void rx_base64_encode(rx_text *text, rx_bytes bytes);

/* Reads the standard and the URL-safe alphabet, with or without padding and line breaks. The result
 * is aligned for a tensor. False, with the offset of the fault, if `text` is not base64. */
bool rx_base64_decode(rx_arena *arena, rx_bytes text, rx_bytes *out_bytes, size_t *out_fault);

#endif
