#include "runtime/carried.h"

rx_tensor rx_carried_form(rx_dtype dtype, int rank, const int64_t *shape, int growing_axis) {
    rx_tensor form = rx_tensor_of(dtype, rank, shape);
    if (growing_axis <= 0)
        return form;
    int order[RX_MAX_RANK] = {growing_axis};
    for (int i = 1; i < rank; i++)
        order[i] = i <= growing_axis ? i - 1 : i;
    rx_tensor_lay_out(&form, order);
    return form;
}

bool rx_lies_at(const rx_tensor *result, const rx_tensor *place) {
    bool same = result->data == place->data;
    for (int axis = 0; same && axis < place->rank; axis++)
        same = place->shape[axis] == 1 || result->strides[axis] == place->strides[axis];
    return same;
}

bool rx_place_in_room(rx_launch *launch, const rx_value *first, int axis) {
    if (first->room == 0 || first->growing_axis != axis)
        return false;
    rx_tensor grown = first->tensor;
    grown.shape[axis] = rx_extent_of(launch->type->shape[axis], launch->symbols);
    int64_t left = first->room - (grown.shape[axis] - first->tensor.shape[axis]);
    if (left < 0)
        return false;
    launch->result = rx_value_new_view(launch->cpu->pool, &grown, first);
    launch->result->growing_axis = axis;
    launch->result->room = left;
    return true;
}
