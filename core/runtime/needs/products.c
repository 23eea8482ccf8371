/* The scratch memory of matrix products, convolutions and attention. */
#include "kernels/cpu/counts.h"
#include "kernels/tuned/tuned.h"
#include "runtime/needs.h"
#include "runtime/primitives.h"

/* These follow the drivers in kernels/tuned/. */
enum {
    FLOAT_BYTES = 4,
    FEW_LINES = 2,
    PACK_FLOATS = 32768,
    EPILOGUE_BYTES = 32768, /* of the map that follows dot products */
    LEAST_MASKED_INPUTS = 16,
    MOST_MASKED_TAPS = 64,
    NARROW_GROUP = 7,
    MOST_BLOCK_TILES = 96,
    BAND = 64,
    SKEW = 16,
    SCORE_FLOATS = 24 * (512 + SKEW),
};

static bool is_float(const rx_launch *launch) {
    return rx_dtype_computed(rx_input(launch, 0)->dtype) == RX_FLOAT32 &&
           rx_dtype_computed(launch->result->tensor.dtype) == RX_FLOAT32;
}

static int64_t panel_bytes(int64_t rows, int64_t columns) {
    return rx_checked_mul(rows * FLOAT_BYTES, rx_round_up(columns, RX_WIDEST_PANEL));
}

/* Integers and float64 may be copied twice, and at 8 bytes. Packed weights are left alone. */
static int64_t widened_operands(const rx_launch *launch) {
    int64_t packed = launch->call->packed ? rx_bytes_as(rx_input(launch, 1), RX_FLOAT64) : 0;
    return 2 * (rx_wide_copies_scratch(launch) - packed);
}

/* ---- Matrix products ---- */

static bool has_even_rows(const rx_tensor *x) {
    rx_tensor rows;
    int64_t columns = x->shape[x->rank - 1];
    return rx_tensor_count(x) == 0 ||
           rx_tensor_reshape(x, 2, (int64_t[]){rx_tensor_count(x) / columns, columns}, &rows);
}

static int64_t packing_of_right(const rx_launch *launch) {
    const rx_tensor *b = rx_input(launch, 1);
    int64_t depth = b->shape[b->rank - 2], columns = b->shape[b->rank - 1];
    int64_t whole = panel_bytes(depth, columns), floats = rx_bytes_as(b, RX_FLOAT32);
    int64_t dots = columns > FEW_LINES ? floats / columns * FEW_LINES : floats;
    bool is_ready = b->dtype == RX_FLOAT32 && rx_tensor_is_aligned(b);
    int64_t part = rx_lesser(whole, (int64_t)PACK_FLOATS * FLOAT_BYTES);
    return (is_ready ? dots : floats) + whole - part +
           rx_workspace_need(launch, part + EPILOGUE_BYTES);
}

int64_t rx_matmul_scratch(const rx_launch *launch) {
    const rx_tensor *a = rx_input(launch, 0);
    int64_t right = launch->call->packed ? 0 : packing_of_right(launch);
    if (!is_float(launch))
        return right + widened_operands(launch);
    bool is_copied = rx_input(launch, 1)->rank == 2 && !has_even_rows(a);
    int64_t left = rx_dense_rows_need(a, RX_FLOAT32);
    if (is_copied)
        left = rx_bytes_as(a, a->dtype) + rx_staging_need(a, RX_FLOAT32);
    return left + right + rx_staging_need(&launch->result->tensor, RX_FLOAT32) +
           rx_row_major_need(rx_input(launch, RX_EPILOGUE_BIAS), RX_FLOAT32) +
           rx_row_major_need(rx_input(launch, RX_EPILOGUE_RESIDUAL), RX_FLOAT32);
}

/* ---- Convolutions ---- */

typedef struct convolution {
    const rx_launch *launch;
    const rx_window *window;
    const rx_tensor *x, *weight, *out;
    int64_t groups, inputs, outputs; /* of one group */
    int64_t taps;
} convolution;

