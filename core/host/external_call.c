/* Nothing may be thrown through the frames of outside code, so each service to it is a guard. */
#include <stdio.h>
#include <string.h>

#include "host/hosting.h"
#include "ir/interchange.h"
#include "ir/registered.h"

struct rx_context {
    const rx_external_call *call;
    const rx_any *args;
    rx_loans loans;
    int rank;
    const rx_type *expected; /* gives a returned number its dtype */
    bool failed;
    rx_failure failure;
};

static bool attempt(rx_context *context, rx_action *action, void *argument) {
    rx_failure failure;
    bool succeeded = rx_guard(action, argument, &failure);
    if (!succeeded && !context->failed) {
        context->failed = true;
        context->failure = failure;
    }
    return succeeded;
}

rx_status rx_fail_call(rx_context *context, const char *message) {
    if (!context->failed) {
        context->failed = true;
        context->failure.code = RX_CODE_EXTERNAL_FAILURE;
        (void)snprintf(context->failure.message, sizeof context->failure.message, "%s",
                       message ? message : "it gave no reason");
    }
    return RX_INVALID;
}

int rx_calling_rank(const rx_context *context) {
    return context->rank;
}

int rx_is_writable(const rx_context *context, size_t index) {
    const rx_external_call *call = context->call;
    return index < call->count && call->writable && call->writable[index];
}

const DLTensor *rx_writable(rx_context *context, size_t index) {
    if (rx_is_writable(context, index))
        return context->args[index].tensor;
    char message[160];
    (void)snprintf(message, sizeof message,
                   "it writes to argument %zu, which is neither an output of call_dps_packed nor "
                   "among the `inplace_indices` of call_inplace_packed",
                   index);
    rx_fail_call(context, message);
    return NULL;
}

typedef struct tensor_order {
    rx_loans *loans;
    DLDataType dtype;
    int ndim;
    const int64_t *shape;
    const DLTensor *made;
} tensor_order;

static void make_tensor(void *argument) {
    tensor_order *order = argument;
    rx_tensor form = rx_form_from_dlpack(order->dtype, order->ndim, order->shape);
    rx_value *value = rx_value_new_zeros(order->loans->cpu->pool, &form);
    order->made = rx_lend(order->loans, value).tensor;
    rx_value_release(value);
}

const DLTensor *rx_new_tensor(rx_context *context, DLDataType dtype, int ndim,
                              const int64_t *shape) {
    tensor_order order = {&context->loans, dtype, ndim, shape};
    return attempt(context, make_tensor, &order) ? order.made : NULL;
}

typedef struct memory_order {
    rx_cpu *cpu;
    size_t size;
    void *made;
} memory_order;

static void make_memory(void *argument) {
    memory_order *order = argument;
    if (order->size > INT64_MAX)
        rx_throw(RX_CODE_OUT_OF_MEMORY, "%zu bytes cannot be allocated", order->size);
    order->made = rx_scratch_zeros(order->cpu, (int64_t)order->size, 1);
}

void *rx_allocate(rx_context *context, size_t size) {
    memory_order order = {context->loans.cpu, size};
    return attempt(context, make_memory, &order) ? order.made : NULL;
}

typedef struct outcome {
    rx_context *context;
    rx_any returned;
    rx_value *value;
} outcome;

static void take_outcome(void *argument) {
    outcome *result = argument;
    rx_context *context = result->context;
    result->value = rx_take_any(&context->loans, &result->returned, context->expected);
}

rx_value *rx_call_registered(const rx_machine *m, const rx_external_call *call) {
    rx_cpu *cpu = m->host->cpu;
    const rx_external *external = rx_find_external(call->callee->string);
    if (!external)
        rx_throw(RX_CODE_UNKNOWN_FUNCTION, "no external function `%s` is registered",
                 call->callee->string);
    size_t count = call->count + call->callee->field_count;
    rx_any *args = rx_scratch(cpu, (int64_t)count, sizeof *args);
    rx_context context = {call, args, {cpu}, m->host->ranks.rank, rx_node_at(m, m->site)->type};
    for (size_t i = 0; i < count; i++)
        args[i] = rx_lend(&context.loans,
                          i < call->count ? call->args[i] : call->callee->fields[i - call->count]);

    outcome result = {&context};
    if (external->function(external->user, &context, args, count, &result.returned) != RX_OK)
        rx_fail_call(&context, NULL);
    if (context.failed)
        rx_throw(context.failure.code, "the external function `%s` failed: %s", external->name,
                 context.failure.message);
    if (!attempt(&context, take_outcome, &result))
        rx_throw(context.failure.code, "in the result of the external function `%s`, %s",
                 external->name, context.failure.message);
    for (size_t i = 0; call->writable && i < call->count; i++)
        if (call->writable[i])
            rx_normalize_bools(&call->args[i]->tensor);
    rx_end_loans(&context.loans);
    return result.value;
}
