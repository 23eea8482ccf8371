/* The external functions that the process has registered. */
#ifndef RX_IR_REGISTERED_H
#define RX_IR_REGISTERED_H

#include "ir/builder.h"
#include "relax/external.h"

typedef struct rx_external {
    const char *name;
    rx_external_function *function;
    void *user;
    const struct rx_external *next;
} rx_external;

/* NULL if there is none of that name. */
const rx_external *rx_find_external(const char *name);
/* What rx_register_gradient was given for that name, or NULL. */
const rx_external *rx_find_external_gradient(const char *name);
/* Warns unless there is one: a module may be checked where its plugin is not loaded. */
void rx_check_registered(rx_builder *b, const char *inside, const char *name);

#endif
