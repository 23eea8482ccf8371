/* The maps of ONNX's ZipMap are the rows of a tensor, which a reply gives with their keys. */
#include "service/replies/result_keys.h"

#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "service/runs/run_action.h"

const rx_tensor *rx_result_keys(const rx_job *job, const char *name, const rx_value *value) {
    const rx_tensor *keys = rx_table_get(&job->pipeline.model->entry->output_keys, name);
    const rx_tensor *maps = &value->tensor;
    bool has_all_columns = keys && value->kind == RX_VALUE_TENSOR && maps->rank > 0 &&
                           maps->shape[maps->rank - 1] == keys->shape[0];
    return has_all_columns ? keys : NULL;
}

static void put_output(rx_job *job, rx_text *out, const char *name, const rx_value *value) {
    const rx_tensor *keys = rx_result_keys(job, name, value);
    if (!keys) {
        rx_json_put_value(out, &job->cpu, value, NULL, rx_wants_base64(job));
        return;
    }
    rx_json_open(out, '{');
    rx_json_string_member(out, "kind", "tensor");
    rx_json_put_tensor_members(out, &job->cpu, &value->tensor, rx_wants_base64(job));
    rx_json_key(out, "keys");
    rx_json_put_flat(out, keys);
    rx_json_close(out, '}');
}

void rx_put_result(rx_job *job, rx_text *out, const rx_value *result) {
    const char *const *names = rx_result_field_names(job);
    if (!names || result->kind != RX_VALUE_TUPLE) {
        put_output(job, out, rx_result_name(job), result);
        return;
    }
    rx_json_open(out, '{');
    rx_json_string_member(out, "kind", "tuple");
    rx_json_key(out, "names");
    rx_json_put_strings(out, names, result->field_count);
    rx_json_open_member(out, "fields", '[');
    for (size_t i = 0; i < result->field_count; i++)
        put_output(job, out, names[i], result->fields[i]);
    rx_json_close(out, ']');
    rx_json_close(out, '}');
}
