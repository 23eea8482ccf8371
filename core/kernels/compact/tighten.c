/* Makes tight strips of loose ones. What can be saved is found from the values alone. */
#include <math.h>
#include <string.h>

#include "kernels/compact/tight.h"
#include "kernels/cpu/counts.h"

/* Loosening takes time in each run, which a smaller saving would not be worth. */
#define LARGEST_TIGHT_SHARE 0.85
#define LINE_WORDS (RX_LINE_BYTES / 4)

/* One parameter of one column, in the blocks that share a factor. */
typedef struct series {
    const float *first;
    int64_t count, stride;
} series;

/* Euclid's algorithm, which is exact here. Gives up with NaN below `least`. */
static double common_divisor(double a, double b, double least) {
    while (b != 0) {
        if (b < least)
            return NAN;
        double rest = a - b * (double)(int64_t)(a / b);
        a = b;
        b = rest;
    }
    return a;
}

/* The float of which all the values are int8 multiples, or NaN. */
static float factor_of(series values) {
    float extreme = 0;
    for (int64_t i = 0; i < values.count; i++) {
        float value = values.first[i * values.stride];
        extreme = fabsf(value) > fabsf(extreme) ? value : extreme;
    }
    if (extreme == 0)
        return 1;
    double divisor = fabsf(extreme), least = divisor / -INT8_MIN;
    for (int64_t i = 0; i < values.count && !isnan(divisor); i++) {
        double size = fabsf(values.first[i * values.stride]);
        divisor = common_divisor(fmax(size, divisor), fmin(size, divisor), least);
    }
    /* Only the negative multiples reach 128. */
    float factor = (float)(extreme > 0 && divisor == least ? -divisor : divisor);
    for (int64_t i = 0; i < values.count; i++) {
        float value = values.first[i * values.stride], multiple = value / factor;
        if (!(multiple <= INT8_MAX) || (float)(int8_t)multiple * factor != value)
            return NAN;
    }
    return factor;
}

typedef struct tightening {
    const rx_compact_layout *layout;
    rx_tight_strip form;
    const char *loose; /* one strip */
    char *tight;
    uint8_t picks[UINT8_MAX + 1]; /* what stands for each byte of codes */
} tightening;

static const float *loose_parameter(const tightening *job, int index, int64_t block) {
    return (const float *)(job->loose + block * rx_block_bytes(job->layout) +
                           (job->form.block_lines + index) * RX_LINE_BYTES);
}

static series series_of(const tightening *job, int index, int64_t block, int64_t lane) {
    return (series){loose_parameter(job, index, block) + lane,
                    rx_lesser(job->form.blocks_per_factor, job->form.blocks - block),
                    rx_block_bytes(job->layout) / (int64_t)sizeof(float)};
}

static bool factors_in_strip(const tightening *job, int index) {
    for (int64_t block = 0; block < job->form.blocks; block += job->form.blocks_per_factor)
        for (int64_t lane = 0; lane < RX_STRIP_COLUMNS; lane++)
            if (isnan(factor_of(series_of(job, index, block, lane))))
                return false;
    return true;
}

static bool factors_everywhere(const rx_compact *loose, int index) {
    tightening job = {&loose->layout, rx_tight_strip_of(&loose->layout), loose->bytes.data};
    bool factors = job.form.blocks_per_factor > 1 && job.form.blocks > 1;
    for (int64_t column = 0; factors && column < job.layout->columns; column += RX_STRIP_COLUMNS) {
        factors = factors_in_strip(&job, index);
        job.loose += rx_strip_bytes(job.layout);
    }
    return factors;
}

/* ---- Writing ---- */

static void write_plane(const tightening *job, const rx_bit_plane *plane) {
    for (int64_t block = 0, line = 0; block < job->form.blocks; block++) {
        const uint8_t *codes = (const void *)(job->loose + block * rx_block_bytes(job->layout));
        for (int64_t i = 0; i < job->form.block_lines; i++, line++, codes += RX_LINE_BYTES) {
            uint32_t from[LINE_WORDS];
            memcpy(from, codes, sizeof from);
            for (int at = 0; job->form.palette && at < RX_LINE_BYTES; at++)
                ((uint8_t *)from)[at] = job->picks[codes[at]];
            uint32_t *to = (void *)(job->tight + rx_line_in_plane(plane, line));
            int shift = rx_shift_in_plane(plane, line);
            for (int word = 0; word < LINE_WORDS; word++)
                to[word] |= (from[word] >> plane->position & plane->mask) << shift;
        }
    }
}

