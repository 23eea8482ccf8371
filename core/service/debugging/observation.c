#include <string.h>

#include "formats/json/values.h"
#include "passes/passes.h"
#include "service/debugging/observation_state.h"

#define DEFAULT_RTOL 1e-4
#define DEFAULT_ATOL 1e-5

static void add_name(rx_name_set *set, rx_arena *arena, const char *name) {
    rx_table_set(&set->names, arena, name, name);
    if (strchr(name, '*'))
        RX_PUSH(arena, &set->patterns, name);
    if (set->patterns.count > RX_MAX_PATTERNS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "`watch` has more than %d patterns", RX_MAX_PATTERNS);
}

static bool has_name(const rx_name_set *set, const char *name) {
    for (size_t i = 0; i < set->patterns.count; i++)
        if (rx_name_matches(set->patterns.items[i], name))
            return true;
    return rx_table_get(&set->names, name) != NULL;
}

static rx_observation *new_observation(const rx_call_space *space,
                                       const rx_debug_options *options) {

    if (!options->watch.given && !options->stop_at.given && !options->compare &&
        !options->trace.value)
        return NULL;
    rx_observation *observation = RX_NEW(space->arena, rx_observation);
    observation->space = space;
    observation->options = options;
    observation->stop_at = options->stop_at.value;
    for (size_t i = 0; i < options->watch.count; i++)
        add_name(&observation->watch, space->arena, options->watch.items[i].value);
    RX_JSON_EACH (member, options->compare)
        rx_table_set(&observation->expected, space->arena, member->key, member);
    return observation;
}

/* ---- Before compiling ---- */

typedef struct marking {
    const rx_observation *observation;
    rx_table known; /* the names that the module has */
} marking;

static bool is_wanted(void *argument, const char *name) {
    marking *work = argument;
    const rx_observation *observation = work->observation;
    const rx_call_space *space = observation->space;
    name = rx_string_copy(space->arena, name, strlen(name));
    rx_table_set(&work->known, space->arena, name, name);
    return observation->options->trace.value || has_name(&observation->watch, name) ||
           rx_table_get(&observation->expected, name) ||
           (observation->stop_at && strcmp(observation->stop_at, name) == 0);
}

static void check_known(marking *work, rx_origin at, const char *name, bool may_be_pattern) {
    const rx_table *known = &work->known;
    if (rx_table_get(known, name))
        return;
    for (size_t i = 0; may_be_pattern && strchr(name, '*') && i < known->capacity; i++)
        if (known->entries[i].key && rx_name_matches(name, known->entries[i].key))
            return;
    const rx_call_space *space = work->observation->space;
    rx_diagnostic *error = rx_report(space->diagnostics, &at, NULL, RX_CODE_UNKNOWN_VARIABLE,
                                     "the module has no binding `%s`", name);
    rx_hint_nearest_key(space->diagnostics, error, name, known);
}

void rx_mark_observed(const rx_call_space *space, const rx_model *model,
                      const rx_debug_options *options) {
    marking work = {new_observation(space, options)};
    if (!work.observation)
        return;

    const rx_function *entry = model->entry;
    rx_observe_bindings(model->module, entry, is_wanted, &work);
    if (options->stop_at.given)
        check_known(&work, options->stop_at.origin, work.observation->stop_at, false);
    for (size_t i = 0; i < entry->body.params.count; i++)
        is_wanted(&work, entry->body.params.items[i]->name);
    for (size_t i = 0; i < options->watch.count; i++)
        check_known(&work, options->watch.items[i].origin, options->watch.items[i].value, true);
    RX_JSON_EACH (member, options->compare)
        check_known(&work, rx_json_origin(member), member->key, false);
    rx_stop_on_error(space);
}

/* ---- During the run ---- */

static void watch(rx_observation *observation, const char *name, rx_value *value) {
    rx_arena *arena = observation->space->arena;
    rx_watched *watched = rx_table_get(&observation->watched_by_name, name);
    if (watched) {
        rx_value_release(watched->value);
    } else {
        watched = RX_NEW(arena, rx_watched);
        watched->name = name;
        rx_table_set(&observation->watched_by_name, arena, name, watched);
        RX_PUSH(arena, &observation->watched, watched);
    }
    watched->value = rx_value_retain(value);
}

