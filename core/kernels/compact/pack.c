/* Makes compact weights, a strip at a time, so that no matrix is ever whole in float32. */
#include <float.h>

#include "kernels/compact/tight.h"
#include "kernels/cpu/counts.h"
#include "kernels/kernels.h"
#include "tensor/half.h"

/* The blocks that floats are rounded in. A scale adds a quarter to 4-bit codes, and a sixteenth to
 * 8-bit ones. */
#define INT4_BLOCK 32
#define INT8_BLOCK 64
/* One block for a whole column is padded to this, as the kernels that round activations need. */
#define WHOLE_COLUMN_MULTIPLE 32
/* Up to here, codes and zeros are exact in float32, and their sums in int32. */
#define LARGEST_INTEGER 65536
/* Padding is multiplied by zeros, so it must stay finite. So must a scale times a run's sum. */
#define LARGEST_WEIGHT 0x1p60

/* ---- Reading strips ---- */

/* Gives 16 rows of a matrix at a time as float32, padded with zeros to `width`. */
typedef struct strip_reader {
    rx_cpu *cpu;
    rx_tensor matrix;
    void *bytes; /* for a strip as it is stored */
    int64_t width;
    float *floats;
} strip_reader;

static strip_reader reader_of(rx_cpu *cpu, const rx_tensor *matrix, int64_t width) {
    strip_reader reader = {cpu, *matrix, .width = width};
    reader.bytes = rx_scratch(cpu, RX_STRIP_COLUMNS * width, rx_dtype_size(matrix->dtype));
    reader.floats = rx_scratch_zeros(cpu, RX_STRIP_COLUMNS * width, sizeof(float));
    return reader;
}

/* Returns how many rows the strip has. */
static int64_t read_strip(const strip_reader *reader, int64_t first) {
    int64_t count = rx_lesser(RX_STRIP_COLUMNS, reader->matrix.shape[0] - first);
    rx_tensor rows = rx_tensor_slice(&reader->matrix, 0, first, count, 1);
    /* A cast needs its elements aligned, and a narrow integer has one only to int8. */
    rx_tensor aligned =
        rx_tensor_of(rx_dtype_is_narrow(rows.dtype) ? RX_INT8 : rows.dtype, 2, rows.shape);
    aligned.data = reader->bytes;
    rx_tensor floats = {RX_FLOAT32, 2, reader->floats, {count, rows.shape[1]}, {reader->width, 1}};
    rx_kernel_copy(reader->cpu, &rows, &aligned);
    rx_kernel_copy(reader->cpu, &aligned, &floats);
    return count;
}

/* ---- Writing them ---- */

static int64_t padded_depth(const rx_compact_layout *layout) {
    return rx_round_up(layout->depth, layout->block);
}

/* Without an arena, in scratch memory. */
static rx_compact blank(rx_cpu *cpu, rx_arena *arena, rx_compact_layout layout) {
    int64_t size =
        rx_checked_mul(rx_pieces(layout.columns, RX_STRIP_COLUMNS), rx_strip_bytes(&layout));
    rx_compact compact = {layout, arena ? rx_tensor_new(arena, RX_UINT8, 1, &size)
                                        : rx_scratch_tensor(cpu, RX_UINT8, 1, &size)};
    memset(compact.bytes.data, 0, (size_t)size);
    return compact;
}

static uint8_t *strip_of(const rx_compact *compact, int64_t column) {
    return (uint8_t *)compact->bytes.data +
           column / RX_STRIP_COLUMNS * rx_strip_bytes(&compact->layout);
}

/* One column of one block. */
typedef struct coded_run {
    const float *codes;
    float lowest; /* the code that is stored as 0 */
    float scale, zero, offset;
} coded_run;

static uint32_t four_codes(const float *codes, float lowest, int largest) {
    uint32_t word = 0;
    for (int i = 0; i < 4; i++)
        word |= (uint32_t)((int)(codes[i] - lowest) & largest) << 8 * i;
    return word;
}

static void write_run(const rx_compact_layout *layout, uint8_t *block, int64_t lane,
                      const coded_run *run) {
    const rx_weight_traits *traits = &rx_weight_formats[layout->format];
    uint32_t *word = (uint32_t *)block + lane;
    for (int64_t k = 0; k < layout->block; k += traits->rows_per_line, word += RX_STRIP_COLUMNS) {
        *word = four_codes(run->codes + k, run->lowest, traits->largest_code);
        if (layout->format == RX_WEIGHTS_INT4)
            *word |= four_codes(run->codes + k + 4, run->lowest, traits->largest_code) << 4;
    }
    *word = rx_float_bits(run->scale);
    if (layout->has_zeros)
        *(word += RX_STRIP_COLUMNS) = rx_float_bits(run->zero - run->lowest);
    if (layout->has_offsets)
        word[RX_STRIP_COLUMNS] = rx_float_bits(run->offset);
}

