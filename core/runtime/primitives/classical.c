#include "runtime/primitives/classical.h"

#include <inttypes.h>

#include "base/integers.h"
#include "base/memory.h"
#include "runtime/needs.h"
#include "tensor/strings.h"

#define LONGEST_QUOTED_STRING 80
#define NOT_A_KEY " is not one of the %" PRId64 " known categories"

static void run_tree_ensemble(rx_launch *launch) {
    const rx_tree_params *params = launch->call->params;
    rx_forest forest = {rx_input(launch, RX_TREES_ROOTS),      rx_input(launch, RX_TREES_BRANCHES),
                        rx_input(launch, RX_TREES_THRESHOLDS), rx_input(launch, RX_TREES_VOTES),
                        rx_input(launch, RX_TREES_WEIGHTS),    params->tally};
    rx_kernel_tree_ensemble(launch->cpu, &forest, rx_input(launch, RX_TREES_DATA),
                            rx_output(launch));
}

static int64_t row_major_copies(const rx_launch *launch) {
    int64_t bytes = 0;
    for (size_t i = 0; i < launch->arg_count; i++)
        bytes += rx_row_major_need(rx_input(launch, i), rx_input(launch, i)->dtype);
    return bytes;
}

static int64_t tree_scratch(const rx_launch *launch) {
    int64_t own =
        rx_tree_workspace_bytes(rx_input(launch, RX_TREES_DATA), launch->result->tensor.shape[1]);
    return row_major_copies(launch) + rx_workspace_need(launch, own);
}

RX_PRIMITIVE(tree_ensemble, .params_size = sizeof(rx_tree_params), .scratch = tree_scratch);

static _Noreturn void refuse_unknown(rx_dtype dtype, const void *element, int64_t key_count) {
    if (dtype == RX_INT64)
        rx_throw(RX_CODE_INVALID_VALUE, "%" PRId64 NOT_A_KEY, rx_load_int(dtype, element),
                 key_count);
    if (dtype == RX_FLOAT64)
        rx_throw(RX_CODE_INVALID_VALUE, "%g" NOT_A_KEY, rx_load_double(dtype, element), key_count);
    rx_bytes text = rx_string_at(element);
    rx_throw(RX_CODE_INVALID_VALUE, "\"%.*s\"" NOT_A_KEY,
             (int)rx_lesser((int64_t)text.size, LONGEST_QUOTED_STRING), (const char *)text.data,
             key_count);
}

static void run_lookup(rx_launch *launch) {
    const rx_lookup_params *params = launch->call->params;
    const rx_tensor *keys = rx_input(launch, 0), *x = rx_input(launch, 1), *out = rx_output(launch);
    rx_kernel_lookup(launch->cpu, keys, x, out);
    const int64_t *positions = out->data;
    for (int64_t i = 0, count = params->must_find ? rx_tensor_count(out) : 0; i < count; i++)
        if (positions[i] == keys->shape[0])
            refuse_unknown(x->dtype, rx_tensor_element(x, i), keys->shape[0]);
}

/* It sorts no more items than there are keys, each with its position. */
static int64_t lookup_scratch(const rx_launch *launch) {
    return row_major_copies(launch) + 2 * rx_bytes_as(rx_input(launch, 0), RX_INT64) + RX_ALIGNMENT;
}

RX_PRIMITIVE(lookup, .params_size = sizeof(rx_lookup_params), .scratch = lookup_scratch);

static void run_pairwise_coupling(rx_launch *launch) {
    rx_kernel_pairwise_coupling(launch->cpu, rx_input(launch, 0), rx_output(launch));
}

static int64_t coupling_scratch(const rx_launch *launch) {
    int64_t classes = launch->result->tensor.shape[1];
    return rx_wide_copies_scratch(launch) + classes * (classes + 1) * (int64_t)sizeof(double);
}

RX_PRIMITIVE(pairwise_coupling, .scratch = coupling_scratch);
