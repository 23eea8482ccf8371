#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"

#define HUGE_PAGE ((size_t)2 << 20)

static _Thread_local long allocations_until_failure;

long rx_fail_allocation(long countdown) {
    long left = allocations_until_failure;
    allocations_until_failure = countdown;
    return left;
}

static bool must_fail(void) {
    return allocations_until_failure > 0 && --allocations_until_failure == 0;
}

void *rx_try_realloc(void *block, size_t size) {
    return must_fail() ? NULL : realloc(block, size ? size : 1);
}

void *rx_try_aligned(size_t size) {
    bool huge = size >= HUGE_PAGE;
    void *block;
    if (must_fail() || posix_memalign(&block, huge ? HUGE_PAGE : RX_ALIGNMENT, size ? size : 1))
        return NULL;
    /* Huge pages make the first touch cheaper and spare the TLB; a refusal is harmless. */
    if (huge)
        (void)madvise(block, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

void rx_throw_out_of_memory(size_t size) {
    rx_throw(RX_CODE_OUT_OF_MEMORY, "out of memory while asking for %zu bytes (--max-worker-bytes)",
             size);
}
