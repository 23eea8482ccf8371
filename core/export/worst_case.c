#include "export/worst_case.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/carried.h"
#include "runtime/primitives.h"

int64_t rx_widest_extent(rx_worst_case *worst, const rx_dim *dim, const int64_t *symbols) {
    int64_t here = rx_extent_of(dim, symbols);
    int64_t widest =
        worst->bound && dim->count ? worst->bound(worst->argument, dim, symbols) : here;
    worst->has_widened |= widest > here;
    return widest;
}

const rx_value_type *rx_widest_type(rx_worst_case *worst, rx_arena *arena,
                                    const rx_value_type *type, const int64_t *symbols) {
    /* A tensor whose elements are known has a fixed shape. */
    if (!worst->bound || type->value_count > 0)
        return type;
    const rx_dim *shape[RX_MAX_RANK];
    bool differs = type->field_count > 0;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t extent = rx_widest_extent(worst, type->shape[axis], symbols);
        shape[axis] = type->shape[axis];
        if (extent == rx_extent_of(shape[axis], symbols))
            continue;
        shape[axis] =
            RX_COPY_ARRAY(arena, rx_dim, (&(rx_dim){.kind = RX_DIM_INT, .value = extent}), 1);
        differs = true;
    }
    if (!differs)
        return type;
    rx_value_type *widest = RX_COPY_ARRAY(arena, rx_value_type, type, 1);
    const rx_value_type **fields = RX_NEW_ARRAY(arena, const rx_value_type *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = rx_widest_type(worst, arena, type->fields[i], symbols);
    widest->fields = fields;
    if (type->rank > 0)
        widest->shape = RX_COPY_ARRAY(arena, const rx_dim *, shape, (size_t)type->rank);
    return widest;
}

void rx_widen_input(rx_value *input, const rx_value_type *widest) {
    for (size_t i = 0; i < input->field_count; i++)
        rx_widen_input(input->fields[i], widest->fields[i]);
    rx_tensor *tensor = &input->tensor;
    bool grows = false;
    for (int axis = 0; axis < widest->rank; axis++) {
        const rx_dim *extent = widest->shape[axis];
        if (extent->kind != RX_DIM_INT || extent->value == tensor->shape[axis])
            continue;
        tensor->shape[axis] = extent->value;
        grows = true;
    }
    if (!grows || input->kind != RX_VALUE_TENSOR)
        return;
    rx_tensor form =
        rx_carried_form(tensor->dtype, tensor->rank, tensor->shape, input->growing_axis);
    memcpy(tensor->strides, form.strides, sizeof form.strides);
}

void rx_place_slice_with_gaps(rx_launch *launch) {
    int sliced = ((const rx_axis_params *)launch->call->params)->axis;
    const rx_tensor *whole = rx_input(launch, 0);
    rx_tensor view = *whole;
    view.shape[sliced] = rx_form_of(launch, launch->type).shape[sliced];
    bool may_fill = view.shape[sliced] >= whole->shape[sliced];
    for (int axis = 0; may_fill && axis < view.rank; axis++)
        if (whole->strides[sliced] != 0 &&
            llabs(whole->strides[axis]) > llabs(whole->strides[sliced]))
            view.strides[axis] = rx_checked_mul(view.strides[axis], 2);
    if (rx_input(launch, 3) && view.shape[sliced] > 1)
        view.strides[sliced] = rx_checked_mul(view.strides[sliced], rx_input_int(launch, 3));
    rx_output_view(launch, &view, 0);
}

void rx_lay_out_awkwardly(rx_tensor *tensor, const rx_tensor *leader) {
    rx_tensor wider = *tensor;
    for (int axis = 0; axis < wider.rank; axis++)
        wider.shape[axis]++;
    wider = rx_tensor_of(wider.dtype, wider.rank, wider.shape);
    rx_lay_out_like(&wider, leader);
    for (int axis = 0; axis < wider.rank; axis++)
        tensor->strides[axis] = 2 * wider.strides[axis];
}
