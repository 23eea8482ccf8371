/* Several named files in one run of bytes. The readers borrow the bytes, and throw on a fault. */
#ifndef RX_FORMATS_PARTS_H
#define RX_FORMATS_PARTS_H

#include "base/arena.h"

typedef struct rx_part {
    const char *name;
    const char *file_name; /* or NULL */
    rx_bytes content;
} rx_part;

typedef RX_VECTOR(rx_part) rx_parts;
typedef RX_VECTOR(rx_bytes) rx_pieces;

/* ---- The container in which a model is stored with what came with it ---- */

bool rx_is_container(rx_bytes bytes);
rx_parts rx_read_container(rx_arena *arena, rx_bytes bytes);
/* The pieces whose concatenation is the container. File names are not kept. */
rx_pieces rx_write_container(rx_arena *arena, rx_parts parts);

#endif
