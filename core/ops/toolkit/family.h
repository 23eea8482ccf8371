/* What the file of an operator family includes. */
#ifndef RX_OPS_TOOLKIT_FAMILY_H
#define RX_OPS_TOOLKIT_FAMILY_H

#include <inttypes.h>

#include "ops/toolkit/axes.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/contents.h"
#include "ops/toolkit/formula.h"
#include "ops/toolkit/hooks.h"
#include "runtime/primitives.h"

/* Each array ends with an entry whose name is NULL. */
#define RX_FAMILY(name) extern const rx_op rx_##name##_ops[];
#include "ops/families.def"
#undef RX_FAMILY

#endif
