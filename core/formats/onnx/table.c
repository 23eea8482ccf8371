#include "base/words.h"
#include "formats/onnx/convert.h"

static const onnx_family *const families[] = {
#define ONNX_FAMILY(name) &rx_onnx_##name,
#include "formats/onnx/families.def"
#undef ONNX_FAMILY
};

static const onnx_converter *converters_of(const onnx_family *family, const char *domain) {
    if (!*domain)
        return family->standard;
    if (strcmp(domain, ONNX_ML_DOMAIN) == 0)
        return family->ml;
    return strcmp(domain, ONNX_MICROSOFT_DOMAIN) == 0 ? family->microsoft : NULL;
}

const onnx_converter *rx_onnx_search_converters(const char *domain, onnx_visit_converter *visit,
                                                void *argument) {
    for (size_t i = 0; i < RX_COUNT_OF(families); i++) {
        const onnx_converter *entry = converters_of(families[i], domain);
        for (; entry && entry->op_type; entry++) {
            if (visit(argument, entry))
                return entry;
        }
    }
    return NULL;
}

static bool has_op_type(void *op_type, const onnx_converter *converter) {
    return rx_same_name(converter->op_type, op_type);
}

const onnx_converter *rx_onnx_find_converter(const char *domain, const char *op_type) {
    return rx_onnx_search_converters(domain, has_op_type, (void *)op_type);
}

const char *rx_onnx_domain_of(const onnx_converter *converter) {
    if (rx_onnx_find_converter("", converter->op_type) == converter)
        return "";
    bool is_ml = rx_onnx_find_converter(ONNX_ML_DOMAIN, converter->op_type) == converter;
    return is_ml ? ONNX_ML_DOMAIN : ONNX_MICROSOFT_DOMAIN;
}
