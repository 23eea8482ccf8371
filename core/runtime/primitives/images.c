/* Primitives over the windows, regions and boxes of images. */
#include <math.h>

#include "kernels/images/patches.h"
#include "runtime/primitives.h"

static void run_pool(rx_launch *launch) {
    const rx_pool_params *params = launch->call->params;
    const rx_tensor *x = rx_input(launch, 0), *out = rx_output_channels_last(launch);
    if (params->gives_positions)
        rx_kernel_pool_argmax(launch->cpu, &params->window, x, out);
    else
        rx_kernel_pool(launch->cpu, params->pooling, &params->window, x, out);
}

RX_PRIMITIVE(pool, .params_size = sizeof(rx_pool_params), .place = rx_place_channels_last,
             .scratch = rx_pool_scratch);

static rx_window window_of(const rx_launch *launch, const rx_tensor *patches) {
    rx_window window = *(const rx_window *)launch->call->params;
    for (int i = 0; i < window.rank; i++)
        window.size[i] = patches->shape[1 + window.rank + i];
    return window;
}

static void run_unfold(rx_launch *launch) {
    const rx_tensor *out = rx_output(launch);
    rx_window window = window_of(launch, out);
    rx_kernel_unfold(launch->cpu, &window, rx_input(launch, 0), out);
}

RX_PRIMITIVE(unfold, .params_size = sizeof(rx_window), .scratch = rx_wide_copies_scratch);

static void run_overlap_add(rx_launch *launch) {
    const rx_tensor *patches = rx_input(launch, 0);
    rx_window window = window_of(launch, patches);
    rx_kernel_overlap_add(launch->cpu, &window, patches, rx_output_channels_last(launch));
}

RX_PRIMITIVE(overlap_add, .params_size = sizeof(rx_window), .place = rx_place_channels_last,
             .scratch = rx_overlap_add_scratch);

static rx_regions regions_of(const rx_launch *launch) {
    rx_regions how = *(const rx_regions *)launch->call->params;
    how.boxes = rx_input(launch, RX_REGIONS_BOXES);
    how.guide = rx_input(launch, RX_REGIONS_GUIDE);
    return how;
}

static void run_pool_regions(rx_launch *launch) {
    rx_regions how = regions_of(launch);
    rx_kernel_pool_regions(launch->cpu, &how, rx_input(launch, RX_REGIONS_DATA),
                           rx_output_channels_last(launch));
}

RX_PRIMITIVE(pool_regions, .params_size = sizeof(rx_regions), .place = rx_place_channels_last,
             .scratch = rx_wide_lines_scratch);

static void run_spread_regions(rx_launch *launch) {
    rx_regions how = regions_of(launch);
    rx_kernel_spread_regions(launch->cpu, &how, rx_input(launch, RX_REGIONS_DATA),
                             rx_output_channels_last(launch));
}

RX_PRIMITIVE(spread_regions, .params_size = sizeof(rx_regions), .place = rx_place_channels_last,
             .scratch = rx_wide_lines_scratch);

static double number_of(const rx_launch *launch, size_t index) {
    return rx_load_double(rx_input(launch, index)->dtype, rx_input(launch, index)->data);
}

static void run_suppress(rx_launch *launch) {
    const rx_tensor *boxes = rx_input(launch, RX_SUPPRESS_BOXES),
                    *scores = rx_input(launch, RX_SUPPRESS_SCORES);
    rx_suppression how = {
        .limit =
            (int64_t)fmax(fmin(number_of(launch, RX_SUPPRESS_LIMIT), (double)boxes->shape[1]), 0),
        .overlap = rx_round_like(boxes->dtype, number_of(launch, RX_SUPPRESS_OVERLAP)),
        .threshold = rx_round_like(scores->dtype, number_of(launch, RX_SUPPRESS_THRESHOLD)),
        .sigma = ((const rx_suppress_params *)launch->call->params)->sigma,
        .ids = rx_input(launch, RX_SUPPRESS_IDS),
    };
    rx_kernel_suppress(launch->cpu, &how, boxes, scores, rx_output(launch));
}

RX_PRIMITIVE(suppress, .params_size = sizeof(rx_suppress_params), .scratch = rx_wide_lines_scratch);
