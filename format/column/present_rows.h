/* Visits the rows that are not NULL, without a branch on each that the CPU could not predict. */
#ifndef FORMAT_COLUMN_PRESENT_ROWS_H
#define FORMAT_COLUMN_PRESENT_ROWS_H

#include "format/column/vector.h"

enum {
    PRESENT_ROWS_STEP = 56 /* the bits that a 64-bit word holds at any alignment */
};

/* A bit for each row of the next step that has a value. It reads into the bitmap's padding. */
static inline uint64_t present_rows_from(const uint8_t *validity, size_t first, size_t end)
{
    uint64_t word = UINT64_MAX;
    if (validity)
        memcpy(&word, validity + first / 8, sizeof word);
    return word >> first % 8 & ((UINT64_C(1) << MIN(end - first, PRESENT_ROWS_STEP)) - 1);
}

/* A loop over the rows in [first, end), each named `row`. It cannot be left with `break`. */
#define FOR_PRESENT_ROWS(validity, first, end)                                                     \
    for (size_t step_ = (first); step_ < (end); step_ += PRESENT_ROWS_STEP)                        \
        for (size_t left_ = present_rows_from((validity), step_, (end)), row;                      \
             left_ && (row = step_ + (size_t)__builtin_ctzll(left_), true); left_ &= left_ - 1)

#endif
