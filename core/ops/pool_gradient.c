#include "ops/pool_gradient.h"

#include <string.h>

#include "ops/family.h"
#include "ops/formula.h"
#include "ops/patches.h"
#include "ops/window.h"

/* [batch, positions, channels], which is how pooling lays out its results. */
static rx_node *as_rows(rx_builder *b, rx_node *image) {
    const rx_type *type = image->type;
    const rx_dim *shape[] = {type->shape[0],
                             rx_dim_product(b->dims, type->shape + 2, (size_t)type->rank - 2),
                             type->shape[1]};
    return rx_reshape(b, rx_move_axis(b, image, 1, type->rank - 1), 3, shape);
}

static rx_node *onto_maxima(rx_builder *b, const rx_node *call, rx_node *data, rx_node *gradient) {
    int rank = data->type->rank;
    const rx_dim *const *shape = data->type->shape;
    rx_node *places = as_rows(b, rx_pool_like(b, call, "argmax", data));
    /* A window that holds only padding points at -1, so a spare last row takes its share. */
    const rx_dim *area = rx_dim_product(b->dims, shape + 2, (size_t)rank - 2);
    const rx_dim *rows[] = {shape[0], rx_dim_add_int(area, 1), shape[1]};
    rx_node *zeros = rx_full(b, gradient->type->dtype, 0, 3, rows);
    rx_node *sums = rx_emit(b, "scatter_elements", RX_ARGS(zeros, places, as_rows(b, gradient)),
                            RX_WITH({"axis", RX_INT(1)}, {"reduction", RX_STRING("add")}));
    const rx_dim *channels_last[2 + RX_MAX_SPATIAL_RANK];
    for (int axis = 0; axis < rank; axis++)
        channels_last[axis] = shape[axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1];
    sums = rx_reshape(b, rx_slice(b, sums, 1, rx_int(b, 0), area, 1), rank, channels_last);
    return rx_move_axis(b, sums, rank - 1, 1);
}

/* How many taps each window counts along one spatial axis. */
static rx_node *counted_taps(rx_builder *b, const rx_window *window, int i, const rx_dim *extent,
                             const rx_dim *places, bool counts_padding) {
    int64_t before = window->pad_before[i], after = counts_padding ? window->pad_after[i] : 0;
    rx_node *operands[5] = {
        rx_binary_scalar(b, "multiply", rx_iota(b, places), (double)window->stride[i])};
    operands[1] = rx_scalar_int(b, RX_INT64, counts_padding ? 0 : before);
    operands[2] = rx_dim_tensor(b, RX_INT64, rx_dim_add_int(extent, before + after));
    operands[3] = rx_scalar_int(b, RX_INT64, window->dilation[i]);
    operands[4] = rx_scalar_int(b, RX_INT64, window->size[i]);
    return rx_formula(b,
                      "first = maximum(negative(floor_divide(subtract(x0, x1), x3)), 0);"
                      "end = minimum(negative(floor_divide(subtract(x0, x2), x3)), x4);"
                      "maximum(subtract(end, first), 1)",
                      (rx_nodes){operands, RX_COUNT_OF(operands)});
}

static rx_node *over_windows(rx_builder *b, const rx_node *call, const rx_type *data,
                             rx_node *gradient, bool counts_padding) {
    int rank = data->rank - 2;
    rx_window window = rx_window_of(call, rank);
    const rx_dim *patches[2 + 2 * RX_MAX_SPATIAL_RANK] = {gradient->type->shape[0]};
    rx_node *area = rx_scalar(b, gradient->type->dtype, 1);
    for (int i = 0; i < rank; i++) {
        window.size[i] = rx_per_axis(call, "pool_size", i);
        patches[1 + i] = gradient->type->shape[2 + i];
        patches[1 + rank + i] = rx_int(b, window.size[i]);
        rx_node *taps =
            counted_taps(b, &window, i, data->shape[2 + i], patches[1 + i], counts_padding);
        taps = rx_along_axis(b, rx_cast(b, taps, area->type->dtype), 2 + i, data->rank);
        area = rx_binary(b, "multiply", area, taps);
    }
    patches[1 + 2 * rank] = gradient->type->shape[1];
    rx_node *shares = rx_move_axis(b, rx_binary(b, "divide", gradient, area), 1, rank + 1);
    for (int i = 0; i < rank; i++)
        shares = rx_insert_axis(b, shares, rank + 1);
    return rx_overlap_add(b, rx_broadcast(b, shares, 2 + 2 * rank, patches), &window,
                          data->shape + 2);
}

rx_node *rx_pool_gradient(rx_builder *b, const rx_node *call, const char *mode, rx_node *data,
                          rx_node *output_grad) {
    rx_node *gradient = rx_widen(b, output_grad);
    gradient = strcmp(mode, "max") == 0
                   ? onto_maxima(b, call, data, gradient)
                   : over_windows(b, call, data->type, gradient, strcmp(mode, "average") != 0);
    return rx_cast(b, gradient, data->type->dtype);
}
