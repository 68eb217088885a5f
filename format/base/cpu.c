#include "format/base/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNDECIDED,
    SCALAR,
    AVX2
};

static atomic_int choice;

static bool has_avx2(void)
{
#if CPU_X86
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
#else
    return false;
#endif
}

void cpu_allow_simd(bool allowed)
{
    atomic_store_explicit(&choice, allowed && has_avx2() ? AVX2 : SCALAR, memory_order_relaxed);
}

bool cpu_use_avx2(void)
{
    if (atomic_load_explicit(&choice, memory_order_relaxed) == UNDECIDED) {
        const char *setting = getenv("TBL_SIMD");
        cpu_allow_simd(!setting || strcmp(setting, "off") != 0);
    }
    return atomic_load_explicit(&choice, memory_order_relaxed) == AVX2;
}
