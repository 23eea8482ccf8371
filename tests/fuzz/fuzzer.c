/* libFuzzer's entry points. The variable FUZZ_TARGET picks the parser, and
 * FUZZ_EVERY_VARIATION gives each input every kind of request instead of one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mutation.h"
#include "targets.h"

/* One mutation in this many is libFuzzer's own, which tests the syntax. */
#define BYTE_MUTATION_ODDS 12

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static const fuzz_target *target;
static rx_service *service;
static void (*mutate_structure)(rx_bytes input, rx_text *out);
static size_t byte_mutation_odds;
static fuzz_effort effort;

int LLVMFuzzerInitialize(int *argc, char ***argv) { // NOLINT(readability-non-const-parameter)
    (void)argc;
    (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    target = name ? fuzz_target_named(name, strlen(name)) : NULL;
    if (!target) {
        (void)fputs("FUZZ_TARGET must name one of the targets in tests/fuzz/build.mk\n", stderr);
        exit(2);
    }
    bool is_onnx = strcmp(name, "onnx") == 0;
    bool has_keys = is_onnx || strstr("modules programs tvm", name);
    mutate_structure = is_onnx ? fuzz_mutate_onnx : fuzz_mutate_text;
    byte_mutation_odds = has_keys ? BYTE_MUTATION_ODDS : 2;
    effort = getenv("FUZZ_EVERY_VARIATION") ? FUZZ_EVERY_VARIATION : FUZZ_ONE_VARIATION;
    service = fuzz_service_new();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!fuzz_one(service, target, (rx_bytes){data, size}, effort))
        abort();
    return 0;
}

typedef struct mutation {
    rx_bytes input;
    rx_text changed;
} mutation;

static void mutate(void *argument) {
    mutation *m = argument;
    mutate_structure(m->input, &m->changed);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    srandom(seed);
    rx_arena arena = {0};
    mutation m = {{data, size}, {.arena = &arena, .limit = capacity}};
    rx_failure failure;
    bool changed = size > 0 && fuzz_pick(byte_mutation_odds) && rx_guard(mutate, &m, &failure) &&
                   m.changed.length > 0;
    if (changed)
        memcpy(data, m.changed.data, m.changed.length);
    rx_arena_free(&arena);
    return changed ? m.changed.length : LLVMFuzzerMutate(data, size, capacity);
}
