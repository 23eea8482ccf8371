/* The element types and the tensors of an ONNX file. */
#ifndef RX_FORMATS_ONNX_TENSORS_H
#define RX_FORMATS_ONNX_TENSORS_H

#include "formats/onnx/model.h"
#include "formats/reader.h"

/* Throws for a type that we lack. `owner` names what has it, as in "tensor `x`". */
rx_dtype rx_onnx_dtype(int64_t element_type, const char *owner);
/* The reverse; 0 where ONNX has no such type. */
int64_t rx_onnx_element_type(rx_dtype dtype);
/* RX_DTYPE_UNKNOWN for a type that we lack. */
rx_dtype rx_onnx_find_dtype(int64_t element_type);
/* The number of the type that ONNX writes as "FLOAT", "INT64", ...; 0 if there is none. */
int64_t rx_onnx_element_type_named(const char *name);

/* The numbers of fields and values in onnx.proto. */
enum {
    TENSOR_DIMS = 1,
    TENSOR_ELEMENT_TYPE,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S,
    TENSOR_STRINGS,
    TENSOR_INT64S,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES,
    TENSOR_UINT64S,
    TENSOR_EXTERNAL_ENTRY = 13,
    TENSOR_LOCATION,
};
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };
enum { LOCATION_EXTERNAL = 1 };

typedef struct onnx_tensor_header {
    const char *name;
    int64_t element_type;
    int rank;
    int64_t shape[RX_MAX_RANK];
    onnx_wire raw;
    bool external;
    const char *file, *offset, *length;
} onnx_tensor_header;

/* All of a TensorProto but its typed data. */
onnx_tensor_header rx_onnx_read_tensor_header(rx_arena *arena, const char *name, onnx_wire message);

typedef struct onnx_tensor_reader {
    rx_arena *arena;
    const rx_read_options *options;
    /* Inside a body, which may be read many times, tensors are kept by their place in the file. */
    bool remembers;
    rx_table read;
    size_t expanded_bytes; /* of the sparse tensors so far */
    /* The tensors whose external file was not uploaded. */
    size_t absent_count;
    const char *first_absent, *first_absent_file;
} onnx_tensor_reader;

/* The data points into the upload wherever that holds it as plain bytes, and is NULL if it is
 * absent. An element of fewer than 8 bits gets a byte of its own. */
rx_tensor rx_onnx_read_tensor(onnx_tensor_reader *reader, const onnx_tensor *tensor);

#endif
