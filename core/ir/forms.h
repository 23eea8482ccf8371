/* Tensor types of a known rank as the keys of a table, by their dtype and shape. */
#ifndef RX_IR_FORMS_H
#define RX_IR_FORMS_H

#include "ir/type.h"

static inline uint64_t rx_hash_form(const rx_type *type) {
    uint64_t hash = rx_hash_mix(0, type->dtype);
    for (int axis = 0; axis < type->rank; axis++)
        hash = rx_hash_mix(hash, (uintptr_t)type->shape[axis]);
    return hash;
}

static inline bool rx_same_form(const void *left, const void *right) {
    const rx_type *a = left, *b = right;
    bool same = a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis];
    return same;
}

#endif