static convolution convolution_of(const rx_launch *launch) {
    const rx_convolution *conv = &((const rx_conv_params *)launch->call->params)->convolution;
    const rx_tensor *weight = rx_input(launch, 1);
    convolution c = {launch,
                     &conv->window,
                     rx_input(launch, 0),
                     weight,
                     &launch->result->tensor,
                     conv->groups,
                     weight->shape[1],
                     weight->shape[0] / conv->groups,
                     1};
    for (int axis = 2; axis < weight->rank; axis++)
        c.taps *= weight->shape[axis];
    return c;
}

static int64_t epilogue_need(const convolution *c) {
    return rx_row_major_need(rx_input(c->launch, RX_EPILOGUE_BIAS), RX_FLOAT32) +
           rx_channels_last_need(rx_input(c->launch, RX_EPILOGUE_RESIDUAL), RX_FLOAT32) +
           rx_staging_need(c->out, RX_FLOAT32);
}

static int64_t direct_need(const convolution *c) {
    int64_t padded = c->x->shape[0] * c->x->shape[1] * FLOAT_BYTES, pixels = c->out->shape[0];
    bool pads = false;
    for (int i = 0; i < c->window->rank; i++) {
        int64_t padding = c->window->pad_before[i] + c->window->pad_after[i];
        padded = rx_checked_mul(padded, c->x->shape[2 + i] + padding);
        pixels *= c->out->shape[2 + i];
        pads |= padding > 0;
    }
    /* Weights that are not packed may have fewer channels in another run. */
    bool masks = c->launch->call->packed && is_float(c->launch) &&
                 c->inputs >= LEAST_MASKED_INPUTS && c->taps <= MOST_MASKED_TAPS;
    bool may_mask = pads && (masks || !c->launch->call->packed || !is_float(c->launch));
    int64_t offsets = (c->taps + (may_mask ? pixels : 0)) * 8 + c->inputs * FLOAT_BYTES;
    return offsets + (pads && !masks ? padded : rx_channels_last_need(c->x, RX_FLOAT32));
}

static int64_t winograd_need(const convolution *c, int side) {
    int64_t tiles = c->out->shape[0], points = (int64_t)(side + 2) * (side + 2);
    for (int i = 0; i < 2; i++) {
        int64_t phases = c->window->dilation[i];
        tiles *= phases * rx_pieces(rx_pieces(c->out->shape[2 + i], phases), side);
    }
    tiles = rx_lesser(tiles, MOST_BLOCK_TILES);
    int64_t floats = points * (tiles * (c->inputs + BAND) + 4 * (int64_t)SKEW) + MOST_BLOCK_TILES +
                     c->inputs * BAND;
    return rx_channels_last_need(c->x, RX_FLOAT32) + rx_bytes_as(c->x, RX_FLOAT32) / c->inputs +
           c->inputs * FLOAT_BYTES + rx_workspace_need(c->launch, floats * FLOAT_BYTES);
}

/* Each thread keeps `lines` for each row of the window. */
static int64_t rings_need(const convolution *c, int64_t lines) {
    int64_t rows = c->window->rank == 2 ? c->weight->shape[2] : 1;
    int64_t line = rx_checked_mul(c->x->shape[c->x->rank - 1], c->out->shape[1] * FLOAT_BYTES);
    return rx_workspace_need(c->launch, rx_checked_mul(line, rows * lines));
}

static int64_t packing_of_weight(const convolution *c) {
    return panel_bytes(c->groups * c->taps * c->inputs, c->outputs) +
           2 * rx_bytes_as(c->weight, RX_FLOAT64) +
           rx_workspace_need(c->launch, panel_bytes(c->taps * c->inputs, 1));
}

