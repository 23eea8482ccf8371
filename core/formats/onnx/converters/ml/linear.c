/* Linear models and support vector machines. */
#include "formats/onnx/converters/ml/ml.h"

/* The attribute `name` as a matrix with `count` rows. */
static rx_node *matrix_of(const onnx_call *call, const char *name, rx_dtype dtype, int64_t count) {
    rx_builder *b = call->b;
    onnx_floats items = rx_onnx_floats(call, name);
    if (items.count == 0 || count < 1 || (int64_t)items.count % count != 0)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must hold %" PRId64 " rows of one length, but has %zu items", name,
                count, items.count);
    return ONNX_RESHAPE(b, rx_onnx_float_vector(b, dtype, items), rx_int(b, count),
                        rx_int(b, (int64_t)items.count / count));
}

/* The product of each row of `x` with each of `vectors`. */
static rx_node *products(rx_builder *b, rx_node *x, rx_node *vectors) {
    rx_check_extent(b, x, 1, vectors->type->shape[1], "the features that the model has");
    return rx_binary(b, "matmul", x, rx_transposed(b, vectors));
}

static rx_node *linear_scores(const onnx_call *call, int64_t count) {
    rx_node *x = rx_ml_rows(call);
    rx_dtype dtype = x->type->dtype;
    rx_node *intercepts =
        rx_ml_offsets(call, "intercepts", rx_onnx_floats(call, "intercepts"), dtype, count);
    rx_node *sums = products(call->b, x, matrix_of(call, "coefficients", dtype, count));
    return rx_binary(call->b, "add", sums, intercepts);
}

static rx_node *convert_linear_regressor(rx_builder *b, onnx_call *call) {
    rx_node *scores = linear_scores(call, rx_onnx_positive(call, "targets", 1));
    return rx_cast(b, rx_ml_transformed(b, rx_ml_post_transform(call), scores), RX_FLOAT32);
}

static rx_node *convert_linear_classifier(rx_builder *b, onnx_call *call) {
    ONNX_IGNORE(call, "multi_class"); /* `post_transform` says the same */
    ml_transform transform = rx_ml_post_transform(call);
    rx_node *labels = rx_ml_categories(call, "classlabels_ints", "classlabels_strings");
    int64_t classes = rx_static_count(labels->type);
    if (classes == 2 && rx_onnx_floats(call, "intercepts").count == 1) {
        rx_node *score = linear_scores(call, 1), *chosen = rx_ml_class_above(b, score, 0);
        bool is_margin = transform != ML_NONE && transform != ML_PROBIT;
        return rx_ml_classified(call, labels, chosen,
                                rx_ml_both_classes(b, transform, score, is_margin));
    }
    rx_node *scores = linear_scores(call, classes), *chosen = rx_ml_best_class(b, scores);
    return rx_ml_classified(call, labels, chosen, rx_ml_transformed(b, transform, scores));
}

/* ---- Support vector machines ----
 *
 * They are computed in float64: a distance is a difference of large products, and so is a score. */

static rx_node *squared_lengths(rx_builder *b, rx_node *rows) {
    return rx_reduce(b, "sum", rx_unary(b, "square", rows), rx_axis_range(1, 2), true);
}

/* [rows, count]: the kernel function of each row and each support vector. */
static rx_node *kernel_values(const onnx_call *call, rx_node *x, int64_t count) {
    enum { LINEAR, POLY, RBF, SIGMOID };
    static const double no_params[3];
    rx_builder *b = call->b;
    int kind = rx_onnx_choice(call, "kernel_type", "LINEAR|POLY|RBF|SIGMOID");
    onnx_floats given = rx_onnx_floats(call, "kernel_params");
    if (given.count == 0)
        given = (onnx_floats){no_params, RX_COUNT_OF(no_params)};
    rx_ml_check_count(call, "kernel_params", given.count, 3, "gamma, coef0 and degree");
    double gamma = given.items[0], coef0 = given.items[1], degree = given.items[2];
    rx_node *vectors = matrix_of(call, "support_vectors", RX_FLOAT64, count);
    rx_node *dot = products(b, x, vectors);
    if (kind == LINEAR)
        return dot;
    if (kind == POLY)
        return rx_formula(b, "power(gamma * dot + coef0, degree)",
                          RX_NAMED(dot, gamma, coef0, degree));
    if (kind == SIGMOID)
        return rx_formula(b, "tanh(gamma * dot + coef0)", RX_NAMED(dot, gamma, coef0));
    rx_node *own = squared_lengths(b, x), *theirs = rx_transposed(b, squared_lengths(b, vectors));
    return rx_formula(b, "exp(gamma * min(2 * dot - own - theirs, 0))",
                      RX_NAMED(dot, own, theirs, gamma));
}

