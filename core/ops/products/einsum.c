/* Einstein summation, as batched matrix products of two operands at a time. */
#include <string.h>

#include "ops/toolkit/family.h"

/* A label is a letter's character code. The axes of an ellipsis, counted from its end, are the
 * labels below RX_MAX_RANK. */
#define LABEL_COUNT 128
#define ELLIPSIS '.'
/* The search for the next pair looks at this many operands, which keeps it linear. */
#define MOST_CANDIDATES 12
/* What a symbolic extent counts as when costs are compared. */
#define TYPICAL_EXTENT 64

typedef struct term {
    int rank;
    int labels[LABEL_COUNT];
    rx_node *node;
} term;

typedef struct equation {
    term *inputs, output;
    size_t count;
    bool has_ranks; /* otherwise an ellipsis is left as it is written */
    rx_extent_so_far extents[LABEL_COUNT];
} equation;

static _Noreturn void fail_subscripts(rx_builder *b, const char *problem) {
    rx_fail(b, rx_at_attr(b, "subscripts"), RX_CODE_INVALID_ATTRIBUTE, "the subscripts \"%s\" %s",
            rx_attr_string(b->call, "subscripts"), problem);
}

static int axis_labelled(const term *in, int label) {
    for (int axis = 0; axis < in->rank; axis++)
        if (in->labels[axis] == label)
            return axis;
    return -1;
}

static bool has_label(const term *in, int label) {
    return axis_labelled(in, label) >= 0;
}

/* Reads up to a comma, an arrow or the end. */
static const char *read_term(rx_builder *b, const char *at, term *out) {
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        if (*at == ' ')
            continue;
        bool is_letter = (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z');
        if (!is_letter && (strncmp(at, "...", 3) != 0 || has_label(out, ELLIPSIS)))
            fail_subscripts(b, "may hold only letters and one \"...\" for each tensor");
        if (out->rank > RX_MAX_RANK)
            fail_subscripts(b, rx_format(b->arena, "pass the limit of %d axes", RX_MAX_RANK));
        out->labels[out->rank++] = (unsigned char)*at;
        at += is_letter ? 0 : 2;
    }
    return at;
}

static void expand_ellipsis(term *in, int width) {
    int at = axis_labelled(in, ELLIPSIS);
    if (at < 0)
        return;
    memmove(in->labels + at + width, in->labels + at + 1,
            (size_t)(in->rank - at - 1) * sizeof(int));
    for (int i = 0; i < width; i++)
        in->labels[at + i] = width - 1 - i;
    in->rank += width - 1;
}

/* Returns the number of axes that its ellipsis stands for. */
static int fit_operand(rx_builder *b, equation *sum, size_t index) {
    term *in = &sum->inputs[index];
    const rx_type *type = in->node->type;
    bool is_open = has_label(in, ELLIPSIS);
    if (!rx_has_rank(type)) {
        sum->has_ranks &= !is_open;
        return 0;
    }
    int letters = in->rank - is_open, width = type->rank - letters;
    if (width < 0 || (width > 0 && !is_open))
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_RANK_MISMATCH,
                "the subscripts name %d axes of operand %zu, %s, which has %d", letters, index,
                rx_describe(b, in->node), type->rank);
    expand_ellipsis(in, width);
    for (int axis = 0; axis < in->rank; axis++) {
        int first = axis_labelled(in, in->labels[axis]);
        if (first < axis)
            rx_same_extent(b, in->node, first, in->node, axis);
        else
            rx_broadcast_extent(b, &sum->extents[in->labels[axis]], in->node, axis);
    }
    return width;
}

