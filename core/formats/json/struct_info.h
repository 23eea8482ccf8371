/* Struct info and dimensions as JSON. */
#ifndef RX_FORMATS_JSON_STRUCT_INFO_H
#define RX_FORMATS_JSON_STRUCT_INFO_H

#include "formats/json/json.h"
#include "ir/builder.h"

typedef struct rx_type_writer {
    rx_text *out;
    /* The names of shape variables, by node id; NULL to use the nodes' own. */
    const char *const *names;
    bool with_values; /* also the known elements of tensors, and the values of prims */
} rx_type_writer;

void rx_json_put_type(const rx_type_writer *writer, const rx_type *type);
/* NULL becomes "?". */
void rx_json_put_dim(rx_text *out, const rx_dim *dim);
void rx_json_put_dims(rx_text *out, const rx_dim *const *dims, size_t count);

#endif
