/* TVM's compiled code checks no index, and some of its lowerings rely on that. Two shapes of such
 * code are rewritten so that they make no read past a buffer. Any other read is checked as usual.
 *
 * A gather that is chosen from: `kept[i] = source[table[i]]` fills a buffer of the function's own,
 * from which a `select` later takes some elements. The index is kept beside the element, and one
 * that is out of range fails when the element is read, not when it is copied.
 *
 * A sum over matches: `sum += select(table[w] == position, values[w], 0)`, with a table of the
 * function's own, adds up the values whose entry names a position. Where `values` has no element
 * `w` there is no term, so the table is not asked. */
#ifndef RX_FORMATS_TVM_STRAY_READS_H
#define RX_FORMATS_TVM_STRAY_READS_H

#include "formats/module/tree.h"

/* `function` is loop-level. Its expressions are trees, and it gives each of its `names` to only
 * one thing. */
void rx_avoid_stray_reads(rx_tree *tree, rx_json *function, const rx_table *names);

#endif
