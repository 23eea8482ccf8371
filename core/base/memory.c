#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/wording.h"
#include "relax/service.h"

static _Thread_local long allocations_until_failure;
static rx_memory_gate *memory_gate;

void rx_set_memory_gate(rx_memory_gate *gate) {
    memory_gate = gate;
}

long rx_fail_allocation(long countdown) {
    long left = allocations_until_failure;
    allocations_until_failure = countdown;
    return left;
}

static bool must_fail(size_t size) {
    return (allocations_until_failure > 0 && --allocations_until_failure == 0) ||
           (memory_gate && !memory_gate(size));
}

void *rx_try_realloc(void *block, size_t size) {
    return must_fail(size) ? NULL : realloc(block, size ? size : 1);
}

void *rx_try_aligned(size_t size) {
    bool huge = size >= RX_HUGE_PAGE;
    void *block;
    if (must_fail(size) ||
        posix_memalign(&block, huge ? RX_HUGE_PAGE : RX_ALIGNMENT, size ? size : 1))
        return NULL;
    /* Huge pages make the first touch cheaper and spare the TLB; a refusal is harmless. */
    if (huge)
        (void)madvise(block, size - size % RX_HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

static void *map_huge_pages(size_t size, int access) {
    char *mapped =
        must_fail(access == PROT_NONE ? 0 : size)
            ? MAP_FAILED
            : mmap(NULL, size + RX_HUGE_PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    size_t skipped = -(uintptr_t)mapped % RX_HUGE_PAGE;
    if (skipped)
        munmap(mapped, skipped);
    munmap(mapped + skipped + size, RX_HUGE_PAGE - skipped);
    (void)madvise(mapped + skipped, size, MADV_HUGEPAGE);
    return mapped + skipped;
}

void *rx_try_pages(size_t size) {
    return map_huge_pages(size, PROT_READ | PROT_WRITE);
}

void *rx_try_reserve_pages(size_t size) {
    return map_huge_pages(size, PROT_NONE);
}

bool rx_try_commit_pages(void *pages, size_t size) {
    if (must_fail(size) || mprotect(pages, size, PROT_READ | PROT_WRITE) != 0)
        return false;
#ifdef MADV_POPULATE_WRITE
    /* Small pages cost half as much together as they do one fault at a time. */
    if (size < 2 * RX_HUGE_PAGE)
        (void)madvise(pages, size, MADV_POPULATE_WRITE);
#endif
    return true;
}

void rx_decommit_pages(void *pages, size_t size) {
    (void)madvise(pages, size, MADV_DONTNEED);
    (void)mprotect(pages, size, PROT_NONE);
}

void rx_free_pages(void *pages, size_t size) {
    munmap(pages, size);
}

void rx_throw_out_of_memory(size_t size) {
    const char *limit = rx_current_wording()->memory_limit;
    if (limit)
        rx_throw(RX_CODE_OUT_OF_MEMORY, "out of memory while asking for %zu bytes (%s)", size,
                 limit);
    rx_throw(RX_CODE_OUT_OF_MEMORY, "out of memory while asking for %zu bytes", size);
}
