/* Struct info and dimensions from their syntax trees. Each function reports an error and throws. */
#ifndef RX_FORMATS_MODULE_TYPE_H
#define RX_FORMATS_MODULE_TYPE_H

#include "formats/json/json.h"
#include "ir/builder.h"

typedef struct rx_type_reader {
    rx_json_reader json;
    rx_builder *b;
    /* Gives the variable that a string names, or throws. NULL where there are no variables. */
    rx_node *(*variable)(const struct rx_type_reader *reader, const rx_json *name);
    /* Symbols that something with an error would have bound. Using one gives up in silence. */
    rx_table lost_symbols;
} rx_type_reader;

/* A pattern. */
const rx_type *rx_json_read_type(const rx_type_reader *reader, const rx_json *json);
/* An array of dimensions, each of which is an integer or over bound symbols. Returns their count.
 */
int rx_json_read_dims(const rx_type_reader *reader, const rx_json *json, const rx_dim **out_dims);
const rx_dim *rx_json_read_dim(const rx_type_reader *reader, const rx_json *json);
const rx_cond *rx_json_read_condition(const rx_type_reader *reader, const rx_json *json);

#endif
