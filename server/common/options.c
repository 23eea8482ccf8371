#include "common/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cpus.h"
#include "relax/limits.h"
#include "relax/relax.h"

#define USAGE_ERROR 2
#define MOST_BYTES (INT64_C(1) << 60)
#define MOST_MS INT64_C(2000000000)
#define SIZE_SUFFIXES "KMGT"

typedef enum flag_kind { FLAG_TEXT, FLAG_TEXTS, FLAG_SWITCH, FLAG_NUMBER, FLAG_BYTES } flag_kind;

typedef struct flag {
    const char *name;
    const char *placeholder;
    size_t offset;
    flag_kind kind;
    const char *help;
    int64_t least, most;
} flag;

#define AT(field) offsetof(options, field)

static const flag flags[] = {
    {"host", "ADDRESS", AT(host), FLAG_TEXT, "the address to listen on"},
    {"port", "N", AT(port), FLAG_NUMBER, "the port; 0 picks a free one", 0, UINT16_MAX},
    {"workers", "N", AT(workers), FLAG_NUMBER, "requests served at once", 1, RX_MAX_WORKERS},
    {"threads", "N", AT(threads), FLAG_NUMBER, "threads for one request", 1, RX_MAX_THREADS},
    {"store", "DIR", AT(store), FLAG_TEXT, "where models are kept"},
    {"log", "WHAT", AT(log), FLAG_TEXT, "requests, errors or off"},
    {"plugin", "FILE", AT(plugins), FLAG_TEXTS,
     "external functions: FILE.so[=ARGUMENT]; repeatable"},
    {"token-file", "FILE", AT(token_file), FLAG_TEXT, "bearer tokens, one a line"},
    {"allow-anonymous", "", AT(allow_anonymous), FLAG_SWITCH, "serve a network without tokens"},
    {"allow-hosts", "NAMES", AT(allow_hosts), FLAG_TEXT, "host names served without tokens, or *"},
    {"tls-cert", "FILE", AT(tls_cert), FLAG_TEXT, "serve HTTPS with this PEM certificate chain"},
    {"tls-key", "FILE", AT(tls_key), FLAG_TEXT, "the certificate's PEM key"},
    {"timeout-ms", "N", AT(timeout_ms), FLAG_NUMBER, "time for one request", 1, MOST_MS},
    {"max-body-bytes", "SIZE", AT(max_body_bytes), FLAG_BYTES, "one body", 1, MOST_BYTES},
    {"max-reply-bytes", "SIZE", AT(max_reply_bytes), FLAG_BYTES, "one reply", 1, MOST_BYTES},
    {"max-tensor-bytes", "SIZE", AT(max_tensor_bytes), FLAG_BYTES, "the tensors of one run", 1,
     MOST_BYTES},
    {"max-cache-bytes", "SIZE", AT(max_cache_bytes), FLAG_BYTES, "one worker's compiled models", 1,
     MOST_BYTES},
    {"max-worker-bytes", "SIZE", AT(max_worker_bytes), FLAG_BYTES, "one worker's memory",
     64 * RX_MIB, MOST_BYTES},
    {"max-buffered-bytes", "SIZE", AT(max_buffered_bytes), FLAG_BYTES,
     "all bodies and replies in transit", 1, MOST_BYTES},
    {"max-store-bytes", "SIZE", AT(max_store_bytes), FLAG_BYTES, "all stored models", 1,
     MOST_BYTES},
    {"max-queue", "N", AT(max_queue), FLAG_NUMBER, "waiting runs, and waiting checks", 1, 1000000},
    {"max-connections", "N", AT(max_connections), FLAG_NUMBER, "open connections", 1, 1000000},
    {"idle-seconds", "N", AT(idle_seconds), FLAG_NUMBER, "silence that ends a connection", 1,
     86400},
    {"drain-delay-ms", "N", AT(drain_delay_ms), FLAG_NUMBER,
     "after SIGTERM, time to go on accepting", 0, MOST_MS},
    {"drain-timeout-ms", "N", AT(drain_timeout_ms), FLAG_NUMBER,
     "after that, time for requests to finish", 0, MOST_MS},
};

static const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void set_defaults(options *out) {
    int cpus = usable_cpus();
    *out = (options){
        .host = "127.0.0.1",
        .port = 8080,
        .workers = cpus < RX_MAX_WORKERS ? cpus : RX_MAX_WORKERS,
        .threads = cpus < RX_MAX_THREADS ? cpus : RX_MAX_THREADS,
        .log = "requests",
        .timeout_ms = RX_DEFAULT_TIMEOUT_MS,
        .max_body_bytes = RX_DEFAULT_BODY_BYTES,
        .max_reply_bytes = RX_DEFAULT_REPLY_BYTES,
        .max_tensor_bytes = RX_DEFAULT_TENSOR_BYTES,
        .max_cache_bytes = RX_DEFAULT_CACHE_BYTES,
        .max_worker_bytes = RX_DEFAULT_WORKER_BYTES,
        .max_buffered_bytes = RX_DEFAULT_BUFFERED_BYTES,
        .max_store_bytes = RX_DEFAULT_STORE_BYTES,
        .max_queue = RX_DEFAULT_QUEUE_LENGTH,
        .max_connections = RX_DEFAULT_CONNECTIONS,
        .idle_seconds = RX_DEFAULT_IDLE_SECONDS,
        .drain_timeout_ms = RX_DEFAULT_DRAIN_MS,
    };
    const char *data_home = environment("XDG_DATA_HOME");
    const char *base = data_home ? data_home : environment("HOME");
    if (base) {
        snprintf(out->default_store, sizeof out->default_store, "%s%s/relaxd", base,
                 data_home ? "" : "/.local/share");
        out->store = out->default_store;
    }
}

