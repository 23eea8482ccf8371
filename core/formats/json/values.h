/* Tensors and values, to and from JSON. The readers report an error and throw. */
#ifndef RX_FORMATS_JSON_VALUES_H
#define RX_FORMATS_JSON_VALUES_H

#include "formats/json/json.h"
#include "ir/type.h"
#include "kernels/cpu/cpu.h"
#include "runtime/value.h"

rx_dtype rx_json_read_dtype(const rx_json_reader *reader, const rx_json *json);
/* The same for a name that is part of the value `at`. */
rx_dtype rx_json_dtype_named(const rx_json_reader *reader, const rx_json *at, const char *name);
rx_bytes rx_json_read_base64(const rx_json_reader *reader, const rx_json *json);

/* What a bare number or nested array is where nothing else says: bool, int64 or float32. */
rx_dtype rx_json_natural_dtype(const rx_json *json);
/* A bare number or nested array. `dtype` may be unknown. */
rx_tensor rx_json_read_elements(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype);
/* The same for strings. */
rx_tensor rx_json_read_strings(const rx_json_reader *reader, const rx_json *json);
/* The same, or a tensor object, whose own dtype then comes first. Only with `may_be_absent` can it
 * be without data. */
rx_tensor rx_json_read_tensor(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype,
                              bool may_be_absent);
/* A tensor without data, of the shape that `json` lists. */
rx_tensor rx_json_read_form(const rx_json_reader *reader, const rx_json *json, rx_dtype dtype);
/* Flat or nested elements, which must fit `shape` unless that is NULL. */
rx_tensor rx_json_read_data(const rx_json_reader *reader, const rx_json *data, const rx_json *shape,
                            rx_dtype dtype);
/* `expected` says what a bare value is; whether the result fits it is not checked. */
rx_value *rx_json_read_value(const rx_json_reader *reader, const rx_json *json,
                             const rx_type *expected);

/* The member `data`, with the elements in a flat array. Uses the scratch memory of `cpu`. */
void rx_json_put_data_member(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor);
/* The elements of a tensor as a flat array, for the paths where speed does not matter. */
void rx_json_put_flat(rx_text *out, const rx_tensor *tensor);
/* The members of a tensor object, without the braces. Uses the scratch memory of `cpu`. */
void rx_json_put_tensor_members(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor, bool base64);
/* `names` are those of a tuple's fields, or NULL. */
void rx_json_put_value(rx_text *out, rx_cpu *cpu, const rx_value *value, const char *const *names,
                       bool base64);

#endif
