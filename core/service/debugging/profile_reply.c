/* The `profile` of a run, in JSON and as a table. */
#include <inttypes.h>

#include "compile/weights.h"
#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "host/profile.h"
#include "ir/expression.h"
#include "ops/products/compact.h"
#include "service/runs/run_action.h"

#define MEGABYTE 1e6

/* How the kernel computes, where it has a choice; or NULL. */
static const char *method_of(rx_arena *arena, const rx_profile_entry *entry) {
    static const char *const packings[] = {[RX_PACKED_PANELS] = "packed",
                                           [RX_PACKED_DEPTHWISE] = "depthwise",
                                           [RX_PACKED_WINOGRAD] = "winograd",
                                           [RX_PACKED_EXPANSION] = "pointwise and depthwise"};
    if (entry->packed)
        return packings[entry->packed->packing];
    if (rx_role_of(entry->call) != RX_ROLE_MAP)
        return rx_compact_format_of(entry->call);
    rx_text text = {.arena = arena};
    rx_expression_print(&text, rx_attr_of(entry->call, "expression")->expression);
    return rx_text_string(&text);
}

static void put_entry(rx_job *job, rx_text *out, const rx_profile_entry *entry) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "kernel", entry->call->op->name);
    rx_json_string_member(out, "method", method_of(&job->arena, entry));
    rx_json_key(out, "bindings");
    rx_json_put_strings(out, entry->bindings.items, entry->bindings.count);
    if (entry->rank >= 0) {
        rx_json_key(out, "shape");
        rx_json_put_ints(out, entry->shape, (size_t)entry->rank);
    }
    rx_json_double_member(out, "micros", (double)entry->nanos / 1000);
    rx_json_int_member(out, "count", entry->count);
    rx_json_close(out, '}');
}

void rx_put_profile(rx_job *job, rx_text *out) {
    const rx_profile *profile = job->pipeline.report->profile;
    if (!profile)
        return;
    rx_json_open_member(out, "profile", '{');
    rx_json_open_member(out, "kernels", '[');
    for (size_t i = 0; i < profile->entries.count; i++)
        put_entry(job, out, profile->entries.items[i]);
    rx_json_close(out, ']');
    rx_weight_sizes weights = rx_measure_weights(job->pipeline.model->program);
    rx_json_int_member(out, "weight_bytes", (int64_t)weights.total);
    rx_json_int_member(out, "winograd_bytes", (int64_t)weights.winograd);
    rx_json_int_member(out, "activation_bytes", (int64_t)job->pipeline.report->peak_bytes);
    rx_json_close(out, '}');
}

static const char *shape_string(rx_arena *arena, const rx_profile_entry *entry) {
    rx_text text = {.arena = arena};
    for (int axis = 0; axis < entry->rank; axis++)
        rx_text_printf(&text, "%s%" PRId64, axis ? ", " : "", entry->shape[axis]);
    return entry->rank < 0 ? "-" : rx_format(arena, "[%s]", rx_text_string(&text));
}

static void print_entry(rx_job *job, rx_text *out, const rx_profile_entry *entry) {
    rx_arena *arena = &job->arena;
    const char *kernel = entry->call->op->name;
    if (entry->packed || rx_compact_format_of(entry->call))
        kernel = rx_format(arena, "%s (%s)", kernel, method_of(arena, entry));
    int64_t total = job->pipeline.report->profile->nanos;
    rx_text_printf(out, "%10.1f %5.1f%%  %-22s  %-20s", (double)entry->nanos / 1000,
                   total ? 100 * (double)entry->nanos / (double)total : 0, kernel,
                   shape_string(arena, entry));
    for (size_t i = 0; i < entry->bindings.count; i++)
        rx_text_printf(out, "%s%s", i ? ", " : "  ",
                       rx_safe_string(arena, entry->bindings.items[i]));
    if (entry->count > 1)
        rx_text_printf(out, "  (%" PRId64 " times)", entry->count);
    rx_text_add(out, "\n");
}

void rx_print_profile(rx_job *job, rx_text *out) {
    const rx_profile *profile = job->pipeline.report->profile;
    if (!profile)
        return;
    rx_text_printf(out, "%10s %6s  %-22s  %-20s  bindings\n", "micros", "share", "kernel", "shape");
    for (size_t i = 0; i < profile->entries.count; i++)
        print_entry(job, out, profile->entries.items[i]);
    rx_text_printf(out, "%.1f MB of weights, and at most %.1f MB of activations\n\n",
                   (double)rx_measure_weights(job->pipeline.model->program).total / MEGABYTE,
                   (double)job->pipeline.report->peak_bytes / MEGABYTE);
}
