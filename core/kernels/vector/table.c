#include "kernels/vector/bytes.h"
#include "kernels/vector/compact.h"

#define QUOTED(name) #name
#define NAME_OF(extension) QUOTED(extension)

enum {
    FEATURES = 0
#if defined(RX_ISA_avx2) || defined(RX_ISA_avx512)
               | RX_FEATURE_AVX2 | RX_FEATURE_F16C
#endif
#ifdef RX_ISA_avx512
               | RX_FEATURE_AVX512
#endif
#ifdef __AVXVNNI__
               | RX_FEATURE_AVX_VNNI
#endif
#ifdef __AVX512VNNI__
               | RX_FEATURE_AVX512_VNNI
#endif
#ifdef __AVX512BF16__
               | RX_FEATURE_AVX512_BF16
#endif
#ifdef __ARM_FEATURE_DOTPROD
               | RX_FEATURE_NEON_DOT
#endif
};

const rx_isa EXTENDED(rx_isa) = {
    .name = NAME_OF(RX_EXTENSION),
    .features = FEATURES,
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .loops = &ISA(rx_vector_loops),
    .rows = &ISA(rx_vector_rows),
    .attention = &ISA(rx_vector_attention),
    .products = &ISA(rx_vector_products),
    .layouts = &ISA(rx_vector_layouts),
    .exact = ISA(rx_exact_kernels),
    .rounding = EXTENDED(rx_rounding_kernels),
    .loosen = ISA(rx_loosen),
    .windows = &ISA(rx_vector_windows),
    .winograd = &ISA(rx_vector_winograd),
    .byte_products = &EXTENDED(rx_byte_products),
    .byte_loops = &ISA(rx_byte_loops),
};