/* Without an arrow: the ellipsis, then the letters that appear once, in alphabetical order. */
static void read_output(rx_builder *b, const char *at, equation *sum) {
    size_t uses[LABEL_COUNT] = {0};
    for (size_t i = 0; i < sum->count; i++)
        for (int axis = 0; axis < sum->inputs[i].rank; axis++)
            uses[sum->inputs[i].labels[axis]]++;
    term *out = &sum->output;
    if (!*at) {
        for (int label = ELLIPSIS; label < LABEL_COUNT; label++)
            if (label == ELLIPSIS ? uses[label] > 0 : uses[label] == 1)
                out->labels[out->rank++] = label;
    } else if (*read_term(b, at + 2, out)) {
        fail_subscripts(b, "may have only one result");
    }
    for (int axis = 0; axis < out->rank; axis++) {
        int label = out->labels[axis];
        if (label != ELLIPSIS && !uses[label])
            fail_subscripts(b, rx_format(b->arena, "have `%c` in the result alone", label));
        if (axis_labelled(out, label) < axis)
            fail_subscripts(b, rx_format(b->arena, "have `%c` twice in the result", label));
    }
}

/* The terms as they are written, with no regard to the shapes. */
static equation *read_subscripts(rx_builder *b, const rx_node *call) {
    equation *sum = RX_NEW(b->arena, equation);
    sum->count = call->args[0]->type->field_count;
    sum->inputs = RX_NEW_ARRAY(b->arena, term, sum->count);
    sum->has_ranks = true;
    const char *at = rx_attr_string(call, "subscripts");
    for (size_t i = 0; i < sum->count; i++) {
        at = read_term(b, at + (i > 0), &sum->inputs[i]);
        sum->inputs[i].node = rx_field_node(b, call->args[0], i);
        if ((*at == ',') != (i + 1 < sum->count))
            fail_subscripts(
                b,
                rx_format(b->arena, "must have one term for each of the %zu operands", sum->count));
    }
    read_output(b, at, sum);
    return sum;
}

static equation *read_equation(rx_builder *b, const rx_node *call) {
    equation *sum = read_subscripts(b, call);
    int widest = 0;
    for (size_t i = 0; i < sum->count; i++) {
        int width = fit_operand(b, sum, i);
        widest = width > widest ? width : widest;
    }
    if (sum->has_ranks)
        expand_ellipsis(&sum->output, widest);
    return sum;
}

static const rx_dim *const *shape_of(rx_builder *b, const equation *sum, const term *of) {
    const rx_dim **shape = rx_shape_type(b->arena, of->rank, NULL)->shape;
    for (int axis = 0; axis < of->rank; axis++)
        shape[axis] = sum->extents[of->labels[axis]].extent;
    return shape;
}

static const rx_type *infer_einsum(rx_builder *b, const rx_node *call) {
    const equation *sum = read_equation(b, call);
    if (has_label(&sum->output, ELLIPSIS))
        return rx_tensor_type(b->arena, rx_shared_dtype(call), RX_UNKNOWN_RANK, NULL);
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), sum->output.rank,
                                     shape_of(b, sum, &sum->output));
    /* An operand of unknown shape may still broadcast an extent of 1. */
    for (size_t i = 0; i < sum->count; i++) {
        const term *in = &sum->inputs[i];
        for (int axis = 0; !rx_has_rank(in->node->type) && axis < result->rank; axis++)
            if (has_label(in, sum->output.labels[axis]) && result->shape[axis] &&
                !rx_cond_is_false(rx_cond_eq_int(result->shape[axis], 1)))
                result->shape[axis] = NULL;
    }
    return result;
}

/* ---- Legalization ---- */

static void remove_axis(term *from, int axis) {
    from->rank--;
    memmove(from->labels + axis, from->labels + axis + 1,
            (size_t)(from->rank - axis) * sizeof(int));
}

/* Once two axes are merged, their diagonal is a strided slice. It becomes the last axis. */
static void take_diagonal(rx_builder *b, term *in, int first, int second) {
    int last = in->rank - 1, label = in->labels[first];
    rx_node *x = rx_move_axis(b, rx_move_axis(b, in->node, second, last), first, last);
    rx_type *merged = rx_type_copy(b->arena, x->type);
    const rx_dim *extent = merged->shape[last];
    merged->shape[last - 1] = rx_dim_mul(merged->shape[last - 1], extent);
    x = rx_reshape(b, x, last, merged->shape);
    in->node = rx_slice_by(b, x, last - 1, rx_int(b, 0), extent, rx_dim_add_int(extent, 1));
    remove_axis(in, second);
    remove_axis(in, first);
    in->labels[in->rank++] = label;
}

