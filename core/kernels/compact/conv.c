/* Convolution with compact weights, whose panels are expanded into the cache as they are needed. */
#include "kernels/compact/products.h"
#include "kernels/tuned/tuned.h"

typedef struct expansion {
    const rx_isa *isa;
    rx_compact_product whole;
} expansion;

static const float *expand_panel(const void *argument, int64_t column, int64_t start, int64_t depth,
                                 float *room) {
    const expansion *job = argument;
    rx_compact_product part = job->whole;
    int64_t early = start % RX_EXPANDED_ROWS;
    part.column = column;
    job->isa->exact[part.layout->format].expand(&part, start - early, depth + early, room);
    return room + early * job->isa->panel_width;
}

void rx_kernel_compact_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                            const rx_compact_layout *layout, const void *weights,
                            const rx_epilogue *epilogue, const rx_tensor *out) {
    _Static_assert(2 * RX_EXPANDED_ROWS <= RX_SPARE_PANEL_ROWS, "expanding goes past both ends");
    if (rx_tensor_count(out) == 0)
        return;
    expansion job = {cpu->isa, rx_compact_product_of(layout, weights)};
    rx_gemm gemm = {.make_panel = expand_panel,
                    .panel_source = &job,
                    .ending = rx_ending_of(cpu, epilogue, true)};
    rx_convolve_directly(cpu, &(rx_convolution){*window, 1}, x, &gemm, out);
}
