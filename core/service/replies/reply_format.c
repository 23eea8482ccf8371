/* The form of reply that a request asks for. */
#include <string.h>

#include "service/job.h"
#include "service/requests/compression.h"

static const struct {
    const char *name, *media_type;
} formats[] = {
    [RX_REPLY_JSON] = {"json", "application/json"},
    [RX_REPLY_TEXT] = {"text", "text/plain"},
    [RX_REPLY_GRAPHVIZ] = {"dot", "text/vnd.graphviz"},
    [RX_REPLY_NPY] = {"npy", "application/x-npy"},
    [RX_REPLY_SAFETENSORS] = {"safetensors", "application/x-safetensors"},
    [RX_REPLY_TVMSCRIPT] = {"tvmscript", "text/x-tvmscript"},
    [RX_REPLY_ONNX] = {"onnx", "application/x-onnx"},
};

bool rx_reply_format_named(const char *name, rx_reply_format *out_format) {
    for (size_t i = 0; i < RX_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            *out_format = (rx_reply_format)i;
            return true;
        }
    }
    return false;
}

static rx_reply_format accepted_format(const char *accept) {
    rx_reply_format best = RX_REPLY_JSON;
    int best_quality = 0;
    for (const char *item = accept; *(item += strspn(item, ", \t")); item += strcspn(item, ",")) {
        size_t length = strcspn(item, ",; \t");
        int quality = rx_quality_of(item, strcspn(item, ","));
        for (size_t i = 0; i < RX_COUNT_OF(formats); i++) {
            if (quality > best_quality && strlen(formats[i].media_type) == length &&
                strncasecmp(item, formats[i].media_type, length) == 0) {
                best = (rx_reply_format)i;
                best_quality = quality;
            }
        }
    }
    return best;
}

rx_reply_format rx_wanted_format(const rx_request *request) {
    rx_reply_format format;
    for (size_t i = 0; i < request->options.count; i++)
        if (strcmp(request->options.items[i].name, "format") == 0 &&
            rx_reply_format_named(request->options.items[i].value, &format))
            return format;
    const char *accept = rx_request_header(request, "Accept");
    return accept ? accepted_format(accept) : RX_REPLY_JSON;
}
