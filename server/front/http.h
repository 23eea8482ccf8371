/* libmicrohttpd without threads of its own, driven by the libuv loop. */
#ifndef RELAXD_HTTP_H
#define RELAXD_HTTP_H

#include <microhttpd.h>
#include <stdbool.h>
#include <uv.h>

/* The memory of a connection. Half is the read buffer: larger reads cost less for each byte. */
#define CONNECTION_BYTES ((size_t)128 << 10)

struct front;

typedef struct http_server {
    struct MHD_Daemon *daemon;
    char url[96];
    uv_poll_t poll;
    uv_prepare_t prepare;
    uv_check_t check;
    uv_idle_t idle;
    uv_timer_t timer;
    bool run_is_due;
} http_server;

/* Says what is wrong if it fails. */
bool http_open(http_server *out, struct front *owner);
/* Makes libmicrohttpd run again without waiting for a socket, as it must after a resume. */
void http_wake(http_server *http);
void http_stop_accepting(http_server *http);
/* No connection may be suspended. */
void http_close(http_server *http);

#endif
