/* Winograd convolution for 3x3 windows.
 *
 * A task transforms a block of input tiles, multiplies them by the weights at each point of a tile,
 * and transforms the products back, a band of output channels at a time, all within the cache. The
 * weights lie in the order of their use: [band, point, panel, input channel, panel width].
 *
 * The transforms mix all the pixels of a tile, so a huge or infinite one would disturb outputs
 * whose windows do not hold it. A tile whose pixels differ widely in size is therefore computed
 * directly. That is rare, so it reads the model's own weights, which otherwise stay on the disk.
 *
 * Under a dilation, the pixels that lie that far apart are an image of their own: a phase. */
#include <math.h>
#include <string.h>

#include "kernels/tuned/tuned.h"

#define MAX_POINTS 36
#define TAPS 9
/* Of the sums of squares of a tile's pixels, the largest may be this many times the least. */
#define MOST_CONTRAST 256
#define BAND 64
/* At least the lanes of any vector. */
#define LEAST_INPUTS 16
/* F(4x4) has 4 times the weights and F(2x2) 16/9 times. Below this area, too few tiles share
 * each weight of the first to pay for reading it. */
#define LEAST_AREA_FOR_4 144
/* A smaller image, or phase, pays for neither, and wastes much of its tiles. */
#define LEAST_PHASE_AREA 25
/* Where the area is not known, wider dilations than this are taken to give such phases. */
#define MOST_PHASES 16
/* Where the area is not known: wider layers than this come late in a network, on small images. */
#define MOST_WEIGHTS_FOR_4 65536
/* Short blocks of tiles stay in the cache, and long ones read the weights less often. */
#define MOST_WEIGHTS_FOR_SHORT_BLOCKS 8192
#define SHORT_BLOCK_TILES 24
#define LONG_BLOCK_TILES 48
#define MOST_BLOCK_TILES 96
/* Keeps the points of a tile from falling into the same cache sets. */
#define SKEW 16

int rx_winograd_side(const rx_convolution *conv, const rx_tensor *weight) {
    const rx_window *window = &conv->window;
    int64_t outputs = weight->shape[0], inputs = weight->shape[1];
    bool fits = window->rank == 2 && conv->groups == 1 && inputs >= LEAST_INPUTS;
    /* A window that held only padding would take the rounding errors of its neighbours. */
    for (int i = 0; fits && i < 2; i++)
        fits = window->size[i] == 3 && window->stride[i] == 1 &&
               rx_greater(window->pad_before[i], window->pad_after[i]) - window->dilation[i] <=
                   window->dilation[i];
    int64_t phases = window->dilation[0] * window->dilation[1];
    if (!fits || phases > (conv->output_area ? conv->output_area / LEAST_PHASE_AREA : MOST_PHASES))
        return 0;
    if (conv->output_area == 0)
        return inputs * outputs <= MOST_WEIGHTS_FOR_4 ? 4 : 2;
    return conv->output_area >= LEAST_AREA_FOR_4 ? 4 : 2;
}

static int64_t points_of(int side) {
    return (int64_t)(side + 2) * (side + 2);
}

/* From one point's weights to the next's, in the band that starts at that output. */
static int64_t point_stride(const rx_isa *isa, int64_t inputs, int64_t outputs, int64_t band) {
    return rx_panels_size(isa, inputs, rx_lesser(BAND, outputs - band)) + SKEW;
}

static float *weights_of_band(const rx_packed *packed, int64_t inputs, int64_t band) {
    return (float *)packed->data +
           points_of(packed->tile_side) * (band * inputs + band / BAND * SKEW);
}

int64_t rx_winograd_floats(const rx_isa *isa, int side, int64_t inputs, int64_t outputs) {
    return rx_checked_mul(points_of(side),
                          rx_panels_size(isa, inputs, outputs) + rx_pieces(outputs, BAND) * SKEW);
}

