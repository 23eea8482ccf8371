/* Choosing among detected boxes. The primitive `suppress` says which stay; sorting moves them. */
#include <math.h>

#include "ops/images/suppress.h"
#include "ops/toolkit/family.h"

/* ---- Moving the chosen to the front ---- */

static rx_node *largest_first(rx_builder *b, rx_node *keys) {
    return rx_emit(b, "argsort", RX_ARGS(keys),
                   RX_WITH({"descending", RX_FLAG(true)}, {"dtype", RX_DTYPE(RX_INT64)}));
}

static rx_node *true_first(rx_builder *b, rx_node *chosen) {
    return largest_first(b, rx_cast(b, chosen, RX_INT8));
}

static rx_node *survives(rx_builder *b, rx_node *scores) {
    return rx_binary_scalar(b, "greater", scores, -INFINITY);
}

/* `x` along the last axis of `order`; a further axis of `x` moves along. */
static rx_node *in_order(rx_builder *b, rx_node *x, rx_node *order) {
    int rank = order->type->rank;
    return rx_emit(b, "gather_nd", RX_ARGS(x, rx_insert_axis(b, order, rank)),
                   RX_WITH({"batch_dims", RX_INT(rank - 1)}));
}

static rx_node *or_else(rx_builder *b, rx_node *x, rx_node *chosen, double filler) {
    if (x->type->rank > chosen->type->rank)
        chosen = rx_insert_axis(b, chosen, chosen->type->rank);
    return rx_where(b, chosen, x, rx_scalar(b, x->type->dtype, filler));
}

/* The chosen entries of `x` in that order, and `filler` for the others. */
static rx_node *packed(rx_builder *b, rx_node *x, rx_node *chosen, rx_node *order, double filler) {
    return in_order(b, or_else(b, x, chosen, filler), order);
}

static rx_node *count_of(rx_builder *b, rx_node *chosen, rx_dtype dtype, bool keep_axis) {
    return rx_reduce(b, "sum", rx_cast(b, chosen, dtype), rx_axis_range(1, 2), keep_axis);
}

/* ---- Rows [batch, boxes, fields] ---- */

static void check_fields(rx_builder *b, const rx_node *call, const char *name, int64_t least,
                         int count) {
    const rx_node *data = call->args[0];
    rx_check_at_least(b, call, name, least);
    int64_t first = rx_attr_int(call, name);
    if (rx_has_rank(data->type) && first >= 0)
        RX_REQUIRE(b, rx_cond_le(rx_int(b, first), rx_dim_add_int(data->type->shape[2], -count)),
                   RX_CODE_INVALID_ATTRIBUTE,
                   "`%s` is %" PRId64 ", so %s must leave room for %d from there", name, first,
                   rx_describe_extent(b, data, 2), count);
}

/* The leading extents of the rows. */
static rx_type *per_row(rx_builder *b, const rx_node *call, rx_dtype dtype, int rank) {
    const rx_type *data = call->args[0]->type;
    return rx_tensor_type(b->arena, dtype, rank, rx_has_rank(data) ? data->shape : NULL);
}

static const rx_type *check_rows(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 0, 3);
    check_fields(b, call, "score_index", 0, 1);
    check_fields(b, call, "id_index", -1, 1);
    return per_row(b, call, call->args[0]->type->dtype, 3);
}

static rx_node *field_of(rx_builder *b, const rx_node *call, rx_node *rows, const char *name) {
    return rx_remove_axis(b, rx_pick(b, rows, 2, rx_attr_int(call, name)), 2);
}

static const rx_type *infer_valid_counts(rx_builder *b, const rx_node *call) {
    const rx_type *rows = check_rows(b, call);
    const rx_type *fields[] = {per_row(b, call, RX_INT32, 1), rows, per_row(b, call, RX_INT32, 2)};
    return rx_tuple_type(b->arena, fields, RX_COUNT_OF(fields));
}

