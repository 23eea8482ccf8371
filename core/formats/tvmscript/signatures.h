/* How TVM's Python functions take the arguments of our operators. */
#ifndef RX_FORMATS_TVMSCRIPT_SIGNATURES_H
#define RX_FORMATS_TVMSCRIPT_SIGNATURES_H

#include "ir/op.h"

/* Stands for `sinfo_args` in a signature. */
#define RX_RESULT_TYPES "ty_args"

/* The names of an operator's parameters and attributes, in the order of Python's function. What
 * follows a variadic parameter has no position. */
typedef RX_VECTOR(const char *) rx_signature;

rx_signature rx_python_signature(rx_arena *arena, const rx_op *op);
/* The same in our own order, which calls that start with `relaxd.` have. */
rx_signature rx_own_signature(rx_arena *arena, const rx_op *op);
bool rx_signature_has(rx_signature signature, const char *name);
/* Our name for a keyword of Python's function. */
const char *rx_own_keyword(const rx_op *op, const char *keyword);

bool rx_tvm_has_operator(const rx_op *op);

#endif
