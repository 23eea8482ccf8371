/* The kernels of object detection. cpu.h has the rules that they follow. */
#ifndef RX_KERNELS_IMAGES_DETECTION_H
#define RX_KERNELS_IMAGES_DETECTION_H

#include "kernels/cpu/cpu.h"

typedef enum rx_region_mode {
    RX_REGION_AVERAGE, /* of bilinear samples */
    RX_REGION_MAX,
    RX_REGION_MAX_PIXEL, /* of whole pixels, in a box that is rounded to them */
} rx_region_mode;

typedef struct rx_regions {
    rx_region_mode mode;
    double scale;
    int64_t samples;        /* on each axis of a bin; 0 or less for about one to a pixel */
    bool aligned;           /* a box may be smaller than a pixel */
    const rx_tensor *boxes; /* [regions, 5]: the image, left, top, right and bottom */
    const rx_tensor *guide; /* the images whose maxima choose the samples */
} rx_regions;

/* Images [batch, channels, height, width] to bins [regions, channels, rows, columns], and the
 * transpose of that. Both outputs are laid out channels-last. A box that is not finite gives bins
 * of NaN, and spreads nothing. */
void rx_kernel_pool_regions(rx_cpu *cpu, const rx_regions *how, const rx_tensor *images,
                            const rx_tensor *out);
void rx_kernel_spread_regions(rx_cpu *cpu, const rx_regions *how, const rx_tensor *bins,
                              const rx_tensor *out);

typedef struct rx_suppression {
    int64_t limit;        /* the most boxes to keep of each list of scores */
    double overlap;       /* the intersection over union from which a box is dropped */
    double threshold;     /* a score must stay above this */
    double sigma;         /* above 0: a lesser overlap scales a score by a Gaussian */
    const rx_tensor *ids; /* NULL, or [batch, boxes]: only boxes with equal ids compete */
} rx_suppression;

/* Greedy non-maximum suppression of `boxes` [batch, boxes, 4], each two opposite corners, for each
 * list of `scores` [batch, lists, boxes]. `out` has the final scores, and minus infinity for what
 * was dropped. Of equal scores, the earlier box wins. */
void rx_kernel_suppress(rx_cpu *cpu, const rx_suppression *how, const rx_tensor *boxes,
                        const rx_tensor *scores, const rx_tensor *out);

/* Box arithmetic is done in double, and rounded where the boxes' own dtype would decide a tie. */
static inline double rx_round_like(rx_dtype dtype, double value) {
    return dtype == RX_FLOAT64 ? value : (double)(float)value;
}

#endif
