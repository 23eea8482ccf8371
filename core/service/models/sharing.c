/* Moves the weights of cached models into memory that the caller shares between processes. */
#include <string.h>

#include "compile/weights.h"
#include "service/models/model.h"
#include "service/resources.h"

/* A smaller model is not worth a file. */
#define LEAST_SHARED_BYTES ((size_t)1 << 20)

typedef struct sharing {
    rx_model *model;
    rx_sharer *share;
    rx_arena scratch;
} sharing;

static const void *private_block(rx_arena *arena, const rx_weight_layout *layout) {
    char *block = rx_arena_buffer(arena, layout->size), *next = block;
    for (size_t i = 0; i < layout->pieces.count; i++)
        next = mempcpy(next, layout->pieces.items[i].data, layout->pieces.items[i].size);
    return block;
}

static void share_model(void *argument) {
    sharing *work = argument;
    rx_model *model = work->model;
    rx_weight_layout layout = rx_lay_out_weights(model->program, &work->scratch, model->content);
    rx_bytes shared = {0};
    rx_status status = work->share(model->store->user, model->id, model->content,
                                   layout.pieces.items, layout.pieces.count, &shared);
    if (status == RX_OK) {
        model->shared_weights = shared;
        rx_move_weights(model->program, &layout, shared.data);
    } else if (status != RX_NOT_FOUND) {
        size_t counted = model->arena->bytes;
        rx_move_weights(model->program, &layout, private_block(model->arena, &layout));
        model->arena->bytes = counted; /* the program's own count stands for the block */
    }
}

size_t rx_service_share_weights(rx_service *service, rx_sharer *share) {
    size_t count = 0;
    pthread_mutex_lock(&service->cache_lock);
    for (rx_model *model = service->cache; model; model = model->next) {
        if (model->was_offered ||
            model->content.size + rx_program_bytes(model->program) < LEAST_SHARED_BYTES)
            continue;
        model->was_offered = true;
        sharing work = {model, share};
        rx_failure failure; /* leaves the model as it was */
        count += rx_guard(share_model, &work, &failure);
        rx_arena_free(&work.scratch);
    }
    pthread_mutex_unlock(&service->cache_lock);
    return count;
}
