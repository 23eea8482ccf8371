/* Branches, loops and scans. Their subgraphs cannot wait for the run, so none of them is postponed;
 * the nodes inside may be. */
#include "formats/onnx/converters/sequence_edits.h"
#include "formats/onnx/converters/shared.h"
#include "formats/onnx/import.h"

/* Conditions and counts may have any rank, so long as they have one element. */
static rx_node *as_scalar(rx_builder *b, rx_node *x, rx_dtype dtype) {
    x = rx_onnx_as_tensor(b, x);
    if (x->type->dtype == RX_DTYPE_UNKNOWN)
        x = rx_build_match_cast(b, x, rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL));
    return x->type->rank == 0 ? x : rx_reshape(b, x, 0, NULL);
}

static rx_node *give_outputs(onnx_call *call, rx_nodes results) {
    for (size_t i = 0; i < results.count; i++)
        rx_onnx_set_output(call, i, results.items[i]);
    return call->outputs[0];
}

static void check_output_count(const onnx_call *call, const onnx_graph *graph, size_t least) {
    if (graph->outputs.count < least)
        rx_fail(call->b, NULL, RX_CODE_ARGUMENT_COUNT,
                "its subgraph must have at least %zu outputs, not %zu", least,
                graph->outputs.count);
}

/* ---- If ---- */

static rx_nodes read_branch(const onnx_call *call, int branch) {
    onnx_graph *graph = rx_onnx_graph_attribute(call, branch == 0 ? "then_branch" : "else_branch");
    check_output_count(call, graph, call->output_count);
    rx_nodes results = rx_onnx_subgraph(call, graph, RX_NO_ARGS, false);
    return (rx_nodes){results.items, call->output_count};
}

typedef struct choice {
    const onnx_call *call;
    rx_node *condition, *result;
    size_t first_reports[2]; /* of each branch */
} choice;

static rx_node *build_branch(rx_builder *b, void *argument, int branch) {
    choice *work = argument;
    work->first_reports[branch] = b->diagnostics->list.count;
    return rx_build_tuple(b, read_branch(work->call, branch));
}

static void build_both_branches(void *argument) {
    choice *work = argument;
    work->result = rx_build_if(work->call->b, work->condition, build_branch, work);
}

/* The branch that does not fit the shapes, if the other does and nothing else is wrong; or -1. */
static int unfit_branch(const rx_diagnostics *all, const choice *work) {
    rx_diagnostics of_then = *all;
    of_then.list.count = work->first_reports[1];
    bool then_fits = !rx_onnx_only_misfits(&of_then, work->first_reports[0]);
    bool else_fits = !rx_onnx_only_misfits(all, work->first_reports[1]);
    return then_fits == else_fits ? -1 : then_fits;
}

/* A branch that does not fit is no error until it is taken, so the model requires the other. */
static rx_nodes read_both_branches(rx_builder *b, const onnx_call *call, rx_node *condition) {
    size_t reports = b->diagnostics->list.count, nodes = b->block->nodes.count,
           bindings = b->function->bindings.count;
    choice work = {call, condition};
    bool built = rx_build_attempt(b, b->origin, build_both_branches, &work);
    const rx_diagnostic *misfit = rx_onnx_only_misfits(b->diagnostics, reports);
    int unfit = misfit ? unfit_branch(b->diagnostics, &work) : -1;
    if (unfit < 0 && !built)
        rx_abandon();
    if (unfit < 0)
        return rx_fields(b, work.result);

    b->diagnostics->list.count = reports;
    b->block->nodes.count = nodes;
    b->function->bindings.count = bindings;
    const rx_cond *takes_else = rx_cond_eq_int(rx_onnx_integer(b, condition), 0);
    RX_REQUIRE(b, unfit == 0 ? takes_else : rx_cond_not(takes_else), misfit->code,
               "the `%s` branch is taken, and in it %s", unfit == 0 ? "then" : "else",
               misfit->message);
    return read_branch(call, !unfit);
}

/* Exporters guard with If what would not fit the shapes, so a dead branch must not be inferred. */
static rx_node *convert_if(rx_builder *b, onnx_call *call) {
    rx_node *condition = as_scalar(b, rx_onnx_input(call, 0), RX_BOOL);
    rx_onnx_required(call, "then_branch");
    rx_onnx_required(call, "else_branch");
    int64_t known;
    if (condition->type->dtype == RX_BOOL && rx_onnx_is_known_integer(b, condition, &known))
        return give_outputs(call, read_branch(call, known ? 0 : 1));
    return give_outputs(call, read_both_branches(b, call, condition));
}

