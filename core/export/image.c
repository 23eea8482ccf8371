#include "export/image.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define WORD 8

rx_place rx_image_reserve(rx_image *image, size_t count, size_t size) {
    size_t total = count * size;
    total += -total % WORD;
    rx_place place = total ? image->bytes.length : 0;
    memset(rx_text_reserve(&image->bytes, total), 0, total);
    image->bytes.length += total;
    return place;
}

void rx_image_put(rx_image *image, rx_place place, const void *bytes, size_t size) {
    if (size)
        memcpy(image->bytes.data + place, bytes, size);
}

rx_place rx_image_copy(rx_image *image, const void *items, size_t count, size_t size) {
    rx_place place = items ? rx_image_reserve(image, count, size) : 0;
    rx_image_put(image, place, items, items ? count * size : 0);
    return place;
}

rx_place rx_image_string(rx_image *image, const char *string) {
    if (!string)
        return 0;
    rx_place *place = rx_table_get(&image->strings, string);
    if (!place) {
        place = RX_NEW(image->e->arena, rx_place);
        *place = rx_image_copy(image, string, strlen(string) + 1, 1);
        rx_table_set(&image->strings, image->e->arena, string, place);
    }
    return *place;
}

void rx_image_link(rx_image *image, rx_place pointer, rx_link_kind kind, size_t word) {
    rx_image_put(image, pointer, &word, sizeof word);
    RX_PUSH(image->e->arena, &image->links, (rx_saved_link){kind, (uint32_t)pointer});
}

void rx_image_point(rx_image *image, rx_place pointer, rx_place target) {
    if (target)
        rx_image_link(image, pointer, RX_LINK_IMAGE, target);
}

/* ---- Weights ---- */

void rx_image_weights(rx_image *image, rx_place pointer, const rx_tensor *tensor) {
    if (rx_tensor_count(tensor) == 0) {
        rx_image_link(image, pointer, RX_LINK_WEIGHTS, 0);
        return;
    }
    size_t size = rx_dtype_size(tensor->dtype);
    rx_weight_span span = {pointer, tensor->data, tensor->data, (const char *)tensor->data + size,
                           size};
    for (int axis = 0; axis < tensor->rank; axis++)
        *(tensor->strides[axis] < 0 ? &span.start : &span.end) +=
            (tensor->shape[axis] - 1) * tensor->strides[axis] * (int64_t)size;
    RX_PUSH(image->e->arena, &image->weights, span);
}

/* Spans that overlap, as those of views do, and whose elements line up, are saved once. */
typedef struct block {
    const char *start, *end;
    size_t offset; /* among the weights, once `is_placed` */
    bool is_placed;
} block;

static uintptr_t grid_of(const rx_weight_span *span) {
    return span->element_size * WORD + (uintptr_t)span->start % span->element_size;
}

static int by_grid_and_start(const void *a, const void *b) {
    const rx_weight_span *x = *(const rx_weight_span *const *)a,
                         *y = *(const rx_weight_span *const *)b;
    if (grid_of(x) != grid_of(y))
        return grid_of(x) < grid_of(y) ? -1 : 1;
    return ((uintptr_t)x->start > (uintptr_t)y->start) -
           ((uintptr_t)x->start < (uintptr_t)y->start);
}

/* The block of each span. */
static block **find_blocks(const rx_image *image) {
    rx_arena *arena = image->e->arena;
    size_t count = image->weights.count;
    const rx_weight_span **sorted = RX_NEW_ARRAY(arena, const rx_weight_span *, count);
    block **blocks = RX_NEW_ARRAY(arena, block *, count), *last = NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &image->weights.items[i];
    qsort((void *)sorted, count, sizeof(const rx_weight_span *), by_grid_and_start);
    for (size_t i = 0; i < count; i++) {
        const rx_weight_span *span = sorted[i];
        if (!last || grid_of(span) != grid_of(sorted[i - 1]) ||
            (uintptr_t)span->start >= (uintptr_t)last->end)
            last = RX_COPY_ARRAY(arena, block, (&(block){span->start, span->end}), 1);
        last->end = span->end > last->end ? span->end : last->end;
        blocks[span - image->weights.items] = last;
    }
    return blocks;
}

static void append(rx_export *e, size_t *size, const void *data, size_t count) {
    static const char zeros[RX_ALIGNMENT];
    RX_PUSH(e->arena, &e->file, (rx_bytes){data, count});
    RX_PUSH(e->arena, &e->file, (rx_bytes){zeros, -count % RX_ALIGNMENT});
    *size += count + -count % RX_ALIGNMENT;
}

/* In the order of the plan, since addresses differ from one process to the next. */
static size_t append_weights(rx_image *image) {
    block **blocks = find_blocks(image);
    size_t size = 0;
    for (size_t i = 0; i < image->weights.count; i++) {
        const rx_weight_span *span = &image->weights.items[i];
        block *own = blocks[i];
        if (!own->is_placed) {
            *own = (block){own->start, own->end, size, true};
            append(image->e, &size, own->start, (size_t)(own->end - own->start));
        }
        rx_image_link(image, span->pointer, RX_LINK_WEIGHTS,
                      own->offset + (size_t)(span->data - own->start));
    }
    return size;
}

void rx_finish_image(rx_image *image) {
    rx_export *e = image->e;
    rx_file_layout *layout = &e->layout;
    char *head = RX_NEW_ARRAY(e->arena, char, RX_IMAGE_START);
    RX_PUSH(e->arena, &e->file, (rx_bytes){head, RX_IMAGE_START});
    RX_PUSH(e->arena, &e->file, (rx_bytes){0});
    size_t weight_bytes = append_weights(image);

    layout->image_size = image->bytes.length;
    layout->link_count = image->links.count;
    rx_image_copy(image, image->links.items, image->links.count, sizeof(rx_saved_link));
    layout->plan_hash = rx_hash_bytes(0, image->bytes.data, image->bytes.length);
    rx_image_reserve(image, -image->bytes.length % RX_ALIGNMENT, 1);
    e->file.items[1] = (rx_bytes){image->bytes.data, image->bytes.length};
    layout->weights_start = RX_IMAGE_START + image->bytes.length;
    layout->size = layout->weights_start + weight_bytes;
    for (size_t i = 1; i < e->file.count; i++)
        layout->fingerprint =
            rx_hash_bytes(layout->fingerprint, e->file.items[i].data, e->file.items[i].size);
    memcpy(head, &layout->fingerprint, sizeof layout->fingerprint);
}
