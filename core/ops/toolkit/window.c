#include "ops/toolkit/window.h"

#include <inttypes.h>
#include <string.h>

const char *rx_standard_layout(rx_builder *b, const char *leading, int spatial_rank) {
    return rx_format(b->arena, "%s%s", leading, &"DHW"[RX_MAX_SPATIAL_RANK - spatial_rank]);
}

int rx_spatial_rank(rx_builder *b, const rx_node *call) {
    int rank = call->args[0]->type->rank - 2;
    if (rank < 1 || rank > RX_MAX_SPATIAL_RANK)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_RANK_MISMATCH,
                "%s must have a batch axis, a channel axis and 1 to %d more",
                rx_describe_arg(b, call, 0), RX_MAX_SPATIAL_RANK);
    return rank;
}

static void check_values(rx_builder *b, const rx_node *call, const char *name, bool count_fits,
                         const char *counts, int64_t least) {
    const rx_attr *values = rx_attr_of(call, name);
    if (!count_fits)
        rx_fail(b, rx_at_attr(b, name), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must have %s, but is %s", name, counts,
                rx_ints_string(b->arena, values->ints, values->count));
    for (size_t i = 0; i < values->count; i++)
        if (values->ints[i] < least || values->ints[i] > RX_MAX_WINDOW_VALUE)
            rx_fail(b, rx_at_attr(b, name), RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `%s` must hold values from %" PRId64 " to %d, but is %s", name,
                    least, RX_MAX_WINDOW_VALUE,
                    rx_ints_string(b->arena, values->ints, values->count));
}

void rx_check_per_axis(rx_builder *b, const rx_node *call, const char *name, int rank,
                       int64_t least) {
    size_t count = rx_attr_of(call, name)->count;
    check_values(b, call, name, count == 1 || count == (size_t)rank,
                 "one value, or one for each spatial axis", least);
}

int64_t rx_per_axis(const rx_node *call, const char *name, int axis) {
    const rx_attr *values = rx_attr_of(call, name);
    return values->ints[(size_t)axis % values->count];
}

void rx_check_window(rx_builder *b, const rx_node *call, int rank) {
    rx_check_per_axis(b, call, "strides", rank, 1);
    rx_check_per_axis(b, call, "dilation", rank, 1);
    size_t count = rx_attr_of(call, "padding")->count;
    check_values(b, call, "padding",
                 count == 1 || count == (size_t)rank || count == 2 * (size_t)rank,
                 "one value, or one or two for each spatial axis", 0);
}

rx_window rx_window_of(const rx_node *call, int rank) {
    rx_window window = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        window.stride[axis] = rx_per_axis(call, "strides", axis);
        window.dilation[axis] = rx_per_axis(call, "dilation", axis);
        window.pad_before[axis] = rx_per_axis(call, "padding", axis);
        window.pad_after[axis] = rx_per_axis(call, "padding", rank + axis);
    }
    return window;
}

/* A backward operator takes the gradient of the output first. */
static const rx_node *data_of(const rx_node *call) {
    return call->args[strcmp(call->op->params[0].name, "output_grad") == 0];
}

const rx_dim *rx_window_places(rx_builder *b, const rx_node *call, const rx_window *window,
                               int axis, const rx_dim *extent, const rx_dim *size, bool overhang) {
    int64_t stride = window->stride[axis], before = window->pad_before[axis];
    const rx_dim *reach =
        rx_dim_add_int(rx_dim_mul_int(rx_dim_add_int(size, -1), window->dilation[axis]), 1);
    const rx_dim *padded = rx_dim_add_int(extent, before + window->pad_after[axis]);
    RX_REQUIRE(b, rx_cond_at_least(size, 1), RX_CODE_SHAPE_MISMATCH,
               "the window is empty on spatial axis %d", axis);
    RX_REQUIRE(b, rx_cond_le(reach, padded), RX_CODE_SHAPE_MISMATCH,
               "a window of %s must fit spatial axis %d of %s, which is %s with its padding",
               rx_dim_string(reach), axis, rx_describe(b, data_of(call)), rx_dim_string(padded));
    const rx_dim *room = rx_dim_add_int(rx_dim_sub(padded, reach), overhang ? stride - 1 : 0);
    const rx_dim *last = rx_dim_floor_div_int(room, stride), *places = rx_dim_add_int(last, 1);
    if (!overhang)
        return places;
    const rx_cond *starts_inside =
        rx_cond_lt(rx_dim_mul_int(last, stride), rx_dim_add_int(extent, before));
    return rx_dim_select(starts_inside, places, last);
}

const rx_dim *rx_convolution_cost(const rx_dim *elements, const rx_node *call, char capital) {
    const rx_type *weight = call->args[1]->type;
    const rx_attr *given = rx_given_attr(call, "kernel_layout");
    const char *layout = given ? given->string : "OIDHW";
    const rx_dim *cost = rx_dim_mul_int(elements, 2);
    for (int axis = 0; axis < weight->rank; axis++, layout++) {
        layout += strspn(layout, "0123456789");
        if (*layout != capital && *layout != capital - 'A' + 'a')
            cost = rx_dim_mul(cost, weight->shape[axis]);
    }
    return cost;
}
