/* Following the rows of a batch through one call. A row is one position along a symbol, which need
 * not be the first axis, and which a reshape may merge with others. */
#ifndef RX_OPS_TOOLKIT_ROWS_H
#define RX_OPS_TOOLKIT_ROWS_H

#include "ir/builder.h"

typedef enum rx_rows_kind {
    RX_ROWS_SHARED,   /* the same whatever the rows are, and however many */
    RX_ROWS_APART,    /* each row's part depends on that row alone */
    RX_ROWS_NUMBERED, /* likewise, but for a multiple of the row's own number */
    RX_ROWS_TUPLE,
    RX_ROWS_MIXED, /* anything else */
} rx_rows_kind;

typedef struct rx_rows {
    rx_rows_kind kind;
    /* The rows lie on `axis`, whose extent is `outer` * rows * whatever is left. `outer` is NULL
     * where all positions along the axis are alike, and so any would do. */
    int axis;
    const rx_dim *outer;
    /* A numbered element is its row's number times `stride`, plus something within `offset`.
     * Exporters index a mask that way. With a `column`, only that index of the last axis is so. */
    const rx_dim *stride;
    rx_bounds offset;
    int column; /* or -1 */
    const struct rx_rows *fields;
    /* Where a mixed value first went wrong, and how. */
    const rx_node *culprit;
    const char *reason;
} rx_rows;

/* `args` has one for each argument, and none of them is mixed. False if the operator's rules do not
 * show that the rows stay apart; its legalization still may. */
bool rx_follow_rows(rx_builder *b, const rx_dim *symbol, const rx_node *call, const rx_rows *args,
                    rx_rows *out);
/* Whether an argument does no more than give the result its shape. */
bool rx_takes_only_sizes(const rx_node *call, size_t index);
/* Whether two values have their rows in one place, which `into` then has. */
bool rx_merge_rows(rx_rows *into, const rx_rows *other);

#endif
