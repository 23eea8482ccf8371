#include "formats/base64.h"

#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* The vector loops load and store 32 bytes for each 24 that they use. */
#define VECTOR_BYTES 32

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define IN_BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

/* Spreads 12 bytes of each lane over 16, six bits in each. */
AVX2 static __m256i split_sextets(__m256i bytes) {
    __m256i triples = _mm256_shuffle_epi8(
        bytes, IN_BOTH_LANES(1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10));
    __m256i even = _mm256_mulhi_epu16(_mm256_and_si256(triples, _mm256_set1_epi32(0x0fc0fc00)),
                                      _mm256_set1_epi32(0x04000040));
    __m256i odd = _mm256_mullo_epi16(_mm256_and_si256(triples, _mm256_set1_epi32(0x003f03f0)),
                                     _mm256_set1_epi32(0x01000010));
    return _mm256_or_si256(even, odd);
}

/* Returns how many bytes it has encoded. */
AVX2 static size_t encode_avx2(const uint8_t *bytes, size_t size, char *out) {
    /* What to add to a sextet, by its range: capitals, small letters, ten digits, `+` and `/`. */
    const __m256i offsets =
        IN_BOTH_LANES('A', 'a' - 26, -4, -4, -4, -4, -4, -4, -4, -4, -4, -4, -19, -16, 0, 0);
    size_t done = 0;
    for (; size - done >= VECTOR_BYTES; done += 24, out += 32) {
        __m256i sextets = split_sextets(_mm256_loadu2_m128i((const __m128i *)(bytes + done + 12),
                                                            (const __m128i *)(bytes + done)));
        __m256i range = _mm256_sub_epi8(_mm256_subs_epu8(sextets, _mm256_set1_epi8(51)),
                                        _mm256_cmpgt_epi8(sextets, _mm256_set1_epi8(25)));
        _mm256_storeu_si256((__m256i *)out,
                            _mm256_add_epi8(sextets, _mm256_shuffle_epi8(offsets, range)));
    }
    return done;
}

/* Decodes up to the first block with anything but the standard alphabet in it, and returns how many
 * characters it has read. */
AVX2 static size_t decode_avx2(const uint8_t *text, size_t size, uint8_t *out) {
    /* Each high nibble has a bit, which is set for the low nibbles that are invalid beside it. */
    const __m256i row_bits =
        IN_BOTH_LANES(16, 16, 1, 2, 4, 8, 4, 8, 16, 16, 16, 16, 16, 16, 16, 16);
    const __m256i invalid_rows =
        IN_BOTH_LANES(21, 17, 17, 17, 17, 17, 17, 17, 17, 17, 19, 26, 27, 27, 27, 26);
    /* By high nibble; `/` shares that of `+`, so it moves one place down. */
    const __m256i offsets = IN_BOTH_LANES(0, 16, 19, 4, -65, -65, -71, -71, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m256i nibble = _mm256_set1_epi8(15);
    size_t done = 0;
    for (; size - done >= 32; done += 32, out += 24) {
        __m256i block = _mm256_loadu_si256((const __m256i *)(text + done));
        __m256i high = _mm256_and_si256(_mm256_srli_epi32(block, 4), nibble);
        if (!_mm256_testz_si256(_mm256_shuffle_epi8(invalid_rows, _mm256_and_si256(block, nibble)),
                                _mm256_shuffle_epi8(row_bits, high)))
            break;
        __m256i range = _mm256_add_epi8(high, _mm256_cmpeq_epi8(block, _mm256_set1_epi8('/')));
        __m256i sextets = _mm256_add_epi8(block, _mm256_shuffle_epi8(offsets, range));
        __m256i pairs = _mm256_maddubs_epi16(sextets, _mm256_set1_epi16(0x0140));
        __m256i triples = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00011000));
        __m256i lanes = _mm256_shuffle_epi8(
            triples, IN_BOTH_LANES(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1));
        __m256i packed =
            _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
        _mm256_storeu_si256((__m256i *)out, packed);
    }
    return done;
}

#define WITH_AVX2(call) (__builtin_cpu_supports("avx2") ? (call) : 0)
#else
#define WITH_AVX2(call) 0
#endif

void rx_base64_encode(rx_text *text, rx_bytes bytes) {
    const uint8_t *in = bytes.data;
    size_t length = (bytes.size + 2) / 3 * 4;
    char *out = rx_text_reserve(text, length);
    text->length += length;
    size_t done = WITH_AVX2(encode_avx2(in, bytes.size, out));
    for (out += done / 3 * 4; done < bytes.size; done += 3, out += 4) {
        size_t left = bytes.size - done;
        uint32_t triple = (uint32_t)in[done] << 16 | (left > 1 ? (uint32_t)in[done + 1] << 8 : 0) |
                          (left > 2 ? in[done + 2] : 0);
        out[0] = alphabet[triple >> 18];
        out[1] = alphabet[triple >> 12 & 63];
        out[2] = (char)(left > 1 ? alphabet[triple >> 6 & 63] : '=');
        out[3] = (char)(left > 2 ? alphabet[triple & 63] : '=');
    }
}

enum { BLANK = 64, PADDING = 65, INVALID = 66 };

static void fill_sextets(uint8_t sextets[256]) {
    memset(sextets, INVALID, 256);
    for (uint8_t i = 0; i < 64; i++)
        sextets[(uint8_t)alphabet[i]] = i;
    sextets['-'] = sextets['+'];
    sextets['_'] = sextets['/'];
    sextets['='] = PADDING;
    sextets[' '] = sextets['\t'] = sextets['\r'] = sextets['\n'] = BLANK;
}

bool rx_base64_decode(rx_arena *arena, rx_bytes text, rx_bytes *out_bytes, size_t *out_fault) {
    const uint8_t *in = text.data;
    uint8_t *out = rx_arena_buffer(arena, text.size / 4 * 3 + VECTOR_BYTES);
    size_t at = WITH_AVX2(decode_avx2(in, text.size, out));
    size_t size = at / 4 * 3;

    uint8_t sextets[256];
    fill_sextets(sextets);
    uint32_t pending = 0;
    int pending_bits = 0;
    bool padded = false;
    for (; at < text.size; at++) {
        uint8_t sextet = sextets[in[at]];
        if (sextet == INVALID || (padded && sextet < BLANK))
            break;
        padded |= sextet == PADDING;
        if (sextet >= BLANK)
            continue;
        pending = pending << 6 | sextet;
        pending_bits += 6;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            out[size++] = (uint8_t)(pending >> pending_bits);
        }
    }
    *out_bytes = (rx_bytes){out, size};
    *out_fault = at;
    return at == text.size && pending_bits < 6;
}
