/* The values of a page under way, without its NULLs. Zeroed, it is empty. */
#ifndef FORMAT_PARQUET_WRITE_STAGED_VALUES_H
#define FORMAT_PARQUET_WRITE_STAGED_VALUES_H

#include "format/column/vector.h"
#include "format/parquet/metadata/footer.h"

/* Some values of a vector, none NULL: the listed rows, or else `count` from `first`. */
typedef struct {
    const vector *vector;
    const uint32_t *rows;
    size_t first, count;
    /* Between the listed rows, which ascend, lie only NULLs. */
    bool is_contiguous;
} value_slice;

static inline size_t value_slice_row(const value_slice *slice, size_t index)
{
    return slice->rows ? slice->rows[index] : slice->first + index;
}

typedef struct {
    size_t count;
    /* Physical values, except that a decimal stored as bytes is an int128 here. */
    buffer bytes;
    /* An int32_t for each byte array. */
    buffer lengths;
} staged_values;

/* The least and the greatest of some values, NaN aside. */
typedef struct {
    bool is_known;
    value min, max;
    size_t nan_count;
} value_range;

MUST_CHECK status staged_add(staged_values *staged, const schema_leaf *leaf,
                             const value_slice *slice, error *err);
void staged_add_bytes(staged_values *staged, view bytes);
/* Its bytes point into `staged`. */
value_range staged_range(const staged_values *staged, const schema_leaf *leaf);
/* Appends the values in the encoding that suits them, other than a dictionary, and returns which.
 */
int staged_encode(const staged_values *staged, const schema_leaf *leaf, const value_range *range,
                  buffer *out);
/* Appends a uint64_t for each value. */
void staged_hash_for_bloom(const staged_values *staged, const schema_leaf *leaf, buffer *hashes);
void staged_clear(staged_values *staged);
void staged_release(staged_values *staged);

#endif
