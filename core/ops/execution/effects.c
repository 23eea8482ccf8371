/* Printing and asserting, with formats in which each {} stands for a value. */
#include <string.h>

#include "ops/toolkit/family.h"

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

static const rx_type *infer_assert(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 0, 0);
    return infer_message(b, call);
}

#define EFFECT (RX_OP_IMPURE | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE)

const rx_op rx_effects_ops[] = {
    {.name = "print",
     .doc = "Adds a line to the reply's `printed`, with each {} of the format replaced by a value.",
     .params = RX_PARAMS({"format", RX_TAKES_STRING}, {"values", RX_TAKES_ANY, 0, RX_VARIADIC}),
     .flags = EFFECT | RX_OP_ONLY_REPORTS,
     .infer = infer_message,
     .primitive = &rx_primitive_print},
    {.name = "assert_op",
     .doc = "Stops the run with a formatted message unless the condition holds.",
     .params = RX_PARAMS({"condition", RX_TAKES_OPERAND, RX_BOOLS},
                         {"format", RX_TAKES_STRING, 0, RX_OPTIONAL},
                         {"values", RX_TAKES_ANY, 0, RX_VARIADIC}),
     .flags = EFFECT | RX_OP_ONLY_REPORTS,
     .variant = 1,
     .infer = infer_assert,
     .primitive = &rx_primitive_assert},
    {0},
};
