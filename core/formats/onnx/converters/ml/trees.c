/* The three operators on ensembles of decision trees. */
#include "formats/onnx/converters/ml/forest.h"

static onnx_floats base_values(const onnx_call *call) {
    return rx_ml_reals(call, "base_values", "base_values_as_tensor");
}

static rx_node *scores_over_base(const onnx_call *call, const ml_forest *forest,
                                 ml_aggregate aggregate) {
    rx_builder *b = call->b;
    rx_node *scores = rx_ml_score_forest(b, forest, aggregate, rx_ml_rows(call));
    onnx_floats base = base_values(call);
    if (base.count == 0)
        return scores;
    int64_t count = base.count == 1 ? 1 : forest->targets;
    return rx_binary(b, "add", scores,
                     rx_ml_offsets(call, "base_values", base, scores->type->dtype, count));
}

static rx_node *convert_regressor(rx_builder *b, onnx_call *call) {
    static const ml_aggregate aggregates[] = {ML_SUM, ML_AVERAGE, ML_MIN, ML_MAX};
    int choice = rx_onnx_choice(call, "aggregate_function", "SUM|AVERAGE|MIN|MAX");
    ml_forest forest =
        rx_ml_read_numbered_forest(call, "target", rx_onnx_positive(call, "n_targets", 1));
    rx_node *scores = scores_over_base(call, &forest, aggregates[choice]);
    return rx_cast(b, rx_ml_transformed(b, rx_ml_post_transform(call), scores), RX_FLOAT32);
}

/* Exporters give a model of two classes only the second's score, in votes for the first. */
static bool has_one_score(const onnx_call *call, const ml_forest *forest) {
    for (size_t i = 0; i < forest->votes.count; i++)
        if (forest->votes.items[i].target > 0)
            return false;
    return forest->targets == 2 && base_values(call).count < 2;
}

static bool has_negative_weight(const ml_forest *forest) {
    for (size_t i = 0; i < forest->weights.count; i++)
        if (forest->weights.items[i] < 0)
            return true;
    return false;
}

static rx_node *convert_classifier(rx_builder *b, onnx_call *call) {
    ml_transform transform = rx_ml_post_transform(call);
    rx_node *labels = rx_ml_categories(call, "classlabels_int64s", "classlabels_strings");
    ml_forest forest = rx_ml_read_numbered_forest(call, "class", rx_static_count(labels->type));
    if (!has_one_score(call, &forest)) {
        rx_node *scores = scores_over_base(call, &forest, ML_SUM);
        rx_node *best = rx_ml_best_class(b, scores);
        return rx_ml_classified(call, labels, best, rx_ml_transformed(b, transform, scores));
    }
    forest.targets = 1;
    /* A forest's score is a probability, and a booster's a margin. */
    bool is_margin = transform == ML_NONE ? has_negative_weight(&forest) : transform != ML_PROBIT;
    rx_node *score = scores_over_base(call, &forest, ML_SUM);
    rx_node *chosen = rx_ml_class_above(b, score, is_margin ? 0 : 0.5);
    return rx_ml_classified(call, labels, chosen,
                            rx_ml_both_classes(b, transform, score, is_margin));
}

static int64_t numbered_choice(const onnx_call *call, const char *name, int64_t fallback,
                               int64_t last) {
    int64_t choice = rx_onnx_int(call, name, fallback);
    if (choice < 0 || choice > last)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must be from 0 to %" PRId64 ", not %" PRId64, name, last, choice);
    return choice;
}

static rx_node *convert_ensemble(rx_builder *b, onnx_call *call) {
    int64_t aggregate = numbered_choice(call, "aggregate_function", ML_SUM, ML_MAX);
    int64_t transform = numbered_choice(call, "post_transform", ML_NONE, ML_PROBIT);
    ml_forest forest = rx_ml_read_indexed_forest(call, rx_onnx_positive(call, "n_targets", 1));
    rx_dtype dtype = rx_onnx_input(call, 0)->type->dtype;
    if (dtype == RX_DTYPE_UNKNOWN)
        dtype = rx_onnx_tensor_attribute(call, "nodes_splits")->type->dtype;
    rx_node *scores = rx_ml_score_forest(b, &forest, (ml_aggregate)aggregate, rx_ml_rows(call));
    return rx_cast(b, rx_ml_transformed(b, (ml_transform)transform, scores), dtype);
}

static const onnx_converter converters[] = {
    {"TreeEnsemble", 1, 1, convert_ensemble, NULL, ONNX_ANY_VALUE},
    {"TreeEnsembleClassifier", 1, 1, convert_classifier, NULL, ONNX_ANY_VALUE},
    {"TreeEnsembleRegressor", 1, 1, convert_regressor, NULL, ONNX_ANY_VALUE},
    {0},
};

const onnx_family rx_onnx_ml_trees = {.ml = converters};
