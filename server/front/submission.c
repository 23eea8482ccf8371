/* From a complete request to a job of the pool, and back. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "common/fields.h"
#include "front/affinity.h"
#include "front/exchange.h"

static int64_t bytes_of_front(const front *daemon) {
    return (int64_t)payload_total_bytes() + daemon->clients.count * (int64_t)CONNECTION_BYTES;
}

void account_for_front(const front *daemon) {
    ledger_enter_front(pool_ledger(daemon->workers), bytes_of_front(daemon));
}

static void refuse_for_lack_of(exchange *current, const char *what, int64_t limit,
                               const char *flag) {
    answer_failure(&current->answer, FAILURE_OVERLOADED,
                   "%s would pass the limit of %" PRId64 " bytes (%s)", what, limit, flag);
    connections_displace_slow(&current->daemon->clients);
}

/* Whether `bytes` could be in transit. */
static bool check_transit(exchange *current, uint64_t bytes) {
    const front *daemon = current->daemon;
    const options *settings = daemon->settings;
    int64_t held = bytes_of_front(daemon) - (int64_t)payload_total_bytes() + (int64_t)bytes;
    if (bytes > (uint64_t)settings->max_buffered_bytes)
        refuse_for_lack_of(current, "the bodies and replies in transit",
                           settings->max_buffered_bytes, "--max-buffered-bytes");
    else if (!ledger_has_room_for_front(pool_ledger(daemon->workers), held))
        refuse_for_lack_of(current, "the memory of the requests under way",
                           settings->max_memory_bytes, "--max-memory-bytes");
    else
        return true;
    return false;
}

bool check_buffers(exchange *current, uint64_t more) {
    return check_transit(current, payload_total_bytes() + more);
}

static enum MHD_Result pack_field(void *user, enum MHD_ValueKind kind, const char *name,
                                  const char *value) {
    exchange *current = user;
    bool is_header = kind == MHD_HEADER_KIND;
    bool is_secret = is_header && (strcasecmp(name, MHD_HTTP_HEADER_AUTHORIZATION) == 0 ||
                                   strcasecmp(name, MHD_HTTP_HEADER_COOKIE) == 0);
    if (is_secret || (!*name && !value))
        return MHD_YES;
    field item = {is_header ? FIELD_HEADER : FIELD_OPTION, name, value ? value : ""};
    if (!fields_add(&current->work.fields, item))
        answer_out_of_memory(&current->answer);
    else if (current->work.fields.size > RX_MAX_HEAD_BYTES)
        answer_failure(&current->answer, FAILURE_HEAD_TOO_LARGE,
                       "the query and headers pass the limit of %d bytes (RX_MAX_HEAD_BYTES)",
                       RX_MAX_HEAD_BYTES);
    return has_answer(current) ? MHD_NO : MHD_YES;
}

void pack_fields(exchange *current) {
    MHD_get_connection_values(current->connection, MHD_HEADER_KIND | MHD_GET_ARGUMENT_KIND,
                              pack_field, current);
}

/* As far as the front can tell without the body; or NULL. */
static const char *model_of(const exchange *current) {
    return *current->match.target ? current->match.target : exchange_option(current, "model");
}

static void keep_statistics(exchange *current) {
    statistics *all = &current->daemon->statistics;
    const job *work = &current->work;
    bool succeeded = current->answer.head.status == MHD_HTTP_OK;
    if (work->lane == LANE_RUN)
        statistics_count(all, work, model_of(current));
    else if (succeeded && strcmp(work->action, STATISTICS_ACTION) == 0)
        statistics_answer(all, &current->answer);
    else if (succeeded && strcmp(current->method, MHD_HTTP_METHOD_DELETE) == 0)
        statistics_forget(all, work->target);
}

static void on_job_done(job *finished) {
    exchange *current = finished->owner;
    if (states_make_wait(finished))
        return;
    states_explain(finished);
    payload_clear(&finished->body);
    /* The size of a reply is not known before, so it is refused only once others fill the buffers.
     * A change to the store has happened by now, and must be acknowledged. */
    if (has_answer(current) && !changes_store(current))
        check_transit(current, payload_total_bytes() - current->answer.body.size);
    states_settle(finished);
    keep_statistics(current);
    account_for_front(current->daemon);
    client_enter(current->client, CLIENT_TRANSFERRING);
    client_spoke(&current->daemon->clients, current->client);
    MHD_resume_connection(current->connection);
    http_wake(&current->daemon->http);
}

static uint64_t guess_affinity(const exchange *current) {
    const char *model = model_of(current), *id = exchange_option(current, "state");
    char word[GUESSED_WORD_SIZE];
    if (model || (!id && guess_word(&current->work.body, "\"model\"", word)))
        return affinity_of_reference(model ? model : word);
    if (!id && !guess_word(&current->work.body, "\"state\"", word))
        return 0;
    const kept_state *found = state_find(&current->daemon->states, id ? id : word, false);
    return affinity_of_reference(found ? found->model_id : NULL);
}

/* Without a stored model, the magnitude of the body is the best sign of what a job costs. */
static uint64_t share_key_of(const job *work) {
    return work->affinity ? work->affinity : (uint64_t)__builtin_clzll(work->body.size | 1);
}

bool submit_exchange(exchange *current) {
    job *work = &current->work;
    work->state.table = &current->daemon->states;
    if (strcmp(current->match.route->action, "delete") == 0 &&
        states_use_model(work->state.table, current->match.target)) {
        answer_failure(&current->answer, FAILURE_MODEL_IN_USE,
                       "the model %s has states, which must be deleted or expire first",
                       current->match.target);
        return false;
    }
    work->action = current->match.route->action;
    work->target = current->match.target;
    work->lane = current->match.route->lane;
    work->affinity = work->lane == LANE_RUN ? guess_affinity(current) : 0;
    work->share_key = share_key_of(work);
    work->client_socket = current->client->socket;
    work->answer = &current->answer;
    work->done = on_job_done;
    work->owner = current;
    if (pool_submit(current->daemon->workers, work))
        return true;
    keep_statistics(current);
    return false;
}