static void write_factored(const tightening *job, int index) {
    const rx_tight_parameter *parameter = &job->form.parameters[index];
    float *factor = (float *)(job->tight + parameter->start);
    int8_t *multiples = (int8_t *)job->tight + parameter->multiples;
    for (int64_t block = 0; block < job->form.blocks; block += job->form.blocks_per_factor) {
        for (int64_t lane = 0; lane < RX_STRIP_COLUMNS; lane++, factor++) {
            series values = series_of(job, index, block, lane);
            *factor = factor_of(values);
            for (int64_t i = 0; i < values.count; i++)
                multiples[(block + i) * RX_STRIP_COLUMNS + lane] =
                    (int8_t)(values.first[i * values.stride] / *factor);
        }
    }
}

static void write_strip(const tightening *job) {
    for (int i = 0; i < 2; i++)
        if (job->form.planes[i].width > 0)
            write_plane(job, &job->form.planes[i]);
    for (int index = 0; index < job->form.parameter_count; index++) {
        const rx_tight_parameter *parameter = &job->form.parameters[index];
        if (parameter->is_factored)
            write_factored(job, index);
        for (int64_t block = 0; !parameter->is_factored && block < job->form.blocks; block++)
            memcpy(job->tight + parameter->start + block * RX_LINE_BYTES,
                   loose_parameter(job, index, block), RX_LINE_BYTES);
    }
}

/* Seven bits would take a third plane. */
static int bits_for(int largest_code) {
    int bits = 1;
    while (largest_code >> bits)
        bits++;
    return bits == 7 ? 8 : bits;
}

/* Lists the bytes of codes that occur, and returns their number. It stops at one too many. */
static int find_palette(const rx_compact *loose, uint8_t *out) {
    int64_t step = rx_block_bytes(&loose->layout), codes = rx_block_element_bytes(&loose->layout);
    const uint8_t *bytes = loose->bytes.data;
    bool is_listed[UINT8_MAX + 1] = {false};
    int count = 0;
    for (int64_t block = 0; block < loose->bytes.shape[0]; block += step) {
        for (int64_t at = block; at < block + codes; at++) {
            if (is_listed[bytes[at]])
                continue;
            if (count == RX_PALETTE_SIZE)
                return count + 1;
            is_listed[bytes[at]] = true;
            out[count++] = bytes[at];
        }
    }
    return count;
}

static bool saves_enough(const rx_compact_layout *layout) {
    return (double)rx_tight_strip_of(layout).size <=
           LARGEST_TIGHT_SHARE * (double)rx_strip_bytes(layout);
}

static rx_compact_layout choose_layout(const rx_compact *loose, int largest_code) {
    rx_compact_layout layout = loose->layout;
    layout.tight_bits = bits_for(largest_code);
    int used = layout.format == RX_WEIGHTS_INT8 ? find_palette(loose, layout.palette) : 0;
    layout.has_palette = used > 0 && used <= RX_PALETTE_SIZE;
    if (layout.has_palette)
        layout.tight_bits = bits_for(used - 1);
    int count = rx_tight_strip_of(&layout).parameter_count;
    layout.factored = (1U << count) - 1;
    for (int index = 0; index < count && saves_enough(&layout); index++)
        if (!factors_everywhere(loose, index))
            layout.factored &= ~(1U << index);
    return saves_enough(&layout) ? layout : loose->layout;
}

rx_compact rx_tightened(rx_arena *arena, const rx_compact *loose, int largest_code) {
    rx_compact_layout layout = choose_layout(loose, largest_code);
    int64_t strips = rx_pieces(layout.columns, RX_STRIP_COLUMNS);
    tightening job = {&layout, rx_tight_strip_of(&layout), loose->bytes.data};
    int64_t size = layout.tight_bits ? strips * job.form.size : loose->bytes.shape[0];
    rx_compact result = {layout, rx_tensor_new(arena, RX_UINT8, 1, &size)};
    if (!layout.tight_bits) {
        memcpy(result.bytes.data, loose->bytes.data, (size_t)size);
        return result;
    }
    for (int i = RX_PALETTE_SIZE; layout.has_palette && i-- > 0;)
        job.picks[layout.palette[i]] = (uint8_t)i;
    job.tight = memset(result.bytes.data, 0, (size_t)size);
    for (int64_t strip = 0; strip < strips; strip++) {
        write_strip(&job);
        job.loose += rx_strip_bytes(&layout);
        job.tight += job.form.size;
    }
    return result;
}
