/* The result of a run as a .npy or a safetensors file. */
#include "service/debugging/observation.h"
#include "service/replies/reply.h"
#include "service/replies/result_keys.h"
#include "service/runs/run_action.h"

static void add_tensors(rx_job *job, rx_named_tensors *tensors, const char *name,
                        const rx_value *value, const char *const *field_names) {
    rx_arena *arena = &job->arena;
    rx_tensor tensor = value->tensor;
    if (value->kind == RX_VALUE_TUPLE) {
        for (size_t i = 0; i < value->field_count; i++)
            add_tensors(job, tensors,
                        field_names ? field_names[i] : rx_format(arena, "%s.%zu", name, i),
                        value->fields[i], NULL);
        return;
    }
    if (value->kind == RX_VALUE_SHAPE) {
        tensor = rx_tensor_of(RX_INT64, 1, &(int64_t){value->tensor.rank});
        tensor.data = (void *)value->tensor.shape;
    } else if (value->kind != RX_VALUE_TENSOR && value->kind != RX_VALUE_PRIM) {
        rx_throw(RX_CODE_INVALID_REQUEST, "`%s` is %s, which cannot be sent as a tensor", name,
                 rx_value_string(arena, value));
    }
    RX_PUSH(arena, tensors, (rx_named_tensor){name, tensor, rx_result_keys(job, name, value)});
}

/* A model may list one output twice, and a watched binding may be an output. */
static rx_named_tensors without_repeats(rx_arena *arena, rx_named_tensors tensors) {
    rx_named_tensors kept = {0};
    rx_table seen = {0};
    for (size_t i = 0; i < tensors.count; i++) {
        const char *name = tensors.items[i].name;
        if (!rx_table_get(&seen, name))
            RX_PUSH(arena, &kept, tensors.items[i]);
        rx_table_set(&seen, arena, name, name);
    }
    return kept;
}

rx_named_tensors rx_result_tensors(rx_job *job) {
    rx_named_tensors tensors = {0};
    add_tensors(job, &tensors, rx_result_name(job), job->pipeline.report->result,
                rx_result_field_names(job));
    const rx_watched *watched;
    for (size_t i = 0; (watched = rx_watched_at(job->pipeline.report->observation, i)) != NULL; i++)
        add_tensors(job, &tensors, rx_format(&job->arena, "watched.%s", watched->name),
                    watched->value, NULL);
    return without_repeats(&job->arena, tensors);
}

const char *rx_put_result_file(rx_job *job, rx_text *out) {
    if (job->format != RX_REPLY_NPY && job->format != RX_REPLY_SAFETENSORS)
        return NULL;
    rx_named_tensors tensors = rx_result_tensors(job);
    if (job->format == RX_REPLY_SAFETENSORS) {
        rx_text diagnostics = {.arena = &job->arena};
        rx_put_diagnostics(&diagnostics, &job->diagnostics);
        rx_write_safetensors(out, &job->cpu, tensors,
                             job->diagnostics.list.count ? rx_text_string(&diagnostics) : NULL);
        return "application/x-safetensors";
    }
    if (tensors.count != 1)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "a .npy file holds one tensor, and the run gave %zu; ask for safetensors, or pick "
                 "one with `outputs`",
                 tensors.count);
    rx_write_npy(out, &job->cpu, &tensors.items[0].tensor);
    return "application/x-npy";
}
