/* Running a loop. */
#include <string.h>

#include "base/memory.h"
#include "kernels/kernels.h"
#include "runtime/machine.h"

/* What the iterations have collected, as a list of tuples (earlier ones, value...). */
typedef struct collection {
    rx_value *latest;
    int64_t count;
} collection;

static void collect(const rx_machine *m, collection *all, rx_value *const *values, size_t count) {
    all->count++;
    if (count == 0)
        return;
    rx_value *link = rx_value_new(m->pool, RX_VALUE_TUPLE, count + 1);
    link->fields[0] = all->latest;
    for (size_t i = 0; i < count; i++)
        link->fields[i + 1] = rx_value_retain(values[i]);
    all->latest = link;
}

/* Without an iteration, the extents that only an iteration could tell are 0. */
static rx_tensor empty_stack(const rx_machine *m, const rx_target *loop,
                             const rx_value_type *type) {
    int64_t shape[RX_MAX_RANK] = {0};
    for (int axis = 1; axis < type->rank; axis++) {
        bool unknown = false;
        for (size_t i = 0; i < loop->define_count; i++)
            unknown |= loop->defines[i] == type->shape[axis];
        shape[axis] = unknown ? 0 : rx_dim_evaluate(type->shape[axis], m->symbols);
    }
    return rx_tensor_of(type->dtype ? type->dtype : RX_FLOAT32, type->rank >= 0 ? type->rank : 1,
                        shape);
}

static rx_value *stack(const rx_machine *m, const collection *all, size_t index) {
    const rx_value *last = all->latest->fields[index + 1];
    int rank = last->tensor.rank;
    if (rank == RX_MAX_RANK)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "a collected tensor would pass the limit of %d axes",
                 RX_MAX_RANK);
    int64_t shape[RX_MAX_RANK] = {all->count};
    memcpy(shape + 1, last->tensor.shape, (size_t)rank * sizeof(int64_t));
    rx_tensor form = rx_tensor_of(last->tensor.dtype, rank + 1, shape);
    rx_pool_make_room(m->pool, rx_tensor_bytes(&form));
    rx_value *stacked = rx_value_new_tensor(m->pool, &form);
    rx_tensor place = rx_tensor_of(form.dtype, rank, shape + 1);
    int64_t position = all->count;
    for (const rx_value *link = all->latest; link; link = link->fields[0]) {
        const rx_tensor *one = &link->fields[index + 1]->tensor;
        if (one->dtype != place.dtype || one->rank != rank ||
            memcmp(one->shape, place.shape, (size_t)rank * sizeof(int64_t)) != 0)
            rx_throw(
                RX_CODE_SHAPE_MISMATCH, "the loop collects both %s and %s, which cannot be stacked",
                rx_tensor_string(m->host->arena, one), rx_tensor_string(m->host->arena, &place));
        place.data = (char *)stacked->tensor.data + (size_t)--position * rx_tensor_bytes(&place);
        rx_kernel_copy(m->host->cpu, one, &place);
    }
    return stacked;
}

/* Runs the body once. It takes over the references in `carried`, and puts the next ones there. */
static bool iterate(rx_machine *m, const rx_frame *frame, const rx_step *step, rx_value **carried,
                    collection *collected) {
    const rx_segment *body = step->segments[0];
    size_t count = step->args.count - 2;
    rx_value **params = frame->slots + body->params[0].target.slot;
    rx_tensor scalar = rx_tensor_of(RX_INT64, 0, NULL);
    rx_pool_make_room(m->pool, RX_ALIGNMENT);
    params[0] = rx_value_new_tensor(m->pool, &scalar);
    rx_store_int(RX_INT64, params[0]->tensor.data, collected->count);
    for (size_t i = 0; i < count; i++)
        params[i + 1] = carried[i];
    rx_bind_arguments(m, body, params);

    rx_value *result = rx_run_segment(m, frame, body);
    m->site = step->result.site;
    for (size_t i = 0; i < count; i++)
        carried[i] = rx_value_retain(result->fields[i + 1]);
    collect(m, collected, result->fields + count + 1, result->field_count - count - 1);
    bool goes_on = rx_scalar_of(m, result->fields[0], RX_BOOLS);
    rx_value_release(result);
    return goes_on;
}

rx_value *rx_run_loop(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    const rx_target *loop = &step->result;
    rx_value *const *args = frame->args;
    int64_t limit =
        args[0]->kind == RX_VALUE_NULL ? INT64_MAX : rx_scalar_of(m, args[0], RX_INTEGERS);
    bool goes_on = rx_scalar_of(m, args[1], RX_BOOLS);
    size_t carried_count = step->args.count - 2;
    rx_value *result = rx_value_new(m->pool, RX_VALUE_TUPLE, loop->type->field_count);
    for (size_t i = 0; i < carried_count; i++)
        result->fields[i] = rx_value_retain(args[i + 2]);

    collection collected = {0};
    while (goes_on && collected.count < limit)
        goes_on = iterate(m, frame, step, result->fields, &collected);
    for (size_t i = carried_count; i < result->field_count; i++) {
        if (collected.latest) {
            result->fields[i] = stack(m, &collected, i - carried_count);
        } else {
            rx_tensor form = empty_stack(m, loop, loop->type->fields[i]);
            result->fields[i] = rx_value_new_tensor(m->pool, &form);
        }
    }
    rx_value_release(collected.latest);
    return result;
}
