/* Decoding the predictions of a single-shot detector. */
#include "ops/toolkit/family.h"

enum { CLASSES, OFFSETS, ANCHORS };

static const rx_type *infer_multibox(rx_builder *b, const rx_node *call) {
    const rx_node *classes = call->args[CLASSES], *offsets = call->args[OFFSETS],
                  *anchors = call->args[ANCHORS];
    rx_check_rank(b, call, CLASSES, 3);
    rx_check_rank(b, call, OFFSETS, 2);
    rx_check_rank(b, call, ANCHORS, 3);
    if (rx_attr_of(call, "variances")->count != 4)
        rx_fail(b, rx_at_attr(b, "variances"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `variances` must have 4 values, for x, y, width and height");
    const rx_dim *const *shape = rx_has_rank(classes->type) ? classes->type->shape : NULL;
    if (rx_has_rank(anchors->type)) {
        rx_check_extent(b, anchors, 0, rx_int(b, 1), "since the batch shares its anchors");
        rx_check_extent(b, anchors, 2, rx_int(b, 4), "for left, top, right and bottom");
        if (shape)
            rx_same_extent(b, anchors, 1, classes, 2);
    }
    if (shape && rx_has_rank(offsets->type)) {
        rx_same_extent(b, offsets, 0, classes, 0);
        rx_check_extent(b, offsets, 1, rx_dim_mul_int(shape[2], 4), "four for each anchor");
    }
    const rx_dim *boxes[] = {shape ? shape[0] : NULL, shape ? shape[2] : NULL, rx_int(b, 4)};
    rx_dtype dtype = classes->type->dtype;
    const rx_type *fields[] = {rx_tensor_type(b->arena, dtype, 3, boxes),
                               rx_tensor_type(b->arena, dtype, 3, shape)};
    return rx_tuple_type(b->arena, fields, RX_COUNT_OF(fields));
}

static rx_node *decode_boxes(rx_builder *b, const rx_node *call) {
    const rx_dim *const *classes = call->args[CLASSES]->type->shape;
    const rx_dim *shape[] = {classes[0], classes[2], rx_int(b, 4)};
    rx_node *offsets = rx_reshape(b, rx_widen(b, call->args[OFFSETS]), 3, shape);
    rx_node *anchors = rx_reshape(b, rx_widen(b, call->args[ANCHORS]), 2, shape + 1), *corners[4];
    const double *variances = rx_attr_of(call, "variances")->reals;
    for (int axis = 0; axis < 2; axis++) {
        rx_node *low = rx_pick(b, anchors, 1, axis);
        rx_node *size = rx_binary(b, "subtract", rx_pick(b, anchors, 1, 2 + axis), low);
        rx_node *shift =
            rx_binary_scalar(b, "multiply", rx_pick(b, offsets, 2, axis), variances[axis]);
        rx_node *growth =
            rx_binary_scalar(b, "multiply", rx_pick(b, offsets, 2, 2 + axis), variances[2 + axis]);
        rx_node *center = rx_formula(b, "low + (shift + 0.5) * size", RX_NAMED(low, shift, size));
        rx_node *half = rx_formula(b, "exp(growth) * size * 0.5", RX_NAMED(growth, size));
        corners[1 - axis] = rx_binary(b, "subtract", center, half);
        corners[3 - axis] = rx_binary(b, "add", center, half);
    }
    rx_node *boxes = rx_concat(b, (rx_nodes){corners, 4}, 2);
    return rx_attr_bool(call, "clip") ? rx_formula(b, "max(min(boxes, 1), 0)", RX_NAMED(boxes))
                                      : boxes;
}

static rx_node *legalize_multibox(rx_builder *b, const rx_node *call) {
    const rx_type *classes = call->args[CLASSES]->type;
    rx_node *scores = rx_emit(b, "nn.softmax", RX_ARGS(rx_widen(b, call->args[CLASSES])),
                              RX_WITH({"axis", RX_INT(1)}));
    rx_node *dropped = rx_binary_scalar(b, "less", scores, rx_attr_float(call, "threshold"));
    if (!rx_attr_bool(call, "keep_background")) {
        rx_node *class_id = rx_insert_axis(b, rx_iota(b, classes->shape[1]), 1);

        dropped = rx_formula(b, "class_id == 0 or dropped", RX_NAMED(class_id, dropped));
    }
    scores = rx_cast(b, rx_formula(b, "where(dropped, 0, scores)", RX_NAMED(scores, dropped)),
                     classes->dtype);
    return rx_build_tuple(b, RX_ARGS(rx_cast(b, decode_boxes(b, call), classes->dtype), scores));
}

static const double unit_variances[] = {1, 1, 1, 1};

// clang-format off
#define FLOATS(name) {name, RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE}
// clang-format on

const rx_op rx_multibox_ops[] = {
    {.name = "vision.multibox_transform_loc",
     .doc = "Moves anchors (left, top, right, bottom) by offsets (x, y, w, h) to boxes (ymin, "
            "xmin, ymax, xmax), and gives each class's softmax, zeroed below the threshold.",
     .params = RX_PARAMS(FLOATS("cls_pred"), FLOATS("loc_pred"), FLOATS("anchor")),
     .attrs =
         RX_ATTRS({"clip", RX_ATTR_BOOL, RX_FLAG(false)}, {"threshold", RX_ATTR_FLOAT, RX_FLOAT(0)},
                  {"variances", RX_ATTR_FLOATS, RX_FLOAT_ARRAY(unit_variances, 4)},
                  {"keep_background", RX_ATTR_BOOL, RX_FLAG(true)}),
     .infer = infer_multibox,
     .legalize = legalize_multibox},
    {0},
};
