/* The gradient of a loop. The loop runs again to record the parameters of each iteration, and a
 * second one then goes backward, computing each iteration once more. */
#include "ops/shapes/pad.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"
#include "passes/gradient/sweep.h"

/* One parameter of the body, stacked over the iterations. One that changes its shape is stacked
 * flat, and padded to the most elements that it ever has. */
typedef struct record {
    rx_node *values;
    rx_node *shapes;    /* NULL where the shape stays */
    const rx_dim *room; /* likewise */
} record;

typedef struct reversal {
    rx_differentiation *pass;
    const rx_node *loop;
    const rx_adjoint *gradient;
    rx_nodes carried, captured;
    record *records; /* the iteration's number, then each carried value */
    /* Only tensors can be stacked. With any other value, the loop runs up to each iteration anew.
     */
    bool replays;
} reversal;

/* ---- Running the loop again ---- */

/* What to collect of the body's parameter number `index`. */
typedef rx_node *note_param(rx_builder *b, const reversal *r, size_t index, rx_node *param);

typedef struct rerun {
    const reversal *r;
    note_param *note;
    size_t noted; /* how many of the parameters */
} rerun;

static rx_node *rerun_iteration(rx_builder *b, void *argument, rx_nodes params) {
    const rerun *again = argument;
    const rx_block *body = again->r->loop->blocks[0];
    rx_copier copier = {b, .repeats = true};
    rx_bind_params(&copier, body, params);
    rx_nodes given = rx_fields(b, rx_copy_block(&copier, body));
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, params.count + again->noted);
    for (size_t i = 0; i < params.count; i++)
        fields[i] = given.items[i];
    for (size_t i = 0; i < again->noted; i++)
        fields[params.count + i] = again->note(b, again->r, i, params.items[i]);
    return rx_build_tuple(b, (rx_nodes){fields, params.count + again->noted});
}

/* The last carried values, and then what was noted. */
static rx_node *const *run_again(rx_builder *b, rerun again, rx_node *limit) {
    const reversal *r = again.r;
    rx_node *loop = rx_build_loop(b, limit, r->loop->args[1], r->carried, rerun_iteration, &again);
    return rx_fields(b, loop).items;
}

static rx_node *note_shape(rx_builder *b, const reversal *r, size_t index, rx_node *param) {
    (void)r, (void)index;
    return rx_unary(b, "shape_to_tensor", rx_unary(b, "shape_of", param));
}

static rx_node *note_value(rx_builder *b, const reversal *r, size_t index, rx_node *param) {
    const rx_dim *room = r->records[index].room;
    if (!room)
        return param;
    rx_node *flat = rx_unary(b, "flatten", param);
    return rx_pad_axis(b, flat, 0, rx_int(b, 0), rx_dim_sub(room, flat->type->shape[0]), "constant",
                       rx_scalar(b, flat->type->dtype, 0));
}

static void record_shapes(rx_builder *b, const reversal *r) {
    const rx_node_list *params = &r->loop->blocks[0]->params;
    rx_node *const *results = NULL;
    for (size_t i = 0; i < params->count; i++) {
        if (params->items[i]->define_count == 0)
            continue;
        if (!results)
            results = run_again(b, (rerun){r, note_shape, params->count}, r->loop->args[0]);
        record *own = &r->records[i];
        own->shapes = results[r->carried.count + i];
        rx_node *counts = rx_reduce(b, "prod", own->shapes, rx_axis_range(1, 2), false);
        size_t one;
        own->room = rx_dim_max(rx_read_dims(b, rx_unary(b, "max", counts), &one)[0], rx_int(b, 0));
    }
}

static void record_params(rx_builder *b, const reversal *r) {
    size_t count = r->replays ? 1 : 1 + r->carried.count;
    if (!r->replays)
        record_shapes(b, r);
    rx_node *const *results = run_again(b, (rerun){r, note_value, count}, r->loop->args[0]);
    for (size_t i = 0; i < count; i++)
        r->records[i].values = results[r->carried.count + i];
}

