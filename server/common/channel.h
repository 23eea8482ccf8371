/* What the front and one worker say to each other. They take turns: an order, then its receipt.
 * These are small packets on a socket. The bytes that go with them lie in a mailbox that both have
 * mapped, or, when too large for it, in a memfd that travels with the packet. */
#ifndef RELAXD_CHANNEL_H
#define RELAXD_CHANNEL_H

#include <stdatomic.h>
#include <stdint.h>

#include "common/answer.h"
#include "common/petition.h"
#include "relax/limits.h"

/* A worker is the daemon's own program, started under this name with these descriptors. */
#define WORKER_PROGRAM_NAME "relaxd-worker"
enum { WORKER_SOCKET_FD = 3, WORKER_MAILBOX_FD = 4, WORKER_LEDGER_FD = 5 };

/* After this long without an order, the memory that was kept warm goes back to the system. */
#define REST_SECONDS 10

typedef struct mailbox {
    char body[PAYLOAD_HEAP_BYTES]; /* of the order, then of the receipt */
    char fields[RX_MAX_HEAD_BYTES];
    /* Set once the worker has the order. Until then, another worker can still be given it. */
    atomic_bool taken;
    /* Set from before the receipt until the worker has shared the weights that it compiled. */
    atomic_bool tidying;
    /* The request's own time limit, once the worker has read it, or 0. */
    _Atomic int64_t timeout_ms;
    /* The name or id of the stored model that the request has found, or "". */
    char model[RX_MAX_NAME_LENGTH + 1];
    size_t account; /* the worker's place in the ledger */
} mailbox;

typedef struct order {
    char action[24];
    /* The model in the route. The room lets a name that is too long arrive as one. */
    char target[2 * RX_MAX_NAME_LENGTH];
    size_t body_size;
    size_t fields_size;
    int64_t threads;
    uint64_t queued_at; /* by uv_hrtime, which is the same in every process */
    bool as_text;
} order;

/* A worker's first receipt, which is empty, says that it is ready. */
typedef struct receipt {
    answer_head head;
    rx_timing timing;
    size_t body_size;
    size_t state_bytes; /* of the tensors of the state that it has changed or made */
    petition asks;      /* with one, the packet is no receipt yet */
} receipt;

/* A memfd of the mailbox's size, which neither side can change; -1 on failure. */
int mailbox_create(void);
/* NULL on failure. */
mailbox *mailbox_map(int fd);
void mailbox_unmap(mailbox *box);
/* Gives the pages of its body to the system. Only the side whose turn it is may do so. */
void mailbox_empty(mailbox *box);

/* Sends one packet, with `attached` unless that is -1. */
bool channel_send(int socket, const void *packet, size_t size, int attached);

typedef enum arrival { ARRIVED, NOTHING_YET, CHANNEL_CLOSED } arrival;

/* Receives a packet of exactly `size` bytes. `out_attached` is -1 if no descriptor came. */
arrival channel_receive(int socket, void *out_packet, size_t size, int *out_attached);

#endif
