/* Printing and asserting. In a format, each {} stands for the next value; an empty format lists
 * them. */
#include <string.h>

#include "ops/family.h"

static size_t count_fields(const char *format) {
    size_t count = 0;
    for (; (format = strstr(format, "{}")); format += 2)
        count++;
    return count;
}

/* `variant` is the index of the format. */
static const rx_type *infer_message(rx_builder *b, const rx_node *call) {
    size_t index = (size_t)call->op->variant;
    const char *format = rx_arg(call, index) ? rx_resolve(call->args[index])->string : "";
    size_t given = call->arg_count > index ? call->arg_count - index - 1 : 0;
    if (count_fields(format) > given)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_ARGUMENT_COUNT,
                "the format has %zu fields, but %zu values follow it", count_fields(format), given);
    return rx_tuple_type(b->arena, NULL, 0);
}

static void show(const rx_host *host, rx_text *out, const rx_value *value) {
    rx_check_value_size(value);
    if (host->show)
        host->show(out, value);
}

static void put_message(const rx_launch *launch, rx_text *out) {
    size_t index = (size_t)launch->call->op->variant, count = launch->call->arg_count;
    const char *format = rx_input(launch, index) ? launch->args[index]->string : "";
    size_t next = index + 1;
    for (; !*format && next < count; next++) {
        rx_text_add(out, next > index + 1 ? " " : "");
        show(launch->host, out, launch->args[next]);
    }
    for (const char *field; (field = strstr(format, "{}")); format = field + 2) {
        rx_text_append(out, format, (size_t)(field - format));
        show(launch->host, out, launch->args[next++]);
    }
    rx_text_add(out, format);
}

static void run_print(rx_launch *launch) {
    if (launch->host->printed) {
        put_message(launch, launch->host->printed);
        rx_text_add(launch->host->printed, "\n");
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, 0);
}

static const rx_type *infer_assert(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 0, 0);
    return infer_message(b, call);
}

static void run_assert(rx_launch *launch) {
    const rx_tensor *condition = rx_input(launch, 0);
    if (condition->rank != 0 || condition->dtype != RX_BOOL)
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "the condition must be a scalar bool, not %s",
                 rx_tensor_string(launch->host->arena, condition));
    if (!rx_input_int(launch, 0)) {
        rx_text message = {.arena = launch->host->arena,
                           .limit = RX_MAX_PRINTED_BYTES,
                           .limit_name = "RX_MAX_PRINTED_BYTES"};
        put_message(launch, &message);
        rx_throw(RX_CODE_ASSERTION_FAILED, "%s",
                 message.length ? rx_text_string(&message) : "the condition is false");
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, 0);
}

#define EFFECT (RX_OP_IMPURE | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE)

const rx_op rx_effects_ops[] = {
    {.name = "print",
     .doc = "Adds a line to the reply's `printed`, with each {} of the format replaced by a value.",
     .params = RX_PARAMS({"format", RX_TAKES_STRING}, {"values", RX_TAKES_ANY, 0, RX_VARIADIC}),
     .flags = EFFECT,
     .infer = infer_message,
     .run = run_print},
    {.name = "assert_op",
     .doc = "Stops the run with a formatted message unless the condition holds.",
     .params = RX_PARAMS({"condition", RX_TAKES_OPERAND, RX_BOOLS},
                         {"format", RX_TAKES_STRING, 0, RX_OPTIONAL},
                         {"values", RX_TAKES_ANY, 0, RX_VARIADIC}),
     .flags = EFFECT,
     .variant = 1,
     .infer = infer_assert,
     .run = run_assert},
    {0},
};
