/* Sequences that grow or shrink item by item, at a cost that does not depend on their length. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_SEQUENCE_EDITS_H
#define RX_FORMATS_ONNX_CONVERTERS_SEQUENCE_EDITS_H

#include "formats/onnx/convert.h"
#include "runtime/launch.h"

struct onnx_importer;

/* ---- While a graph is read (sequence_edits.c) ---- */

/* Whether the items of `sequence` are known although its type is `object`. They are valid until it
 * is edited. `importer` is NULL during a run. */
bool rx_onnx_long_sequence(struct onnx_importer *importer, const rx_node *sequence,
                           rx_nodes *out_items);
/* The call's first input, a tuple or such a sequence, with `item` put in at `position`, or without
 * the item there if that is NULL. */
rx_node *rx_onnx_edit_sequence(const onnx_call *call, size_t position, rx_node *item);
/* Such a sequence as a tuple, and any other value as it is. */
rx_node *rx_onnx_spelt_out(struct onnx_importer *importer, rx_node *value);

/* ---- During a run (sequence_runs.c) ---- */

/* The shortcut of `onnx.node`. It leaves whatever is wrong for the converter to report. */
bool rx_onnx_run_sequence_node(const rx_node *call, rx_launch *launch);

#endif
