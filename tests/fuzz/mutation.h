/* Changing bytes mostly breaks a file's syntax. These mutations change whole pieces of it, and take
 * new pieces from the same kind of place in earlier inputs, so they need no grammar or dictionary.
 */
#ifndef RX_TESTS_FUZZ_MUTATION_H
#define RX_TESTS_FUZZ_MUTATION_H

#include "base/text.h"

/* From 0 to `count` - 1. */
size_t fuzz_pick(size_t count);
/* Mostly small; otherwise at the edge of some integer type. */
int64_t fuzz_integer(void);

/* `place` is a hash that stands for a kind of place, such as the value of the key "axis". */
void fuzz_remember(uint64_t place, rx_bytes piece);
/* Appends a piece that was remembered for `place`, if there is one. */
void fuzz_recall(uint64_t place, rx_text *out);

/* Each appends a changed copy of `input`, which is not empty. They may throw. */
void fuzz_mutate_text(rx_bytes input, rx_text *out);
void fuzz_mutate_onnx(rx_bytes input, rx_text *out);

/* libFuzzer's own, on bytes. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#endif
