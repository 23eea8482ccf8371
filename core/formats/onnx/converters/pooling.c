/* Pools over windows, and over whole images. */
#include <math.h>

#include "formats/onnx/converters/windows.h"

static onnx_window pool_window(const onnx_call *call) {
    const rx_type *type = rx_onnx_ranked(call, 0, 3, 5)->type;
    onnx_window window = rx_onnx_read_window(call, type->rank - 2, NULL);
    rx_onnx_fit_window(&window, type->shape + 2);
    return window;
}

typedef enum pool_kind { POOL_MAX, POOL_AVERAGE, POOL_AVERAGE_PADDED } pool_kind;

static rx_node *pool(const onnx_call *call, const onnx_window *window, pool_kind kind, rx_node *x) {
    rx_builder *b = call->b;
    int64_t size[RX_MAX_RANK], pads[2 * RX_MAX_RANK];
    for (int axis = 0; axis < window->rank; axis++)
        size[axis] = window->size[axis]->value;
    rx_node *fill = rx_scalar(b, x->type->dtype, kind == POOL_MAX ? -INFINITY : 0);
    x = rx_onnx_settle_pads(b, x, window, fill, pads);
    bool ceil_mode = rx_onnx_flag(call, "ceil_mode", false) && window->auto_pad <= ONNX_VALID;
    const char *op =
        rx_format(b->arena, "nn.%s_pool%dd", kind == POOL_MAX ? "max" : "avg", window->rank);
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"pool_size", RX_INT_ARRAY(size, window->rank)},
                           {"strides", RX_INT_ARRAY(window->strides, window->rank)},
                           {"padding", RX_INT_ARRAY(pads, 2 * window->rank)},
                           {"dilation", RX_INT_ARRAY(window->dilations, window->rank)},
                           {"ceil_mode", RX_FLAG(ceil_mode)},
                           {"count_include_pad", RX_FLAG(kind == POOL_AVERAGE_PADDED)}));
}

/* The mean over all the taps, even where a last window hangs over the padding. */
static rx_node *mean_of_whole_windows(const onnx_call *call, onnx_window window, rx_node *x) {
    const rx_type *result = pool(call, &window, POOL_AVERAGE_PADDED, x)->type;
    for (int axis = 0; axis < window.rank; axis++)
        window.after[axis] = rx_dim_add_int(window.after[axis], window.strides[axis] - 1);
    rx_node *means = pool(call, &window, POOL_AVERAGE_PADDED, x);
    for (int axis = 2; axis < result->rank; axis++)
        means = rx_onnx_piece(call->b, means, axis, 0, result->shape[axis]);
    return means;
}

/* With `count_include_pad`, ONNX's tests count what `ceil_mode` lets hang over, and PyTorch does
 * not. The tests are all of dilated windows, which PyTorch lacks, so each gets its own. */
static bool counts_overhang(const onnx_call *call, const onnx_window *window) {
    bool is_dilated = false;
    for (int axis = 0; axis < window->rank; axis++)
        is_dilated |= window->dilations[axis] > 1;
    return is_dilated && rx_onnx_flag(call, "ceil_mode", false);
}

static rx_node *convert_average_pool(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    onnx_window window = pool_window(call);
    if (rx_onnx_flag(call, "count_include_pad", false))
        return counts_overhang(call, &window) ? mean_of_whole_windows(call, window, x)
                                              : pool(call, &window, POOL_AVERAGE_PADDED, x);
    bool pads_known = true;
    for (int axis = 0; axis < window.rank; axis++)
        pads_known &= rx_dim_is_int(window.before[axis]) && rx_dim_is_int(window.after[axis]);
    rx_node *means = pool(call, &window, POOL_AVERAGE, x);
    if (pads_known)
        return means;
    /* Symbolic pads were counted as elements, so divide by the share of each window that is real.
     */
    rx_type *image = rx_type_copy(b->arena, x->type);
    image->shape[0] = image->shape[1] = rx_int(b, 1);
    rx_node *ones = rx_full(b, image->dtype, 1, image->rank, image->shape);
    return rx_binary(b, "divide", means, pool(call, &window, POOL_AVERAGE, ones));
}

/* Offsets into an image, from row-major to column-major. */
static rx_node *column_major(rx_builder *b, rx_node *offsets, int rank,
                             const rx_dim *const *extents) {
    rx_node *result = rx_scalar_int(b, RX_INT64, 0);
    for (int axis = rank - 1; axis >= 0; axis--) {
        rx_node *extent = rx_dim_tensor(b, RX_INT64, extents[axis]);
        result = rx_formula(b, "result * extent + mod(offsets, extent)",
                            RX_NAMED(result, offsets, extent));
        offsets = rx_binary(b, "divide", offsets, extent);
    }
    return result;
}

