/* Losses. For the likelihood loss and its gradient, `variant` is the index of `predictions`. */
#include "ops/toolkit/family.h"

static const rx_type *infer_cross_entropy(rx_builder *b, const rx_node *call) {
    const rx_node *predictions = call->args[0], *labels = call->args[1];
    if (rx_has_rank(predictions->type)) {
        rx_check_rank(b, call, 1, predictions->type->rank);
        for (int axis = 0; axis < labels->type->rank; axis++)
            rx_same_extent(b, predictions, axis, labels, axis);
    }
    return rx_tensor_type(b->arena, rx_shared_dtype(call), 0, NULL);
}

static rx_node *sum_all(rx_builder *b, rx_node *x) {
    return rx_reduce(b, "sum", x, rx_axis_range(0, x->type->rank), false);
}

static rx_node *legalize_cross_entropy(rx_builder *b, const rx_node *call) {
    const rx_type *type = call->args[0]->type;
    rx_node *labels = rx_reshape(b, rx_widen(b, call->args[1]), type->rank, type->shape);
    rx_node *products = rx_binary(b, "multiply", rx_widen(b, call->args[0]), labels);
    rx_node *loss = rx_unary(b, "negative", sum_all(b, products));
    if (type->rank > 1)
        loss = rx_binary(b, "divide", loss, rx_dim_tensor(b, loss->type->dtype, type->shape[0]));
    return rx_cast(b, loss, type->dtype);
}

static int class_axis(const rx_type *predictions) {
    return predictions->rank > 1;
}

/* The predictions without their class axis. */
static rx_type *type_per_target(rx_builder *b, const rx_type *predictions, rx_dtype dtype) {
    rx_type *type = rx_tensor_type(b->arena, dtype, predictions->rank - 1, NULL);
    for (int axis = 0; axis < type->rank; axis++)
        type->shape[axis] = predictions->shape[axis + (axis > 0)];
    return type;
}

static void check_like_targets(rx_builder *b, const rx_node *call, size_t index) {
    const rx_node *predictions = call->args[call->op->variant], *x = call->args[index];
    int rank = predictions->type->rank - 1;
    if (rx_has_rank(x->type) && x->type->rank != rank)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_RANK_MISMATCH,
                "%s must have rank %d: the axes of %s without that of the classes",
                rx_describe_arg(b, call, index), rank, rx_describe(b, predictions));
    for (int axis = 0; axis < x->type->rank; axis++)
        rx_same_extent(b, x, axis, predictions, axis + (axis > 0));
}

static const rx_type *infer_nll_loss(rx_builder *b, const rx_node *call) {
    size_t first = (size_t)call->op->variant;
    const rx_node *predictions = call->args[first], *weights = rx_arg(call, first + 2);
    const rx_type *targets = call->args[first + 1]->type;
    rx_check_min_rank(b, call, first, 1);
    if (weights)
        rx_check_rank(b, call, first + 2, 1);
    if (rx_has_rank(predictions->type)) {
        check_like_targets(b, call, first + 1);
        rx_check_indexable(b, call->args[first + 1], predictions, class_axis(predictions->type));
        if (weights && rx_has_rank(weights->type))
            rx_same_extent(b, weights, 0, predictions, class_axis(predictions->type));
    }
    rx_dtype dtype = rx_shared_dtype(call);
    if (!rx_attr_is(call, "reduction", "none"))
        return rx_tensor_type(b->arena, dtype, 0, NULL);
    if (!rx_has_rank(predictions->type))
        return rx_type_like(b->arena, targets, dtype);
    rx_type *result = type_per_target(b, predictions->type, dtype);
    for (int axis = 0; axis < targets->rank; axis++)
        result->shape[axis] = rx_simpler_dim(result->shape[axis], targets->shape[axis]);
    return result;
}

static const rx_type *infer_nll_loss_backward(rx_builder *b, const rx_node *call) {
    const rx_type *predictions = call->args[1]->type;
    infer_nll_loss(b, call);
    if (!rx_attr_is(call, "reduction", "none"))
        rx_check_rank(b, call, 0, 0);
    else if (rx_has_rank(predictions))
        check_like_targets(b, call, 0);
    return rx_type_like(b->arena, predictions, predictions->dtype);
}

/* Each has the shape of the predictions, with 1 for the classes. */
typedef struct targets {
    rx_node *counted; /* false for `ignore_index` */
    rx_node *classes; /* 0 where they are not counted */
    rx_node *weights; /* likewise */
} targets;

static rx_node *along_predictions(rx_builder *b, const rx_type *predictions, rx_node *x) {
    const rx_type *flat = type_per_target(b, predictions, x->type->dtype);
    return rx_insert_axis(b, rx_reshape(b, x, flat->rank, flat->shape), class_axis(predictions));
}

