#include "service/debugging/statistics.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

static bool has_elements(const rx_value *value) {
    return value->kind == RX_VALUE_TENSOR || value->kind == RX_VALUE_PRIM;
}

static double element_at(const rx_tensor *dense, int64_t position) {
    if (dense->dtype == RX_FLOAT32)
        return ((const float *)dense->data)[position];
    return rx_load_double(dense->dtype, (const char *)dense->data +
                                            (size_t)position * rx_dtype_size(dense->dtype));
}

static void add_tensor(rx_statistics *total, const rx_tensor *dense) {
    int64_t count = rx_tensor_count(dense), finite = 0;
    double low = total->finite ? total->min : INFINITY,
           high = total->finite ? total->max : -INFINITY;
    /* Each element is scaled before it is added, so that the sum of finite values stays finite. */
    double scaled_sum = 0;
    const double scale = ldexp(1, -64 + __builtin_clzll((uint64_t)count | 1));
    for (int64_t i = 0; i < count; i++) {
        double element = element_at(dense, i);
        if (!isfinite(element)) {
            total->nans += isnan(element) != 0;
            total->infinities += isinf(element) != 0;
            continue;
        }
        finite++;
        low = element < low ? element : low;
        high = element > high ? element : high;
        scaled_sum += element * scale;
    }
    if (finite == 0)
        return;
    total->finite += finite;
    double share = (double)finite / (double)total->finite;
    total->mean = total->mean * (1 - share) + scaled_sum / (double)finite / scale * share;
    total->min = low;
    total->max = high;
}

void rx_add_statistics(rx_statistics *statistics, rx_cpu *cpu, const rx_value *value) {
    for (size_t i = 0; value->kind == RX_VALUE_TUPLE && i < value->field_count; i++)
        rx_add_statistics(statistics, cpu, value->fields[i]);
    if (!has_elements(value) || value->tensor.dtype == RX_DTYPE_STRING)
        return;
    rx_tensor dense = rx_row_major(cpu, &value->tensor, value->tensor.dtype);
    add_tensor(statistics, &dense);
    rx_release_scratch(cpu);
}

static bool elements_agree(const rx_tensor *actual, const rx_tensor *expected, int64_t position,
                           rx_tolerance tolerance) {
    if (!rx_dtype_is(actual->dtype, RX_FLOATS) && !rx_dtype_is(expected->dtype, RX_FLOATS))
        return rx_load_int(actual->dtype, rx_tensor_element(actual, position)) ==
               rx_load_int(expected->dtype, rx_tensor_element(expected, position));
    double got = element_at(actual, position), wanted = element_at(expected, position);
    if (!isfinite(got) || !isfinite(wanted))
        return got == wanted || (isnan(got) && isnan(wanted));
    return fabs(got - wanted) <= tolerance.absolute + tolerance.relative * fabs(wanted);
}

static bool tensors_differ(rx_arena *arena, const rx_tensor *actual, const rx_tensor *expected,
                           rx_tolerance tolerance, rx_difference *out) {
    int64_t count = rx_tensor_count(actual), first = 0;
    for (int64_t i = 0; i < count; i++) {
        if (elements_agree(actual, expected, i, tolerance))
            continue;
        first = out->mismatches++ ? first : i;
        out->largest_error =
            fmax(out->largest_error, fabs(element_at(actual, i) - element_at(expected, i)));
    }
    if (out->mismatches == 0)
        return false;
    out->actual = element_at(actual, first);
    out->expected = element_at(expected, first);
    out->rank = actual->rank;
    for (int axis = actual->rank - 1; axis >= 0; first /= actual->shape[axis--])
        out->index[axis] = first % actual->shape[axis];
    out->message = rx_format(
        arena, "%" PRId64 " of %" PRId64 " elements differ; the first, at %s, is %.9g and not %.9g",
        out->mismatches, count, rx_ints_string(arena, out->index, (size_t)out->rank), out->actual,
        out->expected);
    return true;
}

static bool same_form(const rx_value *a, const rx_value *b) {
    if (a->kind != b->kind && !(has_elements(a) && has_elements(b)))
        return false;
    if (a->kind != RX_VALUE_SHAPE && !has_elements(a))
        return a->field_count == b->field_count;
    return a->tensor.rank == b->tensor.rank &&
           memcmp(a->tensor.shape, b->tensor.shape, (size_t)a->tensor.rank * sizeof(int64_t)) == 0;
}

bool rx_values_differ(rx_arena *arena, rx_cpu *cpu, const rx_value *actual,
                      const rx_value *expected, rx_tolerance tolerance, rx_difference *out) {
    if (!same_form(actual, expected)) {
        out->message = rx_format(arena, "it is %s, not %s", rx_value_string(arena, actual),
                                 rx_value_string(arena, expected));
        return true;
    }
    for (size_t i = 0; actual->kind == RX_VALUE_TUPLE && i < actual->field_count; i++) {
        if (rx_values_differ(arena, cpu, actual->fields[i], expected->fields[i], tolerance, out)) {
            out->message = rx_format(arena, "in field %zu, %s", i, out->message);
            return true;
        }
    }
    if (!has_elements(actual))
        return false;
    rx_tensor got = rx_row_major(cpu, &actual->tensor, actual->tensor.dtype);
    rx_tensor wanted = rx_row_major(cpu, &expected->tensor, expected->tensor.dtype);
    bool differ = tensors_differ(arena, &got, &wanted, tolerance, out);
    rx_release_scratch(cpu);
    return differ;
}
