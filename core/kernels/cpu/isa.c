/* Chooses among the instruction sets that the build compiled in. */
#include "kernels/cpu/isa.h"

#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* Not every compiler's __builtin_cpu_supports knows it. */
static bool has_avx_vnni(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

static unsigned detect_features(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 0;
    /* Every processor with those two has F16C as well. */
    unsigned features = RX_FEATURE_AVX2 | RX_FEATURE_F16C;
#ifdef RX_EMULATED_AVX512
    features |= RX_FEATURE_AVX512;
#endif
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        features |= RX_FEATURE_AVX512;
    features |= __builtin_cpu_supports("avx512vnni") ? RX_FEATURE_AVX512_VNNI : 0;
    features |= __builtin_cpu_supports("avx512bf16") ? RX_FEATURE_AVX512_BF16 : 0;
    return features | (has_avx_vnni() ? RX_FEATURE_AVX_VNNI : 0);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static unsigned detect_features(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? RX_FEATURE_NEON_DOT : 0;
}
#else
static unsigned detect_features(void) {
    return 0;
}
#endif

/* The best comes first. */
static const rx_isa *const sets[] = {
#if defined(__x86_64__)
#ifndef RX_EMULATED_AVX512
    &rx_isa_avx512_bf16, &rx_isa_avx512_vnni,
#endif
    &rx_isa_avx512,      &rx_isa_avx_vnni,    &rx_isa_avx2,
#elif defined(__aarch64__)
    &rx_isa_neon_dot,
    &rx_isa_neon,
#endif
    &rx_isa_portable,
};

const rx_isa *rx_isa_available(int index) {
    unsigned lacking = ~detect_features();
    for (size_t i = 0; i < RX_COUNT_OF(sets); i++)
        if (!(sets[i]->features & lacking) && index-- == 0)
            return sets[i];
    return NULL;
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