int64_t rx_conv_scratch(const rx_launch *launch) {
    convolution c = convolution_of(launch);
    const rx_packed *packed = launch->call->packed;
    int64_t bytes = epilogue_need(&c);
    if (!packed)
        bytes += packing_of_weight(&c);
    if (!packed || !is_float(launch))
        bytes += widened_operands(launch);
    if (packed && packed->packing == RX_PACKED_WINOGRAD)
        return bytes + winograd_need(&c, packed->tile_side);
    if (packed && packed->packing == RX_PACKED_DEPTHWISE && c.inputs == 1 && c.outputs == 1)
        return bytes + rx_channels_last_need(c.x, RX_FLOAT32);
    /* How other groups are packed depends on the instruction set. */
    if (c.groups > 1 && (!packed || (c.inputs <= NARROW_GROUP && c.outputs <= NARROW_GROUP)))
        bytes += rings_need(&c, rx_lesser(c.inputs, NARROW_GROUP));
    return bytes + direct_need(&c);
}

int64_t rx_made_panels_conv_scratch(const rx_launch *launch, const rx_window *window) {
    const rx_tensor *x = rx_input(launch, 0), *out = &launch->result->tensor;
    convolution c = {launch, window, x, NULL, out, 1, x->shape[1], out->shape[1], 1};
    for (int axis = 0; axis < window->rank; axis++)
        c.taps *= window->size[axis];
    int64_t panels =
        (int64_t)PACK_FLOATS * FLOAT_BYTES + panel_bytes(RX_SPARE_PANEL_ROWS, c.outputs);
    return epilogue_need(&c) + direct_need(&c) + rx_workspace_need(launch, panels);
}

int64_t rx_expanded_conv_scratch(const rx_launch *launch) {
    convolution c = convolution_of(launch);
    RX_ASSERT(c.x);
    return epilogue_need(&c) + rx_channels_last_need(c.x, RX_FLOAT32) + c.x->shape[3] * 8 +
           rx_row_major_need(rx_input(launch, RX_EXPANSION_BIAS), RX_FLOAT32) + rings_need(&c, 1);
}

int64_t rx_overlap_add_scratch(const rx_launch *launch) {
    const rx_tensor *out = &launch->result->tensor;
    rx_dtype dtype = rx_dtype_computed(out->dtype);
    return rx_dense_rows_need(rx_input(launch, 0), dtype) + rx_staging_need(out, dtype) +
           rx_checked_mul(out->shape[out->rank - 1], sizeof(rx_taps));
}

/* ---- Attention ---- */

int64_t rx_attention_scratch(const rx_launch *launch) {
    enum { BATCH, SEQUENCE, HEADS, WIDTH };
    const rx_tensor *query = rx_input(launch, RX_ATTENTION_QUERY),
                    *key = rx_input(launch, RX_ATTENTION_KEY);
    const rx_tensor *value = rx_input(launch, RX_ATTENTION_VALUE),
                    *bias = rx_input(launch, RX_ATTENTION_BIAS);
    int64_t keys = key->shape[SEQUENCE];
    rx_dtype dtype = is_float(launch) ? RX_FLOAT32 : RX_FLOAT64;
    int64_t bytes =
        rx_dense_rows_need(query, dtype) + rx_staging_need(&launch->result->tensor, dtype);
    bool decodes = rx_is_tuned(launch->cpu, key->dtype) && rx_suits_decoding(query, key, value);
    if (!decodes && (key->dtype != RX_FLOAT32 || value->dtype != RX_FLOAT32))
        bytes += rx_dense_rows_need(key, dtype) + rx_dense_rows_need(value, dtype);
    bytes += rx_workspace_need(launch, rx_widened_stretch_floats(key, value) * FLOAT_BYTES);
    if (bias) {
        int64_t scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE], keys};
        rx_tensor seen = rx_tensor_broadcast(bias, 4, scores);
        bytes += rx_dense_rows_need(&seen, dtype) + scores[0] * scores[1] * scores[2] * 8;
    }
    bytes += rx_decoding_floats(key, &launch->result->tensor) * FLOAT_BYTES;
    return bytes + rx_workspace_need(launch, panel_bytes(key->shape[WIDTH], keys) +
                                                 panel_bytes(keys, value->shape[WIDTH]) + keys * 8 +
                                                 (int64_t)SCORE_FLOATS * FLOAT_BYTES);
}
