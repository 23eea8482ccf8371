/* A carried tensor is a result of one run and an argument of the next.
 *
 * One that grows lies with its growing axis outermost, so its buffer is its bytes and then spare
 * ones. Given as a value with `room`, it is appended to where it lies. That leaves the elements
 * that it had alone, so a run that fails does no harm. */
#ifndef RX_RUNTIME_CARRIED_H
#define RX_RUNTIME_CARRIED_H

#include "runtime/launch.h"

/* A dense tensor without data. `growing_axis` is negative where there is none. */
rx_tensor rx_carried_form(rx_dtype dtype, int rank, const int64_t *shape, int growing_axis);
/* Whether a result has its elements where `place`, of the same shape, has them. */
bool rx_lies_at(const rx_tensor *result, const rx_tensor *place);
/* If `first` has the room to grow into the result of a concatenation, sets that to lie there.
 * Whoever then writes it must set the room of `first` to 0. */
bool rx_place_in_room(rx_launch *launch, const rx_value *first, int axis);

#endif