static rx_node *legalize_valid_counts(rx_builder *b, const rx_node *call) {
    rx_node *rows = call->args[0], *valid = field_of(b, call, rows, "score_index");
    valid = rx_binary_scalar(b, "greater", valid, rx_attr_float(call, "score_threshold"));
    if (rx_attr_int(call, "id_index") >= 0) {
        rx_node *id = field_of(b, call, rows, "id_index");

        valid = rx_formula(b, "id >= 0 and valid", RX_NAMED(id, valid));
    }
    rx_node *order = true_first(b, valid), *fields[3] = {count_of(b, valid, RX_INT32, false)};
    fields[1] = packed(b, rows, valid, order, -1);
    fields[2] = packed(b, rx_positions(b, RX_INT32, rows->type->shape[1]), valid, order, -1);
    return rx_build_tuple(b, (rx_nodes){fields, RX_COUNT_OF(fields)});
}

static bool is_soft(const rx_node *call) {
    return rx_attr_float(call, "soft_nms_sigma") > 0;
}

static const rx_type *infer_nms(rx_builder *b, const rx_node *call) {
    const rx_type *rows = check_rows(b, call);
    check_fields(b, call, "coord_start", 0, 4);
    for (size_t i = 1; i <= 2; i++) {
        const rx_node *given = call->args[i];
        rx_check_rank(b, call, i, (int)i);
        if (given->type->dtype && given->type->dtype != RX_INT32)
            rx_fail(b, rx_at_arg(b, i), RX_CODE_INVALID_DTYPE, "%s must have the dtype int32",
                    rx_describe_arg(b, call, i));
        for (int axis = 0; rx_has_rank(call->args[0]->type) && axis < given->type->rank; axis++)
            rx_same_extent(b, given, axis, call->args[0], axis);
    }
    if (!rx_attr_bool(call, "return_indices"))
        return rows;
    rx_type *count = per_row(b, call, RX_INT32, 2);
    count->shape[1] = rx_int(b, 1);
    const rx_type *fields[] = {rows, per_row(b, call, RX_INT32, 2), count};
    return rx_tuple_type(b->arena, fields + !is_soft(call), is_soft(call) ? 3 : 2);
}

/* The scores that compete, and minus infinity for NaN and for the rows past `valid_count`. */
static rx_node *valid_scores(rx_builder *b, const rx_node *call, rx_node *positions) {
    rx_node *rows = call->args[0];
    const rx_dim *column[] = {rows->type->shape[0], rx_int(b, 1)};
    rx_node *counts = rx_reshape(b, rx_cast(b, call->args[1], RX_INT64), 2, column);
    rx_node *scores = field_of(b, call, rows, "score_index");
    rx_node *valid = rx_formula(b, "positions < counts and scores == scores",
                                RX_NAMED(positions, counts, scores));
    return or_else(b, scores, valid, -INFINITY);
}

static rx_node *suppress_rows(rx_builder *b, const rx_node *call, rx_node *rows, rx_node *scores) {
    int64_t limit = rx_attr_int(call, "max_output_size");
    rx_node *args[RX_SUPPRESS_IDS + 1] = {
        rx_slice(b, rows, 2, rx_int(b, rx_attr_int(call, "coord_start")), rx_int(b, 4), 1)};
    args[RX_SUPPRESS_SCORES] = rx_insert_axis(b, scores, 1);
    args[RX_SUPPRESS_LIMIT] = rx_scalar_int(b, RX_INT64, limit > 0 ? limit : INT64_MAX);
    args[RX_SUPPRESS_OVERLAP] = rx_scalar(b, RX_FLOAT64, rx_attr_float(call, "iou_threshold"));
    args[RX_SUPPRESS_THRESHOLD] =
        rx_scalar(b, RX_FLOAT64, is_soft(call) ? rx_attr_float(call, "score_threshold") : 0);
    if (!rx_attr_bool(call, "force_suppress") && rx_attr_int(call, "id_index") >= 0)
        args[RX_SUPPRESS_IDS] = field_of(b, call, rows, "id_index");
    return rx_remove_axis(b,
                          rx_emit(b, "suppress", (rx_nodes){args, RX_COUNT_OF(args)},
                                  RX_WITH({"sigma", *rx_attr_of(call, "soft_nms_sigma")})),
                          1);
}

