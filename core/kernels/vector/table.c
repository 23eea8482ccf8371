#include "kernels/vector/vector.h"

const rx_isa ISA(rx_isa) = {
    .name = ISA_NAME,
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .loops = &ISA(rx_vector_loops),
    .rows = &ISA(rx_vector_rows),
    .products = &ISA(rx_vector_products),
    .layouts = &ISA(rx_vector_layouts),
    .windows = &ISA(rx_vector_windows),
    .winograd = &ISA(rx_vector_winograd),
};
