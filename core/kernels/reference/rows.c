#include <math.h>

#include "kernels/reference/reference.h"

void rx_reference_softmax(const rx_row_options *options, void *out, const void *x, int64_t count) {
    const double *row = x;
    double *result = out, peak = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        peak = row[i] > peak ? row[i] : peak;
    for (int64_t i = 0; i < count; i++) {
        double shifted = row[i] - peak, weight = exp(shifted);
        result[i] = options->logarithm ? shifted : weight;
        sum += weight;
    }
    double log_sum = log(sum);
    for (int64_t i = 0; i < count; i++)
        result[i] = options->logarithm ? result[i] - log_sum : result[i] / sum;
}

void rx_reference_normalize(const rx_row_options *options, void *out, const void *x,
                            int64_t count) {
    const double *row = x, *scale = options->scale, *bias = options->bias;
    double *result = out, sum = 0, squares = 0;
    for (int64_t i = 0; options->center && i < count; i++)
        sum += row[i];
    double mean = sum / (double)count;
    for (int64_t i = 0; i < count; i++)
        squares += (row[i] - mean) * (row[i] - mean);
    double deviation = sqrt(squares / (double)count + options->epsilon);
    for (int64_t i = 0; i < count; i++)
        result[i] = (row[i] - mean) / deviation * (scale ? scale[i] : 1) + (bias ? bias[i] : 0);
}
