/* Run-time choice between a kernel's scalar reference and its AVX2 variant. Choose per batch. */
#ifndef FORMAT_BASE_CPU_H
#define FORMAT_BASE_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define CPU_X86 1
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul")))
#else
#define CPU_X86 0
#endif

/* False on other CPUs and under TBL_SIMD=off. */
bool cpu_use_avx2(void);
/* Overrides TBL_SIMD, so that tests can compare both variants in one process. */
void cpu_allow_simd(bool allowed);

#endif
