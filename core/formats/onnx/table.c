#include "formats/onnx/convert.h"

static const onnx_family *const families[] = {
#define ONNX_FAMILY(name) &rx_onnx_##name,
#include "formats/onnx/families.def"
#undef ONNX_FAMILY
};

static const char microsoft_domain[] = "com.microsoft";

const onnx_converter *rx_onnx_search_converters(const char *domain, onnx_visit_converter *visit,
                                                void *argument) {
    if (*domain && strcmp(domain, microsoft_domain) != 0)
        return NULL;
    for (size_t i = 0; i < RX_COUNT_OF(families); i++) {
        const onnx_converter *entry = *domain ? families[i]->microsoft : families[i]->standard;
        for (; entry && entry->op_type; entry++) {
            if (visit(argument, entry))
                return entry;
        }
    }
    return NULL;
}

static bool has_op_type(void *op_type, const onnx_converter *converter) {
    return strcmp(converter->op_type, op_type) == 0;
}

const onnx_converter *rx_onnx_find_converter(const char *domain, const char *op_type) {
    return rx_onnx_search_converters(domain, has_op_type, (void *)op_type);
}

const char *rx_onnx_domain_of(const onnx_converter *converter) {
    return rx_onnx_find_converter("", converter->op_type) == converter ? "" : microsoft_domain;
}
