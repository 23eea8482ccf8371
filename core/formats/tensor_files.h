/* Tensors as NumPy's .npy files and as safetensors. The readers borrow the bytes where they can, so
 * a tensor may be unaligned; they throw on a fault. The writers use the scratch memory of `cpu`. */
#ifndef RX_FORMATS_TENSOR_FILES_H
#define RX_FORMATS_TENSOR_FILES_H

#include "base/diagnostics.h"
#include "base/text.h"
#include "kernels/cpu/cpu.h"

typedef struct rx_named_tensor {
    const char *name;
    rx_tensor tensor;
    const rx_tensor *keys; /* what the columns of a result stand for, or NULL */
} rx_named_tensor;

typedef RX_VECTOR(rx_named_tensor) rx_named_tensors;

bool rx_looks_like_safetensors(rx_bytes bytes);
rx_named_tensors rx_read_safetensors(rx_arena *arena, rx_bytes bytes, rx_diagnostics *diagnostics);
/* `diagnostics` is a text for the metadata's key of that name, or NULL. */
void rx_write_safetensors(rx_text *out, rx_cpu *cpu, rx_named_tensors tensors,
                          const char *diagnostics);

bool rx_looks_like_npy(rx_bytes bytes);
/* The result has any strides. */
rx_tensor rx_read_npy(rx_arena *arena, rx_bytes bytes);
void rx_write_npy(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor);

/* What the formats share: the elements in row-major order, and the check of a file's bools. */
void rx_append_elements(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor);
void rx_check_bools(const rx_tensor *dense);
/* The bytes that rx_append_elements adds. It puts each string after its length, in 4 bytes. */
size_t rx_binary_size(const rx_tensor *tensor);

/* ---- Strings (string_files.c). The readers fill a tensor that has its shape. ---- */

void rx_append_counted_strings(rx_text *out, const rx_tensor *strings);
void rx_read_counted_strings(rx_arena *arena, rx_bytes bytes, const char *name, rx_tensor *strings);

/* NumPy pads strings with zeros to one width, in bytes or in 32-bit code points. */
typedef struct rx_padding {
    int32_t width;
    bool is_unicode, big_endian;
} rx_padding;

void rx_read_padded_strings(rx_arena *arena, rx_bytes bytes, rx_padding padding,
                            rx_tensor *strings);
/* uint32, with one more axis. Throws unless it is within the limit of `reply`. */
rx_tensor rx_code_points_of(const rx_text *reply, const rx_tensor *strings);

/* ---- Without strings, for an exported program, which links none of the above ---- */

typedef void rx_string_reader(rx_arena *arena, rx_bytes bytes, rx_padding padding,
                              rx_tensor *strings);
/* The last argument of these two may be NULL where there are only numbers. */
rx_tensor rx_read_npy_with(rx_arena *arena, rx_bytes bytes, rx_string_reader *read_strings);
void rx_write_npy_with(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor,
                       const rx_tensor *code_points);
void rx_append_numbers(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor);

#endif
