/* The runtime's files, which the build embeds, and which of them an export needs. */
#include <stdlib.h>
#include <string.h>

#include "export/export.h"

/* The list has a row for each file, in the order of their paths, with the sources whose functions
 * it calls and the primitives that it defines. */
#define EMBEDDED(number, path, needs, primitives)                                                  \
    __asm__(".pushsection .rodata\n rx_embedded_" #number ": .incbin \"" path                      \
            "\"\n .byte 0\n .popsection");                                                         \
    extern const char rx_embedded_##number[] __attribute__((visibility("hidden")));
#include "embedded_files.inc"
#undef EMBEDDED

typedef struct embedded {
    const char *path, *text;
    const char *needs, *primitives; /* each word has a space before and after it */
} embedded;

static const embedded files[] = {
#define EMBEDDED(number, path, needs, primitives) {path, rx_embedded_##number, needs, primitives},
#include "embedded_files.inc"
#undef EMBEDDED
};

static int by_path(const void *path, const void *file) {
    return strcmp(path, ((const embedded *)file)->path);
}

static const embedded *find(const char *path) {
    return bsearch(path, files, RX_COUNT_OF(files), sizeof *files, by_path);
}

const char *rx_embedded_file(const char *path) {
    const embedded *file = find(path);
    return file ? file->text : NULL;
}

/* The table of an instruction set points at all its kernels. These are the large ones, which only
 * the primitives with certain words in their names call. The Makefile lets them be absent. */
static const struct {
    const char *path_start, *words[4];
} optional_kernels[] = {
    {"core/kernels/vector/compact_", {"compact"}},
    {"core/kernels/vector/byte_products", {"byte"}},
    {"core/kernels/vector/byte_centered", {"byte"}},
    {"core/kernels/vector/byte_loops", {"byte", "quantize", "pool"}},
    {"core/kernels/vector/windows", {"conv", "pool"}},
    {"core/kernels/vector/winograd", {"conv"}},
};

static bool has_primitive_named(const rx_export *e, const char *const *words) {
    for (; *words; words++)
        for (size_t i = 0; i < e->primitives.count; i++)
            if (strstr(e->primitives.items[i]->name, *words))
                return true;
    return false;
}

static bool is_unused(const rx_export *e, const char *path) {
    for (size_t i = 0; i < RX_COUNT_OF(optional_kernels); i++) {
        const char *start = optional_kernels[i].path_start;
        if (strncmp(path, start, strlen(start)) == 0)
            return !has_primitive_named(e, optional_kernels[i].words);
    }
    return false;
}

typedef struct selection {
    const rx_export *e;
    rx_arena *arena;
    bool is_needed[RX_COUNT_OF(files)];
} selection;

static void select_file(selection *s, const embedded *file);

/* Those for every processor count, whatever conditions they are under. */
static void select_includes(selection *s, const embedded *file) {
    static const char directive[] = "#include \"";
    int folder = (int)(strrchr(file->path, '/') - file->path);
    for (const char *at = file->text; (at = strstr(at, directive)) != NULL;) {
        at += strlen(directive);
        const char *name = rx_string_copy(s->arena, at, strcspn(at, "\""));
        select_file(s, find(rx_format(s->arena, "%.*s/%s", folder, file->path, name)));
        select_file(s, find(rx_format(s->arena, "core/%s", name)));
        select_file(s, find(rx_format(s->arena, "include/%s", name)));
    }
}

static void select_file(selection *s, const embedded *file) {
    if (!file || s->is_needed[file - files])
        return;
    s->is_needed[file - files] = true;
    select_includes(s, file);
    for (const char *at = file->needs + 1; *at; at += strcspn(at, " ") + 1) {
        const char *path = rx_string_copy(s->arena, at, strcspn(at, " "));
        if (strcmp(file->path, "core/kernels/vector/table.c") != 0 || !is_unused(s->e, path))
            select_file(s, find(path));
    }
}

static const embedded *definer_of(rx_arena *arena, const rx_primitive *primitive) {
    const char *word = rx_format(arena, " %s ", primitive->name);
    for (size_t i = 0; i < RX_COUNT_OF(files); i++)
        if (strstr(files[i].primitives, word))
            return &files[i];
    rx_throw(RX_CODE_INTERNAL_ERROR, "the primitive `%s` is not part of the runtime",
             primitive->name);
}

rx_strings rx_needed_files(const rx_export *e) {
    static const char *const always[] = {"core/flags.mk", "core/kernels/build.mk",
                                         "core/library/programs/run.c"};
    selection s = {e, e->arena};
    for (size_t i = 0; i < RX_COUNT_OF(always); i++)
        select_file(&s, find(always[i]));
    for (size_t i = 0; i < e->primitives.count; i++)
        select_file(&s, definer_of(e->arena, e->primitives.items[i]));
    if (e->is_sharded)
        select_file(&s, find("core/library/programs/mpi.c"));
    rx_strings paths = {0};
    for (size_t i = 0; i < RX_COUNT_OF(files); i++)
        if (s.is_needed[i])
            RX_PUSH(e->arena, &paths, files[i].path);
    return paths;
}
