/* The way out: the answer with its headers, then the log line and the counts. */
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "front/exchange.h"
#include "front/home.h"

/* As proxies log a request whose client left before the answer. */
#define STATUS_CLIENT_GONE 499
#define NANOS_PER_MICRO 1000

/* The exchange keeps the bytes until it ends, so that they count against --max-buffered-bytes. */
static struct MHD_Response *new_response(const payload *body) {
    if (!body->in_file)
        return MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_PERSISTENT);
    int fd = fcntl(body->fd, F_DUPFD_CLOEXEC, 0);
    struct MHD_Response *response = fd >= 0 ? MHD_create_response_from_fd64(body->size, fd) : NULL;
    if (!response)
        close_quietly(fd);
    return response;
}

static void add_headers(const exchange *current, struct MHD_Response *response) {
    const answer_head *head = &current->answer.head;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, head->content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Request-Id", current->id);
    if (strcmp(head->content_type, CONTENT_HTML) == 0)
        MHD_add_response_header(response, "Content-Security-Policy", PAGE_POLICY);
    if (*head->model_id || (current->match.route && current->match.route->serve == serve_home))
        MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT);
    if (*head->model_id) {
        char tag[sizeof head->model_id + 2];
        snprintf(tag, sizeof tag, "\"%s\"", head->model_id);
        MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, tag);
    }
    if (*head->content_encoding)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, head->content_encoding);
    if (*head->json_length)
        MHD_add_response_header(response, PROTOCOL_LENGTH_HEADER, head->json_length);
    if (head->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (head->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, current->match.allowed);
    if (head->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (current->daemon->phase != PHASE_SERVING)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
}

enum MHD_Result send_answer(exchange *current) {
    struct MHD_Response *response = new_response(&current->answer.body);
    if (!response)
        return MHD_NO;
    add_headers(current, response);
    enum MHD_Result result =
        MHD_queue_response(current->connection, (unsigned)current->answer.head.status, response);
    MHD_destroy_response(response);
    return result;
}

static void log_client(log_line *line, struct MHD_Connection *connection) {
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    char text[INET6_ADDRSTRLEN];
    if (address && uv_ip_name(address, text, sizeof text) == 0)
        log_text(line, "client", text);
}

void record_exchange(const exchange *ended, bool delivered) {
    int status = delivered ? ended->answer.head.status : STATUS_CLIENT_GONE;
    uint64_t nanos = uv_hrtime() - ended->began_at;
    metrics_count(&ended->daemon->metrics, ended->match.route, status, nanos);

    log_line line;
    if (!log_begin(&line, status >= 500 ? LOG_ERROR : LOG_INFO, "request"))
        return;
    log_text(&line, "id", ended->id);
    log_client(&line, ended->connection);
    log_text(&line, "method", ended->method);
    log_text(&line, "path", ended->path);
    log_number(&line, "status", status);
    log_number(&line, "micros", (int64_t)(nanos / NANOS_PER_MICRO));
    log_number(&line, "received", (int64_t)ended->received);
    log_number(&line, "sent",
               delivered && status != MHD_HTTP_NOT_MODIFIED ? (int64_t)ended->answer.body.size : 0);
    const job *work = &ended->work;
    if (work->started_at) {
        log_number(&line, "queue_micros",
                   (int64_t)((work->started_at - work->queued_at) / NANOS_PER_MICRO));
        log_number(&line, "worker", work->worker_pid);
    }
    log_end(&line);
}