/* ---- Codes that a model brings ---- */

typedef struct range {
    float low, high;
    bool is_finite, is_integral;
} range;

/* NaN if any of them is. */
static float extreme_of(rx_cpu *cpu, rx_reduction reduction, float *values, int64_t count) {
    float extreme;
    rx_kernel_reduce(cpu, reduction, &(rx_tensor){RX_FLOAT32, 1, values, {count}, {1}}, 1,
                     &(rx_tensor){RX_FLOAT32, 1, &extreme, {1}, {1}});
    return extreme;
}

static range range_of(rx_cpu *cpu, const rx_tensor *matrix) {
    strip_reader reader = reader_of(cpu, matrix, matrix->shape[1]);
    range found = {INFINITY, -INFINITY, true, true};
    bool is_float = rx_dtype_is(matrix->dtype, RX_FLOATS);
    for (int64_t first = 0; first < matrix->shape[0]; first += RX_STRIP_COLUMNS) {
        int64_t count = read_strip(&reader, first) * reader.width;
        float low = extreme_of(cpu, RX_REDUCE_MIN, reader.floats, count);
        float high = extreme_of(cpu, RX_REDUCE_MAX, reader.floats, count);
        found.low = fminf(found.low, low);
        found.high = fmaxf(found.high, high);
        found.is_finite &= isfinite(low) && isfinite(high);
        found.is_integral &= low >= -LARGEST_INTEGER && high <= LARGEST_INTEGER;
        for (int64_t i = 0; is_float && found.is_integral && i < count; i++)
            found.is_integral = reader.floats[i] == (float)(int32_t)reader.floats[i];
    }
    return found;
}

/* Absent parameters are zeros. */
static range range_of_parameters(rx_cpu *cpu, const rx_tensor *parameters) {
    return parameters->data ? range_of(cpu, parameters) : (range){0, 0, true, true};
}

static double magnitude_of(range values) {
    return values.is_finite ? fmaxf(-values.low, values.high) : INFINITY;
}

static bool choose_layout(rx_cpu *cpu, const rx_coded_matrix *matrix, rx_compact_layout *layout,
                          range *out_codes) {
    *layout = (rx_compact_layout){RX_WEIGHTS_INT4, matrix->codes.shape[1], matrix->codes.shape[0],
                                  matrix->block, .has_offsets = matrix->offsets.data != NULL};
    if (layout->block >= layout->depth)
        layout->block = rx_round_up(layout->depth, WHOLE_COLUMN_MULTIPLE);
    if (layout->block % RX_LEAST_BLOCK != 0)
        return false;
    range codes = range_of(cpu, &matrix->codes), zeros = range_of_parameters(cpu, &matrix->zeros);
    double largest =
        (magnitude_of(codes) + magnitude_of(zeros)) * magnitude_of(range_of(cpu, &matrix->scales)) +
        magnitude_of(range_of_parameters(cpu, &matrix->offsets));
    if (!codes.is_integral || codes.high - codes.low > UINT8_MAX ||
        !(largest <= fmin(matrix->limit, LARGEST_WEIGHT)))
        return false;
    if (codes.high - codes.low > (float)rx_weight_formats[RX_WEIGHTS_INT4].largest_code)
        layout->format = RX_WEIGHTS_INT8;
    *out_codes = codes;
    layout->has_zeros = !zeros.is_integral || zeros.low != zeros.high;
    layout->zero = layout->has_zeros ? 0 : (int32_t)(zeros.low - codes.low);
    return true;
}

