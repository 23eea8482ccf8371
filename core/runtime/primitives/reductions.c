/* Primitives that combine the elements along some axes. */
#include "kernels/reductions/fourier.h"
#include "runtime/primitives.h"

/* `out`, seen with extent 1 on the reduced axes of `x`. */
static rx_tensor with_reduced_axes(const rx_tensor *out, const rx_tensor *x, rx_axis_set axes) {
    if (out->rank == x->rank)
        return *out;
    rx_tensor view = {.dtype = out->dtype, .rank = x->rank, .data = out->data};
    for (int axis = 0, kept = 0; axis < x->rank; axis++) {
        view.shape[axis] = rx_has_axis(axes, axis) ? 1 : x->shape[axis];
        view.strides[axis] = rx_has_axis(axes, axis) ? 1 : out->strides[kept++];
    }
    return view;
}

/* The axes that are left keep the order in memory that they have in `x`. */
static void lay_out_reduced(rx_tensor *form, const rx_tensor *x, rx_axis_set axes) {
    if (form->rank == x->rank || form->rank < 2) {
        rx_lay_out_like(form, x);
        return;
    }
    int order[RX_MAX_RANK], count = 0;
    rx_tensor_axis_order(x, order);
    for (int i = 0; i < x->rank; i++)
        if (!rx_has_axis(axes, order[i]))
            order[count++] = order[i] - __builtin_popcount(axes & rx_axis_range(0, order[i]));
    rx_tensor_lay_out(form, order);
}

static void place_reduce(rx_launch *launch) {
    const rx_reduce_params *params = launch->call->params;
    rx_tensor form = rx_form_of(launch, launch->type);
    lay_out_reduced(&form, rx_input(launch, 0), params->axes);
    rx_output_as(launch, &form);
}

static void run_reduce(rx_launch *launch) {
    const rx_reduce_params *params = launch->call->params;
    const rx_tensor *x = rx_input(launch, 0);
    place_reduce(launch);
    rx_tensor out = with_reduced_axes(&launch->result->tensor, x, params->axes);
    rx_kernel_reduce(launch->cpu, params->reduction, x, params->axes, &out);
}

RX_PRIMITIVE(reduce, .params_size = sizeof(rx_reduce_params), .place = place_reduce,
             .scratch = rx_reduce_scratch);

static void run_arg_reduce(rx_launch *launch) {
    const rx_arg_reduce_params *params = launch->call->params;
    const rx_tensor *x = rx_input(launch, 0);
    rx_axis_set axes = rx_axis_range(params->axis, params->axis + 1);
    rx_tensor out = with_reduced_axes(rx_output(launch), x, axes);
    rx_kernel_arg_reduce(launch->cpu, params->largest, x, params->axis, &out);
}

RX_PRIMITIVE(arg_reduce, .params_size = sizeof(rx_arg_reduce_params),
             .scratch = rx_arg_reduce_scratch);

static void run_scan(rx_launch *launch) {
    const rx_scan_params *params = launch->call->params;
    rx_kernel_scan(launch->cpu, params->multiplies, params->exclusive, rx_input(launch, 0),
                   params->axis, rx_output(launch));
}

RX_PRIMITIVE(scan, .params_size = sizeof(rx_scan_params), .scratch = rx_wide_copies_scratch);

static void run_softmax(rx_launch *launch) {
    const rx_softmax_params *params = launch->call->params;
    rx_kernel_softmax(launch->cpu, params->kind, rx_input(launch, 0), params->axis,
                      rx_output(launch));
}

RX_PRIMITIVE(softmax, .params_size = sizeof(rx_softmax_params), .scratch = rx_softmax_scratch);

static void run_normalize(rx_launch *launch) {
    rx_normalization how = *(const rx_normalization *)launch->call->params;
    how.scale = rx_input(launch, 1);
    how.bias = rx_input(launch, 2);
    rx_kernel_normalize(launch->cpu, &how, rx_input(launch, 0), rx_output(launch));
}

RX_PRIMITIVE(normalize, .params_size = sizeof(rx_normalization), .scratch = rx_normalize_scratch);

static void run_fourier(rx_launch *launch) {
    const rx_fourier_params *params = launch->call->params;
    rx_kernel_fourier(launch->cpu, params->inverse, rx_input(launch, 0), rx_output(launch));
}

RX_PRIMITIVE(fourier, .params_size = sizeof(rx_fourier_params), .scratch = rx_wide_lines_scratch);
