/* What the kernel knows of a connection. Its header clashes with those that libuv includes. */
#ifndef RELAXD_TRAFFIC_H
#define RELAXD_TRAFFIC_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes that have come from the other end or reached it. False if that cannot be told. */
bool count_traffic(int socket, uint64_t *out_bytes);

#endif
