/* The HTTP API without the HTTP: a request goes in as bytes and a reply comes out as bytes.
 *
 * A service keeps compiled models, threads and buffers between requests. Use one from one thread
 * at a time; separate services are independent. */
#ifndef RELAX_SERVICE_H
#define RELAX_SERVICE_H

#include <stdbool.h>

#include "relax/relax.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rx_service rx_service;
typedef struct rx_request rx_request;
typedef struct rx_reply rx_reply;

typedef enum rx_setting {
    RX_SETTING_THREADS = 0,      /* the most threads that one request may use */
    RX_SETTING_TIMEOUT_MS = 1,   /* the longest that one request may take */
    RX_SETTING_TENSOR_BYTES = 2, /* the memory for the tensors of one run */
    RX_SETTING_CACHE_BYTES = 3,  /* the memory for compiled models */
    RX_SETTING_BODY_BYTES = 4,   /* the largest body, once decompressed */
    RX_SETTING_REPLY_BYTES = 5,
} rx_setting;

/* A model's id: 64 hexadecimal digits and a terminator. */
#define RX_ID_SIZE 65

/* Where stored models live. Every function gets `user` first. */
typedef struct rx_store {
    void *user;
    /* Gives the id that `reference`, a name or an id, stands for, or RX_NOT_FOUND. */
    rx_status (*resolve)(void *user, const char *reference, char out_id[RX_ID_SIZE]);
    /* Lends the content of a model until `close`. RX_INVALID means that it is damaged. */
    rx_status (*open)(void *user, const char *id, rx_bytes *out_content);
    void (*close)(void *user, rx_bytes content);
    /* Keeps the concatenation of `pieces` and gives its id. */
    rx_status (*save)(void *user, const rx_bytes *pieces, size_t count, char out_id[RX_ID_SIZE]);
} rx_store;

/* `store` is copied, and may be NULL. Returns NULL when out of memory. */
RX_API rx_service *rx_service_new(const rx_store *store);
RX_API void rx_service_free(rx_service *service);
/* Takes effect from the next request. RX_INVALID for an unknown setting or a value below 1. */
RX_API rx_status rx_service_set(rx_service *service, rx_setting setting, int64_t value);

/* The library stops a run only between kernels. A caller with a harder way to stop one learns here
 * of a request's own `timeout_ms`, as soon as that has been read. NULL ends the calls. */
typedef void rx_timeout_listener(void *user, int64_t timeout_ms);
RX_API void rx_service_on_timeout_option(rx_service *service, rx_timeout_listener *listener,
                                         void *user);

/* Compiling a stored model calls this now and then: the pages of `content` that it has read need
 * not stay in memory, though any may be read again. `user` is the store's. NULL ends the calls. */
typedef void rx_content_listener(void *user, rx_bytes content);
RX_API void rx_service_on_content_read(rx_service *service, rx_content_listener *listener);

/* Lends read-only memory, aligned to 64 bytes, that holds the concatenation of `pieces`, until the
 * store's `close`. They are the weights that the stored model `id` was compiled to. Little of its
 * `content` will be read again. RX_NOT_FOUND means that the model has been deleted, and is not
 * worth a copy either. `user` is the store's. */
typedef rx_status rx_sharer(void *user, const char *id, rx_bytes content, const rx_bytes *pieces,
                            size_t count, rx_bytes *out_shared);
/* Call this between requests to let processes share the weights of large stored models. It moves
 * those that were compiled since the last call, frees what compiling left over, and returns how
 * many models that were. Where `share` fails, a model keeps a copy of its own. */
RX_API size_t rx_service_share_weights(rx_service *service, rx_sharer *share);
/* Frees the memory that is kept warm for the next run, which then starts a little slower. Compiled
 * models stay. */
RX_API void rx_service_rest(rx_service *service);
/* Whether to give up the compiled model that has borrowed `content`, and `shared` weights if those
 * have data. `user` is the store's. */
typedef bool rx_model_filter(void *user, rx_bytes content, rx_bytes shared);
/* Frees the compiled models that are `unwanted`, except the one that a request is using, and
 * returns how many. This alone may be called by another thread while a request is handled, and the
 * store's `close` then runs on that thread. */
RX_API size_t rx_service_forget(rx_service *service, rx_model_filter *unwanted);

/* The library asks the gate, from any thread, before it takes `size` more bytes from the system.
 * A refusal is `out-of-memory`. There is one gate for the process: set it before any other call. */
typedef bool rx_memory_gate(size_t size);
RX_API void rx_set_memory_gate(rx_memory_gate *gate);

/* `action` is "infer", "legalize", "transform", "run", "ops" or "passes", as in the routes of those
 * names; "upload", which checks a model and saves it in the store; or "describe", which gives the
 * signature of the stored model that the option "model" names. "v2-infer", "v2-metadata" and
 * "v2-config" speak the Open Inference Protocol about that model. "preview" and "v2-preview" only
 * read the options of a run, which tells the listener of its `timeout_ms`. `body` is borrowed until
 * the request is freed. Returns NULL when out of memory. */
RX_API rx_request *rx_request_new(const char *action, rx_bytes body);
RX_API void rx_request_free(rx_request *request);
/* Adds a decoded query parameter; a name may repeat. Both strings are copied. */
RX_API rx_status rx_request_add_option(rx_request *request, const char *name, const char *value);
/* Adds an HTTP header, such as Content-Type or Accept. Both strings are copied. */
RX_API rx_status rx_request_add_header(rx_request *request, const char *name, const char *value);
/* Says how long the request has waited to be handled, which counts towards its `timeout_ms`. */
RX_API void rx_request_set_waited(rx_request *request, int64_t nanos);

/* Never returns NULL: a failure of any kind is a reply with diagnostics. */
RX_API rx_reply *rx_service_handle(rx_service *service, const rx_request *request);

RX_API int rx_reply_http_status(const rx_reply *reply);
RX_API const char *rx_reply_content_type(const rx_reply *reply);
/* Another HTTP header that goes with the body, such as Content-Encoding, or NULL. */
RX_API const char *rx_reply_header(const rx_reply *reply, const char *name);
/* Valid until the reply is freed. */
RX_API rx_bytes rx_reply_body(const rx_reply *reply);
/* Whether the request read a model that cannot run until its weights are sent. Only "upload" and
 * "describe" find that out. */
RX_API bool rx_reply_lacks_weights(const rx_reply *reply);

/* The nanoseconds that a request took before its run, in it, and to write the reply. */
typedef struct rx_timing {
    int64_t preparing, running, replying;
} rx_timing;

RX_API rx_timing rx_reply_timing(const rx_reply *reply);
RX_API void rx_reply_free(rx_reply *reply);

#ifdef __cplusplus
}
#endif

#endif
