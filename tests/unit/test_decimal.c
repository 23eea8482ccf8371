/* Decimal text and base64, against the C library and plain loops. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base64.h"
#include "formats/decimal.h"
#include "tensor/half.h"
#include "testing.h"

#define ROUNDS 40000

static double read_as(const char *text, rx_dtype dtype) {
    /* As in an array, so that the paths that look ahead are taken. */
    char padded[1200];
    int length = snprintf(padded, sizeof padded, "%s, 12345678", text);
    const char *end = padded + strlen(text);
    rx_decimal decimal = rx_decimal_read(padded, padded + length);
    assert_ptr_equal(decimal.text_end, end);
    uint64_t element;
    rx_store_double(dtype, &element, rx_decimal_to_float(&decimal, dtype));
    return rx_load_double(dtype, &element);
}

static void assert_reads_as_the_library(const char *text) {
    double wide = strtod(text, NULL), narrow = strtof(text, NULL);
    if (read_as(text, RX_FLOAT64) != wide || read_as(text, RX_FLOAT32) != narrow)
        fail_msg("%s is misread", text);
    assert_int_equal(!signbit(read_as(text, RX_FLOAT64)), !signbit(wide));
}

static double double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void reading_rounds_correctly(void) {
    static const char *const edges[] = {"0",
                                        "-0.0",
                                        "1e-400",
                                        "1e400",
                                        "4.9e-324",
                                        "2.4703282292062327e-324",
                                        "9007199254740993",
                                        "1.7976931348623157e308",
                                        "16777217",
                                        "16777217.000000000000000000001",
                                        "3.4028235e38",
                                        "3.4028236e38",
                                        "1e27",
                                        "1e-27",
                                        "1e28",
                                        "18446744073709551615",
                                        "18446744073709551616",
                                        "184467440737095516190.1",
                                        "0.000000000000000000000000000000000000000000001",
                                        "7.038531e-26",
                                        "1e999999999999999999999999",
                                        "0e999999999999999999999999"};
    for (size_t i = 0; i < RX_COUNT_OF(edges); i++)
        assert_reads_as_the_library(edges[i]);
    uint64_t state = 1;
    char text[1100];
    for (int i = 0; i < ROUNDS; i++) {
        double value = ldexp((double)random_next(&state), (int)random_between(&state, -200, 100));
        (void)snprintf(text, sizeof text, "%.*g", (int)random_between(&state, 1, 24), value);
        assert_reads_as_the_library(text);
        /* Halfway between two floats, where a second rounding would show. */
        float below = (float)ldexp(1 + (double)i / ROUNDS, (int)random_between(&state, -30, 30));
        double tie = ((double)below + nextafterf(below, INFINITY)) / 2;
        (void)snprintf(text, sizeof text, "%.*e", i % 100 ? 15 + i % 5 : 1000, tie);
        assert_reads_as_the_library(text);
    }
    assert_true(read_as("2049.0000000000001", RX_FLOAT16) == 2050);
    assert_true(read_as("2049", RX_FLOAT16) == 2048);
}

static int significant_digits(const char *text) {
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text > '0' && *text <= '9') {
            count += zeros + 1;
            zeros = 0;
        } else if (*text == '0') {
            zeros += count > 0;
        }
    }
    return count;
}

