/* Matrix products and convolutions, each with its epilogue. */
#include "runtime/primitives.h"

/* The planned one, with the tensors that are arguments. */
static rx_epilogue epilogue_of(const rx_launch *launch, const rx_epilogue *planned) {
    rx_epilogue epilogue = *planned;
    epilogue.bias = rx_input(launch, RX_EPILOGUE_BIAS);
    epilogue.residual = rx_input(launch, RX_EPILOGUE_RESIDUAL);
    return epilogue;
}

static bool is_summed_in_parts(const rx_launch *launch) {
    const rx_tensor *weight = rx_input(launch, 1);
    int64_t outputs = weight->shape[launch->call->primitive == &rx_primitive_matmul ? 1 : 0];
    return launch->call->packed->packing == RX_PACKED_PANELS &&
           rx_tensor_count(weight) > RX_DEEPEST_WHOLE_SUM * outputs;
}

static bool may_take_residual(const rx_launch *launch, const rx_tensor *form) {
    const rx_tensor *residual = rx_input(launch, RX_EPILOGUE_RESIDUAL);
    if (!residual || !launch->call->packed || !rx_may_overwrite(launch, RX_EPILOGUE_RESIDUAL) ||
        is_summed_in_parts(launch))
        return false;
    for (size_t i = 0; i < launch->arg_count; i++)
        if (i != RX_EPILOGUE_RESIDUAL && launch->args[i] == launch->args[RX_EPILOGUE_RESIDUAL])
            return false;
    for (int axis = 0; axis < form->rank; axis++)
        if (form->shape[axis] != 1 && form->strides[axis] != residual->strides[axis])
            return false;
    return true;
}

/* Sets the result, in the layout of `form`. Where the residual dies here, the result takes its
 * memory, which spares a third of the traffic: the kernels of packed weights allow that. */
static const rx_tensor *output_over_residual(rx_launch *launch, const rx_tensor *form) {
    if (!may_take_residual(launch, form))
        return rx_output_as(launch, form);
    rx_tensor view = *form;
    view.data = rx_input(launch, RX_EPILOGUE_RESIDUAL)->data;
    rx_output_view(launch, &view, RX_EPILOGUE_RESIDUAL);
    return &launch->result->tensor;
}

/* All the leading axes as the rows of one matrix. */
static rx_tensor as_rows(rx_cpu *cpu, const rx_tensor *x) {
    int64_t shape[2] = {1, x->shape[x->rank - 1]};
    for (int axis = 0; axis + 1 < x->rank; axis++)
        shape[0] *= x->shape[axis];
    rx_tensor rows;
    if (!rx_tensor_reshape(x, 2, shape, &rows)) {
        rx_tensor dense = rx_row_major(cpu, x, x->dtype);
        rx_tensor_reshape(&dense, 2, shape, &rows);
    }
    return rows;
}

static rx_tensor with_batch_of(const rx_tensor *x, const rx_tensor *out) {
    rx_tensor form = *out;
    form.shape[form.rank - 2] = x->shape[x->rank - 2];
    form.shape[form.rank - 1] = x->shape[x->rank - 1];
    return rx_tensor_broadcast(x, form.rank, form.shape);
}

static void place_matmul(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type);
    output_over_residual(launch, &form);
}

static void run_matmul(rx_launch *launch) {
    rx_tensor left = *rx_input(launch, 0), right = *rx_input(launch, 1), residual;
    place_matmul(launch);
    rx_tensor out = launch->result->tensor;
    rx_epilogue epilogue = epilogue_of(launch, launch->call->params);
    if (right.rank == 2) {
        left = as_rows(launch->cpu, &left);
        out = as_rows(launch->cpu, &out);
        if (epilogue.residual) {
            residual = as_rows(launch->cpu, epilogue.residual);
            epilogue.residual = &residual;
        }
    } else {
        left = with_batch_of(&left, &out);
        right = with_batch_of(&right, &out);
    }
    rx_kernel_matmul(launch->cpu, &left, &right, launch->call->packed, &epilogue, &out);
}

static const rx_packed *pack_matmul(const rx_launch *launch, rx_arena *arena,
                                    unsigned *out_unread) {
    const rx_tensor *right = rx_input(launch, 1);
    if (!right || right->rank != 2 || right->dtype != launch->type->dtype)
        return NULL;
    const rx_packed *packed = rx_pack_matmul(launch->cpu, arena, right);
    *out_unread = packed ? 1 << 1 : 0;
    return packed;
}

RX_PRIMITIVE(matmul, .params_size = sizeof(rx_epilogue), .pack = pack_matmul,
             .overwrites = RX_ARG(RX_EPILOGUE_RESIDUAL), .place = place_matmul,
             .scratch = rx_matmul_scratch);

static rx_convolution convolution_of(const rx_launch *launch) {
    rx_convolution conv = ((const rx_conv_params *)launch->call->params)->convolution;
    for (int axis = 0; axis < conv.window.rank; axis++)
        conv.window.size[axis] = rx_input(launch, 1)->shape[2 + axis];
    return conv;
}

static const rx_tensor *output_of_conv(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type);
    rx_tensor_lay_out_channels_last(&form);
    return output_over_residual(launch, &form);
}

static void place_conv(rx_launch *launch) {
    output_of_conv(launch);
}

static void run_conv(rx_launch *launch) {
    const rx_conv_params *params = launch->call->params;
    rx_convolution conv = convolution_of(launch);
    rx_epilogue epilogue = epilogue_of(launch, &params->epilogue);
    rx_kernel_conv(launch->cpu, &conv, rx_input(launch, 0), rx_input(launch, 1),
                   launch->call->packed, &epilogue, output_of_conv(launch));
}

static const rx_packed *pack_conv(const rx_launch *launch, rx_arena *arena, unsigned *out_unread) {
    const rx_tensor *weight = rx_input(launch, 1);
    if (!weight || weight->dtype != launch->type->dtype)
        return NULL;
    rx_convolution conv = convolution_of(launch);
    const rx_packed *packed = rx_pack_conv(launch->cpu, arena, &conv, weight);
    *out_unread = packed && packed->packing != RX_PACKED_WINOGRAD ? 1 << 1 : 0;
    return packed;
}

RX_PRIMITIVE(conv, .params_size = sizeof(rx_conv_params), .pack = pack_conv,
             .overwrites = RX_ARG(RX_EPILOGUE_RESIDUAL), .place = place_conv,
             .scratch = rx_conv_scratch);

static void run_expanded_conv(rx_launch *launch) {
    const rx_conv_params *params = launch->call->params;
    rx_convolution conv = convolution_of(launch);
    rx_epilogue epilogue = epilogue_of(launch, &params->epilogue), expansion = params->expansion;
    expansion.bias = rx_input(launch, RX_EXPANSION_BIAS);
    rx_kernel_expanded_conv(launch->cpu, &conv.window, rx_input(launch, 0), launch->call->packed,
                            &expansion, &epilogue, output_of_conv(launch));
}

static const rx_packed *pack_expanded_conv(const rx_launch *launch, rx_arena *arena,
                                           unsigned *out_unread) {
    *out_unread = 1 << 1 | 1 << RX_EXPANSION_WEIGHT;
    return rx_pack_expansion(launch->cpu, arena, rx_input(launch, RX_EXPANSION_WEIGHT),
                             rx_input(launch, 1));
}

RX_PRIMITIVE(expanded_conv, .params_size = sizeof(rx_conv_params), .pack = pack_expanded_conv,
             .overwrites = RX_ARG(RX_EPILOGUE_RESIDUAL), .place = place_conv,
             .scratch = rx_expanded_conv_scratch);
