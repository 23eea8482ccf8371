#include "runtime/value.h"

#include <string.h>

#include "base/text.h"
#include "kernels/kernels.h"

/* After the struct come the fields of a tuple, or the bytes of a prim. */
static void *room_after(rx_value *value) {
    return value + 1;
}

rx_value *rx_value_new(rx_pool *pool, rx_value_kind kind, size_t field_count) {
    rx_buffer *self =
        rx_pool_take_record(pool, sizeof(rx_value) + (field_count + 1) * sizeof(int64_t));
    rx_value *value = self->data;
    *value = (rx_value){
        .kind = kind, .self = self, .fields = room_after(value), .field_count = field_count};
    self->pointer = &value->tensor.data;
    for (size_t i = 0; i < field_count; i++)
        value->fields[i] = NULL;
    return value;
}

rx_value *rx_value_new_tensor(rx_pool *pool, const rx_tensor *form) {
    rx_value *value = rx_value_new(pool, RX_VALUE_TENSOR, 0);
    value->buffer = rx_pool_take(pool, rx_tensor_bytes(form));
    value->tensor = *form;
    value->tensor.data = value->buffer->data;
    return value;
}

rx_value *rx_value_new_zeros(rx_pool *pool, const rx_tensor *form) {
    rx_value *value = rx_value_new_tensor(pool, form);
    memset(value->tensor.data, 0, rx_tensor_bytes(form));
    return value;
}

rx_value *rx_value_copy_of(rx_cpu *cpu, const rx_tensor *tensor) {
    rx_tensor form = rx_tensor_of(tensor->dtype, tensor->rank, tensor->shape);
    rx_value *copy = rx_value_new_tensor(cpu->pool, &form);
    rx_kernel_copy(cpu, tensor, &copy->tensor);
    return copy;
}

rx_value *rx_value_adopt(rx_pool *pool, const rx_tensor *tensor) {
    rx_value *value = rx_value_new(pool, RX_VALUE_TENSOR, 0);
    /* It holds no elements, and only counts the values that show this memory. */
    value->buffer = rx_pool_take(pool, 0);
    value->tensor = *tensor;
    return value;
}

rx_value *rx_value_new_view(rx_pool *pool, const rx_tensor *view, const rx_value *owner) {
    rx_value *value = rx_value_new(pool, RX_VALUE_TENSOR, 0);
    value->buffer = rx_buffer_retain(owner->kind == RX_VALUE_PRIM ? owner->self : owner->buffer);
    value->tensor = *view;
    return value;
}

rx_value *rx_value_new_prim(rx_pool *pool, rx_dtype dtype) {
    rx_value *value = rx_value_new(pool, RX_VALUE_PRIM, 0);
    value->tensor.dtype = dtype;
    value->tensor.data = room_after(value);
    return value;
}

rx_value *rx_value_new_shape(rx_pool *pool, int rank, const int64_t *values) {
    rx_value *value = rx_value_new(pool, RX_VALUE_SHAPE, 0);
    value->tensor.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        value->tensor.shape[axis] = values[axis];
    return value;
}

rx_value *rx_value_retain(rx_value *value) {
    rx_buffer_retain(value->self);
    return value;
}

void rx_value_release(rx_value *value) {
    /* A loop can nest tuples to any depth, so those that die wait in a list, not on the stack. */
    rx_buffer *dying = NULL;
    rx_value *const *fields = &value;
    size_t count = 1;
    for (rx_value *owner = NULL;;) {
        for (size_t i = 0; i < count; i++) {
            rx_buffer *self = fields[i] ? fields[i]->self : NULL;
            if (self && self->references == 1) {
                self->next = dying;
                dying = self;
            } else {
                rx_buffer_release(self);
            }
        }
        if (owner) {
            rx_buffer_release(owner->buffer);
            rx_buffer_release(owner->self);
        }
        if (!dying)
            return;
        owner = dying->data;
        dying = dying->next;
        fields = owner->whole ? &owner->whole : owner->fields;
        count = owner->whole ? 1 : owner->field_count;
    }
}

static void count_fields(const rx_value *value, int depth, size_t *count) {
    if (depth > RX_MAX_NESTING || ++*count > RX_MAX_TYPE_SIZE)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "a tuple passes the limit of %d levels or %d fields",
                 RX_MAX_NESTING, RX_MAX_TYPE_SIZE);
    for (size_t i = 0; i < value->field_count; i++)
        count_fields(value->fields[i], depth + 1, count);
}

void rx_check_value_size(const rx_value *value) {
    size_t count = 0;
    count_fields(value, 0, &count);
}

/* Messages need only the outline of a large tuple. */
#define SHOWN_DEPTH 3
#define SHOWN_FIELDS 8

static void print_value(rx_text *text, const rx_value *value, int depth) {
    static const char *const plain[] = {[RX_VALUE_NULL] = "null",
                                        [RX_VALUE_STRING] = "a string",
                                        [RX_VALUE_DTYPE] = "a dtype",
                                        [RX_VALUE_FUNCTION] = "a function",
                                        [RX_VALUE_STORAGE] = "a storage"};
    const rx_tensor *tensor = &value->tensor;
    if (value->kind == RX_VALUE_TENSOR) {
        rx_text_add(text, rx_tensor_string(text->arena, tensor));
    } else if (value->kind == RX_VALUE_SHAPE) {
        rx_text_printf(text, "shape%s",
                       rx_ints_string(text->arena, tensor->shape, (size_t)tensor->rank));
    } else if (value->kind == RX_VALUE_PRIM) {
        rx_text_printf(text, "prim[%s]", rx_dtype_name(tensor->dtype));
    } else if (value->kind == RX_VALUE_TUPLE) {
        size_t shown = depth == SHOWN_DEPTH ? 0 : SHOWN_FIELDS;
        rx_text_add(text, "(");
        for (size_t i = 0; i < value->field_count && i <= shown; i++) {
            rx_text_add(text, i ? ", " : "");
            if (i < shown)
                print_value(text, value->fields[i], depth + 1);
            else
                rx_text_add(text, "...");
        }
        rx_text_add(text, ")");
    } else {
        rx_text_add(text, plain[value->kind]);
    }
}

const char *rx_value_string(rx_arena *arena, const rx_value *value) {
    rx_text text = {.arena = arena};
    print_value(&text, value, 0);
    return rx_text_string(&text);
}