/* ---- Loop ---- */

/* A scalar for a subgraph's input, which some exporters declare with the shape [1]. */
static rx_node *as_declared(rx_builder *b, rx_node *scalar, const onnx_graph *graph, size_t index) {
    bool is_vector = index < graph->inputs.count && graph->inputs.items[index].rank == 1;
    return is_vector ? rx_insert_axis(b, scalar, 0) : scalar;
}

static rx_node *build_loop_body(rx_builder *b, void *argument, rx_nodes params) {
    const onnx_call *call = argument;
    onnx_graph *graph = rx_onnx_graph_attribute(call, "body");
    check_output_count(call, graph, params.count);
    rx_node *yes = rx_scalar(b, RX_BOOL, 1);
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, params.count + 1);
    inputs[0] = as_declared(b, params.items[0], graph, 0);
    inputs[1] = as_declared(b, yes, graph, 1);
    for (size_t i = 1; i < params.count; i++)
        inputs[i + 1] = params.items[i];
    rx_nodes outputs = rx_onnx_subgraph(call, graph, (rx_nodes){inputs, params.count + 1}, false);
    rx_node **results = RX_COPY_ARRAY(b->arena, rx_node *, outputs.items, outputs.count);
    /* It counts even where the loop has no first condition: that is how exporters write `break`. */
    results[0] = as_scalar(b, results[0], RX_BOOL);
    for (size_t i = params.count; i < outputs.count; i++)
        results[i] = rx_onnx_as_tensor(b, results[i]);
    return rx_build_tuple(b, (rx_nodes){results, outputs.count});
}

/* The inputs from `first` on, with the null value for an empty optional. */
static rx_nodes inputs_from(rx_builder *b, const onnx_call *call, size_t first) {
    size_t count = call->inputs.count > first ? call->inputs.count - first : 0;
    rx_node **items = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        items[i] = rx_onnx_input(call, first + i);
    return (rx_nodes){items, count};
}

static rx_node *convert_loop(rx_builder *b, onnx_call *call) {
    rx_node *limit = rx_onnx_optional(call, 0), *condition = rx_onnx_optional(call, 1);
    limit = limit ? as_scalar(b, limit, RX_INT64) : rx_build_null(b);
    condition = condition ? as_scalar(b, condition, RX_BOOL) : rx_scalar(b, RX_BOOL, 1);
    rx_node *loop =
        rx_build_loop(b, limit, condition, inputs_from(b, call, 2), build_loop_body, call);
    return give_outputs(call, rx_fields(b, loop));
}

/* ---- Scan ---- */

typedef struct scan {
    const onnx_call *call;
    size_t state_count;
    rx_nodes operands; /* the states, then what is scanned along its first axis */
    rx_node *lengths;  /* in opset 8: of each sequence of the batch, or NULL */
} scan;

static int64_t item_of(const onnx_call *call, const char *name, size_t index) {
    onnx_ints list = rx_onnx_ints(call, name);
    if (list.count != 0 && index >= list.count)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `%s` has too few items", name);
    return list.count == 0 ? 0 : list.items[index];
}

static int scan_axis(rx_builder *b, const rx_node *x, const char *name, int64_t axis) {
    if (!rx_has_rank(x->type))
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "the rank of %s must be known", rx_describe(b, x));
    return rx_check_axis(b, name, axis, x->type->rank);
}

/* The extent that all the scanned operands share on `axis`, even if their ranks are unknown. */
static const rx_dim *scanned_extent(rx_builder *b, const scan *s, int axis) {
    const rx_dim *shared = NULL;
    for (size_t i = s->state_count; i < s->operands.count; i++) {
        rx_node *x = s->operands.items[i], *shape = rx_onnx_apply(s->call, "Shape", RX_ARGS(x));
        rx_node *item = rx_onnx_take(b, shape, rx_scalar_int(b, RX_INT64, axis), 0);
        const rx_dim *extent = rx_onnx_name_extent(b, rx_onnx_integer(b, item));
        shared = shared ? shared : extent;
        RX_REQUIRE(b, rx_cond_eq(extent, shared), RX_CODE_SHAPE_MISMATCH,
                   "axis %d of %s must be %s, like that of the first scanned input", axis,
                   rx_describe(b, x), rx_dim_string(shared));
    }
    return shared;
}

