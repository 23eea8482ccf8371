#ifndef RELAX_EXTERNAL_1
#define RELAX_EXTERNAL_1

#include <stddef.h>
#include <stdint.h>

typedef enum relax_kind {
    RELAX_NULL,
    RELAX_TENSOR,
    RELAX_SHAPE,  /* `rank` and `shape` */
    RELAX_SCALAR, /* `dtype`, and one element at `data` */
    RELAX_TUPLE,
    RELAX_STRING,
    RELAX_DTYPE
} relax_kind;

/* An argument or the result of an external function. Tensors are row-major. */
typedef struct relax_value {
    relax_kind kind;
    const char *dtype; /* such as "float32" */
    int rank;
    const int64_t *shape;
    void *data;
    int is_writable; /* an output, or an argument that the call changes in place */
    const char *string;
    const struct relax_value *fields;
    size_t field_count;
} relax_value;

/* Returns NULL, or a message that says why it failed. `result` starts as the null value, and is
 * copied when the function has returned, so what it points at must outlast the call. `user` is the
 * one in the options of the instance. */
typedef const char *relax_external(const relax_value *args, size_t count, relax_value *result,
                                   void *user);

#endif
