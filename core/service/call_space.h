/* Where one request, or one call of the C API, keeps its memory, says what is wrong, and computes.
 */
#ifndef RX_SERVICE_CALL_SPACE_H
#define RX_SERVICE_CALL_SPACE_H

#include "formats/json/json.h"
#include "kernels/cpu/cpu.h"

typedef struct rx_call_space {
    rx_arena *arena;
    rx_diagnostics *diagnostics;
    rx_cpu *cpu;
} rx_call_space;

static inline bool rx_is_sound(const rx_call_space *space) {
    return rx_diagnostics_status(space->diagnostics) == RX_OK;
}

/* Gives up if an error has been reported. */
static inline void rx_stop_on_error(const rx_call_space *space) {
    if (!rx_is_sound(space))
        rx_abandon();
}

/* Reads a part of the request; `code` is for a value of the wrong form. */
static inline rx_json_reader rx_reader_in(const rx_call_space *space, rx_code code) {
    return (rx_json_reader){space->arena, space->diagnostics, NULL, code};
}

#endif
