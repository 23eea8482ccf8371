/* Writing structs and their pointers as an image: see library/saved.h.
 *
 * A struct is saved member by member into zeros, so that no padding and no address gets in. */
#ifndef RX_EXPORT_IMAGE_H
#define RX_EXPORT_IMAGE_H

#include "export/export.h"

/* The place of a struct in the image. The model is at 0 and nothing points at it, so 0 is NULL. */
typedef size_t rx_place;

typedef struct rx_weight_span {
    rx_place pointer;
    const char *data, *start, *end; /* the first element, and the bytes of them all */
    size_t element_size;
} rx_weight_span;

typedef struct rx_image {
    rx_export *e;
    rx_text bytes;
    RX_VECTOR(rx_saved_link) links;
    RX_VECTOR(rx_weight_span) weights;
    rx_table places, strings; /* of what is saved once: by address, and by text */
} rx_image;

rx_place rx_image_reserve(rx_image *image, size_t count, size_t size);
rx_place rx_image_copy(rx_image *image, const void *items, size_t count, size_t size);
rx_place rx_image_string(rx_image *image, const char *string);
void rx_image_put(rx_image *image, rx_place place, const void *bytes, size_t size);
void rx_image_link(rx_image *image, rx_place pointer, rx_link_kind kind, size_t word);
/* Sets a pointer to a place, or leaves it NULL. */
void rx_image_point(rx_image *image, rx_place pointer, rx_place target);
/* Saves the elements of a tensor, with their strides, among the weights. */
void rx_image_weights(rx_image *image, rx_place pointer, const rx_tensor *tensor);
/* Gives the export its file. */
void rx_finish_image(rx_image *image);

/* The place of a member of `*from`, which is being saved at `at`. */
#define RX_AT(at, from, member)                                                                    \
    ((at) + (size_t)((const char *)&(from)->member - (const char *)(from)))
#define RX_SAVE(image, at, from, member)                                                           \
    rx_image_put(image, RX_AT(at, from, member), &(from)->member, sizeof((from)->member))
#define RX_POINT(image, at, from, member, target)                                                  \
    rx_image_point(image, RX_AT(at, from, member), target)

/* params.c */
rx_place rx_save_params(rx_image *image, const rx_kernel_call *call);

#endif
