/* The float32 kernels of one instruction set. vector/ has their one source, which the build
 * compiles for each set; tuned/ has the drivers that cut work into pieces for them.
 *
 * None of them reads or writes past the elements that it is given, or needs aligned vectors. */
#ifndef RX_KERNELS_CPU_ISA_H
#define RX_KERNELS_CPU_ISA_H

#include "kernels/elements/loops.h"
#include "kernels/images/frame.h"
#include "kernels/kernels.h"
#include "kernels/reductions/rows.h"

/* One step of a chain: the value so far, combined with an array. */
typedef struct rx_link {
    rx_scalar_op op;
    bool reversed; /* the array is the first operand */
    const float *operand;
} rx_link;

static inline bool rx_can_link(rx_scalar_op op) {
    return op == RX_SCALAR_ADD || op == RX_SCALAR_SUBTRACT || op == RX_SCALAR_MULTIPLY ||
           op == RX_SCALAR_DIVIDE || op == RX_SCALAR_MAXIMUM || op == RX_SCALAR_MINIMUM;
}

typedef struct rx_vector_loops {
    /* Takes `first` through all the links in registers. `out` may be any of the arrays. */
    void (*chain)(float *out, const float *first, const rx_link *links, int link_count,
                  int64_t count);
    /* Any of these may be NULL. */
    rx_loop *scalar[RX_SCALAR_COUNT];
    rx_loop *widen[RX_DTYPE_COUNT], *narrow[RX_DTYPE_COUNT]; /* casts to and from float32 */
} rx_vector_loops;

/* No row is empty. */
typedef struct rx_vector_rows {
    /* With RX_SCALAR_ADD, MULTIPLY, MAXIMUM or MINIMUM. */
    float (*fold)(rx_scalar_op op, const float *x, int64_t count);
    /* Combines into `out` the rows that start at `offsets` bytes from `x`. */
    void (*fold_rows)(rx_scalar_op op, float *out, const char *x, const int64_t *offsets,
                      int64_t rows, int64_t count);
    float (*dot)(const float *a, const float *b, int64_t count);
    int64_t (*find_extreme)(const void *elements, int64_t count, bool largest);
    rx_row_kernel *softmax, *normalize;
    /* Raises `*peak` to the largest of scale * scores + bias, replaces each score by the
     * exponential of its distance from the peak, and returns their sum. `bias` may be NULL. */
    float (*weigh)(float *scores, const float *bias, float scale, int64_t count, float *peak);
    void (*rescale)(float *out, const float *x, float factor, int64_t count);
} rx_vector_rows;

/* The part of an epilogue that is applied in registers. Any pointer may be NULL. */
typedef struct rx_finish {
    const float *bias;     /* from the first column of the output */
    const float *residual; /* laid out like the output */
    bool clamps;
    float low, high;
} rx_finish;

/* The same for the output that starts `offset` elements further on, in column `column`. */
static inline rx_finish rx_finish_at(const rx_finish *finish, int64_t offset, int64_t column) {
    rx_finish moved = *finish;
    moved.bias = finish->bias ? finish->bias + column : NULL;
    moved.residual = finish->residual ? finish->residual + offset : NULL;
    return moved;
}

/* Products are computed this many rows at a time. */
#define RX_TILE_ROWS 6

/* A single row takes this many panels at a time. */
#define RX_ROW_PANELS 4

/* c = a b, where b is a panel: `panel_width` columns, dense and padded with zeros.
 *
 * A row of `a` is `segment_count` dense runs, each at its offset from the row's own. That is all a
 * convolution needs to read its windows where they lie. Offsets are in bytes. */
typedef struct rx_panel_product {
    const char *a;
    const int64_t *row_offsets, *segment_offsets;
    int64_t rows, segment_count, segment_length;
    /* NULL, or bits for each row: which segments `a` has, from bit `first_segment` on. The others
     * are padding. They are read from `zeros`, or skipped where no row of a tile has them. */
    const uint64_t *present;
    int64_t first_segment;
    const float *zeros;
    const uint16_t *needed; /* NULL, or from `list_needed`, for a panel that is finite */
    const float *panel;
    const float *next_panel; /* to prefetch meanwhile */
    float *c;
    int64_t columns, c_stride;
    bool accumulates; /* adds to what `c` holds */
    rx_finish finish;
} rx_panel_product;

/* A matrix of 4-byte elements that may be unaligned. Steps are in bytes. */
typedef struct rx_matrix {
    const char *data;
    int64_t rows, columns, row_step, column_step;
} rx_matrix;

/* Shorter segments are not searched for zeros. */
#define RX_LEAST_SEARCHED 32

typedef struct rx_vector_products {
    /* Lists where the rows of each tile are not all zero, as after a ReLU they often are. Skipping
     * the rest changes no bit. False if that would gain too little over `columns`, or pass the
     * `capacity`. */
    bool (*list_needed)(const rx_panel_product *product, uint16_t *out, int64_t capacity);
    void (*multiply)(const rx_panel_product *product);
    /* The same sums for one row and RX_ROW_PANELS whole panels, which lie `stride` floats apart. */
    void (*multiply_row)(const rx_panel_product *product, int64_t stride);
} rx_vector_products;

typedef struct rx_vector_layouts {
    /* Copies a matrix whose columns are dense to one whose rows are, `row_step` bytes apart. */
    void (*transpose)(const rx_matrix *from, void *to, int64_t row_step);
    /* Writes the panels of a matrix one after the other. */
    void (*pack)(const rx_matrix *from, float *panels);
} rx_vector_layouts;

