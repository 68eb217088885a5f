#include "format/text/csv_marks.h"

#include "format/base/cpu.h"

#if CPU_X86
#include <immintrin.h>
#endif

static size_t find_marks_scalar(view text, size_t *position, char delimiter, char quote,
                                uint32_t *marks, size_t room)
{
    size_t count = 0;
    size_t at = *position;
    while (at < text.size && room - count >= CSV_MARK_STEP) {
        for (const size_t end = MIN(at + CSV_MARK_STEP, text.size); at < end; at++) {
            const char c = text.data[at];
            marks[count] = (uint32_t)at;
            count += (c == delimiter) | (c == quote) | (c == '\\') | (c == '\r') | (c == '\n');
        }
    }
    *position = at;
    return count;
}

#if CPU_X86
TARGET_AVX2 static inline uint64_t mark_bits(const char *bytes, __m256i delimiter, __m256i quote)
{
    const __m256i text = _mm256_loadu_si256((const __m256i *)bytes);
    __m256i found = _mm256_cmpeq_epi8(text, delimiter);
    found = _mm256_or_si256(found, _mm256_cmpeq_epi8(text, quote));
    found = _mm256_or_si256(found, _mm256_cmpeq_epi8(text, _mm256_set1_epi8('\\')));
    found = _mm256_or_si256(found, _mm256_cmpeq_epi8(text, _mm256_set1_epi8('\r')));
    found = _mm256_or_si256(found, _mm256_cmpeq_epi8(text, _mm256_set1_epi8('\n')));
    return (uint32_t)_mm256_movemask_epi8(found);
}

/* Writes a fixed number of offsets whether or not they exist, which costs less than a branch that
 * cannot be predicted. Returns the bits that are left. */
TARGET_AVX2 static inline uint64_t write_marks(uint64_t bits, size_t base, uint32_t *out,
                                               size_t count)
{
#pragma GCC unroll 12
    for (size_t i = 0; i < count; i++) {
        out[i] = (uint32_t)(base + _tzcnt_u64(bits));
        bits = _blsr_u64(bits);
    }
    return bits;
}

TARGET_AVX2 static size_t find_marks_avx2(view text, size_t *position, char delimiter, char quote,
                                          uint32_t *marks, size_t room)
{
    const __m256i delimiters = _mm256_set1_epi8(delimiter), quotes = _mm256_set1_epi8(quote);
    size_t count = 0;
    size_t at = *position;
    for (; text.size - at >= CSV_MARK_STEP && room - count >= CSV_MARK_STEP; at += CSV_MARK_STEP) {
        uint64_t bits = mark_bits(text.data + at, delimiters, quotes) |
                        mark_bits(text.data + at + 32, delimiters, quotes) << 32;
        const size_t found = (size_t)_mm_popcnt_u64(bits);
        bits = write_marks(bits, at, marks + count, 12);
        for (size_t written = 12; bits; written += 4)
            bits = write_marks(bits, at, marks + count + written, 4);
        count += found;
    }
    *position = at;
    return count;
}
#endif

size_t csv_find_marks(view text, size_t *position, char delimiter, char quote, uint32_t *marks,
                      size_t room)
{
    size_t count = 0;
#if CPU_X86
    if (cpu_use_avx2())
        count = find_marks_avx2(text, position, delimiter, quote, marks, room);
#endif
    return count + find_marks_scalar(text, position, delimiter, quote, marks + count, room - count);
}
