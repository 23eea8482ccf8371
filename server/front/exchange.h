/* One request and its answer, from the first header to the last byte. */
#ifndef RELAXD_EXCHANGE_H
#define RELAXD_EXCHANGE_H

#include "front/front.h"
#include "front/routes.h"

#define REQUEST_ID_BYTES 65

typedef struct exchange {
    front *daemon;
    struct MHD_Connection *connection;
    client *client;
    char id[REQUEST_ID_BYTES];
    char method[16];
    char path[256]; /* for the log, and perhaps cut short */
    uint64_t began_at;
    route_match match;

    uint64_t received;  /* bytes of the body */
    uint64_t discarded; /* of those, the ones that came after a refusal */
    bool body_is_unread;
    bool submitted;
    job work;
    answer answer;
} exchange;

/* A header of the request, or NULL. */
const char *exchange_header(const exchange *current, const char *name);

/* libmicrohttpd's request handler and completion callback; `user` is the front. */
enum MHD_Result exchange_advance(void *user, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **state);
void exchange_end(void *user, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode how);

/* Queues the exchange's answer. */
enum MHD_Result send_answer(exchange *current);
/* Counts and logs an exchange that has ended. */
void record_exchange(const exchange *ended, bool delivered);

#endif