bool rx_pack_coded(rx_cpu *cpu, rx_arena *arena, const rx_coded_matrix *matrix, rx_compact *out) {
    rx_compact_layout layout;
    range codes;
    if (!choose_layout(cpu, matrix, &layout, &codes))
        return false;
    coded_run run = {.lowest = codes.low};
    *out = blank(cpu, matrix->stays_loose ? arena : NULL, layout);
    int64_t blocks = matrix->scales.shape[1], block_bytes = rx_block_bytes(&layout);
    enum { CODES, SCALES, ZEROS, OFFSETS, PARTS };
    const strip_reader parts[PARTS] = {
        reader_of(cpu, &matrix->codes, padded_depth(&layout)),
        reader_of(cpu, &matrix->scales, blocks),
        reader_of(cpu, layout.has_zeros ? &matrix->zeros : &matrix->scales, blocks),
        reader_of(cpu, layout.has_offsets ? &matrix->offsets : &matrix->scales, blocks)};
    for (int64_t first = 0, count = 0; first < layout.columns; first += count) {
        for (int part = 0; part < PARTS; part++)
            count = read_strip(&parts[part], first);
        uint8_t *strip = strip_of(out, first);
        for (int64_t lane = 0, i = 0; lane < count; lane++) {
            for (int64_t block = 0; block < blocks; block++, i++) {
                run.codes = parts[CODES].floats + i * layout.block;
                run.scale = parts[SCALES].floats[i];
                run.zero = parts[ZEROS].floats[i];
                run.offset = parts[OFFSETS].floats[i];
                write_run(&layout, strip + block * block_bytes, lane, &run);
            }
        }
    }
    if (!matrix->stays_loose)
        *out = rx_tightened(arena, out, (int)(codes.high - codes.low));
    return true;
}

/* ---- Floats ---- */

static void write_halves(const rx_compact_layout *layout, uint16_t *strip, int64_t lane,
                         const float *column) {
    for (int64_t k = 0; k < layout->depth; k++) {
        if (layout->format == RX_WEIGHTS_FLOAT16)
            strip[k * RX_STRIP_COLUMNS + lane] = rx_float_to_float16(column[k]);
        else
            strip[(k / 2 * RX_STRIP_COLUMNS + lane) * 2 + k % 2] = rx_float_to_bfloat16(column[k]);
    }
}

/* Replaces the values by their codes, and returns the scale. There is one more negative code than
 * positive ones, so the value of the largest magnitude gets that one, whatever its sign. */
static float round_to_codes(float *values, int64_t count, int32_t zero) {
    float extreme = 0, highest = (float)(zero - 1);
    for (int64_t i = 0; i < count; i++)
        extreme = fabsf(values[i]) > fabsf(extreme) ? values[i] : extreme;
    float scale = -extreme / (float)zero, inverse = fabsf(scale) >= FLT_MIN ? 1 / scale : 0;
    for (int64_t i = 0; i < count; i++) {
        float code = (float)((int32_t)(values[i] * inverse + (float)zero + 0.5F) - zero);
        values[i] = code < highest ? code : highest;
    }
    return scale;
}

static void write_rounded(const rx_compact_layout *layout, uint8_t *strip, int64_t lane,
                          float *column) {
    int64_t block_bytes = rx_block_bytes(layout);
    for (int64_t k = 0; k < layout->depth; k += layout->block, strip += block_bytes) {
        coded_run run = {column + k, (float)-layout->zero};
        run.scale = round_to_codes(column + k, layout->block, layout->zero);
        write_run(layout, strip, lane, &run);
    }
}

static bool fits(rx_cpu *cpu, const rx_tensor *floats, rx_weight_format format) {
    if (format == RX_WEIGHTS_FLOAT16)
        return floats->dtype == RX_FLOAT16;
    return (format == RX_WEIGHTS_BFLOAT16 && floats->dtype == RX_BFLOAT16) ||
           magnitude_of(range_of(cpu, floats)) <= LARGEST_WEIGHT;
}

bool rx_pack_floats(rx_cpu *cpu, rx_arena *arena, const rx_tensor *floats, rx_weight_format format,
                    rx_compact *out) {
    if (!fits(cpu, floats, format))
        return false;
    int largest = rx_weight_formats[format].largest_code;
    rx_compact_layout layout = {format, floats->shape[1], floats->shape[0],
                                format == RX_WEIGHTS_INT8 ? INT8_BLOCK : INT4_BLOCK,
                                .zero = (largest + 1) / 2};
    *out = blank(cpu, arena, layout);
    strip_reader reader = reader_of(cpu, floats, padded_depth(&layout));
    for (int64_t first = 0, count; first < layout.columns; first += count) {
        count = read_strip(&reader, first);
        uint8_t *strip = strip_of(out, first);
        for (int64_t lane = 0; lane < count; lane++) {
            float *column = reader.floats + lane * reader.width;
            if (largest)
                write_rounded(&layout, strip, lane, column);
            else
                write_halves(&layout, (uint16_t *)strip, lane, column);
        }
    }
    return true;
}
