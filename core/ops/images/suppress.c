/* The primitive that says which of some detected boxes stay. */
#include "ops/images/suppress.h"

#include <math.h>

#include "kernels/images/detection.h"
#include "ops/toolkit/family.h"

void rx_check_scored_boxes(rx_builder *b, const rx_node *call) {
    const rx_node *boxes = call->args[RX_SUPPRESS_BOXES], *scores = call->args[RX_SUPPRESS_SCORES];
    rx_check_rank(b, call, RX_SUPPRESS_BOXES, 3);
    rx_check_rank(b, call, RX_SUPPRESS_SCORES, 3);
    if (rx_has_rank(boxes->type))
        rx_check_extent(b, boxes, 2, rx_int(b, 4), "for two corners of a box");
    if (rx_has_rank(boxes->type) && rx_has_rank(scores->type)) {
        rx_same_extent(b, boxes, 0, scores, 0);
        rx_same_extent(b, boxes, 1, scores, 2);
    }
    for (size_t i = RX_SUPPRESS_LIMIT; i <= RX_SUPPRESS_THRESHOLD; i++)
        if (rx_has_rank(call->args[i]->type))
            RX_REQUIRE(b, rx_cond_eq_int(rx_type_count(b->dims, call->args[i]->type), 1),
                       RX_CODE_SHAPE_MISMATCH, "%s must hold one number",
                       rx_describe_arg(b, call, i));
}

static const rx_type *infer_suppress(rx_builder *b, const rx_node *call) {
    const rx_node *scores = call->args[RX_SUPPRESS_SCORES], *ids = rx_arg(call, RX_SUPPRESS_IDS);
    rx_check_scored_boxes(b, call);
    if (ids)
        rx_check_rank(b, call, RX_SUPPRESS_IDS, 2);
    for (int axis = 0; ids && rx_has_rank(scores->type) && axis < ids->type->rank; axis++)
        rx_same_extent(b, ids, axis, scores, 2 * axis);
    return rx_type_like(b->arena, scores->type, scores->type->dtype);
}

static void lower_suppress(const rx_node *call, void *params) {
    ((rx_suppress_params *)params)->sigma = rx_attr_float(call, "sigma");
}

/* ---- The gradient ---- */

/* Soft suppression scales a score by exp(-overlap^2 / (2 sigma)) for each box that was chosen
 * before it. What holds for a box is [batch, boxes, ...] here, and for a pair [batch, boxes, boxes,
 * ...]. The last axis is that of the lists, or of the two directions, or has extent 1. */
enum { FIRST = 1, SECOND, LAST };

typedef struct overlaps {
    rx_node *corners[2], *low, *high, *size; /* of a box */
    rx_node *shared, *together, *ratio;      /* of a pair: the intersection's size, union and IoU */
} overlaps;

/* What holds for a box, as the first or the second of each pair. */
static rx_node *as_member(rx_builder *b, rx_node *x, int member) {
    return rx_insert_axis(b, x, member == FIRST ? SECOND : FIRST);
}

/* A formula of the values of `x` for the `first` and the `second` box of each pair. */
static rx_node *pairwise(rx_builder *b, const char *formula, rx_node *x) {
    rx_node *first = as_member(b, x, FIRST);
    rx_node *second = as_member(b, x, SECOND);
    return rx_formula(b, formula, RX_NAMED(first, second));
}

static rx_node *sum_over(rx_builder *b, rx_node *x, int axis) {
    return rx_reduce(b, "sum", x, rx_axis_range(axis, axis + 1), axis == LAST);
}

static rx_node *area_of(rx_builder *b, rx_node *size) {
    rx_node *width = rx_pick(b, size, size->type->rank - 1, 0);
    return rx_binary(b, "multiply", width, rx_pick(b, size, size->type->rank - 1, 1));
}

static overlaps find_overlaps(rx_builder *b, const rx_node *call, rx_dtype real) {
    const rx_dim *shape[] = {call->type->shape[0], call->type->shape[2], rx_int(b, 4)};
    rx_node *boxes = rx_reshape(b, rx_cast(b, call->args[RX_SUPPRESS_BOXES], real), 3, shape);
    /* A box that was dropped may hold anything. */
    boxes = rx_formula(b, "where(isfinite(boxes), boxes, 0)", RX_NAMED(boxes));
    overlaps found = {0};
    for (int64_t i = 0; i < 2; i++)
        found.corners[i] = rx_slice(b, boxes, 2, rx_int(b, 2 * i), rx_int(b, 2), 1);
    found.low = rx_binary(b, "minimum", found.corners[0], found.corners[1]);
    found.high = rx_binary(b, "maximum", found.corners[0], found.corners[1]);
    found.size = rx_binary(b, "subtract", found.high, found.low);
    rx_node *end = pairwise(b, "min(first, second)", found.high);
    rx_node *start = pairwise(b, "max(first, second)", found.low);
    found.shared = rx_formula(b, "max(end - start, 0)", RX_NAMED(end, start));
    rx_node *intersection = area_of(b, found.shared);
    rx_node *areas = pairwise(b, "first + second", area_of(b, found.size));
    found.together = rx_formula(b, "where(intersection > 0, areas - intersection, 1)",
                                RX_NAMED(intersection, areas));
    found.ratio = rx_binary(b, "divide", intersection, found.together);
    if (rx_arg(call, RX_SUPPRESS_IDS)) {
        shape[2] = rx_int(b, 1);
        rx_node *compete =
            pairwise(b, "first == second", rx_reshape(b, call->args[RX_SUPPRESS_IDS], 3, shape));
        found.ratio = rx_masked(b, found.ratio, compete);
    }
    return found;
}

/* Whether both boxes were kept, and the first was chosen first. Scores only fall, so the final ones
 * tell; but a negative score rises toward 0. */
