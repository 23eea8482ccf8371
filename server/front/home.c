#include "front/home.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front/exchange.h"

/* ---- The page ---- */

typedef struct page_file {
    const char *name;
    size_t size;
    const unsigned char *content;
} page_file;

static const page_file page_files[] = {
#include "page_files.inc"
};

static const char *content_type_of(const char *name) {
    static const char *const types[][2] = {
        {".html", CONTENT_HTML},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT_OF(types); i++)
        if (strcmp(extension, types[i][0]) == 0)
            return types[i][1];
    return CONTENT_TEXT;
}

static void answer_page_file(const char *name, answer *out) {
    for (size_t i = 0; i < COUNT_OF(page_files); i++) {
        const page_file *file = &page_files[i];
        if (strcmp(file->name, name) == 0) {
            answer_bytes(out, 200, content_type_of(name), file->content, file->size);
            return;
        }
    }
    answer_failure(out, FAILURE_UNKNOWN_ROUTE, "the page has no file '%s'", name);
}

void serve_page_file(exchange *current) {
    answer_page_file(current->match.target, &current->answer);
}

/* ---- The usage ---- */

/* The usage is pasted into a shell, so it repeats only a host that needs no quoting. */
static const char *plain_host(const exchange *current) {
    static const char plain[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:[]";
    const char *host = exchange_header(current, MHD_HTTP_HEADER_HOST);
    return host && *host && !host[strspn(host, plain)] ? host : "localhost:8080";
}

static const char *scheme_of(const exchange *current) {
    const char *forwarded = exchange_header(current, "X-Forwarded-Proto");
    bool secure =
        current->daemon->settings->tls_cert || (forwarded && strcmp(forwarded, "https") == 0);
    return secure ? "https" : "http";
}

static bool skip_marker(const char **at, const char *marker) {
    bool found = strncmp(*at, marker, strlen(marker)) == 0;
    if (found)
        *at += strlen(marker);
    return found;
}

static void print_usage(const exchange *current, FILE *out) {
    static const char usage[] = {
#include "documents/usage.txt.inc"
        '\0'};
    bool needs_token = current->daemon->access.token_count > 0;
    for (const char *at = usage; *at;) {
        if (skip_marker(&at, "@URL@"))
            fprintf(out, "%s://%s", scheme_of(current), plain_host(current));
        else if (skip_marker(&at, "@CURL@"))
            fputs(needs_token ? "curl -H \"Authorization: Bearer $RELAXD_TOKEN\"" : "curl", out);
        else
            fputc(*at++, out);
    }
}

static void answer_usage(exchange *current) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out)
        print_usage(current, out);
    if (out && fclose(out) == 0 && text)
        answer_text(&current->answer, text);
    else
        answer_out_of_memory(&current->answer);
    free(text);
}

void serve_home(exchange *current) {
    const char *accepted = exchange_header(current, MHD_HTTP_HEADER_ACCEPT);
    if (!current->answer.as_text && accepted && strcasestr(accepted, "text/html"))
        answer_page_file("index.html", &current->answer);
    else
        answer_usage(current);
}
