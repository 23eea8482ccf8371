#include "worker/workshop.h"

#include <stdio.h>
#include <string.h>

#include "relax/wording.h"
#include "worker/memory.h"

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
    store_status status = store_resolve(&shop->models, reference, out_id);
    if (status == STORE_OK)
        snprintf(shop->box->model, sizeof shop->box->model, "%s", reference);
    return note_outcome(shop, status, out_id);
}

static rx_status open_model(void *user, const char *id, rx_bytes *out_content) {
    workshop *shop = user;
    shop->box->tidying = shop->is_running;
    return note_outcome(shop, store_map(&shop->models, id, out_content), id);
}

static void close_model(void *user, rx_bytes content) {
    workshop *shop = user;
    store_unmap(&shop->models, content);
}

static rx_status save_model(void *user, const rx_bytes *pieces, size_t count,
                            char out_id[RX_ID_SIZE]) {
    workshop *shop = user;
    return note_outcome(shop, store_save(&shop->models, pieces, count, out_id), out_id);
}

static rx_status share_weights(void *user, const char *id, rx_bytes content, const rx_bytes *pieces,
                               size_t count, rx_bytes *out_shared) {
    workshop *shop = user;
    store_page_out(content);
    bool shared = store_share(&shop->models, id, pieces, count, out_shared);
    store_page_out(content);
    if (shared)
        return RX_OK;
    return store_has_removed(&shop->models, content) ? RX_NOT_FOUND : RX_INTERNAL;
}

static void page_out(void *user, rx_bytes content) {
    (void)user;
    store_page_out(content);
}

void workshop_tidy(workshop *shop) {
    if (rx_service_share_weights(shop->service, share_weights) > 0) {
        memory_end_request(); /* what sharing has claimed is no longer about to be taken */
        memory_trim();
    }
    shop->box->tidying = false;
}

void workshop_rest(workshop *shop) {
    rx_service_rest(shop->service);
    keeper_unmap_all(&shop->states);
    memory_trim();
}

static bool any_model(void *user, rx_bytes content, rx_bytes shared) {
    (void)user;
    (void)content;
    (void)shared;
    return true;
}

void workshop_forget_all(workshop *shop) {
    if (rx_service_forget(shop->service, any_model) > 0)
        memory_trim();
}

static void tell_front_of_timeout(void *user, int64_t timeout_ms) {
    workshop *shop = user;
    shop->box->timeout_ms = timeout_ms;
}

static void ring_bell(void *shared) {
    ledger_ring(shared);
}

static const rx_wording flag_names = {
    .timeout_ms = "--timeout-ms",
    .tensor_bytes = "--max-tensor-bytes",
    .body_bytes = "--max-body-bytes",
    .reply_bytes = "--max-reply-bytes",
    .memory_limit = "--max-worker-bytes",
    .how_to_register = "the daemon loads external functions with --plugin",
    .state_bytes = "--max-state-bytes",
};

bool workshop_open(workshop *out, const options *settings, mailbox *box, ledger *shared) {
    *out = (workshop){.settings = settings, .box = box, .ledger = shared};
    if (store_open(&out->models, settings->store, settings->max_store_bytes) != STORE_OK)
        return complain("--store %s: %s", settings->store, out->models.problem);
    out->models.on_removal = ring_bell;
    out->models.user = shared;
    rx_set_wording(&flag_names);
    out->service = rx_service_new(&(rx_store){.user = out,
                                              .resolve = resolve_model,
                                              .open = open_model,
                                              .close = close_model,
                                              .save = save_model});
    if (!out->service)
        return complain("a worker has no memory to start with");
    keeper_open(&out->states, settings, out->service);
    rx_service_on_content_read(out->service, page_out);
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
