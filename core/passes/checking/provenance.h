/* What the elements of each value depend on. An index that follows from shapes alone can leave its
 * axis at some sizes whatever the data, so a check must answer for it. */
#ifndef RX_PASSES_CHECKING_PROVENANCE_H
#define RX_PASSES_CHECKING_PROVENANCE_H

#include "ir/module.h"

typedef enum rx_provenance {
    RX_FROM_CONSTANTS,
    RX_FROM_SHAPES,   /* and from constants, and the turns of loops that these count */
    RX_FROM_CONTENTS, /* of a parameter, or of something that is not followed */
} rx_provenance;

/* One for each node, by its id. */
const rx_provenance *rx_trace_provenance(const rx_module *module);

#endif
