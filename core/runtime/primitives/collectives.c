/* What the ranks of a run do together. */
#include <inttypes.h>
#include <stdio.h>

#include "kernels/cpu/counts.h"
#include "runtime/primitives.h"

static const rx_ranks *ranks_of(const rx_launch *launch) {
    return &launch->machine->host->ranks;
}

static int rank_count(const rx_launch *launch) {
    return ranks_of(launch)->count > 1 ? ranks_of(launch)->count : 1;
}

/* Throws unless the run has the ranks that the call is for. */
static rx_rank_group group_of(const rx_launch *launch) {
    const rx_collective_params *params = launch->call->params;
    int rank = ranks_of(launch)->rank, count = rank_count(launch);
    if (params->group_size == 0)
        return (rx_rank_group){count, 0, 1, rank};
    if (params->rank_count != count)
        rx_throw(RX_CODE_COLLECTIVE_MISMATCH,
                 "%s is for %" PRId64 " ranks, but the run has %d (see `ranks`)", params->name,
                 params->rank_count, count);
    int size = (int)params->group_size, stride = (int)params->stride;
    int position = rank / stride % size;
    return (rx_rank_group){size, rank - position * stride, stride, position};
}

/* Inference may not have known the rank of the tensor. */
static int axis_in(const rx_launch *launch, const rx_tensor *tensor) {
    int64_t axis = ((const rx_collective_params *)launch->call->params)->axis;
    if (axis < -tensor->rank || axis >= tensor->rank)
        rx_throw(RX_CODE_AXIS_OUT_OF_RANGE, "%s has no axis %" PRId64,
                 rx_tensor_string(launch->machine->host->arena, tensor), axis);
    return (int)(axis < 0 ? axis + tensor->rank : axis);
}

/* The running rank's share of `whole`, as a view. */
static rx_tensor share_of(const rx_launch *launch, const rx_tensor *whole, rx_rank_group group) {
    int axis = axis_in(launch, whole);
    if (whole->shape[axis] % group.size != 0)
        rx_throw(RX_CODE_SHAPE_MISMATCH, "axis %d of %s must divide among %d workers", axis,
                 rx_tensor_string(launch->machine->host->arena, whole), group.size);
    int64_t length = whole->shape[axis] / group.size;
    return rx_tensor_slice(whole, axis, group.position * length, length, 1);
}

/* Two ranks may be at different bindings, as long as they mean the same exchange. */
static rx_offer offer_of(const rx_launch *launch, const rx_tensor *tensor, rx_rank_group group) {
    const rx_collective_params *params = launch->call->params;
    char setting[32] = "", among[48] = "";
    if (*params->reduction_name)
        (void)snprintf(setting, sizeof setting, " (%s)", params->reduction_name);
    if (params->has_axis)
        (void)snprintf(setting, sizeof setting, " (axis %d)", axis_in(launch, tensor));
    if (group.size != rank_count(launch))
        (void)snprintf(among, sizeof among, " among %d ranks %d apart", group.size, group.stride);
    rx_offer offer = {.tensor = *tensor, .group = group};
    (void)snprintf(offer.purpose, sizeof offer.purpose, "%s%s%s", params->name, setting, among);
    return offer;
}

static const rx_offer *meet(const rx_launch *launch, const rx_offer *offer) {
    const rx_ranks *ranks = ranks_of(launch);
    return ranks->meet ? ranks->meet(ranks, launch->machine->host->arena, offer) : offer;
}

static void part(const rx_launch *launch) {
    const rx_ranks *ranks = ranks_of(launch);
    if (ranks->part)
        ranks->part(ranks);
}

static const rx_tensor *offered_by(const rx_offer *offers, rx_rank_group group, int position) {
    return &offers[group.first + position * group.stride].tensor;
}

static const rx_tensor *output_like(rx_launch *launch, const rx_tensor *model) {
    rx_tensor form = rx_tensor_of(model->dtype, model->rank, model->shape);
    return rx_output_as(launch, &form);
}

/* The elements of a row-major tensor that the rank at `position` reduces, as one row. */
static rx_tensor stretch_of(const rx_tensor *tensor, rx_rank_group group, int position) {
    int64_t count = rx_tensor_count(tensor);
    int64_t begin = rx_piece_start(count, group.size, position);
    rx_tensor row = rx_tensor_of(tensor->dtype, 2, (int64_t[]){1, count});
    row.data = tensor->data;
    return rx_tensor_slice(&row, 1, begin, rx_piece_start(count, group.size, position + 1) - begin,
                           1);
}

