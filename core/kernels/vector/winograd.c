/* The transforms of Winograd's F(2x2, 3x3), on the points 0, 1, -1 and infinity, and of
 * F(4x4, 3x3), which adds 2 and -2. Each is a transform of lines, down the columns and then along
 * the rows. */
#include <math.h>

#include "kernels/vector/vector.h"

#define MAX_POINTS 6

INLINE vec plus_times(vec x, float factor, vec y) {
    return mul_add(splat(factor), y, x);
}

INLINE void transform_weights(int side, const vec *g, vec *out) {
    vec ends = g[0] + g[2];
    out[0] = g[0];
    out[side + 1] = g[2];
    if (side == 2) {
        out[1] = (ends + g[1]) * 0.5f;
        out[2] = (ends - g[1]) * 0.5f;
        return;
    }
    vec even = plus_times(g[0], 4, g[2]);
    out[1] = (ends + g[1]) * (-1.0f / 6);
    out[2] = (ends - g[1]) * (-1.0f / 6);
    out[3] = plus_times(even, 2, g[1]) * (1.0f / 24);
    out[4] = plus_times(even, -2, g[1]) * (1.0f / 24);
}

INLINE void transform_input(int side, const vec *d, vec *out) {
    if (side == 2) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }
    vec even1 = plus_times(d[4], -4, d[2]), odd1 = plus_times(d[3], -4, d[1]);
    vec even2 = d[4] - d[2], odd2 = d[3] - d[1];
    out[0] = plus_times(d[0] - d[2], 0.25f, even2);
    out[1] = even1 + odd1;
    out[2] = even1 - odd1;
    out[3] = plus_times(even2, 2, odd2);
    out[4] = plus_times(even2, -2, odd2);
    out[5] = plus_times(d[5] - d[3], -4, odd2);
}

INLINE void transform_output(int side, const vec *m, vec *out) {
    vec sum1 = m[1] + m[2], difference1 = m[1] - m[2];
    if (side == 2) {
        out[0] = m[0] + sum1;
        out[1] = difference1 + m[3];
        return;
    }
    vec sum2 = m[3] + m[4], difference2 = m[3] - m[4];
    out[0] = m[0] + sum1 + sum2;
    out[1] = plus_times(difference1, 2, difference2);
    out[2] = plus_times(sum1, 4, sum2);
    out[3] = plus_times(difference1, 8, difference2) + m[5];
}

#define EACH(index, count)                                                                         \
    UNROLLED                                                                                       \
    for (int index = 0; index < (count); index++)

INLINE void weight_tile(int side, const float *window, float *points, int64_t stride) {
    int span = side + 2;
    vec columns[3][MAX_POINTS], line[MAX_POINTS];
    EACH (x, 3) {
        EACH (y, 3)
            line[y] = load(window + (y * 3 + x) * PANEL_WIDTH);
        transform_weights(side, line, columns[x]);
    }
    EACH (y, span) {
        transform_weights(side, (vec[]){columns[0][y], columns[1][y], columns[2][y]}, line);
        EACH (x, span)
            store(points + (y * span + x) * stride, line[x]);
    }
}

/* Both transforms prefetch for the next tile to the right: a tile touches too many rows at once for
 * the hardware to follow. */
INLINE void input_tile(int side, const float *const *pixels, int64_t channels, int64_t channel,
                       float *points, int64_t stride) {
    int span = side + 2;
    if (channel % LINE_FLOATS == 0) {
        EACH (y, span)
            EACH (x, side)
                prefetch(pixels[y * span + 2 + x] + channel,
                         side * channels * (int64_t)sizeof(float));
    }
    vec columns[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], result[MAX_POINTS];
    EACH (x, span) {
        EACH (y, span)
            line[y] = load(pixels[y * span + x] + channel);
        transform_input(side, line, columns[x]);
    }
    EACH (y, span) {
        EACH (x, span)
            line[x] = columns[x][y];
        transform_input(side, line, result);
        EACH (x, span)
            store(points + (y * span + x) * stride + channel, result[x]);
    }
}

