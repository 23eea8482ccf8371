#include "passes/compact/compact.h"

#include "base/integers.h"
#include "ops/products/compact.h"
#include "ops/toolkit/window.h"
#include "passes/compact/coded.h"
#include "passes/optimizing/folded.h"
#include "passes/passes.h"
#include "runtime/primitives.h"

/* A smaller matrix would be mostly padding. */
#define LEAST_SIDE 16
/* Smaller convolutions gain more from float32, which folding gives them, than they cost in memory:
 * it lets them join the next one, or use Winograd's method. */
#define LEAST_FILTER_WEIGHTS 32768
#define LEAST_WINOGRAD_WEIGHTS 262144
/* The kernel may store the padding. */
#define MOST_PADDING 32

typedef struct compaction {
    rx_constants constants;
    rx_arena *arena, *weights;
    rx_dtype precision;
    size_t room; /* what the weights may still grow by */
    /* By the address of the source's node, for each of: transposed or not, and rounded or not. Tied
     * weights are packed once. Bytes without data stand for a refusal. */
    rx_table packed[2][2];
} compaction;

typedef struct attempt {
    compaction *work;
    rx_matrix_source source;
    bool is_rounded;
    rx_compact *result;
} attempt;

static void pack(void *argument) {
    const attempt *job = argument;
    rx_constants *constants = &job->work->constants;
    const rx_node *stored = rx_before_widening(job->source.node);
    rx_compact compact;
    bool is_packed;
    if (job->is_rounded || rx_dtype_is_half(stored->type->dtype)) {
        rx_tensor floats = rx_as_source_matrix(constants, job->source, stored);
        rx_weight_format format =
            rx_weight_format_of(job->is_rounded ? job->work->precision : floats.dtype);
        is_packed = rx_pack_floats(constants->cpu, job->work->weights, &floats, format, &compact);
        rx_count_weights_read(constants->cpu, rx_tensor_bytes(&floats));
    } else {
        rx_coded_matrix coded;
        is_packed = rx_read_coded(constants, job->source, &coded) &&
                    rx_pack_coded(constants->cpu, job->work->weights, &coded, &compact);
        rx_count_weights_read(constants->cpu, is_packed ? rx_tensor_bytes(&compact.bytes) : 0);
    }
    if (is_packed)
        *job->result = compact;
}

static bool is_constant_matrix(const compaction *work, const rx_node *node) {
    const rx_type *type = node->type;
    return rx_is_computable(&work->constants, node) && type->dtype == RX_FLOAT32 &&
           type->rank == 2 && type->shape[0]->value >= LEAST_SIDE &&
           type->shape[1]->value >= LEAST_SIDE;
}

/* NULL where the matrix stays as the module has it. That includes one that fails to compute, since
 * a run may never reach it. */
static const rx_compact *compacted(compaction *work, rx_matrix_source source, bool may_round) {
    source = rx_untransposed(source);
    rx_dtype stored = rx_before_widening(source.node)->type->dtype;
    bool is_half = rx_dtype_is_half(stored), is_coded = rx_is_coded(source);
    bool is_rounded = may_round && !is_coded && !(is_half && work->precision == RX_BFLOAT16);
    if (!is_half && !is_coded && !is_rounded)
        return NULL;
    rx_table *packed = &work->packed[source.is_transposed][is_rounded];
    rx_compact *compact = rx_table_get_address(packed, source.node);
    if (!compact && (size_t)rx_static_count(source.node->type) / 2 <= work->room) {
        compact = RX_NEW(work->arena, rx_compact);
        rx_table_set_address(packed, work->arena, source.node, compact);
        rx_failure failure;
        rx_guard(pack, &(attempt){work, source, is_rounded, compact}, &failure);
        rx_forget_constants(&work->constants);
        work->room -= (size_t)rx_lesser(compact->bytes.shape[0], (int64_t)work->room);
    }
    return compact && compact->bytes.data ? compact : NULL;
}

