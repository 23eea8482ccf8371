#include "formats/onnx/converters/windows.h"

onnx_window rx_onnx_read_window(const onnx_call *call, int rank, const rx_dim *const *size) {
    rx_builder *b = call->b;
    onnx_window window = {.rank = rank};
    window.auto_pad =
        (onnx_auto_pad)rx_onnx_choice(call, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
    int64_t kernel[RX_MAX_RANK], pads[2 * RX_MAX_RANK];
    if (!size)
        rx_onnx_required(call, "kernel_shape");
    rx_onnx_fill_ints(call, "kernel_shape", rank, 1, kernel);
    rx_onnx_fill_ints(call, "strides", rank, 1, window.strides);
    rx_onnx_fill_ints(call, "dilations", rank, 1, window.dilations);
    rx_onnx_fill_ints(call, "pads", 2 * rank, 0, pads);
    bool check_kernel = size && rx_onnx_ints(call, "kernel_shape").count > 0;
    for (int axis = 0; axis < rank; axis++) {
        window.size[axis] = size ? size[axis] : rx_int(b, kernel[axis]);
        if (check_kernel)
            RX_REQUIRE(b, rx_cond_eq_int(size[axis], kernel[axis]), RX_CODE_SHAPE_MISMATCH,
                       "attribute `kernel_shape` is %s, but the weight's is %s",
                       rx_ints_string(b->arena, kernel, (size_t)rank),
                       rx_shape_string(b->arena, rank, size));
        bool given = window.auto_pad == ONNX_PADS_GIVEN;
        window.before[axis] = rx_int(b, given ? pads[axis] : 0);
        window.after[axis] = rx_int(b, given ? pads[rank + axis] : 0);
    }
    return window;
}

/* From its first tap to its last. */
static const rx_dim *window_span(const onnx_window *window, int axis) {
    const rx_dim *gaps = rx_dim_add_int(window->size[axis], -1);
    return rx_dim_add_int(rx_dim_mul_int(gaps, window->dilations[axis]), 1);
}

void rx_onnx_fit_window(onnx_window *window, const rx_dim *const *extents) {
    if (window->auto_pad != ONNX_SAME_UPPER && window->auto_pad != ONNX_SAME_LOWER)
        return;
    for (int axis = 0; axis < window->rank; axis++) {
        rx_dims *dims = extents[axis]->table;
        /* What is left of the input where the last window starts. */
        const rx_dim *left = rx_dim_add_int(
            rx_dim_mod(rx_dim_add_int(extents[axis], -1), rx_dim_int(dims, window->strides[axis])),
            1);
        const rx_dim *total =
            rx_dim_max(rx_dim_sub(window_span(window, axis), left), rx_dim_int(dims, 0));
        const rx_dim *less = rx_dim_floor_div_int(total, 2), *more = rx_dim_sub(total, less);
        window->before[axis] = window->auto_pad == ONNX_SAME_UPPER ? less : more;
        window->after[axis] = window->auto_pad == ONNX_SAME_UPPER ? more : less;
    }
}

const rx_dim *rx_onnx_window_count(const onnx_window *window, int axis, const rx_dim *extent) {
    const rx_dim *padded =
        rx_dim_add(extent, rx_dim_add(window->before[axis], window->after[axis]));
    const rx_dim *slack = rx_dim_sub(padded, window_span(window, axis));
    return rx_dim_add_int(rx_dim_floor_div_int(slack, window->strides[axis]), 1);
}

rx_node *rx_onnx_settle_pads(rx_builder *b, rx_node *x, const onnx_window *window, rx_node *fill,
                             int64_t *out_pads) {
    for (int axis = 0; axis < window->rank; axis++) {
        const rx_dim *before = window->before[axis], *after = window->after[axis];
        bool known = rx_dim_is_int(before) && rx_dim_is_int(after);
        out_pads[axis] = known ? before->value : 0;
        out_pads[window->rank + axis] = known ? after->value : 0;
        if (!known)
            x = rx_onnx_pad_axis(b, x, axis + 2, before, after, fill);
    }
    return x;
}

/* For each cell of a grid in row-major order, `step` times its index on `axis`. */
static rx_node *grid_coordinates(rx_builder *b, int rank, const rx_dim *const *extents, int axis,
                                 int64_t step) {
    rx_node *indices = rx_onnx_positions(b, RX_INT64, extents[axis], axis, rank);
    rx_node *scaled = rx_onnx_binary_dim(b, "multiply", indices, rx_int(b, step));
    return rx_unary(b, "flatten", rx_broadcast(b, scaled, rank, extents));
}

rx_node *rx_onnx_tap_coordinates(rx_builder *b, const onnx_window *window,
                                 const rx_dim *const *counts, int axis) {
    rx_node *taps = grid_coordinates(b, window->rank, window->size, axis, window->dilations[axis]);
    rx_node *starts = grid_coordinates(b, window->rank, counts, axis, window->strides[axis]);
    starts = rx_onnx_binary_dim(b, "subtract", starts, window->before[axis]);
    return rx_binary(b, "add", rx_insert_axis(b, taps, 1), starts);
}

onnx_taps rx_onnx_locate_taps(rx_builder *b, const onnx_window *window, const rx_dim *const *counts,
                              const rx_dim *const *extents) {
    rx_node *zero = rx_scalar_int(b, RX_INT64, 0);
    onnx_taps taps = {zero, rx_scalar(b, RX_BOOL, 1)};
    for (int axis = 0; axis < window->rank; axis++) {
        rx_node *coordinates = rx_onnx_tap_coordinates(b, window, counts, axis);
        rx_node *extent = rx_dim_tensor(b, RX_INT64, extents[axis]);
        taps.inside = rx_formula(b, "inside and 0 <= coordinates and coordinates < extent",
                                 RX_NAMED(coordinates, taps.inside, extent));
        taps.offsets = rx_formula(b, "offsets * extent + coordinates",
                                  RX_NAMED(taps.offsets, extent, coordinates));
    }
    taps.offsets = rx_where(b, taps.inside, taps.offsets, zero);
    return taps;
}
