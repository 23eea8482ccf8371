/* Turns a tight strip into the loose one that the products read. */
#include "kernels/vector/compact.h"

#define VECTOR_BYTES ((int64_t)sizeof(vec))

typedef int8_t unaligned_bytes __attribute__((vector_size(LANES), aligned(1), may_alias));

INLINE words bits_of(const char *tight, const rx_bit_plane *plane, int64_t line, int64_t at) {
    words shared = (words)load(tight + rx_line_in_plane(plane, line) + at);
    return (shared >> rx_shift_in_plane(plane, line) & plane->mask) << plane->position;
}

/* `palette` has the same 16 bytes in each of its parts. */
INLINE words picked(words palette, words picks) {
#if defined(RX_ISA_avx512) && !defined(RX_EMULATED_AVX512)
    return (words)_mm512_shuffle_epi8((__m512i)palette, (__m512i)picks);
#elif defined(RX_ISA_avx2)
    return (words)_mm256_shuffle_epi8((__m256i)palette, (__m256i)picks);
#elif defined(RX_ISA_neon)
    return (words)vqtbl1q_u8((uint8x16_t)palette, (uint8x16_t)picks);
#else
    uint8_t *bytes = (uint8_t *)&picks;
    for (int64_t i = 0; i < VECTOR_BYTES; i++)
        bytes[i] = ((const uint8_t *)&palette)[bytes[i]];
    return picks;
#endif
}

INLINE void write_parameter(const rx_tight_parameter *parameter, const char *tight, int64_t block,
                            int64_t factor, char *loose) {
    if (!parameter->is_factored) {
        memcpy(loose, tight + parameter->start + block * RX_LINE_BYTES, RX_LINE_BYTES);
        return;
    }
    const char *factors = tight + parameter->start + factor * RX_LINE_BYTES;
    const unaligned_bytes *multiples =
        (const void *)(tight + parameter->multiples + block * RX_STRIP_COLUMNS);
    FOR_EACH (v, RX_STRIP_COLUMNS / LANES)
        store(loose + v * VECTOR_BYTES, to_floats(__builtin_convertvector(multiples[v], mask)) *
                                            load(factors + v * VECTOR_BYTES));
}

void ISA(rx_loosen)(const rx_tight_strip *strip, const char *tight, char *loose) {
    const rx_tight_strip form = *strip; /* which no store can change, so it stays in registers */
    int64_t fetched = form.size, line = 0, factor = 0, blocks_left = form.blocks_per_factor;
    words palette = {0};
    for (int64_t at = 0; form.palette && at < VECTOR_BYTES; at += RX_PALETTE_SIZE)
        memcpy((char *)&palette + at, form.palette, RX_PALETTE_SIZE);
    for (int64_t block = 0; block < form.blocks; block++) {
        for (int64_t i = 0; i < form.block_lines; i++, line++, loose += RX_LINE_BYTES) {
            prefetch(tight, rx_lesser(fetched += RX_LINE_BYTES, 2 * form.size));
            FOR_EACH (v, RX_LINE_BYTES / VECTOR_BYTES) {
                words low = bits_of(tight, &form.planes[0], line, v * VECTOR_BYTES);
                words high = bits_of(tight, &form.planes[1], line, v * VECTOR_BYTES);
                store(loose + v * VECTOR_BYTES,
                      (vec)(form.palette ? picked(palette, low | high) : low | high));
            }
        }
        prefetch(tight, rx_lesser(fetched += RX_LINE_BYTES, 2 * form.size));
        for (int index = 0; index < form.parameter_count; index++, loose += RX_LINE_BYTES)
            write_parameter(&form.parameters[index], tight, block, factor, loose);
        if (--blocks_left == 0) {
            factor++;
            blocks_left = form.blocks_per_factor;
        }
    }
}
