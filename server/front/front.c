#include "front/front.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/log.h"
#include "store/store.h"

#define DRAIN_POLL_MS 10

/* ---- Stopping ---- */

static void stop(front *daemon) {
    if (daemon->phase == PHASE_STOPPED)
        return;
    daemon->phase = PHASE_STOPPED;
    states_close(&daemon->states);
    pool_stop(daemon->workers);
    http_close(&daemon->http);
    connections_close(&daemon->clients);
    uv_close((uv_handle_t *)&daemon->drain_timer, NULL);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
}

static void enter_phase(front *daemon, phase next, int64_t duration_ms) {
    daemon->phase = next;
    daemon->phase_ends_at = uv_now(&daemon->loop) + (uint64_t)duration_ms;
}

static void on_drain_tick(uv_timer_t *timer) {
    front *daemon = timer->data;
    bool time_is_up = uv_now(&daemon->loop) >= daemon->phase_ends_at;
    if (daemon->phase == PHASE_LEAVING && time_is_up) {
        http_stop_accepting(&daemon->http);
        enter_phase(daemon, PHASE_DRAINING, daemon->settings->drain_timeout_ms);
    } else if (daemon->phase == PHASE_DRAINING && (time_is_up || daemon->open_exchanges == 0)) {
        stop(daemon);
    }
}

static void on_signal(uv_signal_t *handle, int number) {
    front *daemon = handle->data;
    if (daemon->phase != PHASE_SERVING) {
        stop(daemon);
        return;
    }
    log_message(LOG_INFO, "draining", strsignal(number));
    enter_phase(daemon, PHASE_LEAVING, daemon->settings->drain_delay_ms);
    uv_timer_start(&daemon->drain_timer, on_drain_tick, 0, DRAIN_POLL_MS);
}

/* ---- Starting ---- */

/* The protocol of systemd's Type=notify is one datagram. */
static void notify_supervisor(const char *message) {
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || strlen(path) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, strlen(path));
    if (*path == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}

static void on_workers_started(void *user, bool ok) {
    front *daemon = user;
    if (!ok) {
        complain("the workers could not start");
        daemon->exit_status = 1;
        stop(daemon);
        return;
    }
    printf("listening on %s\n", daemon->http.url);
    fflush(stdout);
    notify_supervisor("READY=1");
}

/* Workers open the store for themselves. Trying it here gives one message rather than many. */
static bool check_store(const options *settings) {
    store models;
    bool usable = store_open(&models, settings->store, settings->max_store_bytes) == STORE_OK;
    store_close(&models);
    return usable || complain("--store %s: %s", settings->store, models.problem);
}

static void prepare_process(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Bodies and replies then reuse warm pages. */
    mallopt(M_MMAP_THRESHOLD, (int)(2 * PAYLOAD_HEAP_BYTES));
    mallopt(M_TRIM_THRESHOLD, (int)(4 * PAYLOAD_HEAP_BYTES));
}

static void watch_signals(front *daemon) {
    static const int numbers[COUNT_OF(daemon->signals)] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(&daemon->loop, &daemon->drain_timer);
    daemon->drain_timer.data = daemon;
}

static bool serve(front *daemon) {
    const options *settings = daemon->settings;
    if (!access_load(&daemon->access, settings) || !check_store(settings))
        return false;
    if (!metrics_open(&daemon->metrics) ||
        getrandom(&daemon->next_request_id, sizeof daemon->next_request_id, 0) < 0)
        return complain("there is no memory or randomness to start with");
    connections_open(&daemon->clients, &daemon->loop, settings->max_connections);
    if (!http_open(&daemon->http, daemon))
        return false;
    daemon->workers = pool_new(&daemon->loop, settings, on_workers_started, daemon);
    if (!daemon->workers) {
        http_close(&daemon->http);
        return complain("there is no memory to start with");
    }
    states_open(&daemon->states, &daemon->loop, settings, daemon->workers);
    watch_signals(daemon);
    pool_start(daemon->workers);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    pool_free(daemon->workers);
    return true;
}

int front_main(const options *settings) {
    prepare_process();
    front daemon = {.settings = settings};
    statistics_open(&daemon.statistics);
    int error = uv_loop_init(&daemon.loop);
    if (error) {
        complain("cannot create the event loop: %s", uv_strerror(error));
        return 1;
    }
    if (!log_open(settings->log) || !serve(&daemon))
        daemon.exit_status = 1;
    uv_loop_close(&daemon.loop);
    metrics_close(&daemon.metrics);
    statistics_close(&daemon.statistics);
    access_free(&daemon.access);
    log_close();
    return daemon.exit_status;
}
