/* Primitives that place, pick or find elements. */
#include "runtime/carried.h"
#include "runtime/primitives.h"

/* Returns whether the first tensor lies in the result already. */
static bool place_joined(rx_launch *launch) {
    const rx_value *first = launch->args[0]->fields[0];
    if (rx_place_in_room(launch, first, ((const rx_axis_params *)launch->call->params)->axis))
        return true;
    rx_tensor form = rx_form_of(launch, launch->type);
    rx_lay_out_like(&form, &first->tensor);
    rx_output_as(launch, &form);
    return false;
}

static void place_concat(rx_launch *launch) {
    place_joined(launch);
}

static void run_concat(rx_launch *launch) {
    int axis = ((const rx_axis_params *)launch->call->params)->axis;
    const rx_value *tuple = launch->args[0];
    bool grows = place_joined(launch);
    if (grows)
        tuple->fields[0]->room = 0;
    const rx_tensor *out = &launch->result->tensor;
    int64_t start = 0;
    for (size_t i = 0; i < tuple->field_count; i++) {
        const rx_tensor *field = &tuple->fields[i]->tensor;
        rx_tensor place = rx_tensor_slice(out, axis, start, field->shape[axis], 1);
        if (i > 0 || !grows)
            rx_kernel_copy(launch->cpu, field, &place);
        start += field->shape[axis];
    }
}

RX_PRIMITIVE(concat, .params_size = sizeof(rx_axis_params), .place = place_concat,
             .scratch = rx_no_scratch);

static void place_take(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0), *indices = rx_input(launch, 1);
    rx_tensor form = rx_form_of(launch, launch->type);
    /* Resizing and padding take along one axis of an image, which should stay channels-last. */
    if (indices->rank == 1 && x->rank > 2)
        rx_lay_out_like(&form, x);
    rx_output_as(launch, &form);
}

static void run_take(rx_launch *launch) {
    const rx_take_params *params = launch->call->params;
    place_take(launch);
    rx_kernel_take(launch->cpu, rx_input(launch, 0), rx_input(launch, 1), params->axis,
                   params->mode, &launch->result->tensor);
}

RX_PRIMITIVE(take, .params_size = sizeof(rx_take_params), .place = place_take,
             .scratch = rx_gather_scratch);

static void run_gather_elements(rx_launch *launch) {
    const rx_axis_params *params = launch->call->params;
    rx_kernel_gather_elements(launch->cpu, rx_input(launch, 0), rx_input(launch, 1), params->axis,
                              rx_output(launch));
}

RX_PRIMITIVE(gather_elements, .params_size = sizeof(rx_axis_params), .scratch = rx_gather_scratch);

static void run_gather_nd(rx_launch *launch) {
    const rx_gather_nd_params *params = launch->call->params;
    rx_kernel_gather_nd(launch->cpu, rx_input(launch, 0), rx_input(launch, 1), params->batch_rank,
                        rx_output(launch));
}

RX_PRIMITIVE(gather_nd, .params_size = sizeof(rx_gather_nd_params), .scratch = rx_gather_scratch);

/* Data that dies here is updated where it lies. */
static void place_scatter_elements(rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    bool is_operand_too = launch->args[0] == launch->args[1] || launch->args[0] == launch->args[2];
    if (rx_may_overwrite(launch, 0) && rx_tensor_is_row_major(x) && !is_operand_too)
        rx_output_view(launch, x, 0);
    else
        rx_output(launch);
}

static void run_scatter_elements(rx_launch *launch) {
    const rx_scatter_params *params = launch->call->params;
    place_scatter_elements(launch);
    if (launch->result->buffer != launch->args[0]->buffer)
        rx_kernel_copy(launch->cpu, rx_input(launch, 0), &launch->result->tensor);
    rx_kernel_scatter(launch->cpu, params->reduction, rx_input(launch, 1), rx_input(launch, 2),
                      params->axis, &launch->result->tensor);
}

RX_PRIMITIVE(scatter_elements, .params_size = sizeof(rx_scatter_params), .overwrites = RX_ARG(0),
             .place = place_scatter_elements, .scratch = rx_scatter_scratch);

static void run_search_sorted(rx_launch *launch) {
    const rx_search_params *params = launch->call->params;
    rx_kernel_search_sorted(launch->cpu, rx_input(launch, 0), rx_input(launch, 1),
                            rx_input(launch, 2), params->right, rx_output(launch));
}

RX_PRIMITIVE(search_sorted, .params_size = sizeof(rx_search_params),
             .scratch = rx_wide_copies_scratch);

static void run_nonzero(rx_launch *launch) {
    rx_tensor mask = rx_row_major(launch->cpu, rx_input(launch, 0), RX_BOOL);
    int64_t shape[2] = {mask.rank > 0 ? mask.rank : 1, rx_kernel_count_true(&mask)};
    rx_tensor form = rx_tensor_of(RX_INT64, 2, shape);
    rx_kernel_nonzero(&mask, rx_output_as(launch, &form));
}

RX_PRIMITIVE(nonzero, .params_size = 0);

static void run_argsort(rx_launch *launch) {
    const rx_sort_params *params = launch->call->params;
    rx_kernel_argsort(launch->cpu, rx_input(launch, 0), params->axis, params->descending,
                      rx_output(launch));
}

RX_PRIMITIVE(argsort, .params_size = sizeof(rx_sort_params), .scratch = rx_wide_lines_scratch);

static void run_argsort_rows(rx_launch *launch) {
    rx_kernel_argsort_rows(launch->cpu, rx_input(launch, 0), rx_output(launch));
}

RX_PRIMITIVE(argsort_rows, .scratch = rx_wide_lines_scratch);
