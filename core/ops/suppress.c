/* The primitive that says which of some detected boxes stay. */
#include "ops/suppress.h"

#include <math.h>

#include "kernels/detection.h"
#include "ops/family.h"

void rx_check_scored_boxes(rx_builder *b, const rx_node *call) {
    const rx_node *boxes = call->args[BOXES], *scores = call->args[SCORES];
    rx_check_rank(b, call, BOXES, 3);
    rx_check_rank(b, call, SCORES, 3);
    if (rx_has_rank(boxes->type))
        rx_check_extent(b, boxes, 2, rx_int(b, 4), "for two corners of a box");
    if (rx_has_rank(boxes->type) && rx_has_rank(scores->type)) {
        rx_same_extent(b, boxes, 0, scores, 0);
        rx_same_extent(b, boxes, 1, scores, 2);
    }
    for (size_t i = LIMIT; i <= THRESHOLD; i++)
        if (rx_has_rank(call->args[i]->type))
            RX_REQUIRE(b, rx_cond_eq_int(rx_type_count(b->dims, call->args[i]->type), 1),
                       RX_CODE_SHAPE_MISMATCH, "%s must hold one number",
                       rx_describe_arg(b, call, i));
}

static const rx_type *infer_suppress(rx_builder *b, const rx_node *call) {
    const rx_node *scores = call->args[SCORES], *ids = rx_arg(call, IDS);
    rx_check_scored_boxes(b, call);
    if (ids)
        rx_check_rank(b, call, IDS, 2);
    for (int axis = 0; ids && rx_has_rank(scores->type) && axis < ids->type->rank; axis++)
        rx_same_extent(b, ids, axis, scores, 2 * axis);
    return rx_type_like(b->arena, scores->type, scores->type->dtype);
}

static double number_of(const rx_launch *launch, size_t index) {
    return rx_load_double(rx_input(launch, index)->dtype, rx_input(launch, index)->data);
}

static void run_suppress(rx_launch *launch) {
    const rx_tensor *boxes = rx_input(launch, BOXES), *scores = rx_input(launch, SCORES);
    rx_suppression how = {
        .limit = (int64_t)fmax(fmin(number_of(launch, LIMIT), (double)boxes->shape[1]), 0),
        .overlap = rx_round_like(boxes->dtype, number_of(launch, OVERLAP)),
        .threshold = rx_round_like(scores->dtype, number_of(launch, THRESHOLD)),
        .sigma = rx_attr_float(launch->call, "sigma"),
        .ids = rx_input(launch, IDS),
    };
    rx_kernel_suppress(launch->cpu, &how, boxes, scores, rx_output(launch));
}

static void suppress_gradient(rx_builder *b, rx_pullback *back) {
    if (rx_attr_float(back->call, "sigma") > 0)
        rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE, "soft suppression has no gradient");
    rx_node *kept = rx_binary_scalar(b, "greater", back->call, -INFINITY);
    back->out[SCORES] = rx_formula(b, "where(x1, x0, 0)", RX_ARGS(back->gradient, kept));
}

const rx_op rx_suppress_ops[] = {
    {.name = "suppress",
     .doc = "Scores [batch, classes, boxes] after greedy suppression, with minus infinity for what "
            "it drops; only boxes with equal `ids` compete, and `sigma` makes it soft.",
     .params = RX_PARAMS(RX_SCORED_BOXES("limit"), {"ids", RX_TAKES_TENSOR, 0, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"sigma", RX_ATTR_FLOAT, RX_FLOAT(0)}),
     .infer = infer_suppress,
     .gradient = suppress_gradient,
     .run = run_suppress},
    {0},
};
