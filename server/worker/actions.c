#include "worker/actions.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/fields.h"
#include "worker/listing.h"
#include "worker/repository.h"

/* ---- The store, as the library sees it ---- */

static rx_status note_outcome(workshop *shop, store_status status, const char *id) {
    if (status == STORE_OK) {
        memcpy(shop->model_id, id, RX_ID_SIZE);
        return RX_OK;
    }
    if (status == STORE_NOT_FOUND)
        return RX_NOT_FOUND;
    shop->fault = status;
    return status == STORE_DAMAGED ? RX_INVALID : RX_INTERNAL;
}

static rx_status resolve_model(void *user, const char *reference, char out_id[RX_ID_SIZE]) {
    workshop *shop = user;
    return note_outcome(shop, store_resolve(&shop->models, reference, out_id), out_id);
}

static rx_status open_model(void *user, const char *id, rx_bytes *out_content) {
    workshop *shop = user;
    return note_outcome(shop, store_map(&shop->models, id, out_content), id);
}

static void close_model(void *user, rx_bytes content) {
    (void)user;
    store_unmap(content);
}

static rx_status save_model(void *user, const rx_bytes *pieces, size_t count,
                            char out_id[RX_ID_SIZE]) {
    workshop *shop = user;
    return note_outcome(shop, store_save(&shop->models, pieces, count, out_id), out_id);
}

static rx_status share_weights(void *user, const char *id, rx_bytes content, const rx_bytes *pieces,
                               size_t count, rx_bytes *out_shared) {
    workshop *shop = user;
    bool shared = store_share(&shop->models, id, pieces, count, out_shared);
    store_page_out(content);
    return shared ? RX_OK : RX_INTERNAL;
}

void workshop_tidy(workshop *shop) {
    uint64_t start = uv_hrtime();
    if (rx_service_share_weights(shop->service, share_weights) > 0)
        malloc_trim(0);
    shop->tidying_ms = (int64_t)((uv_hrtime() - start) / NANOS_PER_MS);
}

/* The front's clock may have run while the request waited for workshop_tidy. */
static void tell_front_of_timeout(void *user, int64_t timeout_ms) {
    workshop *shop = user;
    bool fits = timeout_ms < INT64_MAX - shop->tidying_ms;
    shop->box->timeout_ms = fits ? timeout_ms + shop->tidying_ms : timeout_ms;
}

bool workshop_open(workshop *out, const options *settings, mailbox *box) {
    *out = (workshop){.box = box};
    if (store_open(&out->models, settings->store, settings->max_store_bytes) != STORE_OK)
        return complain("--store %s: %s", settings->store, out->models.problem);
    out->service = rx_service_new(&(rx_store){.user = out,
                                              .resolve = resolve_model,
                                              .open = open_model,
                                              .close = close_model,
                                              .save = save_model});
    if (!out->service)
        return complain("a worker has no memory to start with");
    rx_service_on_timeout_option(out->service, tell_front_of_timeout, out);
    rx_service_set(out->service, RX_SETTING_TIMEOUT_MS, settings->timeout_ms);
    rx_service_set(out->service, RX_SETTING_TENSOR_BYTES, settings->max_tensor_bytes);
    rx_service_set(out->service, RX_SETTING_CACHE_BYTES, settings->max_cache_bytes);
    rx_service_set(out->service, RX_SETTING_BODY_BYTES, settings->max_body_bytes);
    rx_service_set(out->service, RX_SETTING_REPLY_BYTES, settings->max_reply_bytes);
    return true;
}

void workshop_close(workshop *shop) {
    rx_service_free(shop->service);
    store_close(&shop->models);
}

/* ---- Actions ---- */

void task_clear(task *work) {
    rx_reply_free(work->reply);
    rx_request_free(work->request);
    work->reply = NULL;
    work->request = NULL;
    payload_clear(&work->own.body);
}

/* True for STORE_OK; any other status becomes the task's outcome. */
static bool store_agrees(workshop *shop, task *work, store_status status) {
    static const failure failures[] = {
        [STORE_NOT_FOUND] = FAILURE_UNKNOWN_MODEL,
        [STORE_BAD_NAME] = FAILURE_INVALID_NAME,
        [STORE_IN_USE] = FAILURE_MODEL_IN_USE,
        [STORE_CHANGED] = FAILURE_PRECONDITION,
        [STORE_FULL] = FAILURE_STORE_FULL,
        [STORE_DAMAGED] = FAILURE_STORE_DAMAGED,
        [STORE_FAILED] = FAILURE_STORE,
    };
    if (status == STORE_OK)
        return true;
    task_clear(work);
    answer_failure(&work->own, failures[status], "%s", shop->models.problem);
    return false;
}

