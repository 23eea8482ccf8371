/* The loops that read the same for integers and floats, given IS_NAN. See typed_loops.c. */

BINARY(equal, uint8_t, a == b)
BINARY(not_equal, uint8_t, a != b)
BINARY(less, uint8_t, a < b)
BINARY(less_equal, uint8_t, a <= b)
BINARY(greater, uint8_t, a > b)
BINARY(greater_equal, uint8_t, a >= b)
BINARY(maximum, T, a > b || IS_NAN(a) ? a : b)
BINARY(minimum, T, a < b || IS_NAN(a) ? a : b)

static void TYPED(where)(void *out, const void *const *operands, int64_t count) {
    const uint8_t *conditions = operands[0];
    const T *first = operands[1], *second = operands[2];
    for (int64_t i = 0; i < count; i++) {
        T a = first[i], b = second[i];
        ((T *)out)[i] = conditions[i] ? a : b;
    }
}

static int64_t TYPED(find_extreme)(const void *elements, int64_t count, bool largest) {
    const T *x = elements;
    T best = x[0];
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        if (IS_NAN(x[i]))
            return i;
        if (largest ? x[i] > best : x[i] < best) {
            best = x[i];
            found = i;
        }
    }
    return found;
}

static bool TYPED(has_zero)(const void *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (((const T *)elements)[i] == 0)
            return true;
    return false;
}

#undef IS_NAN