static void take_diagonals(rx_builder *b, term *in) {
    for (int axis = 0; axis < in->rank; axis++) {
        int first = axis_labelled(in, in->labels[axis]);
        if (first < axis) {
            take_diagonal(b, in, first, axis);
            axis = 0;
        }
    }
}

/* `uses` counts the terms that have each label, the output included. */
static void count_uses(const term *in, int change, int *uses) {
    for (int axis = 0; axis < in->rank; axis++)
        uses[in->labels[axis]] += change;
}

static void sum_own_labels(rx_builder *b, term *in, const int *uses) {
    rx_axis_set summed = 0;
    for (int axis = in->rank - 1; axis >= 0; axis--) {
        if (uses[in->labels[axis]] == 1) {
            summed |= (rx_axis_set)1 << axis;
            remove_axis(in, axis);
        }
    }
    if (summed)
        in->node = rx_reduce(b, "sum", in->node, summed, false);
}

typedef enum role { BATCH, ROW, COLUMN, CONTRACTED } role;

static role role_of(const term *left, const term *right, int label, const int *uses) {
    if (!has_label(left, label) || !has_label(right, label))
        return has_label(left, label) ? ROW : COLUMN;
    return uses[label] > 2 ? BATCH : CONTRACTED;
}

/* The labels of a pair, in one term for each role. */
static void split_by_role(const term *left, const term *right, const int *uses, term *out_groups) {
    for (int axis = 0; axis < left->rank + right->rank; axis++) {
        int label = axis < left->rank ? left->labels[axis] : right->labels[axis - left->rank];
        term *group = &out_groups[role_of(left, right, label, uses)];
        if (!has_label(group, label))
            group->labels[group->rank++] = label;
    }
}

static term joined(const term *groups, const role roles[3]) {
    term all = {0};
    for (int i = 0; i < 3; i++)
        for (int axis = 0; axis < groups[roles[i]].rank; axis++)
            all.labels[all.rank++] = groups[roles[i]].labels[axis];
    return all;
}

static rx_node *in_order(rx_builder *b, const term *in, const term *order) {
    int axes[RX_MAX_RANK] = {0};
    for (int axis = 0; axis < order->rank; axis++)
        axes[axis] = axis_labelled(in, order->labels[axis]);
    return rx_permute(b, in->node, axes);
}

/* A batch of matrices: the labels of each role become one axis. */
static rx_node *as_matrices(rx_builder *b, const equation *sum, const term *in, const term *groups,
                            const role roles[3]) {
    const rx_dim *shape[3];
    for (int i = 0; i < 3; i++) {
        const term *group = &groups[roles[i]];
        shape[i] = rx_dim_product(b->dims, shape_of(b, sum, group), (size_t)group->rank);
    }
    term order = joined(groups, roles);
    int is_lone = groups[BATCH].rank == 0;
    return rx_reshape(b, in_order(b, in, &order), 3 - is_lone, shape + is_lone);
}

static term contract(rx_builder *b, const equation *sum, const term *left, const term *right,
                     int *uses) {
    term groups[4] = {0};
    split_by_role(left, right, uses, groups);
    rx_node *x = as_matrices(b, sum, left, groups, (const role[]){BATCH, ROW, CONTRACTED});
    rx_node *y = as_matrices(b, sum, right, groups, (const role[]){BATCH, CONTRACTED, COLUMN});
    rx_node *product = rx_binary(b, groups[CONTRACTED].rank ? "matmul" : "multiply", x, y);
    term result = joined(groups, (const role[]){BATCH, ROW, COLUMN});
    result.node = rx_reshape(b, product, result.rank, shape_of(b, sum, &result));
    count_uses(left, -1, uses);
    count_uses(right, -1, uses);
    count_uses(&result, 1, uses);
    return result;
}

