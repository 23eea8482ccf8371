/* The open connections. At the limit a newcomer displaces the one that has been silent longest, so
 * idle and slow clients cannot lock others out. */
#ifndef RELAXD_CONNECTIONS_H
#define RELAXD_CONNECTIONS_H

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

typedef enum client_state {
    CLIENT_IDLE,
    CLIENT_TRANSFERRING,    /* a body or a reply, which the daemon holds meanwhile */
    CLIENT_AWAITING_WORKER, /* its silence is our doing */
} client_state;

typedef struct client {
    int socket;
    client_state state;
    uint64_t traffic; /* when it was last measured in this state, or 0 */
    bool displaced;
    TAILQ_ENTRY(client) link;
} client;

typedef struct connections {
    uv_loop_t *loop;
    int64_t limit;
    int64_t count;
    uint64_t displaced;
    uint64_t measured_at; /* on the loop's clock */
    TAILQ_HEAD(, client) by_silence;
    TAILQ_HEAD(, lingering_socket) lingering;
    int64_t lingering_count;
} connections;

void connections_open(connections *out, uv_loop_t *loop, int64_t limit);
void connections_close(connections *all);
/* For when buffers run short. Closes the transfers that have been too slow since the last call. */
void connections_displace_slow(connections *all);

/* NULL when out of memory, which client_left accepts. */
client *client_arrived(connections *all, int socket);
void client_enter(client *who, client_state state);
void client_spoke(connections *all, client *who);
void client_left(connections *all, client *who);

/* Goes on reading from a client that was answered before it had sent its body. Closing a socket
 * with unread bytes resets it, and most clients would then never see the answer. */
void client_linger(connections *all, const client *who);

#endif