/* Where in all of `x` each window first meets its maximum. */
static rx_node *max_indices(rx_builder *b, const onnx_call *call, const onnx_window *window,
                            rx_node *x, rx_node *maxima) {
    int rank = x->type->rank;
    const rx_dim *const *shape = x->type->shape;
    onnx_taps taps = rx_onnx_locate_taps(b, window, maxima->type->shape + 2, shape + 2);
    rx_node *values = rx_onnx_take(b, rx_onnx_merge_axes(b, x, 2, rank), taps.offsets, 2);
    rx_node *peaks = rx_insert_axis(b, rx_onnx_merge_axes(b, maxima, 2, rank), 2);
    rx_node *area = rx_dim_tensor(b, RX_INT64, rx_onnx_volume(b, x, 2, rank));
    rx_node *hits =
        rx_formula(b, "where(inside and (values == peaks or isnan(values)), offsets, area)",
                   RX_NAMED(values, peaks, taps.inside, taps.offsets, area));
    rx_node *offsets = rx_reduce(b, "min", hits, rx_axis_range(2, 3), false);
    if (rx_onnx_flag(call, "storage_order", false))
        offsets = column_major(b, offsets, window->rank, shape + 2);
    rx_node *images =
        ONNX_RESHAPE(b, rx_iota(b, rx_onnx_volume(b, x, 0, 2)), shape[0], shape[1], rx_int(b, 1));
    rx_node *indices = rx_formula(b, "images * area + offsets", RX_NAMED(images, area, offsets));
    return rx_onnx_reshape_like(b, indices, maxima);
}

static rx_node *convert_max_pool(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    onnx_window window = pool_window(call);
    rx_node *maxima = pool(call, &window, POOL_MAX, x);
    if (rx_onnx_wants(call, 1))
        rx_onnx_set_output(call, 1, max_indices(b, call, &window, x, maxima));
    else
        ONNX_IGNORE(call, "storage_order");
    return maxima;
}

/* The shape of the pool's input, which its indices refer to. */
static onnx_dims unpooled_shape(rx_builder *b, onnx_call *call, const rx_node *x) {
    onnx_window window = rx_onnx_read_window(call, x->type->rank - 2, NULL);
    if (rx_onnx_optional(call, 2))
        return rx_onnx_extents(call, 2);
    const rx_dim **shape = rx_type_copy(b->arena, x->type)->shape;
    for (int axis = 0; axis < window.rank; axis++) {
        const rx_dim *last_start =
            rx_dim_mul_int(rx_dim_add_int(shape[axis + 2], -1), window.strides[axis]);
        shape[axis + 2] = rx_dim_sub(rx_dim_add(last_start, window.size[axis]),
                                     rx_dim_add(window.before[axis], window.after[axis]));
    }
    return (onnx_dims){shape, x->type->rank};
}

static rx_node *convert_max_unpool(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, RX_MAX_RANK);
    onnx_dims shape = unpooled_shape(b, call, x);
    const rx_dim *count = rx_dim_product(b->dims, shape.items, (size_t)shape.count);
    rx_node *args[3] = {rx_full(b, x->type->dtype, 0, 1, &count)};
    args[1] = rx_unary(b, "flatten", rx_onnx_input(call, 1));
    args[2] = rx_unary(b, "flatten", x);
    rx_node *y = rx_emit(b, "scatter_elements", (rx_nodes){args, 3}, RX_NO_ATTRS);
    return rx_reshape(b, y, shape.count, shape.items);
}

static double norm_order(const onnx_call *call) {
    return rx_onnx_float(call, "p", 2);
}

static rx_node *powers(rx_builder *b, const onnx_call *call, rx_node *x) {
    rx_node *wide = rx_widen(b, x);
    double p = norm_order(call);
    return rx_formula(b, "power(abs(wide), p)", RX_NAMED(wide, p));
}

static rx_node *roots(rx_builder *b, const onnx_call *call, rx_node *sums) {
    rx_node *norms = rx_binary_scalar(b, "power", sums, 1 / norm_order(call));
    return rx_cast(b, norms, rx_onnx_input(call, 0)->type->dtype);
}

static rx_node *convert_lp_pool(rx_builder *b, onnx_call *call) {
    onnx_window window = pool_window(call);
    rx_node *means = mean_of_whole_windows(call, window, powers(b, call, rx_onnx_input(call, 0)));
    const rx_dim *taps = rx_dim_product(b->dims, window.size, (size_t)window.rank);
    return roots(b, call, rx_onnx_binary_dim(b, "multiply", means, taps));
}

static rx_node *reduce_image(rx_builder *b, const char *op, rx_node *x) {
    int rank = x->type->rank;
    return rank == 2 ? x : rx_reduce(b, op, x, rx_axis_range(2, rank), true);
}

static rx_node *convert_global_pool(rx_builder *b, onnx_call *call) {
    return reduce_image(b, call->converter->variant, rx_onnx_ranked(call, 0, 2, RX_MAX_RANK));
}

static rx_node *convert_global_lp_pool(rx_builder *b, onnx_call *call) {
    rx_node *terms = powers(b, call, rx_onnx_ranked(call, 0, 2, RX_MAX_RANK));
    return roots(b, call, reduce_image(b, "sum", terms));
}

static const onnx_converter converters[] = {
    {"AveragePool", 1, 1, convert_average_pool, .note = "One to three spatial axes."},
    {"GlobalAveragePool", 1, 1, convert_global_pool, "mean"},
    {"GlobalLpPool", 1, 1, convert_global_lp_pool},
    {"GlobalMaxPool", 1, 1, convert_global_pool, "max"},
    {"LpPool", 1, 1, convert_lp_pool, .note = "One to three spatial axes."},
    {"MaxPool", 1, 1, convert_max_pool, .note = "One to three spatial axes."},
    {"MaxUnpool", 2, 3, convert_max_unpool},
    {0},
};

const onnx_family rx_onnx_pooling = {converters};