void rx_winograd_pack(const rx_isa *isa, const rx_packed *packed, const rx_winograd_part *part) {
    int64_t width = isa->panel_width, band = part->column - part->column % BAND;
    int64_t stride = point_stride(isa, part->inputs, part->outputs, band);
    float *start = weights_of_band(packed, part->inputs, band);
    float *rows = start + (part->column - band) * part->inputs + part->first * width;
    for (int64_t i = 0; i < part->count; i++)
        isa->winograd->weights(packed->tile_side, part->windows + i * TAPS * width,
                               rows + i * width, stride);
    /* Workers compare their packed weights byte by byte, gaps and all. */
    for (int64_t point = 1; rows == start && point <= points_of(packed->tile_side); point++)
        memset(start + point * stride - SKEW, 0, SKEW * sizeof(float));
}

typedef struct winograd {
    const rx_isa *isa;
    const rx_packed *packed;
    const rx_ending *ending;
    const rx_tensor *x, *weight, *out;
    const int64_t *pad_before, *dilation;
    const float *zeros; /* a pixel of padding */
    int64_t inputs, outputs, points;
    int64_t tiles_down, tiles_across, tiles, blocks, bands;
    int64_t input_stride, product_stride; /* from one point to the next */
    int64_t row_offsets[MOST_BLOCK_TILES];
    float *energies; /* the sum of the squares of each pixel */
    rx_workspace transformed, products, is_direct, tap_panels;
    int64_t held[RX_MAX_THREADS]; /* 1 + the block that each thread has transformed */
} winograd;

/* The first output of a tile. */
typedef struct corner {
    int64_t image, y, x;
} corner;

/* Along an axis, the phases take turns. */
static int64_t count_tiles(int64_t extent, int64_t side, int64_t phases) {
    return extent / (side * phases) * phases + rx_lesser(extent % (side * phases), phases);
}

static int64_t start_of_tile(int64_t index, int64_t side, int64_t phases) {
    return phases == 1 ? index * side : index / phases * side * phases + index % phases;
}

static corner corner_of(const winograd *job, int64_t tile) {
    int64_t side = job->packed->tile_side, row = tile / job->tiles_across;
    return (corner){row / job->tiles_down,
                    start_of_tile(row % job->tiles_down, side, job->dilation[0]),
                    start_of_tile(tile % job->tiles_across, side, job->dilation[1])};
}

static int64_t offset_of(const rx_tensor *tensor, int64_t image, int64_t y, int64_t x) {
    return image * tensor->strides[0] + y * tensor->strides[2] + x * tensor->strides[3];
}

static void measure_rows(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const winograd *job = argument;
    int64_t height = job->x->shape[2], width = job->x->shape[3];
    for (int64_t row = begin; row < end; row++) {
        const float *pixel =
            (const float *)job->x->data + offset_of(job->x, row / height, row % height, 0);
        job->isa->winograd->energies(pixel, width, job->x->strides[3], job->inputs,
                                     job->energies + row * width);
    }
}

/* Returns whether the tile must be computed directly. Its points are then its pixels. */
static bool transform_input(const winograd *job, int64_t tile, float *points) {
    int side = job->packed->tile_side;
    corner at = corner_of(job, tile);
    int64_t top = at.y - job->pad_before[0], left = at.x - job->pad_before[1];
    const float *pixels[MAX_POINTS], **next = pixels, *data = job->x->data;
    int64_t down = job->dilation[0], across = job->dilation[1];
    int64_t height = job->x->shape[2], width = job->x->shape[3];
    float least = INFINITY, most = 0;
    for (int64_t y = top; y < top + (side + 2) * down; y += down) {
        for (int64_t x = left; x < left + (side + 2) * across; x += across) {
            bool inside = y >= 0 && y < height && x >= 0 && x < width;
            *next++ = inside ? data + offset_of(job->x, at.image, y, x) : job->zeros;
            if (!inside)
                continue;
            float energy = job->energies[(at.image * height + y) * width + x];
            least = energy < least ? energy : least;
            most = energy > most ? energy : most;
        }
    }
    bool is_direct = isinf(most) || most > MOST_CONTRAST * least;
    if (!is_direct)
        job->isa->winograd->input(side, pixels, job->inputs, points, job->input_stride);
    for (int64_t i = 0; is_direct && i < next - pixels; i++)
        memcpy(points + i * job->input_stride, pixels[i], (size_t)job->inputs * sizeof(float));
    return is_direct;
}

