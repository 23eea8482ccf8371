/* Holds a node against what its opset says of the operator: see schemas.def. This needs no
 * conversion, so it finds the faults of postponed nodes too, and converters need not look. */
#ifndef RX_FORMATS_ONNX_SCHEMA_H
#define RX_FORMATS_ONNX_SCHEMA_H

#include "formats/onnx/convert.h"

typedef struct onnx_schema onnx_schema;

/* NULL if the table has none. `domain` is empty or com.microsoft. */
const onnx_schema *rx_onnx_find_schema(const char *domain, const char *op_type);
bool rx_onnx_opset_has(const onnx_schema *schema, int64_t opset);

/* Before the conversion: the operator, its attributes and its inputs. */
void rx_onnx_check_node(const onnx_schema *schema, const onnx_call *call);
/* After it. */
void rx_onnx_check_outputs(const onnx_schema *schema, const onnx_call *call);

#endif
