/* Requests over HTTP, with libcurl. */
#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

#include "escape.h"
#include "request.h"

enum { DEFAULT_RETRIES = 5, CONNECT_SECONDS = 20, LONGEST_PAUSE_SECONDS = 30 };
enum { PROGRESS_AFTER_MICROS = 500000, PROGRESS_EVERY_MICROS = 100000 };

typedef struct remote {
    CURL *curl;
    const char *url, *token;
    const char *shown_url; /* without a password */
    long retries;
    char problem[CURL_ERROR_SIZE];
    bool unreachable; /* further requests would only wait as long again */
} remote;

typedef struct transfer {
    CURL *curl;
    request_body body;
    size_t piece, offset; /* how far the body has been sent */
    buffer *reply;
    curl_off_t shown_at; /* 0 while no progress is on the screen */
} transfer;

static void release_url(void *url) {
    curl_url_cleanup(url);
}

static void release_headers(void *headers) {
    curl_slist_free_all(headers);
}

static void release_curl(void *curl) {
    curl_easy_cleanup(curl);
    curl_global_cleanup();
}

static const char *url_part(CURLU *url, CURLUPart which) {
    char *text;
    return curl_url_get(url, which, &text, 0) == CURLUE_OK ? defer(curl_free, text) : "";
}

static void set_address(remote *daemon, const char *text) {
    CURLU *url = defer(release_url, curl_url());
    bool is_url = curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) == CURLUE_OK;
    const char *scheme = url_part(url, CURLUPART_SCHEME), *host = url_part(url, CURLUPART_HOST);
    if (!is_url || (!same(scheme, "http") && !same(scheme, "https")))
        die("`%s` is not an http or https URL", text);
    /* A proxy's loopback is not ours. */
    if (same(host, "localhost") || same(host, "127.0.0.1") || same(host, "[::1]"))
        curl_easy_setopt(daemon->curl, CURLOPT_NOPROXY, "*");
    const char *whole = url_part(url, CURLUPART_URL);
    daemon->url = formatted("%s%s", whole, ends_with(whole, "/") ? "" : "/");
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    daemon->shown_url = url_part(url, CURLUPART_URL);
}

static long read_retries(const char *text) {
    char *end = NULL;
    long retries = text ? strtol(text, &end, 10) : DEFAULT_RETRIES;
    if (text && (end == text || *end || retries < 0))
        die("--retries takes a number from 0 up, not `%s`", text);
    return retries;
}

remote *open_remote(const arguments *given) {
    remote *daemon = allocate(sizeof *daemon);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    CURL *curl = daemon->curl = defer(release_curl, curl_easy_init());
    const char *url = flag_or_variable(given, FLAG_URL, "RELAXCTL_URL");
    set_address(daemon, url ? url : DEFAULT_URL);
    daemon->token = flag_or_variable(given, FLAG_TOKEN, "RELAXCTL_TOKEN");
    daemon->retries = read_retries(flag_value(given, FLAG_RETRIES));
    const char *certificates = flag_or_variable(given, FLAG_CACERT, "RELAXCTL_CACERT");
    if (certificates)
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, formatted("relaxctl/%s", rx_version()));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, daemon->problem);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!isatty(STDERR_FILENO));
    return daemon;
}

static size_t give_body(char *out, size_t size, size_t count, void *argument) {
    transfer *work = argument;
    size_t room = size * count, filled = 0;
    while (filled < room && work->piece < work->body.count) {
        rx_bytes piece = work->body.pieces[work->piece];
        size_t left = piece.size - work->offset, step = left < room - filled ? left : room - filled;
        memcpy(out + filled, (const char *)piece.data + work->offset, step);
        filled += step;
        work->offset = step == left ? 0 : work->offset + step;
        work->piece += step == left;
    }
    return filled;
}

