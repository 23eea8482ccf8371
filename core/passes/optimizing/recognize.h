/* The tables of rx_recognize_patterns that have files of their own. */
#ifndef RX_PASSES_OPTIMIZING_RECOGNIZE_H
#define RX_PASSES_OPTIMIZING_RECOGNIZE_H

#include "passes/rules/rules.h"

extern rx_rules rx_normalization_rules, rx_attention_rules, rx_padding_rules;

static inline bool rx_gives_floats(const rx_match *match) {
    return rx_dtype_is(match->root->type->dtype, RX_FLOATS);
}

#endif
