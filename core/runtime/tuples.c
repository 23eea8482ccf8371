/* Tuples that grow at their end. Each is the start of a longer `whole`, and an append to the
 * longest of them fills the next place there, which none of the others sees. */
#include "runtime/value.h"

static size_t capacity_of(const rx_value *whole) {
    return (whole->self->size - sizeof *whole) / sizeof *whole->fields;
}

static rx_value *start_of(rx_pool *pool, rx_value *whole, size_t count) {
    rx_value *tuple = rx_value_new(pool, RX_VALUE_TUPLE, 0);
    tuple->whole = rx_value_retain(whole);
    tuple->fields = whole->fields;
    tuple->field_count = count;
    return tuple;
}

/* Leaves `skipped` fields out at `position`, and puts `item` there unless it is NULL. */
static rx_value *copy_with_room(rx_pool *pool, const rx_value *tuple, size_t position,
                                size_t skipped, rx_value *item) {
    rx_value *whole = rx_value_new(pool, RX_VALUE_TUPLE, 2 * tuple->field_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < position; i++)
        whole->fields[count++] = rx_value_retain(tuple->fields[i]);
    if (item)
        whole->fields[count++] = rx_value_retain(item);
    for (size_t i = position + skipped; i < tuple->field_count; i++)
        whole->fields[count++] = rx_value_retain(tuple->fields[i]);
    whole->field_count = count;
    rx_value *copy = start_of(pool, whole, count);
    rx_value_release(whole);
    return copy;
}

rx_value *rx_tuple_with(rx_pool *pool, const rx_value *tuple, size_t position, rx_value *item) {
    rx_value *whole = tuple->whole;
    size_t count = tuple->field_count;
    /* Fields that were erased from the end, and that no tuple shows any more, make room. */
    while (whole && whole->self->references == 1 && whole->field_count > count)
        rx_value_release(whole->fields[--whole->field_count]);
    if (!whole || position < count || whole->field_count > count || count == capacity_of(whole))
        return copy_with_room(pool, tuple, position, 0, item);
    whole->fields[whole->field_count++] = rx_value_retain(item);
    return start_of(pool, whole, count + 1);
}

rx_value *rx_tuple_without(rx_pool *pool, const rx_value *tuple, size_t position) {
    if (tuple->whole && position + 1 == tuple->field_count)
        return start_of(pool, tuple->whole, position);
    return copy_with_room(pool, tuple, position, 1, NULL);
}
