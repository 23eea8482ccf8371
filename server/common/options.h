/* The daemon's flags. Each is also an environment variable: --max-queue is RELAXD_MAX_QUEUE. */
#ifndef RELAXD_OPTIONS_H
#define RELAXD_OPTIONS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/support.h"
#include "relax/limits.h"

typedef struct text_list {
    const char *items[RX_MAX_PLUGINS];
    int count;
} text_list;

typedef struct options {
    const char *host;
    int64_t port;
    int64_t workers;
    int64_t threads;
    const char *store;
    const char *log;
    text_list plugins;

    const char *token_file;
    const char *allow_hosts;
    const char *tls_cert;
    const char *tls_key;
    bool allow_anonymous;

    int64_t timeout_ms;
    int64_t max_memory_bytes;
    int64_t max_body_bytes;
    int64_t max_reply_bytes;
    int64_t max_tensor_bytes;
    int64_t max_cache_bytes;
    int64_t max_worker_bytes;
    int64_t max_buffered_bytes;
    int64_t max_store_bytes;
    int64_t max_states;
    int64_t max_state_bytes;
    int64_t max_all_states_bytes;
    int64_t state_idle_seconds;
    int64_t max_queue;
    int64_t max_connections;
    int64_t idle_seconds;
    int64_t drain_delay_ms;
    int64_t drain_timeout_ms;

    /* Workers are started with the same arguments. */
    int argc;
    char **argv;
    char default_store[PATH_MAX];
} options;

/* False if the program should end with `out_exit_status`; the help or the mistake is printed. */
bool options_parse(options *out, int argc, char **argv, int *out_exit_status);

#endif