/* libcurl starts again when a connection that it kept turns out to be closed. */
static int rewind_body(void *argument, curl_off_t offset, int origin) {
    transfer *work = argument;
    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    work->piece = work->offset = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t take_reply(char *data, size_t size, size_t count, void *reply) {
    buffer_append(reply, data, size * count);
    return size * count;
}

static int show_progress(void *argument, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent) {
    transfer *work = argument;
    curl_off_t now = 0;
    curl_easy_getinfo(work->curl, CURLINFO_TOTAL_TIME_T, &now);
    if (now < PROGRESS_AFTER_MICROS || now < work->shown_at + PROGRESS_EVERY_MICROS)
        return 0;
    work->shown_at = now;
    if (received > 0 || sent < to_send)
        fprintf(stderr, "\r%s %.1f of %.1f MB\033[K", received ? "receiving" : "sending",
                (double)(received ? received : sent) / 1e6,
                (double)(received ? to_receive : to_send) / 1e6);
    else
        fprintf(stderr, "\rwaiting for the daemon, %.0f s\033[K", (double)now / 1e6);
    return 0;
}

static const char *address_of(const remote *daemon, const request *asked) {
    buffer *url = buffer_new();
    buffer_add(url, formatted("%sv1/%s", daemon->url, asked->route));
    const cJSON *option;
    cJSON_ArrayForEach (option, asked->options)
        buffer_add(url, formatted("%c%s=%s", option == asked->options->child ? '?' : '&',
                                  option->string, uri_encoded(option->valuestring, "")));
    return url->data;
}

static struct curl_slist *headers_of(const remote *daemon, const request *asked) {
    struct curl_slist *headers =
        defer(release_headers, curl_slist_append(NULL, "Content-Type: application/octet-stream"));
    if (daemon->token)
        curl_slist_append(headers, formatted("Authorization: Bearer %s", visible(daemon->token)));
    if (asked->if_match)
        curl_slist_append(headers, formatted("If-Match: \"%s\"", visible(asked->if_match)));
    return headers;
}

static response try_once(remote *daemon, const request *asked, request_body body) {
    CURL *curl = daemon->curl;
    transfer *work = allocate(sizeof *work);
    *work = (transfer){curl, body, .reply = buffer_new()};
    curl_easy_setopt(curl, CURLOPT_URL, address_of(daemon, asked));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_of(daemon, asked));
    curl_easy_setopt(curl, CURLOPT_UPLOAD, (long)(asked->method[0] == 'P'));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, asked->method);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(curl, CURLOPT_READDATA, work);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, work);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, work->reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, show_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, work);

    CURLcode result = daemon->unreachable ? CURLE_COULDNT_CONNECT : curl_easy_perform(curl);
    if (work->shown_at)
        fputs("\r\033[K", stderr);
    daemon->unreachable = result == CURLE_COULDNT_CONNECT || result == CURLE_COULDNT_RESOLVE_HOST ||
                          result == CURLE_OPERATION_TIMEDOUT;
    if (result != CURLE_OK)
        return failed_response(
            "no-daemon",
            formatted("no answer from %s: %s%s", daemon->shown_url,
                      *daemon->problem ? daemon->problem : curl_easy_strerror(result),
                      daemon->unreachable ? "; start relaxd, or give --url or --local" : ""));
    response answer = {.body = buffer_bytes(work->reply)};
    const char *type = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    answer.content_type = formatted("%s", type ? type : "");
    return answer;
}

/* As long as the daemon asks, and longer each time, at moments that differ between clients. */
static void pause_before_retry(const remote *daemon, long attempt) {
    curl_off_t asked = 0;
    curl_easy_getinfo(daemon->curl, CURLINFO_RETRY_AFTER, &asked);
    double seconds = 0.1 * (double)(1L << (attempt < 16 ? attempt : 16));
    seconds = seconds > (double)asked ? seconds : (double)asked;
    seconds = seconds < LONGEST_PAUSE_SECONDS ? seconds : LONGEST_PAUSE_SECONDS;
    seconds *= 1 + (getpid() % 64) / 256.0;
    fprintf(stderr, "relaxctl: the daemon is busy; trying again in %.1f s\n", seconds);
    sleep((unsigned)seconds);
    usleep((useconds_t)((seconds - (unsigned)seconds) * 1e6));
}

/* A proxy's error page, or another server's welcome, must not pass for a verdict. */
static bool is_from_daemon(const request *asked, const response *answer) {
    if (is_json(answer))
        return raw_member(answer->body, "diagnostics").data != NULL;
    const char *format = text_member(asked->options, "format");
    const char *type = same(format, "text") ? "text/plain"
                       : same(format, "dot")
                           ? "text/vnd.graphviz"
                           : formatted("application/x-%s", format ? format : "json");
    if (same(asked->route, "export"))
        type = "application/x-tar";
    return strncmp(answer->content_type, type, strlen(type)) == 0;
}

response ask_remote(remote *daemon, const request *asked, request_body body) {
    response answer = try_once(daemon, asked, body);
    for (long attempt = 0; answer.status == 503 && attempt < daemon->retries; attempt++) {
        pause_before_retry(daemon, attempt);
        answer = try_once(daemon, asked, body);
    }
    if (is_from_daemon(asked, &answer))
        return answer;
    return failed_response("no-daemon",
                           formatted("%s answered with status %ld, but not as relaxd does",
                                     daemon->shown_url, answer.status));
}
