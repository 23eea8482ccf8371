#include "runtime/primitives/compact.h"

#include "runtime/needs.h"

static void run_compact_matmul(rx_launch *launch) {
    const rx_compact_params *params = launch->call->params;
    rx_epilogue epilogue = params->epilogue;
    epilogue.bias = rx_input(launch, RX_EPILOGUE_BIAS);
    epilogue.residual = rx_input(launch, RX_EPILOGUE_RESIDUAL);
    rx_kernel_compact_matmul(launch->cpu, rx_input(launch, 0), &params->layout,
                             rx_input(launch, 1)->data, params->may_round, &epilogue,
                             rx_output(launch));
}

static int64_t compact_matmul_scratch(const rx_launch *launch) {
    const rx_compact_params *params = launch->call->params;
    const rx_tensor *a = rx_input(launch, 0);
    return rx_dense_rows_need(a, RX_FLOAT32) +
           rx_row_major_need(rx_input(launch, RX_EPILOGUE_BIAS), RX_FLOAT32) +
           rx_row_major_need(rx_input(launch, RX_EPILOGUE_RESIDUAL), RX_FLOAT32) +
           rx_compact_matmul_scratch(&params->layout, rx_tensor_count(a) / params->layout.depth,
                                     params->may_round, rx_thread_count(launch->cpu));
}

RX_PRIMITIVE(compact_matmul, .params_size = sizeof(rx_compact_params),
             .scratch = compact_matmul_scratch);

static const int64_t *chosen_columns(rx_cpu *cpu, const rx_tensor *indices, int64_t columns) {
    if (!indices) {
        rx_tensor all = rx_scratch_tensor(cpu, RX_INT64, 1, &columns);
        rx_kernel_iota(&all);
        return all.data;
    }
    /* An offset among bytes is the index itself, once it is checked. */
    int64_t count = rx_tensor_count(indices);
    rx_tensor dense = rx_row_major(cpu, indices, indices->dtype), vector;
    rx_tensor_reshape(&dense, 1, &count, &vector);
    rx_tensor bytes = rx_tensor_of(RX_UINT8, 1, &columns);
    return rx_element_offsets(cpu, &bytes, &vector, 0);
}

static void run_compact_columns(rx_launch *launch) {
    const rx_compact_layout *layout = &((const rx_compact_params *)launch->call->params)->layout;
    const int64_t *columns = chosen_columns(launch->cpu, rx_input(launch, 1), layout->columns);
    const rx_tensor *out = rx_output(launch);
    rx_kernel_compact_columns(launch->cpu, layout, rx_input(launch, 0)->data, columns,
                              rx_tensor_count(out) / layout->depth, out->data);
}

/* The indices made dense, then widened, and their offsets. */
static int64_t compact_columns_scratch(const rx_launch *launch) {
    const rx_compact_params *params = launch->call->params;
    const rx_tensor *indices = rx_input(launch, 1);
    int64_t count = indices ? rx_tensor_count(indices) : params->layout.columns;
    return rx_checked_mul(count + RX_LINE_BYTES, 3 * sizeof(int64_t)) +
           rx_thread_count(launch->cpu) * rx_loosened_bytes(&params->layout, 1);
}

RX_PRIMITIVE(compact_columns, .params_size = sizeof(rx_compact_params),
             .scratch = compact_columns_scratch);
