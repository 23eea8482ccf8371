#include <string.h>
#include <unistr.h>

#include "formats/text/text.h"
#include "relax/files.h"

static void print_replacing(rx_text *out, const char *text, size_t length, const char *kept) {
    size_t copied = 0;
    for (size_t at = 0, size; at < length; at += size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)text + at, length - at);
        if (!rx_is_disruptive((rx_bytes){text, length}, at) ||
            (character && strchr(kept, text[at])))
            continue;
        rx_text_append(out, text + copied, at - copied);
        bool is_punctuation = character == ':' || character == '[';
        rx_text_add(out, is_punctuation ? "\\" : "\ufffd");
        copied = is_punctuation ? at : at + size;
    }
    if (copied < length)
        rx_text_append(out, text + copied, length - copied);
}

void rx_print_safely(rx_text *out, const char *text, size_t length) {
    print_replacing(out, text, length, "\n\t");
}

const char *rx_safe_string(rx_arena *arena, const char *text) {
    rx_text safe = {.arena = arena};
    print_replacing(&safe, text, strlen(text), "");
    return rx_text_string(&safe);
}

const char *rx_severity_name(rx_severity severity) {
    static const char *const names[] = {"error", "warning", "note"};
    return names[severity];
}

static void print_place(rx_text *out, const rx_diagnostic *diagnostic, int margin) {
    const rx_location *location = &diagnostic->location;
    rx_text place = {.arena = out->arena};
    if (location->exported_from.file)
        rx_text_printf(&place, " %s:%zu", location->exported_from.file,
                       location->exported_from.line);
    if (location->line)
        rx_text_printf(&place, " %zu:%zu", location->line, location->column);
    if (*location->path)
        rx_text_printf(&place, " %s", location->path);
    if (diagnostic->node)
        rx_text_printf(&place, " at node `%s`", diagnostic->node);
    if (diagnostic->binding)
        rx_text_printf(&place, " in `%s`", diagnostic->binding);
    if (diagnostic->function)
        rx_text_printf(&place, " %s `%s`", diagnostic->binding ? "of" : "in", diagnostic->function);
    if (diagnostic->has_rank)
        rx_text_printf(&place, " on rank %d", diagnostic->rank);
    if (place.length)
        rx_text_printf(out, "%*s-->%s\n", margin, "",
                       rx_safe_string(out->arena, rx_text_string(&place)));
}

static void print_diagnostic(rx_text *out, const rx_diagnostic *diagnostic) {
    const rx_location *location = &diagnostic->location;
    const char *line = rx_format(out->arena, "%zu", location->line);
    int margin = (int)strlen(line);
    rx_text_printf(out, "%s[%s]: %s\n", rx_severity_name(diagnostic->severity),
                   rx_code_name(diagnostic->code), rx_safe_string(out->arena, diagnostic->message));
    print_place(out, diagnostic, margin);
    if (location->excerpt)
        rx_text_printf(out, "%*s |\n%s | %s\n%*s | %*s^\n", margin, "", line,
                       rx_safe_string(out->arena, location->excerpt), margin, "",
                       (int)location->caret, "");
    if (location->exported_from.text)
        rx_text_printf(out, "%*s | %s\n", margin, "",
                       rx_safe_string(out->arena, location->exported_from.text));
    if (diagnostic->hint)
        rx_text_printf(out, "%*s = hint: %s\n", margin, "",
                       rx_safe_string(out->arena, diagnostic->hint));
}

void rx_print_diagnostics(rx_text *out, const rx_diagnostics *diagnostics) {
    size_t counts[RX_NOTE + 1] = {0};
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        rx_text_add(out, i ? "\n" : "");
        print_diagnostic(out, diagnostics->list.items[i]);
        counts[diagnostics->list.items[i]->severity]++;
    }
    if (diagnostics->list.count < 2)
        return;
    const char *separator = "\n";
    for (rx_severity severity = RX_ERROR; severity <= RX_NOTE; severity++) {
        if (counts[severity] == 0)
            continue;
        rx_text_printf(out, "%s%zu %s%s", separator, counts[severity], rx_severity_name(severity),
                       counts[severity] > 1 ? "s" : "");
        separator = ", ";
    }
    if (diagnostics->dropped)
        rx_text_printf(out, ", and %zu more that are not shown", diagnostics->dropped);
    rx_text_add(out, "\n");
}
