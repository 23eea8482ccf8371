/* Matrix products and determinants. */
#include "formats/onnx/converters/elementwise.h"

static rx_node *convert_matmul(rx_builder *b, onnx_call *call) {
    return rx_binary(b, "matmul", rx_onnx_input(call, 0), rx_onnx_input(call, 1));
}

static rx_node *scaled(rx_builder *b, rx_node *x, double factor) {
    if (factor == 1)
        return x;
    rx_dtype dtype = x->type->dtype;
    rx_node *real = rx_dtype_is(dtype, RX_FLOATS) ? x : rx_cast(b, x, RX_FLOAT64);
    return rx_cast(b, rx_binary_scalar(b, "multiply", real, factor), dtype);
}

/* alpha times the product of the first two inputs, each transposed if its attribute says so. */
static rx_node *scaled_product(rx_builder *b, onnx_call *call, rx_node *left, rx_node *right) {
    if (rx_onnx_flag(call, "transA", false) && left->type->rank > 1)
        left = rx_transposed(b, left);
    if (rx_onnx_flag(call, "transB", false) && right->type->rank > 1)
        right = rx_transposed(b, right);
    return scaled(b, rx_binary(b, "matmul", left, right), rx_onnx_float(call, "alpha", 1));
}

static rx_node *convert_gemm(rx_builder *b, onnx_call *call) {
    rx_node *left = call->opset < 29 ? rx_onnx_ranked(call, 0, 2, 2) : rx_onnx_input(call, 0);
    rx_node *right = rx_onnx_ranked(call, 1, 2, 2);
    rx_node *product = scaled_product(b, call, left, right), *addend = rx_onnx_optional(call, 2);
    double beta = rx_onnx_float(call, "beta", 1);
    ONNX_IGNORE(call, "broadcast"); /* before opset 7, it allowed what is now the rule */
    if (!addend || beta == 0)
        return product;
    rx_check_broadcast_to(b, addend, product->type->rank, product->type->shape);
    return rx_binary(b, "add", product, scaled(b, addend, beta));
}

/* Each parameter of the activation is an attribute, with `activation_` before its name. */
static rx_node *convert_fused_gemm(rx_builder *b, onnx_call *call) {
    const onnx_activation *activation = rx_onnx_named_activation(call);
    double parameters[2] = {activation->defaults[0], activation->defaults[1]};
    for (size_t i = 0; i < 2 && activation->parameters[i]; i++)
        parameters[i] = rx_onnx_float(
            call, rx_format(b->arena, "activation_%s", activation->parameters[i]), parameters[i]);
    /* Those that this activation does not have. */
    ONNX_IGNORE(call, "activation_alpha", "activation_beta", "activation_gamma");
    return rx_onnx_activate(b, activation, convert_gemm(b, call), parameters);
}

static rx_node *batch_transposed(rx_builder *b, onnx_call *call, size_t index, const char *name) {
    if (!rx_onnx_flag(call, name, false))
        return rx_onnx_input(call, index);
    rx_node *x = rx_onnx_ranked(call, index, 3, RX_MAX_RANK);
    return rx_move_axis(b, x, 0, x->type->rank - 2);
}

static rx_node *convert_fused_matmul(rx_builder *b, onnx_call *call) {
    rx_node *left = batch_transposed(b, call, 0, "transBatchA");
    return scaled_product(b, call, left, batch_transposed(b, call, 1, "transBatchB"));
}

static rx_node *convert_einsum(rx_builder *b, onnx_call *call) {
    rx_onnx_required(call, "equation");
    return rx_emit(b, "einsum", RX_ARGS(rx_build_tuple(b, rx_onnx_inputs(call))),
                   RX_WITH({"subscripts", RX_STRING(rx_onnx_string(call, "equation", ""))}));
}

typedef struct grouped_product {
    rx_node *rows, *weights; /* [rows, depth] and [groups, depth, columns] */
    rx_node *groups;         /* [rows, selections] */
} grouped_product;

/* Fills in the selections that name one group. */
static rx_node *multiply_group(rx_builder *b, void *argument, rx_nodes params) {
    const grouped_product *p = argument;
    rx_node *places = rx_unary(b, "nonzero", rx_binary(b, "equal", p->groups, params.items[0]));
    rx_node *rows = rx_onnx_take(b, p->rows, rx_onnx_select(b, places, 0, 0), 0);
    rx_node *products =
        rx_binary(b, "matmul", rows, rx_onnx_take(b, p->weights, params.items[0], 0));
    rx_node *filled = rx_emit(
        b, "scatter_nd", RX_ARGS(params.items[1], rx_transposed(b, places), products), RX_NO_ATTRS);
    return rx_onnx_go_on(b, RX_ARGS(filled));
}

