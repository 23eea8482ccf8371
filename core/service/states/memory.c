#include "service/states/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/wording.h"
#include "kernels/kernels.h"
#include "runtime/carried.h"

typedef struct description {
    rx_dtype dtype;
    int rank, growing_axis;
    int slot;
    bool was_copied; /* so that its next step is likely to need the other slot */
    int64_t shape[RX_MAX_RANK];
} description;

typedef struct record {
    description by_parity[2];
    size_t touched[2]; /* of each slot; raised before the pages are touched */
} record;

/* The envelope follows the records. */
typedef struct head {
    char model_id[RX_ID_SIZE];
    size_t tensor_count, envelope_size, size, slot_size;
    record records[];
} head;

static size_t in_whole_pages(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
}

static head *head_of(const rx_held_state *state) {
    return state->loan->memory;
}

static description *described(const rx_held_state *state, size_t index, int steps_ahead) {
    return &head_of(state)->records[index].by_parity[(state->loan->step + steps_ahead) % 2];
}

static char *slot_of(const rx_held_state *state, size_t index, int slot) {
    head *own = head_of(state);
    return (char *)own + own->size + (2 * index + (size_t)slot) * own->slot_size;
}

static void reserve(const rx_state_keeper *keeper, size_t bytes) {
    if (!keeper->reserve(keeper->user, bytes))
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "there is no room for %zu more bytes of state", bytes);
}

static void *touch(const rx_held_state *state, size_t index, int slot, size_t bytes) {
    size_t *touched = &head_of(state)->records[index].touched[slot];
    bytes = in_whole_pages(bytes);
    RX_ASSERT(bytes <= head_of(state)->slot_size);
    if (bytes > *touched) {
        reserve(state->keeper, bytes - *touched);
        *touched = bytes;
    }
    return slot_of(state, index, slot);
}

rx_held_state rx_create_state(const rx_state_keeper *keeper, rx_state_terms terms,
                              const rx_state_origin *origin) {
    size_t count = origin->tensor_count, text = origin->envelope.size;
    head fresh = {.tensor_count = count,
                  .envelope_size = text,
                  .size = in_whole_pages(sizeof(head) + count * sizeof(record) + text),
                  .slot_size = in_whole_pages(keeper->most_bytes)};
    memcpy(fresh.model_id, origin->model_id, strnlen(origin->model_id, RX_ID_SIZE - 1));
    terms.size = fresh.size + (size_t)rx_checked_mul(2 * (int64_t)count, (int64_t)fresh.slot_size);
    terms.model_id = fresh.model_id;
    reserve(keeper, fresh.size);
    rx_held_state state = {keeper, keeper->create(keeper->user, &terms)};
    if (!state.loan)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "there is no room for another state");
    *head_of(&state) = fresh;
    if (text)
        memcpy(&head_of(&state)->records[count], origin->envelope.data, text);
    return state;
}

rx_state_origin rx_origin_of_state(const rx_held_state *state) {
    const head *own = head_of(state);
    return (rx_state_origin){
        own->model_id, {&own->records[own->tensor_count], own->envelope_size}, own->tensor_count};
}

rx_tensor rx_state_tensor(const rx_held_state *state, size_t index) {
    const description *now = described(state, index, 0);
    rx_tensor tensor = rx_carried_form(now->dtype, now->rank, now->shape, now->growing_axis);
    tensor.data = slot_of(state, index, now->slot);
    return tensor;
}

static size_t present_bytes(const rx_held_state *state, size_t index) {
    if (state->loan->step == 0)
        return 0;
    rx_tensor tensor = rx_state_tensor(state, index);
    return rx_tensor_bytes(&tensor);
}

rx_held_state rx_duplicate_state(const rx_held_state *source) {
    rx_state_origin origin = rx_origin_of_state(source);
    rx_held_state copy =
        rx_create_state(source->keeper, (rx_state_terms){.step = source->loan->step}, &origin);
    for (size_t i = 0; i < origin.tensor_count; i++) {
        const description *now = described(source, i, 0);
        size_t bytes = present_bytes(source, i);
        *described(&copy, i, 0) = *now;
        memcpy(touch(&copy, i, now->slot, bytes), slot_of(source, i, now->slot), bytes);
        copy.loan->bytes += bytes;
    }
    return copy;
}

void rx_trim_state(const rx_held_state *state) {
    for (size_t i = 0; i < head_of(state)->tensor_count; i++) {
        const description *now = described(state, i, 0);
        size_t *touched = head_of(state)->records[i].touched;
        size_t bytes = in_whole_pages(present_bytes(state, i));
        for (int slot = 0; slot < 2; slot++) {
            size_t kept = slot == now->slot || now->was_copied ? bytes : 0;
            if (touched[slot] > kept &&
                madvise(slot_of(state, i, slot) + kept, touched[slot] - kept, MADV_REMOVE) == 0)
                touched[slot] = kept;
        }
    }
}

void *rx_make_room_in_slot(const rx_held_state *state, size_t index, size_t bytes) {
    return touch(state, index, described(state, index, 0)->slot, bytes);
}

void rx_check_state_size(const rx_held_state *state, size_t bytes) {
    if (bytes > state->keeper->most_bytes)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "the state would hold %zu bytes, past the limit of %zu (%s)", bytes,
                 state->keeper->most_bytes, rx_current_wording()->state_bytes);
}

void rx_set_next_tensor(const rx_held_state *state, rx_cpu *cpu, size_t index,
                        const rx_tensor *tensor, int growing_axis) {
    description next = {tensor->dtype, tensor->rank, growing_axis,
                        described(state, index, 0)->slot};
    memcpy(next.shape, tensor->shape, sizeof next.shape);
    rx_tensor place = rx_carried_form(tensor->dtype, tensor->rank, tensor->shape, growing_axis);
    place.data = slot_of(state, index, next.slot);
    next.was_copied = !rx_lies_at(tensor, &place);
    if (next.was_copied) {
        next.slot = !next.slot;
        place.data = touch(state, index, next.slot, rx_tensor_bytes(&place));
        rx_kernel_copy(cpu, tensor, &place);
    }
    *described(state, index, 1) = next;
}