static rx_node *with_scores(rx_builder *b, const rx_node *call, rx_node *rows, rx_node *scores) {
    rx_node *is_score = rx_binary_scalar(b, "equal", rx_iota(b, rows->type->shape[2]),
                                         (double)rx_attr_int(call, "score_index"));
    return rx_where(b, is_score, rx_insert_axis(b, scores, 2), rows);
}

static rx_node *legalize_nms(rx_builder *b, const rx_node *call) {
    const rx_dim *const *shape = call->args[0]->type->shape;
    rx_node *positions = rx_iota(b, shape[1]), *scores = valid_scores(b, call, positions);
    rx_node *by_score = largest_first(b, scores), *rows = in_order(b, call->args[0], by_score);
    scores = in_order(b, scores, by_score);
    if (rx_attr_int(call, "top_k") > 0) {
        rx_node *leads = rx_binary_scalar(b, "less", positions, (double)rx_attr_int(call, "top_k"));
        scores = or_else(b, scores, rx_insert_axis(b, leads, 0), -INFINITY);
    }
    scores = suppress_rows(b, call, rows, scores);
    rx_node *kept = survives(b, scores), *order = largest_first(b, scores);
    rows = or_else(b, is_soft(call) ? with_scores(b, call, rows, scores) : rows, kept, -1);
    if (is_soft(call) || rx_attr_bool(call, "invalid_to_bottom"))
        rows = in_order(b, rows, order);
    if (!rx_attr_bool(call, "return_indices"))
        return rows;
    rx_node *indices = in_order(b, rx_reshape(b, call->args[2], 2, shape), by_score);
    rx_node *fields[3] = {rows, packed(b, indices, kept, order, -1)};
    fields[2] = count_of(b, kept, RX_INT32, true);
    return rx_build_tuple(b, (rx_nodes){fields + !is_soft(call), is_soft(call) ? 3 : 2});
}

/* ---- Boxes with a score for each class ---- */

static const rx_type *infer_all_class_nms(rx_builder *b, const rx_node *call) {
    const rx_type *scores = call->args[RX_SUPPRESS_SCORES]->type;
    rx_check_scored_boxes(b, call);
    const rx_dim *batch = rx_has_rank(scores) ? scores->shape[0] : NULL;
    const rx_dim *each = batch ? rx_dim_mul(scores->shape[1], scores->shape[2]) : NULL;
    if (rx_attr_is(call, "output_format", "onnx")) {
        const rx_dim *shape[] = {batch ? rx_dim_mul(batch, each) : NULL, rx_int(b, 3),
                                 rx_int(b, 1)};
        const rx_type *fields[] = {rx_tensor_type(b->arena, RX_INT64, 2, shape),
                                   rx_tensor_type(b->arena, RX_INT64, 1, shape + 2)};
        return rx_tuple_type(b->arena, fields, RX_COUNT_OF(fields));
    }
    const rx_dim *shape[] = {batch, each, rx_int(b, 2)};
    const rx_type *fields[] = {rx_tensor_type(b->arena, RX_INT64, 3, shape),
                               rx_tensor_type(b->arena, RX_FLOAT32, 2, shape),
                               rx_tensor_type(b->arena, RX_INT64, 1, shape)};
    return rx_tuple_type(b->arena, fields, RX_COUNT_OF(fields));
}

/* [batch, classes, boxes, 3]: the image, the class and the box that `by_score` holds. */
static rx_node *coordinates_of(rx_builder *b, rx_node *by_score) {
    const rx_dim *const *shape = by_score->type->shape;
    rx_node *columns[3] = {NULL, NULL, by_score};
    for (int axis = 0; axis < 2; axis++)
        columns[axis] =
            rx_broadcast(b, rx_along_axis(b, rx_iota(b, shape[axis]), axis, 3), 3, shape);
    return rx_emit(b, "stack", RX_ARGS(rx_build_tuple(b, (rx_nodes){columns, 3})),
                   RX_WITH({"axis", RX_INT(3)}));
}

