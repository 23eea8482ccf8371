/* The text form of a map's expression, in the syntax of syntax/syntax.h. A dtype's name is a cast,
 * and a result that is used twice gets a name: "t = x0 + x1; float16(t * t)". */
#ifndef RX_IR_EXPRESSION_H
#define RX_IR_EXPRESSION_H

#include "base/suggest.h"
#include "base/text.h"
#include "kernels/elements/scalar.h"
#include "syntax/syntax.h"

/* The inputs are x0, x1, ... Throws RX_CODE_INVALID_ATTRIBUTE with the cause. */
const rx_expression *rx_expression_parse(rx_arena *arena, const char *text);

/* Which input a number, or a name that is no earlier result, stands for; -1 if none. */
typedef int rx_find_input(void *argument, const rx_syntax *leaf);
/* With inputs of the caller's choice. Text that is just one of them gives no steps. */
const rx_expression *rx_expression_parse_with(rx_arena *arena, const char *text,
                                              rx_find_input *find_input, void *argument);

/* As calls on x0, x1, ..., which is the form that modules are stored in. */
void rx_expression_print(rx_text *text, const rx_expression *expression);
bool rx_expression_equal(const rx_expression *a, const rx_expression *b);

/* `and` and `or` are the bitwise functions. */
rx_scalar_op rx_scalar_op_of(rx_infix infix);
/* Looks for `nearest->wanted` among the functions from `first` on, which include `min` and `max`.
 * Returns RX_SCALAR_COUNT if it is none, with a suggestion in `nearest`. */
rx_scalar_op rx_scalar_op_named(rx_suggestion *nearest, rx_scalar_op first);

#endif