static rx_trace_entry *new_trace_entry(rx_observation *observation, const char *name,
                                       const rx_value *value) {
    rx_arena *arena = observation->space->arena;
    rx_trace_entry *entry = RX_NEW(arena, rx_trace_entry);
    *entry = (rx_trace_entry){name, rx_value_string(arena, value)};
    if (value->kind == RX_VALUE_TENSOR || value->kind == RX_VALUE_PRIM) {
        entry->dtype = value->tensor.dtype;
        entry->rank = value->tensor.rank;
        entry->shape = RX_COPY_ARRAY(arena, int64_t, value->tensor.shape, (size_t)entry->rank);
    }
    rx_table_set(&observation->trace_by_name, arena, name, entry);
    RX_PUSH(arena, &observation->trace, entry);
    return entry;
}

static void trace(rx_observation *observation, const char *name, const rx_value *value,
                  int64_t nanos) {
    rx_trace_entry *entry = rx_table_get(&observation->trace_by_name, name);
    entry = entry ? entry : new_trace_entry(observation, name, value);
    entry->nanos += nanos;
    entry->count++;
    rx_add_statistics(&entry->statistics, observation->space->cpu, value);
    if (entry->statistics.nans && !observation->first_nan)
        observation->first_nan = name;
    if (entry->statistics.infinities && !observation->first_infinity)
        observation->first_infinity = name;
}

/* What a bare expected value is read as. */
static const rx_type *type_of(rx_arena *arena, const rx_value *value) {
    if (value->kind == RX_VALUE_SHAPE)
        return rx_shape_type(arena, RX_UNKNOWN_RANK, NULL);
    if (value->kind != RX_VALUE_TUPLE) {
        rx_dtype dtype = value->tensor.dtype;
        return rx_tensor_type(arena, rx_dtype_is(dtype, RX_FLOATS) ? RX_FLOAT64 : RX_DTYPE_UNKNOWN,
                              RX_UNKNOWN_RANK, NULL);
    }
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, value->field_count);
    for (size_t i = 0; i < value->field_count; i++)
        fields[i] = type_of(arena, value->fields[i]);
    return rx_tuple_type(arena, fields, value->field_count);
}

static void compare(rx_observation *observation, const char *name, const rx_value *value) {
    const rx_call_space *space = observation->space;
    const rx_json *json = rx_table_get(&observation->expected, name);
    if (!json || observation->diverged)
        return;
    rx_table_set(&observation->expected, space->arena, json->key, NULL);
    rx_json_reader reader = rx_reader_in(space, RX_CODE_INVALID_VALUE);
    const rx_value *expected = rx_json_read_value(&reader, json, type_of(space->arena, value));
    const rx_number_option *rtol = &observation->options->rtol, *atol = &observation->options->atol;
    rx_tolerance tolerance = {rtol->given ? rtol->value : DEFAULT_RTOL,
                              atol->given ? atol->value : DEFAULT_ATOL};
    observation->compared++;
    if (rx_values_differ(space->arena, space->cpu, value, expected, tolerance,
                         &observation->difference))
        observation->diverged = name;
}

static void observe(void *argument, const char *name, rx_value *value, int64_t nanos) {
    rx_observation *observation = argument;
    rx_check_value_size(value);
    if (has_name(&observation->watch, name))
        watch(observation, name, value);
    if (observation->options->trace.value)
        trace(observation, name, value, nanos);
    compare(observation, name, value);
    if (observation->stop_at && strcmp(observation->stop_at, name) == 0) {
        observation->stopped = rx_value_retain(value);
        rx_abandon();
    }
}

rx_observation *rx_start_observing(const rx_call_space *space, const rx_function *entry,
                                   const rx_debug_options *options, rx_run *run,
                                   rx_value *const *inputs) {
    rx_observation *observation = new_observation(space, options);
    if (!observation)
        return NULL;
    run->observer = observe;
    run->observer_argument = observation;
    const rx_node_list *params = &entry->body.params;
    for (size_t i = 0; i < params->count; i++) {
        const char *name = params->items[i]->name;
        if (has_name(&observation->watch, name))
            watch(observation, name, inputs[i]);
        compare(observation, name, inputs[i]);
    }
    return observation;
}

rx_value *rx_stopped_value(const rx_observation *observation) {
    return observation ? observation->stopped : NULL;
}

const rx_watched *rx_watched_at(const rx_observation *observation, size_t index) {
    return observation && index < observation->watched.count ? observation->watched.items[index]
                                                             : NULL;
}
