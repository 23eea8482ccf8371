/* What a worker does with an order: the library's actions, and those on the store alone. */
#ifndef RELAXD_ACTIONS_H
#define RELAXD_ACTIONS_H

#include "relax/joining.h"
#include "worker/workshop.h"

typedef struct task {
    const order *order;
    rx_bytes fields;
    rx_bytes body;
    /* The outcome. If there is a `reply`, it has the body, and `own` has only the head. */
    answer own;
    rx_request *request;
    rx_reply *reply;
    size_t state_bytes;
    rx_joining *joining; /* NULL for one that is served by itself */
} task;

void perform(workshop *shop, task *work);
void perform_batch(workshop *shop, task *work);
/* The order's own action, for the model in its route. True if the reply is a success. */
bool ask_about_target(workshop *shop, task *work);
void task_clear(task *work);
/* Replaces the outcome by a refusal, if the request failed for lack of memory. */
void refuse_if_short(workshop *shop, task *work);

#endif