/* `model`, if given, takes the place of the query's. */
static bool build_request(task *work, const char *action, const char *model) {
    work->request = rx_request_new(action, work->body);
    rx_status status = work->request ? RX_OK : RX_NO_MEMORY;
    if (status == RX_OK && model)
        status = rx_request_add_option(work->request, "model", model);
    rx_bytes rest = work->fields;
    for (field item; status == RX_OK && fields_next(&rest, &item);) {
        if (item.kind == FIELD_HEADER)
            status = rx_request_add_header(work->request, item.name, item.value);
        else if (!model || strcmp(item.name, "model") != 0)
            status = rx_request_add_option(work->request, item.name, item.value);
    }
    return status == RX_OK;
}

static void copy_header(const rx_reply *reply, const char *name, char *out, size_t capacity) {
    const char *value = rx_reply_header(reply, name);
    snprintf(out, capacity, "%s", value ? value : "");
}

/* True if the library's reply is a success. */
static bool ask_library(workshop *shop, task *work, const char *action, const char *model) {
    if (!build_request(work, action, model)) {
        answer_out_of_memory(&work->own);
        return false;
    }
    shop->fault = STORE_OK;
    shop->model_id[0] = '\0';
    rx_service_set(shop->service, RX_SETTING_THREADS, work->order->threads);
    work->reply = rx_service_handle(shop->service, work->request);
    answer_head *head = &work->own.head;
    head->status = rx_reply_http_status(work->reply);
    snprintf(head->content_type, sizeof head->content_type, "%s",
             rx_reply_content_type(work->reply));
    copy_header(work->reply, "Content-Encoding", head->content_encoding,
                sizeof head->content_encoding);
    copy_header(work->reply, PROTOCOL_LENGTH_HEADER, head->json_length, sizeof head->json_length);
    /* The store knows more about its own faults than the library can be told. */
    return store_agrees(shop, work, shop->fault) && head->status == 200;
}

static void tag_with_model(const workshop *shop, task *work) {
    memcpy(work->own.head.model_id, shop->model_id, RX_ID_SIZE);
}

static store_condition condition_of(const task *work) {
    return (store_condition){.if_match = fields_header(work->fields, "If-Match"),
                             .if_none_match = fields_header(work->fields, "If-None-Match")};
}

static void upload_model(workshop *shop, task *work) {
    if (ask_library(shop, work, "upload", NULL))
        tag_with_model(shop, work);
}

/* The condition is tried first so that a refused upload stores nothing, and again under the lock.
 */
static void put_model(workshop *shop, task *work) {
    store *models = &shop->models;
    const char *name = work->order->target;
    store_condition condition = condition_of(work);
    if (store_agrees(shop, work, store_check_name(models, name)) &&
        store_agrees(shop, work, store_check_condition(models, name, condition)) &&
        ask_library(shop, work, "upload", NULL) &&
        store_agrees(shop, work, store_set_name(models, name, shop->model_id, condition)))
        tag_with_model(shop, work);
}

static void describe_model(workshop *shop, task *work) {
    char id[RX_ID_SIZE];
    if (store_agrees(shop, work, store_resolve(&shop->models, work->order->target, id)) &&
        ask_library(shop, work, "describe", id))
        tag_with_model(shop, work);
}

static void delete_model(workshop *shop, task *work) {
    store_status status = store_remove(&shop->models, work->order->target, condition_of(work));
    if (!store_agrees(shop, work, status))
        return;
    if (work->own.as_text)
        answer_text(&work->own, "deleted\n");
    else
        answer_json(&work->own, 200, success_document());
}

static void list_models(workshop *shop, task *work) {
    store_entry *entries = NULL;
    size_t count = 0;
    if (!store_agrees(shop, work, store_list(&shop->models, &entries, &count)))
        return;
    if (work->own.in_protocol)
        answer_repository_index(&work->own, entries, count);
    else
        answer_listing(&work->own, entries, count);
    free(entries);
}

static void tell_if_ready(workshop *shop, task *work) {
    char id[RX_ID_SIZE];
    if (store_agrees(shop, work, store_resolve(&shop->models, work->order->target, id)))
        answer_model_ready(&work->own, work->order->target);
}

void perform(workshop *shop, task *work) {
    static const struct {
        const char *name;
        void (*perform)(workshop *, task *);
    } actions[] = {
        {"upload", upload_model},    {"put", put_model},    {"describe", describe_model},
        {"delete", delete_model},    {"list", list_models}, {"v2-index", list_models},
        {"v2-ready", tell_if_ready},
    };
    work->own.in_protocol =
        strncmp(work->order->action, PROTOCOL_ACTION_PREFIX, strlen(PROTOCOL_ACTION_PREFIX)) == 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(actions[i].name, work->order->action) == 0) {
            actions[i].perform(shop, work);
            return;
        }
    }
    const char *target = work->order->target;
    ask_library(shop, work, work->order->action, *target ? target : NULL);
}