INLINE void output_tile(int side, const float *points, int64_t stride, const rx_output_tile *tile,
                        int64_t channel, int64_t count) {
    int span = side + 2;
    vec columns[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], result[MAX_POINTS];
    EACH (x, span) {
        EACH (y, span)
            line[y] = load_up_to(points + (y * span + x) * stride + channel, count);
        transform_output(side, line, columns[x]);
    }
    int64_t to_next_tile = side * tile->column_stride * (int64_t)sizeof(float);
    EACH (y, side) {
        EACH (x, span)
            line[x] = columns[x][y];
        transform_output(side, line, result);
        EACH (x, side) {
            int64_t offset = y * tile->row_stride + x * tile->column_stride + channel;
            if (y >= tile->rows || x >= tile->columns)
                continue;
            prefetch(tile->out + offset, to_next_tile);
            if (tile->finish.residual)
                prefetch(tile->finish.residual + offset, to_next_tile);
            store_up_to(tile->out + offset,
                        finished(result[x], &tile->finish, offset, channel, count), count);
        }
    }
}

static void weights(int side, const float *window, float *points, int64_t stride) {
    for (int64_t column = 0; column < PANEL_WIDTH; column += LANES) {
        if (side == 2)
            weight_tile(2, window + column, points + column, stride);
        else
            weight_tile(4, window + column, points + column, stride);
    }
}

DEFINE_SUM_OF_LANES(float, vec)

static void energies(const float *pixels, int64_t count, int64_t stride, int64_t channels,
                     float *out) {
    for (int64_t i = 0; i < count; i++, pixels += stride) {
        vec sum = splat(0);
        int64_t channel = 0;
        for (; channel + 2 * LANES <= channels; channel += 2 * LANES) {
            vec first = load(pixels + channel), second = load(pixels + channel + LANES);
            sum += mul_add(first, first, second * second);
        }
        for (; channel < channels; channel += LANES) {
            vec rest = load_up_to(pixels + channel, channels - channel);
            sum = mul_add(rest, rest, sum);
        }
        float energy = sum_of_lanes(sum);
        out[i] = energy < INFINITY ? energy : INFINITY;
    }
}

static void input(int side, const float *const *pixels, int64_t channels, float *points,
                  int64_t stride) {
    for (int64_t next = 0; next < channels; next += LANES) {
        int64_t channel = rx_lesser(next, channels - LANES); /* the last two may overlap */
        if (side == 2)
            input_tile(2, pixels, channels, channel, points, stride);
        else
            input_tile(4, pixels, channels, channel, points, stride);
    }
}

static void output_ragged(int side, const float *points, int64_t stride, const rx_output_tile *tile,
                          int64_t channel) {
    if (side == 2)
        output_tile(2, points, stride, tile, channel, tile->channels % LANES);
    else
        output_tile(4, points, stride, tile, channel, tile->channels % LANES);
}

static void output(int side, const float *points, int64_t stride, const rx_output_tile *tile) {
    rx_output_tile local = *tile; /* which the stores cannot be taken to change */
    int64_t channel = 0;
    for (; channel + LANES <= local.channels; channel += LANES) {
        if (side == 2)
            output_tile(2, points, stride, &local, channel, LANES);
        else
            output_tile(4, points, stride, &local, channel, LANES);
    }
    if (channel < local.channels)
        output_ragged(side, points, stride, tile, channel);
}

static void plain_output(int side, const float *points, int64_t stride,
                         const rx_output_tile *tile) {
    for (int64_t y = 0; y < tile->rows; y++) {
        for (int64_t x = 0; x < tile->columns; x++) {
            for (int64_t channel = 0; channel < tile->channels; channel += LANES) {
                int64_t offset = y * tile->row_stride + x * tile->column_stride + channel;
                int64_t count = tile->channels - channel;
                vec sum = load_up_to(points + (y * side + x) * stride + channel, count);
                store_up_to(tile->out + offset,
                            finished(sum, &tile->finish, offset, channel, count), count);
            }
        }
    }
}

const rx_vector_winograd ISA(rx_vector_winograd) = {weights, energies, input, output, plain_output};
