/* A power of two takes the radix-2 algorithm. Any other length becomes a convolution with a chirp
 * (Bluestein's algorithm), which two such transforms compute. */
#include "kernels/reductions/fourier.h"

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

typedef struct complex_number {
    double re, im;
} complex_number;

static inline complex_number times(complex_number a, complex_number b) {
    return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline complex_number conjugate(complex_number a) {
    return (complex_number){a.re, -a.im};
}

/* exp(-2 pi i numerator / denominator) */
static complex_number turn(int64_t numerator, int64_t denominator) {
    double angle = -2 * M_PI * (double)numerator / (double)denominator;
    return (complex_number){cos(angle), sin(angle)};
}

typedef struct transform {
    int64_t length, size; /* `size` is the power of two that is transformed */
    bool inverse;
    complex_number *twiddles;
    complex_number *chirp, *filter; /* NULL where `size` is the length */
    rx_workspace work;
    complex_number *rows;
} transform;

static void transform_in_place(const transform *t, complex_number *x) {
    for (int64_t i = 1, reversed = 0; i < t->size; i++) {
        int64_t bit = t->size / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            complex_number swapped = x[i];
            x[i] = x[reversed];
            x[reversed] = swapped;
        }
    }
    for (int64_t half = 1, step = t->size / 2; half < t->size; half *= 2, step /= 2) {
        for (complex_number *block = x; block < x + t->size; block += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                complex_number even = block[i], odd = times(block[half + i], t->twiddles[i * step]);
                block[i] = (complex_number){even.re + odd.re, even.im + odd.im};
                block[half + i] = (complex_number){even.re - odd.re, even.im - odd.im};
            }
        }
    }
}

/* An inverse transform is a forward one between two conjugations. */
static void convolve_with_chirp(const transform *t, complex_number *row, complex_number *work) {
    for (int64_t i = 0; i < t->size; i++)
        work[i] = i < t->length ? times(row[i], t->chirp[i]) : (complex_number){0};
    transform_in_place(t, work);
    for (int64_t i = 0; i < t->size; i++)
        work[i] = conjugate(times(work[i], t->filter[i]));
    transform_in_place(t, work);
    for (int64_t i = 0; i < t->length; i++)
        row[i] = times(conjugate(work[i]), t->chirp[i]);
}

static void transform_rows(void *argument, int64_t begin, int64_t end, int thread) {
    const transform *t = argument;
    for (int64_t index = begin; index < end; index++) {
        complex_number *row = t->rows + index * t->length;
        for (int64_t i = 0; t->inverse && i < t->length; i++)
            row[i] = conjugate(row[i]);
        if (t->chirp)
            convolve_with_chirp(t, row, rx_workspace_of(&t->work, thread));
        else
            transform_in_place(t, row);
        for (int64_t i = 0; t->inverse && i < t->length; i++)
            row[i] = times(conjugate(row[i]), (complex_number){1 / (double)t->length, 0});
    }
}

static void prepare_chirp(rx_cpu *cpu, transform *t) {
    t->chirp = rx_scratch(cpu, t->length, sizeof(complex_number));
    t->filter = rx_scratch(cpu, t->size, sizeof(complex_number));
    t->work = rx_workspace_new(cpu, t->size, sizeof(complex_number));
    memset(t->filter, 0, (size_t)t->size * sizeof(complex_number));
    /* The squares are kept modulo a whole turn, so that the angles stay exact. */
    for (int64_t i = 0, square = 0; i < t->length; i++) {
        t->chirp[i] = turn(square, 2 * t->length);
        t->filter[i] = t->filter[(t->size - i) % t->size] =
            times(conjugate(t->chirp[i]), (complex_number){1 / (double)t->size, 0});
        square = (square + 2 * i + 1) % (2 * t->length);
    }
    transform_in_place(t, t->filter);
}

void rx_kernel_fourier(rx_cpu *cpu, bool inverse, const rx_tensor *x, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor staged = rx_staging(cpu, out, RX_FLOAT64);
    rx_kernel_copy(cpu, x, &staged);
    transform t = {x->shape[x->rank - 2], 1, inverse, .rows = staged.data};
    bool is_power_of_two = (t.length & (t.length - 1)) == 0;
    while (t.size < (is_power_of_two ? t.length : 2 * t.length - 1))
        t.size *= 2;
    t.twiddles = rx_scratch(cpu, t.size / 2 + 1, sizeof(complex_number));
    for (int64_t i = 0; i < t.size / 2; i++)
        t.twiddles[i] = turn(i, t.size);
    if (!is_power_of_two)
        prepare_chirp(cpu, &t);
    rx_parallel_ranges(cpu, rx_tensor_count(out) / 2 / t.length, rx_grain(16 * t.size),
                       transform_rows, &t);
    rx_deliver(cpu, &staged, out);
}
