/* Trees that a program makes, and their text. An operand is copied, so it may be used again. */
#ifndef RX_SYNTAX_BUILD_H
#define RX_SYNTAX_BUILD_H

#include "base/text.h"
#include "syntax/syntax.h"

rx_syntax *rx_syntax_integer(rx_arena *arena, int64_t value);
rx_syntax *rx_syntax_real(rx_arena *arena, double value);
/* A name, or a call or an index that has no operands yet. `name` is borrowed. */
rx_syntax *rx_syntax_named(rx_arena *arena, rx_syntax_kind kind, const char *name);
/* Adds an operand at the end, and returns `tree`. It takes a step for each that is there. */
rx_syntax *rx_syntax_add(rx_arena *arena, rx_syntax *tree, const rx_syntax *operand);
rx_syntax *rx_syntax_join(rx_arena *arena, const rx_syntax *left, rx_infix infix,
                          const rx_syntax *right);
rx_syntax *rx_syntax_select(rx_arena *arena, const rx_syntax *condition, const rx_syntax *then,
                            const rx_syntax *otherwise);

bool rx_syntax_equal(const rx_syntax *a, const rx_syntax *b);
/* Whether two calls or indices have equal operands. */
bool rx_syntax_equal_operands(const rx_syntax *a, const rx_syntax *b);

/* Text that parses to the same tree. It may stop once `out` is longer than `most`. */
void rx_syntax_print(rx_text *out, const rx_syntax *tree, size_t most);
const char *rx_syntax_string(rx_arena *arena, const rx_syntax *tree, size_t most);

#endif