/* A gather would count these from the end. */
static void require_no_negative_class(rx_builder *b, rx_node *classes) {
    size_t count;
    rx_node *negatives = sum_all(b, rx_formula(b, "int64(classes < 0)", RX_NAMED(classes)));
    RX_REQUIRE(b, rx_cond_eq_int(rx_read_dims(b, negatives, &count)[0], 0),
               RX_CODE_INDEX_OUT_OF_RANGE, "a target is negative, but is not `ignore_index`");
}

static targets read_targets(rx_builder *b, const rx_node *call) {
    size_t first = (size_t)call->op->variant;
    const rx_type *predictions = call->args[first]->type;
    rx_node *given = along_predictions(b, predictions, rx_cast(b, call->args[first + 1], RX_INT64));
    rx_node *ignored = rx_scalar_int(b, RX_INT64, rx_attr_int(call, "ignore_index"));
    targets read = {.counted = rx_binary(b, "not_equal", given, ignored)};
    read.classes = rx_masked(b, given, read.counted);
    require_no_negative_class(b, read.classes);
    rx_node *table = rx_arg(call, first + 2);
    table = table ? rx_widen(b, table)
                  : rx_full(b, rx_dtype_computed(predictions->dtype), 1, 1,
                            &predictions->shape[class_axis(predictions)]);
    rx_node *weights = rx_binary(b, "take", table, read.classes);
    read.weights = rx_masked(b, weights, read.counted);
    return read;
}

static rx_node *legalize_nll_loss(rx_builder *b, const rx_node *call) {
    int axis = class_axis(call->args[0]->type);
    targets wanted = read_targets(b, call);
    rx_node *picked = rx_gather_elements(b, call->args[0], wanted.classes, axis);
    rx_node *prediction = rx_widen(b, picked);
    rx_node *loss = rx_formula(b, "where(counted, -(prediction * weights), 0)",
                               RX_NAMED(prediction, wanted.weights, wanted.counted));
    loss = rx_attr_is(call, "reduction", "none") ? rx_remove_axis(b, loss, axis) : sum_all(b, loss);
    if (rx_attr_is(call, "reduction", "mean"))
        loss = rx_binary(b, "divide", loss, sum_all(b, wanted.weights));
    return rx_cast(b, loss, call->type->dtype);
}

static rx_node *legalize_nll_loss_backward(rx_builder *b, const rx_node *call) {
    const rx_type *predictions = call->args[1]->type;
    int axis = class_axis(predictions);
    targets wanted = read_targets(b, call);
    rx_node *gradient = rx_widen(b, call->args[0]);
    if (rx_attr_is(call, "reduction", "none"))
        gradient = along_predictions(b, predictions, gradient);
    if (rx_attr_is(call, "reduction", "mean"))
        gradient = rx_binary(b, "divide", gradient, sum_all(b, wanted.weights));
    rx_node *every_class =
        rx_along_axis(b, rx_iota(b, predictions->shape[axis]), axis, predictions->rank);
    gradient =
        rx_formula(b, "where(counted and classes == every_class, -(gradient * weights), 0)",
                   RX_NAMED(gradient, wanted.weights, wanted.counted, wanted.classes, every_class));
    return rx_cast(b, gradient, predictions->dtype);
}

// clang-format off
#define NUMBERS(name, flags) {name, RX_TAKES_TENSOR, RX_NUMBERS, RX_SAME_DTYPE | (flags)}
#define NLL_OPERANDS                                                                               \
    NUMBERS("predictions", 0), {"targets", RX_TAKES_TENSOR, RX_INTEGERS},                          \
    NUMBERS("weights", RX_OPTIONAL)
// clang-format on

static const rx_attr_spec nll_attrs[] = {
    {"reduction", RX_ATTR_STRING, RX_STRING("mean"), "none|sum|mean"},
    {"ignore_index", RX_ATTR_INT, RX_INT(-100)},
    {0},
};

const rx_op rx_loss_ops[] = {
    {.name = "nn.cross_entropy_with_logits",
     .doc = "Minus the sum of predictions * labels, divided by the first extent from rank 2 on.",
     .params = RX_PARAMS(NUMBERS("predictions", 0), NUMBERS("labels", 0)),
     .infer = infer_cross_entropy,
     .legalize = legalize_cross_entropy},
    {.name = "nn.nll_loss",
     .doc = "Minus the weighted prediction [batch, classes, ...] of each target's class; the mean "
            "divides by the sum of the weights.",
     .params = RX_PARAMS(NLL_OPERANDS),
     .attrs = nll_attrs,
     .infer = infer_nll_loss,
     .legalize = legalize_nll_loss},
    {.name = "grad.nll_loss_backward",
     .doc = "The gradient of `nn.nll_loss` for its predictions.",
     .params = RX_PARAMS(NUMBERS("output_grad", 0), NLL_OPERANDS),
     .attrs = nll_attrs,
     .variant = 1,
     .infer = infer_nll_loss_backward,
     .legalize = legalize_nll_loss_backward},
    {0},
};
