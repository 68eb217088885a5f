/* The smallest and largest values of vectors. */
#ifndef FORMAT_COLUMN_BOUNDS_H
#define FORMAT_COLUMN_BOUNDS_H

#include "format/column/vector.h"

/* Exact bounds of rows [first, first + count), whose bytes are borrowed from `v`. Both counts are
 * always set. There is no min or max for nested types or when every row is NULL, and no max when
 * there is a NaN; `min` is then that of the other values, if there are any. */
column_bounds vector_bounds(const vector *v, size_t first, size_t count);

/* Widens *total to cover `part` too; whatever either does not know stays unknown. Start from
 * BOUNDS_OF_NO_ROWS. Bytes stay borrowed. */
#define BOUNDS_OF_NO_ROWS ((column_bounds){.has_null_count = true, .has_row_count = true})
void bounds_merge(type_kind kind, column_bounds *total, const column_bounds *part);

/* Copies the bytes of a string's or binary's bounds into `mem`. */
MUST_CHECK status bounds_keep(type_kind kind, column_bounds *bounds, arena *mem, error *err);

/* The first eight bytes of a string in a vector, as a number: of two strings, the one with the
 * smaller number comes first. It reads into the vector's padding. */
static inline uint64_t bytes_order_prefix(view bytes)
{
    uint64_t word;
    memcpy(&word, bytes.data, sizeof word);
    if (bytes.size < sizeof word)
        word &= (UINT64_C(1) << 8 * bytes.size) - 1;
    return __builtin_bswap64(word);
}

#endif
