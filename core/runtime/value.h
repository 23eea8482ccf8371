/* The values of a run. */
#ifndef RX_RUNTIME_VALUE_H
#define RX_RUNTIME_VALUE_H

#include "kernels/cpu/cpu.h"

typedef enum rx_value_kind {
    RX_VALUE_NULL,
    RX_VALUE_TENSOR,
    RX_VALUE_SHAPE, /* tensor.rank and tensor.shape */
    RX_VALUE_PRIM,  /* `tensor`, of rank 0 */
    RX_VALUE_TUPLE,
    RX_VALUE_STRING,
    RX_VALUE_DTYPE,    /* tensor.dtype */
    RX_VALUE_FUNCTION, /* external without `function`; `fields` are a closure's captures */
    RX_VALUE_STORAGE,  /* `tensor`, a vector of bytes */
} rx_value_kind;

/* Immutable once shared. One that lives outside a pool (an input, a constant) is all zeros but for
 * what its kind uses; counting its references does nothing. */
typedef struct rx_value {
    rx_value_kind kind;
    rx_buffer *self;   /* holds this struct, and counts its references */
    rx_buffer *buffer; /* holds the tensor's data; NULL where that is borrowed */
    rx_tensor tensor;
    /* Spare positions after the tensor along that axis, which the first append takes: see
     * carried.h.
     */
    int growing_axis;
    int64_t room;
    struct rx_value **fields;
    size_t field_count;
    struct rx_value *whole; /* a longer tuple that owns the fields, or NULL */
    const char *string;     /* also the name of a function */
    const struct rx_function_plan *function;
} rx_value;

/* Each new value has one reference. The caller fills `fields` with references that it owns. */
rx_value *rx_value_new(rx_pool *pool, rx_value_kind kind, size_t field_count);
/* A tensor with new data, not zeroed, for the dense `form`. */
rx_value *rx_value_new_tensor(rx_pool *pool, const rx_tensor *form);
/* The same, all zeros, so that an unwritten element cannot show an earlier run's data. */
rx_value *rx_value_new_zeros(rx_pool *pool, const rx_tensor *form);
/* A new value with the elements of `tensor`, in row-major order. */
rx_value *rx_value_copy_of(rx_cpu *cpu, const rx_tensor *tensor);
/* A tensor over memory from outside the pool, which steps may overwrite as if it were the pool's.
 */
rx_value *rx_value_adopt(rx_pool *pool, const rx_tensor *tensor);
/* A tensor that shares the data of `owner`. */
rx_value *rx_value_new_view(rx_pool *pool, const rx_tensor *view, const rx_value *owner);
/* The caller stores the value at `tensor.data`. */
rx_value *rx_value_new_prim(rx_pool *pool, rx_dtype dtype);
rx_value *rx_value_new_shape(rx_pool *pool, int rank, const int64_t *values);

/* A tuple with one more field, which must be a tensor, or one less. At the end, either takes a time
 * that on average does not depend on the length. */
rx_value *rx_tuple_with(rx_pool *pool, const rx_value *tuple, size_t position, rx_value *item);
rx_value *rx_tuple_without(rx_pool *pool, const rx_value *tuple, size_t position);

rx_value *rx_value_retain(rx_value *value);
void rx_value_release(rx_value *value);

/* A loop can nest tuples without bound. This throws unless `value` is within the limits of a type,
 * and so safe to walk by recursion. */
void rx_check_value_size(const rx_value *value);

/* For messages, in the notation of types: "float32[2, 3]". */
const char *rx_value_string(rx_arena *arena, const rx_value *value);

#endif
