/* The one place where the library asks the system for memory. */
#ifndef RX_BASE_MEMORY_H
#define RX_BASE_MEMORY_H

#include <stdbool.h>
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
/* Like rx_try_pages, but only addresses: a part has memory while it is committed. */
void *rx_try_reserve_pages(size_t size);
bool rx_try_commit_pages(void *pages, size_t size);
void rx_decommit_pages(void *pages, size_t size);

/* These let AddressSanitizer see the buffers of our own allocators, and otherwise do nothing. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define RX_CHECKS_ADDRESSES
#endif
#endif
#if defined(RX_CHECKS_ADDRESSES) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define RX_GUARD_BYTES 64
#define rx_forbid_access(address, size) __asan_poison_memory_region(address, size)
#define rx_allow_access(address, size) __asan_unpoison_memory_region(address, size)
#else
#define RX_GUARD_BYTES 0
#define rx_forbid_access(address, size) ((void)0)
#define rx_allow_access(address, size) ((void)0)
#endif

_Noreturn void rx_throw_out_of_memory(size_t size);

/* For tests: this thread's allocation number `countdown`, from 1, fails; 0 turns that off.
 * Returns what was left of the previous countdown. */
long rx_fail_allocation(long countdown);

#endif