static rx_node *legalize_all_class_nms(rx_builder *b, const rx_node *call) {
    rx_node *scores = rx_emit(b, "suppress", (rx_nodes){call->args, RX_SUPPRESS_IDS}, RX_NO_ATTRS);
    rx_node *by_score = largest_first(b, scores);
    const rx_dim *const *shape = scores->type->shape;
    /* ONNX's format is one list for the whole batch, and TensorFlow's one for each image. */
    bool one_list = rx_attr_is(call, "output_format", "onnx");
    const rx_dim *lists[] = {one_list ? rx_int(b, 1) : shape[0],
                             rx_dim_product(b->dims, shape + !one_list, one_list ? 3 : 2),
                             rx_int(b, 3)};
    scores = rx_reshape(b, in_order(b, scores, by_score), 2, lists);
    rx_node *kept = survives(b, scores), *order = true_first(b, kept);
    rx_node *found =
        packed(b, rx_reshape(b, coordinates_of(b, by_score), 3, lists), kept, order, 0);
    rx_node *count = count_of(b, kept, RX_INT64, false);
    if (one_list)
        return rx_build_tuple(b, RX_ARGS(rx_remove_axis(b, found, 0), count));
    found = rx_slice(b, found, 2, rx_int(b, 1), rx_int(b, 2), 1);
    scores = rx_cast(b, packed(b, scores, kept, order, 0), RX_FLOAT32);
    return rx_build_tuple(b, RX_ARGS(found, scores, count));
}

// clang-format off
#define ROW_ATTRS                                                                                  \
    {"score_threshold", RX_ATTR_FLOAT, RX_FLOAT(0)}, {"id_index", RX_ATTR_INT, RX_INT(0)},         \
    {"score_index", RX_ATTR_INT, RX_INT(1)}
// clang-format on

const rx_op rx_detection_ops[] = {
    {.name = "vision.get_valid_counts",
     .doc = "Counts the rows with a score above the threshold and an id of at least 0, and moves "
            "them and their indices to the front of -1s.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_NUMBERS}),
     .attrs = RX_ATTRS(ROW_ATTRS),
     .infer = infer_valid_counts,
     .legalize = legalize_valid_counts},
    {.name = "vision.non_max_suppression",
     .doc = "Orders rows by score and overwrites with -1 those that overlap a better one by "
            "`iou_threshold` or more; or gives the survivors' indices and their count.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS},
                         {"valid_count", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"indices", RX_TAKES_TENSOR, RX_INTEGERS}),
     .attrs = RX_ATTRS({"max_output_size", RX_ATTR_INT, RX_INT(-1)},
                       {"iou_threshold", RX_ATTR_FLOAT, RX_FLOAT(0.5)},
                       {"force_suppress", RX_ATTR_BOOL, RX_FLAG(false)},
                       {"top_k", RX_ATTR_INT, RX_INT(-1)}, {"coord_start", RX_ATTR_INT, RX_INT(2)},
                       {"return_indices", RX_ATTR_BOOL, RX_FLAG(true)},
                       {"invalid_to_bottom", RX_ATTR_BOOL, RX_FLAG(false)},
                       {"soft_nms_sigma", RX_ATTR_FLOAT, RX_FLOAT(0)}, ROW_ATTRS),
     .infer = infer_nms,
     .legalize = legalize_nms},
    {.name = "vision.all_class_non_max_suppression",
     .doc = "Suppresses within each class, and lists the survivors as (image, class, box), padded "
            "with zeros, beside their count.",
     .params = RX_PARAMS(RX_SCORED_BOXES("max_output_boxes_per_class")),
     .attrs = RX_ATTRS({"output_format", RX_ATTR_STRING, RX_STRING("onnx"), "onnx|tensorflow"}),
     .infer = infer_all_class_nms,
     .legalize = legalize_all_class_nms},
    {0},
};
