/* Where the ranks of one run meet to exchange tensors. Each rank is a thread.
 *
 * No wait outlasts its purpose: it ends with a throw once another rank has failed or returned. Only
 * the rank that finds a fault names it, and the others give up silently. */
#ifndef RX_HOST_TEAM_H
#define RX_HOST_TEAM_H

#include "runtime/execute.h"

typedef struct rx_team rx_team;

rx_team *rx_team_new(rx_arena *arena, int size);
/* The team as one of its ranks sees it. */
rx_ranks rx_team_member(rx_team *team, int rank);
/* Says that a rank will not meet again. */
void rx_team_leave(const rx_ranks *member, bool failed);
bool rx_team_has_failed(const rx_team *team);

#endif
