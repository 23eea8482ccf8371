/* Running several requests for one stored model as one batch, where the model is proved to treat
 * each row by itself. Each request gets the very reply that it would get alone.
 *
 *   1. Offer each request: call rx_request_join, handle it, drop its reply, and keep its kinship.
 *   2. If rx_joining_close agrees, handle each again, in the same order, for its real reply.
 *   3. Unless rx_joining_succeeded, drop those replies too, and handle each request without it.
 *
 * Neither round has any effect but on the cache of compiled models. */
#ifndef RELAX_JOINING_H
#define RELAX_JOINING_H

#include <stdbool.h>
#include <stdint.h>

#include "relax/service.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rx_joining rx_joining;

/* The kinship of a request that cannot be joined with any other. No kinship is 0. */
#define RX_KINSHIP_NONE UINT64_C(1)

/* NULL when out of memory. */
RX_API rx_joining *rx_joining_new(void);
RX_API void rx_joining_free(rx_joining *joining);

/* For a request whose action is `run` or `v2-infer`, just before it is handled. */
RX_API void rx_request_join(rx_request *request, rx_joining *joining);
/* Of the request that was offered last. Those with one kinship can be joined. */
RX_API uint64_t rx_joining_kinship(const rx_joining *joining);
/* Ends the offers. False unless all have one kinship. */
RX_API bool rx_joining_close(rx_joining *joining);
RX_API bool rx_joining_succeeded(const rx_joining *joining);

#ifdef __cplusplus
}
#endif

#endif
