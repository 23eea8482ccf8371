/* Pooling to a given size. `variant` is the spatial rank. */
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

static rx_layout layout_of(rx_builder *b, const rx_node *call, const char *name) {
    return rx_layout_attr(b, call, name, "layout", rx_standard_layout(b, "NC", call->op->variant));
}

static const rx_type *infer_adaptive_pool(rx_builder *b, const rx_node *call) {
    int rank = call->op->variant;
    rx_layout in = layout_of(b, call, "layout"), out = layout_of(b, call, "out_layout");
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &in);
    rx_dtype dtype = call->args[0]->type->dtype;
    if (rx_attr_is_null(call, "output_size"))
        return rx_laid_out_type(b, dtype, data, &out);
    rx_check_per_axis(b, call, "output_size", rank, 1);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL, data ? data[1] : NULL};
    for (int i = 0; i < rank; i++) {
        shape[2 + i] = rx_int(b, rx_per_axis(call, "output_size", i));
        if (data)
            RX_REQUIRE(b, rx_cond_at_least(data[2 + i], 1), RX_CODE_SHAPE_MISMATCH,
                       "there is nothing to average where %s is 0",
                       rx_describe_standard_extent(b, call->args[0], &in, 2 + i));
    }
    return rx_laid_out_type(b, dtype, shape, &out);
}

/* Sums windows of one width, which do not overlap. */
static rx_node *sum_equal_windows(rx_builder *b, rx_node *x, int axis, const rx_dim *places,
                                  const rx_dim *width) {
    const rx_dim *shape[3 + RX_MAX_SPATIAL_RANK];
    for (int i = 0; i < x->type->rank; i++)
        shape[i + (i > axis)] = x->type->shape[i];
    shape[axis] = places;
    shape[axis + 1] = width;
    x = rx_reshape(b, x, x->type->rank + 1, shape);
    return rx_reduce(b, "sum", x, rx_axis_range(axis + 1, axis + 2), false);
}

/* Sums the windows along one axis, and gives their widths, which broadcast with the sums. */
static rx_node *sum_windows(rx_builder *b, rx_node *x, int axis, const rx_dim *places,
                            rx_node **out_widths) {
    int rank = x->type->rank;
    rx_dtype dtype = x->type->dtype;
    const rx_dim *extent = x->type->shape[axis], *width = rx_dim_floor_div(extent, places);
    if (rx_dim_is(rx_dim_mod(extent, places), 0)) {
        *out_widths = rx_dim_tensor(b, dtype, width);
        return sum_equal_windows(b, x, axis, places, width);
    }
    rx_node *place = rx_insert_axis(b, rx_iota(b, places), 1);
    rx_node *from = rx_dim_tensor(b, RX_INT64, extent);
    rx_node *to = rx_dim_tensor(b, RX_INT64, places);
    rx_node *start = rx_formula(b, "place * from // to", RX_NAMED(place, from, to));
    rx_node *end = rx_formula(b, "-((-1 - place) * from // to)", RX_NAMED(place, from, to));
    *out_widths =
        rx_along_axis(b, rx_cast(b, rx_binary(b, "subtract", end, start), dtype), axis, rank);
    rx_node *taps = rx_binary(b, "add", start, rx_iota(b, rx_dim_add_int(width, 2)));
    rx_node *inside = rx_binary(b, "less", taps, end);
    for (int after = axis + 1; after < rank; after++)
        inside = rx_insert_axis(b, inside, inside->type->rank);
    x = rx_masked(b, rx_take_clamped(b, x, taps, axis), inside);
    return rx_reduce(b, "sum", x, rx_axis_range(axis + 1, axis + 2), false);
}

static rx_node *average_windows(rx_builder *b, const rx_node *call, rx_node *x) {
    int rank = x->type->rank;
    bool is_global = true;
    for (int axis = 2; axis < rank; axis++)
        is_global &= rx_per_axis(call, "output_size", axis - 2) == 1;
    if (is_global)
        return rx_reduce(b, "mean", x, rx_axis_range(2, rank), true);
    rx_node *area = rx_scalar(b, x->type->dtype, 1), *widths;
    for (int axis = 2; axis < rank; axis++) {
        x = sum_windows(b, x, axis, rx_int(b, rx_per_axis(call, "output_size", axis - 2)), &widths);
        area = rx_binary(b, "multiply", area, widths);
    }
    return rx_binary(b, "divide", x, area);
}

static rx_node *legalize_adaptive_pool(rx_builder *b, const rx_node *call) {
    rx_layout in = layout_of(b, call, "layout"), out = layout_of(b, call, "out_layout");
    rx_node *x = rx_to_standard(b, call->args[0], &in);
    rx_dtype dtype = x->type->dtype;
    if (!rx_attr_is_null(call, "output_size")) {
        x = rx_dtype_is(dtype, RX_FLOATS) ? rx_widen(b, x) : rx_cast(b, x, RX_FLOAT64);
        x = rx_cast(b, average_windows(b, call, x), dtype);
    }
    return rx_from_standard(b, x, &out);
}

#define ADAPTIVE_POOL(op_name, rank, layout, which)                                                \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .doc = "Averages over " which " to `output_size`: window i runs from floor(i * in / out) " \
               "up to ceil((i + 1) * in / out).",                                                  \
        .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),                                            \
        .attrs = RX_ATTRS({"output_size", RX_ATTR_INTS, RX_NONE},                                  \
                          {"layout", RX_ATTR_STRING, RX_STRING(layout)},                           \
                          {"out_layout", RX_ATTR_STRING, RX_NONE}),                                \
        .variant = (rank), .axes = {RX_AXES_IMAGE, "layout"}, .infer = infer_adaptive_pool,        \
        .legalize = legalize_adaptive_pool                                                         \
    }

const rx_op rx_adaptive_pool_ops[] = {
    ADAPTIVE_POOL("nn.adaptive_avg_pool1d", 1, "NCW", "one axis"),
    ADAPTIVE_POOL("nn.adaptive_avg_pool2d", 2, "NCHW", "two axes"),
    ADAPTIVE_POOL("nn.adaptive_avg_pool3d", 3, "NCDHW", "three axes"),
    {0},
};
