/* Chooses how a convolution is computed, and lays its weights out for that. */
#include <math.h>

#include "kernels/tuned/tuned.h"

#define NARROW_GROUP 7

typedef struct packer {
    const rx_isa *isa;
    const rx_packed *packed;
    const char *weights;                   /* row-major float32, perhaps unaligned */
    int64_t inputs, outputs, taps, panels; /* of one group */
    rx_workspace windows;
} packer;

/* A panel of the weights as they are has rows for [input, tap], and we want [tap, input]. */
static void pack_panel(void *argument, int64_t index, int thread) {
    const packer *job = argument;
    int64_t width = job->isa->panel_width, depth = job->inputs * job->taps;
    int64_t column = index % job->panels * width;
    int64_t output = index / job->panels * job->outputs + column;
    rx_matrix source = {job->weights + output * depth * RX_FLOAT_BYTES, depth,
                        rx_lesser(width, job->outputs - column), RX_FLOAT_BYTES,
                        depth * RX_FLOAT_BYTES};
    float *panel = (float *)job->packed->data + index * depth * width;
    float *windows = job->taps > 1 ? rx_workspace_of(&job->windows, thread) : panel;
    job->isa->layouts->pack(&source, windows);

    if (job->packed->packing == RX_PACKED_WINOGRAD) {
        rx_winograd_pack(job->isa, job->packed, windows, job->inputs, job->outputs, column);
        return;
    }
    for (int64_t tap = 0; tap < job->taps && job->taps > 1; tap++) {
        rx_matrix rows = {(char *)(windows + tap * width), job->inputs, width,
                          job->taps * width * RX_FLOAT_BYTES, RX_FLOAT_BYTES};
        job->isa->layouts->pack(&rows, panel + tap * job->inputs * width);
    }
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

rx_packed rx_tuned_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                             const rx_tensor *weight) {
    int64_t inputs = weight->shape[1], outputs = weight->shape[0] / conv->groups;
    int64_t taps = rx_walk_of_axes(weight, 2, weight->rank).count;
    if (suits_depthwise(cpu->isa, conv, weight)) {
        rx_packed packed = {RX_PACKED_DEPTHWISE};
        allocate(cpu, arena, &packed, rx_tensor_count(weight));
        rx_pack_depthwise(cpu, weight, packed.data);
        return packed;
    }

    bool is_ready = weight->dtype == RX_FLOAT32 && rx_tensor_is_row_major(weight);
    const void *floats = is_ready ? weight->data : rx_row_major(cpu, weight, RX_FLOAT32).data;
    /* For one use, transforming the weights may cost more than it saves. And the transform would
     * turn an infinite weight into NaN. */
    int side = arena ? rx_winograd_side(conv, weight) : 0;
    if (side && !isfinite(cpu->isa->rows->dot(floats, floats, rx_tensor_count(weight))))
        side = 0;
    rx_packed packed = {side ? RX_PACKED_WINOGRAD : RX_PACKED_PANELS, side};
    packer job = {
        .isa = cpu->isa,
        .packed = &packed,
        .weights = floats,
        .inputs = inputs,
        .outputs = outputs,
        .taps = taps,
        .panels = rx_pieces(outputs, cpu->isa->panel_width),
    };
    int64_t points = side ? rx_winograd_planes(side) : job.taps;
    allocate(cpu, arena, &packed,
             rx_panels_size(cpu->isa, conv->groups * points * inputs, outputs));
    if (job.taps > 1)
        job.windows =
            rx_workspace_new(cpu, rx_panels_size(cpu->isa, job.taps * inputs, 1), sizeof(float));
    rx_parallel_for(cpu, conv->groups * job.panels, pack_panel, &job);
    return packed;
}