static void reduce_stretch(rx_launch *launch, const rx_offer *offers, rx_rank_group group,
                           const rx_tensor *out) {
    rx_tensor stack =
        rx_scratch_tensor(launch->cpu, out->dtype, 2, (int64_t[]){group.size, out->shape[1]});
    for (int i = 0; i < group.size; i++) {
        rx_tensor from = stretch_of(offered_by(offers, group, i), group, group.position);
        rx_tensor to = rx_tensor_slice(&stack, 0, i, 1, 1);
        rx_kernel_copy(launch->cpu, &from, &to);
    }
    rx_tensor dense = rx_tensor_of(out->dtype, out->rank, out->shape);
    dense.data = out->data;
    rx_kernel_reduce(launch->cpu, ((const rx_collective_params *)launch->call->params)->reduction,
                     &stack, rx_axis_range(0, 1), &dense);
}

/* Each rank reduces one stretch and copies the others, so all get the same bits, and the work of a
 * rank does not grow with their number. */
static void run_allreduce(rx_launch *launch) {
    rx_rank_group group = group_of(launch);
    const rx_tensor *out = output_like(launch, rx_input(launch, 0));
    rx_kernel_copy(launch->cpu, rx_input(launch, 0), out);
    rx_offer offer = offer_of(launch, out, group);
    offer.exchange = RX_READS_OWN_STRETCH;
    rx_tensor own = stretch_of(out, group, group.position);
    reduce_stretch(launch, meet(launch, &offer), group, &own);

    offer.exchange = RX_READS_THEIR_STRETCHES;
    const rx_offer *reduced = meet(launch, &offer);
    for (int i = 0; i < group.size; i++) {
        rx_tensor from = stretch_of(offered_by(reduced, group, i), group, i);
        rx_tensor to = stretch_of(out, group, i);
        if (i != group.position)
            rx_kernel_copy(launch->cpu, &from, &to);
    }
    part(launch);
}

RX_PRIMITIVE(allreduce, .params_size = sizeof(rx_collective_params));

static void run_allgather(rx_launch *launch) {
    rx_rank_group group = group_of(launch);
    const rx_tensor *x = rx_input(launch, 0);
    int axis = axis_in(launch, x);
    rx_tensor joined = *x;
    joined.shape[axis] = rx_checked_mul(x->shape[axis], group.size);
    const rx_tensor *out = output_like(launch, &joined);
    rx_offer offer = offer_of(launch, x, group);
    const rx_offer *offers = meet(launch, &offer);
    for (int i = 0; i < group.size; i++) {
        rx_tensor to = rx_tensor_slice(out, axis, i * x->shape[axis], x->shape[axis], 1);
        rx_kernel_copy(launch->cpu, offered_by(offers, group, i), &to);
    }
    part(launch);
}

RX_PRIMITIVE(allgather, .params_size = sizeof(rx_collective_params));

static void take_from_first(rx_launch *launch, bool only_a_share) {
    rx_rank_group group = group_of(launch);
    rx_offer offer = offer_of(launch, rx_input(launch, 0), group);
    offer.exchange = RX_READS_FIRST;
    const rx_tensor *source = offered_by(meet(launch, &offer), group, 0);
    rx_tensor taken = only_a_share ? share_of(launch, source, group) : *source;
    rx_kernel_copy(launch->cpu, &taken, output_like(launch, &taken));
    part(launch);
}

static void run_broadcast_from(rx_launch *launch) {
    take_from_first(launch, false);
}

RX_PRIMITIVE(broadcast_from, .params_size = sizeof(rx_collective_params));

static void run_scatter_from(rx_launch *launch) {
    take_from_first(launch, true);
}

RX_PRIMITIVE(scatter_from, .params_size = sizeof(rx_collective_params));

static void run_own_share(rx_launch *launch) {
    const rx_collective_params *params = launch->call->params;
    const rx_tensor *whole = rx_input(launch, 0);
    rx_tensor share = params->keeps_whole ? *whole : share_of(launch, whole, group_of(launch));
    rx_output_view(launch, &share, 0);
}

RX_PRIMITIVE(own_share, .params_size = sizeof(rx_collective_params), .aliases = RX_ARG(0),
             .is_instant = true);

static void run_worker_id(rx_launch *launch) {
    rx_store_int(RX_INT64, rx_output(launch)->data, ranks_of(launch)->rank);
}

RX_PRIMITIVE(worker_id, .is_instant = true);
