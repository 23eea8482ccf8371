#include "service/runs/corrections.h"

#include <inttypes.h>
#include <string.h>

#include "service/checks/verdict.h"

/* One wrong name can stand on each of the many inputs of a key-value cache. */
enum { MOST_WARNINGS = 4 };

rx_corrector *rx_new_corrector(rx_arena *arena) {
    rx_corrector *corrector = RX_NEW(arena, rx_corrector);
    corrector->arena = arena;
    return corrector;
}

bool rx_correct_default(rx_corrector *corrector, const rx_function *entry, const char *input) {
    if (!rx_table_get(&entry->defaults, input))
        return false;
    const char *name = rx_format(corrector->arena, "%s", input);
    rx_table_set(&corrector->found.overridden, corrector->arena, name, name);
    return true;
}

static bool lacks_overridden_input(const rx_corrector *corrector, const rx_function *entry) {
    size_t present = 0;
    for (size_t i = 0; corrector->found.overridden.count && i < entry->body.params.count; i++)
        present += rx_table_get(&entry->defaults, entry->body.params.items[i]->name) != NULL;
    return present < corrector->found.overridden.count;
}

typedef struct measured_axis {
    const rx_named_axis *tied;
    int64_t extent;
} measured_axis;

typedef struct measures {
    int64_t *symbols; /* from the axes that are tied to no other */
    RX_VECTOR(measured_axis) tied;
} measures;

/* False if an input has the wrong kind or rank, which the run will report. */
static bool measure(const rx_call_space *space, const rx_model *model, rx_value *const *inputs,
                    measures *out) {
    const rx_function *entry = model->entry;
    const rx_named_axis *next = entry->named_axes.items, *end = next + entry->named_axes.count;
    out->symbols = RX_NEW_ARRAY(space->arena, int64_t, model->module->dims.symbol_count);
    for (size_t i = 0; i < entry->body.params.count; i++) {
        const rx_node *param = entry->body.params.items[i];
        const rx_tensor *given = &inputs[i]->tensor;
        if (param->type->rank > 0 && given->rank != param->type->rank)
            return false;
        for (int axis = 0; axis < param->type->rank; axis++) {
            const rx_dim *dim = param->type->shape[axis];
            if (next < end && next->param == param && next->axis == axis)
                RX_PUSH(space->arena, &out->tied, (measured_axis){next++, given->shape[axis]});
            else if (dim->kind == RX_DIM_SYMBOL)
                out->symbols[dim->value] = given->shape[axis];
        }
    }
    return true;
}

static bool bears_out_name(const measures *all, const measured_axis *axis) {
    int64_t named;
    return rx_dim_try_evaluate(axis->tied->named, all->symbols, &named) && named == axis->extent;
}

static void warn_of_name(const rx_call_space *space, const rx_claim_options *claims,
                         const measures *all, const measured_axis *axis) {
    const rx_named_axis *tied = axis->tied;
    int64_t named;
    bool has_value = rx_dim_try_evaluate(tied->named, all->symbols, &named);
    rx_diagnostic *warning =
        rx_report(space->diagnostics, tied->param->origin, NULL, RX_CODE_MISNAMED_DIMENSION,
                  "axis %d of `%s` is %" PRId64 ", but the file names it `%s`, which is %s",
                  tied->axis, tied->param->name, axis->extent, rx_dim_string(tied->named),
                  has_value ? rx_format(space->arena, "%" PRId64, named) : "undefined");
    warning->severity = rx_severity_of_warning(claims, warning->code);
    warning->hint = "a check takes the name at its word; `shapes` can give the axis a better one";
}

bool rx_correct_for_inputs(const rx_call_space *space, rx_corrector *corrector,
                           const rx_model *model, const rx_claim_options *claims,
                           rx_value *const *inputs) {
    if (lacks_overridden_input(corrector, model->entry))
        return true;
    measures all = {0};
    if (model->entry->named_axes.count == 0 || !measure(space, model, inputs, &all))
        return false;
    bool corrected = false;
    for (size_t i = 0; i < all.tied.count; i++) {
        const rx_named_axis *tied = all.tied.items[i].tied;
        if (bears_out_name(&all, &all.tied.items[i]) ||
            tied->param->type->shape[tied->axis] == tied->own)
            continue;
        const char *key = rx_axis_key(corrector->arena, tied->param->name, tied->axis);
        rx_table_set(&corrector->found.misnamed, corrector->arena, key, key);
        corrected = true;
    }
    for (size_t i = 0, warned = 0; !corrected && warned < MOST_WARNINGS && i < all.tied.count;
         i++) {
        if (bears_out_name(&all, &all.tied.items[i]))
            continue;
        warn_of_name(space, claims, &all, &all.tied.items[i]);
        warned++;
    }
    return corrected;
}

static bool set_once(bool *flag) {
    bool was_set = *flag;
    *flag = true;
    return !was_set;
}

static bool is_from_onnx(const rx_function *entry) {
    return entry->output_count > 0;
}

bool rx_correct_beforehand(rx_corrector *corrector, const rx_function *entry) {
    if (!is_from_onnx(entry))
        return false;
    bool corrected = set_once(&corrector->found.has_special_extents);
    return set_once(&corrector->found.ignores_annotations) || corrected;
}

bool rx_correct_for_failure(rx_corrector *corrector, const rx_function *entry,
                            const rx_diagnostics *diagnostics) {
    for (size_t i = 0; is_from_onnx(entry) && i < diagnostics->list.count; i++) {
        const rx_diagnostic *report = diagnostics->list.items[i];
        if (report->severity == RX_ERROR && report->code == RX_CODE_SPECIAL_EXTENT)
            return set_once(&corrector->found.has_special_extents);
        if (report->severity == RX_ERROR && report->code == RX_CODE_STRUCT_INFO_MISMATCH)
            return set_once(&corrector->found.ignores_annotations);
    }
    return false;
}

static void put_keys(rx_text *out, char kind, const rx_table *table) {
    for (size_t i = 0; i < table->capacity; i++) {
        const char *key = table->entries[i].key;
        if (key)
            rx_text_printf(out, "%c%zu:%s", kind, strlen(key), key);
    }
}

const char *rx_corrections_key(rx_arena *arena, const rx_corrector *corrector) {
    const rx_corrections *corrections = &corrector->found;
    rx_text key = {.arena = arena};
    put_keys(&key, 'm', &corrections->misnamed);
    put_keys(&key, 'o', &corrections->overridden);
    rx_text_add(&key, corrections->ignores_annotations ? "a" : "");
    rx_text_add(&key, corrections->has_special_extents ? "s" : "");
    return rx_text_string(&key);
}
