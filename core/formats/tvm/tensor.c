/* A constant is the base64 of a little-endian header, its extents, its size, and its elements. */
#include <string.h>

#include "formats/json/values.h"
#include "formats/tvm/graph.h"

#define TENSOR_MAGIC UINT64_C(0xdd5e40f096b4a13f)

typedef struct header {
    uint64_t magic, reserved;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
} header;

/* By DLPack's codes. */
static rx_dtype dtype_of(rx_tvm *t, const rx_tvm_node *node, const header *head) {
    static const char *const families[] = {"int", "uint", "float", [4] = "bfloat"};
    static const rx_dtype from_code_6[] = {
        RX_BOOL,          RX_FLOAT8_E3M4,     RX_FLOAT8_E4M3, RX_FLOAT8_E4M3B11FNUZ,
        RX_FLOAT8_E4M3FN, RX_FLOAT8_E4M3FNUZ, RX_FLOAT8_E5M2, RX_FLOAT8_E5M2FNUZ,
        RX_FLOAT8_E8M0FNU};
    rx_dtype dtype = RX_DTYPE_UNKNOWN;
    if (head->code < RX_COUNT_OF(families) && families[head->code])
        dtype =
            rx_dtype_named(rx_format(t->reader.arena, "%s%d", families[head->code], head->bits));
    else if (head->code >= 6 && head->code - 6u < RX_COUNT_OF(from_code_6))
        dtype = from_code_6[head->code - 6];
    if (!dtype || head->lanes != 1 || head->bits != 8 * rx_dtype_size(dtype))
        rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED,
                    "a constant with the type code %d, %d bits and %d lanes is not supported",
                    head->code, head->bits, head->lanes);
    return dtype;
}

static rx_tensor read_tensor(rx_tvm *t, const rx_tvm_node *node) {
    rx_bytes bytes = rx_json_read_base64(
        &t->reader, rx_json_require(&t->reader, node->json, "data", "a tensor"));
    header head = {0};
    if (bytes.size >= sizeof head)
        memcpy(&head, bytes.data, sizeof head);
    size_t start = sizeof head + ((size_t)head.rank + 1) * sizeof(int64_t);
    if (head.magic != TENSOR_MAGIC || head.rank < 0 || head.rank > RX_MAX_RANK ||
        bytes.size < start)
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM,
                    "the constant does not start with the header of a tensor of at most %d axes",
                    RX_MAX_RANK);
    int64_t shape[RX_MAX_RANK + 1];
    memcpy(shape, (const char *)bytes.data + sizeof head, start - sizeof head);
    rx_tensor tensor = rx_tensor_of(dtype_of(t, node, &head), head.rank, shape);
    if (bytes.size - start != rx_tensor_bytes(&tensor))
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM, "the constant is %s, but has %zu bytes",
                    rx_tensor_string(t->reader.arena, &tensor), bytes.size - start);
    uint8_t *elements = tensor.data = (char *)bytes.data + start;
    for (size_t i = 0; tensor.dtype == RX_BOOL && i < bytes.size - start; i++)
        elements[i] = elements[i] != 0;
    return tensor;
}

const rx_tensor *rx_tvm_tensor(rx_tvm *t, rx_tvm_node *node) {
    if (!node->tensor) {
        rx_tensor tensor = read_tensor(t, node);
        node->tensor = RX_COPY_ARRAY(t->reader.arena, rx_tensor, &tensor, 1);
    }
    return node->tensor;
}

/* ---- The metadata of TVMScript ---- */

rx_tvm *rx_tvm_open_metadata(rx_arena *arena, const rx_json *document,
                             rx_diagnostics *diagnostics) {
    rx_tvm *t = RX_NEW(arena, rx_tvm);
    t->reader = (rx_json_reader){arena, diagnostics, NULL, RX_CODE_INVALID_TVM};
    rx_tvm_list pairs = rx_tvm_items(t, rx_tvm_open(t, document));
    for (size_t i = 0; i + 1 < pairs.count; i += 2)
        rx_table_set(&t->globals, arena, rx_tvm_string(t, pairs.items[i]), pairs.items[i + 1]);
    return t;
}

const rx_tensor *rx_tvm_metadata_constant(rx_tvm *t, const char *key, int64_t index) {
    rx_tvm_node *array = rx_table_get(&t->globals, key);
    rx_tvm_list constants = array ? rx_tvm_items(t, array) : (rx_tvm_list){0};
    if ((uint64_t)index >= constants.count)
        return NULL;
    rx_tvm_node *node = constants.items[index];
    node = rx_tvm_field(t, node, rx_tvm_is(node, "Constant") ? "data" : "value");
    if (!rx_tvm_is(node, "Tensor"))
        rx_tvm_unsupported(t, node, "a constant");
    return rx_tvm_tensor(t, node);
}
