/* What lasts in a worker from one order to the next: the library's service, joined to the store. */
#ifndef RELAXD_WORKSHOP_H
#define RELAXD_WORKSHOP_H

#include "common/channel.h"
#include "common/ledger.h"
#include "common/options.h"
#include "store/store.h"
#include "worker/keeper.h"

typedef struct workshop {
    const options *settings;
    rx_service *service;
    store models;
    state_keeper states;
    /* What the library last asked of the store: the id it got, or the fault it met. */
    char model_id[RX_ID_SIZE];
    store_status fault;
    bool is_running; /* so a model that it opens will be compiled */
    mailbox *box;
    ledger *ledger;
} workshop;

/* Says what is wrong if it fails. Close the workshop in either case. */
bool workshop_open(workshop *out, const options *settings, mailbox *box, ledger *shared);
void workshop_close(workshop *shop);
/* Shares the weights of what has just been compiled. For when the reply is on its way. */
void workshop_tidy(workshop *shop);
/* Gives back the buffers that are kept warm. No request may be under way. */
void workshop_rest(workshop *shop);
/* Gives back the compiled models, except one that is running. */
void workshop_forget_all(workshop *shop);

#endif
