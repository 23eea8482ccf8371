/* The one place where the library asks the system for memory. */
#ifndef RX_BASE_MEMORY_H
#define RX_BASE_MEMORY_H

#include <stddef.h>

/* A cache line, and the widest vector. */
#define RX_ALIGNMENT 64

/* Each returns NULL on failure. Release the memory with free(). */
void *rx_try_realloc(void *block, size_t size);
void *rx_try_aligned(size_t size);

#define RX_HUGE_PAGE ((size_t)2 << 20)

/* Whole huge pages outside the heap, which rx_free_pages gives straight back to the system. */
void *rx_try_pages(size_t size);
void rx_free_pages(void *pages, size_t size);

_Noreturn void rx_throw_out_of_memory(size_t size);

/* For tests: this thread's allocation number `countdown`, from 1, fails; 0 turns that off.
 * Returns what was left of the previous countdown. */
long rx_fail_allocation(long countdown);

#endif
