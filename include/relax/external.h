/* External functions: C code that a module calls by name. docs/c-api.md has examples. */
#ifndef RELAX_EXTERNAL_H
#define RELAX_EXTERNAL_H

#include <dlpack/dlpack.h>

#include "relax/relax.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The type code of bool, which has 8 bits. It is kDLBool from DLPack 0.8 on. */
#define RX_DL_BOOL 6

typedef enum rx_any_kind {
    RX_ANY_NULL = 0,
    RX_ANY_TENSOR = 1,
    RX_ANY_INT = 2, /* an integer or bool prim */
    RX_ANY_FLOAT = 3,
    RX_ANY_STRING = 4, /* also the name of a dtype */
    RX_ANY_SHAPE = 5,
    RX_ANY_TUPLE = 6,
} rx_any_kind;

/* A value that borrows all that it points to. A tensor from the library is on the CPU, aligned and
 * row-major, with a `byte_offset` of 0. One for the library may have any strides and offset. */
typedef struct rx_any {
    rx_any_kind kind;
    size_t count; /* of `shape` or `fields` */
    union {
        const DLTensor *tensor;
        int64_t integer;
        double real;
        const char *string;
        const int64_t *shape;
        const struct rx_any *fields;
    };
} rx_any;

/* One call of an external function. It, the arguments and all that it hands out end with the call,
 * and only the calling thread may use it. */
typedef struct rx_context rx_context;

/* The data of `args` may be a model's weights or a caller's inputs: write only to what rx_writable
 * or rx_new_tensor gives. `out_result` starts as the null value, and is copied once the function
 * has returned, so it must not point to local variables. Several ranks may call at once. */
typedef rx_status rx_external_function(void *user, rx_context *context, const rx_any *args,
                                       size_t count, rx_any *out_result);

/* For the whole process and for good, from any thread. `name` is copied. RX_INVALID if it is empty
 * or taken. */
RX_API rx_status rx_register_function(const char *name, rx_external_function *function, void *user);

/* Gives the `gradient` pass a rule for the operator or external function `name`, in place of any
 * that it has. `function` is registered as "gradient:NAME". It gets a tuple of a call's arguments,
 * the gradient of its result, and a tuple of its attributes in the order of /v1/ops. It returns a
 * tuple with the gradient of each float argument, and the null value for each other. */
RX_API rx_status rx_register_gradient(const char *name, rx_external_function *function, void *user);

/* These three return NULL after noting why the call fails; the function should then return. */

/* Argument `index`, if the call lets the function write to it: an output of call_dps_packed, or an
 * argument that call_inplace_packed lists. */
RX_API const DLTensor *rx_writable(rx_context *context, size_t index);
/* A tensor of zeros, which can be returned without a copy. */
RX_API const DLTensor *rx_new_tensor(rx_context *context, DLDataType dtype, int ndim,
                                     const int64_t *shape);
/* Zeroed memory, as for the fields of a result. It counts towards the limit on a run's tensors. */
RX_API void *rx_allocate(rx_context *context, size_t size);

/* Whether rx_writable would give argument `index`. Asking is no failure. */
RX_API int rx_is_writable(const rx_context *context, size_t index);

/* Notes why the call fails, unless a reason is known already, and returns RX_INVALID. */
RX_API rx_status rx_fail_call(rx_context *context, const char *message);
/* The rank that is calling, from 0. */
RX_API int rx_calling_rank(const rx_context *context);

/* A plugin defines this. Each worker of `relaxd --plugin FILE.so[=ARGUMENT]` calls it once, before
 * it confines itself. `argument` is "" if none was given. */
RX_API rx_status rx_plugin_init(const char *argument);

#ifdef __cplusplus
}
#endif

#endif
