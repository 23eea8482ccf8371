/* The documents that `tvm.ir.save_json` writes. */
#ifndef RX_FORMATS_TVM_TVM_H
#define RX_FORMATS_TVM_TVM_H

#include "formats/json/json.h"

/* Gives the syntax tree of the module, whose diagnostics point at the nodes of `document`. Throws
 * after reporting the first error of each function. */
const rx_json *rx_translate_tvm(rx_arena *arena, const rx_json *document,
                                rx_diagnostics *diagnostics);

/* The document that TVMScript holds its constants in. Both report a wrong form and throw. */
struct rx_tvm *rx_tvm_open_metadata(rx_arena *arena, const rx_json *document,
                                    rx_diagnostics *diagnostics);
/* `metadata[key][index]`, or NULL if there is none. */
const struct rx_tensor *rx_tvm_metadata_constant(struct rx_tvm *t, const char *key, int64_t index);

#endif
