/* Primitives that change or read only the description of a tensor. */
#include <inttypes.h>
#include <string.h>

#include "runtime/primitives.h"

static void run_unchanged(rx_launch *launch) {
    launch->result = rx_value_retain(launch->args[0]);
}

RX_PRIMITIVE(unchanged, .aliases = RX_ARG(0), .is_instant = true, .place = run_unchanged,
             .scratch = rx_no_scratch);

static void place_reshape(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type), view;
    if (rx_tensor_reshape(rx_input(launch, 0), form.rank, form.shape, &view))
        rx_output_view(launch, &view, 0);
    else
        rx_output_as(launch, &form);
}

static void run_reshape(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    place_reshape(launch);
    if (launch->result->tensor.data == x->data)
        return;
    rx_tensor copy = rx_tensor_of(x->dtype, x->rank, x->shape);
    copy.data = launch->result->tensor.data;
    rx_kernel_copy(launch->cpu, x, &copy);
}

RX_PRIMITIVE(reshape, .aliases = RX_ARG(0), .place = place_reshape, .scratch = rx_no_scratch);

static void run_permute(rx_launch *launch) {
    const rx_permute_params *params = launch->call->params;
    rx_tensor view = rx_tensor_permute(rx_input(launch, 0), params->axes);
    rx_output_view(launch, &view, 0);
}

RX_PRIMITIVE(permute, .params_size = sizeof(rx_permute_params), .aliases = RX_ARG(0),
             .is_instant = true, .place = run_permute, .scratch = rx_no_scratch);

static void run_broadcast(rx_launch *launch) {
    const rx_tensor *shape = rx_input(launch, 1);
    rx_tensor view = rx_tensor_broadcast(rx_input(launch, 0), shape->rank, shape->shape);
    rx_output_view(launch, &view, 0);
}

RX_PRIMITIVE(broadcast, .aliases = RX_ARG(0), .is_instant = true, .place = run_broadcast,
             .scratch = rx_no_scratch);

static void run_slice(rx_launch *launch) {
    const rx_axis_params *params = launch->call->params;
    const rx_tensor *x = rx_input(launch, 0);
    int64_t step = rx_input(launch, 3) ? rx_input_int(launch, 3) : 1;
    rx_tensor view =
        rx_tensor_slice(x, params->axis, rx_input_int(launch, 1), rx_input_int(launch, 2), step);
    rx_output_view(launch, &view, 0);
}

RX_PRIMITIVE(slice, .params_size = sizeof(rx_axis_params), .aliases = RX_ARG(0), .is_instant = true,
             .place = run_slice, .scratch = rx_no_scratch);

static void run_shape_of(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    launch->result = rx_value_new_shape(launch->cpu->pool, x->rank, x->shape);
}

RX_PRIMITIVE(shape_of, .is_instant = true, .place = run_shape_of, .scratch = rx_no_scratch);

static void place_shape_to_tensor(rx_launch *launch) {
    rx_tensor form = rx_tensor_of(RX_INT64, 1, (const int64_t[]){rx_input(launch, 0)->rank});
    rx_output_as(launch, &form);
}

static void run_shape_to_tensor(rx_launch *launch) {
    place_shape_to_tensor(launch);
    const rx_tensor *out = &launch->result->tensor;
    const rx_tensor *measured = rx_input(launch, 0);
    for (int axis = 0; axis < measured->rank; axis++)
        ((int64_t *)out->data)[axis] = measured->shape[axis];
}

RX_PRIMITIVE(shape_to_tensor, .place = place_shape_to_tensor, .is_instant = true,
             .scratch = rx_no_scratch);

static void run_tensor_to_shape(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    int64_t extents[RX_MAX_RANK];
    for (int64_t i = 0; i < x->shape[0]; i++) {
        extents[i] = rx_load_int(x->dtype, rx_tensor_element(x, i));
        if (extents[i] < 0)
            rx_throw(RX_CODE_INVALID_DIMENSION, "the tensor holds the negative extent %" PRId64,
                     extents[i]);
    }
    launch->result = rx_value_new_shape(launch->cpu->pool, (int)x->shape[0], extents);
}

RX_PRIMITIVE(tensor_to_shape, .is_instant = true);

static void run_item(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    launch->result = rx_value_new_prim(launch->cpu->pool, x->dtype);
    memcpy(launch->result->tensor.data, x->data, rx_dtype_size(x->dtype));
}

RX_PRIMITIVE(item, .is_instant = true, .scratch = rx_no_scratch);
