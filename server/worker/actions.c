#include "worker/actions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/batch.h"
#include "common/fields.h"
#include "worker/listing.h"
#include "worker/memory.h"
#include "worker/repository.h"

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
    if (status == RX_OK && work->joining)
        rx_request_join(work->request, work->joining);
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
    shop->is_running = strcmp(action, "run") == 0 || strcmp(action, "v2-infer") == 0;
    shop->fault = STORE_OK;
    keeper_begin_request(&shop->states);
    shop->model_id[0] = '\0';
    rx_service_set(shop->service, RX_SETTING_THREADS, work->order->threads);
    rx_request_set_waited(work->request, (int64_t)(uv_hrtime() - work->order->queued_at));
    work->reply = rx_service_handle(shop->service, work->request);
    answer_head *head = &work->own.head;
    head->status = rx_reply_http_status(work->reply);
    snprintf(head->content_type, sizeof head->content_type, "%s",
             rx_reply_content_type(work->reply));
    copy_header(work->reply, "Content-Encoding", head->content_encoding,
                sizeof head->content_encoding);
    copy_header(work->reply, PROTOCOL_LENGTH_HEADER, head->json_length, sizeof head->json_length);
    work->state_bytes = keeper_tensor_bytes(&shop->states);
    if (shop->states.trouble) {
        task_clear(work);
        keeper_explain(&shop->states, &work->own);
    }
    /* The store knows more about its own faults than the library can be told. */
    return store_agrees(shop, work, shop->fault) && head->status == 200;
}

bool ask_about_target(workshop *shop, task *work) {
    const char *target = work->order->target;
    return ask_library(shop, work, work->order->action, *target ? target : NULL);
}

static void tag_with_model(const workshop *shop, task *work) {
    memcpy(work->own.head.model_id, shop->model_id, RX_ID_SIZE);
}

/* For after the library has read a stored model. */
static model_state note_state(workshop *shop, const task *work) {
    model_state state = rx_reply_lacks_weights(work->reply) ? MODEL_LACKS_WEIGHTS : MODEL_READY;
    store_note_state(&shop->models, shop->model_id, state);
    return state;
}

static bool ask_to_upload(workshop *shop, task *work) {
    if (!ask_library(shop, work, "upload", NULL))
        return false;
    note_state(shop, work);
    tag_with_model(shop, work);
    return true;
}

static void upload_model(workshop *shop, task *work) {
    ask_to_upload(shop, work);
}

/* Conditions are tried first so that a refused upload stores nothing, and again under the lock. */
static void put_model(workshop *shop, task *work) {
    store *models = &shop->models;
    const char *name = work->order->target;
    if (store_agrees(shop, work, store_check_name(models, name)) &&
        store_agrees(shop, work, store_check_conditions(models, name, work->fields)) &&
        ask_to_upload(shop, work))
        store_agrees(shop, work, store_set_name(models, name, shop->model_id, work->fields));
}

static void describe_model(workshop *shop, task *work) {
    char id[RX_ID_SIZE];
    if (store_agrees(shop, work, store_resolve(&shop->models, work->order->target, id)) &&
        ask_library(shop, work, "describe", id))
        tag_with_model(shop, work);
}

static void delete_model(workshop *shop, task *work) {
    store_status status = store_remove(&shop->models, work->order->target, work->fields);
    if (!store_agrees(shop, work, status))
        return;
    if (work->own.as_text)
        answer_text(&work->own, "deleted\n");
    else
        answer_json(&work->own, 200, success_document());
}

/* Why the model cannot run, or NULL. */
static const char *obstacle_of(void *user, const char *id) {
    workshop *shop = user;
    model_state state = store_state(&shop->models, id);
    if (state == MODEL_UNREAD) {
        task reading = {.order = &(order){.threads = 1, .queued_at = uv_hrtime()}};
        if (ask_library(shop, &reading, "describe", id))
            state = note_state(shop, &reading);
        task_clear(&reading);
    }
    if (state == MODEL_UNREAD)
        return "it cannot be read; GET /v1/models/NAME says why";
    return state == MODEL_READY ? NULL : "its weights are absent";
}

static void list_models(workshop *shop, task *work) {
    store_entry *entries = NULL;
    size_t count = 0;
    if (!store_agrees(shop, work, store_list(&shop->models, &entries, &count)))
        return;
    if (strcmp(work->order->action, STATISTICS_ACTION) == 0)
        answer_references(&work->own, entries, count);
    else if (work->own.in_protocol)
        answer_repository_index(&work->own, (index_request){work->body, obstacle_of, shop}, entries,
                                count);
    else
        answer_listing(&work->own, entries, count);
    free(entries);
}

static void tell_if_ready(workshop *shop, task *work) {
    char id[RX_ID_SIZE];
    if (store_agrees(shop, work, store_resolve(&shop->models, work->order->target, id)))
        answer_model_ready(&work->own, work->order->target, obstacle_of(shop, id));
}

static void name_models_for_statistics(workshop *shop, task *work) {
    char id[RX_ID_SIZE];
    if (!*work->order->target)
        list_models(shop, work);
    else if (store_agrees(shop, work, store_resolve(&shop->models, work->order->target, id)))
        answer_text(&work->own, work->order->target);
}

static void perform_once(workshop *shop, task *work) {
    static const struct {
        const char *name;
        void (*perform)(workshop *, task *);
    } actions[] = {
        {"upload", upload_model},      {"put", put_model},
        {"describe", describe_model},  {"delete", delete_model},
        {"list", list_models},         {"v2-index", list_models},
        {"v2-ready", tell_if_ready},   {STATISTICS_ACTION, name_models_for_statistics},
        {BATCH_ACTION, perform_batch},
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(actions[i].name, work->order->action) == 0) {
            actions[i].perform(shop, work);
            return;
        }
    }
    ask_about_target(shop, work);
}

static shortage shortage_of(const task *work) {
    return work->own.head.status == 200 ? SHORTAGE_NONE : memory_shortage();
}

void refuse_if_short(workshop *shop, task *work) {
    shortage cause = shortage_of(work);
    if (cause == SHORTAGE_NONE)
        return;
    task_clear(work);
    workshop_rest(shop);
    if (cause == SHORTAGE_OF_LEFTOVERS)
        workshop_forget_all(shop);
    bool for_good = cause == SHORTAGE_FOR_GOOD;
    answer_failure(&work->own, for_good ? FAILURE_OUT_OF_MEMORY : FAILURE_OVERLOADED,
                   "%s the daemon's %" PRId64 " bytes (--max-memory-bytes)",
                   for_good ? "the request needs more memory than is to be had of"
                            : "other requests leave this one too little of",
                   shop->settings->max_memory_bytes);
}

void perform(workshop *shop, task *work) {
    work->own.in_protocol =
        strncmp(work->order->action, PROTOCOL_ACTION_PREFIX, strlen(PROTOCOL_ACTION_PREFIX)) == 0;
    perform_once(shop, work);
    /* A plugin's functions may have effects, so only the client can decide to repeat them. */
    if (shortage_of(work) == SHORTAGE_OF_LEFTOVERS && shop->settings->plugins.count == 0) {
        task_clear(work);
        memory_end_request();
        workshop_forget_all(shop);
        workshop_rest(shop);
        memory_begin_request(work->body.size);
        perform_once(shop, work);
    }
    refuse_if_short(shop, work);
}
