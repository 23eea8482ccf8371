/* The gradients of operators that only move elements. */
#include "ops/family.h"
#include "ops/formula.h"

rx_node *rx_unbroadcast(rx_builder *b, rx_node *gradient, const rx_type *type) {
    bool same = gradient->type->rank == type->rank;
    for (int axis = 0; same && axis < type->rank; axis++)
        same = gradient->type->shape[axis] == type->shape[axis];
    if (same)
        return gradient;
    return rx_binary(b, "collapse_sum_to", gradient, rx_build_shape(b, type->rank, type->shape));
}

rx_node *rx_filled(rx_builder *b, const rx_type *type, double value) {
    return rx_full(b, type->dtype, value, type->rank, type->shape);
}

rx_node *rx_reversed(rx_builder *b, rx_node *x, int axis) {
    const rx_dim *extent = x->type->shape[axis];
    return rx_slice(b, x, axis, rx_dim_add_int(extent, -1), extent, -1);
}

rx_node *rx_transposed(rx_builder *b, rx_node *x) {
    return rx_move_axis(b, x, x->type->rank - 1, x->type->rank - 2);
}

void rx_identity_gradient(rx_builder *b, rx_pullback *back) {
    (void)b;
    back->out[0] = back->gradient;
}

void rx_device_gradient(rx_builder *b, rx_pullback *back) {
    const char *source = back->call->args[0]->type->vdevice;
    back->out[0] = source ? rx_emit(b, "to_vdevice", RX_ARGS(back->gradient),
                                    RX_WITH({"dst_vdevice", RX_STRING(source)}))
                          : back->gradient;
}

void rx_permute_gradient(rx_builder *b, rx_pullback *back) {
    const rx_attr *axes = rx_attr_of(back->call, "axes");
    int rank = back->call->type->rank, inverse[RX_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        inverse[axes->kind == RX_ATTR_NULL ? rank - 1 - i : (axes->ints[i] + rank) % rank] = i;
    back->out[0] = rx_permute(b, back->gradient, inverse);
}

void rx_broadcast_gradient(rx_builder *b, rx_pullback *back) {
    back->out[0] = rx_unbroadcast(b, back->gradient, back->call->args[0]->type);
}

static rx_node *scatter(rx_builder *b, const char *reduction, rx_node *x, rx_node *indices,
                        rx_node *updates, int axis) {
    return rx_emit(b, "scatter_elements", RX_ARGS(x, indices, updates),
                   RX_WITH({"axis", RX_INT(axis)}, {"reduction", RX_STRING(reduction)}));
}

static rx_node *untake(rx_builder *b, rx_node *gradient, const rx_type *x, rx_node *indices,
                       int axis, const char *mode) {
    return rx_emit(b, "grad.take_backward", RX_ARGS(gradient, rx_filled(b, x, 0), indices),
                   RX_WITH({"axis", RX_INT(axis)}, {"mode", RX_STRING(mode)}));
}

static rx_node *between_zeros(rx_builder *b, rx_node *middle, const rx_type *whole, int axis,
                              const rx_dim *start) {
    const rx_dim *room = rx_dim_sub(whole->shape[axis], middle->type->shape[axis]);
    rx_type *side = rx_type_copy(b->arena, middle->type);
    /* An empty slice may start anywhere. */
    side->shape[axis] = rx_dim_min(rx_dim_max(start, rx_int(b, 0)), room);
    rx_node *before = rx_filled(b, side, 0);
    side->shape[axis] = rx_dim_sub(room, side->shape[axis]);
    return rx_concat(b, RX_ARGS(before, middle, rx_filled(b, side, 0)), axis);
}

void rx_slice_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type;
    int axis = rx_checked_axis(call, "axis", x->rank);
    const rx_dim *start = rx_prim_arg(b, call, 1, 0), *step = rx_prim_arg(b, call, 3, 1);
    const rx_dim *count = call->type->shape[axis];
    if (rx_dim_is(step, 1)) {
        back->out[0] = between_zeros(b, back->gradient, x, axis, start);
    } else if (rx_dim_is(step, -1)) {
        back->out[0] = between_zeros(b, rx_reversed(b, back->gradient, axis), x, axis,
                                     rx_dim_add_int(rx_dim_sub(start, count), 1));
    } else {
        rx_node *places = rx_slice_by(b, rx_iota(b, x->shape[axis]), 0, start, count, step);
        back->out[0] = untake(b, back->gradient, x, places, axis, "clip");
    }
}