static void compact_product(rx_builder *b, compaction *work, rx_node *call) {
    bool is_tolerant = rx_take_tolerance(call), has_precision = work->precision != RX_DTYPE_UNKNOWN;
    if (call->type->dtype != RX_FLOAT32 || !is_constant_matrix(work, call->args[1]) ||
        rx_is_computable(&work->constants, call->args[0]))
        return;
    const rx_compact *weights =
        compacted(work, (rx_matrix_source){call->args[1], true}, has_precision);
    if (!weights)
        return;
    /* Each allows rounding to its own kind of number. */
    bool has_codes = rx_weight_formats[weights->layout.format].largest_code > 0;
    bool allows_bytes = is_tolerant || (has_precision && work->precision != RX_BFLOAT16);
    call->args[1] = rx_compact_matrix(b, weights, has_codes ? allows_bytes : has_precision);
}

static void compact_lookup(rx_builder *b, compaction *work, rx_node *call) {
    rx_node *table = call->args[0], *indices = call->args[1];
    if (!is_constant_matrix(work, table) || indices->type->kind != RX_TYPE_TENSOR)
        return;
    rx_take_params params = {0};
    call->op->lower(call, &params);
    if (params.axis != 0 || params.mode != RX_INDEX_CHECK)
        return;
    const rx_compact *weights = compacted(work, (rx_matrix_source){table}, false);
    if (weights)
        rx_replace_node(b, call, rx_compact_columns(b, weights, indices));
}

static bool suits_compact_conv(const rx_node *call) {
    const rx_type *weight = call->args[1]->type;
    rx_window window = rx_window_of(call, weight->rank - 2);
    bool suits_winograd = window.rank == 2;
    for (int axis = 0; axis < window.rank; axis++) {
        if (window.pad_before[axis] + window.pad_after[axis] > MOST_PADDING)
            return false;
        suits_winograd &= rx_dim_is(weight->shape[2 + axis], 3) && window.stride[axis] == 1;
    }
    return rx_attr_int(call, "groups") == 1 && weight->shape[0]->value >= LEAST_SIDE &&
           rx_static_count(weight) >
               (suits_winograd ? LEAST_WINOGRAD_WEIGHTS : LEAST_FILTER_WEIGHTS);
}

static void compact_conv(rx_builder *b, compaction *work, rx_node *call) {
    rx_node *weight = call->args[1];
    if (call->type->dtype != RX_FLOAT32 || weight->type->dtype != RX_FLOAT32 ||
        !rx_is_computable(&work->constants, weight) ||
        rx_is_computable(&work->constants, call->args[0]) || !suits_compact_conv(call))
        return;
    const rx_compact *weights = compacted(work, (rx_matrix_source){weight}, false);
    if (weights)
        call->args[1] = rx_compact_filters(b, weights, weight->type);
}

static void compact_call(rx_builder *b, void *work, rx_node *call) {
    if (call->op->primitive == &rx_primitive_matmul && !rx_call_is_open(call))
        compact_product(b, work, call);
    else if (call->op->primitive == &rx_primitive_conv && !rx_call_is_open(call))
        compact_conv(b, work, call);
    else if (call->op->primitive == &rx_primitive_take && !rx_call_is_open(call))
        compact_lookup(b, work, call);
}

void rx_compact_weights(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                        rx_cpu *cpu) {
    compaction work = {rx_constants_of(module, cpu), module->arena, weights, module->precision,
                       rx_room_for_constants(module, weights, cpu)};
    size_t node_count = module->node_count;
    rx_rewrite_calls(module, diagnostics, compact_call, &work);
    if (module->node_count > node_count)
        rx_remove_dead_code(module);
}

static void absorb(rx_builder *b, void *argument, rx_node *call) {
    (void)argument;
    rx_absorb_compact_weights(b, call);
}

void rx_fuse_compact_weights(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                             rx_cpu *cpu) {
    if (module->precision != RX_DTYPE_UNKNOWN)
        rx_compact_pointwise(module, weights, diagnostics, cpu);
    rx_rewrite_calls(module, diagnostics, absorb, NULL);
    rx_remove_dead_code(module);
}
