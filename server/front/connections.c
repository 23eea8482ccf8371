#include "front/connections.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "front/traffic.h"
#include "relax/limits.h"

#define MS_PER_SECOND 1000
#define LINGER_MS 10000
#define MOST_LINGERING 128

void connections_open(connections *out, uv_loop_t *loop, int64_t limit) {
    *out = (connections){.loop = loop, .limit = limit};
    TAILQ_INIT(&out->by_silence);
    TAILQ_INIT(&out->lingering);
}

/* The socket is libmicrohttpd's to close, which it does on seeing the shutdown. */
static void displace(connections *all, client *who) {
    TAILQ_REMOVE(&all->by_silence, who, link);
    who->displaced = true;
    all->count--;
    all->displaced++;
    shutdown(who->socket, SHUT_RDWR);
}

static void displace_most_silent(connections *all) {
    client *who = TAILQ_FIRST(&all->by_silence);
    while (who && who->state == CLIENT_AWAITING_WORKER)
        who = TAILQ_NEXT(who, link);
    if (who)
        displace(all, who);
}

/* Measures the client, and compares that with the last time, `elapsed_ms` ago. */
static bool is_slow(client *who, uint64_t elapsed_ms) {
    uint64_t before = who->traffic;
    return count_traffic(who->socket, &who->traffic) && before > 0 &&
           who->traffic - before < RX_MIN_BYTES_PER_SECOND * elapsed_ms / MS_PER_SECOND;
}

void connections_displace_slow(connections *all) {
    uint64_t elapsed_ms = uv_now(all->loop) - all->measured_at;
    if (elapsed_ms < MS_PER_SECOND)
        return;
    all->measured_at += elapsed_ms;
    client *next = NULL;
    for (client *who = TAILQ_FIRST(&all->by_silence); who; who = next) {
        next = TAILQ_NEXT(who, link);
        if (who->state == CLIENT_TRANSFERRING && is_slow(who, elapsed_ms))
            displace(all, who);
    }
}

void client_enter(client *who, client_state state) {
    who->state = state;
    who->traffic = 0;
}

client *client_arrived(connections *all, int socket) {
    client *who = calloc(1, sizeof *who);
    if (!who)
        return NULL;
    if (all->count >= all->limit)
        displace_most_silent(all);
    who->socket = socket;
    TAILQ_INSERT_TAIL(&all->by_silence, who, link);
    all->count++;
    return who;
}

void client_spoke(connections *all, client *who) {
    if (who->displaced)
        return;
    TAILQ_REMOVE(&all->by_silence, who, link);
    TAILQ_INSERT_TAIL(&all->by_silence, who, link);
}

void client_left(connections *all, client *who) {
    if (who && !who->displaced) {
        TAILQ_REMOVE(&all->by_silence, who, link);
        all->count--;
    }
    free(who);
}

/* ---- Lingering ---- */

typedef struct lingering_socket {
    connections *all;
    int fd;
    uv_poll_t poll;
    uv_timer_t timer;
    int open_handles;
    TAILQ_ENTRY(lingering_socket) link;
} lingering_socket;

static void on_lingering_closed(uv_handle_t *handle) {
    lingering_socket *rest = handle->data;
    if (--rest->open_handles == 0) {
        close(rest->fd);
        free(rest);
    }
}

static void stop_lingering(lingering_socket *rest) {
    TAILQ_REMOVE(&rest->all->lingering, rest, link);
    rest->all->lingering_count--;
    uv_close((uv_handle_t *)&rest->poll, on_lingering_closed);
    uv_close((uv_handle_t *)&rest->timer, on_lingering_closed);
}

static void on_lingering_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    lingering_socket *rest = poll->data;
    static char discarded[1 << 18];
    ssize_t got = recv(rest->fd, discarded, sizeof discarded, MSG_TRUNC);
    if (status < 0 || got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        stop_lingering(rest);
}

static void on_lingering_timeout(uv_timer_t *timer) {
    stop_lingering(timer->data);
}

void client_linger(connections *all, const client *who) {
    if (all->lingering_count == MOST_LINGERING)
        stop_lingering(TAILQ_FIRST(&all->lingering));
    lingering_socket *rest = calloc(1, sizeof *rest);
    int fd = fcntl(who->socket, F_DUPFD_CLOEXEC, 0);
    if (!rest || fd < 0 || uv_poll_init(all->loop, &rest->poll, fd) != 0) {
        close_quietly(fd);
        free(rest);
        return;
    }
    uv_timer_init(all->loop, &rest->timer);
    rest->all = all;
    rest->fd = fd;
    rest->open_handles = 2;
    rest->poll.data = rest->timer.data = rest;
    TAILQ_INSERT_TAIL(&all->lingering, rest, link);
    all->lingering_count++;
    uv_poll_start(&rest->poll, UV_READABLE, on_lingering_readable);
    uv_timer_start(&rest->timer, on_lingering_timeout, LINGER_MS, 0);
}

void connections_close(connections *all) {
    while (!TAILQ_EMPTY(&all->lingering))
        stop_lingering(TAILQ_FIRST(&all->lingering));
}