static void transform_output(const winograd *job, int64_t tile, int64_t band, const float *points,
                             bool is_direct) {
    int side = job->packed->tile_side;
    corner at = corner_of(job, tile);
    int64_t offset = offset_of(job->out, at.image, at.y, at.x) + band;
    rx_output_tile target = {
        .out = (float *)job->out->data + offset,
        .rows = rx_lesser(side, rx_pieces(job->out->shape[2] - at.y, job->dilation[0])),
        .columns = rx_lesser(side, rx_pieces(job->out->shape[3] - at.x, job->dilation[1])),
        .row_stride = job->out->strides[2] * job->dilation[0],
        .column_stride = job->out->strides[3] * job->dilation[1],
        .channels = rx_lesser(BAND, job->outputs - band),
        .finish = rx_finish_at(&job->ending->finish, offset, band),
    };
    if (is_direct)
        job->isa->winograd->plain_output(side, points, job->product_stride, &target);
    else
        job->isa->winograd->output(side, points, job->product_stride, &target);
    for (int64_t y = 0; job->ending->activation && y < target.rows; y++)
        for (int64_t x = 0; x < target.columns; x++)
            rx_activate(job->ending, target.out + y * target.row_stride + x * target.column_stride,
                        target.channels);
}

static void multiply_points(const winograd *job, int64_t tiles, int64_t band,
                            const float *transformed, float *products) {
    int64_t width = job->isa->panel_width, columns = rx_lesser(BAND, job->outputs - band);
    rx_panel_product product = {
        .row_offsets = job->row_offsets,
        .segment_offsets = &(int64_t){0},
        .rows = tiles,
        .segment_count = 1,
        .segment_length = job->inputs,
        .next_panel = weights_of_band(job->packed, job->inputs, band),
        .c_stride = BAND,
    };
    for (int64_t point = 0; point < job->points; point++) {
        product.a = (const char *)(transformed + point * job->input_stride);
        for (int64_t column = 0; column < columns; column += width) {
            product.panel = product.next_panel;
            product.next_panel += job->inputs * width + (column + width < columns ? 0 : SKEW);
            product.c = products + point * job->product_stride + column;
            product.columns = rx_lesser(width, columns - column);
            job->isa->products->multiply(&product);
        }
    }
}

static void pack_tap(const winograd *job, int64_t tap, int64_t column, int64_t columns,
                     float *panel) {
    const int64_t *steps = job->weight->strides;
    int64_t first = column * steps[0] + tap / 3 * steps[2] + tap % 3 * steps[3];
    rx_matrix weights = {(const char *)job->weight->data + first * RX_FLOAT_BYTES, job->inputs,
                         columns, steps[1] * RX_FLOAT_BYTES, steps[0] * RX_FLOAT_BYTES};
    job->isa->layouts->pack(&weights, panel);
}

/* From the pixels of each direct tile, the sums of its outputs in the panel at `column`. */
static void sum_windows(const winograd *job, int64_t tiles, int64_t column, int thread) {
    int side = job->packed->tile_side;
    const bool *is_direct = rx_workspace_of(&job->is_direct, thread);
    const float *pixels = rx_workspace_of(&job->transformed, thread);
    float *sums = rx_workspace_of(&job->products, thread),
          *panel = rx_workspace_of(&job->tap_panels, thread);
    int64_t corners[MAX_POINTS], span = side + 2, step = job->input_stride * RX_FLOAT_BYTES, offset;
    rx_panel_product product = {
        .row_offsets = corners,
        .segment_offsets = &offset,
        .rows = (int64_t)side * side,
        .segment_count = 1,
        .segment_length = job->inputs,
        .panel = panel,
        .next_panel = panel,
        .columns = rx_lesser(job->isa->panel_width, job->outputs - column),
        .c_stride = job->product_stride,
    };
    for (int64_t i = 0; i < product.rows; i++)
        corners[i] = (i / side * span + i % side) * step;
    for (int64_t tap = 0; tap < TAPS; tap++) {
        pack_tap(job, tap, column, product.columns, panel);
        offset = (tap / 3 * span + tap % 3) * step;
        product.accumulates = tap > 0;
        for (int64_t i = 0; i < tiles; i++) {
            product.a = (const char *)(pixels + i * job->inputs);
            product.c = sums + i * BAND + column % BAND;
            if (is_direct[i])
                job->isa->products->multiply(&product);
        }
    }
}

