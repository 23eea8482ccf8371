/* The primitive behind every elementwise operator. */
#include "ir/schema.h"
#include "ops/family.h"

static void check_step(rx_builder *b, const rx_scalar_step *step, const rx_dtype *dtypes) {
    const rx_scalar_info *info = &rx_scalar_infos[step->op];
    rx_dtype shared = RX_DTYPE_UNKNOWN;
    for (int k = 0; k < info->operand_count; k++) {
        rx_dtype dtype = dtypes[step->operands[k]];
        bool is_condition = step->op == RX_SCALAR_WHERE && k == 0;
        unsigned allowed = is_condition ? RX_BOOLS : info->dtypes;
        if (dtype == RX_DTYPE_UNKNOWN)
            continue;
        if (!rx_dtype_is(dtype, allowed))
            rx_fail(b, rx_at_attr(b, "expression"), RX_CODE_INVALID_DTYPE,
                    "operand %d of `%s` must have %s dtype, not %s", k, info->name,
                    rx_dtype_class_name(allowed), rx_dtype_name(dtype));
        if (shared && dtype != shared)
            rx_fail(b, rx_at_attr(b, "expression"), RX_CODE_DTYPE_MISMATCH,
                    "the operands of `%s` must have one dtype, not %s and %s", info->name,
                    rx_dtype_name(shared), rx_dtype_name(dtype));
        shared = is_condition ? shared : dtype;
    }
}

static const rx_type *infer_map(rx_builder *b, const rx_node *call) {
    const rx_expression *expression = rx_attr_of(call, "expression")->expression;
    if (call->arg_count != (size_t)expression->input_count)
        rx_fail(b, "/args", RX_CODE_ARGUMENT_COUNT, "the expression has %d inputs, but got %zu",
                expression->input_count, call->arg_count);
    rx_dtype dtypes[RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS] = {0};
    int count = 0;
    for (; count < expression->input_count; count++)
        dtypes[count] = call->args[count]->type->dtype;
    for (int i = 0; i < expression->step_count; i++) {
        check_step(b, &expression->steps[i], dtypes);
        dtypes[count++] = rx_scalar_result(&expression->steps[i], dtypes);
    }
    rx_type *result =
        rx_broadcast_type(b, dtypes[count - 1], (rx_nodes){call->args, call->arg_count}, 0);
    if (expression->step_count == 1) {
        const rx_scalar_step *step = expression->steps;
        rx_node *operands[3];
        size_t operand_count = (size_t)rx_scalar_infos[step->op].operand_count;
        for (size_t k = 0; k < operand_count; k++)
            operands[k] = call->args[step->operands[k]];
        if (operand_count == call->arg_count)
            rx_track_elementwise(b, step->op, (rx_nodes){operands, operand_count}, result);
    }
    return result;
}

/* Writing over an input that dies here keeps the work in the cache. */
static bool reuse_an_input(rx_launch *launch, const rx_tensor *inputs, const rx_tensor *form) {
    for (size_t i = 0; i < launch->call->arg_count; i++) {
        if (rx_may_overwrite(launch, i) && inputs[i].dtype == form->dtype &&
            rx_tensor_is_dense(&inputs[i])) {
            rx_output_view(launch, &inputs[i], i);
            return true;
        }
    }
    return false;
}

static void run_map(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->call->type), inputs[RX_MAX_MAP_INPUTS];
    const rx_tensor *largest = NULL;
    int64_t largest_count = 0;
    for (size_t i = 0; i < launch->call->arg_count; i++) {
        inputs[i] = rx_tensor_broadcast(rx_input(launch, i), form.rank, form.shape);
        if (rx_tensor_count(rx_input(launch, i)) > largest_count) {
            largest = &inputs[i];
            largest_count = rx_tensor_count(rx_input(launch, i));
        }
    }
    if (!reuse_an_input(launch, inputs, &form)) {
        if (largest)
            rx_tensor_lay_out_like(&form, largest);
        rx_output_as(launch, &form);
    }
    rx_kernel_map(launch->cpu, rx_attr_of(launch->call, "expression")->expression, inputs,
                  &launch->result->tensor);
}

const rx_op rx_map_ops[] = {
    {.name = "map",
     .doc = "Computes a scalar expression, such as `add(x0, exp(x1))`, over broadcast operands.",
     .params = RX_PARAMS({"inputs", RX_TAKES_OPERAND, 0, RX_VARIADIC}),
     .attrs = RX_ATTRS({"expression", RX_ATTR_EXPRESSION, RX_REQUIRED}),
     .flags = RX_OP_ELEMENTWISE,
     .infer = infer_map,
     .gradient = rx_map_gradient,
     .run = run_map},
    {0},
};
