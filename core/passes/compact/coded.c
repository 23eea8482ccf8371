#include "passes/compact/coded.h"

#include <math.h>
#include <string.h>

#include "kernels/cpu/counts.h"
#include "kernels/kernels.h"
#include "passes/toolkit/maps.h"
#include "runtime/primitives.h"

/* Blocks that do not divide the depth are looked for up to this size. */
#define LARGEST_RAGGED_BLOCK 1024

/* ---- The form ---- */

static bool runs(const rx_node *node, const rx_primitive *primitive) {
    return node->kind == RX_NODE_OP && node->op->primitive == primitive;
}

static bool is_transpose(const rx_node *node) {
    if (!runs(node, &rx_primitive_permute))
        return false;
    rx_permute_params params = {0};
    node->op->lower(node, &params);
    return params.axes[0] == 1;
}

rx_matrix_source rx_untransposed(rx_matrix_source source) {
    source.node = rx_resolve(source.node);
    while (source.node->type->rank == 2 && is_transpose(source.node))
        source = (rx_matrix_source){rx_resolve(source.node->args[0]), !source.is_transposed};
    return source;
}

static bool is_packable(rx_dtype dtype) {
    return rx_dtype_is(dtype, RX_INTEGERS) || rx_dtype_is_half(dtype) || dtype == RX_FLOAT32;
}

const rx_node *rx_before_widening(const rx_node *node) {
    for (rx_node *operands[3];; node = node->args[0]) {
        node = rx_resolve(node);
        bool widens = node->type->dtype == RX_FLOAT32 &&
                      rx_single_step(node, operands) == RX_SCALAR_CAST &&
                      is_packable(operands[0]->type->dtype);
        if (!widens && !runs(node, &rx_primitive_reshape))
            return node;
    }
}

/* The second operand of one step of the arithmetic, which is broadcast to the type of that step. */
typedef struct parameter {
    const rx_node *node; /* NULL where the step is left out */
    const rx_type *step;
} parameter;

enum { SCALES, ZEROS, OFFSETS, PARAMETER_COUNT };

typedef struct coded_form {
    const rx_node *codes;
    parameter parameters[PARAMETER_COUNT];
    bool subtracts_offsets;
    double limit;
} coded_form;

/* Moves `node` on to the first operand, if it is such a step in float32 and does not repeat that.
 */
static parameter take_step(const rx_node **node, rx_scalar_op op) {
    const rx_node *step = *node;
    rx_node *operands[3];
    if (step->type->dtype != RX_FLOAT32 || rx_single_step(step, operands) != op)
        return (parameter){0};
    int64_t count = rx_static_count(step->type);
    bool swaps = op != RX_SCALAR_SUBTRACT && rx_static_count(operands[0]->type) != count;
    if (rx_static_count(operands[swaps]->type) != count)
        return (parameter){0};
    *node = rx_before_widening(operands[swaps]);
    return (parameter){operands[!swaps], step->type};
}

/* How far from 0 a clamp lets values go on the side of `sign`; NaN where that is unknown. */
static double take_bound(const rx_node **node, rx_scalar_op op, double sign) {
    const rx_node *bound = take_step(node, op).node;
    if (!bound)
        return INFINITY;
    bound = rx_resolve(bound);
    bool is_number = bound->kind == RX_NODE_CONST && rx_tensor_count(bound->tensor) == 1;
    return is_number ? sign * rx_load_double(RX_FLOAT32, bound->tensor->data) : NAN;
}

static bool match_form(const rx_node *node, coded_form *form) {
    *form = (coded_form){rx_before_widening(node)};
    /* Dequantizing to float16 clamps. */
    double below = take_bound(&form->codes, RX_SCALAR_MAXIMUM, -1);
    double above = take_bound(&form->codes, RX_SCALAR_MINIMUM, 1);
    form->limit = fmin(below, above);
    form->parameters[OFFSETS] = take_step(&form->codes, RX_SCALAR_SUBTRACT);
    form->subtracts_offsets = form->parameters[OFFSETS].node != NULL;
    if (!form->subtracts_offsets)
        form->parameters[OFFSETS] = take_step(&form->codes, RX_SCALAR_ADD);
    form->parameters[SCALES] = take_step(&form->codes, RX_SCALAR_MULTIPLY);
    form->parameters[ZEROS] = take_step(&form->codes, RX_SCALAR_SUBTRACT);
    return !isnan(below) && !isnan(above) && form->parameters[SCALES].node &&
           rx_dtype_is(form->codes->type->dtype, RX_INTEGERS);
}

bool rx_is_coded(rx_matrix_source source) {
    coded_form form;
    return match_form(source.node, &form);
}

/* ---- Its tensors ---- */

static rx_tensor as_matrix(rx_cpu *cpu, const rx_tensor *x, int64_t rows, int64_t columns) {
    const int64_t shape[] = {rows, columns};
    rx_tensor matrix;
    if (!rx_tensor_reshape(x, 2, shape, &matrix)) {
        rx_tensor dense = rx_row_major(cpu, x, x->dtype);
        rx_tensor_reshape(&dense, 2, shape, &matrix);
    }
    return matrix;
}

