/* Requests, and the two places that answer them: a daemon, or the library in this process. */
#ifndef RELAXCTL_REQUEST_H
#define RELAXCTL_REQUEST_H

#include "arguments.h"
#include "relax/files.h"
#include "relax/service.h"

typedef struct session {
    const arguments *given;
    rx_service *service;          /* with --local */
    struct remote *remote;        /* without */
    rx_bytes envelope;            /* of --request */
    const cJSON *envelope_fields; /* as rx_read_envelope gives them */
    /* For a model that is checked more than once. */
    rx_bytes model_content; /* since a pipe can be read only once */
    const cJSON *assume;    /* in place of those of the flags and the envelope; or NULL */
    bool ignores_file_ranges;
} session;

typedef struct request {
    const char *method;
    const char *route; /* after /v1/; without a daemon, the library's action */
    const char *if_match;
    cJSON *options; /* an object of strings, whose keys may repeat */
    buffer *parts;  /* an array of `part` */
} request;

typedef struct part {
    const char *name; /* NULL for a whole body */
    rx_bytes content;
} part;

/* What is sent, in pieces that are not copied. */
typedef struct request_body {
    const rx_bytes *pieces;
    size_t count, size;
} request_body;

typedef struct response {
    long status; /* 0 if nothing answered */
    const char *content_type;
    rx_bytes body;
} response;

session open_session(const arguments *given);
typedef rx_status object_reader(rx_bytes file, rx_receiver *receive, void *user);
/* Ends the program, with the faults and the `purpose` of the file, unless `read` accepts it. */
const cJSON *read_object_file(const session *self, const char *path, rx_bytes content,
                              object_reader *read, const char *purpose);
request new_request(const char *method, const char *route);
void add_option(request *out, const char *name, const char *value);
void add_part(request *out, const char *name, rx_bytes content);
/* For an input or external data, whose own name may mean something else to the daemon. */
const char *ordinary_part_name(const char *name);
/* Never fails: trouble on the way becomes a response with a diagnostic. */
response send_request(const session *self, const request *asked);

/* A response in the daemon's form, for trouble that it does not know of. */
response failed_response(const char *code, const char *message);
bool is_json(const response *answer);
/* An array, which is empty unless the response is JSON. */
cJSON *diagnostics_of(const response *answer);
/* Whether its line is one of the file of --request. */
bool is_in_envelope(const session *self, const cJSON *diagnostic);
outcome outcome_of(const session *self, const request *asked, const response *answer);

struct remote *open_remote(const arguments *given);
response ask_remote(struct remote *daemon, const request *asked, request_body body);

#endif
