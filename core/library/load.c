/* From a model's file to a plan with packed weights. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "kernels/elements/loops.h"
#include "library/saved.h"

uint64_t rx_hash_bytes(uint64_t hash, const void *data, size_t size) {
    const char *bytes = data;
    uint64_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = rx_hash_mix(hash, word);
    }
    for (; size > 0; size--)
        hash = rx_hash_mix(hash, (uint8_t)*bytes++);
    return hash;
}

static void unmap(void *argument) {
    const rx_bytes *mapping = argument;
    munmap((void *)mapping->data, mapping->size);
}

static rx_bytes map_file(rx_arena *arena, const char *path) {
    rx_bytes *mapping = RX_NEW(arena, rx_bytes);
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool found = file >= 0 && fstat(file, &status) == 0;
    if (found && status.st_size > 0)
        *mapping = (rx_bytes){mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0),
                              (size_t)status.st_size};
    int cause = errno;
    if (file >= 0)
        close(file);
    if (!found || mapping->data == MAP_FAILED)
        rx_throw(RX_CODE_WEIGHTS_ABSENT, "cannot read `%s`: %s", path, strerror(cause));
    if (mapping->data)
        rx_arena_defer(arena, unmap, mapping);
    return *mapping;
}

static void check_content(const rx_file_layout *layout, rx_bytes content, const char *path) {
    const char *start = content.data;
    if (content.size < RX_IMAGE_START || memcmp(start, &layout->fingerprint, sizeof(uint64_t)) != 0)
        rx_throw(RX_CODE_INVALID_VALUE, "`%s` is not the file that was exported with this library",
                 path);
    if (content.size != layout->size)
        rx_throw(RX_CODE_INVALID_VALUE, "`%s` has %zu bytes, but was exported with %zu", path,
                 content.size, layout->size);
    if ((uintptr_t)start % RX_IMAGE_START != 0)
        rx_throw(RX_CODE_INVALID_VALUE, "the content of `%s` must be aligned to %d bytes", path,
                 RX_IMAGE_START);
    size_t plan_size = layout->image_size + layout->link_count * sizeof(rx_saved_link);
    if (rx_hash_bytes(0, start + RX_IMAGE_START, plan_size) != layout->plan_hash)
        rx_throw(RX_CODE_INVALID_VALUE, "the plan in `%s` is damaged", path);
}

static uintptr_t target_of(const rx_exported *exported, const char *file, const char *image,
                           rx_link_kind kind, uintptr_t word) {
    uintptr_t first = word / RX_DTYPE_COUNT;
    rx_dtype dtype = (rx_dtype)(word % RX_DTYPE_COUNT);
    switch (kind) {
    case RX_LINK_IMAGE:
        return (uintptr_t)image + word;
    case RX_LINK_WEIGHTS:
        return (uintptr_t)file + exported->layout.weights_start + word;
    case RX_LINK_PRIMITIVE:
        return (uintptr_t)exported->primitives[word];
    case RX_LINK_SCALAR_LOOP:
        return (uintptr_t)rx_loops_of(dtype)->scalar[first];
    default:
        return (uintptr_t)rx_reference_cast((rx_dtype)first, dtype);
    }
}

static const rx_saved_model *read_image(rx_arena *arena, const rx_exported *exported,
                                        const char *file) {
    const rx_file_layout *layout = &exported->layout;
    char *image = rx_arena_copy(arena, file + RX_IMAGE_START, layout->image_size, 1);
    const rx_saved_link *links = (const void *)(file + RX_IMAGE_START + layout->image_size);
    for (size_t i = 0; i < layout->link_count; i++) {
        uintptr_t word;
        memcpy(&word, image + links[i].place, sizeof word);
        word = target_of(exported, file, image, (rx_link_kind)links[i].kind, word);
        memcpy(image + links[i].place, &word, sizeof word);
    }
    return (const rx_saved_model *)image;
}

void rx_load(rx_loaded *out, const rx_exported *exported, rx_bytes content, const char *path,
             rx_cpu *cpu) {
    bool is_mapped = !content.data;
    out->arena.uses_slabs = true;
    if (is_mapped)
        content = map_file(&out->arena, path);
    check_content(&exported->layout, content, path);
    out->model = read_image(&out->arena, exported, content.data);
    rx_pack_loaded(out, cpu);
    /* What was packed need not be in memory twice. The rest comes back as it is read. */
    if (is_mapped)
        (void)madvise((void *)content.data, content.size, MADV_DONTNEED);
}
