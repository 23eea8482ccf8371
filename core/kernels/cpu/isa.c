/* Chooses among the instruction sets that the build compiled in. */
#include "kernels/cpu/isa.h"

#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
/* Every processor with these two has F16C as well. */
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
#ifdef RX_EMULATED_AVX512
    return has_avx2();
#else
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#endif
}
#endif

const rx_isa *rx_isa_available(int index) {
    const rx_isa *sets[3];
    int count = 0;
#if defined(__x86_64__)
    if (has_avx512())
        sets[count++] = &rx_isa_avx512;
    if (has_avx2())
        sets[count++] = &rx_isa_avx2;
#elif defined(__aarch64__)
    sets[count++] = &rx_isa_neon;
#endif
    sets[count++] = &rx_isa_portable;
    return index < count ? sets[index] : NULL;
}

const rx_isa *rx_isa_best(void) {
    const char *wanted = getenv("RELAX_ISA");
    if (wanted && strcmp(wanted, rx_isa_name(NULL)) == 0)
        return NULL;
    for (int i = 0; wanted && rx_isa_available(i); i++)
        if (strcmp(wanted, rx_isa_available(i)->name) == 0)
            return rx_isa_available(i);
    return rx_isa_available(0);
}

const char *rx_isa_name(const rx_isa *isa) {
    return isa ? isa->name : "reference";
}
