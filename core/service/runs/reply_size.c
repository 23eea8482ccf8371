/* Refuses a run whose result cannot fit in a reply, where the inputs' shapes tell that already. */
#include <math.h>
#include <string.h>

#include "base/wording.h"
#include "service/outputs/outputs.h"
#include "service/protocol/protocol.h"
#include "service/runs/reply_size.h"
#include "service/runs/run_action.h"

typedef struct estimate {
    rx_job *job;
    int64_t *symbols; /* indexed as for rx_dim_evaluate */
    bool *known;
    rx_table counted; /* the names of the results, which a file holds once each */
    double bytes;     /* the least that the reply will have */
} estimate;

static bool is_known(const estimate *work, const rx_dim *dim) {
    bool known = dim->kind != RX_DIM_SYMBOL || work->known[dim->value];
    for (size_t i = 0; known && dim->kind != RX_DIM_SYMBOL && i < dim->count; i++)
        known = is_known(work, dim->operands[i]);
    return known;
}

/* An input that does not fit is left for the run to refuse. */
static void learn(estimate *work, const rx_dim *dim, int64_t value) {
    if (is_known(work, dim) && rx_dim_evaluate(dim, work->symbols) != value)
        rx_abandon();
    if (dim->kind == RX_DIM_SYMBOL) {
        work->symbols[dim->value] = value;
        work->known[dim->value] = true;
    }
}

static void learn_from(estimate *work, const rx_type *type, const rx_value *input) {
    const rx_tensor *tensor = &input->tensor;
    if (type->kind == RX_TYPE_TUPLE && type->field_count == input->field_count)
        for (size_t i = 0; i < type->field_count; i++)
            learn_from(work, type->fields[i], input->fields[i]);
    if (!rx_has_rank(type) || type->kind == RX_TYPE_TUPLE)
        return;
    if (type->rank != tensor->rank || (type->dtype && type->dtype != tensor->dtype))
        rx_abandon();
    for (int axis = 0; axis < type->rank; axis++)
        learn(work, type->shape[axis], tensor->shape[axis]);
    for (size_t i = 0; tensor->data && i < rx_value_count(type); i++)
        learn(work, type->values[i],
              rx_load_int(type->dtype, rx_tensor_element(tensor, (int64_t)i)));
}

/* In JSON that is "true," or a digit and a comma. */
static double decimal_bytes(rx_dtype dtype) {
    return dtype == RX_BOOL ? 5 : 2;
}

static double protocol_bytes(rx_job *job, const char *name, rx_dtype dtype) {
    const rx_protocol_request *asked = job->protocol;
    double binary = (double)rx_dtype_size(dtype), bytes = 0;
    if (!asked->outputs)
        return asked->binary_outputs ? binary : decimal_bytes(dtype);
    RX_JSON_EACH (item, asked->outputs)
        if (strcmp(rx_json_string(rx_json_get(item, "name")), name) == 0)
            bytes += rx_protocol_flag(job, item, "binary_data", asked->binary_outputs)
                         ? binary
                         : decimal_bytes(dtype);
    return bytes;
}

static double bytes_per_element(estimate *work, const char *name, rx_dtype dtype) {
    rx_job *job = work->job;
    bool is_file = job->format == RX_REPLY_NPY || job->format == RX_REPLY_SAFETENSORS;
    if (!is_file && !job->protocol)
        return rx_wants_base64(job) ? (double)rx_dtype_size(dtype) * 4 / 3 : decimal_bytes(dtype);
    if (rx_table_get(&work->counted, name))
        return 0;
    rx_table_set(&work->counted, &job->arena, name, name);
    return job->protocol ? protocol_bytes(job, name, dtype) : (double)rx_dtype_size(dtype);
}

/* Tuples are flattened and named as by rx_result_tensors. */
static void add_result(estimate *work, const char *name, const rx_type *type,
                       const char *const *field_names) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        add_result(work,
                   field_names ? field_names[i] : rx_format(&work->job->arena, "%s.%zu", name, i),
                   type->fields[i], NULL);
    if (type->kind != RX_TYPE_TENSOR || !rx_type_is_closed(type))
        return;
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        const rx_dim *extent = type->shape[axis];
        count *=
            is_known(work, extent) ? fmax(0, (double)rx_dim_evaluate(extent, work->symbols)) : 0;
    }
    work->bytes += count * bytes_per_element(work, name, type->dtype);
}

typedef struct attempt {
    estimate *work;
    rx_rank_inputs inputs;
    int ranks;
} attempt;

static void add_ranks(void *argument) {
    const attempt *all = argument;
    estimate *work = all->work;
    rx_job *job = work->job;
    const rx_block *body = &job->pipeline.model->entry->body;
    size_t symbol_count = job->pipeline.model->module->dims.symbol_count;
    work->symbols = RX_NEW_ARRAY(&job->arena, int64_t, symbol_count);
    work->known = RX_NEW_ARRAY(&job->arena, bool, symbol_count);
    for (int rank = 0; rank < all->ranks; rank++) {
        memset(work->known, 0, symbol_count);
        work->counted = (rx_table){0};
        for (size_t i = 0; all->inputs && i < body->params.count; i++)
            learn_from(work, body->params.items[i]->type, all->inputs[rank][i]);
        add_result(work, rx_result_name(job), rx_shown_type(job->pipeline.model),
                   rx_result_field_names(job));
    }
}

void rx_refuse_large_reply(rx_job *job, rx_rank_inputs inputs, int ranks) {
    /* Text shows only the corners of a tensor, and `stop_at` gives another value. */
    if ((job->format == RX_REPLY_TEXT && !job->protocol) || job->options.debugging.stop_at.given)
        return;
    estimate work = {job};
    rx_failure failure;
    if (!rx_guard(add_ranks, &(attempt){&work, inputs, ranks}, &failure)) {
        if (failure.code == RX_CODE_OUT_OF_MEMORY)
            rx_rethrow(&failure);
        return;
    }
    int64_t limit = job->service->settings[RX_SETTING_REPLY_BYTES];
    if (work.bytes <= (double)limit)
        return;
    rx_report(&job->diagnostics, NULL, NULL, RX_CODE_LIMIT_EXCEEDED,
              "the result would take at least %.0f bytes, past the limit of %lld bytes "
              "(%s), so it was not computed",
              work.bytes, (long long)limit, rx_current_wording()->reply_bytes)
        ->hint = "ask for fewer `outputs`, or give smaller inputs";
    rx_abandon();
}
