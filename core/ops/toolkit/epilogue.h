/* The internal forms of matmul and conv that also add a bias and a residual, and apply an
 * activation. Their arguments are the two operands, the bias and the residual. */
#ifndef RX_OPS_TOOLKIT_EPILOGUE_H
#define RX_OPS_TOOLKIT_EPILOGUE_H

#include "ir/builder.h"
#include "runtime/primitives.h"

extern const rx_op rx_fused_matmul, rx_fused_conv;
/* An internal operator that rules may name, as the registry does not have them; otherwise NULL. */
const rx_op *rx_find_fused_op(const char *name);
/* Makes a depthwise convolution compute its data too, which a pointwise one gives. They must suit
 * rx_kernel_expanded_conv, and have constant weights. */
void rx_absorb_expansion(rx_builder *b, rx_node *depthwise);
/* nn.attention_bias, but a wholly masked row gives NaN, as the softmax that it replaces does. */
extern const rx_op rx_spelt_out_attention;
/* The same where the weights that are NaN become zeros. */
extern const rx_op rx_spelt_out_safe_attention;

// clang-format off
#define RX_EPILOGUE_PARAMS                                                                         \
    {"bias", RX_TAKES_TENSOR, 0, RX_OPTIONAL}, {"residual", RX_TAKES_TENSOR, 0, RX_OPTIONAL}
#define RX_EPILOGUE_ATTRS                                                                          \
    {"activation", RX_ATTR_INT, RX_INT(RX_ACTIVATION_NONE)},                                       \
    {"low", RX_ATTR_FLOAT, RX_FLOAT(0)}, {"high", RX_ATTR_FLOAT, RX_FLOAT(0)}
// clang-format on

/* Fills an rx_epilogue, which does nothing for a call that is not fused. */
void rx_lower_epilogue(const rx_node *call, void *params);

#endif
