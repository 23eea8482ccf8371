#include "base/wording.h"

static rx_wording current = {
    .timeout_ms = "RX_SETTING_TIMEOUT_MS",
    .tensor_bytes = "RX_SETTING_TENSOR_BYTES",
    .body_bytes = "RX_SETTING_BODY_BYTES",
    .reply_bytes = "RX_SETTING_REPLY_BYTES",
    .how_to_register = "register it with rx_register_function",
    .state_bytes = "RX_SETTING_TENSOR_BYTES",
};

static void reword(const char **words, const char *given) {
    if (given)
        *words = given;
}

void rx_set_wording(const rx_wording *wording) {
    reword(&current.timeout_ms, wording->timeout_ms);
    reword(&current.tensor_bytes, wording->tensor_bytes);
    reword(&current.body_bytes, wording->body_bytes);
    reword(&current.reply_bytes, wording->reply_bytes);
    reword(&current.memory_limit, wording->memory_limit);
    reword(&current.how_to_register, wording->how_to_register);
    reword(&current.state_bytes, wording->state_bytes);
}

const rx_wording *rx_current_wording(void) {
    return &current;
}