static bool parse_number(const flag *which, const char *text, int64_t *out) {
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || !isdigit((unsigned char)*text))
        return false;
    const char *suffix = *end && which->kind == FLAG_BYTES ? strchr(SIZE_SUFFIXES, *end) : NULL;
    if (suffix) {
        int64_t unit = INT64_C(1024) << (10 * (strlen(SIZE_SUFFIXES) - strlen(suffix)));
        if (__builtin_mul_overflow(value, unit, &value))
            return false;
        end++;
    }
    *out = value;
    return !*end && value >= which->least && value <= which->most;
}

/* `source` is the flag or variable as the user wrote it. */
static bool assign(options *out, const flag *which, const char *source, const char *text) {
    void *field = (char *)out + which->offset;
    if (which->kind == FLAG_TEXT) {
        *(const char **)field = text;
        return true;
    }
    if (which->kind == FLAG_TEXTS) {
        text_list *list = field;
        if (list->count == (int)COUNT_OF(list->items))
            return complain("%s may be given at most %d times", source, list->count);
        list->items[list->count++] = text;
        return true;
    }
    if (which->kind == FLAG_SWITCH) {
        bool on = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
        *(bool *)field = on;
        return on || strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
               complain("%s takes true or false, not '%s'", source, text);
    }
    return parse_number(which, text, field) ||
           complain("%s takes a whole number from %" PRId64 " to %" PRId64 "%s, not '%s'", source,
                    which->least, which->most,
                    which->kind == FLAG_BYTES ? " (K, M, G or T may follow)" : "", text);
}

/* A variable whose flag is given is not even read: Kubernetes sets RELAXD_PORT to a URL. */
static bool read_environment(options *out, const bool given[COUNT_OF(flags)]) {
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (given[i])
            continue;
        char name[64];
        snprintf(name, sizeof name, "RELAXD_%s", flags[i].name);
        for (char *c = name; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        const char *value = environment(name);
        if (value && !assign(out, &flags[i], name, value))
            return false;
    }
    return true;
}

static const flag *find_flag(const char *argument) {
    if (strncmp(argument, "--", 2) != 0)
        return NULL;
    const char *name = argument + 2;
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, name, length) == 0)
            return &flags[i];
    return NULL;
}

static bool read_arguments(options *out, int argc, char **argv, bool out_given[COUNT_OF(flags)]) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        const flag *which = find_flag(argument);
        if (!which)
            return complain("unknown option '%s'; --help lists them", argument);
        const char *equals = strchr(argument, '=');
        const char *value = equals ? equals + 1 : which->kind == FLAG_SWITCH ? "true" : argv[++i];
        if (!value)
            return complain("%s needs a value", argument);
        if (!assign(out, which, argument, value))
            return false;
        out_given[which - flags] = true;
    }
    return true;
}

static bool check_consistency(const options *given) {
    if (!given->store)
        return complain("HOME is not set, so say where models go with --store DIR");
    if (!given->tls_cert != !given->tls_key)
        return complain("--tls-cert and --tls-key go together");
    if (given->max_body_bytes > given->max_buffered_bytes)
        return complain("--max-body-bytes cannot be more than --max-buffered-bytes");
    return true;
}

static void print_default(const options *defaults, const flag *which) {
    const void *field = (const char *)defaults + which->offset;
    if (which->kind == FLAG_TEXT && *(const char *const *)field)
        printf(" (%s)", *(const char *const *)field);
    if (which->kind == FLAG_NUMBER)
        printf(" (%" PRId64 ")", *(const int64_t *)field);
    if (which->kind == FLAG_BYTES)
        printf(" (%" PRId64 "G)", *(const int64_t *)field / RX_GIB);
}

static void print_help(const options *defaults) {
    puts("Usage: relaxd [OPTION]...\n"
         "Checks, legalizes and runs Relax modules and ONNX models over HTTP.\n\nOptions:");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", flags[i].name, flags[i].placeholder);
        printf("  %-27s %s", usage, flags[i].help);
        print_default(defaults, &flags[i]);
        putchar('\n');
    }
    puts("  --help, --version\n\n"
         "A SIZE is bytes, or a number with K, M, G or T. Every option is also an environment\n"
         "variable, such as RELAXD_MAX_QUEUE for --max-queue; the option wins.");
}

bool options_parse(options *out, int argc, char **argv, int *out_exit_status) {
    set_defaults(out);
    out->argc = argc;
    out->argv = argv;
    *out_exit_status = 0;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help(out);
            return false;
        }
        if (strcmp(argv[i], "--version") == 0) {
            printf("relaxd %s\n", rx_version());
            return false;
        }
    }
    *out_exit_status = USAGE_ERROR;
    bool given[COUNT_OF(flags)] = {false};
    return read_arguments(out, argc, argv, given) && read_environment(out, given) &&
           check_consistency(out);
}
