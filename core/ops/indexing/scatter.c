/* The primitive that writes elements at the positions that a tensor holds. */
#include "kernels/indexing/indexing.h"
#include "ops/toolkit/family.h"

static const rx_type *infer_scatter_elements(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *indices = call->args[1], *updates = call->args[2];
    int rank = rx_has_rank(x->type) ? x->type->rank : indices->type->rank;
    if (rank == RX_UNKNOWN_RANK)
        return rx_infer_like_first(b, call);
    int axis = rx_axis_attr(b, call, "axis", rank);
    rx_check_rank(b, call, 1, rank);
    rx_check_rank(b, call, 2, rank);
    for (int i = 0; i < indices->type->rank; i++) {
        if (rx_has_rank(updates->type))
            rx_same_extent(b, updates, i, indices, i);
        if (rx_has_rank(x->type) && i == axis)
            rx_check_indices(b, indices, -1, x, axis);
        else if (rx_has_rank(x->type))
            RX_REQUIRE(b, rx_cond_le(indices->type->shape[i], x->type->shape[i]),
                       RX_CODE_SHAPE_MISMATCH, "%s must not pass %s",
                       rx_describe_extent(b, indices, i), rx_describe_extent(b, x, i));
    }
    return rx_infer_like_first(b, call);
}

static rx_scatter_reduction reduction_of(const rx_node *call) {
    static const char *const names[] = {
        [RX_SCATTER_ADD] = "add", [RX_SCATTER_MUL] = "mul", [RX_SCATTER_MEAN] = "mean",
        [RX_SCATTER_MIN] = "min", [RX_SCATTER_MAX] = "max",
    };
    for (int reduction = RX_SCATTER_ADD; reduction <= RX_SCATTER_MAX; reduction++)
        if (rx_attr_is(call, "reduction", names[reduction]))
            return (rx_scatter_reduction)reduction;
    return RX_SCATTER_UPDATE;
}

static void lower_scatter_elements(const rx_node *call, void *lowered) {
    rx_scatter_params *params = lowered;
    params->axis = rx_checked_axis(call, "axis", call->type->rank);
    params->reduction = reduction_of(call);
}

/* ---- The gradient, for which updates may meet at one element ---- */

enum { DATA, INDICES, UPDATES };

typedef struct scattering {
    rx_builder *b;
    rx_node *data, *indices, *updates;
    int axis;
} scattering;

static rx_node *at_updates(const scattering *s, rx_node *x) {
    return rx_gather_elements(s->b, x, s->indices, s->axis);
}

static rx_node *combined(const scattering *s, const char *reduction, rx_node *x, rx_node *updates) {
    const rx_type *type = s->indices->type;
    return rx_scatter_elements(s->b, reduction, x, s->indices,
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
    rx_node *gradient = at_updates(s, back->gradient);
    back->out[UPDATES] =
        rx_formula(b, "where(overwritten, 0, gradient)", RX_NAMED(gradient, overwritten));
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
    rx_node *gradient = at_updates(s, back->gradient);
    back->out[UPDATES] =
        rx_formula(b, "gradient * power(0.5, later + 1)", RX_NAMED(gradient, later));
}

/* `product` leaves out the factors that are 0, of which there are `zeros`. */
static rx_node *without_factor(rx_builder *b, rx_node *product, rx_node *factor, rx_node *zeros,
                               rx_node *is_zero) {
    return rx_formula(b, "where(zeros == is_zero, product / factor, 0)",
                      RX_NAMED(product, factor, zeros, is_zero));
}

/* Each factor gets the product of the others, which is found without dividing by 0. */
static void multiplied_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    rx_node *factors[] = {s->data, s->updates}, *is_zero[2];
    for (int i = 0; i < 2; i++) {
        rx_node *x = factors[i];
        is_zero[i] = rx_formula(b, "int64(x == 0)", RX_NAMED(x));
        factors[i] = rx_formula(b, "where(x == 0, 1, x)", RX_NAMED(x));
    }
    rx_node *zeros = combined(s, "add", is_zero[0], is_zero[1]);
    rx_node *product =
        rx_binary(b, "multiply", back->gradient, combined(s, "mul", factors[0], factors[1]));
    back->out[DATA] = without_factor(b, product, factors[0], zeros, is_zero[0]);
    product = at_updates(s, product);
    back->out[UPDATES] = without_factor(b, product, factors[1], at_updates(s, zeros), is_zero[1]);
}

static rx_node *attains(rx_builder *b, rx_node *x, rx_node *extreme) {
    return rx_formula(b, "where(x == extreme or isnan(x), 1, 0)", RX_NAMED(x, extreme));
}

/* Those that tie for the extreme share alike. */
static void extreme_gradient(const scattering *s, rx_pullback *back) {
    rx_builder *b = s->b;
    rx_node *of_data = attains(b, s->data, back->call);
    rx_node *of_updates = attains(b, s->updates, at_updates(s, back->call));
    rx_node *share =
        rx_binary(b, "divide", back->gradient, combined(s, "add", of_data, of_updates));
    back->out[DATA] = rx_binary(b, "multiply", share, of_data);
    back->out[UPDATES] = rx_binary(b, "multiply", at_updates(s, share), of_updates);
}

static void scatter_gradient(rx_builder *b, rx_pullback *back) {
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

static bool only_updates(const rx_node *call) {
    return rx_attr_is(call, "reduction", "update");
}

const rx_op rx_scatter_ops[] = {
    {.name = "scatter_elements",
     .doc = "Combines each update, in order, with the element whose coordinate on `axis` its index "
            "gives.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"indices", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"updates", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS(
         {"axis", RX_ATTR_INT, RX_INT(0)},
         {"reduction", RX_ATTR_STRING, RX_STRING("update"), "update|add|mul|mean|min|max"}),
     .flags = RX_OP_UPDATES,
     .only_copies = only_updates,
     .infer = infer_scatter_elements,
     .gradient = scatter_gradient,
     .primitive = &rx_primitive_scatter_elements,
     .lower = lower_scatter_elements},
    {0},
};
