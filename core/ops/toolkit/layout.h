/* Layout strings such as "NHWC" or "NCHW16c", where a lower-case letter is an inner part of the
 * axis with the same capital. An operator thinks in one standard order, such as "NCHW". */
#ifndef RX_OPS_TOOLKIT_LAYOUT_H
#define RX_OPS_TOOLKIT_LAYOUT_H

#include "ir/builder.h"

typedef struct rx_layout {
    const char *text;
    int rank, standard_rank;
    int standard_axis[RX_MAX_RANK]; /* for each axis of the tensor */
    int64_t factor[RX_MAX_RANK];    /* the extent of an inner part; 0 for the others */
} rx_layout;

/* Fails unless `text`, the attribute `name`, has just the capitals of `standard`. */
rx_layout rx_parse_layout(rx_builder *b, const char *name, const char *text, const char *standard);
/* The attribute `name`; where that is null, the attribute `fallback`, which may be NULL. */
rx_layout rx_layout_attr(rx_builder *b, const rx_node *call, const char *name, const char *fallback,
                         const char *standard);
/* Without the standard axes `removed`, and without inner parts unless `keeps_inner`. */
rx_layout rx_reduced_layout(const rx_layout *layout, rx_axis_set removed, bool keeps_inner);

/* The extents, in the standard order, of a type that is known to be in `layout`. */
const rx_dim *const *rx_standard_extents(rx_builder *b, const rx_type *x, const rx_layout *layout);
/* Checks the rank of an argument and gives its extents in the standard order, or NULL if unknown.
 */
const rx_dim *const *rx_standard_shape(rx_builder *b, const rx_node *call, size_t index,
                                       const rx_layout *layout);
/* The type of a tensor with those extents, of which any or all may be NULL, in `layout`. */
rx_type *rx_laid_out_type(rx_builder *b, rx_dtype dtype, const rx_dim *const *standard_shape,
                          const rx_layout *layout);
/* For messages: the extent of an argument on a standard axis, and where it came from. */
const char *rx_describe_standard_extent(rx_builder *b, const rx_node *x, const rx_layout *layout,
                                        int standard_axis);

/* Emit the conversions. Without inner parts they are only views. */
rx_node *rx_to_standard(rx_builder *b, rx_node *x, const rx_layout *layout);
rx_node *rx_from_standard(rx_builder *b, rx_node *x, const rx_layout *layout);

#endif
