/* What the file of an operator family includes. */
#ifndef RX_OPS_FAMILY_H
#define RX_OPS_FAMILY_H

#include <inttypes.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/compose.h"
#include "ops/contents.h"
#include "ops/formula.h"
#include "ops/hooks.h"
#include "runtime/primitives.h"

/* Each array ends with an entry whose name is NULL. */
#define RX_FAMILY(name) extern const rx_op rx_##name##_ops[];
#include "ops/families.def"
#undef RX_FAMILY

#endif
