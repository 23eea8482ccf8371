#ifndef RX_BASE_WORDING_H
#define RX_BASE_WORDING_H

#include "relax/wording.h"

/* Only `memory_limit` may be NULL. */
const rx_wording *rx_current_wording(void);

#endif
