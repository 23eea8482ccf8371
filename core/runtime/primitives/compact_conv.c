/* In a file of its own, so that an export has convolutions only if it needs them. */
#include "runtime/primitives/compact.h"

static void run_compact_conv(rx_launch *launch) {
    const rx_compact_params *params = launch->call->params;
    rx_epilogue epilogue = params->epilogue;
    epilogue.bias = rx_input(launch, RX_EPILOGUE_BIAS);
    epilogue.residual = rx_input(launch, RX_EPILOGUE_RESIDUAL);
    rx_kernel_compact_conv(launch->cpu, &params->window, rx_input(launch, 0), &params->layout,
                           rx_input(launch, 1)->data, &epilogue, rx_output_channels_last(launch));
}

static int64_t compact_conv_scratch(const rx_launch *launch) {
    return rx_made_panels_conv_scratch(launch,
                                       &((const rx_compact_params *)launch->call->params)->window);
}

RX_PRIMITIVE(compact_conv, .params_size = sizeof(rx_compact_params),
             .place = rx_place_channels_last, .scratch = compact_conv_scratch);
