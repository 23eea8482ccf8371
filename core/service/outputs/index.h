/* NumPy's basic indexing, as in `logits[:, -1]`. */
#ifndef RX_SERVICE_OUTPUTS_INDEX_H
#define RX_SERVICE_OUTPUTS_INDEX_H

#include "ir/builder.h"

typedef enum rx_index_kind {
    RX_INDEX_POSITION, /* in `start` */
    RX_INDEX_RANGE,
    RX_INDEX_ELLIPSIS,
    RX_INDEX_NEW_AXIS,
} rx_index_kind;

typedef struct rx_index_item {
    rx_index_kind kind;
    bool has_start, has_stop;
    int64_t start, stop, step;
} rx_index_item;

typedef struct rx_index {
    const char *name; /* of what is indexed */
    rx_index_item items[2 * RX_MAX_RANK + 1];
    int count;
} rx_index;

/* Whether a text could be an indexed name. */
bool rx_ends_in_bracket(const char *text);
/* NULL unless `text` is a name and a well-formed index. */
const rx_index *rx_parse_index(rx_arena *arena, const char *text);
/* Writes what is the same for indices that differ only in their positions, starts and stops. */
void rx_put_index_form(rx_text *out, const rx_index *index);

/* `x` at an index. With `is_open`, each position, start and stop becomes a new int64[] parameter of
 * the function, in their order. `others` are as for rx_narrow. */
rx_node *rx_build_indexed(rx_builder *b, rx_node *x, const rx_index *index, bool is_open,
                          rx_nodes others);

#endif
