#include "ir/interchange.h"

#include <string.h>

#include "kernels/kernels.h"

typedef struct rx_loan {
    DLTensor tensor;
    rx_tensor layout; /* holds the shape and the strides */
    rx_value *value;
    struct rx_loan *next;
} rx_loan;

static DLDataType dlpack_dtype(rx_dtype dtype) {
    uint8_t code = dtype == RX_BOOL                  ? RX_DL_BOOL
                   : dtype == RX_BFLOAT16            ? kDLBfloat
                   : rx_dtype_is(dtype, RX_FLOATS)   ? kDLFloat
                   : rx_dtype_is(dtype, RX_UNSIGNED) ? kDLUInt
                                                     : kDLInt;
    return (DLDataType){code, (uint8_t)(8 * rx_dtype_size(dtype)), 1};
}

static void check_extents(const int64_t *extents, int64_t count) {
    if (count < 0 || count > RX_MAX_RANK || (count > 0 && !extents))
        rx_throw(RX_CODE_INVALID_VALUE, "a shape must have 0 to %d extents, and point to them",
                 RX_MAX_RANK);
}

rx_tensor rx_form_from_dlpack(DLDataType dtype, int ndim, const int64_t *shape) {
    check_extents(shape, ndim);
    for (rx_dtype own = RX_BOOL; rx_dtype_executes(own); own++) {
        DLDataType known = dlpack_dtype(own);
        if (known.code == dtype.code && known.bits == dtype.bits && known.lanes == dtype.lanes)
            return rx_tensor_of(own, ndim, shape);
    }
    rx_throw(RX_CODE_INVALID_VALUE, "no dtype that executes has code %d, %d bits and %d lanes",
             dtype.code, dtype.bits, dtype.lanes);
}

void rx_normalize_bools(const rx_tensor *tensor) {
    uint8_t *bytes = tensor->data;
    int64_t count = tensor->dtype == RX_BOOL ? rx_tensor_count(tensor) : 0;
    /* Sound elements are not written, as the tensor may be a constant that was only lent. */
    for (int64_t i = 0; i < count; i++)
        if (bytes[i] > 1)
            bytes[i] = 1;
}

/* ---- To the outside ---- */

static const DLTensor *lend_tensor(rx_loans *loans, rx_value *value) {
    const rx_tensor *own = &value->tensor;
    if (!rx_dtype_executes(own->dtype))
        rx_throw(RX_CODE_UNSUPPORTED,
                 "a tensor of %s cannot be passed to outside code; cast it first",
                 rx_dtype_name(own->dtype));
    rx_loan *loan = rx_scratch(loans->cpu, 1, sizeof *loan);
    bool may_be_borrowed = loans->borrows && !value->buffer;
    loan->value = rx_tensor_is_row_major(own) && rx_tensor_is_aligned(own) && !may_be_borrowed
                      ? rx_value_retain(value)
                      : rx_value_copy_of(loans->cpu, own);
    loan->layout = rx_tensor_of(own->dtype, own->rank, own->shape);
    loan->tensor = (DLTensor){.data = loan->value->tensor.data,
                              .device = {kDLCPU, 0},
                              .ndim = own->rank,
                              .dtype = dlpack_dtype(own->dtype),
                              .shape = loan->layout.shape,
                              .strides = loan->layout.strides};
    loan->next = loans->newest;
    loans->newest = loan;
    return &loan->tensor;
}

static rx_any lend(rx_loans *loans, rx_value *value) {
    const rx_tensor *tensor = &value->tensor;
    switch (value->kind) {
    case RX_VALUE_NULL:
        return (rx_any){RX_ANY_NULL};
    case RX_VALUE_TENSOR:
    case RX_VALUE_STORAGE:
        return (rx_any){RX_ANY_TENSOR, .tensor = lend_tensor(loans, value)};
    case RX_VALUE_SHAPE:
        return (rx_any){RX_ANY_SHAPE, (size_t)tensor->rank, .shape = tensor->shape};
    case RX_VALUE_PRIM:
        if (rx_dtype_is(tensor->dtype, RX_FLOATS))
            return (rx_any){RX_ANY_FLOAT, .real = rx_load_double(tensor->dtype, tensor->data)};
        return (rx_any){RX_ANY_INT, .integer = rx_load_int(tensor->dtype, tensor->data)};
    case RX_VALUE_STRING:
        return (rx_any){RX_ANY_STRING, .string = value->string};
    case RX_VALUE_DTYPE:
        return (rx_any){RX_ANY_STRING, .string = rx_dtype_name(tensor->dtype)};
    case RX_VALUE_TUPLE: {
        rx_any *fields = rx_scratch(loans->cpu, (int64_t)value->field_count, sizeof *fields);
        for (size_t i = 0; i < value->field_count; i++)
            fields[i] = lend(loans, value->fields[i]);
        return (rx_any){RX_ANY_TUPLE, value->field_count, .fields = fields};
    }
    default:
        rx_throw(RX_CODE_ARGUMENT_KIND, "a function cannot be passed to outside code");
    }
}

rx_any rx_lend(rx_loans *loans, rx_value *value) {
    rx_check_value_size(value);
    return lend(loans, value);
}

