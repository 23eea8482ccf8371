/* Primitives that compute each element by itself. */
#include "runtime/primitives.h"

/* Writing over an input that dies here keeps the work in the cache. */
static bool reuse_an_input(rx_launch *launch, const rx_tensor *inputs, const rx_tensor *form) {
    for (size_t i = 0; i < launch->arg_count; i++) {
        if (rx_may_overwrite(launch, i) && inputs[i].dtype == form->dtype &&
            rx_tensor_is_dense(&inputs[i])) {
            rx_output_view(launch, &inputs[i], i);
            return true;
        }
    }
    return false;
}

/* It would cost the most to rearrange, so the result is laid out like it. */
static size_t largest_input(const rx_launch *launch) {
    size_t largest = 0;
    for (size_t i = 1; i < launch->arg_count; i++)
        if (rx_tensor_count(rx_input(launch, i)) > rx_tensor_count(rx_input(launch, largest)))
            largest = i;
    return largest;
}

/* Fills `inputs` with the arguments, broadcast to the result. */
static void output_of_map(rx_launch *launch, rx_tensor *inputs) {
    rx_tensor form = rx_form_of(launch, launch->type);
    for (size_t i = 0; i < launch->arg_count; i++)
        inputs[i] = rx_tensor_broadcast(rx_input(launch, i), form.rank, form.shape);
    if (!reuse_an_input(launch, inputs, &form)) {
        rx_lay_out_like(&form, &inputs[largest_input(launch)]);
        rx_output_as(launch, &form);
    }
}

static void place_map(rx_launch *launch) {
    rx_tensor inputs[RX_MAX_MAP_INPUTS];
    output_of_map(launch, inputs);
}

static void run_map(rx_launch *launch) {
    rx_tensor inputs[RX_MAX_MAP_INPUTS];
    output_of_map(launch, inputs);
    rx_kernel_map(launch->cpu, launch->call->params, inputs, &launch->result->tensor);
}

RX_PRIMITIVE(map, .params_size = sizeof(rx_expression), .overwrites = RX_ANY_ARG,
             .place = place_map, .scratch = rx_map_scratch);

static void run_iota(rx_launch *launch) {
    rx_kernel_iota(rx_output(launch));
}

RX_PRIMITIVE(iota, .scratch = rx_no_scratch);

static void run_seed(rx_launch *launch) {
    rx_store_int(RX_UINT64, rx_output(launch)->data, (int64_t)launch->machine->host->seed);
}

RX_PRIMITIVE(seed, .is_instant = true, .scratch = rx_no_scratch);