void rx_concat_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *parts = back->call->args[0]->type;
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    rx_node **slices = RX_NEW_ARRAY(b->arena, rx_node *, parts->field_count);
    const rx_dim *start = rx_int(b, 0);
    for (size_t i = 0; i < parts->field_count; i++) {
        slices[i] = rx_slice(b, back->gradient, axis, start, parts->fields[i]->shape[axis], 1);
        start = rx_dim_add(start, parts->fields[i]->shape[axis]);
    }
    back->out[0] = rx_build_tuple(b, (rx_nodes){slices, parts->field_count});
}

void rx_take_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type;
    back->out[0] = untake(b, back->gradient, x, call->args[1],
                          rx_checked_axis(call, "axis", x->rank), rx_attr_string(call, "mode"));
}

void rx_gather_elements_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *x = back->call->args[0]->type;
    back->out[0] = scatter(b, "add", rx_filled(b, x, 0), back->call->args[1], back->gradient,
                           rx_checked_axis(back->call, "axis", x->rank));
}

/* The same gather, of the numbers of the slices, says where each one came from. */
void rx_gather_nd_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type, *indices = call->args[1]->type;
    int used = (int)(rx_attr_int(call, "batch_dims") + indices->shape[indices->rank - 1]->value);
    const rx_dim *rows[] = {rx_dim_product(b->dims, x->shape, (size_t)used),
                            rx_dim_product(b->dims, x->shape + used, (size_t)(x->rank - used))};
    rx_node *numbers = rx_reshape(b, rx_iota(b, rows[0]), used, x->shape);
    numbers = rx_emit(b, "gather_nd", RX_ARGS(numbers, call->args[1]), rx_attrs_of(b->arena, call));
    numbers = rx_unary(b, "flatten", numbers);
    rx_node *gradient =
        rx_reshape(b, back->gradient, 2, (const rx_dim *[]){numbers->type->shape[0], rows[1]});
    back->out[0] =
        untake(b, gradient, rx_tensor_type(b->arena, x->dtype, 2, rows), numbers, 0, "clip");
}

/* ---- Scatters, in which updates may meet at one element ---- */

enum { DATA, INDICES, UPDATES };

typedef struct scattering {
    rx_builder *b;
    rx_node *data, *indices, *updates;
    int axis;
} scattering;

static rx_node *at_updates(const scattering *s, rx_node *x) {
    return rx_emit(s->b, "gather_elements", RX_ARGS(x, s->indices),
                   RX_WITH({"axis", RX_INT(s->axis)}));
}

static rx_node *combined(const scattering *s, const char *reduction, rx_node *x, rx_node *updates) {
    const rx_type *type = s->indices->type;
    return scatter(s->b, reduction, x, s->indices,
                   rx_broadcast(s->b, updates, type->rank, type->shape), s->axis);
}

/* For each update, the `rank` of the last one that goes to its element, less its own. */
static rx_node *followers(const scattering *s, rx_node *rank) {
    const rx_type *data = s->data->type;
    rx_node *last =
        combined(s, "update", rx_full(s->b, RX_INT64, 0, data->rank, data->shape), rank);
    return rx_binary(s->b, "subtract", at_updates(s, last), rank);
}

