/* The 16-bit floats. Narrowing rounds to the nearest, ties to even. */
#ifndef RX_TENSOR_HALF_H
#define RX_TENSOR_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t rx_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float rx_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float rx_bfloat16_to_float(uint16_t half) {
    return rx_float_from_bits((uint32_t)half << 16);
}

static inline uint16_t rx_float_to_bfloat16(float value) {
    uint32_t bits = rx_float_bits(value);
    if (isnan(value))
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float rx_float16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00)
        return rx_float_from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x400)
        return rx_float_from_bits(sign | rx_float_bits((float)magnitude * 0x1p-24f));
    return rx_float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline uint16_t rx_float_to_float16(float value) {
    uint32_t sign = rx_float_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520.0f)
        return (uint16_t)(sign | 0x7c00);
    /* Beside 0.5, a float's last place is worth 2^-24: the addition rounds a subnormal for us. */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (rx_float_bits(magnitude + 0.5f) - rx_float_bits(0.5f)));
    uint32_t bits = rx_float_bits(magnitude) - ((127 - 15) << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* Narrows so that a second rounding, to 16 bits, gives what a single rounding would have. */
static inline float rx_double_to_odd_float(double value) {
    float nearest = (float)value;
    if (!isfinite(nearest) || (double)nearest == value)
        return nearest;
    uint32_t toward_zero = rx_float_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return rx_float_from_bits(toward_zero | 1);
}

#endif
