/* Compositions that several families of converters use. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_SHARED_H
#define RX_FORMATS_ONNX_CONVERTERS_SHARED_H

#include "formats/onnx/convert.h"
#include "ops/toolkit/formula.h"
#include "ops/toolkit/interpolate.h"

#define ONNX_DIMS(...) ((const rx_dim *const[]){__VA_ARGS__})
/* rx_reshape and rx_permute with their lists written out. */
#define ONNX_RESHAPE(b, x, ...)                                                                    \
    rx_reshape(b, x, (int)RX_LENGTH(const rx_dim *, __VA_ARGS__), ONNX_DIMS(__VA_ARGS__))
#define ONNX_PERMUTE(b, x, ...) rx_permute(b, x, (const int[]){__VA_ARGS__})

/* Constant vectors (constants.c). */
rx_node *rx_onnx_int_vector(rx_builder *b, onnx_ints items);
rx_node *rx_onnx_float_vector(rx_builder *b, rx_dtype dtype, onnx_floats items);
rx_node *rx_onnx_string_vector(rx_builder *b, onnx_names items);

/* `x` as a tensor, which the run checks where it might be a sequence or an empty optional. */
rx_node *rx_onnx_as_tensor(rx_builder *b, rx_node *x);
/* The product of the extents from `first` up to, but without, `end`. */
const rx_dim *rx_onnx_volume(rx_builder *b, const rx_node *x, int first, int end);
/* Puts `count` extents in place of the axes from `first` up to, but without, `end`. */
rx_node *rx_onnx_regroup(rx_builder *b, rx_node *x, int first, int end, int count,
                         const rx_dim *const *extents);
/* Makes one axis of those. */
rx_node *rx_onnx_merge_axes(rx_builder *b, rx_node *x, int first, int end);
rx_node *rx_onnx_reshape_like(rx_builder *b, rx_node *x, const rx_node *model);
rx_node *rx_onnx_reverse(rx_builder *b, rx_node *x, int axis);
/* Piece `index` of an axis that is cut into pieces of `size`. */
rx_node *rx_onnx_piece(rx_builder *b, rx_node *x, int axis, int64_t index, const rx_dim *size);
/* The elements at one position of `axis`, without that axis. */
rx_node *rx_onnx_select(rx_builder *b, rx_node *x, int axis, int64_t index);
rx_node *rx_onnx_take(rx_builder *b, rx_node *x, rx_node *indices, int axis);
rx_node *rx_onnx_stack(rx_builder *b, rx_nodes tensors, int axis);
/* 0, 1, 2, ... in `dtype`, shaped to broadcast along `axis` of a tensor of `rank`. */
rx_node *rx_onnx_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count, int axis, int rank);
/* `x op value`, with the dimension in the dtype of `x`. */
rx_node *rx_onnx_binary_dim(rx_builder *b, const char *op, rx_node *x, const rx_dim *value);
/* rx_widen, with integers in float64. */
rx_node *rx_onnx_as_real(rx_builder *b, rx_node *x);
/* Adds a vector along axis 1; `bias` may be NULL. */
rx_node *rx_onnx_add_channel_bias(rx_builder *b, rx_node *x, rx_node *bias);
/* Extends an axis with a scalar `fill`. A negative amount cuts instead. */
rx_node *rx_onnx_pad_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *before,
                          const rx_dim *after, rx_node *fill);
/* Cuts the end of an axis, or extends it with zeros. */
rx_node *rx_onnx_resize_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *extent);
/* Cuts an axis into pieces of `sizes`, which must add up to it. */
void rx_onnx_cut(rx_builder *b, rx_node *x, int axis, onnx_dims sizes, rx_node **out_pieces);
/* Whether the one element of an integer or bool tensor is known before the run. */
bool rx_onnx_is_known_integer(rx_builder *b, const rx_node *x, int64_t *out_value);
/* The one element of an integer tensor: a number if it is constant, else read at run time. */
const rx_dim *rx_onnx_integer(rx_builder *b, rx_node *x);
/* A fresh symbol for an extent that is computed from data, so that later shapes stay short. */
const rx_dim *rx_onnx_name_extent(rx_builder *b, const rx_dim *extent);
/* Requires an extent to be a multiple of `divisor`, and returns the quotient. */
const rx_dim *rx_onnx_divide_evenly(rx_builder *b, const rx_node *x, int axis,
                                    const rx_dim *divisor);

/* The attribute `mode`, in its spelling of any opset. */
rx_interpolation rx_onnx_interpolation(const onnx_call *call, rx_interpolation fallback);

/* A loop that runs `count` times. Gives the last carried values, then what it collected. */
rx_nodes rx_onnx_repeat(rx_builder *b, const rx_dim *count, rx_nodes carried, rx_build_body *build,
                        void *argument);
/* What the body of such a loop returns: the next carried values, then what to collect. */
rx_node *rx_onnx_go_on(rx_builder *b, rx_nodes results);

#endif