static void replaced_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    const rx_type *type = s->indices->type;
    rx_node *order = rx_along_axis(b, rx_iota(b, type->shape[s->axis]), s->axis, type->rank);
    rx_node *overwritten = rx_cast(b, followers(s, order), RX_BOOL);
    back->out[DATA] = combined(s, "update", back->gradient, rx_scalar(b, s->data->type->dtype, 0));
    back->out[UPDATES] =
        rx_formula(b, "where(x1, 0, x0)", RX_ARGS(at_updates(s, back->gradient), overwritten));
}

/* Each update halves what the element has taken in before it. */
static void averaged_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    rx_dtype dtype = s->data->type->dtype;
    rx_node *rank = rx_cast(b, s->indices, RX_INT64);
    rank =
        rx_binary(b, "floor_mod", rank, rx_dim_tensor(b, RX_INT64, s->data->type->shape[s->axis]));
    for (int twice = 0; twice < 2; twice++)
        rank = rx_emit(b, "argsort", RX_ARGS(rank),
                       RX_WITH({"axis", RX_INT(s->axis)}, {"dtype", RX_DTYPE(RX_INT64)}));
    rx_node *later = rx_cast(b, followers(s, rank), dtype);
    back->out[DATA] = combined(s, "mul", back->gradient, rx_scalar(b, dtype, 0.5));
    back->out[UPDATES] = rx_formula(b, "multiply(x0, power(0.5, add(x1, 1)))",
                                    RX_ARGS(at_updates(s, back->gradient), later));
}

/* Each factor gets the product of the others, which is found without dividing by 0. */
static void multiplied_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    rx_node *factors[] = {s->data, s->updates}, *is_zero[2];
    for (int i = 0; i < 2; i++) {
        is_zero[i] = rx_formula(b, "int64(equal(x0, 0))", RX_ARGS(factors[i]));
        factors[i] = rx_formula(b, "where(equal(x0, 0), 1, x0)", RX_ARGS(factors[i]));
    }
    rx_node *zeros = combined(s, "add", is_zero[0], is_zero[1]);
    rx_node *product =
        rx_binary(b, "multiply", back->gradient, combined(s, "mul", factors[0], factors[1]));
    const char *share = "where(equal(x2, x3), divide(x0, x1), 0)";
    back->out[DATA] = rx_formula(b, share, RX_ARGS(product, factors[0], zeros, is_zero[0]));
    product = at_updates(s, product);
    back->out[UPDATES] =
        rx_formula(b, share, RX_ARGS(product, factors[1], at_updates(s, zeros), is_zero[1]));
}

/* Those that tie for the extreme share alike. */
static void extreme_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    const char *attains = "where(bitwise_or(equal(x0, x1), isnan(x0)), 1, 0)";
    rx_node *of_data = rx_formula(b, attains, RX_ARGS(s->data, back->call));
    rx_node *of_updates = rx_formula(b, attains, RX_ARGS(s->updates, at_updates(s, back->call)));
    rx_node *share =
        rx_binary(b, "divide", back->gradient, combined(s, "add", of_data, of_updates));
    back->out[DATA] = rx_binary(b, "multiply", share, of_data);
    back->out[UPDATES] = rx_binary(b, "multiply", at_updates(s, share), of_updates);
}

void rx_scatter_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *indices = call->args[INDICES]->type;
    scattering s = {b, call->args[DATA], call->args[INDICES],
                    rx_reshape(b, call->args[UPDATES], indices->rank, indices->shape),
                    rx_checked_axis(call, "axis", indices->rank)};
    if (rx_attr_is(call, "reduction", "add")) {
        back->out[DATA] = back->gradient;
        back->out[UPDATES] = at_updates(&s, back->gradient);
    } else if (rx_attr_is(call, "reduction", "update")) {
        replaced_gradient(&s, back);
    } else if (rx_attr_is(call, "reduction", "mean")) {
        averaged_gradient(&s, back);
    } else if (rx_attr_is(call, "reduction", "mul")) {
        multiplied_gradient(&s, back);
    } else {
        extreme_gradient(&s, back);
    }
}
