/* The primitives on bytes. */
#include "runtime/quantized.h"

#include "base/memory.h"
#include "kernels/cpu/isa.h"
#include "runtime/needs.h"
#include "runtime/primitives.h"

static void read_operands(const rx_launch *launch, size_t first, rx_tensor *out_operands) {
    for (size_t i = first; i < launch->arg_count; i++)
        out_operands[i - first] = *rx_input(launch, i);
}

/* ---- Products ---- */

static rx_byte_product product_of(const rx_launch *launch, rx_tensor *operands) {
    const rx_byte_product_params *params = launch->call->params;
    read_operands(launch, RX_BYTES_OPERANDS, operands);
    return (rx_byte_product){
        .x_zero = (int32_t)rx_input_int(launch, RX_BYTES_DATA_ZERO),
        .weight_zeros = rx_input(launch, RX_BYTES_WEIGHT_ZEROS),
        .offsets = rx_input(launch, RX_BYTES_OFFSETS),
        .scales = rx_input(launch, RX_BYTES_SCALES),
        .epilogue = {rx_input(launch, RX_BYTES_BIAS), rx_input(launch, RX_BYTES_RESIDUAL),
                     params->activation, params->low, params->high},
        .rounding = params->rounding,
        .steps = params->steps,
        .operands = operands,
    };
}

static rx_tensor matrices_for(const rx_tensor *x, const rx_tensor *out) {
    rx_tensor form = *out;
    for (int i = 1; i <= 2; i++)
        form.shape[form.rank - i] = x->shape[x->rank - i];
    return rx_tensor_broadcast(x, form.rank, form.shape);
}

static void run_byte_matmul(rx_launch *launch) {
    const rx_tensor *out = rx_output(launch);
    rx_tensor operands[RX_MAX_BYTE_STEPS];
    rx_byte_product how = product_of(launch, operands);
    rx_tensor left = matrices_for(rx_input(launch, RX_BYTES_DATA), out);
    rx_tensor right = matrices_for(rx_input(launch, RX_BYTES_WEIGHT), out);
    rx_kernel_byte_matmul(launch->cpu, &how, &left, &right, launch->call->packed, out);
}

static const rx_packed *in_place_of_weight(rx_packed packed, rx_arena *arena,
                                           unsigned *out_unread) {
    *out_unread = 1 << RX_BYTES_WEIGHT;
    return RX_COPY_ARRAY(arena, rx_packed, &packed, 1);
}

static const rx_packed *pack_byte_matmul(const rx_launch *launch, rx_arena *arena,
                                         unsigned *out_unread) {
    const rx_tensor *weight = rx_input(launch, RX_BYTES_WEIGHT);
    if (!weight || weight->rank != 2 || rx_tensor_count(weight) == 0)
        return NULL;
    return in_place_of_weight(rx_pack_byte_matmul(launch->cpu, arena, weight), arena, out_unread);
}

RX_PRIMITIVE(byte_matmul, .params_size = sizeof(rx_byte_product_params), .pack = pack_byte_matmul,
             .scratch = rx_byte_matmul_scratch);

static rx_convolution windowed(const rx_launch *launch) {
    rx_convolution conv = ((const rx_byte_product_params *)launch->call->params)->convolution;
    for (int axis = 0; axis < conv.window.rank; axis++)
        conv.window.size[axis] = rx_input(launch, RX_BYTES_WEIGHT)->shape[2 + axis];
    return conv;
}

static void run_byte_conv(rx_launch *launch) {
    rx_tensor operands[RX_MAX_BYTE_STEPS];
    rx_byte_product how = product_of(launch, operands);
    rx_convolution conv = windowed(launch);
    rx_kernel_byte_conv(launch->cpu, &how, &conv, rx_input(launch, RX_BYTES_DATA),
                        rx_input(launch, RX_BYTES_WEIGHT), launch->call->packed,
                        rx_output_channels_last(launch));
}

static const rx_packed *pack_byte_conv(const rx_launch *launch, rx_arena *arena,
                                       unsigned *out_unread) {
    const rx_tensor *weight = rx_input(launch, RX_BYTES_WEIGHT);
    if (!weight)
        return NULL;
    rx_convolution conv = windowed(launch);
    return in_place_of_weight(rx_pack_byte_conv(launch->cpu, arena, &conv, weight), arena,
                              out_unread);
}

RX_PRIMITIVE(byte_conv, .params_size = sizeof(rx_byte_product_params), .pack = pack_byte_conv,
             .place = rx_place_channels_last, .scratch = rx_byte_conv_scratch);

/* ---- Elements and rows ---- */

static void place_like_data(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type);
    rx_tensor data = rx_tensor_broadcast(rx_input(launch, 0), form.rank, form.shape);
    rx_lay_out_like(&form, &data);
    rx_output_as(launch, &form);
}

static void run_byte_map(rx_launch *launch) {
    rx_tensor operands[RX_MAX_BYTE_STEPS];
    read_operands(launch, 1, operands);
    place_like_data(launch);
    rx_kernel_byte_map(launch->cpu, launch->call->params, rx_input(launch, 0), operands,
                       &launch->result->tensor);
}

RX_PRIMITIVE(byte_map, .params_size = sizeof(rx_byte_steps), .place = place_like_data,
             .scratch = rx_no_scratch);

static void run_quantize(rx_launch *launch) {
    const rx_quantize_params *params = launch->call->params;
    rx_byte_scale to = {*(const float *)rx_input(launch, 1)->data,
                        (int32_t)rx_input_int(launch, 2)};
    place_like_data(launch);
    rx_kernel_quantize(launch->cpu, to, params->of_nan, rx_input(launch, 0),
                       &launch->result->tensor);
}

RX_PRIMITIVE(quantize, .params_size = sizeof(rx_quantize_params), .place = place_like_data,
             .scratch = rx_no_scratch);

static const float *dense_floats(rx_cpu *cpu, const rx_tensor *x) {
    return x ? rx_row_major(cpu, x, RX_FLOAT32).data : NULL;
}

static void run_byte_rows(rx_launch *launch) {
    const rx_byte_rows_params *params = launch->call->params;
    const rx_vector_rows *kernels = launch->cpu->isa->rows;
    const rx_tensor *x = rx_input(launch, 0);
    rx_byte_rows how = {
        .kernel = params->normalizes ? kernels->normalize : kernels->softmax,
        .options = {.center = params->center, .epsilon = params->epsilon},
        .length = rx_walk_of_axes(x, x->rank - params->axis_count, x->rank).count,
        .from = params->from,
        .to = params->to,
        .of_nan = (uint8_t)params->of_nan,
    };
    how.options.scale = dense_floats(launch->cpu, rx_input(launch, 1));
    how.options.bias = dense_floats(launch->cpu, rx_input(launch, 2));
    rx_kernel_byte_rows(launch->cpu, &how, x, rx_output(launch));
}

RX_PRIMITIVE(byte_rows, .params_size = sizeof(rx_byte_rows_params),
             .scratch = rx_byte_rows_scratch);