static rx_node *convert_grouped_matmul(rx_builder *b, onnx_call *call) {
    grouped_product p = {rx_onnx_ranked(call, 0, 2, 2), rx_onnx_ranked(call, 1, 3, 3)};
    p.groups = rx_cast(b, rx_onnx_ranked(call, 2, 2, 2), RX_INT64);
    if (rx_onnx_flag(call, "transB", false))
        p.weights = rx_transposed(b, p.weights);
    const rx_dim *rows = rx_same_extent(b, p.rows, 0, p.groups, 0);
    rx_node *blank = rx_full(b, p.rows->type->dtype, 0, 3,
                             ONNX_DIMS(rows, p.groups->type->shape[1], p.weights->type->shape[2]));
    rx_node *y =
        rx_onnx_repeat(b, p.weights->type->shape[0], RX_ARGS(blank), multiply_group, &p).items[0];
    if (!rx_onnx_optional(call, 3))
        return y;
    return rx_binary(b, "add", y, rx_onnx_take(b, rx_onnx_ranked(call, 3, 2, 2), p.groups, 0));
}

/* One step of Gaussian elimination with partial pivoting. It carries matrices [batch, n, n] and the
 * products of the pivots so far [batch, 1, 1]. */
static rx_node *eliminate_column(rx_builder *b, void *argument, rx_nodes params) {
    (void)argument;
    rx_node *step = params.items[0], *matrix = params.items[1];
    const rx_type *type = matrix->type;
    rx_node *at_step = ONNX_RESHAPE(b, step, rx_int(b, 1));
    rx_node *rows = rx_onnx_positions(b, RX_INT64, type->shape[1], 1, 3);
    rx_node *column = rx_onnx_take(b, matrix, at_step, 2);
    rx_node *sizes =
        rx_formula(b, "where(rows < step, -1, abs(column))", RX_NAMED(column, rows, step));
    rx_node *best = rx_emit(b, "argmax", RX_ARGS(sizes),
                            RX_WITH({"axis", RX_INT(1)}, {"keepdims", RX_FLAG(true)}));
    rx_node *order = rx_formula(b, "where(rows == step, best, where(rows == best, step, rows))",
                                RX_NAMED(rows, step, best));
    matrix = rx_emit(b, "gather_elements", RX_ARGS(matrix, rx_broadcast(b, order, 3, type->shape)),
                     RX_WITH({"axis", RX_INT(1)}));
    column = rx_onnx_take(b, matrix, at_step, 2);
    rx_node *row = rx_onnx_take(b, matrix, at_step, 1), *pivot = rx_onnx_take(b, row, at_step, 2);
    /* Below a pivot of 0 the column is all zeros, so any divisor will do. */
    rx_node *reduced = rx_formula(b, "matrix - column / where(bool(pivot), pivot, 1) * row",
                                  RX_NAMED(matrix, column, pivot, row));
    rx_node *so_far = params.items[2];
    rx_node *product = rx_formula(b, "so_far * where(best == step, pivot, -pivot)",
                                  RX_NAMED(so_far, pivot, best, step));
    return rx_onnx_go_on(b, RX_ARGS(reduced, product));
}

static rx_node *convert_det(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    int batch_rank = x->type->rank - 2;
    const rx_dim *size = rx_same_extent(b, x, batch_rank, x, batch_rank + 1), *one = rx_int(b, 1);
    const rx_dim *batch = rx_onnx_volume(b, x, 0, batch_rank);
    rx_node *matrices = ONNX_RESHAPE(b, rx_cast(b, x, RX_FLOAT64), batch, size, size);
    rx_node *products = rx_full(b, RX_FLOAT64, 1, 3, ONNX_DIMS(batch, one, one));
    rx_nodes last = rx_onnx_repeat(b, size, RX_ARGS(matrices, products), eliminate_column, NULL);
    rx_node *determinants = rx_reshape(b, last.items[1], batch_rank, x->type->shape);
    return rx_cast(b, determinants, x->type->dtype);
}

static const onnx_converter converters[] = {
    {"Det", 1, 1, convert_det},
    {"Einsum", 1, ONNX_MANY, convert_einsum},
    {"Gemm", 2, 3, convert_gemm},
    {"GroupedMatMul", 3, 4, convert_grouped_matmul},
    {"MatMul", 2, 2, convert_matmul, NULL, ONNX_ANY_RANK},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"FusedGemm", 2, 3, convert_fused_gemm},
    {"FusedMatMul", 2, 2, convert_fused_matmul},
    {"TransposeMatMul", 2, 2, convert_fused_matmul},
    {0},
};

const onnx_family rx_onnx_matrices = {converters, microsoft_converters};
