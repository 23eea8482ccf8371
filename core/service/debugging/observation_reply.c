#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "service/debugging/observation_state.h"

/* A longer name or type pushes its own row of the table aside, not all of them. */
#define WIDEST_COLUMN 48

static void put_figure(rx_text *out, const char *key, const rx_statistics *statistics,
                       double figure) {
    rx_json_key(out, key);
    if (statistics->finite)
        rx_json_put_double(out, figure);
    else
        rx_json_put_null(out);
}

static void put_trace_entry(rx_text *out, const rx_trace_entry *entry) {
    const rx_statistics *statistics = &entry->statistics;
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", entry->name);
    if (entry->shape)
        rx_json_string_member(out, "dtype", rx_dtype_name(entry->dtype));
    rx_json_key(out, "shape");
    if (entry->shape)
        rx_json_put_ints(out, entry->shape, (size_t)entry->rank);
    else
        rx_json_put_null(out);
    put_figure(out, "min", statistics, statistics->min);
    put_figure(out, "max", statistics, statistics->max);
    put_figure(out, "mean", statistics, statistics->mean);
    rx_json_int_member(out, "nans", statistics->nans);
    rx_json_int_member(out, "infinities", statistics->infinities);
    rx_json_double_member(out, "micros", (double)entry->nanos / 1000);
    if (entry->count > 1)
        rx_json_int_member(out, "count", entry->count);
    rx_json_close(out, '}');
}

static void put_trace(const rx_observation *observation, rx_text *out) {
    rx_json_open_member(out, "trace", '[');
    for (size_t i = 0; i < observation->trace.count; i++)
        put_trace_entry(out, observation->trace.items[i]);
    rx_json_close(out, ']');
    rx_json_key(out, "first_nan");
    rx_json_put_string(out, observation->first_nan);
    rx_json_key(out, "first_infinity");
    rx_json_put_string(out, observation->first_infinity);
}

static void put_divergence(const rx_observation *observation, rx_text *out) {
    const rx_difference *difference = &observation->difference;
    rx_json_int_member(out, "compared", (int64_t)observation->compared);
    rx_json_key(out, "first_divergence");
    if (!observation->diverged) {
        rx_json_put_null(out);
        return;
    }
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", observation->diverged);
    rx_json_string_member(out, "message", difference->message);
    if (difference->mismatches) {
        rx_json_int_member(out, "mismatches", difference->mismatches);
        rx_json_key(out, "index");
        rx_json_put_ints(out, difference->index, (size_t)difference->rank);
        rx_json_double_member(out, "actual", difference->actual);
        rx_json_double_member(out, "expected", difference->expected);
        rx_json_double_member(out, "largest_error", difference->largest_error);
    }
    rx_json_close(out, '}');
}

void rx_put_observation(const rx_observation *observation, bool as_base64, rx_text *out) {
    if (!observation)
        return;
    const rx_debug_options *options = observation->options;
    if (options->trace.value)
        put_trace(observation, out);
    if (options->compare)
        put_divergence(observation, out);
    if (observation->stopped)
        rx_json_string_member(out, "stopped_at", observation->stop_at);
    if (!options->watch.given)
        return;
    rx_json_open_member(out, "watched", '{');
    for (size_t i = 0; i < observation->watched.count; i++) {
        const rx_watched *watched = observation->watched.items[i];
        rx_json_key(out, watched->name);
        rx_json_put_value(out, observation->space->cpu, watched->value, NULL, as_base64);
    }
    rx_json_close(out, '}');
}

/* ---- Text ---- */

static int wider(int width, const char *text) {
    size_t length = strlen(text);
    return length > (size_t)width && length <= WIDEST_COLUMN ? (int)length : width;
}

static void print_trace_entry(rx_text *out, const rx_trace_entry *entry, int name_width,
                              int type_width) {
    const rx_statistics *statistics = &entry->statistics;
    rx_text_printf(out, "%-*s  %-*s", name_width, rx_safe_string(out->arena, entry->name),
                   type_width, rx_safe_string(out->arena, entry->type));
    if (statistics->finite)
        rx_text_printf(out, " %11.4g %11.4g %11.4g", statistics->min, statistics->max,
                       statistics->mean);
    else
        rx_text_printf(out, " %11s %11s %11s", "-", "-", "-");
    rx_text_printf(out, " %10.1f", (double)entry->nanos / 1000);
    if (statistics->nans)
        rx_text_printf(out, "  %" PRId64 " NaN", statistics->nans);
    if (statistics->infinities)
        rx_text_printf(out, "  %" PRId64 " infinite", statistics->infinities);
    if (entry->count > 1)
        rx_text_printf(out, "  (%" PRId64 " times)", entry->count);
    rx_text_add(out, "\n");
}

static void print_trace(const rx_observation *observation, rx_text *out) {
    int name_width = wider(0, "binding"), type_width = wider(0, "value");
    for (size_t i = 0; i < observation->trace.count; i++) {
        name_width = wider(name_width, observation->trace.items[i]->name);
        type_width = wider(type_width, observation->trace.items[i]->type);
    }
    rx_text_printf(out, "%-*s  %-*s %11s %11s %11s %10s\n", name_width, "binding", type_width,
                   "value", "min", "max", "mean", "micros");
    for (size_t i = 0; i < observation->trace.count; i++)
        print_trace_entry(out, observation->trace.items[i], name_width, type_width);
    if (observation->first_nan)
        rx_text_printf(out, "first NaN: %s\n", rx_safe_string(out->arena, observation->first_nan));
    if (observation->first_infinity)
        rx_text_printf(out, "first infinity: %s\n",
                       rx_safe_string(out->arena, observation->first_infinity));
    rx_text_add(out, "\n");
}

void rx_print_observation(const rx_observation *observation, rx_text *out) {
    if (!observation)
        return;
    if (observation->trace.count)
        print_trace(observation, out);
    for (size_t i = 0; i < observation->watched.count; i++) {
        rx_print_value(out, observation->watched.items[i]->name,
                       observation->watched.items[i]->value, NULL);
        rx_text_add(out, "\n");
    }
    if (observation->diverged)
        rx_text_printf(out, "first divergence: %s: %s\n\n",
                       rx_safe_string(out->arena, observation->diverged),
                       observation->difference.message);
    else if (observation->compared)
        rx_text_printf(out, "no divergence in the %zu values compared\n\n", observation->compared);
}
