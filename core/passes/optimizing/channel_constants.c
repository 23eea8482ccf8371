#include "passes/optimizing/channel_constants.h"

#include <math.h>
#include <string.h>

#include "passes/rules/rules.h"
#include "tensor/half.h"

/* Adding a bias up to this size rounds away less than 3e-7. */
#define HARMLESS_BIAS 4
/* The sum of two biases may be this many times smaller than the first. */
#define MOST_CANCELLATION 64
/* A larger bias may be there for its rounding, which a scale would change. */
#define MOST_SCALED_BIAS 1024
/* Far enough from both ends of float32 that a few moderate scales reach neither. */
#define LEAST_WEIGHT_PEAK 0x1p-40
#define MOST_WEIGHT_PEAK 0x1p40
#define MOST_SCALES 3

const rx_tensor *rx_constant_of(const rx_node *node) {
    node = node ? rx_resolve(node) : NULL;
    return node && node->kind == RX_NODE_CONST && node->tensor->data ? node->tensor : NULL;
}

static float element_of(const rx_tensor *constant, int64_t index) {
    float element;
    memcpy(&element, rx_tensor_element(constant, index), sizeof element);
    return element;
}

static rx_tensor new_vector_like(rx_builder *b, const rx_tensor *constant) {
    return rx_tensor_new(b->arena, RX_FLOAT32, 1, (const int64_t[]){rx_tensor_count(constant)});
}

/* Whether (x + first) + second is x + sum but for its last digits. */
static bool may_merge(float first, float sum) {
    if (first == 0)
        return true;
    return isfinite(sum) && (fabsf(first) <= MOST_CANCELLATION * fabsf(sum) ||
                             (fabsf(first) <= HARMLESS_BIAS && sum != 0));
}

bool rx_may_add_to_bias(const rx_node *bias, const rx_tensor *terms, float sign) {
    const rx_tensor *firsts = rx_constant_of(bias);
    if (!firsts)
        return !bias;
    for (int64_t i = 0, count = rx_tensor_count(terms); i < count; i++) {
        float first = element_of(firsts, i);
        if (!may_merge(first, first + sign * element_of(terms, i)))
            return false;
    }
    return true;
}

rx_node *rx_add_to_bias(rx_builder *b, const rx_node *bias, const rx_tensor *terms, float sign) {
    const rx_tensor *firsts = rx_constant_of(bias);
    rx_tensor sums = new_vector_like(b, terms);
    for (int64_t i = 0; i < sums.shape[0]; i++)
        ((float *)sums.data)[i] =
            (firsts ? element_of(firsts, i) : 0) + sign * element_of(terms, i);
    return rx_build_const(b, &sums);
}

/* The largest magnitude, or NaN. */
static float peak_of(const rx_tensor *constant) {
    const char *dense = rx_tensor_is_dense(constant) ? constant->data : NULL;
    uint32_t peak = 0;
    for (int64_t i = 0, count = rx_tensor_count(constant); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, dense ? dense + i * (int64_t)sizeof bits : rx_tensor_element(constant, i),
               sizeof bits);
        bits &= INT32_MAX; /* magnitudes are in the order of their bits */
        peak = bits > peak ? bits : peak;
    }
    return rx_float_from_bits(peak);
}

/* Whether they are constants of an ordinary size, perhaps with the scales that we have given them.
 */
static bool may_scale_weights(const rx_uses *uses, const rx_node *weight) {
    for (int scales = 0; scales < MOST_SCALES; scales++, weight = weight->args[0]) {
        if (rx_constant_of(weight)) {
            float peak = peak_of(rx_constant_of(weight));
            return peak >= LEAST_WEIGHT_PEAK && peak <= MOST_WEIGHT_PEAK;
        }
        if (weight->id < uses->node_count)
            return false;
    }
    return false;
}

/* Factors far below the largest are those of dead channels, and may vanish. */
static bool may_scale_by(const rx_tensor *scale, bool divides) {
    float largest = 0;
    for (int64_t i = 0; i < rx_tensor_count(scale); i++) {
        float factor = fabsf(divides ? 1 / element_of(scale, i) : element_of(scale, i));
        if (!isfinite(factor))
            return false;
        largest = fmaxf(largest, factor);
    }
    return rx_is_moderate_factor(largest);
}

bool rx_may_scale(const rx_uses *uses, const rx_node *weight, const rx_node *bias,
                  const rx_tensor *scale, bool divides) {
    const rx_tensor *terms = rx_constant_of(bias);
    return (!bias || (terms && peak_of(terms) <= MOST_SCALED_BIAS)) &&
           may_scale_by(scale, divides) && may_scale_weights(uses, weight);
}

rx_node *rx_scale_bias(rx_builder *b, const rx_node *bias, const rx_tensor *scale, bool divides) {
    const rx_tensor *terms = rx_constant_of(bias);
    if (!terms)
        return NULL;
    rx_tensor scaled = new_vector_like(b, terms);
    for (int64_t i = 0; i < scaled.shape[0]; i++) {
        float term = element_of(terms, i), factor = element_of(scale, i);
        ((float *)scaled.data)[i] = divides ? term / factor : term * factor;
    }
    return rx_build_const(b, &scaled);
}