/* The multiplications that contracting the pair takes. Between equals, more contraction wins. */
static double cost_of(const equation *sum, const term *left, const term *right, const int *uses) {
    term groups[4] = {0};
    split_by_role(left, right, uses, groups);
    double sizes[4] = {1, 1, 1, 1};
    for (int i = 0; i < 4; i++) {
        for (int axis = 0; axis < groups[i].rank; axis++) {
            const rx_dim *extent = sum->extents[groups[i].labels[axis]].extent;
            sizes[i] *= rx_dim_is_int(extent) ? (double)extent->value : TYPICAL_EXTENT;
        }
    }
    return sizes[BATCH] * sizes[ROW] * sizes[COLUMN] * (sizes[CONTRACTED] + 1);
}

static void contract_cheapest_pair(rx_builder *b, equation *sum, int *uses) {
    size_t first = sum->count > MOST_CANDIDATES ? sum->count - MOST_CANDIDATES : 0;
    term *terms = sum->inputs, *left = &terms[first], *right = left + 1;
    double least = cost_of(sum, left, right, uses);
    for (size_t i = first; i < sum->count; i++) {
        for (size_t k = i + 1; k < sum->count; k++) {
            double cost = cost_of(sum, &terms[i], &terms[k], uses);
            if (cost < least) {
                least = cost;
                left = &terms[i];
                right = &terms[k];
            }
        }
    }
    *left = contract(b, sum, left, right, uses);
    *right = terms[--sum->count];
}

static rx_node *legalize_einsum(rx_builder *b, const rx_node *call) {
    equation *sum = read_equation(b, call);
    rx_nodes operands = rx_fields(b, call->args[0]);
    int uses[LABEL_COUNT] = {0};
    count_uses(&sum->output, 1, uses);
    for (size_t i = 0; i < sum->count; i++) {
        term *in = &sum->inputs[i];
        in->node = rx_cast(b, operands.items[i], rx_dtype_computed(call->type->dtype));
        take_diagonals(b, in);
        in->node = rx_broadcast(b, in->node, in->rank, shape_of(b, sum, in));
        count_uses(in, 1, uses);
    }
    for (size_t i = 0; i < sum->count; i++)
        sum_own_labels(b, &sum->inputs[i], uses);
    while (sum->count > 1)
        contract_cheapest_pair(b, sum, uses);
    return rx_cast(b, in_order(b, sum->inputs, &sum->output), call->type->dtype);
}

/* ---- Cost ---- */

/* As if the operands were contracted in the order that they are written. */
static const rx_dim *cost_of_einsum(const rx_dim *results, const rx_node *call) {
    equation *sum = read_subscripts(&(rx_builder){.arena = results->table->arena}, call);
    int uses[LABEL_COUNT] = {0};
    expand_ellipsis(&sum->output, RX_MAX_RANK);
    count_uses(&sum->output, 1, uses);
    for (size_t i = 0; i < sum->count; i++) {
        term *in = &sum->inputs[i];
        expand_ellipsis(in, in->node->type->rank - (in->rank - 1));
        count_uses(in, 1, uses);
    }
    const rx_dim *extents[LABEL_COUNT] = {0}; /* of the labels that the product so far has */
    const rx_dim *cost = rx_type_count(results->table, sum->inputs[0].node->type);
    for (size_t i = 0; i < sum->count; i++) {
        const term *in = &sum->inputs[i];
        for (int axis = 0; axis < in->rank; axis++)
            if (!extents[in->labels[axis]] || rx_dim_is(extents[in->labels[axis]], 1))
                extents[in->labels[axis]] = in->node->type->shape[axis];
        count_uses(in, -1, uses);
        const rx_dim *step = rx_dim_int(results->table, 2);
        for (int label = 0; label < LABEL_COUNT; label++) {
            step = extents[label] ? rx_dim_mul(step, extents[label]) : step;
            extents[label] = uses[label] > 0 ? extents[label] : NULL;
        }
        if (i > 0)
            cost = i == 1 ? step : rx_dim_add(cost, step);
    }
    return cost;
}

const rx_op rx_einsum_ops[] = {
    {.name = "einsum",
     .doc = "Einstein summation as in NumPy, with ellipses, diagonals and any number of operands.",
     .params = RX_PARAMS({"operands", RX_TAKES_TENSORS, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"subscripts", RX_ATTR_STRING, RX_REQUIRED}),
     .infer = infer_einsum,
     .legalize = legalize_einsum,
     .cost = cost_of_einsum},
    {0},
};