static rx_node *build_scan_step(rx_builder *b, void *argument, rx_nodes params) {
    const scan *s = argument;
    onnx_graph *graph = rx_onnx_graph_attribute(s->call, "body");
    check_output_count(s->call, graph, s->state_count);
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, s->operands.count);
    for (size_t i = 0; i < s->operands.count; i++)
        inputs[i] = i < s->state_count ? params.items[i + 1]
                                       : rx_onnx_take(b, s->operands.items[i], params.items[0], 0);
    rx_nodes outputs =
        rx_onnx_subgraph(s->call, graph, (rx_nodes){inputs, s->operands.count}, false);
    return rx_onnx_go_on(b, outputs);
}

/* The last states, then the outputs stacked on their first axes. */
static rx_nodes run_scan(rx_builder *b, scan *s) {
    return rx_onnx_repeat(b, scanned_extent(b, s, 0), (rx_nodes){s->operands.items, s->state_count},
                          build_scan_step, s);
}

static rx_node *build_batch_step(rx_builder *b, void *argument, rx_nodes params) {
    const scan *batch = argument;
    const rx_dim *longest = scanned_extent(b, batch, 1);
    const rx_dim *length = longest, *zero = rx_int(b, 0);
    if (batch->lengths) {
        length = rx_onnx_integer(b, rx_onnx_take(b, batch->lengths, params.items[0], 0));
        RX_REQUIRE(b, rx_cond_and(rx_cond_le(zero, length), rx_cond_le(length, longest)),
                   RX_CODE_INVALID_ARGUMENT, "a sequence length must be from 0 to %s",
                   rx_dim_string(longest));
    }
    rx_node **operands = RX_NEW_ARRAY(b->arena, rx_node *, batch->operands.count);
    for (size_t i = 0; i < batch->operands.count; i++) {
        operands[i] = rx_onnx_take(b, batch->operands.items[i], params.items[0], 0);
        if (i < batch->state_count)
            continue;
        if (batch->lengths)
            operands[i] = rx_slice(b, operands[i], 0, zero, length, 1);
        if (item_of(batch->call, "directions", i - batch->state_count))
            operands[i] = rx_onnx_reverse(b, operands[i], 0);
    }
    scan one = {batch->call, batch->state_count, {operands, batch->operands.count}};
    rx_nodes results = run_scan(b, &one);
    rx_node **padded = RX_COPY_ARRAY(b->arena, rx_node *, results.items, results.count);
    for (size_t i = batch->state_count; batch->lengths && i < results.count; i++) {
        scan_axis(b, padded[i], "sequence_lens", 0);
        padded[i] = rx_onnx_pad_axis(b, padded[i], 0, zero, rx_dim_sub(longest, length),
                                     rx_scalar(b, padded[i]->type->dtype, 0));
    }
    return rx_onnx_go_on(b, (rx_nodes){padded, results.count});
}

/* In opset 8 every operand has a batch axis first, and each item of the batch is scanned alone. */
static rx_nodes scan_batches(rx_builder *b, scan *s) {
    s->lengths = rx_onnx_optional(s->call, 0);
    return rx_onnx_repeat(b, scanned_extent(b, s, 0), RX_NO_ARGS, build_batch_step, s);
}

static rx_node *convert_scan(rx_builder *b, onnx_call *call) {
    rx_nodes inputs = inputs_from(b, call, call->opset < 9 ? 1 : 0);
    size_t scanned = (size_t)rx_onnx_positive(call, "num_scan_inputs", 0);
    if (scanned > inputs.count)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `num_scan_inputs` is %zu, but it has only %zu inputs", scanned,
                inputs.count);
    rx_node **operands = RX_COPY_ARRAY(b->arena, rx_node *, inputs.items, inputs.count);
    scan s = {call, inputs.count - scanned, {operands, inputs.count}};
    for (size_t i = 0; i < scanned; i++) {
        rx_node *x = rx_onnx_as_tensor(b, operands[s.state_count + i]);
        int64_t axis = item_of(call, "scan_input_axes", i);
        x = axis == 0 ? x : rx_move_axis(b, x, scan_axis(b, x, "scan_input_axes", axis), 0);
        operands[s.state_count + i] =
            item_of(call, "scan_input_directions", i) ? rx_onnx_reverse(b, x, 0) : x;
    }
    /* A scan may have no outputs for these to apply to. */
    ONNX_IGNORE(call, "scan_output_axes", "scan_output_directions");
    if (call->opset < 9)
        return give_outputs(call, scan_batches(b, &s));
    give_outputs(call, run_scan(b, &s));
    for (size_t i = s.state_count; i < call->output_count && call->outputs[i]; i++) {
        rx_node *y = call->outputs[i];
        if (item_of(call, "scan_output_directions", i - s.state_count))
            y = rx_onnx_reverse(b, y, 0);
        int64_t axis = item_of(call, "scan_output_axes", i - s.state_count);
        call->outputs[i] =
            axis == 0 ? y : rx_move_axis(b, y, 0, scan_axis(b, y, "scan_output_axes", axis));
    }
    return call->outputs[0];
}

