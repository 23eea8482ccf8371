#include "base/diagnostics.h"

#include <string.h>

#include "relax/limits.h"

static const char *copy_of(rx_arena *arena, const char *string) {
    return string ? rx_string_copy(arena, string, strlen(string)) : NULL;
}

static void place(rx_diagnostic *diagnostic, rx_arena *arena, const rx_origin *origin,
                  const char *inside) {
    diagnostic->function = copy_of(arena, origin->function);
    diagnostic->binding = copy_of(arena, origin->binding);
    diagnostic->op = copy_of(arena, origin->op);
    diagnostic->node = copy_of(arena, origin->node);
    diagnostic->source = origin->source;
    diagnostic->item = origin->item;
    diagnostic->inside = inside ? copy_of(arena, inside) : "";
}

rx_exported_from rx_exported_from_of(const rx_origin *origin, rx_arena *arena) {
    const rx_source *source = origin && origin->node ? origin->source : NULL;
    return source ? source->locate(source, origin->item, "", arena).exported_from
                  : (rx_exported_from){0};
}

void rx_locate(rx_diagnostic *diagnostic, rx_arena *arena) {
    const rx_source *source = diagnostic->source;
    if (source)
        diagnostic->location = source->locate(source, diagnostic->item, diagnostic->inside, arena);
}

rx_diagnostic *rx_report(rx_diagnostics *diagnostics, const rx_origin *origin, const char *inside,
                         rx_code code, const char *format, ...) {
    /* Once the list is full, one more is let in while it holds no error, so that a flood of
     * warnings cannot hide a failure. A milder report then gives that place back. */
    if (diagnostics->list.count > RX_MAX_DIAGNOSTICS) {
        diagnostics->dropped++;
        if (diagnostics->list.items[RX_MAX_DIAGNOSTICS]->severity == RX_ERROR) {
            diagnostics->spare = (rx_diagnostic){.message = "", .location.path = ""};
            return &diagnostics->spare;
        }
        diagnostics->list.count--;
    }
    rx_arena *arena = diagnostics->arena;
    rx_diagnostic *diagnostic = RX_NEW(arena, rx_diagnostic);
    diagnostic->code = code;
    diagnostic->location.path = "";
    va_list arguments;
    va_start(arguments, format);
    diagnostic->message = rx_vformat(arena, format, arguments);
    va_end(arguments);
    if (origin)
        place(diagnostic, arena, origin, inside);
    if (!diagnostics->leaves_unlocated)
        rx_locate(diagnostic, arena);
    RX_PUSH(arena, &diagnostics->list, diagnostic);
    return diagnostic;
}

void rx_hint(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnostic->hint = rx_vformat(diagnostics->arena, format, arguments);
    va_end(arguments);
}

bool rx_hint_nearest(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic,
                     const rx_suggestion *nearest) {
    if (nearest->best)
        rx_hint(diagnostics, diagnostic, "did you mean `%s`?", nearest->best);
    return nearest->best != NULL;
}

bool rx_hint_nearest_key(rx_diagnostics *diagnostics, rx_diagnostic *diagnostic, const char *wanted,
                         const rx_table *names) {
    enum { MOST_SEARCHES = 50 };
    rx_suggestion nearest = {.wanted = wanted};
    if (diagnostics->list.count <= MOST_SEARCHES)
        rx_suggest_keys(&nearest, names);
    return rx_hint_nearest(diagnostics, diagnostic, &nearest);
}

rx_status rx_diagnostics_status(const rx_diagnostics *diagnostics) {
    rx_status gravest = RX_OK;
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const rx_diagnostic *diagnostic = diagnostics->list.items[i];
        if (diagnostic->severity == RX_ERROR && (gravest == RX_OK || gravest == RX_INVALID))
            gravest = rx_code_status(diagnostic->code);
    }
    return gravest;
}

void rx_report_failure(rx_diagnostics *diagnostics, const rx_origin *origin,
                       const rx_failure *failure) {
    if (failure->reported)
        return;
    const char *op = origin ? origin->op : NULL;
    rx_report(diagnostics, origin, NULL, failure->code, "%s%s%s", op ? op : "", op ? ": " : "",
              failure->message);
}

bool rx_attempt(rx_diagnostics *diagnostics, const rx_origin *origin, rx_action *action,
                void *argument) {
    rx_failure failure;
    if (rx_guard(action, argument, &failure))
        return true;
    rx_status status = rx_code_status(failure.code);
    if (status == RX_NO_MEMORY || status == RX_TIMEOUT || status == RX_INTERNAL)
        rx_rethrow(&failure);
    rx_report_failure(diagnostics, origin, &failure);
    return false;
}
