#include "ops/epilogue.h"

rx_epilogue rx_epilogue_of(const rx_launch *launch) {
    const rx_node *call = launch->call;
    if (!(call->op->flags & RX_OP_INTERNAL))
        return (rx_epilogue){0};
    return (rx_epilogue){rx_input(launch, RX_EPILOGUE_BIAS), rx_input(launch, RX_EPILOGUE_RESIDUAL),
                         (rx_activation)rx_attr_int(call, "activation"),
                         (float)rx_attr_float(call, "low"), (float)rx_attr_float(call, "high")};
}

static bool is_summed_in_parts(const rx_launch *launch) {
    const rx_tensor *weight = rx_input(launch, 1);
    int64_t outputs = weight->shape[launch->call->op == &rx_fused_matmul ? 1 : 0];
    return launch->prepared->packing == RX_PACKED_PANELS &&
           rx_tensor_count(weight) > RX_DEEPEST_WHOLE_SUM * outputs;
}

static bool may_take_residual(const rx_launch *launch, const rx_tensor *form) {
    const rx_tensor *residual = rx_epilogue_of(launch).residual;
    if (!residual || !launch->prepared || !rx_may_overwrite(launch, RX_EPILOGUE_RESIDUAL) ||
        is_summed_in_parts(launch))
        return false;
    for (size_t i = 0; i < launch->call->arg_count; i++)
        if (i != RX_EPILOGUE_RESIDUAL && launch->args[i] == launch->args[RX_EPILOGUE_RESIDUAL])
            return false;
    for (int axis = 0; axis < form->rank; axis++)
        if (form->shape[axis] != 1 && form->strides[axis] != residual->strides[axis])
            return false;
    return true;
}

const rx_tensor *rx_output_over_residual(rx_launch *launch, const rx_tensor *form) {
    if (!may_take_residual(launch, form))
        return rx_output_as(launch, form);
    rx_tensor view = *form;
    view.data = rx_input(launch, RX_EPILOGUE_RESIDUAL)->data;
    rx_output_view(launch, &view, RX_EPILOGUE_RESIDUAL);
    return &launch->result->tensor;
}
