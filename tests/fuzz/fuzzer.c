/* libFuzzer's entry points. The variable FUZZ_TARGET picks the parser. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static rx_service *service;
    const char *target = getenv("FUZZ_TARGET");
    service = service ? service : fuzz_service_new();
    if (!fuzz_one(service, target ? target : "", (rx_bytes){data, size}))
        abort();
    return 0;
}

/* Changing bytes mostly breaks the syntax of a text. Changing a whole number reaches the operators.
 */
static size_t replace_a_number(uint8_t *data, size_t size, size_t capacity, unsigned *seed) {
    static const char *const numbers[] = {"0",
                                          "0",
                                          "1",
                                          "1",
                                          "-1",
                                          "2",
                                          "3",
                                          "-2",
                                          "5",
                                          "17",
                                          "65",
                                          "2147483647",
                                          "-2147483649",
                                          "4294967296",
                                          "4611686018427387904",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "0.5",
                                          "1e30",
                                          "NaN",
                                          "null",
                                          "[]"};
    size_t start = (size_t)rand_r(seed) % size;
    while (start < size &&
           (start == 0 || !isdigit(data[start]) || !strchr(" [(=", data[start - 1])))
        start++;
    size_t end = start;
    while (end < size && (isdigit(data[end]) || data[end] == '.'))
        end++;
    const char *number = numbers[(size_t)rand_r(seed) % (sizeof numbers / sizeof *numbers)];
    size_t length = strlen(number), changed = size - (end - start) + length;
    if (start == size || changed > capacity)
        return 0;
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, number, length); // NOLINT(bugprone-not-null-terminated-result)
    return changed;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    bool is_text = size > 0 && isprint(data[0]) && !memchr(data, 0, size);
    size_t changed =
        is_text && rand_r(&seed) % 3 ? replace_a_number(data, size, capacity, &seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, capacity);
}
