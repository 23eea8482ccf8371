/* The primitives between an image and its patches. */
#include "ops/images/patches.h"

#include "kernels/images/patches.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/window.h"

static rx_node *emit(rx_builder *b, const char *op, rx_node *x, rx_node *shape,
                     const rx_window *window) {
    return rx_emit(b, op, RX_ARGS(x, shape),
                   RX_WITH({"strides", RX_INT_ARRAY(window->stride, window->rank)},
                           {"padding", RX_INT_ARRAY(window->pad_before, window->rank)},
                           {"dilation", RX_INT_ARRAY(window->dilation, window->rank)}));
}

rx_node *rx_unfold(rx_builder *b, rx_node *image, const rx_window *window,
                   const rx_dim *const *places, const rx_dim *const *size) {
    const rx_dim *shape[2 * RX_MAX_SPATIAL_RANK];
    for (int i = 0; i < window->rank; i++) {
        shape[i] = places[i];
        shape[window->rank + i] = size[i];
    }
    return emit(b, "unfold", image, rx_build_shape(b, 2 * window->rank, shape), window);
}

rx_node *rx_overlap_add(rx_builder *b, rx_node *patches, const rx_window *window,
                        const rx_dim *const *spatial) {
    return emit(b, "overlap_add", patches, rx_build_shape(b, window->rank, spatial), window);
}

static const rx_type *infer_unfold(rx_builder *b, const rx_node *call) {
    const rx_type *image = call->args[0]->type, *shape = call->args[1]->type;
    if (!rx_has_rank(image) || !rx_has_rank(shape))
        return rx_tensor_type(b->arena, image->dtype, RX_UNKNOWN_RANK, NULL);
    int rank = rx_spatial_rank(b, call);
    rx_check_window(b, call, rank);
    rx_check_rank(b, call, 1, 2 * rank);
    rx_type *result = rx_tensor_type(b->arena, image->dtype, 2 * rank + 2, NULL);
    result->shape[0] = image->shape[0];
    for (int i = 0; i < 2 * rank; i++)
        result->shape[1 + i] = shape->shape[i];
    result->shape[2 * rank + 1] = image->shape[1];
    return result;
}

static const rx_type *infer_overlap_add(rx_builder *b, const rx_node *call) {
    const rx_type *patches = call->args[0]->type, *spatial = call->args[1]->type;
    if (!rx_has_rank(patches) || !rx_has_rank(spatial))
        return rx_tensor_type(b->arena, patches->dtype, RX_UNKNOWN_RANK, NULL);
    int rank = spatial->rank;
    if (rank < 1 || rank > RX_MAX_SPATIAL_RANK)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_RANK_MISMATCH, "%s must have 1 to %d extents",
                rx_describe_arg(b, call, 1), RX_MAX_SPATIAL_RANK);
    rx_check_window(b, call, rank);
    rx_check_rank(b, call, 0, 2 * rank + 2);
    rx_type *result = rx_tensor_type(b->arena, patches->dtype, rank + 2, NULL);
    result->shape[0] = patches->shape[0];
    result->shape[1] = patches->shape[2 * rank + 1];
    for (int i = 0; i < rank; i++)
        result->shape[2 + i] = spatial->shape[i];
    return result;
}

static void lower_unfold(const rx_node *call, void *params) {
    *(rx_window *)params = rx_window_of(call, call->args[0]->type->rank - 2);
}

static void lower_overlap_add(const rx_node *call, void *params) {
    *(rx_window *)params = rx_window_of(call, call->type->rank - 2);
}

static void unfold_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *image = back->call->args[0]->type;
    rx_window window = rx_window_of(back->call, image->rank - 2);
    back->out[0] = rx_overlap_add(b, back->gradient, &window, image->shape + 2);
}

static void overlap_add_gradient(rx_builder *b, rx_pullback *back) {
    const rx_dim *const *places = back->call->args[0]->type->shape + 1;
    rx_window window = rx_window_of(back->call, back->call->type->rank - 2);
    back->out[0] = rx_unfold(b, back->gradient, &window, places, places + window.rank);
}

static const rx_attr_spec window_attrs[] = {
    {"strides", RX_ATTR_INTS, RX_INTS(1)},
    {"padding", RX_ATTR_INTS, RX_INTS(0)},
    {"dilation", RX_ATTR_INTS, RX_INTS(1)},
    {0},
};

const rx_op rx_patches_ops[] = {
    {.name = "unfold",
     .doc = "The patches [batch, places..., window..., channels] of data [batch, channels, ...], "
            "where `shape` holds the places and then the window.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"shape", RX_TAKES_SHAPE}),
     .attrs = window_attrs,
     .infer = infer_unfold,
     .gradient = unfold_gradient,
     .primitive = &rx_primitive_unfold,
     .lower = lower_unfold},
    {.name = "overlap_add",
     .doc = "The transpose of `unfold`: sums patches into an image with the extents `size`.",
     .params = RX_PARAMS({"patches", RX_TAKES_TENSOR}, {"size", RX_TAKES_SHAPE}),
     .attrs = window_attrs,
     .axes = {.channels_last = true},
     .infer = infer_overlap_add,
     .gradient = overlap_add_gradient,
     .primitive = &rx_primitive_overlap_add,
     .lower = lower_overlap_add},
    {0},
};
