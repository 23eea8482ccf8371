/* TVM lets variables share a name, and lets a name hold any character. */
#ifndef RX_FORMATS_TVM_NAMES_H
#define RX_FORMATS_TVM_NAMES_H

#include "base/table.h"

/* A name like `hint` that a dimension or a loop-level expression can refer to. */
const char *rx_tvm_identifier(rx_arena *arena, const char *hint);
/* `hint`, with a suffix if that is in `taken`, to which the result is added. */
const char *rx_tvm_unique_name(rx_table *taken, rx_arena *arena, const char *hint);

#endif
