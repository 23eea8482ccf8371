/* TVM's scalar operations, as formulas of ours. Dimensions and loop-level functions share a syntax;
 * the first has only int64, and fewer functions. */
#ifndef RX_FORMATS_TVM_OPERATIONS_H
#define RX_FORMATS_TVM_OPERATIONS_H

#include "base/table.h"
#include "syntax/build.h"

#define RX_TVM_MOST_OPERANDS 3

typedef struct rx_tvm_operation {
    const rx_syntax *formula; /* NULL if there is none */
    size_t operand_count;
} rx_tvm_operation;

/* `name` is the kind of a node, as "FloorDiv" is, or an intrinsic. `formulas` keeps what has been
 * parsed. */
rx_tvm_operation rx_tvm_operation_named(rx_table *formulas, rx_arena *arena, const char *name,
                                        bool is_dim);
const rx_syntax *rx_tvm_apply(rx_arena *arena, const rx_syntax *formula,
                              const rx_syntax *const *operands);

#endif