/* One row of the output of a depthwise convolution, channels-last. */
typedef struct rx_depthwise_row {
    const float *x;       /* the first input row under the window */
    const float *weights; /* [window rows from that one, window columns, channels] */
    const float *ahead;   /* NULL, or the rows that the next output row adds, to prefetch */
    int64_t row_count, row_step, channels;
    int64_t wrap_row, wrap_step; /* in a ring, the rows from that one on lie that far back */
    const rx_frame_axis *axis;
    int64_t inner_first, inner_end; /* the outputs whose windows lie inside the row */
    float *out;
    rx_finish finish;
    /* For `grouped`, whose weights are [window rows, group_inputs, window columns, channels]. */
    int64_t group_inputs, group_outputs;
} rx_depthwise_row;

/* The width of the windows that `grouped` takes. */
#define RX_GROUPED_WINDOW 3

typedef struct rx_vector_windows {
    void (*depthwise)(const rx_depthwise_row *row);
    /* For groups whose outputs are half a vector or whole ones, in a window that is not dilated and
     * has a stride of 1 or 2. The channels are whole vectors. */
    void (*grouped)(const rx_depthwise_row *row);
    /* The maximum, or the sum over `divisor`, of each channel. */
    void (*pool)(const float *x, const rx_patch *patch, int64_t channels, bool is_max,
                 float divisor, float *out);
} rx_vector_windows;

/* Where one Winograd tile's outputs go. The image's edge may cut it short. */
typedef struct rx_output_tile {
    float *out;
    int64_t rows, columns, row_stride, column_stride, channels;
    rx_finish finish;
} rx_output_tile;

/* The transforms of F(side x side, 3x3), where `side` is 2 or 4. A tile has (side + 2)^2 points,
 * which lie `stride` floats apart once transformed. An input has at least a vector of channels. */
typedef struct rx_vector_winograd {
    /* From [9, panel_width] to `panel_width` floats at each point. The corners stay as they are. */
    void (*weights)(int side, const float *window, float *points, int64_t stride);
    /* The sum of the squares of each of `count` pixels, with infinity for NaN. */
    void (*energies)(const float *pixels, int64_t count, int64_t stride, int64_t channels,
                     float *out);
    void (*input)(int side, const float *const *pixels, int64_t channels, float *points,
                  int64_t stride);
    void (*output)(int side, const float *points, int64_t stride, const rx_output_tile *tile);
    /* Like `output`, where the first side^2 points are the sums themselves. */
    void (*plain_output)(int side, const float *points, int64_t stride, const rx_output_tile *tile);
} rx_vector_winograd;

/* Rows of floats, `stride` floats apart. */
typedef struct rx_row_run {
    const float *data;
    int64_t count, stride, width;
    int64_t ahead; /* what lies so many bytes after each element is prefetched */
} rx_row_run;

/* The most keys and queries that these take at once. Scores and weights are [queries,
 * RX_STRETCH_KEYS].
 */
#define RX_STRETCH_KEYS 64
#define RX_SHARING_QUERIES 4

typedef struct rx_vector_attention {
    /* The product of each query with each key. */
    void (*score)(const rx_row_run *queries, const rx_row_run *keys, float *out);
    /* For each query, the weighted sum of the values. `out` may be the first of them. */
    void (*gather)(const float *weights, int64_t queries, const rx_row_run *values, float *out,
                   int64_t out_stride);
} rx_vector_attention;

/* What a processor may have beyond the baseline of its architecture. */
typedef enum rx_feature {
    RX_FEATURE_AVX2 = 1 << 0, /* with FMA */
    RX_FEATURE_F16C = 1 << 1,
    RX_FEATURE_AVX_VNNI = 1 << 2,
    RX_FEATURE_AVX512 = 1 << 3, /* F, DQ, BW and VL */
    RX_FEATURE_AVX512_VNNI = 1 << 4,
    RX_FEATURE_AVX512_BF16 = 1 << 5,
    RX_FEATURE_NEON_DOT = 1 << 6,
} rx_feature;

struct rx_tight_strip;

struct rx_isa {
    const char *name;
    unsigned features; /* those that its kernels use, and so that a processor needs */
    int64_t lanes, panel_width;
    const rx_vector_loops *loops;
    const rx_vector_rows *rows;
    const rx_vector_attention *attention;
    const rx_vector_products *products;
    const rx_vector_layouts *layouts;
    /* For each format of compact weights: see compact/products.h. */
    const struct rx_exact_kernels *exact;
    const struct rx_rounding_kernels *rounding;
    void (*loosen)(const struct rx_tight_strip *strip, const char *tight, char *loose);
    const rx_vector_windows *windows;
    const rx_vector_winograd *winograd;
    /* For activations that are bytes: see quantized/loops.h. */
    const struct rx_byte_products *byte_products;
    const struct rx_byte_loops *byte_loops;
};

extern const rx_isa rx_isa_portable, rx_isa_avx2, rx_isa_avx_vnni, rx_isa_avx512,
    rx_isa_avx512_vnni, rx_isa_avx512_bf16, rx_isa_neon, rx_isa_neon_dot;

/* Whether `cpu` has tuned kernels for the arithmetic of `dtype`. */
static inline bool rx_is_tuned(const rx_cpu *cpu, rx_dtype dtype) {
    return cpu->isa && rx_dtype_computed(dtype) == RX_FLOAT32;
}

#endif
