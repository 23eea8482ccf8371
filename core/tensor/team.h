/* Where the ranks of one run meet to exchange tensors. Each rank is a thread.
 *
 * No wait outlasts its purpose: it ends with a throw once another rank has failed or returned. Only
 * the rank that finds a fault names it, and the others give up silently. */
#ifndef RX_TENSOR_TEAM_H
#define RX_TENSOR_TEAM_H

#include "tensor/tensor.h"

typedef struct rx_team rx_team;

/* All zeros is the only rank of a run. */
typedef struct rx_member {
    rx_team *team;
    int rank;
} rx_member;

typedef struct rx_offer {
    char purpose[160]; /* the collective and its settings, as messages name it */
    rx_tensor tensor;
} rx_offer;

rx_team *rx_team_new(rx_arena *arena, int size);
int rx_team_size(rx_member member);

/* Waits until every rank has made an offer, and throws unless they agree in purpose, dtype and
 * shape. Gives the offers by rank. They, and the data that they lend, are valid until this rank
 * meets or parts again. A rank that throws must leave what it has lent allocated. */
const rx_offer *rx_team_meet(rx_member member, rx_arena *arena, const rx_offer *offer);
/* Ends a meeting: waits until no rank reads what this one has lent. */
void rx_team_part(rx_member member);

/* Says that a rank will not meet again. */
void rx_team_leave(rx_member member, bool failed);
bool rx_team_has_failed(const rx_team *team);

#endif
