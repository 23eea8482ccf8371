/* Starting the library's own threads. */
#ifndef RX_BASE_THREAD_H
#define RX_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* Signals belong to the program's threads, so this one starts with all of them blocked.
 * False if the system refuses. */
bool rx_start_thread(pthread_t *out_thread, size_t stack_bytes, void *(*run)(void *),
                     void *argument);

#endif