/* ---- SequenceMap ---- */

/* The body's outputs for the items at `position`. Inputs that are tensors are passed whole. */
static rx_nodes map_items(rx_builder *b, const onnx_call *call, rx_node *position, bool repeated) {
    onnx_graph *graph = rx_onnx_graph_attribute(call, "body");
    check_output_count(call, graph, call->output_count);
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, call->inputs.count);
    for (size_t i = 0; i < call->inputs.count; i++) {
        inputs[i] = rx_onnx_input(call, i);
        if (inputs[i]->type->kind != RX_TYPE_TENSOR)
            inputs[i] = rx_onnx_apply(call, "SequenceAt", RX_ARGS(inputs[i], position));
    }
    return rx_onnx_subgraph(call, graph, (rx_nodes){inputs, call->inputs.count}, repeated);
}

static rx_node *build_map_step(rx_builder *b, void *argument, rx_nodes params) {
    const onnx_call *call = argument;
    rx_nodes items = map_items(b, call, params.items[0], false);
    rx_node **longer = RX_NEW_ARRAY(b->arena, rx_node *, call->output_count);
    for (size_t i = 0; i < call->output_count; i++)
        longer[i] =
            rx_onnx_apply(call, "SequenceInsert", RX_ARGS(params.items[i + 1], items.items[i]));
    return rx_onnx_go_on(b, (rx_nodes){longer, call->output_count});
}

static rx_node *convert_sequence_map(rx_builder *b, onnx_call *call) {
    rx_node *sequence = rx_onnx_spelt_out(call->scope->importer, rx_onnx_input(call, 0));
    if (sequence->type->kind != RX_TYPE_TUPLE) {
        rx_node *length = rx_onnx_apply(call, "SequenceLength", RX_ARGS(sequence));
        rx_node **empty = RX_NEW_ARRAY(b->arena, rx_node *, call->output_count);
        for (size_t i = 0; i < call->output_count; i++)
            empty[i] = rx_build_tuple(b, RX_NO_ARGS);
        return give_outputs(call, rx_onnx_repeat(b, rx_onnx_integer(b, length),
                                                 (rx_nodes){empty, call->output_count},
                                                 build_map_step, call));
    }
    size_t length = sequence->type->field_count;
    rx_onnx_inputs(call); /* an empty sequence has no use for the others */
    check_output_count(call, rx_onnx_graph_attribute(call, "body"), call->output_count);
    rx_nodes *rows = RX_NEW_ARRAY(b->arena, rx_nodes, length);
    for (size_t i = 0; i < length; i++)
        rows[i] = map_items(b, call, rx_scalar_int(b, RX_INT64, (int64_t)i), true);
    rx_node **column = RX_NEW_ARRAY(b->arena, rx_node *, length);
    for (size_t output = 0; output < call->output_count; output++) {
        for (size_t i = 0; i < length; i++)
            column[i] = rows[i].items[output];
        call->outputs[output] = rx_build_tuple(b, (rx_nodes){column, length});
    }
    return call->outputs[0];
}

static const onnx_converter converters[] = {
    {"If", 1, 1, convert_if, NULL, ONNX_ANY_VALUE},
    {"Loop", 0, ONNX_MANY, convert_loop, NULL, ONNX_ANY_VALUE},
    {"Scan", 1, ONNX_MANY, convert_scan, NULL, ONNX_ANY_VALUE,
     "Along an axis other than the first, the rank must be known."},
    {"SequenceMap", 1, ONNX_MANY, convert_sequence_map, NULL, ONNX_ANY_VALUE},
    {0},
};

const onnx_family rx_onnx_control = {converters};