static rx_node *recall(rx_builder *b, const record *own, rx_node *iteration) {
    rx_node *value = rx_take_clamped(b, own->values, iteration, 0);
    if (!own->shapes)
        return value;
    size_t rank;
    const rx_dim *const *read =
        rx_read_dims(b, rx_take_clamped(b, own->shapes, iteration, 0), &rank);
    const rx_dim *shape[RX_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = rx_dim_max(read[axis], rx_int(b, 0));
    value = rx_slice(b, value, 0, rx_int(b, 0), rx_dim_product(b->dims, shape, rank), 1);
    return rx_reshape(b, value, (int)rank, shape);
}

/* The parameters that the body had in that iteration. */
static rx_nodes params_in(rx_builder *b, const reversal *r, rx_node *iteration) {
    size_t count = 1 + r->carried.count;
    rx_node *const *replayed = r->replays ? run_again(b, (rerun){r}, iteration) : NULL;
    rx_node **values = RX_NEW_ARRAY(b->arena, rx_node *, count);
    values[0] = iteration;
    for (size_t i = 1; i < count; i++)
        values[i] = replayed ? replayed[i - 1] : recall(b, &r->records[i], iteration);
    return (rx_nodes){values, count};
}

/* ---- Going backward ---- */

static const rx_dim *trips_of(const reversal *r) {
    return r->records[0].values->type->shape[0];
}

/* The gradient of what the body gives: of the next carried values, and of what it collects. */
static rx_adjoint iteration_gradient(rx_builder *b, const reversal *r, rx_nodes params,
                                     rx_node *iteration) {
    size_t count = r->loop->type->field_count;
    rx_adjoint gradient = {.fields = RX_NEW_ARRAY(b->arena, const rx_adjoint *, 1 + count)};
    for (size_t i = 0; i < count; i++) {
        const rx_adjoint *whole = r->gradient->fields[i];
        if (i < r->carried.count)
            gradient.fields[1 + i] = rx_node_adjoint(b, params.items[1 + i]);
        else if (whole)
            gradient.fields[1 + i] =
                rx_node_adjoint(b, rx_take_clamped(b, whole->tensor, iteration, 0));
    }
    return gradient;
}

/* Carries the gradients of the carried values, and then the sums for the captured ones. */
static rx_node *reverse_iteration(rx_builder *b, void *argument, rx_nodes params) {
    const reversal *r = argument;
    const rx_block *body = r->loop->blocks[0];
    rx_node *last = rx_dim_tensor(b, RX_INT64, rx_dim_add_int(trips_of(r), -1));
    rx_node *iteration = rx_binary(b, "subtract", last, params.items[0]);
    rx_copier copier = {b, .repeats = true};
    rx_bind_params(&copier, body, params_in(b, r, iteration));
    for (size_t i = 1; i < body->params.count; i++)
        if (rx_has_gradient(body->params.items[i]->type))
            rx_activate(r->pass, rx_copy_of(&copier, body->params.items[i]));
    rx_adjoint gradient = iteration_gradient(b, r, params, iteration);
    rx_sweep inner = rx_block_back(r->pass, &copier, body, &gradient);

    rx_node **next = RX_NEW_ARRAY(b->arena, rx_node *, params.count);
    next[0] = rx_scalar_int(b, RX_BOOL, 1);
    for (size_t i = 1; i < params.count; i++) {
        bool is_carried = i < body->params.count;
        const rx_node *value = is_carried ? rx_copy_of(&copier, body->params.items[i])
                                          : r->captured.items[i - body->params.count];
        if (!is_carried)
            rx_accumulate(&inner, value, rx_node_adjoint(b, params.items[i]));
        next[i] = rx_adjoint_node(b, rx_adjoint_of(&inner, value), value->type);
    }
    return rx_build_tuple(b, (rx_nodes){next, params.count});
}

/* A function or an object may hide floats, whose gradients would be lost. */
static bool is_transparent(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (!is_transparent(type->fields[i]))
            return false;
    return type->kind != RX_TYPE_FUNC && type->kind != RX_TYPE_OBJECT && rx_type_is_closed(type);
}

/* Returns whether all of them are tensors. */
static bool check_carried(rx_builder *b, const rx_node *loop) {
    const rx_node_list *params = &loop->blocks[0]->params;
    bool all_tensors = true;
    for (size_t i = 1; i < params->count; i++) {
        const rx_type *type = params->items[i]->type;
        if (!is_transparent(type))
            rx_fail(
                b, NULL, RX_CODE_NOT_DIFFERENTIABLE,
                "the gradient of a loop needs what it carries to keep its kind, rank and dtype, "
                "and to be no function, but carried value %zu is %s",
                i - 1, rx_type_string(b->arena, type));
        all_tensors &= type->kind == RX_TYPE_TENSOR;
    }
    return all_tensors;
}

void rx_loop_back(rx_sweep *sweep, const rx_node *loop, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    rx_nodes carried = {loop->args + 2, loop->arg_count - 2};
    reversal r = {sweep->pass, loop, gradient, carried, rx_captured_by(sweep->pass, loop)};
    r.replays = !check_carried(b, loop);
    r.records = RX_NEW_ARRAY(b->arena, record, 1 + carried.count);
    record_params(b, &r);

    size_t count = carried.count + r.captured.count;
    rx_node **starts = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        starts[i] = i < carried.count
                        ? rx_adjoint_node(b, gradient->fields[i], loop->type->fields[i])
                        : rx_adjoint_node(b, NULL, r.captured.items[i - carried.count]->type);
    rx_node *trips = rx_dim_tensor(b, RX_INT64, trips_of(&r));
    rx_node *always = rx_scalar_int(b, RX_BOOL, 1);
    rx_nodes ends = rx_fields(
        b, rx_build_loop(b, trips, always, (rx_nodes){starts, count}, reverse_iteration, &r));
    for (size_t i = 0; i < count; i++)
        rx_accumulate(sweep,
                      i < carried.count ? carried.items[i] : r.captured.items[i - carried.count],
                      rx_node_adjoint(b, ends.items[i]));
}
