/* The order to join several runs. Either all get their answers, or none does. */
#include "common/batch.h"

#include <string.h>

#include "worker/actions.h"

typedef struct batch {
    order orders[LARGEST_BATCH];
    task runs[LARGEST_BATCH];
    batch_answer answers[LARGEST_BATCH];
    size_t count;
} batch;

static void unpack(rx_bytes rest, rx_joining *joining, batch *out) {
    for (const void *next;
         out->count < LARGEST_BATCH && (next = batch_take(&rest, sizeof(order))) != NULL;) {
        const order *own = memcpy(&out->orders[out->count], next, sizeof(order));
        task *run = &out->runs[out->count++];
        *run = (task){own, .own.as_text = own->as_text, .joining = joining};
        run->fields = (rx_bytes){batch_take(&rest, own->fields_size), own->fields_size};
        run->body = (rx_bytes){batch_take(&rest, own->body_size), own->body_size};
    }
}

static void offer_all(workshop *shop, batch *all, const rx_joining *joining) {
    for (size_t i = 0; i < all->count; i++) {
        ask_about_target(shop, &all->runs[i]);
        all->answers[i].kinship = rx_joining_kinship(joining);
        task_clear(&all->runs[i]);
    }
}

static bool answer_all(workshop *shop, batch *all, payload *out) {
    for (size_t i = 0; i < all->count; i++) {
        task *run = &all->runs[i];
        bool is_answered = ask_about_target(shop, run);
        if (is_answered) {
            rx_bytes body = rx_reply_body(run->reply);
            batch_answer own = {run->own.head, rx_reply_timing(run->reply), .body_size = body.size};
            memcpy(own.model, shop->box->model, sizeof own.model);
            is_answered = out->size + sizeof own + body.size <= PAYLOAD_HEAP_BYTES &&
                          payload_append(out, &own, sizeof own) &&
                          payload_append(out, body.data, body.size);
        }
        task_clear(run);
        if (!is_answered)
            return false;
    }
    return true;
}

void perform_batch(workshop *shop, task *work) {
    static batch all;
    memset(&all, 0, sizeof all);
    rx_joining *joining = rx_joining_new();
    payload *out = &work->own.body;
    work->own.head.status = 200;
    if (!joining)
        return;
    unpack(work->body, joining, &all);
    offer_all(shop, &all, joining);
    if (!rx_joining_close(joining))
        payload_append(out, all.answers, all.count * sizeof *all.answers);
    else if (!answer_all(shop, &all, out) || !rx_joining_succeeded(joining))
        payload_clear(out); /* then each runs alone, and the one at fault fails by itself */
    rx_joining_free(joining);
}
