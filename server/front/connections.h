/* The open connections. At the limit a newcomer displaces the one that has been silent longest, so
 * idle and slow clients cannot lock others out. */
#ifndef RELAXD_CONNECTIONS_H
#define RELAXD_CONNECTIONS_H

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

typedef struct client {
    int socket;
    bool awaits_worker; /* its silence is our doing */
    bool displaced;
    TAILQ_ENTRY(client) link;
} client;

typedef struct connections {
    uv_loop_t *loop;
    int64_t limit;
    int64_t count;
    uint64_t displaced;
    TAILQ_HEAD(, client) by_silence;
    TAILQ_HEAD(, lingering_socket) lingering;
    int64_t lingering_count;
} connections;

void connections_open(connections *out, uv_loop_t *loop, int64_t limit);
void connections_close(connections *all);

/* NULL when out of memory, which client_left accepts. */
client *client_arrived(connections *all, int socket);
void client_spoke(connections *all, client *who);
void client_left(connections *all, client *who);

/* Goes on reading from a client that was answered before it had sent its body. Closing a socket
 * with unread bytes resets it, and most clients would then never see the answer. */
void client_linger(connections *all, const client *who);

#endif