void rx_end_loans(rx_loans *loans) {
    for (; loans->newest; loans->newest = loans->newest->next)
        rx_value_release(loans->newest->value);
}

/* ---- From the outside ---- */

static rx_value *take_tensor(const rx_loans *loans, const DLTensor *given) {
    for (const rx_loan *loan = loans->newest; loan; loan = loan->next) {
        if (given == &loan->tensor) {
            rx_normalize_bools(&loan->value->tensor);
            return rx_value_retain(loan->value);
        }
    }
    if (!given || given->device.device_type != kDLCPU)
        rx_throw(RX_CODE_INVALID_VALUE, "a tensor is missing, or is not on the CPU");
    rx_tensor view = rx_form_from_dlpack(given->dtype, given->ndim, given->shape);
    if (rx_tensor_count(&view) == 0)
        return rx_value_new_tensor(loans->cpu->pool, &view);
    if (!given->data)
        rx_throw(RX_CODE_INVALID_VALUE, "a tensor has elements but no data");
    view.data = (char *)given->data + given->byte_offset;
    for (int axis = 0; given->strides && axis < view.rank; axis++)
        view.strides[axis] = given->strides[axis];
    if (loans->borrows && view.dtype != RX_BOOL && rx_tensor_is_aligned(&view))
        return rx_value_new_view(loans->cpu->pool, &view, &(rx_value){RX_VALUE_TENSOR});
    rx_value *copy = rx_value_copy_of(loans->cpu, &view);
    rx_normalize_bools(&copy->tensor);
    return copy;
}

static rx_value *take_number(rx_pool *pool, const rx_any *any, const rx_type *expected) {
    rx_dtype dtype =
        expected && expected->kind == RX_TYPE_PRIM ? expected->dtype : RX_DTYPE_UNKNOWN;
    bool is_int = any->kind == RX_ANY_INT;
    if (!rx_dtype_is(dtype, RX_FLOATS) &&
        !(is_int && dtype != RX_DTYPE_UNKNOWN && rx_dtype_holds(dtype, any->integer)))
        dtype = is_int ? RX_INT64 : RX_FLOAT64;
    rx_value *prim = rx_value_new_prim(pool, dtype);
    if (rx_dtype_is(dtype, RX_FLOATS))
        rx_store_double(dtype, prim->tensor.data, is_int ? (double)any->integer : any->real);
    else
        rx_store_int(dtype, prim->tensor.data, any->integer);
    return prim;
}

static rx_value *take_string(rx_pool *pool, const char *string) {
    if (!string)
        rx_throw(RX_CODE_INVALID_VALUE, "a string is missing");
    rx_value *value = rx_value_new(pool, RX_VALUE_STRING, 0);
    size_t size = strlen(string) + 1;
    value->buffer = rx_pool_take(pool, size);
    value->string = memcpy(value->buffer->data, string, size);
    return value;
}

typedef struct taking {
    const rx_loans *loans;
    int depth;
    size_t fields;
} taking;

static rx_value *take(taking *work, const rx_any *any, const rx_type *expected);

static rx_value *take_tuple(taking *work, const rx_any *any, const rx_type *expected) {
    if (any->count > 0 && !any->fields)
        rx_throw(RX_CODE_INVALID_VALUE, "the fields of a tuple are missing");
    if (++work->depth > RX_MAX_NESTING || any->count > RX_MAX_TYPE_SIZE - work->fields)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "a tuple passes the limit of %d levels or %d fields",
                 RX_MAX_NESTING, RX_MAX_TYPE_SIZE);
    work->fields += any->count;
    bool typed = expected && expected->kind == RX_TYPE_TUPLE && expected->field_count == any->count;
    rx_value *tuple = rx_value_new(work->loans->cpu->pool, RX_VALUE_TUPLE, any->count);
    for (size_t i = 0; i < any->count; i++)
        tuple->fields[i] = take(work, &any->fields[i], typed ? expected->fields[i] : NULL);
    work->depth--;
    return tuple;
}

static rx_value *take(taking *work, const rx_any *any, const rx_type *expected) {
    rx_pool *pool = work->loans->cpu->pool;
    switch (any->kind) {
    case RX_ANY_NULL: {
        bool wants_void = expected && expected->kind == RX_TYPE_TUPLE && !expected->field_count;
        return rx_value_new(pool, wants_void ? RX_VALUE_TUPLE : RX_VALUE_NULL, 0);
    }
    case RX_ANY_TENSOR:
        return take_tensor(work->loans, any->tensor);
    case RX_ANY_INT:
    case RX_ANY_FLOAT:
        return take_number(pool, any, expected);
    case RX_ANY_STRING:
        return take_string(pool, any->string);
    case RX_ANY_SHAPE:
        check_extents(any->shape, (int64_t)any->count);
        return rx_value_new_shape(pool, (int)any->count, any->shape);
    case RX_ANY_TUPLE:
        return take_tuple(work, any, expected);
    default:
        rx_throw(RX_CODE_INVALID_VALUE, "no kind of value has the number %d", (int)any->kind);
    }
}

rx_value *rx_take_any(rx_loans *loans, const rx_any *any, const rx_type *expected) {
    return take(&(taking){loans}, any, expected);
}
