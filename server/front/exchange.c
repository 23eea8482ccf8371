/* The way in: a request is routed and admitted on its headers, its body is gathered, and it goes to
 * a worker while its connection is suspended. */
#include "front/exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/conditions.h"
#include "front/state_routes.h"

/* libmicrohttpd cannot answer in the middle of a body. This much more of a refused one is read in
 * the hope of reaching its end; then the connection is closed. */
#define MOST_DISCARDED_BYTES (64 * RX_MIB)

const char *exchange_header(const exchange *current, const char *name) {
    if (*current->authority && strcasecmp(name, MHD_HTTP_HEADER_HOST) == 0)
        return current->authority;
    return MHD_lookup_connection_value(current->connection, MHD_HEADER_KIND, name);
}

const char *exchange_option(const exchange *current, const char *name) {
    return MHD_lookup_connection_value(current->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* ---- Headers ---- */

static bool wants_text(const exchange *current) {
    const char *format = exchange_option(current, "format");
    if (format)
        return strcmp(format, "text") == 0;
    const char *accepted = exchange_header(current, MHD_HTTP_HEADER_ACCEPT);
    const char *text = accepted ? strcasestr(accepted, "text/plain") : NULL;
    const char *json = accepted ? strcasestr(accepted, "application/json") : NULL;
    return text && (!json || text < json);
}

/* A client's own id is kept if it is safe to repeat in a header and in the log. */
static void choose_id(exchange *current) {
    static const char safe[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:=+/";
    const char *given = exchange_header(current, "X-Request-Id");
    if (given && *given && strlen(given) < sizeof current->id && !given[strspn(given, safe)])
        snprintf(current->id, sizeof current->id, "%s", given);
    else
        snprintf(current->id, sizeof current->id, "%016" PRIx64,
                 current->daemon->next_request_id++);
}

static bool check_head_size(exchange *current) {
    size_t size =
        MHD_get_connection_info(current->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size;
    if (size > RX_MAX_HEAD_BYTES)
        answer_failure(&current->answer, FAILURE_HEAD_TOO_LARGE,
                       "the request line and headers have %zu bytes, and the limit is %d "
                       "(RX_MAX_HEAD_BYTES); options can go in the body",
                       size, RX_MAX_HEAD_BYTES);
    return !has_answer(current);
}

static bool check_route(exchange *current) {
    const route_match *match = &current->match;
    if (match->route)
        return true;
    if (*match->allowed)
        answer_failure(&current->answer, FAILURE_WRONG_METHOD, "%s takes %s, not %s", current->path,
                       match->allowed, current->method);
    else
        answer_failure(&current->answer, FAILURE_UNKNOWN_ROUTE,
                       "there is no route %s; /openapi.json lists them", current->path);
    return false;
}

static bool check_version(exchange *current) {
    const route_match *match = &current->match;
    if (*match->version && strcmp(match->version, PROTOCOL_VERSION_OF_MODELS) != 0)
        answer_failure(&current->answer, FAILURE_UNKNOWN_MODEL,
                       "`%s` has no version `%s`: a name has only the version %s", match->target,
                       match->version, PROTOCOL_VERSION_OF_MODELS);
    return !has_answer(current);
}

static bool check_access(exchange *current) {
    credentials given = {
        .authorization = exchange_header(current, MHD_HTTP_HEADER_AUTHORIZATION),
        .origin = exchange_header(current, MHD_HTTP_HEADER_ORIGIN),
        .host = exchange_header(current, MHD_HTTP_HEADER_HOST),
    };
    return access_check(&current->daemon->access, given, current->match.route->needs,
                        &current->answer);
}

static bool check_phase(exchange *current) {
    if (current->daemon->phase >= PHASE_DRAINING && current->match.route->action)
        answer_failure(&current->answer, FAILURE_DRAINING, "the daemon is shutting down");
    return !has_answer(current);
}

/* Whether there is room for `more` bytes of the body. */
static bool check_room(exchange *current, uint64_t more) {
    const options *settings = current->daemon->settings;
    if (more > (uint64_t)settings->max_body_bytes - current->received)
        answer_failure(&current->answer, FAILURE_BODY_TOO_LARGE,
                       "the body is larger than the limit of %" PRId64 " bytes (--max-body-bytes)",
                       settings->max_body_bytes);
    else if (more)
        check_buffers(current, more);
    return !has_answer(current);
}

/* The path of a target, which may be in absolute form (RFC 9112, section 3.2.2). */
static const char *split_target(exchange *current, const char *target) {
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(target, schemes[i], strlen(schemes[i])) != 0)
            continue;
        const char *authority = target + strlen(schemes[i]);
        int length = (int)strcspn(authority, "/@");
        if (length == 0 || authority[length] == '@')
            break;
        snprintf(current->authority, sizeof current->authority, "%.*s", length, authority);
        return authority[length] ? authority + length : "/";
    }
    return target;
}

static exchange *new_exchange(front *daemon, struct MHD_Connection *connection, const char *method,
                              const char *target) {
    client *who =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange *current = who ? calloc(1, sizeof *current) : NULL;
    if (!current)
        return NULL;
    daemon->open_exchanges++;
    client_enter(who, CLIENT_TRANSFERRING);
    current->daemon = daemon;
    current->connection = connection;
    current->client = who;
    current->began_at = uv_hrtime();
    const char *path = split_target(current, target);
    current->answer.in_protocol = is_protocol_path(path);
    current->answer.as_text = !current->answer.in_protocol && wants_text(current);
    snprintf(current->method, sizeof current->method, "%s", method);
    snprintf(current->path, sizeof current->path, "%s", path);
    hide_state_id(current->path, sizeof current->path);
    choose_id(current);
    route_find(method, path, &current->match);
    return current;
}

static bool reserve_body(exchange *current, size_t size) {
    payload *body = &current->work.body;
    return changes_store(current) ? payload_reserve_once(body, size) : payload_reserve(body, size);
}

/* A large body cannot be refused politely once it has begun, so it is admitted only if it fits
 * beside what is still to come of the others. Small requests do not wait for such promises. */
static bool promise_room(exchange *current, uint64_t declared) {
    front *daemon = current->daemon;
    if (declared <= MOST_DISCARDED_BYTES || !current->match.route->action)
        return true;
    if (!check_buffers(current, daemon->promised_bytes + declared))
        return false;
    current->promised = declared;
    daemon->promised_bytes += declared;
    return true;
}

static void release_promise(exchange *current, uint64_t bytes) {
    bytes = bytes < current->promised ? bytes : current->promised;
    current->promised -= bytes;
    current->daemon->promised_bytes -= bytes;
}

/* An answer at this stage closes the connection, so it is given only to spare a body. */
static enum MHD_Result admit(exchange *current) {
    const char *length = exchange_header(current, MHD_HTTP_HEADER_CONTENT_LENGTH);
    bool chunked = exchange_header(current, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;
    uint64_t declared = length && !chunked ? strtoull(length, NULL, 10) : 0;
    bool admitted = check_head_size(current) && check_route(current) && check_access(current) &&
                    check_version(current) && check_phase(current) &&
                    check_room(current, declared) && promise_room(current, declared);
    if (admitted && current->match.route->action && !reserve_body(current, declared))
        answer_out_of_memory(&current->answer);
    current->body_is_unread = has_answer(current) && (declared || chunked);
    return current->body_is_unread ? send_answer(current) : MHD_YES;
}

/* ---- The body ---- */

static enum MHD_Result receive(exchange *current, const char *data, size_t size) {
    /* Routes that the front answers need no token, and must not be a way to fill its memory. */
    bool is_wanted = !has_answer(current) && current->match.route->action;
    if (is_wanted && check_room(current, size) && !payload_append(&current->work.body, data, size))
        answer_out_of_memory(&current->answer);
    current->received += size;
    release_promise(current, size);
    account_for_front(current->daemon);
    if (is_wanted && !has_answer(current))
        return MHD_YES;
    payload_clear(&current->work.body);
    current->discarded += size;
    return current->discarded > MOST_DISCARDED_BYTES ? MHD_NO : MHD_YES;
}

/* ---- The work ---- */

static bool only_reads(const exchange *current) {
    return strcmp(current->match.route->method, MHD_HTTP_METHOD_GET) == 0;
}

/* PUT and DELETE are judged by the store, under its lock. `tag` is as for judge_conditions. */
static void apply_conditions(exchange *current, const char *tag) {
    rx_bytes fields = {current->work.fields.data, current->work.fields.size};
    condition_outcome outcome = judge_conditions(fields, tag);
    if (outcome == IF_NONE_MATCH_FAILS && only_reads(current))
        current->answer.head.status = MHD_HTTP_NOT_MODIFIED;
    else if (outcome != CONDITIONS_HOLD)
        answer_failure(&current->answer, FAILURE_PRECONDITION, "%s does not hold: %s has %s%s",
                       condition_header(outcome), current->path,
                       tag && *tag ? "the entity tag " : "no entity tag", tag ? tag : "");
}

static enum MHD_Result send_outcome(exchange *current) {
    if (current->answer.head.status == MHD_HTTP_OK && only_reads(current))
        apply_conditions(current, current->answer.head.model_id);
    return send_answer(current);
}

/* Called when the body is complete, and again when the worker is done. */
static enum MHD_Result conclude(exchange *current) {
    if (has_answer(current))
        return send_outcome(current);
    if (current->submitted)
        return MHD_NO; /* the client has gone */
    const route *way = current->match.route;
    if (way->action || exchange_header(current, MHD_HTTP_HEADER_IF_MATCH) ||
        exchange_header(current, MHD_HTTP_HEADER_IF_NONE_MATCH))
        pack_fields(current);
    /* Of the targets of POST, only the list of models has a representation. */
    if (!has_answer(current) && strcmp(way->method, MHD_HTTP_METHOD_POST) == 0)
        apply_conditions(current, changes_store(current) ? "" : NULL);
    if (!has_answer(current) && way->serve)
        way->serve(current);
    if (has_answer(current) || !submit_exchange(current))
        return send_outcome(current);
    current->submitted = true;
    client_enter(current->client, CLIENT_AWAITING_WORKER);
    MHD_suspend_connection(current->connection);
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *user, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **state) {
    (void)version;
    front *daemon = user;
    bool is_new = !*state;
    if (is_new)
        *state = new_exchange(daemon, connection, method, path);
    exchange *current = *state;
    if (!current)
        return MHD_NO;
    client_spoke(&daemon->clients, current->client);
    if (is_new)
        return admit(current);
    size_t arrived = *size;
    *size = 0;
    return arrived ? receive(current, data, arrived) : conclude(current);
}

void exchange_end(void *user, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode how) {
    (void)connection;
    front *daemon = user;
    exchange *current = *state;
    if (!current)
        return;
    bool delivered = how == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    record_exchange(current, delivered);
    client_enter(current->client, CLIENT_IDLE);
    if (current->body_is_unread && delivered && daemon->phase != PHASE_STOPPED)
        client_linger(&daemon->clients, current->client);
    payload_clear(&current->work.fields);
    payload_clear(&current->work.body);
    payload_clear(&current->answer.body);
    release_promise(current, current->promised);
    account_for_front(daemon);
    free(current);
    *state = NULL;
    daemon->open_exchanges--;
}
