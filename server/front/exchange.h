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
    char path[256];      /* for the log, and perhaps cut short */
    char authority[256]; /* of a target in absolute form, which takes the place of Host */
    uint64_t began_at;
    route_match match;

    uint64_t received;  /* bytes of the body */
    uint64_t discarded; /* of those, the ones that came after a refusal */
    uint64_t promised;  /* of a large body, the bytes that are still to come */
    bool body_is_unread;
    bool submitted;
    job work;
    answer answer;
} exchange;

/* A header or a query parameter of the request, or NULL. */
const char *exchange_header(const exchange *current, const char *name);
const char *exchange_option(const exchange *current, const char *name);

static inline bool has_answer(const exchange *current) {
    return current->answer.head.status != 0;
}

static inline bool changes_store(const exchange *current) {
    return current->match.route->needs == PERMISSION_WRITE;
}

/* libmicrohttpd's request handler and completion callback; `user` is the front. */
enum MHD_Result exchange_advance(void *user, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **state);
void exchange_end(void *user, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode how);

/* Hands the request to a worker. False if it has its answer already. */
bool submit_exchange(exchange *current);
/* Packs the query and the headers for a worker, and for judge_conditions. */
void pack_fields(exchange *current);
/* Enters what the front holds in the ledger. */
void account_for_front(const front *daemon);
/* Refuses the request, and returns false, unless there is room for `more` bytes in transit. */
bool check_buffers(exchange *current, uint64_t more);

/* Queues the exchange's answer. */
enum MHD_Result send_answer(exchange *current);
/* Counts and logs an exchange that has ended. */
void record_exchange(const exchange *ended, bool delivered);

#endif