static void convolve_band(void *argument, int64_t index, int thread) {
    winograd *job = argument;
    int64_t block = index / job->bands, band = index % job->bands * BAND;
    int64_t first = rx_piece_start(job->tiles, job->blocks, block);
    int64_t count = rx_piece_start(job->tiles, job->blocks, block + 1) - first;
    float *transformed = rx_workspace_of(&job->transformed, thread);
    float *products = rx_workspace_of(&job->products, thread);
    bool *is_direct = rx_workspace_of(&job->is_direct, thread);
    if (job->held[thread] != block + 1) {
        for (int64_t i = 0; i < count; i++)
            is_direct[i] = transform_input(job, first + i, transformed + i * job->inputs);
        job->held[thread] = block + 1;
    }
    multiply_points(job, count, band, transformed, products);
    bool any_is_direct = memchr(is_direct, true, (size_t)count) != NULL;
    int64_t end = any_is_direct ? rx_lesser(band + BAND, job->outputs) : band;
    for (int64_t column = band; column < end; column += job->isa->panel_width)
        sum_windows(job, count, column, thread);
    for (int64_t i = 0; i < count; i++)
        transform_output(job, first + i, band, products + i * BAND, is_direct[i]);
}

static int64_t count_blocks(const winograd *job, int threads) {
    bool is_narrow = job->inputs * job->outputs <= MOST_WEIGHTS_FOR_SHORT_BLOCKS;
    int64_t tiles = is_narrow ? SHORT_BLOCK_TILES : LONG_BLOCK_TILES;
    int64_t blocks = rx_greater(job->tiles / tiles, rx_pieces(job->tiles, MOST_BLOCK_TILES));
    if (job->bands % threads != 0 && blocks * job->bands < (int64_t)8 * threads)
        blocks = rx_round_up(blocks, threads);
    return rx_lesser(blocks, rx_pieces(job->tiles, RX_TILE_ROWS));
}

void rx_winograd_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                      const rx_tensor *weight, const rx_packed *packed, const rx_ending *ending,
                      const rx_tensor *out) {
    winograd job = {
        .isa = cpu->isa,
        .packed = packed,
        .ending = ending,
        .x = x,
        .weight = weight,
        .out = out,
        .pad_before = window->pad_before,
        .dilation = window->dilation,
        .inputs = x->shape[1],
        .outputs = out->shape[1],
        .points = points_of(packed->tile_side),
        .tiles_down = count_tiles(out->shape[2], packed->tile_side, window->dilation[0]),
        .tiles_across = count_tiles(out->shape[3], packed->tile_side, window->dilation[1]),
        .bands = rx_pieces(out->shape[1], BAND),
    };
    job.tiles = out->shape[0] * job.tiles_down * job.tiles_across;
    job.blocks = count_blocks(&job, rx_thread_count(cpu));
    int64_t block_tiles = rx_pieces(job.tiles, job.blocks);
    for (int64_t i = 0; i < block_tiles; i++)
        job.row_offsets[i] = i * job.inputs * RX_FLOAT_BYTES;
    job.input_stride = block_tiles * job.inputs + SKEW;
    job.product_stride = block_tiles * BAND + SKEW;
    job.transformed = rx_workspace_new(cpu, job.points * job.input_stride, sizeof(float));
    job.products = rx_workspace_new(cpu, job.points * job.product_stride, sizeof(float));
    job.tap_panels = rx_workspace_new(cpu, job.inputs * cpu->isa->panel_width, sizeof(float));
    job.is_direct = rx_workspace_new(cpu, block_tiles, sizeof(bool));
    job.zeros = rx_scratch_zeros(cpu, job.inputs, sizeof(float));
    int64_t rows = x->shape[0] * x->shape[2];
    job.energies = rx_scratch(cpu, rows * x->shape[3], sizeof(float));
    rx_parallel_ranges(cpu, rows, rx_grain(x->shape[3] * job.inputs), measure_rows, &job);
    rx_parallel_for(cpu, job.blocks * job.bands, convolve_band, &job);
}
