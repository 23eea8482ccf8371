#include "passes/rows/independence.h"
#include "service/joining/joining.h"

/* A batch is among the first of a model's symbols. */
#define MOST_TRIED_SYMBOLS 3

typedef struct proving {
    rx_pipeline again;
    rx_row_layout *layout;
} proving;

static bool find_input_axes(const rx_node_list *params, const rx_dim *symbol, int *out_axes) {
    for (size_t i = 0; i < params->count; i++) {
        const rx_type *type = params->items[i]->type;
        out_axes[i] = -1;
        if (type->kind != RX_TYPE_TENSOR)
            return false;
        for (int axis = 0; axis < type->rank; axis++) {
            if (!rx_dim_contains(type->shape[axis], symbol))
                continue;
            if (type->shape[axis] != symbol || out_axes[i] >= 0)
                return false;
            out_axes[i] = axis;
        }
    }
    return true;
}

/* Each request's rows must lie together. */
static bool find_output_axes(const rx_type *result, const rx_rows *rows, rx_row_layout *layout) {
    bool is_tuple = result->kind == RX_TYPE_TUPLE;
    for (size_t i = 0; i < layout->output_count; i++) {
        const rx_rows *own = rows->kind == RX_ROWS_TUPLE ? &rows->fields[i] : rows;
        bool is_apart = own->kind == RX_ROWS_APART;
        const rx_type *type = is_tuple ? result->fields[i] : result;
        if (type->kind != RX_TYPE_TENSOR || type->dtype == RX_DTYPE_STRING ||
            (is_apart && own->outer && !rx_dim_is(own->outer, 1)))
            return false;
        layout->output_axes[i] = is_apart ? own->axis : -1;
    }
    return true;
}

static bool joins_along(rx_model *model, const rx_dim *symbol, rx_row_layout *layout) {
    if (!find_input_axes(&model->entry->body.params, symbol, layout->input_axes))
        return false;
    rx_independence proof = rx_judge_independence(model->module, model->entry, symbol);
    return proof.is_divisible &&
           find_output_axes(model->entry->body.result->type, &proof.result, layout);
}

static void prove(void *argument) {
    proving *work = argument;
    rx_arena *lasting = work->again.model->arena;
    work->again.model = NULL;
    rx_read_step(&work->again);
    rx_check_step(&work->again);
    rx_stop_on_error(work->again.space);
    rx_model *model = work->again.model;
    rx_enforce_assumptions(model);
    const rx_node_list *params = &model->entry->body.params;
    const rx_type *result = model->entry->body.result->type;
    rx_row_layout *layout = work->layout;
    layout->output_count = result->kind == RX_TYPE_TUPLE ? result->field_count : 1;
    layout->input_axes = RX_NEW_ARRAY(lasting, int, params->count);
    layout->output_axes = RX_NEW_ARRAY(lasting, int, layout->output_count);
    for (size_t i = 0, tried = 0; i < params->count; i++)
        for (size_t k = 0; k < params->items[i]->define_count; k++)
            if (!layout->is_joinable && tried++ < MOST_TRIED_SYMBOLS)
                layout->is_joinable = joins_along(model, params->items[i]->defines[k], layout);
}

rx_row_layout *rx_row_layout_of(const rx_pipeline *pipeline) {
    rx_model *model = pipeline->model;
    if (model->row_layout)
        return model->row_layout;
    rx_diagnostics unheard = {.arena = pipeline->space->arena};
    rx_call_space space = {unheard.arena, &unheard, pipeline->space->cpu};
    proving work = {*pipeline, model->row_layout = RX_NEW(model->arena, rx_row_layout)};
    work.again.space = &space;
    rx_failure failure;
    if (!rx_guard(prove, &work, &failure))
        work.layout->is_joinable = false;
    if (work.again.model != model)
        rx_end_pipeline(&work.again);
    return work.layout;
}