static rx_node *chosen_before(rx_builder *b, rx_node *scores, rx_node *kept) {
    size_t count;
    rx_node *negatives = rx_formula(b, "int64(scores < 0 and kept)", RX_NAMED(scores, kept));
    RX_REQUIRE(b, rx_cond_eq_int(rx_read_dims(b, rx_unary(b, "sum", negatives), &count)[0], 0),
               RX_CODE_NOT_DIFFERENTIABLE,
               "soft suppression has no gradient where it keeps a negative score");
    rx_node *numbers =
        rx_reshape(b, rx_iota(b, scores->type->shape[1]), 3,
                   (const rx_dim *[]){rx_int(b, 1), scores->type->shape[1], rx_int(b, 1)});
    rx_node *better = pairwise(b, "first > second", scores);
    rx_node *tied = pairwise(b, "first == second", scores);
    rx_node *earlier = pairwise(b, "first < second", numbers);
    rx_node *second_is_kept = as_member(b, kept, SECOND);
    return rx_formula(b, "second_is_kept and (better or (tied and earlier))",
                      RX_NAMED(second_is_kept, better, tied, earlier));
}

/* From the gradient of each pair's IoU, whichever box is its first, to that of the corners. */
static rx_node *boxes_gradient(rx_builder *b, const overlaps *found, rx_node *of_ratio) {
    of_ratio = rx_binary(b, "add", of_ratio, rx_move_axis(b, of_ratio, FIRST, SECOND));
    of_ratio = rx_binary(b, "divide", of_ratio, found->together);
    rx_node *other_side = rx_reversed(b, found->shared, LAST);
    rx_node *of_shared = rx_formula(b, "of_ratio * (ratio + 1) * other_side",
                                    RX_NAMED(of_ratio, found->ratio, other_side));
    rx_node *of_area = sum_over(b, rx_binary(b, "multiply", of_ratio, found->ratio), SECOND);
    rx_node *against_size = rx_binary(b, "multiply", of_area, rx_reversed(b, found->size, 2));
    /* An edge moves the intersection where it is the inner one, and by half at a tie. */
    const char *is_less = "(sign(second - first) + 1) * 0.5";
    const char *is_greater = "(sign(first - second) + 1) * 0.5";
    rx_node *of_high = rx_binary(b, "multiply", of_shared, pairwise(b, is_less, found->high));
    of_high = rx_binary(b, "subtract", sum_over(b, of_high, SECOND), against_size);
    rx_node *of_low = rx_binary(b, "multiply", of_shared, pairwise(b, is_greater, found->low));
    of_low = rx_binary(b, "subtract", against_size, sum_over(b, of_low, SECOND));
    rx_node *ascends = rx_binary(b, "less_equal", found->corners[0], found->corners[1]);
    rx_node *first = rx_where(b, ascends, of_low, of_high);
    return rx_concat(b, RX_ARGS(first, rx_where(b, ascends, of_high, of_low)), 2);
}

static void soft_gradient(rx_builder *b, rx_pullback *back, double sigma) {
    const rx_node *call = back->call;
    rx_dtype real = call->args[RX_SUPPRESS_BOXES]->type->dtype == RX_FLOAT64
                        ? RX_FLOAT64
                        : rx_real_dtype(call->type->dtype);
    rx_node *scores = rx_move_axis(b, rx_cast(b, back->call, real), 1, 2);
    rx_node *kept = rx_binary_scalar(b, "greater", scores, -INFINITY);
    rx_node *gradient = rx_move_axis(b, rx_cast(b, back->gradient, real), 1, 2);
    gradient = rx_masked(b, gradient, kept);
    overlaps found = find_overlaps(b, call, real);
    rx_node *harm = rx_masked(b, found.ratio, chosen_before(b, scores, kept));

    rx_node *exponent = sum_over(b, rx_binary(b, "multiply", harm, harm), FIRST);
    rx_node *factor = rx_unary(b, "exp", rx_binary_scalar(b, "multiply", exponent, -0.5 / sigma));
    back->out[RX_SUPPRESS_SCORES] =
        rx_move_axis(b, rx_binary(b, "multiply", gradient, factor), 2, 1);
    if (!back->wanted[RX_SUPPRESS_BOXES])
        return;
    rx_node *pull =
        rx_formula(b, "gradient * where(kept, scores, 0)", RX_NAMED(gradient, scores, kept));
    pull = sum_over(b, rx_binary(b, "multiply", harm, as_member(b, pull, SECOND)), LAST);
    back->out[RX_SUPPRESS_BOXES] =
        boxes_gradient(b, &found, rx_binary_scalar(b, "multiply", pull, -1 / sigma));
}

static void suppress_gradient(rx_builder *b, rx_pullback *back) {
    double sigma = rx_attr_float(back->call, "sigma");
    if (sigma > 0) {
        soft_gradient(b, back, sigma);
        return;
    }
    rx_node *kept = rx_binary_scalar(b, "greater", back->call, -INFINITY);
    back->out[RX_SUPPRESS_SCORES] = rx_masked(b, back->gradient, kept);
}

const rx_op rx_suppress_ops[] = {
    {.name = "suppress",
     .doc = "Scores [batch, classes, boxes] after greedy suppression, with minus infinity for what "
            "it drops; only boxes with equal `ids` compete, and `sigma` makes it soft.",
     .params = RX_PARAMS(RX_SCORED_BOXES("limit"), {"ids", RX_TAKES_TENSOR, 0, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"sigma", RX_ATTR_FLOAT, RX_FLOAT(0)}),
     .infer = infer_suppress,
     .gradient = suppress_gradient,
     .primitive = &rx_primitive_suppress,
     .lower = lower_suppress},
    {0},
};
