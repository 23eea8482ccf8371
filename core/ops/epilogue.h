/* The internal forms of matmul and conv that also add a bias and a residual, and apply an
 * activation. Their arguments are the two operands, the bias and the residual. */
#ifndef RX_OPS_EPILOGUE_H
#define RX_OPS_EPILOGUE_H

#include "ir/launch.h"
#include "kernels/linear.h"

enum { RX_EPILOGUE_BIAS = 2, RX_EPILOGUE_RESIDUAL = 3 };

extern const rx_op rx_fused_matmul, rx_fused_conv;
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

/* One that does nothing, for a call that is not fused. */
rx_epilogue rx_epilogue_of(const rx_launch *launch);
/* Sets the result, in the layout of `form`. Where the residual dies here, the result takes its
 * memory, which spares a third of the traffic: the kernels of packed weights allow that. */
const rx_tensor *rx_output_over_residual(rx_launch *launch, const rx_tensor *form);

#endif