static double library_read(const char *text, bool single) {
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static void assert_shortest(double value, bool single) {
    char text[RX_DECIMAL_SIZE + 1], rival[RX_DECIMAL_SIZE];
    if (!isfinite(value))
        return;
    *(single ? rx_print_float(text, (float)value) : rx_print_double(text, value)) = '\0';
    if (library_read(text, single) != value || !strpbrk(text, ".e"))
        fail_msg("%a is printed as %s", value, text);
    int count = significant_digits(text);
    (void)snprintf(rival, sizeof rival, "%.*e", count - 2, value);
    if (count > 1 && library_read(rival, single) == value)
        fail_msg("%s is longer than %s", text, rival);
    (void)snprintf(rival, sizeof rival, "%.*e", count - 1, value);
    if (library_read(rival, single) == value && strtold(rival, NULL) != strtold(text, NULL))
        fail_msg("%s is not as near as %s", text, rival);
}

static void printing_is_shortest(void) {
    uint64_t state = 2;
    for (int i = 0; i < ROUNDS; i++) {
        assert_shortest(rx_float_from_bits((uint32_t)random_next(&state)), true);
        assert_shortest(ldexp((double)random_next(&state), (int)random_between(&state, -110, 70)),
                        false);
        assert_shortest((double)random_between(&state, -100000, 100000) / 1000, false);
        if (i % 16 == 0)
            assert_shortest(double_from_bits(random_next(&state)), false);
    }
    for (int exponent = -1074; exponent < 1024; exponent++) {
        assert_shortest(ldexp(1, exponent), false);
        assert_shortest((float)ldexp(1, exponent), true);
    }
}

static void printing_has_a_fixed_layout(void) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0.0"},           {-0.0, "-0.0"},
                 {1, "1.0"},           {0.1 + 0.2, "0.30000000000000004"},
                 {1200, "1200.0"},     {0.0001, "0.0001"},
                 {0.000015, "1.5e-5"}, {1e15, "1000000000000000.0"},
                 {1e16, "1e16"},       {5e-324, "5e-324"},
                 {-12.5, "-12.5"}};
    char text[RX_DECIMAL_SIZE + 1];
    for (size_t i = 0; i < RX_COUNT_OF(cases); i++) {
        *rx_print_double(text, cases[i].value) = '\0';
        assert_string_equal(text, cases[i].text);
    }
    *rx_print_int(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036854775808");
    *rx_print_uint(text, UINT64_MAX) = '\0';
    assert_string_equal(text, "18446744073709551615");
}

static void whole_numbers_are_exact(void) {
    static const struct {
        const char *text;
        rx_wholeness wholeness;
        uint64_t magnitude;
    } cases[] = {
        {"18446744073709551615", RX_WHOLE, UINT64_MAX},
        {"18446744073709551615.000", RX_WHOLE, UINT64_MAX},
        {"18446744073709551616", RX_HUGE},
        {"3.000000000000000000000000000", RX_WHOLE, 3},
        {"3.000000000000000000000000001", RX_FRACTIONAL},
        {"1.5e1", RX_WHOLE, 15},
        {"15e-1", RX_FRACTIONAL},
        {"1e20", RX_HUGE},
        {"0e99999999999", RX_WHOLE, 0},
    };
    for (size_t i = 0; i < RX_COUNT_OF(cases); i++) {
        rx_decimal decimal = rx_decimal_read(cases[i].text, strchr(cases[i].text, '\0'));
        uint64_t magnitude = 0;
        assert_int_equal(rx_decimal_magnitude(&decimal, &magnitude), cases[i].wholeness);
        assert_int_equal(magnitude, cases[i].magnitude);
    }
}

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void base64_agrees_with_a_plain_loop(void) {
    uint64_t state = 3;
    uint8_t bytes[200];
    for (size_t size = 0; size < sizeof bytes; size++) {
        rx_arena arena = {0};
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = i < size ? (uint8_t)random_next(&state) : 0;
        rx_text text = {.arena = &arena};
        rx_base64_encode(&text, (rx_bytes){bytes, size});
        assert_int_equal(text.length, (size + 2) / 3 * 4);
        for (size_t i = 0; i < text.length; i++) {
            unsigned sextet = 0;
            for (size_t bit = 6 * i; bit < 6 * i + 6 && 6 * i < 8 * size; bit++)
                sextet = sextet << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
            assert_int_equal(text.data[i], 6 * i < 8 * size ? base64_digits[sextet] : '=');
        }
        rx_bytes decoded;
        size_t fault;
        assert_true(rx_base64_decode(&arena, (rx_bytes){text.data, text.length}, &decoded, &fault));
        assert_int_equal(decoded.size, size);
        assert_memory_equal(decoded.data, bytes, size);
        rx_arena_free(&arena);
    }
}

static void base64_finds_every_foreign_byte(void) {
    rx_arena arena = {0};
    for (int byte = 0; byte < 256; byte++) {
        char text[96];
        memset(text, 'A', sizeof text);
        text[40] = (char)byte;
        rx_bytes decoded;
        size_t fault;
        bool valid = byte && (strchr(base64_digits, byte) || strchr("-_ \t\r\n", byte));
        assert_int_equal(rx_base64_decode(&arena, (rx_bytes){text, sizeof text}, &decoded, &fault),
                         valid);
        if (!valid)
            assert_int_equal(fault, byte == '=' ? 41 : 40);
    }
    rx_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(reading_rounds_correctly),        RX_TEST(printing_is_shortest),
        RX_TEST(printing_has_a_fixed_layout),     RX_TEST(whole_numbers_are_exact),
        RX_TEST(base64_agrees_with_a_plain_loop), RX_TEST(base64_finds_every_foreign_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
