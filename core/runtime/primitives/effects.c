/* Printing and asserting. In a format, each {} stands for the next value; an empty format lists
 * them. */
#include <string.h>

#include "runtime/primitives.h"

static void show(const rx_host *host, rx_text *out, const rx_value *value) {
    rx_check_value_size(value);
    if (host->show)
        host->show(out, value);
}

/* `index` is that of the format, which its values follow. */
static void put_message(const rx_launch *launch, size_t index, rx_text *out) {
    size_t count = launch->arg_count;
    const char *format = rx_input(launch, index) ? launch->args[index]->string : "";
    size_t next = index + 1;
    for (; !*format && next < count; next++) {
        rx_text_add(out, next > index + 1 ? " " : "");
        show(launch->machine->host, out, launch->args[next]);
    }
    for (const char *field; (field = strstr(format, "{}")); format = field + 2) {
        rx_text_append(out, format, (size_t)(field - format));
        show(launch->machine->host, out, launch->args[next++]);
    }
    rx_text_add(out, format);
}

static void run_print(rx_launch *launch) {
    if (launch->machine->host->printed) {
        put_message(launch, 0, launch->machine->host->printed);
        rx_text_add(launch->machine->host->printed, "\n");
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, 0);
}

RX_PRIMITIVE(print, .params_size = 0);

static void run_assert(rx_launch *launch) {
    const rx_tensor *condition = rx_input(launch, 0);
    if (condition->rank != 0 || condition->dtype != RX_BOOL)
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "the condition must be a scalar bool, not %s",
                 rx_tensor_string(launch->machine->host->arena, condition));
    if (!rx_input_int(launch, 0)) {
        rx_text message = {.arena = launch->machine->host->arena,
                           .limit = RX_MAX_PRINTED_BYTES,
                           .limit_name = "RX_MAX_PRINTED_BYTES"};
        put_message(launch, 1, &message);
        rx_throw(RX_CODE_ASSERTION_FAILED, "%s",
                 message.length ? rx_text_string(&message) : "the condition is false");
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, 0);
}

RX_PRIMITIVE(assert, .scratch = rx_no_scratch);
