#include "front/http.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "front/exchange.h"
#include "front/front.h"

/* Accepted beyond --max-connections, while the connections that make room for them close. */
#define CONNECTION_HEADROOM 32
#define PEM_BYTES ((size_t)256 << 10)
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* ---- The loop ---- */

void http_wake(http_server *http) {
    http->run_is_due = true;
}

static void on_sockets_ready(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    http_wake(poll->data);
}

static void on_timeout(uv_timer_t *timer) {
    http_wake(timer->data);
}

/* An active idle handle keeps the loop from sleeping. */
static void stay_awake(uv_idle_t *idle) {
    (void)idle;
}

static void before_sleep(uv_prepare_t *prepare) {
    http_server *http = prepare->data;
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (!http->run_is_due && MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES) {
        if (timeout_ms == 0)
            http_wake(http);
        else
            uv_timer_start(&http->timer, on_timeout, timeout_ms, 0);
    }
    if (http->run_is_due)
        uv_idle_start(&http->idle, stay_awake);
    else
        uv_idle_stop(&http->idle);
}

static void after_sleep(uv_check_t *check) {
    http_server *http = check->data;
    if (http->run_is_due) {
        http->run_is_due = false;
        MHD_run(http->daemon);
    }
}

static void attach_to_loop(http_server *http, uv_loop_t *loop) {
    int epoll = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    uv_poll_init(loop, &http->poll, epoll);
    uv_prepare_init(loop, &http->prepare);
    uv_check_init(loop, &http->check);
    uv_idle_init(loop, &http->idle);
    uv_timer_init(loop, &http->timer);
    http->poll.data = http->prepare.data = http->check.data = http->timer.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_sockets_ready);
    uv_prepare_start(&http->prepare, before_sleep);
    uv_check_start(&http->check, after_sleep);
    http_wake(http);
}

/* ---- The socket ---- */

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int listen_on(const struct addrinfo *address, const options *settings) {
    if (!is_loopback(address->ai_addr) && !settings->token_file && !settings->allow_anonymous) {
        complain("other machines can reach %s: give --token-file FILE, or --allow-anonymous to "
                 "let all of them in",
                 settings->host);
        return -1;
    }
    int on = 1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    complain("cannot listen on %s port %" PRId64 ": %s%s", settings->host, settings->port,
             strerror(errno), errno == EADDRINUSE ? "; choose another with --port" : "");
    close_quietly(fd);
    return -1;
}

static int open_listener(const options *settings) {
    char port[24];
    snprintf(port, sizeof port, "%" PRId64, settings->port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(settings->host, port, &wanted, &found);
    if (error) {
        complain("--host %s: %s", settings->host, gai_strerror(error));
        return -1;
    }
    int fd = listen_on(found, settings);
    freeaddrinfo(found);
    return fd;
}

static void describe_listener(http_server *http, int listener, bool secure) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64] = "";
    char port[8] = "";
    getsockname(listener, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool bracketed = address.ss_family == AF_INET6;
    snprintf(http->url, sizeof http->url, "%s://%s%s%s:%s", secure ? "https" : "http",
             bracketed ? "[" : "", host, bracketed ? "]" : "", port);
}

/* ---- libmicrohttpd ---- */

static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    front *owner = user;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *context = client_arrived(&owner->clients, fd);
    } else {
        client_left(&owner->clients, *context);
        http_wake(&owner->http); /* only the start of a run accepts again after the limit */
    }
}

/* A decoded %00 would cut a string short, and make one name pass for another. */
static size_t unescape(void *user, struct MHD_Connection *connection, char *text) {
    (void)user;
    (void)connection;
    static const char substitute = 0x1A;
    size_t length = MHD_http_unescape(text);
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0')
            text[i] = substitute;
    return length;
}

static struct MHD_Daemon *start_daemon(front *owner, int listener, char *certificate, char *key) {
    const options *settings = owner->settings;
    struct MHD_OptionItem tls[] = {
        {certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem common[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, settings->max_connections + CONNECTION_HEADROOM, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_seconds, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_ARRAY, 0, tls},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (certificate ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, owner, MHD_OPTION_ARRAY, common,
                            MHD_OPTION_NOTIFY_COMPLETED, exchange_end, owner,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, owner,
                            MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL, MHD_OPTION_END);
}

static bool read_pem(const char *flag, const char *path, char *out) {
    return read_text_file(AT_FDCWD, path, out, PEM_BYTES) ||
           complain("%s %s: %s", flag, path, strerror(errno));
}

static struct MHD_Daemon *start_with_tls(front *owner, int listener) {
    static char certificate[PEM_BYTES];
    static char key[PEM_BYTES];
    if (!read_pem("--tls-cert", owner->settings->tls_cert, certificate) ||
        !read_pem("--tls-key", owner->settings->tls_key, key))
        return NULL;
    struct MHD_Daemon *daemon = start_daemon(owner, listener, certificate, key);
    if (!daemon)
        complain("--tls-cert and --tls-key must be a PEM certificate and its unencrypted key");
    return daemon;
}

bool http_open(http_server *out, front *owner) {
    int listener = open_listener(owner->settings);
    if (listener < 0)
        return false;
    bool secure = owner->settings->tls_cert != NULL;
    describe_listener(out, listener, secure);
    out->daemon =
        secure ? start_with_tls(owner, listener) : start_daemon(owner, listener, NULL, NULL);
    if (!out->daemon)
        return complain("cannot start the HTTP server");
    attach_to_loop(out, &owner->loop);
    return true;
}

void http_stop_accepting(http_server *http) {
    MHD_run(http->daemon); /* takes in the connections that the kernel has already accepted */
    close_quietly(MHD_quiesce_daemon(http->daemon));
    http_wake(http);
}

void http_close(http_server *http) {
    uv_close((uv_handle_t *)&http->poll, NULL);
    uv_close((uv_handle_t *)&http->prepare, NULL);
    uv_close((uv_handle_t *)&http->check, NULL);
    uv_close((uv_handle_t *)&http->idle, NULL);
    uv_close((uv_handle_t *)&http->timer, NULL);
    /* Resumed connections take one run to come back and one to send their answers. */
    MHD_run(http->daemon);
    MHD_run(http->daemon);
    MHD_stop_daemon(http->daemon);
}
