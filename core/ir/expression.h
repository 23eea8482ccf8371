/* The text form of a map's expression. Inputs are x0, x1, ...; a dtype's name is a cast; and a
 * result that is used twice gets a name: "t0 = add(x0, x1); float16(multiply(t0, t0))". */
#ifndef RX_IR_EXPRESSION_H
#define RX_IR_EXPRESSION_H

#include "base/text.h"
#include "kernels/elements/scalar.h"

/* Throws RX_CODE_INVALID_ATTRIBUTE with the cause. */
const rx_expression *rx_expression_parse(rx_arena *arena, const char *text);
void rx_expression_print(rx_text *text, const rx_expression *expression);
bool rx_expression_equal(const rx_expression *a, const rx_expression *b);

#endif