/* `count` weighted sums of the columns of `x`, each with the one `rho` added. */
static rx_node *decision(const onnx_call *call, rx_node *x, int64_t count) {
    onnx_floats rho = rx_onnx_floats(call, "rho");
    rx_node *offsets = rx_ml_offsets(call, "rho", rho, RX_FLOAT64, rho.count == 1 ? 1 : count);
    rx_node *sums = products(call->b, x, matrix_of(call, "coefficients", RX_FLOAT64, count));
    return rx_binary(call->b, "add", sums, offsets);
}

static rx_node *convert_svm_regressor(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_cast(b, rx_ml_rows(call), RX_FLOAT64);
    if (rx_onnx_int(call, "n_supports", 0) == 0) {
        ONNX_IGNORE(call, "kernel_type", "kernel_params", "support_vectors");
    } else {
        int64_t count = rx_onnx_positive(call, "n_supports", 0);
        rx_ml_check_count(call, "coefficients", rx_onnx_floats(call, "coefficients").count,
                          (size_t)count, "one for each support vector");
        x = kernel_values(call, x, count);
    }
    rx_node *score = decision(call, x, 1);
    if (rx_onnx_flag(call, "one_class", false))
        score = rx_formula(b, "float64(score > 0) * 2 - 1", RX_NAMED(score));
    return rx_cast(b, rx_ml_transformed(b, rx_ml_post_transform(call), score), RX_FLOAT32);
}

/* Each pair of classes i < j has a contest. Each class has a place for each of its rivals, in
 * their order, so a contest has two places: the first is i's, and the second j's. */
typedef struct contests {
    int64_t classes, count;
    rx_node *first_places, *second_places;
    rx_node *outcomes; /* by place: the contest, plus `count` where it is the second place */
} contests;

static contests arrange_contests(rx_builder *b, int64_t classes, size_t count) {
    int64_t *first = RX_NEW_ARRAY(b->arena, int64_t, 4 * count), *second = first + count;
    int64_t *outcomes = second + count, contest = 0;
    for (int64_t i = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, contest++) {
            first[contest] = i * (classes - 1) + j - 1;
            second[contest] = j * (classes - 1) + i;
            outcomes[first[contest]] = contest;
            outcomes[second[contest]] = contest + (int64_t)count;
        }
    }
    contests all = {classes, (int64_t)count};
    all.first_places = rx_onnx_int_vector(b, (onnx_ints){first, count});
    all.second_places = rx_onnx_int_vector(b, (onnx_ints){second, count});
    all.outcomes = rx_onnx_int_vector(b, (onnx_ints){outcomes, 2 * count});
    return all;
}

/* [rows, contests], positive where the first class wins. */
static rx_node *contest_scores(const onnx_call *call, rx_node *x, const contests *all) {
    rx_builder *b = call->b;
    onnx_ints sizes = rx_onnx_ints(call, "vectors_per_class");
    int64_t total = 0, start = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `vectors_per_class` must not be negative");
        total = rx_checked_add(total, sizes.items[i]);
    }
    rx_node *coefficients = matrix_of(call, "coefficients", RX_FLOAT64, all->classes - 1);
    rx_ml_check_count(call, "coefficients", (size_t)rx_static_count(coefficients->type),
                      (size_t)rx_checked_mul(total, all->classes - 1),
                      "one for each support vector and rival class");
    rx_node *values = kernel_values(call, x, total);
    rx_node **parts = RX_NEW_ARRAY(b->arena, rx_node *, sizes.count);
    for (size_t i = 0; i < sizes.count; start += sizes.items[i++]) {
        const rx_dim *from = rx_int(b, start), *size = rx_int(b, sizes.items[i]);
        rx_node *own = rx_slice(b, values, 1, from, size, 1);
        parts[i] = products(b, own, rx_slice(b, coefficients, 1, from, size, 1));
    }
    rx_node *places = rx_concat(b, (rx_nodes){parts, sizes.count}, 1);
    rx_node *first = rx_take_clamped(b, places, all->first_places, 1);
    rx_node *second = rx_take_clamped(b, places, all->second_places, 1);
    rx_node *rho = rx_onnx_float_vector(b, RX_FLOAT64, rx_onnx_floats(call, "rho"));
    return rx_formula(b, "first + second + rho", RX_NAMED(first, second, rho));
}