rx_tensor rx_as_source_matrix(rx_constants *constants, rx_matrix_source source,
                              const rx_node *node) {
    const rx_dim *const *shape = source.node->type->shape;
    rx_tensor elements = rx_compute_constant(constants, node);
    int64_t rows = shape[0]->value, width = rx_static_count(source.node->type) / rows;
    rx_tensor matrix = as_matrix(constants->cpu, &elements, rows, width);
    if (width > shape[1]->value) {
        int64_t taps = width / shape[1]->value, step = matrix.strides[1];
        rx_tensor filters = {matrix.dtype,
                             3,
                             matrix.data,
                             {rows, taps, shape[1]->value},
                             {matrix.strides[0], step, taps * step}};
        matrix = as_matrix(constants->cpu, &filters, rows, width);
    }
    return source.is_transposed ? rx_tensor_permute(&matrix, (const int[]){1, 0}) : matrix;
}

/* Moves the leading axes that make up `depth` to the end. False if no axes do. */
static bool move_depth_last(rx_tensor *x, int64_t depth) {
    int split = 0, axes[RX_MAX_RANK];
    int64_t count = 1;
    while (count < depth)
        count *= x->shape[split++];
    for (int axis = 0; axis < x->rank; axis++)
        axes[axis] = (axis + split) % x->rank;
    *x = rx_tensor_permute(x, axes);
    return count == depth;
}

/* Drops the last axes along which `x` only repeats, and returns how often it did. */
static int64_t drop_repeats(rx_tensor *x) {
    int64_t repeats = 1;
    while (x->rank > 0 && (x->strides[x->rank - 1] == 0 || x->shape[x->rank - 1] == 1))
        repeats *= x->shape[--x->rank];
    return repeats;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

static rx_tensor broadcast_parameter(rx_constants *constants, parameter of) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < of.step->rank; axis++)
        shape[axis] = of.step->shape[axis]->value;
    rx_tensor values = rx_compute_constant(constants, of.node);
    return rx_tensor_broadcast(&values, of.step->rank, shape);
}

static bool repeats_in_blocks(const rx_tensor *matrix, int64_t block) {
    const char *data = matrix->data;
    int64_t size = sizeof(float), step = matrix->strides[1] * size;
    for (int64_t row = 0; data && step && row < matrix->shape[0]; row++) {
        const char *first = data + row * matrix->strides[0] * size;
        for (int64_t k = 1; k < matrix->shape[1]; k++)
            if ((k & (block - 1)) &&
                memcmp(first + k * step, first + (k - 1) * step, sizeof(float)) != 0)
                return false;
    }
    return true;
}

/* Where the last block is short, each code was given parameters of its own. */
static int64_t find_ragged_blocks(rx_tensor *const *parts) {
    int64_t block = LARGEST_RAGGED_BLOCK;
    for (int i = 0; i < PARAMETER_COUNT; i++)
        while (block > 1 && !repeats_in_blocks(parts[i], block))
            block /= 2;
    for (int i = 0; i < PARAMETER_COUNT; i++)
        if (parts[i]->data)
            *parts[i] =
                rx_tensor_slice(parts[i], 1, 0, rx_pieces(parts[i]->shape[1], block), block);
    return block;
}

static rx_tensor negated(rx_cpu *cpu, const rx_tensor *x) {
    rx_tensor aligned = rx_row_major(cpu, x, RX_FLOAT32);
    rx_tensor result = rx_scratch_tensor(cpu, RX_FLOAT32, x->rank, x->shape);
    rx_scalar_step step = {.op = RX_SCALAR_NEGATIVE};
    rx_kernel_map(cpu, &(rx_expression){1, 1, &step}, &aligned, &result);
    return result;
}

bool rx_read_coded(rx_constants *constants, rx_matrix_source source, rx_coded_matrix *out) {
    coded_form form;
    if (!match_form(source.node, &form))
        return false;
    int64_t columns = source.node->type->shape[source.is_transposed]->value;
    int64_t depth = rx_static_count(source.node->type) / columns;
    *out = (rx_coded_matrix){
        .block = depth, .limit = form.limit, .stays_loose = source.node->type->rank > 2};
    rx_tensor *const parts[PARAMETER_COUNT] = {&out->scales, &out->zeros, &out->offsets};
    int64_t repeats[PARAMETER_COUNT] = {0};
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        if (!form.parameters[i].node)
            continue;
        *parts[i] = broadcast_parameter(constants, form.parameters[i]);
        if (source.is_transposed && !move_depth_last(parts[i], depth))
            return false;
        repeats[i] = drop_repeats(parts[i]);
        out->block = common_divisor(out->block, repeats[i]);
    }
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        rx_tensor *part = parts[i];
        if (repeats[i] > out->block) {
            part->shape[part->rank] = repeats[i] / out->block;
            part->strides[part->rank++] = 0;
        }
        if (part->data)
            *part = as_matrix(constants->cpu, part, columns, depth / out->block);
    }
    if (out->block == 1)
        out->block = find_ragged_blocks(parts);
    bool has_window = depth > source.node->type->shape[!source.is_transposed]->value;
    if (out->block < (has_window ? depth : rx_lesser(depth, RX_LEAST_BLOCK)))
        return false;
    if (form.subtracts_offsets)
        out->offsets = negated(constants->cpu, &out->offsets);
    out->codes = rx_as_source_matrix(constants, source, form.codes);
    return true;
}
