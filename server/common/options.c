#include "common/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/machine.h"
#include "relax/limits.h"
#include "relax/relax.h"

#define USAGE_ERROR 2
#define MOST_BYTES (INT64_C(1) << 60)
#define MOST_STATE_BYTES (INT64_C(1) << 40)
#define MOST_MS INT64_C(2000000000)
#define SIZE_SUFFIXES "KMGT"
/* A small container on a large machine is better off with fewer workers than processors. */
#define MEMORY_FOR_A_WORKER (128 * RX_MIB)

typedef enum flag_kind { FLAG_TEXT, FLAG_TEXTS, FLAG_SWITCH, FLAG_NUMBER, FLAG_BYTES } flag_kind;

typedef struct flag {
    const char *name;
    const char *placeholder;
    size_t offset;
    flag_kind kind;
    const char *help;
    int64_t least, most;
    const char *derivation; /* of a default that depends on the memory */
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
    {"max-memory-bytes", "SIZE", AT(max_memory_bytes), FLAG_BYTES, "the memory of all processes",
     64 * RX_MIB, MOST_BYTES, "7/8 of the machine's"},
    {"max-body-bytes", "SIZE", AT(max_body_bytes), FLAG_BYTES, "one body", 1, MOST_BYTES,
     "3/4 of that memory"},
    {"max-reply-bytes", "SIZE", AT(max_reply_bytes), FLAG_BYTES, "one reply", 1, MOST_BYTES},
    {"max-tensor-bytes", "SIZE", AT(max_tensor_bytes), FLAG_BYTES, "the tensors of one run", 1,
     MOST_BYTES},
    {"max-cache-bytes", "SIZE", AT(max_cache_bytes), FLAG_BYTES, "one worker's compiled models", 1,
     MOST_BYTES, "that memory"},
    {"max-worker-bytes", "SIZE", AT(max_worker_bytes), FLAG_BYTES, "one worker's memory",
     64 * RX_MIB, MOST_BYTES, "that memory"},
    {"max-buffered-bytes", "SIZE", AT(max_buffered_bytes), FLAG_BYTES,
     "all bodies and replies in transit", 1, MOST_BYTES, "3/4 of that memory"},
    {"max-store-bytes", "SIZE", AT(max_store_bytes), FLAG_BYTES, "stored models and their cache", 1,
     MOST_BYTES},
    {"max-states", "N", AT(max_states), FLAG_NUMBER, "states and sequences", 1, 1000000},
    {"max-state-bytes", "SIZE", AT(max_state_bytes), FLAG_BYTES, "the tensors of one state", 1,
     MOST_STATE_BYTES},
    {"max-all-states-bytes", "SIZE", AT(max_all_states_bytes), FLAG_BYTES, "all states", 1,
     MOST_BYTES, "1/2 of that memory"},
    {"state-idle-seconds", "N", AT(state_idle_seconds), FLAG_NUMBER, "disuse that ends a state", 1,
     MOST_MS},
    {"max-queue", "N", AT(max_queue), FLAG_NUMBER, "waiting requests of one kind", 1, 1000000},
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
    *out = (options){
        .host = "127.0.0.1",
        .port = 8080,
        .threads = lesser(usable_cpus(), RX_MAX_THREADS),
        .log = "requests",
        .timeout_ms = RX_DEFAULT_TIMEOUT_MS,
        .max_reply_bytes = RX_DEFAULT_REPLY_BYTES,
        .max_tensor_bytes = RX_DEFAULT_TENSOR_BYTES,
        .max_store_bytes = RX_DEFAULT_STORE_BYTES,
        .max_states = RX_DEFAULT_STATES,
        .max_state_bytes = RX_DEFAULT_STATE_BYTES,
        .state_idle_seconds = RX_DEFAULT_STATE_IDLE_SECONDS,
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

/* The rest is for the kernel, and for the pages of the program and of the models that are read. */
static int64_t default_memory(void) {
    int64_t memory = usable_memory();
    return memory - lesser(memory / 2, greater(memory / 8, 64 * RX_MIB));
}

/* Fills in what is still 0. The parts add up to more than the whole, since any one may be alone. */
static void derive_defaults(options *out) {
    if (!out->max_memory_bytes)
        out->max_memory_bytes = default_memory();
    int64_t memory = out->max_memory_bytes;
    if (!out->workers)
        out->workers =
            lesser(lesser(usable_cpus(), RX_MAX_WORKERS), greater(1, memory / MEMORY_FOR_A_WORKER));
    if (!out->max_worker_bytes)
        out->max_worker_bytes = memory;
    if (!out->max_cache_bytes)
        out->max_cache_bytes = memory;
    if (!out->max_all_states_bytes)
        out->max_all_states_bytes = memory / 2;
    int64_t in_transit = memory / 4 * 3;
    if (!out->max_buffered_bytes)
        out->max_buffered_bytes = greater(in_transit, out->max_body_bytes);
    if (!out->max_body_bytes)
        out->max_body_bytes = lesser(in_transit, out->max_buffered_bytes);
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
    if (which->derivation) {
        printf(" (%s)", which->derivation);
        return;
    }
    if (which->kind == FLAG_TEXT && *(const char *const *)field)
        printf(" (%s)", *(const char *const *)field);
    if (which->kind == FLAG_NUMBER)
        printf(" (%" PRId64 ")", *(const int64_t *)field);
    if (which->kind == FLAG_BYTES)
        printf(" (%" PRId64 "G)", *(const int64_t *)field / RX_GIB);
}

static void print_help(void) {
    options defaults;
    set_defaults(&defaults);
    derive_defaults(&defaults);
    puts("Usage: relaxd [OPTION]...\n"
         "Checks, legalizes and runs Relax modules and ONNX models over HTTP.\n\nOptions:");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", flags[i].name, flags[i].placeholder);
        printf("  %-27s %s", usage, flags[i].help);
        print_default(&defaults, &flags[i]);
        putchar('\n');
    }
    puts("  --help, --version\n\n"
         "A SIZE is bytes, or a number with K, M, G or T. Every option is also an environment\n"
         "variable, such as RELAXD_MAX_QUEUE for --max-queue; the option wins.");
}

/* What getopt_long gives for each option. */
enum { OPTION_HELP = 'h', OPTION_VERSION = 256, OPTION_FIRST_FLAG };

static void list_options(struct option *out) {
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        *out++ = (struct option){
            flags[i].name, flags[i].kind == FLAG_SWITCH ? optional_argument : required_argument,
            NULL, OPTION_FIRST_FLAG + (int)i};
    *out++ = (struct option){"help", no_argument, NULL, OPTION_HELP};
    *out++ = (struct option){"version", no_argument, NULL, OPTION_VERSION};
    *out = (struct option){0};
}

/* One would stop working, or change its meaning, when a later release adds a flag. */
static bool is_abbreviation(const char *argument, const flag *which) {
    return strcspn(argument, "=") != strlen("--") + strlen(which->name);
}

/* False if the program should end: after a mistake, or with `*out_exit_status` set to 0. */
static bool read_arguments(options *out, bool out_given[COUNT_OF(flags)], int *out_exit_status) {
    struct option known[COUNT_OF(flags) + 3];
    list_options(known);
    while (optind < out->argc) {
        const char *argument = out->argv[optind];
        int found = getopt_long(out->argc, out->argv, "+:h", known, NULL);
        if (found >= OPTION_FIRST_FLAG &&
            is_abbreviation(argument, &flags[found - OPTION_FIRST_FLAG]))
            found = '?';
        if (found == OPTION_HELP)
            print_help();
        if (found == OPTION_VERSION)
            printf("relaxd %s\n", rx_version());
        if (found == OPTION_HELP || found == OPTION_VERSION) {
            *out_exit_status = 0;
            return false;
        }
        if (found == ':')
            return complain("%s needs a value", argument);
        if (found < OPTION_FIRST_FLAG)
            return complain("unknown option '%s'; --help lists them", argument);
        if (!assign(out, &flags[found - OPTION_FIRST_FLAG], argument, optarg ? optarg : "true"))
            return false;
        out_given[found - OPTION_FIRST_FLAG] = true;
    }
    return true;
}

bool options_parse(options *out, int argc, char **argv, int *out_exit_status) {
    set_defaults(out);
    out->argc = argc;
    out->argv = argv;
    *out_exit_status = USAGE_ERROR;
    bool given[COUNT_OF(flags)] = {false};
    if (!read_arguments(out, given, out_exit_status) || !read_environment(out, given))
        return false;
    derive_defaults(out);
    return check_consistency(out);
}