static rx_node *most_wins(rx_builder *b, rx_node *scores, const contests *all) {
    rx_node *won = rx_formula(b, "int32(scores > 0)", RX_NAMED(scores));
    rx_node *lost = rx_formula(b, "1 - won", RX_NAMED(won));
    rx_node *wins = rx_take_clamped(b, rx_concat(b, RX_ARGS(won, lost), 1), all->outcomes, 1);
    wins = ONNX_RESHAPE(b, wins, scores->type->shape[0], rx_int(b, all->classes),
                        rx_int(b, all->classes - 1));
    return rx_ml_best_class(b, rx_reduce(b, "sum", wins, rx_axis_range(2, 3), false));
}

/* Platt's scaling of each contest, which must leave either side some chance. */
static rx_node *probabilities(const onnx_call *call, rx_node *scores, const contests *all) {
    rx_builder *b = call->b;
    onnx_floats slopes = rx_onnx_floats(call, "prob_a"), offsets = rx_onnx_floats(call, "prob_b");
    rx_ml_check_count(call, "prob_b", offsets.count, slopes.count, "like `prob_a`");
    rx_node *slope = rx_ml_offsets(call, "prob_a", slopes, RX_FLOAT64, all->count);
    rx_node *offset = rx_ml_offsets(call, "prob_b", offsets, RX_FLOAT64, all->count);
    double least = 1e-7, most = 1 - least;
    rx_node *odds = rx_formula(b, "min(max(sigmoid(-(scores * slope + offset)), least), most)",
                               RX_NAMED(scores, slope, offset, least, most));
    return rx_emit(b, "pairwise_coupling", RX_ARGS(odds),
                   RX_WITH({"classes", RX_INT(all->classes)}));
}

static rx_node *convert_svm_classifier(rx_builder *b, onnx_call *call) {
    ml_transform transform = rx_ml_post_transform(call);
    rx_node *labels = rx_ml_categories(call, "classlabels_ints", "classlabels_strings");
    rx_node *x = rx_cast(b, rx_ml_rows(call), RX_FLOAT64);
    size_t classes = (size_t)rx_static_count(labels->type), pairs = classes * (classes - 1) / 2;
    size_t groups = rx_onnx_ints(call, "vectors_per_class").count;
    if (groups == 0) {
        ONNX_IGNORE(call, "kernel_type", "kernel_params");
        rx_node *scores = decision(call, x, (int64_t)classes), *best = rx_ml_best_class(b, scores);
        return rx_ml_classified(call, labels, best, rx_ml_transformed(b, transform, scores));
    }
    if (classes < 2)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "needs at least two class labels");
    rx_ml_check_count(call, "vectors_per_class", groups, classes, "one for each class");
    rx_ml_check_count(call, "rho", rx_onnx_floats(call, "rho").count, pairs,
                      "one for each pair of classes");
    contests all = arrange_contests(b, (int64_t)classes, pairs);
    rx_node *scores = contest_scores(call, x, &all), *winners = most_wins(b, scores, &all);
    if (rx_onnx_floats(call, "prob_a").count + rx_onnx_floats(call, "prob_b").count > 0)
        scores = rx_ml_transformed(b, transform, probabilities(call, scores, &all));
    else if (classes == 2)
        scores = rx_ml_both_classes(b, transform, scores, true);
    else
        scores = rx_ml_transformed(b, transform, scores);
    return rx_ml_classified(call, labels, winners, scores);
}

static const onnx_converter converters[] = {
    {"LinearClassifier", 1, 1, convert_linear_classifier, NULL, ONNX_ANY_VALUE},
    {"LinearRegressor", 1, 1, convert_linear_regressor, NULL, ONNX_ANY_VALUE},
    {"SVMClassifier", 1, 1, convert_svm_classifier, NULL, ONNX_ANY_VALUE},
    {"SVMRegressor", 1, 1, convert_svm_regressor, NULL, ONNX_ANY_VALUE},
    {0},
};

const onnx_family rx_onnx_ml_linear = {.ml = converters};
