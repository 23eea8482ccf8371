/* Chooses how a convolution is computed, and lays its weights out for that. */
#include <math.h>
#include <stdatomic.h>

#include "kernels/tuned/tuned.h"

#define NARROW_GROUP 7
/* The weights that are rearranged together stay in the first-level cache. */
#define FLOATS_AT_ONCE 4096
#define LEAST_INPUTS_AT_ONCE 8

typedef struct packer {
    const rx_isa *isa;
    const rx_packed *packed;
    const char *weights;                   /* row-major float32, perhaps unaligned */
    int64_t inputs, outputs, taps, panels; /* of one group */
    int64_t inputs_at_once;
    rx_workspace windows;
    atomic_bool may_be_infinite;
} packer;

/* A panel of the weights as they are has rows for [input, tap], and we want [tap, input]. */
static void pack_inputs(packer *job, int64_t index, int64_t first, int64_t count, float *windows) {
    int64_t width = job->isa->panel_width, depth = job->inputs * job->taps;
    int64_t column = index % job->panels * width;
    int64_t output = index / job->panels * job->outputs + column;
    rx_matrix source = {job->weights + (output * depth + first * job->taps) * RX_FLOAT_BYTES,
                        count * job->taps, rx_lesser(width, job->outputs - column), RX_FLOAT_BYTES,
                        depth * RX_FLOAT_BYTES};
    float *panel = (float *)job->packed->data + (index * depth + first) * width;
    windows = job->taps > 1 ? windows : panel;
    job->isa->layouts->pack(&source, windows);
    if (!isfinite(job->isa->rows->dot(windows, windows, source.rows * width)))
        atomic_store(&job->may_be_infinite, true);
    if (job->packed->packing == RX_PACKED_WINOGRAD) {
        rx_winograd_pack(
            job->isa, job->packed,
            &(rx_winograd_part){windows, job->inputs, job->outputs, column, first, count});
        return;
    }
    for (int64_t tap = 0; tap < job->taps && job->taps > 1; tap++) {
        rx_matrix rows = {(char *)(windows + tap * width), count, width,
                          job->taps * width * RX_FLOAT_BYTES, RX_FLOAT_BYTES};
        job->isa->layouts->pack(&rows, panel + tap * job->inputs * width);
    }
}

static void pack_panel(void *argument, int64_t index, int thread) {
    packer *job = argument;
    for (int64_t first = 0; first < job->inputs; first += job->inputs_at_once)
        pack_inputs(job, index, first, rx_lesser(job->inputs_at_once, job->inputs - first),
                    rx_workspace_of(&job->windows, thread));
}

static void allocate(rx_cpu *cpu, rx_arena *arena, rx_packed *packed, int64_t floats) {
    packed->size = (size_t)rx_checked_mul(floats, RX_FLOAT_BYTES);
    packed->data =
        arena ? rx_arena_buffer(arena, packed->size) : rx_scratch(cpu, floats, sizeof(float));
}

void rx_pack_depthwise(rx_cpu *cpu, const rx_tensor *weight, float *to) {
    rx_tensor from =
        rx_tensor_permute(weight, weight->rank == 4 ? (int[]){2, 1, 3, 0} : (int[]){1, 2, 0});
    rx_tensor dense = rx_tensor_of(RX_FLOAT32, from.rank, from.shape);
    dense.data = to;
    rx_kernel_copy(cpu, &from, &dense);
}

/* Groups too narrow to fill a vector would waste most of a product's tile. */
static bool suits_depthwise(const rx_isa *isa, const rx_convolution *conv,
                            const rx_tensor *weight) {
    int64_t inputs = weight->shape[1], outputs = weight->shape[0] / conv->groups;
    const rx_window *window = &conv->window;
    if (window->rank > 2)
        return false;
    if (inputs == 1 && outputs == 1)
        return true;
    if (conv->groups == 1)
        return false;
    if (rx_suits_grouped(isa, conv, weight->shape[0]))
        return true;
    return inputs <= NARROW_GROUP && outputs <= NARROW_GROUP &&
           (window->rank == 1 || window->dilation[0] == 1);
}

/* A `side` asks for Winograd's method. */
static void pack_panels(rx_cpu *cpu, rx_arena *arena, int64_t groups, const rx_tensor *weight,
                        int side, rx_packed *out) {
    *out = (rx_packed){side ? RX_PACKED_WINOGRAD : RX_PACKED_PANELS, side};
    packer job = {.isa = cpu->isa,
                  .packed = out,
                  .weights = weight->data,
                  .inputs = weight->shape[1],
                  .outputs = weight->shape[0] / groups,
                  .taps = rx_walk_of_axes(weight, 2, weight->rank).count};
    int64_t window_floats = job.taps * cpu->isa->panel_width;
    job.panels = rx_pieces(job.outputs, cpu->isa->panel_width);
    job.inputs_at_once = rx_lesser(
        job.inputs, rx_round_up(rx_pieces(FLOATS_AT_ONCE, window_floats), LEAST_INPUTS_AT_ONCE));
    allocate(cpu, arena, out,
             side ? rx_winograd_floats(cpu->isa, side, job.inputs, job.outputs)
                  : rx_panels_size(cpu->isa, groups * job.taps * job.inputs, job.outputs));
    if (job.taps > 1)
        job.windows = rx_workspace_new(cpu, job.inputs_at_once * window_floats, sizeof(float));
    rx_parallel_for(cpu, groups * job.panels, pack_panel, &job);
    out->is_finite = !atomic_load(&job.may_be_infinite);
}

rx_packed rx_tuned_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                             const rx_tensor *weight) {
    rx_packed packed = {RX_PACKED_DEPTHWISE};
    if (suits_depthwise(cpu->isa, conv, weight)) {
        allocate(cpu, arena, &packed, rx_tensor_count(weight));
        rx_pack_depthwise(cpu, weight, packed.data);
        return packed;
    }
    bool is_float32 = weight->dtype == RX_FLOAT32;
    rx_tensor floats = is_float32 && rx_tensor_is_row_major(weight)
                           ? *weight
                           : rx_row_major(cpu, weight, RX_FLOAT32);
    /* For one use, transforming the weights may cost more than it saves. */
    int side = arena && is_float32 ? rx_winograd_side(conv, weight) : 0;
    pack_panels(cpu, arena, conv->groups, &floats, side, &packed);
    if (side && !packed.is_finite) /* the transform has made NaN of an infinity */
        pack_panels(cpu, arena, conv->groups, &floats, 0, &packed);
    return packed;
}
