/* The gradients of linear operators, which are their transposes. */
#include "ops/family.h"
#include "ops/formula.h"
#include "ops/patches.h"
#include "ops/window.h"

/* Merges all the axes but the last. */
static rx_node *as_matrix(rx_builder *b, rx_node *x) {
    size_t last = (size_t)x->type->rank - 1;
    const rx_dim *shape[] = {rx_dim_product(b->dims, x->type->shape, last), x->type->shape[last]};
    return rx_reshape(b, x, 2, shape);
}

void rx_matmul_gradient(rx_builder *b, rx_pullback *back) {
    rx_node *left = back->call->args[0], *right = back->call->args[1];
    rx_node *gradient = rx_cast(b, back->gradient, left->type->dtype);
    if (back->wanted[0])
        back->out[0] = rx_binary(b, "matmul", gradient, rx_transposed(b, right));
    /* A weight that the batch shares gets one long product, instead of a sum of many. */
    if (back->wanted[1] && right->type->rank == 2) {
        left = as_matrix(b, left);
        gradient = as_matrix(b, gradient);
    }
    if (back->wanted[1])
        back->out[1] = rx_binary(b, "matmul", rx_transposed(b, left), gradient);
    for (size_t i = 0; i < 2; i++) {
        if (!back->out[i])
            continue;
        /* Only the batch was broadcast; the other extents are equal, if not always in name. */
        rx_type *operand = rx_type_copy(b->arena, back->call->args[i]->type);
        for (int k = 1; k <= 2; k++)
            operand->shape[operand->rank - k] =
                back->out[i]->type->shape[back->out[i]->type->rank - k];
        back->out[i] = rx_unbroadcast(b, back->out[i], operand);
    }
}

/* Sums, over all places, the output's gradient times the patch of the input there. */
static rx_node *weight_gradient(rx_builder *b, rx_node *x, const rx_type *weight, rx_node *gradient,
                                const rx_window *window, int64_t group_count) {
    int last = weight->rank - 1;
    rx_node *patches = rx_unfold(b, x, window, gradient->type->shape + 2, weight->shape + 2);
    gradient = as_matrix(b, rx_move_axis(b, gradient, 1, last));
    const rx_dim *places = gradient->type->shape[0], *groups = rx_int(b, group_count);
    const rx_dim *taps = rx_dim_product(b->dims, weight->shape + 2, (size_t)window->rank);
    const rx_dim *inputs = weight->shape[1], *outputs = rx_dim_floor_div(weight->shape[0], groups);
    patches = rx_reshape(b, patches, 4, (const rx_dim *[]){places, taps, groups, inputs});
    rx_node *sums;
    if (rx_dim_is(inputs, 1) && rx_dim_is(outputs, 1)) {
        gradient = rx_reshape(b, gradient, 4, (const rx_dim *[]){places, inputs, groups, outputs});
        sums = rx_reduce(b, "sum", rx_binary(b, "multiply", patches, gradient), rx_axis_range(0, 1),
                         false);
        sums = rx_move_axis(b, sums, 1, 0);
    } else {
        gradient = rx_reshape(b, gradient, 3, (const rx_dim *[]){places, groups, outputs});
        gradient = rx_move_axis(b, gradient, 0, 2);
        patches = rx_reshape(b, rx_move_axis(b, patches, 2, 0), 3,
                             (const rx_dim *[]){groups, places, rx_dim_mul(taps, inputs)});
        sums = rx_binary(b, "matmul", gradient, patches);
    }
    const rx_dim *inputs_last[2 + RX_MAX_SPATIAL_RANK];
    for (int axis = 0; axis <= last; axis++)
        inputs_last[axis] = weight->shape[axis == 0 ? 0 : axis == last ? 1 : axis + 1];
    return rx_move_axis(b, rx_reshape(b, sums, weight->rank, inputs_last), last, 1);
}

void rx_conv_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    rx_node *x = rx_widen(b, call->args[0]), *weight = rx_widen(b, call->args[1]);
    rx_node *gradient = rx_cast(b, back->gradient, x->type->dtype);
    rx_window window = rx_window_of(call, x->type->rank - 2);
    int64_t groups = rx_attr_int(call, "groups");
    if (back->wanted[0])
        back->out[0] = rx_transposed_conv(b, gradient, weight, &window, groups, x->type->shape + 2);
    if (back->wanted[1])
        back->out[1] = weight_gradient(b, x, weight->type, gradient, &window, groups);
}

void rx_unfold_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *image = back->call->args[0]->type;
    rx_window window = rx_window_of(back->call, image->rank - 2);
    back->out[0] = rx_overlap_add(b, back->gradient, &window, image->shape + 2);
}

void rx_overlap_add_gradient(rx_builder *b, rx_pullback *back) {
    const rx_dim *const *places = back->call->args[0]->type->shape + 1;
    rx_window window = rx_window_of(back->call, back->call->type->rank - 2);
    back->out[0] = rx_unfold(b, back->gradient, &window, places, places + window.rank);
}

/* The transpose of the transform is its conjugate: the other direction, but for the length. */
void rx_fourier_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *type = back->call->type;
    bool inverse = rx_attr_bool(back->call, "inverse");
    rx_node *other = rx_emit(b, "signal.fft", RX_ARGS(rx_widen(b, back->gradient)),
                             RX_WITH({"inverse", RX_FLAG(!inverse)}));
    back->out[0] = rx_binary(b, inverse ? "divide" : "multiply", other,
                             rx_dim_tensor(b, other->type->dtype, type->shape[type->rank - 2]));
}
