/* What a worker does with an order: the library's actions, and those on the store alone. */
#ifndef RELAXD_ACTIONS_H
#define RELAXD_ACTIONS_H

#include "common/channel.h"
#include "common/options.h"
#include "store/store.h"

/* What lasts from one order to the next. */
typedef struct workshop {
    rx_service *service;
    store models;
    /* What the library last asked of the store: the id it got, or the fault it met. */
    char model_id[RX_ID_SIZE];
    store_status fault;
    mailbox *box;
    int64_t tidying_ms; /* what the last workshop_tidy took */
} workshop;

typedef struct task {
    const order *order;
    rx_bytes fields;
    rx_bytes body;
    /* The outcome. If there is a `reply`, it has the body, and `own` has only the head. */
    answer own;
    rx_request *request;
    rx_reply *reply;
} task;

/* Says what is wrong if it fails. Close the workshop in either case. */
bool workshop_open(workshop *out, const options *settings, mailbox *box);
/* Shares the weights of what has just been compiled. For when the reply is on its way. */
void workshop_tidy(workshop *shop);
void workshop_close(workshop *shop);

void perform(workshop *shop, task *work);
void task_clear(task *work);

#endif
